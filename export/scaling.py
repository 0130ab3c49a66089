"""The scale at which a population loses least on Loihi's grid.

Scaling a population's threshold, biases, floor and incoming weights together leaves its spikes as they are.
"""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from ..snn.circuit import Circuit, CircuitError, Kernel, Matrix, Pool, Population, Projection
from . import chip
from .chip import GRAIN

OVERFLOW_PRICE = 0.01  # the relative error that is worth avoiding, for each doubling past the safe scale
MOST_LOST = 0.25  # of a population's input; more is refused
DEPTH = 128  # thresholds of room below rest, for cells that have no floor of their own
TINY = 1e-30  # mV; a smaller number sets no scale, which could otherwise pass the largest float
WEIGHTS_TRIED, BIASES_TRIED = 64, 4  # the search looks at a sample of a larger array


@dataclass(frozen=True, eq=False)
class Inputs:
    """A population with what reaches it: all that its rounding depends on. Equal numbers compare equal."""

    population: Population
    projections: list[Projection]
    channel_sizes: list[int]  # of each projection's source

    @classmethod
    def of(cls, circuit: Circuit, population: Population, incoming: list[Projection]) -> Inputs:
        return cls(population, incoming, [math.prod(circuit[p.pre].shape[1:]) for p in incoming])

    @cached_property
    def _key(self) -> tuple:
        parts = [self.population, *self.projections, *(p.synapses for p in self.projections)]
        fields = (value for part in parts for name, value in vars(part).items() if name != "synapses")
        keys = [value if type(value) in (str, int, float, bool) else _hashable(value) for value in fields]
        return (*map(type, parts), *keys, *self.channel_sizes)

    def __hash__(self) -> int:
        return hash(self._key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Inputs) and self._key == other._key

    @cached_property
    def reach(self) -> np.ndarray:
        """For each projection, the most that it can add to a cell in a step, and the most it can take."""
        reach = np.zeros((len(self.projections), 2))
        for row, projection, size in zip(reach, self.projections, self.channel_sizes, strict=True):
            weights = weights_of(projection)
            axes = (1, 2, 3) if isinstance(projection.synapses, Kernel) else 1
            total, net = abs(weights).sum(axis=axes), weights.sum(axis=axes)
            row[:] = (total + net).max() / 2, (total - net).max() / 2
            row *= size if isinstance(projection.synapses, Pool) else 1
        return reach

    @property
    def gain(self) -> float:
        """The current at which a steady input of 1 settles."""
        return 1 / max(1 - self.population.synapse_decay, 1 / chip.DECAY_STEPS)

    @cached_property
    def levels(self) -> np.ndarray:
        """The currents above which memoryless cells fire. Those out of reach are brought nearer."""
        rise, fall = self.reach.sum(axis=0) * self.gain
        margin = max(rise + fall, TINY) / 4
        return np.clip(
            self.population.threshold - np.asarray(self.population.bias), -fall - margin, rise + margin
        )


def best_scale(inputs: Inputs) -> float:
    cells = inputs.population
    weights = [_sample(values_of(p), WEIGHTS_TRIED) for p in inputs.projections]
    shares = inputs.reach.sum(axis=1) / (inputs.reach.sum() or 1)
    peaks = [w[-1] for w in weights if len(w) and w[-1] > TINY]
    memoryless = is_memoryless(cells)
    depth = -cells.floor if cells.floor > -math.inf and not memoryless else 0
    constants = _sample(np.ravel(inputs.levels if memoryless else cells.bias), BIASES_TRIED)
    if memoryless:  # a level far below what one spike brings is as good as 0, and not worth a larger scale
        constants = constants[constants > min(peaks, default=0) / 100]

    def weight_errors(scales: np.ndarray) -> np.ndarray:
        errors = np.zeros(len(scales))
        for share, values in zip(shares, weights, strict=True):
            scaled = scales[:, None] * values
            errors += share * relative_error(chip.nearest_weights(scaled), scaled)
        return errors

    def errors(scales: np.ndarray) -> np.ndarray:
        scaled = scales[:, None] * constants
        total = weight_errors(scales) + relative_error(chip.nearest_biases(scaled), scaled)
        if not memoryless:
            grains = cells.threshold * scales / GRAIN
            total += np.abs(np.rint(grains) - grains) / grains
        if depth:
            total += np.abs(chip.nearest_depth(depth * scales) / (depth * scales) - 1)
        return total

    largest, safe = _largest_scale(inputs, max(peaks, default=0), depth), _safe_scale(inputs)
    best, least, doublings = largest, math.inf, 0
    while least > OVERFLOW_PRICE * doublings:
        ceiling = min(largest, safe * 2**doublings)
        scales = _candidates(ceiling, peaks, depth)
        costs = errors(scales) + OVERFLOW_PRICE * doublings
        if costs.min() < least:
            best, least = scales[costs < costs.min() + 1e-9].max(), costs.min()
        if ceiling == largest:
            break
        doublings += 1
    # Input that can hardly move a cell may be lost: evolution tries weights near 0.
    matters = inputs.reach.sum() * inputs.gain > 0.1 * (
        np.abs(inputs.levels).min() if memoryless else cells.threshold
    )
    if least > MOST_LOST and matters and (lost := weight_errors(np.array([best]))[0]) > MOST_LOST:
        raise CircuitError(
            f"population {cells.name}: its weights are too small for Loihi beside its threshold, biases and "
            f"floor; rounding would change them by {lost:.0%}"
        )
    return float(best)


def _largest_scale(inputs: Inputs, peak: float, depth: float) -> float:
    """Above this, some number does not fit its register."""
    cells = inputs.population
    if is_memoryless(cells):
        low, high, room = inputs.levels.min(), inputs.levels.max(), chip.MAX_BIAS - chip.BIAS_GRAIN
        limits = [(chip.MAX_THRESHOLD, high), (room, -low), (2 * room, high - low)]
    else:
        limits = [(chip.MAX_THRESHOLD - GRAIN, cells.threshold), (chip.MAX_BIAS, np.abs(cells.bias).max())]
    limits += [(chip.MAX_WEIGHT, peak), (chip.STATE_LIMIT, depth)]
    return min((limit / value for limit, value in limits if value > TINY), default=1.0)


def _safe_scale(inputs: Inputs) -> float:
    """Below this, no input can overflow, with a little to spare for rounding."""
    cells, (rise, fall) = inputs.population, inputs.reach.sum(axis=0)
    limits = [
        (chip.ARRIVING_LIMIT, rise + fall),  # both signs, so that `fast` can leave out its own checks
        (chip.STATE_LIMIT - chip.MAX_BIAS, max(rise, fall) * inputs.gain),
    ]
    if cells.floor == -math.inf and not is_memoryless(cells):
        lowest = (fall * inputs.gain - np.min(cells.bias)) / max(1 - cells.membrane_decay, 1e-9)
        limits.append((chip.STATE_LIMIT, min(lowest, DEPTH * cells.threshold)))
    return 0.98 * min((limit / value for limit, value in limits if value > TINY), default=math.inf)


def _candidates(ceiling: float, peaks: list[float], depth: float) -> np.ndarray:
    """The scales within a halving of `ceiling` that hold 1 mV, the floor or a largest weight exactly."""
    scales = [np.array([ceiling, *(2 ** math.floor(math.log2(ceiling * x)) / x for x in (1, depth) if x)])]
    for peak in peaks:
        step = chip.weight_step(ceiling * peak)
        most = math.floor(ceiling * peak / step)
        scales.append(np.arange(most // 2 + 1, most + 1) * (step / peak))
    return np.concatenate(scales)


def is_memoryless(population: Population) -> bool:
    return population.membrane_decay < 0.5 / chip.DECAY_STEPS


def weights_of(projection: Projection) -> Any:
    """An array, or a sparse copy that lists each synapse once."""
    weights = projection.synapses.weights
    if isinstance(projection.synapses, Matrix) and not isinstance(weights, np.ndarray):
        weights = weights.tocsr().astype(float)
        weights.sum_duplicates()
        return weights
    return np.asarray(weights, float)


def values_of(projection: Projection) -> np.ndarray:
    weights = weights_of(projection)
    return weights.ravel() if isinstance(weights, np.ndarray) else weights.data


def relative_error(rounded: np.ndarray, exact: np.ndarray) -> np.ndarray:
    return np.abs(rounded - exact).sum(axis=-1) / np.maximum(np.abs(exact).sum(axis=-1), 1e-300)


def _sample(values: np.ndarray, most: int) -> np.ndarray:
    """Magnitudes other than 0, in order and ending with the largest."""
    ordered = np.sort(np.abs(values[values != 0]))
    return ordered[:: -(len(ordered) // (most + 1) + 1)][::-1]


def _hashable(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return value.shape, value.dtype, value.tobytes()
    if hasattr(value, "tocsr"):
        matrix = value.tocsr()
        return matrix.shape, *map(_hashable, (matrix.data, matrix.indices, matrix.indptr))
    return tuple(map(_hashable, value)) if isinstance(value, list) else value
