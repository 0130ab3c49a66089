"""Running totals for a comparison. Each takes a run piece by piece, in constant memory."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import astuple

import numpy as np

from ..export.energy import Work, work
from ..snn.circuit import Circuit
from ..snn.simulator import Activity, Spikes, mismatch

SAME_SPIKES = 0.001  # the share of a population's spikes that may differ
SAME_OUTCOME = 2  # frames between first alarms


def same_outcome(a: int | None, b: int | None) -> bool:
    return a == b if a is None or b is None else abs(a - b) <= SAME_OUTCOME


class Correlation:
    """Pearson's r over all the pairs of values so far."""

    def __init__(self) -> None:
        self._origin: np.ndarray | None = None
        self._moments = np.zeros((3, 3))

    def add(self, a: np.ndarray, b: np.ndarray) -> None:
        if self._origin is None:  # so that a flat trace has a variance of exactly 0
            self._origin = np.array([a[0], b[0], 0])
        terms = np.column_stack([a, b, np.ones(len(a))]) - self._origin
        self._moments += terms.T @ terms

    @property
    def r(self) -> float | None:
        """None if either trace is flat."""
        (aa, ab, a), (_, bb, b), (_, _, n) = self._moments
        spread = (n * aa - a * a) * (n * bb - b * b)
        return float(np.clip((n * ab - a * b) / np.sqrt(spread), -1, 1)) if spread > 0 else None


class Mismatch:
    """For each population, the (cell, step) spikes that only one of two runs has, and that either has."""

    def __init__(self) -> None:
        self.differing: Counter[str] = Counter()
        self.either: Counter[str] = Counter()

    def add(self, a: Mapping[str, Spikes], b: Mapping[str, Spikes]) -> None:
        for name in a:
            share = 0 if all(map(np.array_equal, a[name], b[name])) else mismatch(a[name], b[name])
            either = round((len(a[name].steps) + len(b[name].steps)) / (2 - share))
            self.either[name] += either
            self.differing[name] += round(share * either)

    @property
    def shares(self) -> dict[str, float]:
        return {name: self.differing[name] / (either or 1) for name, either in self.either.items()}


class Meter:
    """The work that a circuit does. Counting it is slow to start, so steps are saved up."""

    STEPS = 2**16

    def __init__(self, circuit: Circuit) -> None:
        self._circuit, self._totals = circuit, np.zeros(4, np.int64)
        self._longest_delay = max(projection.delay for projection in circuit.projections)
        self._unsettled: list[Activity] = []

    @property
    def work(self) -> Work:
        return Work(*self._totals.tolist())

    def add(self, activity: Activity, last: bool) -> None:
        self._unsettled.append(Activity(activity.counts, {}, 0))
        if last or sum(len(next(iter(part.counts.values()))) for part in self._unsettled) > self.STEPS:
            counts = Activity.joined(self._unsettled).counts
            self._totals += astuple(work(self._circuit, counts))
            self._unsettled = []
            if not last:  # spikes are still on their way: count these steps with the next ones, not twice
                tail = {name: values[-self._longest_delay :] for name, values in counts.items()}
                self._totals -= astuple(work(self._circuit, tail))
                self._unsettled = [Activity(tail, {}, 0)]
