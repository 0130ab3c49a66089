"""A circuit rounded onto Loihi's integers, and a report of what the rounding changed."""

import math
from dataclasses import replace
from functools import lru_cache
from typing import Any, cast

import numpy as np

from ..snn.circuit import Circuit, CircuitError, Population, Projection
from . import chip
from .chip import GRAIN, ChipPopulation
from .scaling import Inputs, best_scale, is_memoryless, relative_error, values_of, weights_of


def quantise(circuit: Circuit) -> Circuit:
    """Driven populations stay as they are, on the host. The others come back in the chip's integers."""
    _refuse_what_the_chip_lacks(circuit)
    populations, rounded = [], {}
    for population in circuit.populations:
        if not population.driven:
            incoming = [p for p in circuit.projections if p.post == population.name]
            population, projections = _rounded(Inputs.of(circuit, population, incoming))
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
            old, new = values_of(before), values_of(after)
            restored = new / populations[before.post]["scale"]
            projections.append(
                {
                    "projection": before.name,
                    "weight_step": int(chip.weight_step(np.abs(new).max(initial=0))),
                    "weight_error": float(relative_error(restored, old)),
                    "weights_lost": int(np.count_nonzero(old) - np.count_nonzero(new)),
                }
            )
    return {"populations": populations, "projections": projections}


def _population_report(before: Population, after: ChipPopulation, quantised: Circuit) -> dict[str, Any]:
    inputs = Inputs.of(quantised, after, [p for p in quantised.projections if p.post == after.name])
    (rise, fall), biases = inputs.reach.sum(axis=0), after.biases
    scale = after.scale / getattr(before, "scale", 1)
    current = max(rise * inputs.gain + max(biases.max(), 0), fall * inputs.gain - min(biases.min(), 0))
    if is_memoryless(before):  # only threshold − bias counts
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
                f"projection {projection.name}: driven cells are on the host, out of the chip's reach"
            )
        if projection.delay > 1:
            raise CircuitError(
                f"projection {projection.name}: nengo-loihi has no delays on the chip, and this is "
                f"{projection.delay} steps; only driven cells' spikes can be delayed, on the host"
            )


@lru_cache(maxsize=128)  # most populations are the same in every agent
def _rounded(inputs: Inputs) -> tuple[ChipPopulation, list[Projection]]:
    cells = inputs.population
    if cells.grain and _is_on_grid(counted := _in_grains(inputs, 1 / cells.grain)):
        return cast(ChipPopulation, counted.population), counted.projections
    scale = best_scale(inputs)
    if is_memoryless(cells):
        # The chip's membrane keeps at least 1/4096: nothing, between a floor at 0 and a low threshold.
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
    return population, [_with(p, chip.nearest_weights(values_of(p) * scale)) for p in inputs.projections]


def _in_grains(inputs: Inputs, scale: float) -> Inputs:
    cells = inputs.population
    numbers = {name: getattr(cells, name) * scale for name in ("threshold", "bias")}
    numbers["floor"] = cells.floor * scale if cells.floor > -math.inf else 1.0 - chip.STATE_LIMIT
    numbers |= {"grain": 1.0, "scale": scale * getattr(cells, "scale", 1)}
    projections = [_with(p, values_of(p) * scale) for p in inputs.projections]
    return Inputs(ChipPopulation(**vars(cells) | numbers), projections, inputs.channel_sizes)


def _is_on_grid(inputs: Inputs) -> bool:
    cells = inputs.population
    weights = [values_of(p) for p in inputs.projections]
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


def _with(projection: Projection, values: np.ndarray) -> Projection:
    weights = weights_of(projection)
    values.flags.writeable = False  # shared, through the cache
    if isinstance(weights, np.ndarray):
        weights = values.reshape(weights.shape)
    else:
        weights.data = values
    return replace(projection, synapses=replace(projection.synapses, weights=weights))
