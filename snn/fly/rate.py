"""The fly's detector in rates, a value a frame.

frames ─ Motion ─ Cells (one for each stack) ─ decide
"""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numba import njit

from ...stimuli.contrast import Contrast
from ..agent import FRAME
from ..lanes import NONE, ONE, SUMS, add_weighted, aligned, at, cached, no_sums, store
from .agent import FlyAgent
from .layers import ACTIVITY, FIELD, FIELD_TAU, SCALES, Layer

Values = dict[str, np.ndarray]
BLOCK = 8  # frames taken at a time, to stay in the processor's cache


class FlyRates:
    """Runs chunk after chunk of one clip. Unless `whole`, only the switch's subsystem is computed."""

    def __init__(self, agent: FlyAgent, whole: bool = False) -> None:
        self._motion, self._decide = Motion(), Decision(agent, whole)
        self._stacks = {name: Cells(agent.stacks[name]) for name in self._decide.stacks}

    def run(self, frames: np.ndarray) -> tuple[Values, Values]:
        """Traces and each subsystem's alarms, for frames of shape (n, 80, 100)."""
        return self._decide(self.responses(frames))

    @property
    def multiply_adds(self) -> int:
        """A frame's: one for each synapse from the field on."""
        return sum(cells.synapses for cells in self._stacks.values())

    def responses(self, frames: np.ndarray) -> Values:
        """The part of `run` that no gene can change: by stack, its last layer as (n, cells)."""
        fields = (self._motion(frames[n : n + BLOCK]) for n in range(0, len(frames), BLOCK))
        blocks = [[cells(field) for cells in self._stacks.values()] for field in fields]
        return dict(zip(self._stacks, map(np.concatenate, zip(*blocks, strict=True)), strict=True))


class Decision:
    """From `FlyRates.responses` to traces and alarms."""

    def __init__(self, agent: FlyAgent, whole: bool = False) -> None:
        self._outputs = agent.outputs(whole)
        self._smooth = LowPass(np.full(len(self._outputs), agent.genes.integration))
        self.stacks = sorted({stack for output in self._outputs.values() for stack in output.weights})

    def __call__(self, responses: Mapping[str, np.ndarray]) -> tuple[Values, Values]:
        outputs = self._outputs
        sums = [
            sum((responses[s] * w).sum(axis=1) for s, w in out.weights.items()) for out in outputs.values()
        ]
        traces = dict(zip(outputs, self._smooth(np.stack(sums, axis=1)).clip(0).T, strict=True))
        return traces, {name: traces[name] > out.threshold for name, out in outputs.items() if out.threshold}


class Motion:
    """From frames to the field, as float32 (n, height, width, channels)."""

    def __init__(self, contrast: Contrast | None = None) -> None:
        self._contrast, self._smooth = contrast or Contrast(), LowPass(np.full(np.prod(FIELD), FIELD_TAU))
        self._last: list[np.ndarray] = []

    def __call__(self, frames: np.ndarray) -> np.ndarray:
        scales, field = self._contrast(frames), np.zeros((len(frames), *FIELD[1:], FIELD[0]), np.float32)
        for n, (now, (stride, pool)) in enumerate(zip(scales, SCALES, strict=True)):
            _add_motion(now, self._last[n] if self._last else 0 * now[0], stride, pool, field, 3 * n)
        self._last = [scale[-1] for scale in scales]
        return fired(self._smooth(field))


class Cells:
    """From the field to a stack's last layer, as (n, cells). Silent cells cost no multiplications."""

    def __init__(self, layers: Sequence[Layer]) -> None:
        self._layers, self._count = _tables(tuple(layers)), layers[-1].shape[0]
        self._smooth = [LowPass(layer.taus) for layer in self._layers]
        self.synapses = sum(layer.synapses for layer in self._layers)

    def __call__(self, field: np.ndarray) -> np.ndarray:
        rates = field.reshape(len(field), -1, field.shape[-1]).astype(np.float32, order="C", copy=False)
        for layer, smooth in zip(self._layers, self._smooth, strict=True):
            drive = np.empty((len(rates), len(layer.runs), len(layer.weights) * SUMS), np.float32)
            _weigh(rates, layer.runs, layer.weights, drive)
            _rectify(smooth(drive).reshape(len(drive), -1), layer.bias)
            rates = drive
        return rates[:, 0, : self._count]


class Table(NamedTuple):
    """A layer, with silent channels to fill its last vector. A row of its kernel covers a run of places."""

    runs: np.ndarray  # [place, row]: where the run starts and stops, and the index of input 0's weights
    weights: np.ndarray  # [vector of channels, (row, column, input channel, channel)]
    bias: np.ndarray  # for each cell
    taus: np.ndarray
    synapses: int


@lru_cache(maxsize=8)
def _tables(layers: tuple[Layer, ...]) -> list[Table]:
    tables, before, inputs = [], FIELD, FIELD[0]
    for layer in layers:
        shape, (top, left) = layer.geometry(before)
        (_, height, width), (rows, columns), spare = before, layer.shape[2:], -shape[0] % SUMS
        y, x, i = np.indices((*shape[1:], rows)).reshape(3, -1, rows)
        y, x = y * layer.stride + i - top, x * layer.stride - left
        ends = ((y * width + edge.clip(0, width)).clip(0, height * width) for edge in (x, x + columns))
        runs = np.stack([*ends, (i * columns - y * width - x) * inputs * SUMS], axis=-1)
        kernel = np.pad(layer.weights, [(0, spare), (0, inputs - before[0]), (0, 0), (0, 0)])
        kernel = kernel.reshape(-1, SUMS, *kernel.shape[1:]).transpose(0, 3, 4, 2, 1)
        weights = aligned(kernel.size, np.float32).reshape(len(kernel), -1)
        weights[:] = kernel.reshape(weights.shape)
        taus = np.repeat(layer.taus, shape[0] // len(layer.taus))
        bias, taus = (np.tile(np.pad(values, (0, spare)), len(runs)) for values in (layer.bias, taus))
        tables.append(Table(runs, weights, bias.astype(np.float32), taus, len(runs) * layer.weights.size))
        before, inputs = shape, shape[0] + spare
    return tables


class LowPass:
    """Along the first axis and in place, with the mean delay of a synapse of each value's tau, in ms."""

    def __init__(self, taus: np.ndarray) -> None:
        self._kept = (taus / (taus + FRAME)).astype(np.float32)
        self._last = np.zeros_like(self._kept)

    def __call__(self, values: np.ndarray) -> np.ndarray:
        rows = values.reshape(len(values), len(self._kept)).astype(np.float32, copy=False)
        _low_pass(rows, self._last, self._kept)
        return rows.reshape(values.shape)


def fired(drive: Any) -> Any:
    """Spikes a frame for a drive of so many thresholds. A reset loses half a step's charge, on average."""
    return drive / (abs(drive) * np.float32(0.5 / FRAME) + np.float32(1))


_fired = njit(inline="always")(fired)


@njit(cache=True, nogil=True, error_model="numpy")
def _rectify(rows: np.ndarray, bias: np.ndarray) -> None:
    for row in range(len(rows)):
        for n in range(len(bias)):
            rows[row, n] = _fired(max(rows[row, n] + bias[n], np.float32(0)))


@cached(nogil=True)
def _weigh(rates: np.ndarray, runs: np.ndarray, weights: np.ndarray, drive: np.ndarray) -> None:
    """Convolves, `SUMS` channels at a time. Both `rates` and `drive` are (frames, places, channels)."""
    _, places, inputs = rates.shape
    starts = np.zeros(places + 1, np.uint64)
    cells, values = np.empty(places * inputs, np.int32), np.empty(places * inputs, np.float32)
    for frame in range(len(rates)):
        firing = NONE
        for place in range(places):
            for n in range(inputs):
                cells[firing], values[firing] = (place * inputs + n) * SUMS, rates[frame, place, n]
                firing += np.uint64(rates[frame, place, n] != 0)
            starts[place + 1] = firing
        for part in range(len(weights)):
            memory, target = at(weights[part], np.float32), at(drive[frame], np.float32)
            for place in range(len(runs)):
                even = odd = no_sums()  # two, so that one product need not wait for the last
                for row in range(runs.shape[1]):
                    n, end = starts[runs[place, row, 0]], starts[runs[place, row, 1]]
                    origin = runs[place, row, 2]
                    while n + ONE < end:
                        even = add_weighted(even, values[n], memory, origin + cells[n])
                        odd = add_weighted(odd, values[n + ONE], memory, origin + cells[n + ONE])
                        n += ONE + ONE
                    if n < end:
                        even = add_weighted(even, values[n], memory, origin + cells[n])
                store(target, (place * len(weights) + part) * SUMS, even + odd)


@njit(cache=True, nogil=True)
def _low_pass(rows: np.ndarray, last: np.ndarray, kept: np.ndarray) -> None:
    for row in range(len(rows)):
        for n in range(len(last)):
            value = rows[row, n] + kept[n] * (last[n] - rows[row, n])
            rows[row, n] = last[n] = value * (abs(value) > np.float32(1e-12))  # subnormal numbers are slow


@njit(cache=True, nogil=True)
def _add_motion(
    frames: np.ndarray, last: np.ndarray, stride: int, pool: int, field: np.ndarray, channel: int
) -> None:
    """|c(x, t) − c(x + 1, t − 1)| − |c(x + 1, t) − c(x, t − 1)| on each axis, and all four terms' sum."""
    (count, height, width), share = frames.shape, np.float32(1 / pool**2)
    now, then = np.zeros((height + 1, width + 1), np.float32), np.zeros((height + 1, width + 1), np.float32)
    across, down, both = np.empty(width, np.float32), np.empty(width, np.float32), np.empty(width, np.float32)
    now[:height, :width] = last
    for frame in range(count):
        now, then = then, now
        for y in range(height):
            for x in range(width):
                now[y, x] = frames[frame, y, x]
        for row in range(field.shape[1]):
            across[:] = down[:] = both[:] = 0
            for y in range(row * pool * stride, (row + 1) * pool * stride, stride):
                for x in range(width):
                    left, right = abs(now[y, x] - then[y, x + 1]), abs(now[y, x + 1] - then[y, x])
                    upper, lower = abs(now[y, x] - then[y + 1, x]), abs(now[y + 1, x] - then[y, x])
                    across[x] += left - right
                    down[x] += upper - lower
                    both[x] += left + right + upper + lower
            for column in range(field.shape[2]):
                for n in range(pool):
                    x = (column * pool + n) * stride
                    field[frame, row, column, channel] += share * across[x]
                    field[frame, row, column, channel + 1] += share * down[x]
                    field[frame, row, column, channel + 2] += share * np.float32(ACTIVITY) * both[x]
