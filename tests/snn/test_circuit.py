import math

import numpy as np
import pytest
from circuits import CLEAR, dense, oracle
from hand_cases import BY_HAND, HALVING
from hypothesis import given
from hypothesis import strategies as st
from lobula.snn.circuit import Circuit, CircuitError, Kernel, Matrix, Pool, Population, Projection
from lobula.snn.simulator import Spikes, mismatch
from random_circuits import random_scenario
from scipy import sparse

shapes = st.tuples(st.integers(1, 3), st.integers(1, 5), st.integers(1, 6))
offsets = st.integers(-3, 6)
ONE = Pool(np.ones((1, 1)))


@given(shapes, shapes, shapes, st.none() | st.tuples(offsets, offsets))
def test_a_kernels_matrix_follows_its_definition(pre, post, size, padding):
    stride, *extent = size
    weights = np.random.default_rng(0).integers(-2, 3, (post[0], pre[0], *extent))
    kernel = Kernel(weights, stride, padding)
    np.testing.assert_array_equal(kernel.matrix(pre, post).toarray(), dense(kernel, pre, post))


@given(shapes, shapes)
def test_a_pools_matrix_follows_its_definition(pre, post):
    pool = Pool(np.random.default_rng(0).normal(size=(post[0], pre[0])))
    np.testing.assert_array_equal(pool.matrix(pre, post).toarray(), dense(pool, pre, post))


@pytest.mark.parametrize("form", [np.array, sparse.csr_array, sparse.coo_matrix])
def test_a_matrix_may_be_dense_or_sparse(form):
    weights = [[0, 2, 0], [-1, 0, 0]]
    assert Matrix(form(np.array(weights))).matrix((1, 1, 3), (2, 1, 1)).toarray().tolist() == weights


@pytest.mark.parametrize(("tau", "decay"), [(0, 0), (HALVING, 0.5), (math.inf, 1)])
def test_decays(tau, decay):
    population = Population("a", tau_membrane=tau, tau_synapse=tau)
    assert population.membrane_decay == population.synapse_decay == pytest.approx(decay)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"shape": (4, 4)}, "shape"),
        ({"shape": (1, 0, 4)}, "shape"),
        ({"threshold": 0}, "threshold"),
        ({"threshold": math.nan}, "threshold"),
        ({"tau_membrane": -1}, "time constants"),
        ({"tau_synapse": math.nan}, "time constants"),
        ({"floor": 0.5}, "floor"),
        ({"refractory": 1.5}, "refractory"),
        ({"refractory": -1}, "refractory"),
        ({"drop": 0}, "drop"),
        ({"shape": (1, 10**6, 10**6)}, "it may have at most 20,000,000 cells"),
        ({"grain": 0.3}, "grain must be a power of two"),
        ({"grain": 0.5, "driven": True}, "driven cells cannot have a grain"),
        ({"grain": 0.5, "floor": -0.25}, "bias, floor and drop must be whole grains"),
        ({"bias": math.inf}, "bias must be finite"),
        ({"bias": np.zeros(2)}, "bias must broadcast"),
    ],
)
def test_a_malformed_population_is_refused_by_name(options, cause):
    with pytest.raises(CircuitError, match=f"population lamina: {cause}"):
        Population("lamina", **options)


@pytest.mark.parametrize(
    ("synapses", "delay", "cause"),
    [
        (ONE, 0, "delay"),
        (ONE, 1.5, "delay"),
        (Pool(np.array([[math.nan]])), 1, "weights"),
        (Pool(np.ones((2, 1))), 1, "a Pool .* does not join"),
        (Kernel(np.ones((3, 3))), 1, "a Kernel .* does not join"),
        (Kernel(np.ones((1, 1, 3, 3)), stride=0), 1, "a Kernel .* does not join"),
        (Matrix(np.ones((4, 1))), 1, "a Matrix .* does not join"),
    ],
)
def test_a_malformed_projection_is_refused_by_name(synapses, delay, cause):
    with pytest.raises(CircuitError, match=f"projection a -> b: {cause}"):
        Circuit((Population("a", (1, 2, 2)), Population("b")), (Projection("a", "b", synapses, delay),))


@pytest.mark.parametrize(
    ("parts", "cause"),
    [
        (((),), "needs a population"),
        (((Population("a"), Population("a")),), "name of its own"),
        (((Population("a"),), (), 0), "frame_steps"),
        (((Population("a"),), (), 10**6), "at most 100,000 steps"),
        (((Population("a"),), (Projection("a", "a", ONE, 10**9),)), "at most 100,000 steps"),
        ((tuple(Population(name, (1, 4000, 4000)) for name in "ab"),), "cells, not 32,000,000"),
        (((Population("a", (1, 1000, 1000)),), (Projection("a", "a", ONE, 5000),)), "not 5,000,000,000"),
        (((Population("a", grain=1),), (Projection("a", "a", Pool(np.array([[0.5]]))),)), "whole grains"),
        (((Population("a"),), (Projection("a", "b", ONE),)), "no population is named b; there are a"),
    ],
)
def test_a_malformed_circuit_is_refused(parts, cause):
    with pytest.raises(CircuitError, match=cause):
        Circuit(*parts)


@pytest.mark.parametrize("synapses", [ONE, Kernel(np.ones((1, 1, 99, 99)))])
def test_too_many_synapses_are_not_listed(synapses):
    with pytest.raises(CircuitError, match="the limit is 50,000,000"):
        synapses.matrix((1, 1000, 1000), (1, 1000, 1000))


def test_a_circuit_is_cut_down_to_what_a_population_depends_on():
    links = ["ab", "bc", "cb", "cd", "ae"]
    circuit = Circuit(tuple(map(Population, "abcde")), tuple(Projection(*link, ONE) for link in links), 7)
    part = circuit.needed_for(["b"])
    assert [p.name for p in part.populations] == ["a", "b", "c"]
    assert [p.pre + p.post for p in part.projections] == ["ab", "bc", "cb"]
    assert part.frame_steps == 7


def test_mismatch_is_the_share_of_spikes_that_only_one_run_has():
    a, b = Spikes(*np.array([[0, 1, 1], [5, 0, 2]])), Spikes(*np.array([[0, 1, 2], [5, 2, 1]]))
    none = Spikes(*np.zeros((2, 0), int))
    assert (mismatch(a, b), mismatch(a, a), mismatch(a, none), mismatch(none, none)) == (0.5, 0, 1, 0)


# What the simulators are held to must itself be right, and wide enough.


@pytest.mark.parametrize("rule", BY_HAND)
def test_the_oracle_agrees_with_the_cases_worked_by_hand(rule):
    case = BY_HAND[rule]
    np.testing.assert_equal(oracle(case.circuit, case.currents).fired, case.fired)


def test_random_circuits_cover_the_vocabulary():
    circuits = [random_scenario(seed).circuit for seed in range(8)]
    cells = [p for circuit in circuits for p in circuit.populations]
    links = [(c[p.pre], c[p.post], p.synapses, p.delay, c) for c in circuits for p in c.projections]
    kernels = [(pre, post, kernel) for pre, post, kernel, *_ in links if isinstance(kernel, Kernel)]
    both_ways = {
        "leak": [0 < p.tau_membrane < math.inf for p in cells],
        "no memory": [p.tau_membrane == 0 for p in cells],
        "filter": [p.tau_synapse > 0 for p in cells],
        "bias array": [np.size(p.bias) > 1 for p in cells],
        "floor": [-math.inf < p.floor < 0 for p in cells],
        "refractory": [p.refractory > 1 for p in cells],
        "drop": [p.drop is not None for p in cells],
        "wide": [p.shape[2] > 64 for p in cells],
        "channels": [pre.shape[0] > 1 < post.shape[0] for pre, post, _ in kernels],
        "unequal grids": [pre.shape[1:] != post.shape[1:] for pre, post, _ in kernels],
        "stride": [kernel.stride > 1 for *_, kernel in kernels],
        "padding": [kernel.padding is not None for *_, kernel in kernels],
        "delayed pool": [isinstance(s, Pool) and delay > 1 for _, _, s, delay, _ in links],
        "sparse": [sparse.issparse(s.weights) for _, _, s, *_ in links if isinstance(s, Matrix)],
        "delay beyond a frame": [delay > c.frame_steps > 1 for *_, delay, c in links],
        "self-connection": [pre is post for pre, post, *_ in links],
        "recurrence": [
            pre is not post and post.name in c.needed_for([pre.name]) for pre, post, *_, c in links
        ],
        "driven target": [post.driven for _, post, *_ in links],
        "several inputs": [sum(p.driven for p in c.populations) > 1 for c in circuits],
        "one step a frame": [c.frame_steps == 1 for c in circuits],
        "long frames": [c.frame_steps > 64 for c in circuits],
    }
    assert [feature for feature, cases in both_ways.items() if all(cases) or not any(cases)] == []


@pytest.mark.parametrize("seed", range(4))
def test_circuits_for_loihi_keep_delays_and_drops_on_the_host(seed):
    circuit, currents, _ = random_scenario(seed, loihi=True)
    assert all(p.driven or p.drop is None for p in circuit.populations)
    assert all(p.delay == 1 or circuit[p.pre].driven for p in circuit.projections)
    assert not any(circuit[p.post].driven for p in circuit.projections)
    assert oracle(circuit, currents).margin > CLEAR
