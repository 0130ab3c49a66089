"""The fly's whole circuit, from back end to back end."""

from functools import cache

import nir
import numpy as np
import pytest
from circuits import HARSH
from lobula.experiments.backends import simulator
from lobula.export.budget import budget
from lobula.export.nir_graph import export_nir
from lobula.snn.agent import Agent
from lobula.snn.simulator import mismatch
from lobula.stimuli.clip import read
from lobula.stimuli.sets import render_scene

both = pytest.mark.parametrize("agent", ["fly", "events"])
ROWS, COLUMNS = np.indices((80, 100))
TIME = np.arange(30)[:, None, None]
# What motion cells answer most: stripes that fill the eye, and slide or spread.
STRIPES = {
    f"{name} stripes {width}": 255 * ((distance - width / 2 * TIME) // width % 2)
    for name, distance in (("sliding", COLUMNS), ("spreading", np.hypot(ROWS - 40, COLUMNS - 50)))
    for width in (2, 4, 8)
}


@cache
def cells(agent):
    return Agent.load(agent).detector(whole=True)


def run(backend, frames, agent="fly"):
    circuit = cells(agent).circuit
    with simulator(circuit, backend, [p.name for p in circuit.populations]) as sim:
        return sim.run(cells(agent).eye()(frames)).spikes


def differing(a, b):
    return {name: share for name in a if (share := mismatch(a[name], b[name]))}


@pytest.fixture(params=["approach", "dashcam"])
def frames(request):
    """The last 0.8 s before a collision."""
    if request.param == "approach":
        return render_scene("approach").source[35:55]
    path = request.getfixturevalue("data") / "footage" / "dashcam-07.mp4"
    return read(path).array()[61:81]


@both
def test_quantising_changes_no_spike_before_the_readouts(agent, frames):
    exact, rounded = run("fast", frames, agent), run("fast-loihi", frames, agent)
    readouts = {r.population for r in (*cells(agent).traces.values(), *cells(agent).alarms.values())}
    assert len(exact["learned_1"].cells) > 1000
    assert set(differing(exact, rounded)) <= readouts


@both
@pytest.mark.parametrize("name", HARSH | STRIPES)
def test_harsh_input_overflows_nothing(agent, name):
    with simulator(cells(agent).circuit, "fast-loihi") as sim:
        counts = sim.run(cells(agent).eye()((HARSH | STRIPES)[name].astype(np.uint8))).counts
    assert counts["motion_1"].any() or name in ("flash", "strobe")  # which move nothing


@pytest.mark.parametrize("agent", ["fly", pytest.param("events", marks=pytest.mark.slow)])
def test_it_fits_one_chip(agent):
    assert budget(cells(agent).circuit)["cores"] <= 128


def test_its_nir_graph_reads_back_with_every_current(tmp_path):
    circuit = cells("fly").circuit
    export_nir(circuit, tmp_path / "fly.nir")
    graph = nir.read(tmp_path / "fly.nir")  # checks every shape
    for layer in (p for p in circuit.populations if p.grain and p.tau_membrane):
        assert (f"{layer.name}_current", layer.name) in graph.edges
        assert 1 - 0.001 / graph.nodes[f"{layer.name}_current"].tau == pytest.approx(layer.synapse_decay)


@pytest.mark.slow
@pytest.mark.parametrize("backend", ["brian2", "brian2-cpp", "nengo", "loihi"])
def test_other_simulators_give_the_fast_engines_spikes(backend, frames):
    ours = run("fast-loihi" if backend == "loihi" else "fast", frames)
    shares = differing(ours, run(backend, frames))
    print(backend, sum(len(spikes.cells) for spikes in ours.values()), "spikes;", shares)
    assert len(ours["learned_alarm"].cells)
    assert max(shares.values(), default=0) <= (0 if backend == "loihi" else 0.001)
