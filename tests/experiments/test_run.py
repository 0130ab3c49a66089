import json
import os
import subprocess
import sys
import warnings

import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from lobula.experiments import Agent, InputError, Stream, run
from lobula.experiments.figures import panels
from lobula.experiments.sketch import BINS, Raster, Sketch
from lobula.experiments.stream import Reading
from lobula.snn.circuit import Population
from lobula.snn.simulator import Spikes
from lobula.stimuli import read, sample_footage, to_events, write_video
from PIL import Image
from recordings import record, texture


def same(a, b):
    np.testing.assert_equal((a.alarms, a.traces, a.spikes), (b.alarms, b.traces, b.spikes))


@pytest.mark.parametrize("backend", ["rate", "fast", "fast-loihi"])
def test_an_approach_alarms_before_contact(approach_scene, backend):
    with warnings.catch_warnings(action="error"):
        result = run(approach_scene.source, "paper", backend=backend)
    assert 0.12 <= approach_scene.contact_time - result.alarm_time <= 1
    assert result.frames == 60 and set(result.traces) == {"lgmd", "ffi"}
    assert {len(values) for values in (*result.traces.values(), *result.spikes.values())} == {60}


@pytest.mark.parametrize("backend", ["rate", "fast"])
@pytest.mark.parametrize("frame", [1, 31, 32, 39])
def test_a_flash_is_indexed_by_its_own_frame_even_the_last(backend, frame):
    frames = np.zeros((40, 80, 100), np.uint8)
    frames[frame:] = 32
    traces = run(frames, "paper", backend=backend).traces
    assert traces["lgmd"].argmax() == frame and traces["lgmd"][frame] > 0.95
    assert (traces["lgmd"][:frame] == 0.5).all()
    if frame < 39:  # FFI is the mean change of the frame before
        assert traces["ffi"].argmax() == frame + 1 and traces["ffi"].sum() == pytest.approx(32, rel=0.05)


def test_the_default_agent_suits_the_input_and_keeps_its_weights_out_of_the_report(approach_scene):
    frames = approach_scene.source
    video = run(frames, backend="rate")
    events = run(np.concatenate(list(to_events(frames[:9], 25))), backend="rate", sensor=(100, 80))
    assert video.agent == Agent.load("fly") and events.agent == Agent.load("events")
    assert Stream(backend="rate", sensor=(100, 80)).agent == events.agent
    assert (
        video.alarm_time < approach_scene.contact_time and video.as_json()["side"] == video.side is not None
    )
    assert len(json.dumps(video.as_json()["agent"])) < 1000 and events.as_json()["sensor"] == [100, 80]


def test_a_keener_agent_alarms_sooner(lobula, approach_scene):
    np.save("a.npy", approach_scene.source)
    usual, keen = (
        lobula("run", "a.npy", "--backend", "rate", "--sensitivity", x, "--json").json for x in (1, 4)
    )
    assert keen["alarm_frame"] < usual["alarm_frame"] and keen["agent"]["sensitivity"] == 4
    assert f"from the {usual['side']}" in lobula("run", "a.npy", "--backend", "rate").out
    assert "sensitivity" in lobula("run", "a.npy", "--sensitivity", 0, code=2).err
    assert "have none" in lobula("run", "a.npy", "--agent", "paper", "--sensitivity", 2, code=2).err


def test_a_video_goes_to_events_and_through_an_agent(lobula):
    np.save("a.npy", texture(26))
    report = lobula("events", "a.npy", "--out", "a.txt", "--sensor", "40X30", "--json").json
    assert report["events"] == len(np.loadtxt("a.txt", skiprows=1)) and report["duration"] == 1
    result = lobula("run", "a.txt", "--backend", "rate", "--json").json
    assert (result["frames"], result["sensor"]) == (26, [40, 30])
    assert "such as 640x480" in lobula("run", "a.txt", "--sensor", "big", code=2).err
    assert ".aedat4" in lobula("events", "a.npy", "--out", "a.mp4", code=2).err


def test_the_whole_agent_adds_cells_and_changes_none(approach_scene):
    alone, whole = run(approach_scene.source, "paper"), run(approach_scene.source, "paper", whole=True)
    assert set(whole.traces) == {"lgmd", "ffi", "left", "right", "up", "down"}
    assert set(whole.alarms) == {"lgmd", "hybrid", "dsn"} and "left_s" not in alone.spikes
    np.testing.assert_equal(alone.spikes, {name: whole.spikes[name] for name in alone.spikes})
    np.testing.assert_allclose(whole.traces["up"], 0.5 + 0.5 * whole.spikes["up"] / 64 / 40)


@pytest.mark.parametrize("backend", ["rate", "fast"])
def test_the_switch_chooses_whose_alarm_counts(backend):
    agent = Agent.load("paper").with_genes(switch=3.0, dsn_threshold=-5.0)  # always above threshold
    result = run(np.zeros((12, 80, 100)), agent, backend, whole=True)
    assert result.alarm_frame == 4 and not result.alarms["lgmd"].any()
    assert result.as_json()["alarms"]["dsn"] == [[4, 12]]
    (values,) = panels(result)[-1].lines.values()  # a still scene's u is 0.5 everywhere
    assert values == pytest.approx(0.5 * np.sum(agent.genes.fusion, axis=1) @ agent.genes.dsn_weights)


@given(st.sampled_from(["rate", "fast"]), st.sets(st.integers(1, 11)))
def test_frames_may_be_fed_in_any_pieces_and_again(tiny_agent, backend, cuts):
    frames = texture(12, 16, 20)
    parts = np.split(frames, sorted(cuts))
    with Stream(tiny_agent, backend, whole=True) as stream:
        at_once = stream.feed(frames, last=True)
        same(at_once, Reading.joined([stream.feed(part, part is parts[-1]) for part in parts]))


@pytest.mark.parametrize(("backend", "behind"), [("rate", 0), ("fast", 1)])
def test_a_cameras_pictures_alarm_as_their_video_does(approach_scene, backend, behind):
    pictures = approach_scene.source.repeat(2, 1).repeat(3, 2)[..., None].repeat(3, 3)
    with Stream("paper", backend) as stream:
        seen = [stream.see(picture) for picture in pictures]
        with pytest.raises(InputError, match="not uint8"):
            stream.see(pictures[0] / 255)
    assert seen.index(True) == run(pictures, "paper", backend=backend).alarm_frame + behind


def test_a_stream_refuses_frames_that_it_cannot_take():
    with Stream("paper", "rate") as stream:
        with pytest.raises(InputError, match=r"takes \(n, 80, 100\)"):
            stream.feed(np.zeros((100, 80)))
        with pytest.raises(InputError, match="NaN"):
            stream.feed(np.full((80, 100), np.nan))


def test_the_live_nengo_network_takes_probes(tiny_agent):
    with Stream(tiny_agent, "nengo") as stream:
        import nengo

        with stream.simulator.network:
            probe = nengo.Probe(stream.simulator.ensembles["ganglion"].neurons)
        reading = stream.feed(texture(3, 16, 20), last=True)
        assert stream.simulator.simulator.data[probe].sum() == reading.spikes["ganglion"].sum() > 0


def test_lossless_copies_give_the_same_traces(tmp_path):
    frames = texture(40, 96, 128)
    np.save(tmp_path / "clip.npy", frames)
    (tmp_path / "images").mkdir()
    for n, frame in enumerate(frames, 1):
        Image.fromarray(frame).save(tmp_path / "images" / f"frame_{n}.png")
    sideways = np.ascontiguousarray(np.rot90(frames, -1, (1, 2)))
    copies = [
        tmp_path / "clip.npy",
        tmp_path / "images",
        record(tmp_path / "clip.mkv", frames),
        record(tmp_path / "clip.avi", frames),
        record(tmp_path / "turned.mov", sideways, "png", setup=lambda s: s.set_display_rotation(90)),
    ]
    original = run(frames, "paper", whole=True)
    assert np.ptp(original.traces["lgmd"]) > 0.1
    for copy in copies:
        same(run(copy, "paper", whole=True), original)


def test_spikes_convert_to_neo(tiny_agent):
    frames = np.zeros((35, 16, 20), np.uint8)
    frames[33:, 2, 3] = 24  # five quanta, in one ON cell
    result = run(frames, tiny_agent, record="lgmd_s")
    segment = result.to_neo()
    (train,) = (train for train in segment.spiketrains if len(train))
    assert len(segment.spiketrains) == 320 and train.annotations == {"population": "lgmd_s", "cell": 43}
    assert len(train) == result.spikes["lgmd_s"].sum()
    assert all(33 / 25 <= time <= 34 / 25 for time in train.rescale("s").magnitude)
    assert [(s.name, float(s.duration.rescale("s"))) for s in segment.analogsignals] == [
        ("lgmd", pytest.approx(1.4)),
        ("ffi", pytest.approx(1.4)),
    ]


def test_a_raster_keeps_each_spike_of_the_middle_row_as_its_bins_widen():
    raster = Raster(Population("cells", (2, 3, 4)), "cells", ("ON", "OFF"))
    raster.add(Spikes(np.array([7, 9, 9]), np.array([5, 0, 19])), 10)
    raster.add(Spikes(np.array([3 * BINS]), np.array([4])), 3 * BINS + 1)
    assert raster.bin_steps == 4
    assert np.argwhere(raster.counts).tolist() == [[0, 0, 3 * BINS // 4], [0, 1, 1], [1, 3, 2]]


def test_a_raster_of_a_long_row_keeps_evenly_spread_cells():
    raster = Raster(Population("cells", (1, 1, 1000)), "cells", ("",))
    raster.add(Spikes(np.zeros(1000, int), np.arange(1000)), 1)
    assert raster.title == "cells\n1 in 8" and raster.counts[0, :, 0].tolist() == [1] * 125


def test_a_sketch_keeps_few_pictures_and_the_alarms_although_it_comes_late():
    sketch = Sketch()
    for n in range(250):
        sketch.add(np.full((1, 2, 2), n, np.float32), np.arange(max(n - 1, 0), n) >= 101, None)
    assert sorted(sketch.pictures) == sorted([*range(0, 250, 8), 101, 249])
    assert all((picture == n).all() for n, picture in sketch.pictures.items())


def test_the_annotated_video_is_red_in_the_alarms_frames(approach_scene, tmp_path):
    result = run(approach_scene.source, "paper", out=tmp_path, video=True)
    with av.open(str(tmp_path / "annotated.mp4")) as video:
        corners = np.array([frame.to_ndarray(format="rgb24")[4, 4] for frame in video.decode(video=0)], int)
    assert (corners[:, 0] - corners[:, 1] > 100).tolist() == result.alarm.tolist()
    assert result.alarm.any()


@pytest.mark.slow
def test_every_real_format_runs(data):
    paths = list((data / "formats").iterdir())
    assert len(paths) >= 10
    for path in paths:
        assert (
            np.ptp(run(path, "paper", sensor=(640, 480) if "evt2" in path.name else None).traces["lgmd"]) > 0
        ), path


@pytest.mark.slow
@pytest.mark.parametrize("command", [["run", "--all", "--agent", "paper"], ["compare"]])
def test_ten_times_the_length_takes_ten_times_the_work_and_no_more_memory(tmp_path, command):
    frames = read(sample_footage(), size=(320, 136)).array().astype(np.uint8)
    cost = {}
    for repeats in (1, 2, 20):  # the first fills the compiler's cache
        video, out = tmp_path / f"{repeats}.mp4", tmp_path / f"out-{repeats}"
        write_video(video, (frame for _ in range(repeats) for frame in frames), 25)
        # VmHWM, since ru_maxrss would count the memory of the process that forked this one.
        script = (
            "import atexit; atexit.register(lambda: print(open('/proc/self/status').read()));"
            "from lobula.experiments.cli import main; main()"
        )
        began = sum(os.times()[2:4])
        arguments = [sys.executable, "-c", script, *command, video, "--out", out, "--json"]
        printed = subprocess.run(arguments, capture_output=True, text=True, check=True).stdout
        assert json.loads(printed.splitlines()[0])["format"] == 1
        cost[repeats] = sum(os.times()[2:4]) - began, int(printed.split("VmHWM:")[1].split()[0]) / 1000
    print(command, "CPU seconds and MB:", cost)
    assert cost[20][0] <= 12 * cost[2][0] and cost[20][1] <= 1.2 * cost[2][1]
    assert command[0] != "run" or cost[20][1] < 500
