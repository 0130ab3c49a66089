"""Many seeds of one condition, boiled down to a row of a table."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import median_low
from typing import Any

import numpy as np
from scipy.special import stdtrit

from ...snn.agent import SUBSYSTEMS
from ..scoring import wilson
from .history import GOOD, Evolution, Generation

Row = dict[str, Any]


def dominant(generation: Generation) -> str | None:
    """The subsystem of more than half the agents, if there is one."""
    return next(
        (name for name, count in generation.counts.items() if 2 * count > len(generation.fitness)), None
    )


@dataclass(frozen=True)
class Contest:
    runs: Sequence[Evolution]
    held_out: Sequence[float]  # the fitness of each run's best agent on clips that it never saw

    @cached_property
    def outcomes(self) -> list[Row]:
        """A row for each run."""
        return [_outcome(run, score) for run, score in zip(self.runs, self.held_out, strict=True)]

    def summary(self) -> Row:
        """Counts are of runs. Intervals are 95%: Wilson's for a share of runs, Student's for a mean."""
        column = {name: [row[name] for row in self.outcomes] for name in self.outcomes[0]}
        row: Row = {"runs": len(self.runs)}
        for name in SUBSYSTEMS:
            row |= share(f"{name}_dominates", [winner == name for winner in column["dominant"]])
        since = [number for number in column["dominant_since"] if number]
        row["median_dominant_since"] = median_low(since) if since else None
        row |= share("good", [fitness >= GOOD for fitness in column["best_fitness"]])
        for name in (
            "best_fitness",
            "mean_fitness",
            "held_out",
            "best_before_disabling",
            "best_on_disabling",
        ):
            if name in column:
                row |= mean(name, column[name])
        return row


def share(name: str, flags: Sequence[bool]) -> Row:
    low, high = wilson(sum(flags), len(flags))
    return {name: sum(flags), f"{name}_95%": f"{100 * low:.0f}-{100 * high:.0f}%"}


def mean(name: str, values: Sequence[float]) -> Row:
    count = len(values)
    half = stdtrit(count - 1, 0.975) * np.std(values, ddof=1) / count**0.5 if count > 1 else None
    return {name: round(float(np.mean(values)), 1), f"{name}_±": half and round(float(half), 1)}


def _outcome(run: Evolution, held_out: float) -> Row:
    last, leaders = run.generations[-1], list(map(dominant, run.generations))
    since = 1 + max((number for number, leader in enumerate(leaders, 1) if leader != leaders[-1]), default=0)
    row: Row = {
        "seed": run.settings.seed,
        "dominant": leaders[-1],
        "dominant_since": leaders[-1] and since,
        **last.counts,
        "best_subsystem": run.best.genes.subsystem,
        "best_fitness": run.best_fitness,
        "mean_fitness": float(last.fitness.mean()),
        "held_out": float(held_out),
    }
    if last.disabled and (at := run.settings.disable_at):
        before, after = (float(one.fitness.max()) for one in run.generations[at - 2 : at])
        row |= {"disabled": last.disabled, "best_before_disabling": before, "best_on_disabling": after}
    return row | {f"gene_{number}": gene for number, gene in enumerate(run.best.genes.vector().tolist(), 1)}
