"""What the `nengo` back end offers beyond the shared suite."""

import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from hand_cases import BY_HAND
from lobula.experiments.backends import simulator
from lobula.export.nengo_graph import Nengo, nengo
from lobula.export.nengo_script import export_nengo
from lobula.snn.agent import Agent
from lobula.stimuli.sets import render_scene

pytestmark = pytest.mark.filterwarnings("error")


def test_a_user_can_probe_and_extend_the_network():
    case = BY_HAND["a spike loses the overshoot"]
    with Nengo(case.circuit) as sim:
        with sim.network:
            voltage = nengo.Probe(sim.ensembles["a"].neurons, "voltage")
            follower = nengo.Ensemble(1, 1, neuron_type=nengo.RectifiedLinear(), gain=[1], bias=[0])
            nengo.Connection(sim.ensembles["a"].neurons, follower.neurons, transform=5, synapse=None)
            followed = nengo.Probe(follower.neurons)
        sim.run({"a": case.currents["a"][:2]})
        sim.run({"a": case.currents["a"][:2]})
        assert sim.simulator.data[voltage].ravel().tolist() == [0.375, 0.75, 0, 0.375]
        assert sim.simulator.data[followed].ravel().tolist() == [0, 0, 5, 0]
        assert not any(sim._history(probe) for probe in sim._probes.values())  # ours do not grow


def test_the_network_runs_on_a_plain_nengo_simulator():
    graph = Nengo(BY_HAND["a spike arrives in the next step"].circuit).graph
    graph.inputs["a"].output = lambda t: 2.0 * (t < 0.0015)
    with graph.network:
        probe = nengo.Probe(graph.ensembles["b"].neurons)
    with nengo.Simulator(graph.network, model=nengo.builder.Model(), progress_bar=False) as sim:
        sim.run_steps(3)
    assert sim.data[probe].ravel().tolist() == [0, 1, 0]


def test_nengo_can_decode_from_a_population():
    sim = Nengo(BY_HAND["a spike loses the overshoot"].circuit)
    rates = sim.ensembles["a"].neuron_type.rates(np.array([-1, 0.3, 2]), np.ones(1), np.zeros(1))
    assert rates.ravel().tolist() == [0, 0.25, 1]


@pytest.mark.parametrize(
    ("name", "released"),
    [("paper", False), ("paper", True), pytest.param("fly", False, marks=pytest.mark.slow)],
)
def test_the_exported_script_counts_the_spikes_that_we_do(tmp_path, name, released):
    agent = Agent.load(name).model_copy(update={"size": (20, 16)} if name == "paper" else {})
    frames = render_scene("approach", size=agent.size).source[-12:]
    np.save(tmp_path / "clip.npy", frames)
    export_nengo(agent, tmp_path / "network.py")
    script = Path(__file__).with_name("exported_by_0.1.0.txt") if released else tmp_path / "network.py"
    command = [sys.executable, script, tmp_path / "clip.npy"]
    ran = subprocess.run(command, capture_output=True, text=True, check=True)
    cells = agent.detector().only("lgmd") if released else agent.detector()
    with simulator(cells.circuit) as fast:
        counts = fast.run(cells.eye()(np.concatenate([frames, frames[-1:]]))).counts
    assert counts["lgmd_s" if name == "paper" else "field"].any()
    assert ran.stdout.splitlines()[:-1] == [
        f"{name}: {spikes.sum()} spikes" for name, spikes in counts.items()
    ]
    assert ran.stderr == ""
