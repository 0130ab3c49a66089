"""What every spiking back end offers."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from typing import ClassVar, NamedTuple, Self

import numpy as np

from .circuit import Circuit, CircuitError

Currents = Mapping[str, np.ndarray]
"""For each driven population, its input currents as (frames, channels, height, width)."""


class Spikes(NamedTuple):
    """One entry a spike, in order of step and then of cell. Steps count from the simulator's reset."""

    steps: np.ndarray
    cells: np.ndarray


@dataclass(frozen=True)
class Activity:
    """What a circuit did during some frames."""

    counts: dict[str, np.ndarray]  # for every population, its number of spikes in each step
    spikes: dict[str, Spikes]  # for the recorded populations
    seconds: float  # spent simulating, without building or compiling

    @classmethod
    def joined(cls, parts: Sequence[Activity]) -> Activity:
        return cls(
            {name: np.concatenate([part.counts[name] for part in parts]) for name in parts[0].counts},
            {
                name: Spikes(*map(np.concatenate, zip(*(part.spikes[name] for part in parts), strict=True)))
                for name in parts[0].spikes
            },
            sum(part.seconds for part in parts),
        )


class Simulator(ABC):
    """Builds a circuit once, then runs it on chunk after chunk of input, keeping its state."""

    streams: ClassVar[bool] = True  # if not, each run starts afresh, so it takes the whole input

    def __init__(self, circuit: Circuit, record: Collection[str] = ()) -> None:
        self.circuit = circuit
        self.record = tuple(circuit[name].name for name in record)

    def run(self, currents: Currents) -> Activity:
        driven = {p.name: p.shape for p in self.circuit.populations if p.driven}
        if not driven:
            raise CircuitError("circuit: no population is driven, so none takes the input")
        checked = {name: np.ascontiguousarray(currents.get(name, ()), np.float32) for name in driven}
        frames = max(map(len, checked.values()))
        for name, shape in driven.items():
            if not frames or checked[name].shape != (frames, *shape):
                raise CircuitError(
                    f"population {name}: its currents have shape {checked[name].shape}, "
                    f"not {(frames or 'frames', *shape)}"
                )
            if not np.isfinite(checked[name]).all():
                raise CircuitError(f"population {name}: its currents are not all finite")
        return self._run(checked, frames)

    @abstractmethod
    def _run(self, currents: Currents, frames: int) -> Activity: ...

    @abstractmethod
    def reset(self, circuit: Circuit | None = None) -> None:
        """Go back to step 0, perhaps as another circuit. New numbers on the same wiring compile nothing."""

    def close(self) -> None:  # noqa: B027
        """Let go of files, threads and devices."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def mismatch(a: Spikes, b: Spikes) -> float:
    """The share of two runs' (cell, step) spikes that only one of them has."""
    keys = [spikes.steps.astype(np.int64) << 32 | spikes.cells for spikes in (a, b)]
    shared = len(np.intersect1d(*keys, assume_unique=True))
    either = len(keys[0]) + len(keys[1]) - shared
    return 1 - shared / either if either else 0.0
