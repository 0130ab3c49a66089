import math
from dataclasses import replace

import nir
import numpy as np
import pytest
from circuits import oracle
from hand_cases import BY_HAND
from lobula.experiments.backends import simulator
from lobula.export.nir_graph import NirGraph, export_nir
from lobula.snn.agent import Agent
from lobula.snn.circuit import Circuit, CircuitError, Kernel, Matrix, Pool, Population, Projection
from lobula.snn.yue_rind import detector
from lobula.stimuli.sets import render_scene
from scipy import sparse

A = Population("a", (2, 7, 9), driven=True)
PAPER = detector(Agent.load("paper"))


@pytest.fixture
def in_norse(tmp_path):
    """The share of each population's spikes on which Norse, running an export, differs from ours."""
    pytest.importorskip(
        "norse", reason="Norse and PyTorch are optional; docs/loihi.md says how to install them"
    )
    from norse_runner import run

    def differences(circuit, fired, floors):
        report = export_nir(circuit, tmp_path / "graph.nir")
        inputs = {p.name: fired[p.name].reshape(-1, *p.shape) for p in circuit.populations if p.driven}
        theirs, shares = run(tmp_path / "graph.nir", inputs, floors), {}
        for name, entry in report["populations"].items():
            lag, steps = entry["lag"], len(fired[name])
            ours = fired[name][max(lag, 0) : steps + lag]
            their = theirs[entry["node"]][max(-lag, 0) : steps - lag]
            shares[name] = float((ours ^ their).sum() / max(1, (ours | their).sum()))
        return shares

    return differences


def test_by_default_delayed_spikes_are_inputs(tmp_path):
    report = export_nir(PAPER.circuit.needed_for(["lgmd_s"]), tmp_path / "s.nir")
    graph = nir.read(tmp_path / "s.nir")
    late = next(p.delay for p in PAPER.circuit.projections if p.post == "surround")
    assert sorted(node.metadata["delay_steps"] for node in graph.inputs.values()) == [0, late]
    assert set(report["inputs"]) == set(graph.inputs)
    assert not any(isinstance(node, nir.Delay) for node in graph.nodes.values())


def test_delay_nodes_on_request():
    exported = NirGraph(BY_HAND["the floor comes after all input"].circuit, delay_nodes=True)
    assert list(exported.graph.inputs) == ["a"]
    assert [n.delay.item() for n in exported.graph.nodes.values() if isinstance(n, nir.Delay)] == [0.001]
    assert any("a -> b: a Delay node" in line for line in exported.report["not_expressed"])


def test_the_whole_agent_reads_back_and_every_floor_is_stated(tmp_path):
    report = export_nir(PAPER.circuit, tmp_path / "agent.nir")
    graph = nir.read(tmp_path / "agent.nir")  # checks every shape
    assert not any(isinstance(node, nir.Delay) for node in graph.nodes.values())
    for name in (p.name for p in PAPER.circuit.populations if p.floor > -math.inf):
        assert f"population {name}: NIR has no floor" in graph.metadata["not_expressed"]
        assert graph.nodes[name].metadata["v_floor"] == report["populations"][name]["v_floor"]


def test_refractory_time_and_drops_are_stated_and_names_stay_names(tmp_path):
    name = "on/off.cells"
    b = Population(name, refractory=2, drop=0.5)
    report = export_nir(Circuit((A, b), (Projection("a", name, Pool(np.ones((1, 2)))),)), tmp_path / "b.nir")
    stated = "\n".join(report["not_expressed"])
    assert f"{name}: NIR has no refractory time" in stated
    assert f"{name}: NIR has no drop" in stated
    assert nir.read(tmp_path / "b.nir").nodes["on_off_cells"].metadata["refractory_steps"] == 2


def test_a_leaky_cell_settles_where_ours_does():
    b = Population("b", threshold=3, tau_membrane=1 / math.log(2), bias=1)  # at 2 mV, two thirds of the way
    exported = NirGraph(Circuit((A, b), (Projection("a", "b", Pool(np.ones((1, 2)))),)))
    node = exported.graph.nodes["b"]
    assert (node.v_leak / node.v_threshold, node.tau) == pytest.approx((2 / 3, 0.002))
    assert any("b: its bias is v_leak" in line for line in exported.report["not_expressed"])


@pytest.mark.parametrize(
    ("b", "projection", "message"),
    [
        ({"tau_synapse": math.inf}, ("a", "b", Pool(np.ones((1, 2)))), "population b: .*to leak"),
        ({}, ("b", "a", Pool(np.ones((2, 1)))), "projection b -> a: driven"),
        ({}, ("b", "b", Pool(np.ones((1, 1)))), "population b: no input"),
        (
            {"shape": (1, 1, 2), "bias": np.arange(2)},
            ("a", "b", Kernel(np.ones((1, 2, 1, 1)))),
            "b: .*one bias",
        ),
        (
            {"shape": (1, 1, 10**6)},
            ("a", "b", Matrix(sparse.csr_array((10**6, A.size)))),
            "a -> b: .*no sparse",
        ),
    ],
)
def test_what_nir_cannot_hold_is_refused_by_name(tmp_path, b, projection, message):
    with pytest.raises(CircuitError, match=message):
        export_nir(Circuit((A, Population("b", **b)), (Projection(*projection),)), tmp_path / "b.nir")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("seed", range(12))
def test_norse_follows_kernels_pools_loops_and_every_kind_of_cell(in_norse, seed):
    rng = np.random.default_rng(seed)

    def kernel(post, pre):
        weights = rng.normal(0.25, 0.3, (post, pre, *rng.integers(1, 5, 2)))
        return Kernel(weights, int(rng.integers(1, 3)), tuple(rng.integers(-1, 3, 2).tolist()))

    populations = (
        A,
        Population("b", (3, *rng.integers(4, 12, 2).tolist()), floor=-0.5),
        Population("c", (2, 5, 6), tau_membrane=6, floor=-1),
        Population("d", (2, 1, 3), tau_membrane=0, tau_synapse=4, bias=rng.uniform(-1, 0.9, (2, 1, 3))),
        Population("e", (1, 1, 4), tau_membrane=9, tau_synapse=2),
        Population("f", (2, 3, 4), tau_synapse=5, bias=np.linspace(-0.05, 0, 4), floor=-0.5),
    )
    projections = (
        Projection("a", "b", kernel(3, 2), 5),
        Projection("a", "c", kernel(2, 2), 2),
        Projection("b", "c", kernel(2, 3)),
        Projection("c", "f", Kernel(np.sin(np.arange(16)).reshape(2, 2, 2, 2) ** 2 / 10)),
        Projection("c", "d", Pool(rng.uniform(0, 0.05, (2, 2)))),
        Projection("d", "e", Matrix(rng.uniform(0, 0.2, (4, 6)))),
        Projection("e", "e", Matrix(rng.uniform(-0.5, 0, (4, 4)))),
    )
    circuit = Circuit(populations, projections, 10)
    fired = oracle(circuit, {"a": rng.uniform(0, 0.5, (10, *A.shape))}).fired
    assert all(raster.any() for raster in fired.values())
    assert in_norse(circuit, fired, floors=True) == dict.fromkeys("bcdef", 0)


@pytest.mark.slow
def test_norse_follows_the_fly_without_its_grains(in_norse):
    cells = Agent.load("fly").detector()
    floats = tuple(replace(p, grain=None) for p in cells.circuit.populations)
    circuit = replace(cells.circuit, populations=floats).needed_for(["learned_1"])
    fired = rasters(circuit, cells.eye()(render_scene("approach").source[-10:]))
    shares = in_norse(circuit, fired, floors=True)
    print(shares)
    assert fired["learned_1"].sum() > 1000
    assert shares["motion_1"] == shares["motion_2"] == shares["motion_3"] == 0
    assert max(shares["field"], shares["learned_1"]) <= 0.01


def rasters(circuit, currents):
    with simulator(circuit, "fast", [p.name for p in circuit.populations]) as sim:
        activity = sim.run(currents)
    fired = {p.name: np.zeros((len(activity.counts[p.name]), p.size), bool) for p in circuit.populations}
    for name, spikes in activity.spikes.items():
        fired[name][spikes] = True
    return fired


@pytest.mark.slow
def test_norse_reproduces_the_lgmds_s_layer(in_norse):
    circuit = PAPER.only("lgmd").circuit
    currents = PAPER.eye()(render_scene("approach").source)
    floorless = replace(circuit, populations=tuple(replace(p, floor=-math.inf) for p in circuit.populations))
    fired = rasters(circuit, currents)
    figures = {
        "floors from the metadata": in_norse(circuit, fired, floors=True),
        "no floors in either": in_norse(circuit, rasters(floorless, currents), floors=False),
        "no floors in Norse": in_norse(circuit, fired, floors=False),
    }
    print(f"{fired['lgmd_s'].sum()} S spikes; shares that differ: {figures}")
    assert fired["lgmd_alarm"].any()
    assert max(figures["floors from the metadata"].values()) <= 0.001
    assert figures["no floors in either"]["lgmd_s"] <= 0.001
    assert figures["no floors in Norse"]["lgmd_s"] > 0.001  # the report's warning is needed
