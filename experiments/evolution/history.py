"""What an evolution leaves behind."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ...snn.agent import SUBSYSTEMS
from .settings import AnySettings

GOOD = 90.0  # the fitness of the paper's "best agents"


@dataclass(frozen=True)
class Generation:
    """A row for each agent: the survivors, and then the newborn."""

    number: int  # from 1
    packed: np.ndarray  # chromosomes, eight bits to a byte
    fitness: np.ndarray
    subsystems: np.ndarray
    disabled: str | None = None
    rivals: tuple[str, ...] = SUBSYSTEMS  # all the genome's subsystems

    @classmethod
    def of(cls, number: int, chromosomes: np.ndarray, *rest: Any) -> Self:
        return cls(number, np.packbits(chromosomes, axis=1), *rest)

    def chromosomes(self, settings: AnySettings) -> np.ndarray:
        return np.unpackbits(self.packed, axis=1, count=settings.length).astype(bool)

    @property
    def counts(self) -> dict[str, int]:
        return {name: int((self.subsystems == name).sum()) for name in self.rivals}

    def summary(self) -> dict[str, Any]:
        """The population's fitness and head counts, then each subsystem's; None where it has no agents."""
        row = {
            "generation": self.number,
            "best": float(self.fitness.max()),
            "mean": float(self.fitness.mean()),
        }
        row |= self.counts
        for name in self.rivals:
            own = self.fitness[self.subsystems == name]
            row[f"{name}_best"] = float(own.max()) if len(own) else None
            row[f"{name}_mean"] = float(own.mean()) if len(own) else None
            row[f"{name}_good"] = int((own >= GOOD).sum())
        return row


@dataclass(frozen=True)
class Evolution:
    settings: AnySettings
    generations: list[Generation]
    best: Any  # an agent

    @property
    def best_fitness(self) -> float:
        return float(self.generations[-1].fitness.max())

    def genes(self, number: int) -> np.ndarray:
        """A generation's gene values, (agents, genes). The first is number 1."""
        return self.settings.decode(self.generations[number - 1].chromosomes(self.settings))

    def newborn(self) -> np.ndarray:
        """Every chromosome that had to be evaluated."""
        first, *later = (generation.chromosomes(self.settings) for generation in self.generations)
        return np.concatenate([first, *(rows[-self.settings.offspring :] for rows in later)])

    def as_json(self) -> dict[str, Any]:
        return {
            "best_fitness": self.best_fitness,
            "best_subsystem": self.best.genes.subsystem,
            "disabled": self.generations[-1].disabled,
            "settings": self.settings.model_dump(mode="json"),
            "generations": [generation.summary() for generation in self.generations],
        }
