import json
import math
from dataclasses import replace

import numpy as np
import pytest
from circuits import oracle
from hypothesis import given
from hypothesis import strategies as st
from lobula.export.quantise import quantise, report
from lobula.snn.agent import Agent, Genome
from lobula.snn.circuit import Circuit, CircuitError, Kernel, Matrix, Pool, Population, Projection
from lobula.snn.yue_rind import detector
from random_circuits import random_scenario
from scipy import sparse

pytestmark = pytest.mark.filterwarnings("error")

A = Population("a", (1, 1, 4), driven=True)


def onto_b(*weights, **options):
    """A projection for each row of weights, onto one cell."""
    projections = tuple(Projection("a", "b", Matrix(np.array([row], float))) for row in weights)
    return Circuit((A, Population("b", **options)), projections)


def assert_the_chip_holds(circuit):
    """By nengo-loihi's own encoders, which give back unchanged only what the chip can hold."""
    from lobula.export.cores import Synapse  # imports nengo-loihi without its warning
    from nengo_loihi.builder.discretize import bias_to_manexp, discretize_weights, vth_to_manexp

    synapse = Synapse(1)
    synapse.format(weight_bits=7, fanout_type=1)

    def holds(weights, exponent):
        synapse.format(weight_exp=exponent)
        return np.array_equal(discretize_weights(synapse.synapse_cfg, weights / 2 ** (6 + exponent)), weights)

    for cells in (p for p in circuit.populations if not p.driven):
        for encode, values in (vth_to_manexp, np.array([cells.threshold])), (bias_to_manexp, cells.biases):
            mantissa, exponent = encode(values)
            np.testing.assert_array_equal(mantissa * 2**exponent, values)
        assert math.log2(1 - cells.floor) in range(24)
        assert cells.membrane_decay * 4096 in range(1, 4097)
        assert cells.synapse_decay * 4096 in range(4096)
        for projection in (p for p in circuit.projections if p.post == cells.name):
            weights = projection.synapses.weights
            weights = weights.toarray() if sparse.issparse(weights) else weights
            assert any(holds(weights, exponent) for exponent in range(-1, 8))


@pytest.mark.parametrize("seed", range(8))
def test_random_circuits_land_on_the_chips_grid_and_stay_there(seed):
    circuit = random_scenario(seed, loihi=True).circuit
    once = quantise(circuit)
    assert_the_chip_holds(once)
    for original, first, second in zip(
        circuit.populations, once.populations, quantise(once).populations, strict=True
    ):
        assert (first is original) == original.driven
        np.testing.assert_equal(vars(second), vars(first))


def test_rounding_changes_few_spikes_of_a_feed_forward_circuit():
    rng = np.random.default_rng(0)
    a = Population("a", (2, 12, 12), driven=True)
    b = Population("b", (3, 12, 12), 0.83, tau_membrane=7.3, tau_synapse=2.1, bias=0.013, floor=-0.7)
    circuit = Circuit((a, b), (Projection("a", "b", Kernel(rng.normal(0, 0.2, (3, 2, 3, 3)))),), 10)
    currents = {"a": rng.uniform(0, 0.4, (10, *a.shape))}
    before, after = (oracle(c, currents).fired["b"].sum() for c in (circuit, quantise(circuit)))
    assert before > 1000
    assert after == pytest.approx(before, rel=0.01)


@given(st.lists(st.floats(-1, 1), min_size=32, max_size=32), st.floats(0, 10))
def test_any_agent_fits_with_little_lost_and_cannot_overflow(genes, threshold):
    genes = np.array(genes)
    genes[[20, 30]], genes[21:24] = threshold, np.abs(genes[21:24]) * (2, 1, 30)
    circuit = detector(Agent(genes=Genome.from_vector(genes))).circuit
    assert_the_chip_holds(quantise(circuit))
    assert not any(cells["can_overflow"] for cells in report(circuit)["populations"].values())


def test_a_threshold_near_zero_does_not_risk_an_overflow():
    circuit = detector(Agent.load("paper").with_genes(ffi_threshold=2e-6)).circuit
    assert not report(circuit)["populations"]["ffi_spiking"]["can_overflow"]


def test_the_papers_agent_keeps_its_weights_to_two_percent():
    changes = json.loads(json.dumps(report(detector(Agent.load("paper")).circuit), allow_nan=False))
    assert max(projection["weight_error"] for projection in changes["projections"]) < 0.02
    assert not any(cells["can_overflow"] for cells in changes["populations"].values())


def test_whole_and_dyadic_numbers_stay_exact():
    quantised = quantise(onto_b([1, -3, 0.125, 0], [-8, 0, 0, 5], threshold=1.5, floor=-2, bias=0.25))
    b = quantised["b"]
    assert [(p.synapses.weights / b.scale).tolist() for p in quantised.projections] == [
        [[1, -3, 0.125, 0]],
        [[-8, 0, 0, 5]],
    ]
    assert (b.bias, b.floor) == (0.25 * b.scale, 1 - 2 * b.scale)


def test_a_weight_and_a_bias_that_nearly_cancel_keep_their_difference():
    quantised = quantise(onto_b([29, 0, 0, 0], [0, 176, 0, 0], threshold=175.5, bias=-28, floor=0))
    b, weight = quantised["b"], quantised.projections[0].synapses.weights[0, 0]
    assert b.threshold / (weight + b.bias) == 175.5


@given(st.integers(2, 500))
def test_a_cell_that_counts_steps_keeps_time(steps):
    quantised = quantise(
        onto_b([steps, 0, 0, 0], [-2 * steps, 0, 0, 0], threshold=steps - 0.5, bias=1, floor=0)
    )
    assert quantised["b"].threshold // quantised["b"].bias + 1 == steps


def test_a_tie_reached_from_the_floor_does_not_fire():
    circuit = replace(onto_b([-4, 2, 0, 0], floor=-1), frame_steps=1)
    currents = {"a": 2 * np.eye(4)[[0, 1, 2, 1, 2]].reshape(5, 1, 1, 4)}  # b: 0, −1, 1, 1, 3
    assert oracle(quantise(circuit), currents).fired["b"][:, 0].tolist() == [0, 0, 0, 0, 1]


def test_each_projection_has_its_own_exponent():
    errors = report(onto_b([1, 0.7, 0, 0], [0.011, 0.007, 0, 0]))["projections"]
    assert max(projection["weight_error"] for projection in errors) < 0.01


def test_a_population_depends_only_on_itself_and_its_inputs():
    alone = onto_b([0.3, 0.7, -0.11, 0], tau_membrane=5)
    more = Circuit(
        (Population("c", threshold=900), *alone.populations),
        (*alone.projections, Projection("b", "c", Pool(np.array([[77.0]])))),
    )
    np.testing.assert_equal(vars(quantise(more)["b"]), vars(quantise(alone)["b"]))


def test_weights_changed_in_place_are_rounded_anew():
    circuit = onto_b([1, 1, 1, 1])
    quantise(circuit)
    circuit.projections[0].synapses.weights[0, 0] = 0
    assert quantise(circuit).projections[0].synapses.weights[0, 0] == 0


def test_the_report_says_what_was_lost():
    changes = report(onto_b([1, 0.001, 0, 0], tau_membrane=20))
    assert changes["projections"][0]["weights_lost"] == 1
    assert changes["projections"][0]["weight_error"] == pytest.approx(0.001 / 1.001)
    assert changes["populations"]["b"]["membrane_decay"] == [math.exp(-1 / 20), 3896 / 4096]
    wide = Circuit(
        (Population("a", (1, 200, 200), driven=True), Population("b")),
        (Projection("a", "b", Pool(np.array([[0.001]]))),),
    )
    assert report(wide)["populations"]["b"]["can_overflow"]  # 40,000 · 64 is above 2^21


@pytest.mark.parametrize(
    ("b", "projection", "message"),
    [
        ({"drop": 1}, ("a", "b", 1), "population b: .*drop"),
        ({"refractory": 63}, ("a", "b", 1), "population b: .*62 steps"),
        ({"bias": -1e5}, ("a", "b", 1), "population b: .*too small"),
        ({}, ("b", "b", 2), "projection b -> b: .*no delays"),
        ({}, ("b", "a", 1), "projection b -> a: .*on the host"),
    ],
)
def test_what_the_chip_lacks_is_refused_by_name(b, projection, message):
    pre, post, delay = projection
    circuit = Circuit((A, Population("b", **b)), (Projection(pre, post, Pool(np.ones((1, 1))), delay),))
    with pytest.raises(CircuitError, match=message):
        quantise(circuit)
