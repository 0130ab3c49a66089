"""The simulators' shared suite in its quantised form, on the emulator and on `fast-loihi`."""

import subprocess
import sys
from dataclasses import replace
from functools import cache

import numpy as np
import pytest
from circuits import Scenario, assert_fired, dense, oracle
from hand_cases import BY_HAND
from lobula.experiments.backends import simulator
from lobula.export.loihi import Loihi, nengo
from lobula.export.quantise import quantise
from lobula.snn.circuit import Circuit, CircuitError, Kernel, Matrix, Pool, Population, Projection
from lobula.snn.simulator import Activity, mismatch
from lobula.stimuli.errors import InputError
from random_circuits import convolutional, random_scenario
from scipy import sparse

both = pytest.mark.parametrize("backend", ["loihi", "fast-loihi"])
pytestmark = pytest.mark.filterwarnings("error")


def chip_oracle(circuit, currents):
    """The chip's step in Python's own integers, after the host's spikes from the shared oracle."""
    fired = oracle(circuit.needed_for(currents), currents).fired
    steps = len(fired[next(iter(currents))])
    on_chip = [p for p in circuit.populations if not p.driven]
    fired |= {p.name: np.zeros((steps, p.size), bool) for p in on_chip}
    state = {p.name: np.zeros((2, p.size), np.int64) for p in on_chip}
    wiring = [
        (p, dense(p.synapses, circuit[p.pre].shape, circuit[p.post].shape)) for p in circuit.projections
    ]

    def decayed(x, decay):
        return np.sign(x) * (np.abs(x) * int(decay * 4096) >> 12)

    for t in range(steps):
        for p in on_chip:
            i, v = state[p.name]
            i = decayed(i, p.synapse_decay)
            for projection, weights in wiring:
                if projection.post == p.name and t >= projection.delay:
                    i += weights[:, fired[projection.pre][t - projection.delay]].sum(axis=1).astype(int)
            v = np.maximum(decayed(v, p.membrane_decay) + i + p.biases.ravel().astype(int), int(p.floor))
            v[fired[p.name][max(t - p.refractory, 0) : t].any(axis=0)] = 0
            fired[p.name][t] = v > p.threshold
            state[p.name] = i, np.where(fired[p.name][t], 0, v)
    return fired


@cache
def quantised_scenario(seed, variant=0):
    circuit, currents, _ = random_scenario(seed, variant, loihi=True)
    return Scenario(circuit, currents, chip_oracle(quantise(circuit), currents))


def build(backend, scenario):
    return simulator(scenario.circuit, backend, scenario.names)


def fan(cells, weights, targets=1, **options):
    """Driven `a`, all of which fires in every step, onto `b`."""
    a, b = Population("a", (1, 1, cells), driven=True), Population("b", (1, 1, targets), **options)
    return Circuit((a, b), (Projection("a", "b", weights),), 4), {"a": np.full((3, 1, 1, cells), 2.0)}


# The cases with grains have weights that are finer than the chip's, so they are rescaled.
@pytest.mark.parametrize("rule", [rule for rule in BY_HAND if "round" not in rule])
@both
def test_by_hand(backend, rule):
    case = BY_HAND[rule]
    if any(p.drop and not p.driven for p in case.circuit.populations):
        with pytest.raises(CircuitError, match="cannot take a drop"):
            build(backend, case)
        return
    with build(backend, case) as sim:
        assert_fired(sim.run(case.currents), case.fired)


@pytest.mark.parametrize(
    "seed", [*range(8), *(pytest.param(n, marks=pytest.mark.slow) for n in range(8, 60))]
)
@both
def test_random_circuits_give_the_integer_oracles_spikes(backend, seed):
    scenario = quantised_scenario(seed)
    with build(backend, scenario) as sim:
        assert_fired(sim.run(scenario.currents), scenario.fired)


@pytest.mark.parametrize(
    "seed", [*range(4), *(pytest.param(n, marks=pytest.mark.slow) for n in range(4, 40))]
)
@both
def test_convolutional_circuits_give_the_integer_oracles_spikes(backend, seed):
    circuit, currents = convolutional(seed, loihi=True)
    scenario = Scenario(circuit, currents, chip_oracle(quantise(circuit), currents))
    with build(backend, scenario) as sim:
        assert_fired(sim.run(currents), scenario.fired)


@both
def test_chunks_give_the_same_spikes_as_the_whole(backend):
    scenario = quantised_scenario(0)
    with build(backend, scenario) as sim:
        chunks = [slice(0, 1), slice(1, 3), slice(3, None)]
        parts = [
            sim.run({name: frames[part] for name, frames in scenario.currents.items()}) for part in chunks
        ]
    assert_fired(Activity.joined(parts), scenario.fired)


@both
def test_reset_forgets_state_and_takes_new_numbers_or_wiring(backend):
    first = quantised_scenario(0)
    with simulator(first.circuit, backend, ["p2"]) as sim:
        sim.run(first.currents)
        for circuit, scenario in (
            (None, first),
            (sim.circuit, first),  # already quantised
            *((other.circuit, other) for other in (quantised_scenario(0, 1), quantised_scenario(1))),
        ):
            sim.reset(circuit)
            activity = sim.run(scenario.currents)
            assert list(activity.spikes) == ["p2"]
            np.testing.assert_array_equal(activity.spikes["p2"], np.nonzero(scenario.fired["p2"]))
            np.testing.assert_equal(
                activity.counts, {n: fired.sum(axis=1) for n, fired in scenario.fired.items()}
            )


@both
def test_bad_currents_and_unknown_populations_are_refused(backend):
    case = BY_HAND["a spike arrives in the next step"]
    with build(backend, case) as sim, pytest.raises(CircuitError, match=r"population a: .*not all finite"):
        sim.run({"a": np.full((3, 1, 1, 1), np.nan)})
    with pytest.raises(CircuitError, match="no population is named retina"):
        simulator(case.circuit, backend, ["retina"])


def test_populations_that_span_cores_give_the_same_spikes():
    rng = np.random.default_rng(0)
    populations = (
        Population("a", (3, 30, 41), driven=True),
        Population("b", (2, 30, 41), tau_membrane=9, floor=-1, bias=rng.uniform(0, 0.05, (2, 30, 41))),
        Population("c", (3, 15, 21), tau_synapse=2, refractory=2),
        Population("d", (1, 1, 300), tau_membrane=5),
    )
    projections = (
        Projection("a", "b", Kernel(rng.normal(0.02, 0.2, (2, 3, 5, 4))), 3),
        Projection("b", "c", Kernel(rng.normal(0.05, 0.2, (3, 2, 3, 3)), stride=2)),
        Projection("c", "b", Pool(np.full((2, 3), -0.002))),
        Projection("b", "d", Matrix(sparse.random_array((300, 2460), density=0.2, rng=rng) / 30)),
    )
    circuit, currents = Circuit(populations, projections, 5), {"a": rng.uniform(0, 0.15, (6, 3, 30, 41))}
    with Loihi(circuit, "bcd") as emulator, simulator(circuit, "fast-loihi", "bcd") as fast:
        cores = emulator.simulator.model.layout.cores
        assert len(cores["b"]) >= 3
        assert len(cores["d"]) > 1  # for its synapses, not its cells
        emulated, expected = emulator.run(currents), fast.run(currents)
    for name in "bcd":
        assert expected.counts[name].sum() > 100
        assert mismatch(emulated.spikes[name], expected.spikes[name]) == 0


@pytest.mark.parametrize(
    ("cells", "tau_synapse"), [(33_000, 0), (20_000, 100)], ids=["what arrives", "the current"]
)
@pytest.mark.parametrize("sign", [1, -1])
@both
def test_an_overflow_names_the_population(backend, sign, cells, tau_synapse):
    circuit, currents = fan(cells, Pool(np.array([[sign]])), threshold=1e5, tau_synapse=tau_synapse)
    first = Population("first", (1, 1, 1500))  # so that b is not on the first core
    circuit = replace(circuit, populations=(first, *circuit.populations))
    with simulator(circuit, backend) as sim, pytest.raises(CircuitError, match=r"population b: .*overflows"):
        sim.run(currents)


def test_a_circuit_too_large_names_its_largest_populations():
    circuit, _ = fan(1, Pool(np.ones((1, 1))), targets=129 * 1024)
    with pytest.raises(CircuitError, match=r"at least 129 cores.* b \(129\)"):
        Loihi(circuit)


def test_a_cell_with_more_axons_than_a_core_is_refused():
    circuit, _ = fan(255, Matrix(np.arange(-127.0, 128)[None]))
    with pytest.raises(CircuitError, match=r"population b: one cell needs .* in-axons"):
        Loihi(replace(circuit, projections=tuple(replace(circuit.projections[0]) for _ in range(60))))


def test_a_users_probe_reads_the_chips_voltage():
    circuit, currents = fan(1, Pool(np.array([[0.25]])))
    with Loihi(circuit) as sim:
        with sim.network:
            probe = nengo.Probe(sim.ensembles["b"].neurons, "voltage")
        sim.reset()
        sim.run(currents)
        millivolts = sim.simulator.data[probe][:6, 0] / sim.circuit["b"].scale
    np.testing.assert_allclose(millivolts, [0, 0.25, 0.5, 0.75, 1, 0])


def test_the_emulator_keeps_nothing_of_past_frames():
    scenario = quantised_scenario(0)
    with build("loihi", scenario) as sim:
        sim.run(scenario.currents)
        model = sim.simulator.model
        assert not any(sim._history(probe) for probe in sim.network.probes)
        assert max(len(spike_input.spikes) for spike_input in model.inputs) <= 1


def test_a_target_that_is_not_there_is_refused():
    circuit, _ = fan(1, Pool(np.ones((1, 1))))
    with pytest.raises(InputError, match="no such Loihi target"):
        Loihi(circuit, target="simreal")


def test_importing_warns_of_nothing_and_leaves_numpy_alone():
    code = "import numpy; array = numpy.array; import lobula.export.budget; assert numpy.array is array"
    assert subprocess.run([sys.executable, "-W", "error", "-c", code], capture_output=True).stderr == b""
