"""The fly's detector in spikes. From the field on, a value is a cell's spikes in a frame."""

import math
from collections.abc import Callable, Sequence

import numpy as np

from ...stimuli.contrast import MOST, Contrast
from ...stimuli.currents import on_off
from ..agent import FRAME
from ..circuit import Kernel, Population, Projection, Shape
from ..detector import Detector, Readout
from ..parts import Parts, assembled, mean, recruits
from ..simulator import Currents
from .agent import FlyAgent, Output
from .layers import ACTIVITY, FIELD, FIELD_TAU, SCALES, Layer

LEVELS, LEVEL = 64, 0.25  # cells that share a trace, and the value between one and the next
OPPONENT = np.array([[1, -1], [-1, 1]])
# The field's cells at a scale are right, left, down, up and activity. A signed value takes two of them.
SIGNED = np.kron(np.eye(len(SCALES)), [[1, -1, 0, 0, 0], [0, 0, 1, -1, 0], [0, 0, 0, 0, 1]])


def detector(agent: FlyAgent, whole: bool = False) -> Detector:
    outputs, stacks = agent.outputs(whole), agent.stacks
    used = {stack for output in outputs.values() for stack in output.weights}
    parts = [*_motion(agent.size), *_field()]
    parts += [part for name, layers in stacks.items() if name in used for part in _stack(name, layers)]
    last = {name: f"{name}_{len(layers)}" for name, layers in stacks.items()}
    parts += [
        part for name, out in outputs.items() for part in read_out(name, out, last, agent.genes.integration)
    ]
    traces = {name: Readout(name, FRAME, LEVEL / FRAME) for name in outputs}
    alarms = {name: Readout(f"{name}_alarm", FRAME) for name, output in outputs.items() if output.threshold}
    return Detector(assembled(parts, FRAME), _eye, traces, alarms)


def _eye() -> Callable[[np.ndarray], Currents]:
    contrast = Contrast()
    return lambda frames: {
        f"ganglion_{n}": on_off(scale, 1, MOST) for n, scale in enumerate(contrast(frames), 1)
    }


def _motion(size: tuple[int, int]) -> Parts:
    """T4 and T5 cells, for ON and OFF, compare a pixel with its neighbour a frame ago.

    So motion from that neighbour silences them. Channels are [axis, the silencing direction, ON or OFF].
    """
    now, then = np.zeros((2, 2, 2, 2, 2))
    now[0, 0, 0, 1] = now[1, 0, 1, 0] = now[:, 1, 0, 0] = 1
    then[0, 1, 0, 1] = then[1, 1, 1, 0] = then[:, 0, 0, 0] = -1
    for n, (stride, pool) in enumerate(SCALES, 1):
        grid, eye, cells = (size[1] >> n - 1, size[0] >> n - 1), f"ganglion_{n}", f"motion_{n}"
        yield Population(eye, (2, *grid), threshold=FRAME / 2 - 0.5, drop=FRAME, driven=True)
        yield Population(cells, (8, FIELD[1] * pool, FIELD[2] * pool), threshold=0.5, floor=-1)
        for taps, delay in (now, 1), (then, FRAME + 1):
            weights = np.einsum("adyx,pq->adpqyx", taps, OPPONENT).reshape(8, 2, 2, 2)
            yield Projection(eye, cells, Kernel(weights, stride, (0, 0)), delay)


def _field() -> Parts:
    """Motion cells that a cell's direction leaves alone excite it, and those that it silences inhibit it."""
    opponent = np.vstack([np.kron(np.eye(2), np.kron(-OPPONENT, np.ones(2))), np.full(8, ACTIVITY)])
    kernels = {
        f"motion_{n + 1}": Kernel(
            np.kron(np.eye(len(SCALES))[:, [n]], opponent)[..., None, None] * np.ones((pool, pool)) / pool**2,
            pool,
            (0, 0),
        )
        for n, (_, pool) in enumerate(SCALES)
    }
    yield from _rectifier("field", (SIGNED.shape[1], *FIELD[1:]), FIELD_TAU, np.zeros(1), kernels)


def _stack(name: str, layers: Sequence[Layer]) -> Parts:
    """A population has one time constant, so a layer with several is learned_2a, learned_2b and so on."""
    sources, shape = ["field"], FIELD
    for n, layer in enumerate(layers, 1):
        (shape, padding), count = layer.geometry(shape), len(layer.taus)
        weights = layer.weights if n > 1 else np.einsum("ckij,kf->cfij", layer.weights, SIGNED)
        names = [f"{name}_{n}{letter * (count > 1)}" for letter in "abcd"[:count]]
        for cells, tau, rows, bias in zip(
            names, layer.taus, np.split(weights, count), np.split(np.array(layer.bias), count), strict=True
        ):
            parts = zip(sources, np.split(rows, len(sources), axis=1), strict=True)
            kernels = {source: Kernel(part, layer.stride, padding) for source, part in parts}
            yield from _rectifier(cells, (len(rows), *shape[1:]), tau, bias, kernels)
        sources = names


def _rectifier(name: str, shape: Shape, tau: float, bias: np.ndarray, kernels: dict[str, Kernel]) -> Parts:
    """Cells that count what reaches them, in whole grains: as many as Loihi's weights and biases can hold.

    With floats, each simulator would round the decay its own way, and a spike that moves by a step spreads.
    """
    share = round(-math.expm1(-1 / tau) * 4096) / 4096  # of a spike's charge, in the step in which it arrives
    peak = share * max(np.abs(kernel.weights).max() for kernel in kernels.values())
    biases, deepest = bias[:, None, None] / FRAME, np.abs(bias).max() / FRAME
    grain = min(_power_of_two(max(peak / (64 * 127), deepest / (128 * 4095), 2**-22)), 2**-6)

    def rounded(values: np.ndarray, step: float) -> np.ndarray:
        return np.rint(values / step) * step

    biases = rounded(biases, _power_of_two(max(deepest / 4095, 16 * grain)))
    yield Population(name, shape, tau_synapse=tau, bias=biases, floor=grain - 0.5, grain=grain)
    for source, kernel in kernels.items():
        yield Projection(
            source, name, Kernel(rounded(share * kernel.weights, 64 * grain), kernel.stride, kernel.padding)
        )


def _power_of_two(least: float) -> float:
    return 2.0 ** math.ceil(math.log2(least))


def read_out(name: str, output: Output, last: dict[str, str], tau: float) -> Parts:
    """A trace is the number of cells recruited, and an alarm is one cell at the threshold's level."""
    levels = {name: LEVEL * (np.arange(LEVELS) + 0.5)}
    if output.threshold:
        levels[f"{name}_alarm"] = np.array([output.threshold])
    for cells, level in levels.items():
        yield recruits(cells, level, tau)
        for stack, weights in output.weights.items():
            yield Projection(last[stack], cells, mean(FRAME * weights, tau))
