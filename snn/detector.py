"""A circuit together with how frames enter it and how values are read from it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from .circuit import Circuit
from .simulator import Currents


@dataclass(frozen=True)
class Readout:
    """A value a frame: offset + scale · the population's spikes in that frame, `latency` steps late."""

    population: str
    latency: int
    scale: float = 1.0
    offset: float = 0.0

    def __call__(self, counts: np.ndarray, frame_steps: int) -> np.ndarray:
        """From a count a step, which runs on for one frame past the input so that late spikes are in."""
        aligned = counts[self.latency : len(counts) - frame_steps + self.latency]
        return self.offset + self.scale * aligned.reshape(-1, frame_steps).sum(axis=1)


@dataclass(frozen=True)
class Detector:
    circuit: Circuit
    eye: Callable[[], Callable[[np.ndarray], Currents]]  # a fresh eye turns a clip's chunks into currents
    traces: dict[str, Readout]
    alarms: dict[str, Readout]  # by subsystem; any spike in a frame is an alarm

    def only(self, alarm: str, *traces: str) -> Self:
        """Without the cells that neither this alarm nor these traces depend on."""
        wanted = [self.alarms[alarm], *(self.traces[name] for name in traces)]
        circuit = self.circuit.needed_for(readout.population for readout in wanted)
        kept = {name: readout for name, readout in self.traces.items() if readout.population in circuit}
        return replace(self, circuit=circuit, traces=kept, alarms={alarm: self.alarms[alarm]})
