"""What simulators are held to: an oracle of the time step, and harsh input."""

import itertools
import math
from typing import NamedTuple

import numpy as np
from lobula.snn.circuit import Circuit, Matrix, Pool
from scipy import sparse

CLEAR = 1e-4  # mV between any voltage and its threshold; far more than float32 rounds away
HARSH = {
    name: frames.reshape(-1, 80, 100)
    for name, frames in {
        "flash": np.repeat([0, 0, 255, 255, 255], 8000),
        "strobe": np.repeat([0, 255] * 5, 8000),
        "noise": np.random.default_rng(0).integers(0, 256, 10 * 8000),
        "black and white noise": np.random.default_rng(0).integers(0, 2, 10 * 8000) * 255,
    }.items()
}


class Truth(NamedTuple):
    fired: dict  # by population, (steps, cells) of bool
    margin: float  # the closest that any voltage came to its threshold, in cells without a grain


class Scenario(NamedTuple):
    circuit: Circuit
    currents: dict
    fired: dict  # as in Truth

    @property
    def names(self):
        return [population.name for population in self.circuit.populations]


def dense(synapses, pre, post):
    """weights[post cell, pre cell], from the definitions and without the circuit's own `matrix`."""
    if isinstance(synapses, Matrix):
        return sparse.coo_array(synapses.weights).toarray()
    weights = np.zeros(post + pre)
    if isinstance(synapses, Pool):
        weights[:] = synapses.weights[:, None, None, :, None, None]
    else:
        height, width = synapses.weights.shape[2:]
        top, left = (height // 2, width // 2) if synapses.padding is None else synapses.padding
        for y, x, i, j in np.ndindex(*post[1:], height, width):
            row, column = y * synapses.stride + i - top, x * synapses.stride + j - left
            if 0 <= row < pre[1] and 0 <= column < pre[2]:
                weights[:, y, x, :, row, column] += synapses.weights[:, :, i, j]
    return weights.reshape(math.prod(post), math.prod(pre))


def _decayed(x, tau, grain):
    decay = math.exp(-1 / tau) if tau else 0
    return np.trunc(x / grain * round(4096 * decay) / 4096) * grain if grain else x * decay


def oracle(circuit, currents):
    """The step in the docstring of `lobula.snn.circuit`, in float64."""
    steps = len(next(iter(currents.values()))) * circuit.frame_steps
    wiring = [
        (p, dense(p.synapses, circuit[p.pre].shape, circuit[p.post].shape)) for p in circuit.projections
    ]
    fired = {p.name: np.zeros((steps, p.size), bool) for p in circuit.populations}
    state = {p.name: np.zeros((2, p.size)) for p in circuit.populations}
    margin = math.inf
    for t, p in itertools.product(range(steps), circuit.populations):
        i, v = state[p.name]
        i = _decayed(i, p.tau_synapse, p.grain)
        for projection, weights in wiring:
            if projection.post == p.name and t >= projection.delay:
                i = i + weights[:, fired[projection.pre][t - projection.delay]].sum(axis=1)
        v = _decayed(v, p.tau_membrane, p.grain)
        v = v + i + np.broadcast_to(p.bias, p.shape).ravel()
        if p.driven:
            v = v + currents[p.name][t // circuit.frame_steps].ravel()
        v = np.maximum(v, p.floor)
        v[fired[p.name][max(t - p.refractory, 0) : t].any(axis=0)] = 0
        margin = margin if p.grain else min(margin, np.abs(v - p.threshold).min())
        spikes = fired[p.name][t] = v > p.threshold
        v[spikes] = 0 if p.drop is None else v[spikes] - p.drop
        state[p.name] = i, v
    return Truth(fired, margin)


def assert_fired(activity, fired):
    """A run that recorded every population has just these spikes, in order, and counts them rightly."""
    assert set(activity.counts) == set(activity.spikes) == set(fired)
    for name, raster in fired.items():
        np.testing.assert_array_equal(activity.spikes[name], np.nonzero(raster), f"spikes of {name}")
        np.testing.assert_array_equal(activity.counts[name], raster.sum(axis=1), f"counts of {name}")


# Cases worked by hand
