"""A circuit as Brian2 equations and arrays, for runtime mode and for standalone C++ alike.

Populations share NeuronGroups, since each group and each Synapses object costs seconds of compiling.
Numbers are arrays and never code, so one compile serves every genome. They are in SI units, as in Brian2.
With every feature in use, a cell's step is

    v = clip(v*membrane_decay + (I + bias + drive)*ms, v_floor, inf*volt)
    I *= synapse_decay
    v *= int(silent == 0)
    silent -= int(silent > 0)

and then, if v > v_threshold, its reset and `I_post += w`. Differential equations would leave the order of
these updates to an integrator. Cells with a grain also round what each decay leaves.
"""

import math
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeVar

import numpy as np

from .circuit import Circuit, Pool, Population, Projection
from .simulator import Activity, Spikes

T = TypeVar("T")

MILLI = 1e-3
LARGE = 1000  # cells from which a population's own cost outweighs that of another group

# Millivolts are not exact in volts, so a voltage that equals its threshold could round to above it.
# Thresholds are raised by this share, which is far more than rounding.
HAIR = {"double": 1e-9, "single": 1e-5}

DECLARATIONS = {
    "v": "volt",
    "I": "volt/second",
    "drive": "volt/second",
    "silent": "integer",  # refractory steps left
    "v_threshold": "volt",
    "v_floor": "volt",
    "v_drop": "volt",
    "bias": "volt/second",
    "membrane_decay": "1",
    "synapse_decay": "1",
    "grain": "volt/second",  # this and its inverse are 0 for cells that have none
    "per_grain": "second/volt",
    "refractory_steps": "integer",
    "channel": "integer",  # which tally counts the cell's spikes
}


@dataclass(frozen=True)
class Cells:
    """A NeuronGroup. It has only the variables and terms that one of its populations uses."""

    name: str
    size: int
    equations: str
    update: str
    when: str
    reset: str
    inlet: str  # the variable that arriving spikes add to
    numbers: dict[str, np.ndarray]


@dataclass(frozen=True)
class Bundle:
    """A Synapses object: from cells, spike by spike, or from tallies (`pre` is None), once a step."""

    name: str
    pre: str | None
    post: str
    code: str
    sources: np.ndarray
    targets: np.ndarray
    delays: np.ndarray  # one for all, if they are the same
    numbers: dict[str, np.ndarray]


class Place(NamedTuple):
    group: str
    cells: slice
    tallies: slice  # one for each channel


class Model:
    """With `specialise`, large populations of a kind get leaner groups of their own: slower to compile."""

    def __init__(self, circuit: Circuit, specialise: bool = False, precision: str = "double") -> None:
        self.circuit = circuit
        self.places: dict[str, Place] = {}
        # A tally counts a channel's spikes in this step, or holds what tally `newer` had a step ago.
        # Tally 0 stays empty, and so clears the first sort.
        self.channels = sum(p.shape[0] for p in circuit.populations)
        self.newer = [0] * (1 + self.channels)

        kinds = _grouped(circuit.populations, lambda p: _kind(p) if specialise and p.size >= LARGE else None)
        self.groups: dict[str, Cells] = {}
        for n, populations in enumerate(kinds):
            name = f"cells_{n}" if n else "cells"
            self._place(name, populations)
            lean = specialise and populations[0].size >= LARGE
            self.groups[name] = self._cells(name, populations, lean, HAIR[precision])

        def route(p: Projection) -> Hashable:
            if isinstance(p.synapses, Pool):
                return self.places[p.post].group
            return self.places[p.pre].group, self.places[p.post].group, specialise and p.delay

        routes = _grouped(circuit.projections, route)
        bundles = (self._bundle(f"synapses_{n}", projections) for n, projections in enumerate(routes))
        self.bundles = [bundle for bundle in bundles if len(bundle.sources)]

    def activity(
        self, tallies: np.ndarray, spikes: Mapping[str, tuple[np.ndarray, np.ndarray]], seconds: float
    ) -> Activity:
        """From the tallies as (steps, 1 + channels), and each recorded population's spike times and cells."""
        return Activity(
            {p.name: tallies[:, self.places[p.name].tallies].sum(axis=1) for p in self.circuit.populations},
            {
                name: Spikes(np.rint(times / MILLI).astype(np.int64), cells.astype(np.int64))
                for name, (times, cells) in spikes.items()
            },
            seconds,
        )

    def _place(self, group: str, populations: Sequence[Population]) -> None:
        cell, tally = 0, max((place.tallies.stop for place in self.places.values()), default=1)
        for p in populations:
            self.places[p.name] = Place(group, slice(cell, cell + p.size), slice(tally, tally + p.shape[0]))
            cell, tally = cell + p.size, tally + p.shape[0]

    def _cells(self, name: str, populations: Sequence[Population], lean: bool, hair: float) -> Cells:
        uses = set().union(*map(_kind, populations))
        receives = any(self.circuit[p.post] in populations for p in self.circuit.projections)
        # Cells with no other input take spikes straight into v, after a leak at the end of the step before.
        # The floor can wait until then: it lies below every threshold, and only a drop would cross it.
        direct = uses <= {"v_floor", "membrane_decay"}
        if receives and not direct:
            uses.add("I")

        def floored(v: str) -> str:
            return f"clip({v}, v_floor, inf*volt)" if "v_floor" in uses else v

        leak = "*membrane_decay" if "membrane_decay" in uses else ""
        if any(p.grain and 0 < p.membrane_decay < 1 for p in populations):
            grains = "floor(abs(v)/ms*per_grain + 0.5)"  # volts do not hold them exactly
            leak += f"*int(grain == 0*volt/second) + sign(v)*floor({grains}*membrane_decay)*grain*ms"
        inputs = " + ".join(term for term in ("I", "bias", "drive") if term in uses)
        charge = f" + ({inputs})*ms" if inputs else ""
        update = [f"v = {floored('v')}{leak}" if direct else f"v = {floored(f'v{leak}{charge}')}"]
        reset = ["v = (v - v_drop)*int(v_drop > 0*volt)" if "v_drop" in uses else "v = 0*volt", "tally += 1"]
        if "I" in uses:
            update.append("I *= synapse_decay" if "synapse_decay" in uses else "I = 0*volt/second")
        if {"I", "grain"} <= uses:
            update.append("I = I*int(grain == 0*volt/second) + sign(I)*floor(abs(I)*per_grain)*grain")
        if "refractory_steps" in uses:
            uses.add("silent")
            update += ["v *= int(silent == 0)", "silent -= int(silent > 0)"]
            reset.append("silent = refractory_steps")

        each = [_numbers(p, self.places[p.name], hair) for p in populations]
        numbers = {}
        equations = []
        for variable, unit in DECLARATIONS.items():
            if variable not in uses | {"v", "v_threshold", "channel"}:
                continue
            flags = ""
            if variable in each[0]:
                values = np.concatenate(
                    [np.broadcast_to(own[variable], p.size) for p, own in zip(populations, each, strict=True)]
                )
                shared = lean and variable != "channel" and (values == values[0]).all()
                numbers[variable] = values[:1] if shared else values
                flags = " (constant, shared)" if shared else " (constant)"
            equations.append(f"{variable} : {unit}{flags}")

        return Cells(
            name,
            sum(p.size for p in populations),
            "\n".join(equations),
            "\n".join(update),
            "after_resets" if direct else "groups",
            "\n".join(reset),
            "v" if direct else "I",
            numbers,
        )

    def _bundle(self, name: str, projections: Sequence[Projection]) -> Bundle:
        first = projections[0]
        pooled, post = isinstance(first.synapses, Pool), self.groups[self.places[first.post].group]
        parts = [self._pooled(p) if pooled else self._wired(p) for p in projections]
        sources, targets, weights = map(np.concatenate, zip(*parts, strict=True))
        order = np.argsort(sources, kind="stable")  # a spike's synapses lie together in memory
        # Brian2 delivers a spike at the end of its own step, which is already a delay of 1.
        delays = np.array([p.delay - 1 for p in projections]) * (0 if pooled else MILLI)
        delays = np.repeat(delays, [len(part[0]) for part in parts])[order] if np.ptp(delays) else delays[:1]
        return Bundle(
            name,
            None if pooled else self.places[first.pre].group,
            post.name,
            f"{post.inlet}_post += w{'*spikes_pre' if pooled else ''}",
            sources[order].astype(np.int32),
            targets[order].astype(np.int32),
            delays,
            {"w": weights[order] * (MILLI if post.inlet == "v" else 1)},
        )

    def _wired(self, projection: Projection) -> tuple[np.ndarray, ...]:
        matrix = self.circuit.matrix(projection)
        pre, post = self.places[projection.pre].cells, self.places[projection.post].cells
        return matrix.col + pre.start, matrix.row + post.start, matrix.data

    def _pooled(self, projection: Projection) -> tuple[np.ndarray, ...]:
        """One synapse from each channel's tally, where there would be one from each of its cells."""
        tallies = np.r_[self.places[projection.pre].tallies]
        for _ in range(projection.delay - 1):
            self.newer += tallies.tolist()
            tallies = np.arange(len(self.newer) - len(tallies), len(self.newer))
        cells = np.r_[self.places[projection.post].cells]
        weights = projection.synapses.weights
        weights = np.repeat(weights, len(cells) // len(weights), axis=0)
        return np.tile(tallies, len(cells)), np.repeat(cells, len(tallies)), weights.ravel()


def _numbers(p: Population, place: Place, hair: float) -> dict[str, float | np.ndarray]:
    return {
        "v_threshold": p.threshold * (1 + hair) * MILLI,
        "v_floor": p.floor * MILLI,
        "v_drop": (p.drop or 0) * MILLI,
        "bias": p.biases.ravel(),
        "membrane_decay": p.membrane_decay,
        "synapse_decay": p.synapse_decay,
        "grain": p.grain or 0,
        "per_grain": 1 / p.grain if p.grain else 0,
        "refractory_steps": p.refractory,
        "channel": np.repeat(np.r_[place.tallies], p.size // p.shape[0]),
    }


def _kind(p: Population) -> frozenset[str]:
    """The optional variables that a population needs."""
    rounds = p.grain and (p.membrane_decay % 1 or p.synapse_decay % 1)
    needs = {
        "v_floor": p.floor > -math.inf,
        "v_drop": p.drop is not None,
        "bias": np.ndim(p.bias) or p.bias != 0,
        "membrane_decay": p.tau_membrane < math.inf,
        "synapse_decay": p.tau_synapse > 0,
        "grain": rounds,
        "per_grain": rounds,
        "refractory_steps": p.refractory > 0,
        "drive": p.driven,
    }
    return frozenset(variable for variable, needed in needs.items() if needed)


def _grouped(items: Iterable[T], key: Callable[[T], Hashable]) -> list[list[T]]:
    groups = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return list(groups.values())
