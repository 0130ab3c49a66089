"""The paper's whole agent at 100×80, from back end to back end."""

import subprocess
import sys

import numpy as np
import pytest
from circuits import HARSH
from lobula.experiments.backends import simulator
from lobula.snn.agent import Agent
from lobula.snn.simulator import mismatch
from lobula.snn.yue_rind import detector
from lobula.stimuli.sets import load_frames, read_set, render_scene, render_set

pytestmark = pytest.mark.slow

PAPER = Agent.load("paper")
CELLS = detector(PAPER)
NAMES = [population.name for population in CELLS.circuit.populations]


def run(backend, frames):
    with simulator(CELLS.circuit, backend, NAMES) as sim:
        return sim.run(CELLS.eye()(frames))


def worst_mismatch(a, b):
    return max(mismatch(a.spikes[name], b.spikes[name]) for name in NAMES)


@pytest.fixture(params=["approach", "ball-01.mp4", "dashcam-01.mp4"])
def frames(request):
    """The frames up to a contact, where most happens."""
    if request.param == "approach":
        return render_scene("approach").source[-16:]
    clips = read_set(request.getfixturevalue("data") / "footage")
    clip = next(clip for clip in clips if clip.source.name == request.param)
    end = round(clip.contact_time * 25) if clip.is_collision else 8
    return load_frames(clip)[end - 8 : end]


def test_nengo_gives_brian2s_spikes(frames):
    ours, reference = run("nengo", frames), run("brian2", frames)
    print("worst mismatch", worst_mismatch(ours, reference))
    assert reference.counts["lgmd"].any()
    assert worst_mismatch(ours, reference) <= 0.001
    for alarm in CELLS.alarms.values():
        np.testing.assert_array_equal(ours.counts[alarm.population], reference.counts[alarm.population])


def test_fast_loihi_gives_the_emulators_spikes(frames):
    fast, emulated = run("fast-loihi", frames), run("loihi", frames)
    print("spikes", sum(counts.sum() for counts in emulated.counts.values()))
    assert emulated.counts["lgmd"].any()
    assert worst_mismatch(fast, emulated) == 0


@pytest.mark.parametrize("name", HARSH)
def test_harsh_input_overflows_nothing(name):
    assert run("fast-loihi", HARSH[name]).counts["ffi"].max() > 200


def test_nor_does_a_flash_on_the_emulator():
    frames = HARSH["flash"][1:4]
    assert worst_mismatch(run("loihi", frames), run("fast-loihi", frames)) == 0


NEAR_REST = pytest.mark.xfail(strict=True, reason="24 of 26 for DSNs whose threshold is finer than one cell")


@pytest.mark.parametrize("source", ["lab", "driving", pytest.param("footage", marks=NEAR_REST)])
def test_quantising_keeps_each_subsystems_outcomes(request, source):
    real = source == "footage"
    clips = read_set(request.getfixturevalue("data") / source) if real else render_set(source, seed=1)
    # The paper's agent raises only the LGMD's alarm, so the other thresholds are brought to just above rest.
    genes = PAPER.genes
    fusion = 0.5 * np.sum(genes.fusion, axis=1)
    dsn = float(fusion @ genes.dsn_weights)
    hybrid = float(np.dot([0.5, *fusion, dsn], genes.hybrid_weights))
    cells = detector(PAPER.with_genes(dsn_threshold=dsn + 0.002, hybrid_threshold=hybrid + 0.1))
    first = np.full((2, len(clips), len(cells.alarms)), -100)
    with simulator(cells.circuit, "fast") as exact, simulator(cells.circuit, "fast-loihi") as rounded:
        for n, clip in enumerate(clips):
            frames = load_frames(clip)
            currents = cells.eye()(np.concatenate([frames, frames[-1:]]))
            for outcomes, sim in zip(first, (exact, rounded), strict=True):
                sim.reset()
                counts = sim.run(currents).counts
                for k, alarm in enumerate(cells.alarms.values()):
                    if (alarms := alarm(counts[alarm.population], cells.circuit.frame_steps)).any():
                        outcomes[n, k] = np.flatnonzero(alarms)[0]
    same = np.abs(first[0] - first[1]) <= 2
    print(
        source,
        list(cells.alarms),
        "same",
        same.sum(axis=0),
        "alarmed",
        (first[0] >= 0).sum(axis=0),
        len(clips),
    )
    assert (first[0] >= 0).any(axis=0).all()
    assert (same.mean(axis=0) >= 0.95).all()


MEMORY = """
import resource, numpy as np
from lobula.export.loihi import Loihi
from lobula.snn.agent import Agent
from lobula.snn.yue_rind import detector

cells, frames = detector(Agent.load("paper")), np.zeros((5, 80, 100))
frames[::2, 30:36, 40:46] = 100
with Loihi(cells.circuit) as sim:
    eye = cells.eye()
    for _ in range(10):
        sim.run(eye(frames))
        print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10)
"""


@pytest.mark.skipif(sys.platform != "linux", reason="ru_maxrss is in kilobytes only on Linux")
def test_the_emulators_memory_is_flat_and_under_a_gigabyte():
    # Through a shell that stays, since a process inherits the peak of the one that it replaces.
    command = ["sh", "-c", '"$0" -c "$1"; exit $?', sys.executable, MEMORY]
    megabytes = list(map(int, subprocess.run(command, capture_output=True, check=True).stdout.split()))
    print(megabytes)
    assert megabytes[-1] < 1000
    assert megabytes[-1] - megabytes[1] < 10
