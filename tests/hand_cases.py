"""Circuits whose spikes were worked out by hand."""

import math

import numpy as np
from circuits import Scenario
from lobula.snn.circuit import Circuit, Kernel, Matrix, Pool, Population, Projection
from scipy import sparse

HALVING = 1 / math.log(2)  # the time constant that keeps a half each step


def _case(frames, *parts, frame_steps=1, **spikes):
    """Population `a` is driven by `frames`; `spikes` lists the steps or (step, cell) pairs that fire."""
    populations = tuple(part for part in parts if isinstance(part, Population))
    circuit = Circuit(populations, tuple(part for part in parts if isinstance(part, Projection)), frame_steps)
    fired = {p.name: np.zeros((len(frames) * frame_steps, p.size), bool) for p in populations}
    for name, listed in spikes.items():
        for spike in listed:
            fired[name][spike] = True
    return Scenario(circuit, {"a": np.reshape(frames, (-1, *circuit["a"].shape)).astype(np.float32)}, fired)


def _a(shape=(1, 1, 1), **options):
    return Population("a", shape, driven=True, **options)


def _b(shape=(1, 1, 1), **options):
    return Population("b", shape, **options)


def _onto_b(weight, delay=1):
    return Projection("a", "b", Pool(np.array([[weight]], float)), delay)


def _flash(size, *cells):
    """Two frames, in the first of which these cells fire."""
    return [2 * np.isin(np.arange(size), cells), np.zeros(size)]


def _tap(shape, *index):
    weights = np.zeros(shape)
    weights[index] = 2
    return weights


BY_HAND = {
    # v = 0.375, 0.75, 1.125
    "a spike loses the overshoot": _case([0.375] * 9, _a(), a=[2, 5, 8]),
    # v = 0.5, 1, 1.5
    "reaching the threshold is not enough": _case([0.5] * 6, _a(), a=[2, 5]),
    # v = 0.75, 1.5, 1.25, 1, 1.75
    "a drop keeps the overshoot": _case([0.75] * 5, _a(drop=1), a=[1, 2, 4]),
    # v = 3.5, 2.5, 1.5, 0.5
    "one spike a step at most": _case([3.5, 0, 0, 0], _a(drop=1), a=[0, 1, 2]),
    # v = 0.625, 0.9375, 1.09375
    "the membrane leaks before it takes input": _case([0.625] * 6, _a(tau_membrane=HALVING), a=[2, 5]),
    "a membrane can forget at once": _case([0.75, 0.75, 1.25, 0.75], _a(tau_membrane=0), a=[2]),
    # v = −0.5, 0.25, 1, 1.75
    "the floor holds": _case([-8, 0.75, 0.75, 0.75], _a(floor=-0.5), a=[3]),
    # v = 0, 1.5 and then −1.5, max(−1.5 + 1.5, 0), 1.5
    "a drop can end below the floor": _case(
        [2, 2, 2, 0], _a(), _b(drop=3, floor=0), _onto_b(1.5), a=[0, 1, 2], b=[1, 3]
    ),
    "without a floor, inhibition is remembered": _case([-8, 4, 4, 4], _a(), a=[3]),
    "refractory steps are silent": _case([2] * 8, _a(refractory=2), a=[0, 3, 6]),
    # v = 0.75, 1.5, 0, 0.75, 1.5
    "input while refractory is lost": _case([0.75] * 8, _a(refractory=1), a=[1, 4, 7]),
    "refractory steps clear what a drop left": _case([9, 0, 0, 0], _a(refractory=1, drop=1), a=[0]),
    "a current holds for its frame": _case([2, 0, 2], _a(), frame_steps=3, a=[0, 1, 2, 6, 7, 8]),
    "each cell has its bias": _case(
        np.zeros((4, 3)), _a((1, 1, 3), bias=np.array([0, 0.375, 0.625])), a=[(1, 2), (2, 1), (3, 2)]
    ),
    "a spike arrives in the next step": _case([2, 0, 0], _a(), _b(), _onto_b(2), a=[0], b=[1]),
    "a delay outlasts frames": _case(
        [2, 0, 0, 0], _a(), _b(), _onto_b(2, delay=5), frame_steps=2, a=[0, 1], b=[5, 6]
    ),
    "input is not lost on a reset step": _case([2] * 4, _a(), _b(), _onto_b(2), a=range(4), b=[1, 2, 3]),
    # i = 0, 6, 3, 1.5, 0.75
    "the synaptic current decays, and outlasts a spike": _case(
        [2, 0, 0, 0, 0], _a(), _b(tau_membrane=0, tau_synapse=HALVING), _onto_b(6), a=[0], b=[1, 2, 3]
    ),
    # i = 0, 0, 6, 3, 1.5, 0.75; b is refractory in step 3
    "the synaptic current goes on while refractory": _case(
        [0, 2, 0, 0, 0, 0, 0],
        _a(),
        _b(tau_membrane=0, tau_synapse=HALVING, refractory=1),
        _onto_b(6),
        a=[1],
        b=[2, 4],
    ),
    # v = 0, max(−4 + 4.5, 0), 1.25
    "the floor comes after all input": _case(
        [2, 0, 0], _a(), _b(floor=0), _onto_b(-4), _onto_b(4.5), _onto_b(0.75, delay=2), a=[0], b=[2]
    ),
    # In quarters, v = 0, −7, −3, −1 + 5. Without a grain the last is 3.25, and rounded down 3.
    "a leak rounds toward zero, to whole grains": _case(
        [2, 0, 0, 0],
        _a(),
        _b(threshold=0.875, tau_membrane=HALVING, grain=0.25),
        _onto_b(-1.75),
        _onto_b(1.25, delay=3),
        a=[0],
        b=[3],
    ),
    # In quarters, i = 0, 6, 3, 1, 0 and v = 0, 6, 9, 10, then 0, 0. Rounded apart, v would end at 8.
    "a current is rounded as a whole, to grains": _case(
        [2, 0, 0, 0, 0, 0],
        _a(),
        _b(threshold=2.25, tau_synapse=HALVING, grain=0.25),
        _onto_b(0.75),
        _onto_b(0.75),
        a=[0],
        b=[3],
    ),
    # i = 0, 7, 3, 1, 0 and v stays at 11. Without a grain it would be 12.25 in step 3.
    "a rounded current ends": _case(
        [2, 0, 0, 0, 0, 0], _a(), _b(threshold=11, tau_synapse=HALVING, grain=1), _onto_b(7), a=[0]
    ),
    "a cell can keep itself firing": _case(
        [2, 0, 0, 0],
        _a(),
        _b(),
        _onto_b(2),
        Projection("b", "b", Matrix(np.array([[2.0]]))),
        a=[0],
        b=[1, 2, 3],
    ),
    # The top left tap of a centred kernel looks up and left, so (1, 1) reaches (2, 2), and (0, 3) nothing.
    "a kernel is centred, is not flipped and does not wrap": _case(
        _flash(12, 3, 5),
        _a((1, 3, 4)),
        _b((1, 3, 4)),
        Projection("a", "b", Kernel(_tap((1, 1, 3, 3), 0, 0, 0, 0))),
        a=[(0, 3), (0, 5)],
        b=[(1, 10)],
    ),
    # Channel 1 of b at x looks at channel 0 of a at 2x + 1.
    "a kernel has channels, a stride and padding": _case(
        _flash(12, 0, 3, 7),
        _a((2, 1, 6)),
        _b((2, 1, 3)),
        Projection("a", "b", Kernel(_tap((2, 2, 1, 1), 1, 0, 0, 0), stride=2, padding=(0, -1))),
        a=[(0, 0), (0, 3), (0, 7)],
        b=[(1, 4)],
    ),
    # Channel 0 of b gets 2·0.25 + 0.25, and channel 1 gets 2·0.75 − 0.25.
    "a pool sums each channel": _case(
        _flash(4, 0, 1, 3),
        _a((2, 1, 2)),
        _b((2, 1, 2)),
        Projection("a", "b", Pool(np.array([[0.25, 0.25], [0.75, -0.25]]))),
        a=[(0, 0), (0, 1), (0, 3)],
        b=[(1, 2), (1, 3)],
    ),
    "a matrix has a row for each target": _case(
        _flash(2, 1),
        _a((1, 1, 2)),
        _b((1, 1, 2)),
        Projection("a", "b", Matrix(sparse.csr_array(np.array([[0, 2.0], [0, 0]])))),
        a=[(0, 1)],
        b=[(1, 0)],
    ),
}


# Random circuits
