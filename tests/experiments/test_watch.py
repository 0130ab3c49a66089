import csv
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from lobula.experiments.reproduce_wei_yang import EXPERIMENTS
from lobula.experiments.watch import watch
from lobula.experiments.watch_checks import accuracy, on_target
from lobula.stimuli import read
from lobula.stimuli.mosaic import Mosaic
from lobula.stimuli.paper_plane import Flight, flickering, paper_plane
from PIL import Image

both = pytest.mark.parametrize("backend", ["rate", "fast"])


@both
def test_the_track_is_in_the_inputs_pixels_and_seconds(backend):
    frames, boxes = paper_plane(21, (400, 300), frames=40, length=36)
    track = watch(flickering(frames), backend, side=200, fps=50)
    assert track.clip.size == (267, 200) and track.fovea_radius == 37 * 1.5
    assert on_target(track.winners, boxes)[1:].mean() >= 0.9
    assert track.rows()[0]["time"] == 0.02 and track.rows()[-1]["time"] == 39 / 50


def test_on_target_by_hand():
    places = np.array([[84, 50], [83, 50], [136, 76], [136, 77], [np.nan, np.nan]])
    assert on_target(places, np.array([[100, 50, 20, 10]])).tolist() == [True, False, True, False, False]


@both
def test_gaze_goes_to_each_newcomer_and_rests_there(backend):
    frames = paper_plane(22, frames=16, length=0).frames
    frames[3:, 120:136, 12:28] = 255
    frames[10:, 30:46, 230:246] = 255  # further from the first than the picture's half width
    track = watch(frames, backend, follow=True)
    # A newcomer differs from the mean of the last three frames for three frames.
    assert {3, 10} <= {row["frame"] for row in track.rows()} <= {3, 4, 5, 10, 11, 12}
    np.testing.assert_allclose(
        track.gaze[[3, 4, 10, 15]], [(128, 128), (20, 128), (20, 128), (238, 38)], atol=9
    )


@both
def test_gaze_stays_on_the_plane_despite_a_weaker_stir(backend):
    frames, boxes = paper_plane(23, frames=50)
    frames[::2, 230:236, 200:206] -= frames[::2, 230:236, 200:206] // 3
    track = watch(frames, backend, follow=True)
    assert on_target(track.winners, boxes)[1:].mean() >= 0.9
    assert on_target(track.gaze, boxes)[2:].mean() >= 0.9


def test_the_command_writes_a_track_a_figure_and_a_video(lobula):
    np.save("plane $x$.npy", paper_plane(size=(129, 97)).frames)
    printed = lobula("watch", "plane $x$.npy", "--out", "out", "--json").json
    assert len(printed["track"]) >= 10 and printed == json.loads(Path("out/track.json").read_text())
    rows = csv.DictReader(Path("out/track.csv").read_text().splitlines())
    assert [{name: float(value) for name, value in row.items()} for row in rows] == printed["track"]
    assert len(read("out/track.mp4").array()) == 13 and Image.open("out/track.png").width > 1000
    assert "already exists" in lobula("watch", "plane $x$.npy", "--out", "out", code=2).err

    Mosaic.grow((129, 97)).save("mosaic.json")
    assert lobula("watch", "plane $x$.npy", "--mosaic", "mosaic.json", "--json").json == printed

    np.save("still.npy", np.zeros((3, 16, 16), np.uint8))
    assert "0 of 3" in lobula("watch", "still.npy", "--out", "out", "--overwrite", "--no-video").out
    assert Path("out/track.csv").read_text() == "frame,time,x,y,gaze_x,gaze_y\n"
    assert not Path("out/track.mp4").exists()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--a", 1], "above 1"),
        (["--k", 30], "larger than the 64×48 image"),
        (["--k", 30, "--follow"], "larger than the 64×48 image"),
        (["--side", 5000], "side"),
        (["--seed", -1], "seed"),
        (["--backend", "abacus"], "no such back end"),
        (["--backend", "brian2-cpp", "--follow"], "whole clip"),
        (["--mosaic", "small.json"], "mosaic is only 32×32"),
        (["--mosaic", "clip.npy"], "clip.npy: is not a mosaic"),
        (["--mosaic", "absent.json"], "absent.json"),
    ],
)
def test_the_command_refuses_with_the_cause(lobula, arguments, cause):
    np.save("clip.npy", np.zeros((3, 48, 64), np.uint8))
    Mosaic.grow((32, 32)).save("small.json")
    assert cause in lobula("watch", "clip.npy", *arguments, code=2).err


def test_the_papers_figures(tmp_path):
    geometry = {row["quantity"]: row for row in EXPERIMENTS["mosaic"](tmp_path, seeds=2)["table"]}
    assert geometry["fovea radius"]["most"] == 47 and geometry["pixels uncovered"]["most"] == 0
    assert [row["diameter"] for row in EXPERIMENTS["dog"](tmp_path)["table"] if row["peak"] < 0] == [9]
    flight = EXPERIMENTS["paper-plane"](tmp_path)["table"]
    assert json.dumps(flight, allow_nan=False) and sum(row["on_target"] for row in flight) >= 11
    assert len(list(tmp_path.glob("*.png"))) == len(list(tmp_path.glob("*.csv"))) == 3


def recorded_flight(video: Path) -> Flight:
    """A video, with `NAME.boxes.csv` beside it: frame,x,y,w,h. Frames without a box get NaN."""
    frames = np.concatenate([c.round().astype(np.uint8) for c in read(video, size=None, fps=None).chunks()])
    rows = np.loadtxt(video.with_suffix(".boxes.csv"), delimiter=",", skiprows=1, ndmin=2)
    rows, boxes = rows[rows[:, 0] < len(frames)], np.full((len(frames), 4), np.nan)
    boxes[rows[:, 0].astype(int)] = rows[:, 1:]
    return Flight(frames, boxes)


def assert_nine_in_ten(counts):
    print(counts)
    for backend in "rate", "fast":
        assert sum(count[backend] for count in counts) >= 0.9 * sum(count["frames"] for count in counts) > 0


@pytest.mark.slow
@pytest.mark.parametrize("flicker", [0, 0.1])
def test_watchfulness_on_drones(data, flicker):
    """Over the set. The rate model is just short on drone-045 alone, as docs/retina.md shows."""
    videos = sorted((data / "small-targets").glob("*.mp4"))
    assert_nine_in_ten([accuracy(recorded_flight(video), flicker=flicker) for video in videos])


@pytest.mark.slow
@pytest.mark.parametrize("flicker", [0, 0.1])
@pytest.mark.parametrize("frames", [13, 60])
def test_watchfulness_on_clutter(frames, flicker):
    assert_nine_in_ten(
        [accuracy(paper_plane(seed, frames=frames), flicker=flicker) for seed in range(201, 206)]
    )


@both
@pytest.mark.parametrize("follow", [False, True])
@pytest.mark.parametrize(
    ("noise", "frames"), [(3, 40), *(pytest.param(n, 500, marks=pytest.mark.slow) for n in (0.5, 2, 5, 15))]
)
def test_a_still_scene_has_next_to_no_winners(backend, follow, noise, frames):
    winners = len(
        watch(paper_plane(207, frames=frames, length=0, noise=noise).frames, backend, follow=follow).rows()
    )
    print(backend, noise, winners)
    assert winners <= 0.01 * frames


MEMORY = """
import resource
from lobula.experiments.watch import watch
from lobula.stimuli.paper_plane import paper_plane

assert watch(paper_plane(size=(1024, 1024), frames=40, length=100).frames, side=1024, follow={}).rows()
print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10)
"""


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="ru_maxrss is in kilobytes only on Linux")
@pytest.mark.parametrize("follow", [False, True])
def test_a_megapixel_retina_takes_under_a_gigabyte(follow):
    # Through a shell that stays, since a process inherits the peak of the one that it replaces.
    command = ["sh", "-c", '"$0" -c "$1"; exit $?', sys.executable, MEMORY.format(follow)]
    megabytes = int(subprocess.run(command, capture_output=True, check=True).stdout)
    print(megabytes)
    assert megabytes < 1000
