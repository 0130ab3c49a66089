"""What simulators are held to: an oracle of the time step, cases worked by hand, and random circuits."""

import itertools
import math
from functools import cache
from typing import NamedTuple

import numpy as np
from lobula.snn.circuit import Circuit, Kernel, Matrix, Pool, Population, Projection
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


def random_scenario(seed, variant=0, loihi=False):
    """A circuit in which every population fires and no voltage nears a threshold.

    The variants of a seed have the same wiring and other numbers. With `loihi`, only driven populations have
    a drop or send with a delay above 1, and they receive no spikes.
    """
    # Some wirings hardly ever fire clear of ties, so take the first that soon does.
    layout = next(n for n in itertools.count() if _search(seed, n, 0, loihi, attempts=8))
    scenario = _search(seed, layout, variant, loihi, attempts=500 if variant else 8)
    assert scenario, f"seed {seed} has no variant {variant} that fires and is clear of ties"
    return scenario


@cache
def _search(seed, layout, variant, loihi, attempts):
    frame_steps = (5, 1, 70, 40, 2, 13, 64)[seed % 7]
    frames = max(4, 100 // frame_steps)
    for attempt in range(attempts):
        numbers = np.random.default_rng([seed, variant, attempt])
        circuit = _circuit(np.random.default_rng([seed, layout]), numbers, frame_steps, loihi)
        currents = {p.name: _currents(numbers, frames, p.shape) for p in circuit.populations if p.driven}
        fired, margin = oracle(circuit, currents)
        if margin > CLEAR and all(raster.any() and not raster[5:].all() for raster in fired.values()):
            return Scenario(circuit, currents, fired)
    return None


def _pick(rng, *options):
    return options[rng.integers(len(options))]


def _coarse(values):
    """Multiples of 1/256 add up exactly, which leaves ties to the leaky cells alone."""
    return np.round(np.asarray(values) * 256) / 256


def _currents(numbers, frames, shape):
    currents = _coarse(numbers.uniform(-0.4, 1.2, (frames, *shape))) * (
        numbers.random((frames, *shape)) < 0.5
    )
    currents[frames // 4 : frames // 2] = 0  # a silent stretch
    currents[frames // 2, :, :, : shape[2] // 2] = 0  # and a silent region
    return currents.astype(np.float32)


def _circuit(wiring, numbers, frame_steps, loihi):
    driven, others = wiring.integers(1, 3), wiring.integers(2, 5)
    grid = _pick(wiring, (2, 70), (5, 7), (3, 64), (1, 131), (9, 4), (6, 17))
    populations = [
        _population(f"p{n}", wiring, numbers, grid, n < driven, loihi) for n in range(driven + others)
    ]
    targets = populations[driven:] if loihi else populations
    pairs = [(_pick(wiring, *populations[:n]), populations[n]) for n in range(driven, len(populations))]
    feeding = len(pairs)
    pairs += [(_pick(wiring, *populations), _pick(wiring, *targets)) for _ in range(wiring.integers(2, 6))]
    projections = []
    for n, (pre, post) in enumerate(pairs):
        delay = _pick(wiring, 1, 1, 2, 3, frame_steps, frame_steps + 3) if pre.driven or not loihi else 1
        synapses = _synapses(wiring, numbers, pre, post, mean=0.8 if n < feeding else -0.1)
        projections.append(Projection(pre.name, post.name, synapses, delay))
    # A simulator must not count on sources being listed before their targets.
    shuffled = tuple(populations[n] for n in wiring.permutation(len(populations)))
    return Circuit(shuffled, tuple(projections), frame_steps)


def _population(name, wiring, numbers, grid, driven, loihi):
    height, width = grid
    grids = [grid, grid, (height + 1, width + 3)]
    if not driven:
        grids += [(-(-height // 2), -(-width // 2)), (1, 1), (1, 5)]
    shape = (_pick(wiring, 1, 1, 2, 3 if height * width < 64 else 2), *_pick(wiring, *grids))
    bias = _coarse(numbers.uniform(-0.06, 0.12, _pick(wiring, (), shape, (shape[0], 1, 1), shape[2:])))
    return Population(
        name,
        shape,
        threshold=float(_coarse(numbers.uniform(0.4, 1.4))) + 1 / 512,
        tau_membrane=_pick(wiring, math.inf, math.inf, 0, numbers.uniform(2, 20), numbers.uniform(2, 20)),
        tau_synapse=_pick(wiring, 0, 0, numbers.uniform(1, 6)),
        bias=_pick(wiring, 0.0, bias if bias.ndim else float(bias)),
        floor=_pick(wiring, -math.inf, 0.0, float(_coarse(numbers.uniform(-1, -0.1)))),
        refractory=_pick(wiring, 0, 0, 1, int(numbers.integers(2, 7))),
        drop=_pick(wiring, None, float(_coarse(numbers.uniform(0.3, 1.5)))) if driven or not loihi else None,
        driven=bool(driven),
    )


def _synapses(wiring, numbers, pre, post, mean):
    def weights(shape, density, fan_in):
        present = wiring.random(shape) < density
        present.flat[wiring.integers(present.size)] = True
        values = _coarse(numbers.normal(mean, 0.7, shape) * 2 / max(1, fan_in * density) ** 0.75)
        return present * np.where(values == 0, 1 / 256, values)

    kind = _pick(wiring, "kernel", "kernel", "kernel", "pool", "dense", "sparse")
    channels = (post.shape[0], pre.shape[0])
    if kind == "pool":
        return Pool(weights(channels, 0.8, pre.size))
    if kind == "dense":
        return Matrix(weights((post.size, pre.size), 0.5, pre.size))
    if kind == "sparse":
        return Matrix(sparse.csr_array(weights((post.size, pre.size), 3 / pre.size, pre.size)))
    height, width = _pick(wiring, (1, 1), (3, 3), (1, 8), (4, 1), (2, 5))
    stride = _pick(wiring, 1, 1, 2, 3) if post.shape[2] >= pre.shape[2] else _pick(wiring, 1, 2, 2)
    padding = _pick(wiring, None, None, (0, 0), (height - 1, width - 1), (0, -2), (height // 2, width + 1))
    taps = weights((*channels, height, width), 0.8, channels[1] * height * width)
    if not dense(Kernel(taps, stride, padding), pre.shape, post.shape).any():  # every tap is off the grid
        taps[..., 0, 0], padding = weights(channels, 1, 1), (0, 0)
    return Kernel(taps, stride, padding)


def convolutional(seed, loihi=False):
    """Layers of many channels, joined by dense kernels of any size, stride and padding.

    Most cells never leak, and all their numbers are exact. With `loihi`, as in `random_scenario`.
    """
    rng = np.random.default_rng(seed)
    frame_steps = int(_pick(rng, 40, 7, 64, 70))
    layers = [Population("eye", (2, *map(int, rng.integers(1, (7, 40)))), 0.5 + 1 / 512, drop=1, driven=True)]
    projections = []

    def join(pre, post, mean, delays):
        size, stride = tuple(rng.integers(1, 6, 2)), int(_pick(rng, 1, 1, 2, 2, 3, 7))
        size = _pick(rng, size, size, size, pre.shape[1:])
        padding = _pick(rng, None, (0, 0), tuple(map(int, rng.integers(-2, 6, 2))))
        spread = 1 / math.sqrt(pre.shape[0] * math.prod(size))
        weights = _coarse(rng.normal(mean * spread**2, spread, (post.shape[0], pre.shape[0], *size)))
        weights[:, :, rng.integers(size[0])] *= rng.random() < 0.8
        delay = _pick(rng, *delays) if pre.driven or not loihi else 1
        projections.append(Projection(pre.name, post.name, Kernel(weights, stride, padding), delay))

    for n in range(3):
        channels = _pick(rng, 1, 2, 3, 5, 8, 12, 24)
        extra = [
            {"tau_membrane": 0},
            {"tau_membrane": 9.5},
            {"refractory": 2},
            *[{"drop": 0.75}] * (not loihi),
        ]
        cells = Population(
            f"layer{n}",
            (channels, *map(int, rng.integers(1, (5, 2 + 80 // channels)))),
            threshold=1 + 1 / 512,
            tau_synapse=_pick(rng, 0, 0, rng.uniform(1, 6)),
            bias=_pick(rng, 0.0, _coarse(rng.uniform(-0.05, 0.1, (channels, 1, 1)))),
            floor=_pick(rng, -math.inf, 0.0, -1.0),
            grain=_pick(rng, None, 2**-8, 2**-16),
            **_pick(rng, {}, {}, {}, *extra),
        )
        join(layers[-1], cells, 1, (1, 1, 3, frame_steps + 1, 2 * frame_steps))
        layers.append(cells)
    for _ in range(rng.integers(3)):  # shortcuts and loops
        join(_pick(rng, *layers), _pick(rng, *layers[1:]), -0.5, (1, 3, frame_steps))
    layers.append(Population("sum", (2, 1, 1), 1 + 1 / 512, floor=0))
    for pre, post in (layers[-2:], (layers[0], _pick(rng, *layers[1:]))):
        weights = _coarse(rng.normal(0.01, 0.03, (post.shape[0], pre.shape[0])))
        projections.append(Projection(pre.name, post.name, Pool(weights)))
    currents = {"eye": _currents(rng, 4, layers[0].shape)}
    return Circuit(tuple(layers), tuple(projections), frame_steps), currents
