"""The work that a run did, and an estimate of what it would cost on Loihi 1.

The prices are the pre-silicon figures of Davies et al. (2018), as others quote them. Nothing here was
measured on a chip, and the host, the chip's static power and its synchronisation are left out.
"""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from ..snn.circuit import Circuit, Pool, Projection
from .pools import Stages

PICOJOULES = {"synaptic_operations": 23.6, "active_updates": 81.0, "idle_updates": 52.0, "spikes": 1.7}


@dataclass(frozen=True)
class Work:
    """Totals for the cells on the chip. `spikes` includes those sent to it."""

    spikes: int
    synaptic_operations: int
    active_updates: int
    idle_updates: int

    @property
    def joules(self) -> float:
        """An estimate."""
        return 1e-12 * sum(price * getattr(self, name) for name, price in PICOJOULES.items())


def work(circuit: Circuit, counts: Mapping[str, np.ndarray]) -> Work:
    """From `Activity.counts`, which do not say which cells fired.

    So a spike is taken to reach its projection's mean number of synapses, and to wake as many cells as it
    can: an update is active if the cell receives a spike or fires.
    """
    events = {p.name: counts[p.name].astype(float) for p in circuit.populations if not p.driven}
    operations = 0.0
    for projection in (p for p in circuit.projections if p.post in events):
        fan_out = _fan_out(circuit, projection)
        arriving = fan_out * counts[projection.pre][: -projection.delay]
        events[projection.post][projection.delay :] += arriving
        operations += arriving.sum()
    updates = sum(circuit[name].size * len(steps) for name, steps in events.items())
    active = round(sum(np.minimum(steps, circuit[name].size).sum() for name, steps in events.items()))
    spikes = sum(int(counts[p.name].sum()) for p in circuit.populations)
    return Work(spikes, round(operations), active, updates - active)


def _fan_out(circuit: Circuit, projection: Projection) -> float:
    if isinstance(projection.synapses, Pool):
        weights = Stages.of(circuit, projection).weights
        return float(np.count_nonzero(weights) / weights.shape[1])
    return float(circuit.matrix(projection).count_nonzero() / circuit[projection.pre].size)
