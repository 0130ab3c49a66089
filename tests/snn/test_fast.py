"""What the fast engine adds to the shared suite: its shortcuts, its threads and its recordings."""

import math
from dataclasses import replace

import numpy as np
import pytest
from circuits import assert_fired, oracle
from hypothesis import assume, given
from hypothesis import strategies as st
from lobula.snn.circuit import Circuit, CircuitError, Kernel, Matrix, Pool, Population, Projection
from lobula.snn.fast import Fast, schedule
from lobula.snn.simulator import Activity
from random_circuits import convolutional, random_scenario


def names(circuit):
    return [population.name for population in circuit.populations]


def layers(seed):
    """A retina of the kinds of cell that have loops of their own. All numbers are exact, so ties are too."""
    rng = np.random.default_rng(seed)
    grid, frame = (int(rng.integers(2, 6)), int(rng.integers(5, 70))), int(rng.choice([5, 12, 40]))
    size = tuple(rng.integers(1, 4, 2))
    wider = (grid[0] + size[0] - 1, grid[1] + size[1] - 1)
    opponent = np.array([[1, -1], [-1, 1]])[:, :, None, None] * rng.choice([0.25, 0.5], size)
    both, late = np.ones((1, 2, 1, 1)), int(rng.integers(1, 2 * frame))
    populations = (
        Population("eye", (2, *grid), frame / 2, drop=frame, driven=True),
        Population("counting", (2, *wider), rng.choice([0.25, 0.6, 1.0]), floor=-rng.choice([0, 0.5, 2])),
        Population("summing", (1, *grid), rng.choice([1.0, 1.5]), floor=rng.choice([-math.inf, -2])),
        Population("pool", (1, 1, 3), 8, bias=np.array([-0.25, 0, 0.25])),
        Population("latch", threshold=4, floor=0),
    )
    projections = (
        Projection("eye", "counting", Kernel(opponent, padding=(size[0] - 1, size[1] - 1)), late),
        Projection("eye", "summing", Kernel(both)),
        Projection("counting", "summing", Kernel(-rng.choice([0.125, 0.75, 2]) * both, padding=(-1, 1))),
        Projection("summing", "pool", Pool(np.array([[0.125]])), late),
        Projection("pool", "latch", Pool(np.array([[1.5]]))),
        Projection("latch", "latch", Matrix(np.array([[rng.choice([-2, 3.5])]]))),
    )
    currents = rng.integers(0, frame + 1, (6, 2, *grid)) * (rng.random((6, 2, *grid)) < 0.5) * 1.0
    currents[2] = 0
    # Currents that shorts cannot count: too fine, too strong and negative.
    currents[3, 0, 0, :3] = rng.choice([2**-11, 900 * frame, -3], 3)
    return Circuit(populations, projections, frame), {"eye": currents}


@given(st.integers(0, 2**32))
def test_the_loops_for_large_layers_follow_the_time_step(seed):
    circuit, currents = layers(seed)
    truth = oracle(circuit, currents)
    assert truth.fired["counting"].any()
    assert_fired(Fast(circuit, names(circuit)).run(currents), truth.fired)


@given(st.integers(0, 2**32))
def test_stamped_kernels_follow_the_time_step_in_any_chunks(seed):
    circuit, currents = convolutional(seed)
    truth = oracle(circuit, currents)
    assume(truth.margin > 1e-5)
    engine = Fast(circuit, names(circuit))
    assert_fired(engine.run(currents), truth.fired)
    engine.reset()
    parts = [engine.run({"eye": frame[None]}) for frame in currents["eye"]]
    assert_fired(Activity.joined(parts), truth.fired)


def test_kernels_are_not_expanded_into_synapses(monkeypatch):
    monkeypatch.delattr(Kernel, "matrix")
    for seed in range(20):
        Fast(convolutional(seed)[0])


@pytest.mark.parametrize("replayed", ["eye", "layer0", "layer1", "layer2"])
def test_a_recording_stands_in_for_any_layer(replayed):
    for seed in range(8):
        circuit, currents = convolutional(seed)
        recorded = Fast(circuit, [replayed]).play(4, currents)
        played = Fast(circuit, replay=[replayed]).play(4, currents | {replayed: recorded[replayed]})
        for name in names(circuit):
            np.testing.assert_array_equal(played[name].counts, recorded[name].counts)


@pytest.mark.parametrize("threads", [2, 3, 5])
def test_threads_change_no_spike(threads, monkeypatch):
    monkeypatch.setattr(schedule, "TASK_BLOCKS", 2)
    cases = [layers(seed) for seed in range(4)] + [random_scenario(seed)[:2] for seed in range(4)]
    cases += [convolutional(seed) for seed in range(4)]
    for circuit, currents in cases:
        with Fast(circuit, names(circuit), threads) as engine:
            assert_fired(engine.run(currents), oracle(circuit, currents).fired)


def test_a_recording_stands_in_for_its_population():
    circuit, currents = layers(0)
    truth = oracle(circuit, currents).fired
    recorded = Fast(circuit, ["eye", "counting"]).play(6, {"eye": currents["eye"].astype(np.float32)})
    played = Fast(circuit, replay=["eye", "counting"]).play(6, recorded)
    pooled = Fast(circuit, replay=["summing"], idle=["eye", "counting"]).play(6, recorded)
    assert truth["latch"].any()
    for name in names(circuit):
        np.testing.assert_array_equal(played[name].counts.sum(axis=0), truth[name].sum(axis=1))
    np.testing.assert_array_equal(pooled["latch"].counts[0], truth["latch"][:, 0])


@pytest.mark.parametrize("fault", ["missing", "too short", "float64", "no tape", "another grid"])
def test_the_kernel_is_never_given_input_that_does_not_fit(fault):
    circuit, currents = layers(0)
    eye = currents["eye"].astype(np.float32)
    engine, inputs = (
        Fast(circuit),
        {"missing": {}, "too short": {"eye": eye[:3]}, "float64": currents}.get(fault),
    )
    if inputs is None:
        alone = replace(circuit.needed_for(["eye"]), projections=())
        inputs = Fast(alone, ["eye"] * (fault != "no tape")).play(6, {"eye": eye})
        engine = Fast(circuit, replay=["eye"])
    with pytest.raises(CircuitError, match="population eye"):
        engine.play(6, inputs)
