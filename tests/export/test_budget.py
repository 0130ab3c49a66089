import json

import numpy as np
import pytest
from lobula.export.budget import budget, export_loihi
from lobula.export.energy import Work, work
from lobula.snn.agent import Agent
from lobula.snn.circuit import Circuit, CircuitError, Kernel, Matrix, Pool, Population, Projection
from lobula.snn.yue_rind import detector

SMALL = Circuit(
    (
        Population("a", (1, 1, 3), driven=True),
        Population("b", (1, 1, 10), tau_membrane=20),
        Population("c", floor=0),
    ),
    (
        Projection("a", "b", Pool(np.array([[0.5]])), delay=2),
        Projection("b", "c", Matrix(np.array([[1, -0.5, *[0] * 8]]))),
    ),
)


def test_the_budget_of_a_small_circuit():
    taken = budget(SMALL)
    assert (taken["cores"], taken["chips"], taken["host"]) == (2, 1, {"a": {"cells": 3, "delays": [2]}})
    # The pool is one axon: 10 synapses of 8 + 10 bits and a header of 10, in 64-bit words.
    assert taken["populations"]["b"] == {
        "cores": 1,
        "compartments": 10,
        "in_axons": 1,
        "out_axons": 2,
        "synapse_bits": 192,
        "fullest": 10 / 1024,
    }


def test_a_kernels_weights_are_shared():
    a, b = Population("a", (8, 8, 8), driven=True), Population("b", (16, 8, 8))
    kernel = Kernel(np.random.default_rng(0).uniform(0.01, 0.1, (16, 8, 3, 3)))
    assert 22 * 22 * 8 * 16 * 18 > 2**20  # one by one, they would not fit a core
    assert budget(Circuit((a, b), (Projection("a", "b", kernel),)))["cores"] == 1


def test_a_deep_kernel_is_cut_by_channels_so_that_pixels_still_share_it():
    a, b = Population("a", (64, 5, 7), driven=True), Population("b", (32, 5, 7))
    kernel = Kernel(np.random.default_rng(0).uniform(0.01, 0.1, (32, 64, 3, 3)))
    assert 13 * 19 * 64 * 32 * 18 > 8 * 2**20  # one by one, they would take nine cores
    assert budget(Circuit((a, b), (Projection("a", "b", kernel),)))["cores"] <= 4


def test_a_population_is_split_for_its_outgoing_axons():
    targets = [Population(f"t{n}") for n in range(5)]
    projections = [Projection("b", target.name, Pool(np.ones((1, 1)))) for target in targets]
    circuit = Circuit((Population("b", (1, 1, 1000)), *targets), tuple(projections))
    assert budget(circuit)["populations"]["b"]["cores"] == 2


def test_a_layer_that_inhibits_itself_takes_one_axon_a_core():
    layer = Population("b", (1, 32, 128))
    taken = budget(Circuit((layer,), (Projection("b", "b", Pool(np.array([[-0.01]]))),)))["populations"]["b"]
    assert (taken["cores"], taken["in_axons"], taken["out_axons"]) == (4, 4, 4 * 4096)


def test_more_chips_take_what_one_cannot():
    circuit = Circuit(tuple(Population(f"p{n}") for n in range(130)))
    with pytest.raises(CircuitError, match="at least 130 cores"):
        budget(circuit)
    assert budget(circuit, chips=4)["chips"] == 2


def test_the_export_holds_the_chips_integers(tmp_path):
    summary = export_loihi(SMALL, tmp_path / "chip.json")
    stored = json.loads((tmp_path / "chip.json").read_text())
    assert stored == {"format": 1, **summary, "circuit": stored["circuit"]}
    (a, b, c), (pool, matrix) = stored["circuit"]["populations"], stored["circuit"]["projections"]
    assert (a["driven"], a["floor"], b["membrane_decay"]) == (True, None, 3896 / 4096)
    assert (pool["synapses"], pool["weights"], pool["delay"]) == ("pool", [[b["threshold"] // 2]], 2)
    assert (matrix["pre_cells"], matrix["weights"]) == ([0, 1], [c["threshold"], -c["threshold"] // 2])


def test_the_lgmd_takes_a_quarter_of_a_chip():
    assert budget(detector(Agent.load("paper")).only("lgmd", "lgmd", "ffi").circuit)["cores"] <= 32


@pytest.mark.slow
def test_the_whole_agent_fits_one_chip():
    taken = budget(detector(Agent.load("paper")).circuit)
    assert taken["chips"] == 1
    assert taken["cores"] <= 128


def test_work_and_energy_by_hand():
    counts = {"a": np.array([3, 0, 0, 1]), "b": np.array([0, 0, 10, 0]), "c": np.zeros(4, int)}
    # a's first 3 spikes reach 10 cells each, and its last arrives too late; b's 10 cross 2 synapses.
    done = work(SMALL, counts)
    assert done == Work(spikes=14, synaptic_operations=32, active_updates=11, idle_updates=33)
    assert done.joules * 1e12 == pytest.approx(14 * 1.7 + 32 * 23.6 + 11 * 81 + 33 * 52)
