"""A circuit rounded onto Loihi's integers, and a report of what the rounding changed.

Scaling a population's threshold, biases, floor and incoming weights together leaves its spikes as they are.
So each population takes the scale at which the least is lost.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np

from ..snn.circuit import Circuit, CircuitError, Kernel, Matrix, Pool, Population, Projection
from . import chip
from .chip import GRAIN, ChipPopulation

OVERFLOW_PRICE = 0.01  # the relative error that is worth avoiding, for each doubling past the safe scale
MOST_LOST = 0.25  # of a population's input; more is refused
DEPTH = 128  # thresholds of room below rest, for cells that have no floor of their own
SAMPLE = 256  # values of a large array that the search for a scale looks at


def quantise(circuit: Circuit) -> Circuit:
    """Driven populations stay as they are, on the host. The others come back in the chip's integers."""
    _refuse_what_the_chip_lacks(circuit)
    populations, rounded = [], {}
    for population in circuit.populations:
        if not population.driven:
            incoming = [p for p in circuit.projections if p.post == population.name]
            population, projections = _rounded(_Inputs.of(circuit, population, incoming))
            rounded.update(zip(incoming, projections, strict=True))
        populations.append(population)
    projections = tuple(rounded.get(p, p) for p in circuit.projections)
    return Circuit(tuple(populations), projections, circuit.frame_steps)


def report(circuit: Circuit) -> dict[str, Any]:
    """What `quantise` changes, in the circuit's own units, ready for JSON."""
    quantised = quantise(circuit)
    populations, projections = {}, []
    for before, after in zip(circuit.populations, quantised.populations, strict=True):
        if isinstance(after, ChipPopulation):
            populations[before.name] = _population_report(before, after, quantised)
    for before, after in zip(circuit.projections, quantised.projections, strict=True):
        if before.post in populations:
            old, new = _values(before), _values(after)
            restored = new / populations[before.post]["scale"]
            projections.append(
                {
                    "projection": before.name,
                    "weight_step": int(chip.weight_step(np.abs(new).max(initial=0))),
                    "weight_error": float(_relative(restored, old)),
                    "weights_lost": int(np.count_nonzero(old) - np.count_nonzero(new)),
                }
            )
    return {"populations": populations, "projections": projections}


def _population_report(before: Population, after: ChipPopulation, quantised: Circuit) -> dict[str, Any]:
    inputs = _Inputs.of(quantised, after, [p for p in quantised.projections if p.post == after.name])
    (rise, fall), biases = inputs.reach.sum(axis=0), after.biases
    scale = after.scale / getattr(before, "scale", 1)
    current = max(rise * inputs.gain + max(biases.max(), 0), fall * inputs.gain - min(biases.min(), 0))
    if _is_memoryless(before):  # only threshold − bias counts
        levels = (after.threshold - biases) / scale
        wanted = before.threshold - before.biases
        within_reach = (wanted * scale <= rise * inputs.gain) & (wanted * scale >= -fall * inputs.gain)
        changes = {"level_error": float(np.abs(levels - wanted)[within_reach].max(initial=0))}
    else:
        changes = {
            "threshold": [before.threshold, after.threshold / scale],
            "bias_error": float(np.abs(biases / scale - before.biases).max()),
            "floor": [before.floor if before.floor > -math.inf else None, after.floor / scale],
        }
    return {
        "scale": scale,
        **changes,
        "membrane_decay": [before.membrane_decay, after.membrane_decay],
        "synapse_decay": [before.synapse_decay, after.synapse_decay],
        "can_overflow": bool(max(rise, fall) >= chip.ARRIVING_LIMIT or current >= chip.STATE_LIMIT),
    }


def _refuse_what_the_chip_lacks(circuit: Circuit) -> None:
    for population in (p for p in circuit.populations if not p.driven):
        if population.drop is not None:
            raise CircuitError(f"population {population.name}: Loihi resets to 0, so it cannot take a drop")
        if population.refractory > chip.MAX_REFRACTORY:
            raise CircuitError(
                f"population {population.name}: Loihi is refractory for at most {chip.MAX_REFRACTORY} steps"
            )
    for projection in (p for p in circuit.projections if not circuit[p.pre].driven):
        if circuit[projection.post].driven:
            raise CircuitError(
                f"projection {projection.name}: driven cells are on the host, which Loihi's spikes do not reach"
            )
        if projection.delay > 1:
            raise CircuitError(
                f"projection {projection.name}: nengo-loihi has no delays on the chip, and this is "
                f"{projection.delay} steps; only driven cells' spikes can be delayed, on the host"
            )


@dataclass(frozen=True, eq=False)
class _Inputs:
    """A population with what reaches it: all that its rounding depends on. Equal numbers compare equal."""

    population: Population
    projections: list[Projection]
    channel_sizes: list[int]  # of each projection's source

    @classmethod
    def of(cls, circuit: Circuit, population: Population, incoming: list[Projection]) -> _Inputs:
        return cls(population, incoming, [math.prod(circuit[p.pre].shape[1:]) for p in incoming])

    @cached_property
    def _key(self) -> tuple:
        parts = [self.population, *self.projections, *(p.synapses for p in self.projections)]
        fields = (value for part in parts for name, value in vars(part).items() if name != "synapses")
        return (*map(type, parts), *map(_hashable, fields), *self.channel_sizes)

    def __hash__(self) -> int:
        return hash(self._key)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, _Inputs) and self._key == other._key

    @cached_property
    def reach(self) -> np.ndarray:
        """For each projection, the most that it can add to a cell in a step, and the most it can take."""
        reach = np.zeros((len(self.projections), 2))
        for row, projection, size in zip(reach, self.projections, self.channel_sizes, strict=True):
            weights = _weights(projection)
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
        margin = (rise + fall) / 4 or 1
        return np.clip(
            self.population.threshold - np.asarray(self.population.bias), -fall - margin, rise + margin
        )


@lru_cache(maxsize=128)  # most populations are the same in every agent
def _rounded(inputs: _Inputs) -> tuple[ChipPopulation, list[Projection]]:
    cells = inputs.population
    if isinstance(cells, ChipPopulation) and _is_on_grid(inputs):
        return cells, inputs.projections
    scale = _best_scale(inputs)
    if _is_memoryless(cells):
        # The chip's membrane keeps at least 1/4096, which is nothing between a floor at 0 and a low threshold.
        levels = inputs.levels * scale
        spare = max(1, math.ceil((levels.max() - chip.MAX_BIAS) / chip.BIAS_GRAIN))
        threshold, floor = spare * chip.BIAS_GRAIN, 0.0
        biases = threshold - levels
    else:
        exact = cells.threshold * scale / GRAIN
        threshold, floor = (
            GRAIN * max(1, math.floor(exact + 1e-6)),
            1 - chip.nearest_depth(-cells.floor * scale),
        )
        # The chip's floor is one step too high, which must not lift a tie over the threshold.
        threshold += GRAIN * (-math.inf < cells.floor < 0 and abs(exact - round(exact)) < 1e-6)
        biases = np.asarray(cells.bias) * scale
    population = ChipPopulation(
        cells.name,
        cells.shape,
        float(threshold),
        chip.nearest_tau(cells.membrane_decay, 1, chip.DECAY_STEPS),
        chip.nearest_tau(cells.synapse_decay, 0, chip.DECAY_STEPS - 1),
        chip.nearest_biases(biases),
        float(floor),
        cells.refractory,
        scale=scale * getattr(cells, "scale", 1),
    )
    return population, [_scaled(projection, scale) for projection in inputs.projections]


def _is_on_grid(inputs: _Inputs) -> bool:
    cells = inputs.population
    weights = [_values(p) for p in inputs.projections]
    return bool(
        cells.threshold % GRAIN == 0
        and cells.threshold <= chip.MAX_THRESHOLD
        and cells.floor == 1 - chip.nearest_depth(1 - cells.floor)
        and cells.membrane_decay > 0
        and cells.synapse_decay < 1
        and np.array_equal(
            cells.bias, chip.nearest_biases(np.clip(cells.bias, -chip.MAX_BIAS, chip.MAX_BIAS))
        )
        and all(
            np.array_equal(w, chip.nearest_weights(w.clip(-chip.MAX_WEIGHT, chip.MAX_WEIGHT)))
            for w in weights
        )
    )


def _best_scale(inputs: _Inputs) -> float:
    cells = inputs.population
    weights = [_sample(_values(p)) for p in inputs.projections]
    shares = inputs.reach.sum(axis=1) / (inputs.reach.sum() or 1)
    peaks = [w[-1] for w in weights if len(w)]
    memoryless = _is_memoryless(cells)
    depth = -cells.floor if cells.floor > -math.inf and not memoryless else 0
    constants = _sample(np.ravel(inputs.levels if memoryless else cells.bias))

    def weight_errors(scales: np.ndarray) -> np.ndarray:
        errors = np.zeros(len(scales))
        for share, values in zip(shares, weights, strict=True):
            scaled = scales[:, None] * values
            errors += share * _relative(chip.nearest_weights(scaled), scaled)
        return errors

    def errors(scales: np.ndarray) -> np.ndarray:
        scaled = scales[:, None] * constants
        total = weight_errors(scales) + _relative(chip.nearest_biases(scaled), scaled)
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


def _largest_scale(inputs: _Inputs, peak: float, depth: float) -> float:
    """Above this, some number does not fit its register."""
    cells = inputs.population
    if _is_memoryless(cells):
        low, high, room = inputs.levels.min(), inputs.levels.max(), chip.MAX_BIAS - chip.BIAS_GRAIN
        limits = [(chip.MAX_THRESHOLD, high), (room, -low), (2 * room, high - low)]
    else:
        limits = [(chip.MAX_THRESHOLD - GRAIN, cells.threshold), (chip.MAX_BIAS, np.abs(cells.bias).max())]
    limits += [(chip.MAX_WEIGHT, peak), (chip.STATE_LIMIT, depth)]
    return min((limit / value for limit, value in limits if value > 0), default=1.0)


def _safe_scale(inputs: _Inputs) -> float:
    """Below this, no input can overflow, with a little to spare for rounding."""
    cells, (rise, fall) = inputs.population, inputs.reach.sum(axis=0)
    limits = [
        (chip.ARRIVING_LIMIT, max(rise, fall)),
        (chip.STATE_LIMIT - chip.MAX_BIAS, max(rise, fall) * inputs.gain),
    ]
    if cells.floor == -math.inf and not _is_memoryless(cells):
        lowest = (fall * inputs.gain - np.min(cells.bias)) / max(1 - cells.membrane_decay, 1e-9)
        limits.append((chip.STATE_LIMIT, min(lowest, DEPTH * cells.threshold)))
    return 0.98 * min((limit / value for limit, value in limits if value > 0), default=math.inf)


def _candidates(ceiling: float, peaks: list[float], depth: float) -> np.ndarray:
    """The scales within a halving of `ceiling` that hold 1 mV, the floor or a largest weight exactly."""
    scales = [np.array([ceiling, *(2 ** math.floor(math.log2(ceiling * x)) / x for x in (1, depth) if x)])]
    for peak in peaks:
        step = chip.weight_step(ceiling * peak)
        most = math.floor(ceiling * peak / step)
        scales.append(np.arange(most // 2 + 1, most + 1) * (step / peak))
    return np.concatenate(scales)


def _scaled(projection: Projection, scale: float) -> Projection:
    weights, values = _weights(projection), chip.nearest_weights(_values(projection) * scale)
    if isinstance(weights, np.ndarray):
        weights = values.reshape(weights.shape)
    else:
        weights.data = values
    return replace(projection, synapses=replace(projection.synapses, weights=weights))


def _is_memoryless(population: Population) -> bool:
    return population.membrane_decay < 0.5 / chip.DECAY_STEPS


def _weights(projection: Projection) -> Any:
    """An array, or a sparse copy that lists each synapse once."""
    weights = projection.synapses.weights
    if isinstance(projection.synapses, Matrix) and not isinstance(weights, np.ndarray):
        weights = weights.tocsr().astype(float)
        weights.sum_duplicates()
        return weights
    return np.asarray(weights, float)


def _values(projection: Projection) -> np.ndarray:
    weights = _weights(projection)
    return weights.ravel() if isinstance(weights, np.ndarray) else weights.data


def _sample(values: np.ndarray) -> np.ndarray:
    """Magnitudes other than 0, in order and ending with the largest."""
    ordered = np.sort(np.abs(values[values != 0]))
    return ordered[:: -(len(ordered) // SAMPLE + 1)][::-1]


def _relative(rounded: np.ndarray, exact: np.ndarray) -> np.ndarray:
    return np.abs(rounded - exact).sum(axis=-1) / np.maximum(np.abs(exact).sum(axis=-1), 1e-300)


def _hashable(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return value.shape, value.dtype, value.tobytes()
    if hasattr(value, "tocsr"):
        matrix = value.tocsr()
        return matrix.shape, *map(_hashable, (matrix.data, matrix.indices, matrix.indptr))
    return tuple(map(_hashable, value)) if isinstance(value, list) else value
