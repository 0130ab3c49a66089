"""One suite for every simulator that takes the time step as it is, without quantising."""

import numpy as np
import pytest
from circuits import Scenario, assert_fired, oracle
from hand_cases import BY_HAND
from lobula.experiments.backends import simulator
from lobula.snn.circuit import CircuitError
from lobula.snn.simulator import Activity
from random_circuits import convolutional, random_scenario

OPTIONS = {"fast": {}, "brian2": {"target": "numpy"}, "nengo": {}, "brian2-cpp": {}}
STREAMING = ["fast", "brian2", "nengo"]
# Each wiring costs brian2-cpp a compile, so by default it meets only the one that has most of the vocabulary.
ALL = [*STREAMING, pytest.param("brian2-cpp", marks=pytest.mark.slow)]
RICH = 0


@pytest.fixture(scope="module", autouse=True)
def _own_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        yield


def build(backend, scenario, record=None):
    record = scenario.names if record is None else record
    return simulator(scenario.circuit, backend, record, **OPTIONS[backend])


def frames_of(scenario, start, stop):
    return {name: frames[start:stop] for name, frames in scenario.currents.items()}


@pytest.mark.parametrize("rule", BY_HAND)
@pytest.mark.parametrize("backend", ALL)
def test_by_hand(backend, rule):
    case = BY_HAND[rule]
    with build(backend, case) as sim:
        assert_fired(sim.run(case.currents), case.fired)


@pytest.mark.parametrize(
    "seed", [*range(8), *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(8, 40))]
)
@pytest.mark.parametrize("backend", ALL)
def test_random_circuits_give_the_oracles_spikes(backend, seed):
    scenario = random_scenario(seed)
    with build(backend, scenario) as sim:
        activity = sim.run(scenario.currents)
    assert_fired(activity, scenario.fired)
    assert activity.seconds > 0


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("backend", ALL)
def test_convolutional_circuits_with_grains_give_the_oracles_spikes(backend, seed):
    circuit, currents = convolutional(seed)
    scenario = Scenario(circuit, currents, oracle(circuit, currents).fired)
    with build(backend, scenario) as sim:
        assert_fired(sim.run(currents), scenario.fired)


@pytest.mark.parametrize("recorded", [0, 1])
@pytest.mark.parametrize("backend", ALL)
def test_populations_are_counted_whether_recorded_or_not(backend, recorded):
    scenario = random_scenario(RICH)
    record = scenario.names[1:][:recorded]
    with build(backend, scenario, record) as sim:
        activity = sim.run(scenario.currents)
    assert list(activity.spikes) == record
    for name in record:
        np.testing.assert_array_equal(activity.spikes[name], np.nonzero(scenario.fired[name]))
    for name, raster in scenario.fired.items():
        np.testing.assert_array_equal(activity.counts[name], raster.sum(axis=1))


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("backend", STREAMING)
def test_chunks_give_the_same_spikes_as_the_whole(backend, seed):
    scenario = random_scenario(seed)
    with build(backend, scenario) as sim:
        parts = [sim.run(frames_of(scenario, *span)) for span in [(0, 1), (1, 3), (3, None)]]
    assert_fired(Activity.joined(parts), scenario.fired)


@pytest.mark.parametrize("backend", OPTIONS)
def test_reset_forgets_state_and_spikes_in_flight(backend):
    scenario = random_scenario(RICH)
    with build(backend, scenario) as sim:
        sim.run({name: np.ones_like(frames[:3]) for name, frames in scenario.currents.items()})
        sim.reset()
        assert_fired(sim.run(scenario.currents), scenario.fired)


@pytest.mark.parametrize("backend", OPTIONS)
def test_reset_to_new_numbers(backend):
    first, second = random_scenario(RICH), random_scenario(RICH, variant=1)
    with build(backend, first) as sim:
        assert_fired(sim.run(first.currents), first.fired)
        sim.reset(second.circuit)
        assert sim.circuit is second.circuit
        assert_fired(sim.run(second.currents), second.fired)
        sim.reset()
        assert_fired(sim.run(second.currents), second.fired)


@pytest.mark.parametrize("backend", ALL)
def test_reset_to_other_wiring(backend):
    first, second = random_scenario(RICH), random_scenario(RICH + 1)
    with build(backend, first, ["p2"]) as sim:
        sim.run(first.currents)
        sim.reset(second.circuit)
        activity = sim.run(second.currents)
    np.testing.assert_array_equal(activity.spikes["p2"], np.nonzero(second.fired["p2"]))
    assert set(activity.counts) == set(second.fired)
    for name, raster in second.fired.items():
        np.testing.assert_array_equal(activity.counts[name], raster.sum(axis=1))


@pytest.mark.parametrize("backend", OPTIONS)
def test_a_later_run_leaves_results_and_input_as_they_were(backend):
    scenario = random_scenario(RICH)
    currents = {name: frames.copy() for name, frames in scenario.currents.items()}
    silence = {name: np.zeros_like(frames) for name, frames in currents.items()}
    with build(backend, scenario) as sim:
        activity = sim.run(currents)
        sim.reset()
        assert_fired(sim.run(silence), oracle(scenario.circuit, silence).fired)
    assert_fired(activity, scenario.fired)
    np.testing.assert_equal(currents, scenario.currents)


@pytest.mark.parametrize(
    ("currents", "cause"),
    [
        ({}, "have shape"),
        ({"a": np.zeros((0, 1, 1, 1))}, "have shape"),
        ({"a": np.zeros((3, 1, 1, 2))}, "have shape"),
        ({"a": np.full((3, 1, 1, 1), np.nan)}, "not all finite"),
    ],
)
@pytest.mark.parametrize("backend", ALL)
def test_bad_currents_are_refused_by_name(backend, currents, cause):
    case = BY_HAND["a spike arrives in the next step"]
    with build(backend, case) as sim, pytest.raises(CircuitError, match=f"population a: .*{cause}"):
        sim.run(currents)


@pytest.mark.parametrize("backend", OPTIONS)
def test_recording_an_unknown_population_is_refused(backend):
    with pytest.raises(CircuitError, match="no population is named retina"):
        build(backend, random_scenario(RICH), ["retina"])
