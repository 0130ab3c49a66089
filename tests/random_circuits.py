"""Seeded random circuits, each with the oracle's spikes."""

import itertools
import math
from functools import cache

import numpy as np
from circuits import CLEAR, Scenario, dense, oracle
from lobula.snn.circuit import Circuit, Kernel, Matrix, Pool, Population, Projection
from scipy import sparse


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
