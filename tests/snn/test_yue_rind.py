"""The paper's spiking circuit, against hand-computed cases, the rate model and Brian2."""

import numpy as np
import pytest
from lobula.experiments.agreement import same_outcome
from lobula.experiments.backends import simulator
from lobula.experiments.evaluate import SpikingAlarms
from lobula.experiments.run import first, run
from lobula.snn.agent import DIRECTIONS, SUBSYSTEMS, Agent, Genome
from lobula.snn.rate import RateModel, Response, potential, spiking, successive
from lobula.snn.simulator import mismatch
from lobula.snn.yue_rind import detector
from lobula.stimuli import SETS, read, read_set, render_scene, render_set
from numpy.lib.stride_tricks import sliding_window_view

PAPER = Agent.load("paper")
SUM_OF_DSNS = PAPER.with_genes(fusion=np.eye(4).tolist(), dsn_weights=[1.0] * 4, dsn_threshold=2.4)


def specks(pattern):
    """In each frame with a 1, 100 new pixels go from 20 to 116, too far apart to inhibit each other.

    Then U / n_cell = 100 · 96 / 8000 = 1.2, so u = 0.769, and F is 1.2 in the next frame.
    """
    frames = np.full((len(pattern), 80, 100), 20.0)
    for frame in np.flatnonzero(pattern):
        rows = (np.arange(10) * 8 + 3 * frame) % 80
        columns = np.arange(10) * 10 + (3 * frame + frame // 8) % 10
        frames[frame:, rows[:, None], columns] += 96
    return frames


def test_a_still_scene_is_silent_up_to_the_spiking_cells():
    result = run(np.repeat(render_scene("turn").source[:1], 10, axis=0), "paper", whole=True)
    assert {name for name, counts in result.spikes.items() if counts.any()} == {
        f"{s}_miss" for s in SUBSYSTEMS
    }
    assert all((result.traces[name] == 0.5).all() for name in ("lgmd", *DIRECTIONS))


def test_traces_belong_to_the_frame_that_caused_them():
    traces = run(specks([0, 0, 1, 1, 1, 0, 0, 0]), "paper").traces
    np.testing.assert_allclose(traces["lgmd"], [0.5, 0.5, 0.769, 0.769, 0.769, 0.5, 0.5, 0.5], atol=0.04)
    np.testing.assert_allclose(traces["ffi"], [0, 0, 0, 1.2, 1.2, 1.2, 0, 0], atol=0.2)


@pytest.mark.parametrize(
    ("pattern", "alarms"),
    [
        ("0111100", "0000000"),
        ("0111110", "0000010"),
        ("011111", "000001"),
        ("011111110", "000001110"),
        ("0111011110", "0000000000"),
        ("0110111110", "0000000010"),
    ],
)
def test_five_frames_in_a_row_raise_the_alarm(pattern, alarms):
    result = run(specks(list(map(int, pattern))), SUM_OF_DSNS, whole=True)
    for name in ("lgmd", "dsn"):
        assert "".join(map(str, result.alarms[name].astype(int))) == alarms


def test_ffi_silences_the_lgmd_alone():
    result = run(specks([0] + [1] * 7), SUM_OF_DSNS.with_genes(ffi_threshold=0.8), whole=True)
    assert not result.alarms["lgmd"].any()
    assert first(result.alarms["dsn"]) == 5


@pytest.mark.parametrize(
    ("name", "axis", "step"), [("left", 1, -2), ("right", 1, 2), ("up", 0, -2), ("down", 0, 2)]
)
def test_each_dsn_is_silenced_by_motion_its_way(name, axis, step):
    def response(step):
        place = np.indices((80, 100))[axis]
        edge = np.array([np.where(place < 40 + step * frame, 40, 160) for frame in range(8)])
        return run(edge, "paper", whole=True).traces[name][3:].mean() - 0.5

    assert response(step) < 0.02
    assert response(-step) > 0.3


def correlations(clips):
    pairs = [
        [run(clip, "paper", backend, whole=True).traces for clip in clips] for backend in ("fast", "rate")
    ]
    pooled = {name: [np.concatenate([t[name] for t in traces]) for traces in pairs] for name in pairs[0][0]}
    return {name: float(np.corrcoef(*both)[0, 1]) for name, both in pooled.items()}


def test_traces_follow_the_rate_model():
    assert min(correlations([render_scene(name).source for name in ("approach", "turn")]).values()) >= 0.97


@pytest.mark.slow
def test_traces_follow_the_rate_model_on_real_footage(data):
    found = correlations([read(clip.source).array() for clip in read_set(data / "footage")])
    print(found)
    assert len(found) == 6
    assert min(found.values()) >= 0.97


def discerning_agents(subsystem, clips, count):
    """Random agents, each with its first alarms on rate, whose thresholds put some clips on either side."""
    responses = [Response.joined(list(RateModel(PAPER, whole=True).responses(clip))) for clip in clips]
    low, high = [-1] * 20 + [0, 0.5, 0.5, 1] + [0] * 8, [1] * 20 + [10, 2, 1, 30] + [1] * 6 + [4, 1]
    rng = np.random.default_rng(7)
    while count:
        agent = Agent(genes=Genome.from_vector(rng.uniform(low, high)))
        excitations = [response.excitation(agent.genes.inhibition_weight) for response in responses]
        potentials = [potential(agent.genes, subsystem, excitation, "sigmoid") for excitation in excitations]
        peaks = [sliding_window_view(values, 5).min(axis=1).max() for values in potentials]
        genes = {f"{subsystem}_threshold": rng.uniform(min(peaks), max(peaks))}
        agent = agent.with_genes(switch=SUBSYSTEMS.index(subsystem) + 1.0, **genes)
        alarms = [first(successive(spiking(agent.genes, subsystem, e, "sigmoid")) >= 5) for e in excitations]
        if 0.2 <= np.mean([alarm is None for alarm in alarms]) <= 0.8:
            count -= 1
            yield agent, alarms


def agreement(subsystem, clips, agents):
    """The shares of outcomes that `fast` has in common with `rate`, and `fast-loihi` with `fast`."""
    exact, quantised, same = SpikingAlarms(clips), SpikingAlarms(clips, "fast-loihi"), []
    for agent, on_rate in discerning_agents(subsystem, clips, agents):
        for rate, a, b in zip(on_rate, map(first, exact(agent)), map(first, quantised(agent)), strict=True):
            same.append((same_outcome(rate, a), same_outcome(a, b)))
    by_agent = np.reshape(same, (agents, -1, 2)).mean(axis=1)
    print(f"{subsystem}: {by_agent.mean(axis=0).round(3)}; the worst agents {by_agent.min(axis=0).round(2)}")
    return by_agent.mean(axis=0)


@pytest.mark.slow
@pytest.mark.parametrize("subsystem", SUBSYSTEMS)
def test_outcomes_follow_the_rate_model_and_survive_quantising(subsystem):
    clips = [clip.source for name in SETS for clip in render_set(name, seed=3)]
    as_rate, as_exact = agreement(subsystem, clips, agents=30)
    assert as_rate >= 0.90
    assert as_exact >= 0.95


@pytest.mark.slow
@pytest.mark.parametrize(
    ("backend", "name"), [("brian2", "dashcam-01.mp4"), ("brian2-cpp", "dashcam-13.mp4")]
)
def test_brian2_gives_the_same_spikes_on_real_footage(data, backend, name):
    cells, frames = detector(SUM_OF_DSNS), read(data / "footage" / name).array()[:60]
    names, runs = [population.name for population in cells.circuit.populations], []
    for kind in ("fast", backend):
        with simulator(cells.circuit, kind, names) as sim:
            runs.append(sim.run(cells.eye()(frames)))
    worst = max(mismatch(runs[0].spikes[name], runs[1].spikes[name]) for name in names)
    print(backend, name, worst, sum(counts.sum() for counts in runs[0].counts.values()))
    assert worst <= 0.001
    assert any(runs[0].counts[alarm.population].any() for alarm in cells.alarms.values())
    for alarm in cells.alarms.values():
        np.testing.assert_array_equal(runs[0].counts[alarm.population], runs[1].counts[alarm.population])


@pytest.mark.slow
@pytest.mark.parametrize("subsystem", SUBSYSTEMS)
def test_outcomes_survive_quantising_on_real_footage(data, subsystem):
    clips = [read(clip.source).array() for clip in read_set(data / "footage")]
    assert agreement(subsystem, clips, agents=10)[1] >= 0.95
