import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from lobula.experiments.transcription import transcription
from lobula.snn.agent import DIRECTIONS, Agent
from lobula.snn.rate import RateModel, successive
from lobula.stimuli import InputError, read
from lobula.stimuli.sets import read_set, render_scene

PAPER = Agent.load("paper")
SMALL = PAPER.model_copy(update={"size": (20, 16)})
CELLS = 20 * 16


def run(agent, frames):
    return RateModel(agent, whole=True).run(frames)


def steps(*changes):
    """Frames whose P is the given {(x, y): change} for each frame after the first."""
    frames = np.zeros((len(changes) + 1, 16, 20), np.float32)
    for frame, change in zip(frames[1:], changes, strict=True):
        for (x, y), value in change.items():
            frame[y, x] = value
    return 100 + frames.cumsum(axis=0)


def total(u):
    """U, from u."""
    return np.log(u / (1 - u)) * CELLS


def pixel_by_pixel(agent, frames):
    """Equations 1-12 with no arrays."""
    _, height, width = frames.shape
    pixels = [(x, y) for x in range(width) for y in range(height)]
    ring = [(i, j, 1 / (4 * (abs(i) + abs(j)))) for i in (-1, 0, 1) for j in (-1, 0, 1) if i or j]
    cells = {"lgmd": (ring, agent.genes.inhibition_weight)}
    for name, (i, j) in zip(DIRECTIONS, [(1, 0), (-1, 0), (0, 1), (0, -1)], strict=True):
        cells[name] = [(i * k, j * k, 5.5) for k in range(1, 9)], 1.5
    p, traces = {}, {name: [] for name in (*cells, "ffi")}
    for f in range(len(frames)):
        for x, y in pixels:
            p[f, x, y] = float(frames[f, y, x]) - float(frames[max(f - 1, 0), y, x])
            p[f, x, y] += sum(c * p.get((f - i, x, y), 0) for i, c in enumerate(agent.persistence, 1))
        for name, (local, weight) in cells.items():
            u = 0
            for x, y in pixels:
                inhibition = sum(w * p.get((f - 1, x + i, y + j), 0) for i, j, w in local)
                s = abs(p[f, x, y]) - abs(inhibition) * weight
                u += s if s >= 12 else 0
            traces[name].append(1 / (1 + math.exp(-u / len(pixels))))
        traces["ffi"].append(sum(abs(p.get((f - 1, x, y), 0)) for x, y in pixels) / len(pixels))
    return traces


def assert_matches_transcription(agent, frames):
    (traces, alarms), (expected, expected_alarms) = run(agent, frames), transcription(agent, frames)
    assert traces.keys() == expected.keys()
    for name in expected:
        np.testing.assert_allclose(traces[name], expected[name], rtol=0, atol=1e-9, err_msg=name)
    np.testing.assert_equal(alarms, expected_alarms)


@pytest.mark.parametrize("model", [run, transcription])
class TestByHand:
    @pytest.mark.parametrize(("change", "passed"), [(11.5, 0), (12, 12), (-12, 12), (50, 50)])
    def test_an_s_cell_passes_its_whole_value_from_12(self, model, change, passed):
        traces, _ = model(SMALL, steps({(5, 5): change}, {}))
        for name in ("lgmd", *DIRECTIONS):
            assert total(traces[name]) == pytest.approx([0, passed, 0])
        assert traces["ffi"] * CELLS == pytest.approx([0, 0, abs(change)])

    @pytest.mark.parametrize(
        ("before", "passed"),
        [
            ({(4, 5): 40}, 32 - 10 * 0.8),
            ({(4, 4): -40}, 32 - 5 * 0.8),
            ({(5, 5): 40}, 32),  # a cell does not inhibit itself
            ({(3, 5): 40}, 32),
            ({(4, 5): 40, (6, 5): -40}, 32),  # opposite changes cancel
            ({(4, 5): 100}, 12),  # a tie
            ({(4, 5): 101}, 0),
        ],
    )
    def test_lateral_inhibition(self, model, before, passed):
        traces, _ = model(SMALL.with_genes(inhibition_weight=0.8), steps(before, {(5, 5): 32}))
        assert total(traces["lgmd"][2]) == pytest.approx(passed)

    @pytest.mark.parametrize(("distance", "passed"), [(1, 50 - 4 * 8.25), (8, 50 - 4 * 8.25), (9, 50)])
    @pytest.mark.parametrize(
        ("inhibited", "x", "y", "dx", "dy"),
        [("left", 0, 0, 1, 0), ("right", 19, 15, -1, 0), ("up", 19, 0, 0, 1), ("down", 0, 15, 0, -1)],
    )
    def test_motion_inhibits_the_dsn_of_its_direction(self, model, inhibited, x, y, dx, dy, distance, passed):
        traces, _ = model(SMALL, steps({(x + dx * distance, y + dy * distance): 4}, {(x, y): 50}))
        for name in DIRECTIONS:
            assert total(traces[name][2]) == pytest.approx(passed if name == inhibited else 50)

    def test_persistence(self, model):
        agent = SMALL.model_copy(update={"persistence": (0.5, 0.25)})
        traces, _ = model(agent, steps({(5, 5): 64}, {}, {}, {}))
        assert total(traces["lgmd"]) == pytest.approx([0, 64, 32, 32, 24])

    def test_five_successive_spikes_alarm_and_ffi_restarts_the_count(self, model):
        flicker = [{(5, 5): 40 * (-1) ** f} for f in range(13)]
        flicker[5] |= {(x, 12): 10 for x in range(20)}  # F = 0.75, a frame later
        agent = SMALL.with_genes(lgmd_threshold=0.52, ffi_threshold=0.5)  # u = 0.531
        _, alarms = model(agent, steps(*flicker))
        assert np.flatnonzero(alarms["lgmd"]).tolist() == [5, 6, 12, 13]

    @pytest.mark.parametrize("margin", [-1e-6, 1e-6])
    @pytest.mark.parametrize("fusion_input", ["sigmoid", "mean"])
    def test_fusion_and_hybrid(self, model, fusion_input, margin):
        # A faint change to the right of a flickering pixel leaves U_L = 80 − 33, and every other U = 80.
        frames = steps(*({(5, 5): 80 * (-1) ** f, (8, 5): 4 * (-1) ** f} for f in range(6)))
        u = 1 / (1 + math.exp(-80 / CELLS))
        left, other = (
            (1 / (1 + math.exp(-47 / CELLS)), u) if fusion_input == "sigmoid" else (47 / CELLS, 0.25)
        )
        hidden = [left + 2 * other, 3 * left, -other, 0]
        kappa = hidden[0] + 0.5 * hidden[1] + 2 * hidden[2]
        hybrid = 0.1 * u + 0.2 * hidden[0] + 0.3 * hidden[1] + 0.4 * hidden[2] + 0.6 * kappa
        agent = SMALL.model_copy(update={"fusion_input": fusion_input}).with_genes(
            fusion=[[1, 2, 0, 0], [3, 0, 0, 0], [0, 0, 0, -1], [0, 0, 0, 0]],
            dsn_weights=[1, 0.5, 2, 7],
            dsn_threshold=kappa + margin,
            hybrid_weights=[0.1, 0.2, 0.3, 0.4, 0.5, 0.6],
            hybrid_threshold=hybrid + margin,
            ffi_threshold=0,  # which gates neither
        )
        _, alarms = model(agent, frames)
        assert alarms["dsn"][-1] == alarms["hybrid"][-1] == (margin < 0)


def speckle(seed, frames=12, whole_numbers=True):
    rng = np.random.default_rng(seed)
    values = rng.uniform(0, 60, (frames, 16, 20)) * (rng.random((frames, 16, 20)) < 0.1)
    return (values.round() if whole_numbers else values).astype(np.float32)


@pytest.mark.parametrize("persistence", [(), (0.3, 0.1)])
def test_both_match_a_loop_over_pixels(persistence):
    agent, frames = SMALL.model_copy(update={"persistence": persistence}), speckle(0, frames=5)
    for name, expected in pixel_by_pixel(agent, frames).items():
        assert run(agent, frames)[0][name] == pytest.approx(expected, abs=1e-9)
        assert transcription(agent, frames)[0][name] == pytest.approx(expected, abs=1e-9)


@given(st.integers(0, 999), st.booleans(), st.sampled_from([0, 0.5, 0.8, 1, 1.1, 2]), st.booleans())
def test_matches_the_transcription_on_speckle(seed, whole_numbers, weight, persists):
    agent = SMALL.model_copy(update={"persistence": (0.4,) * persists}).with_genes(
        inhibition_weight=weight, dsn_threshold=-1.2, hybrid_threshold=1.4, ffi_threshold=6
    )
    assert_matches_transcription(agent, speckle(seed, whole_numbers=whole_numbers))


def test_the_papers_agent_warns_of_an_approach_as_the_transcription_does():
    clip = render_scene("approach")
    assert_matches_transcription(PAPER, clip.source)
    assert run(PAPER, clip.source)[1]["lgmd"][: int(clip.contact_time * 25)].any()


@pytest.mark.slow
def test_matches_the_transcription_on_real_footage(data):
    for clip in read_set(data / "footage"):
        assert_matches_transcription(PAPER, read(clip.source).array())


@given(st.lists(st.integers(1, 19), unique=True))
def test_chunks_change_nothing(cuts):
    agent = SMALL.model_copy(update={"persistence": (0.4, 0.2)}).with_genes(ffi_threshold=30)
    frames, model = speckle(1, frames=20), RateModel(agent, whole=True)
    parts = [model.run(chunk) for chunk in np.split(frames, sorted(cuts))]
    whole = run(agent, frames)
    assert whole[1]["lgmd"].any()
    for kind, expected in enumerate(whole):
        for name in expected:
            np.testing.assert_array_equal(
                np.concatenate([part[kind][name] for part in parts]), expected[name]
            )


@pytest.mark.parametrize(
    ("switch", "subsystem", "traces", "cost"),
    [(1, "lgmd", 2, 96_000), (2, "hybrid", 6, 416_026), (3, "dsn", 6, 416_020)],
)
def test_the_switch_chooses_what_runs(switch, subsystem, traces, cost):
    model = RateModel(PAPER.with_genes(switch=switch))
    result = model.run(np.zeros((2, 80, 100)))
    assert (len(result[0]), list(result[1]), model.multiply_adds) == (traces, [subsystem], cost)


def test_a_run_of_spikes_carries_on():
    assert successive(np.array([True, True, False, True]), 3).tolist() == [4, 5, 0, 1]


@pytest.mark.parametrize("shape", [(3, 100, 80), (80, 100), (0, 80, 100)])
def test_frames_of_another_shape_are_refused(shape):
    with pytest.raises(InputError, match=r"takes \(n, 80, 100\)"):
        run(PAPER, np.zeros(shape))
