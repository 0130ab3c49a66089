"""The stopwatch of the benchmarks."""

from collections.abc import Callable
from time import perf_counter

Timer = Callable[[], float]
"""Does some work, and gives the seconds that it took."""


def timed(work: Callable[[], object]) -> Timer:
    def timer() -> float:
        began = perf_counter()
        work()
        return perf_counter() - began

    return timer
