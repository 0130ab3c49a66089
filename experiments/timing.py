"""The stopwatch of the benchmarks, and the row that each of them gives."""

from collections.abc import Callable
from dataclasses import asdict, dataclass
from statistics import median
from time import perf_counter
from typing import Any

Timer = Callable[[], float]
"""Does some work, and gives the seconds that it took."""


@dataclass(frozen=True)
class Race:
    what: str
    case: str
    baseline: str
    seconds: float
    baseline_seconds: float
    megabytes: float | None = None  # peak memory, where it is measured
    baseline_megabytes: float | None = None

    @property
    def ratio(self) -> float:
        return self.baseline_seconds / self.seconds

    def as_json(self) -> dict[str, Any]:
        row = asdict(self) | {"ratio": self.ratio}
        return {name: value for name, value in row.items() if value is not None}


def timed(work: Callable[[], object]) -> Timer:
    def timer() -> float:
        began = perf_counter()
        work()
        return perf_counter() - began

    return timer


def in_turns(*timers: Timer, rounds: int) -> list[float]:
    """Median times, after a first round that compiles. Taking turns gives each the same machine."""
    times = [[timer() for timer in timers] for _ in range(rounds + 1)]
    return [median(column) for column in zip(*times[1:], strict=True)]
