"""What an evolution can be told, and how it reads a chromosome. The defaults are the paper's."""

from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import AfterValidator, Field, ValidationError, model_validator

from ...snn.agent import SUBSYSTEMS, Agent, Checked, Eye, Gene, Genome, Side, Subsystem
from ...stimuli.errors import InputError
from ..backends import BACKENDS
from ..scoring import Rule

MAX_AGENTS = 10**7  # population × generations
_LENGTHS = {"fusion": 16, "dsn_weights": 4, "hybrid_weights": 6}
GENES = [name for name in Genome.model_fields for _ in range(_LENGTHS.get(name, 1))]
"""The name of each of the 32 genes."""


def _rising(limits: tuple[float, float]) -> tuple[float, float]:
    if limits[0] > limits[1]:
        raise ValueError("the low end must come first")
    return limits


Range = Annotated[tuple[Gene, Gene], AfterValidator(_rising)]
Chance = Annotated[float, Field(ge=0, le=1)]


class Ranges(Checked):
    """The lowest and highest value of each gene. Equal ends hold a gene still."""

    fusion: Range = (-1, 1)
    dsn_weights: Range = (-1, 1)
    dsn_threshold: Range = (0, 10)
    inhibition_weight: Range = (0.5, 2)
    lgmd_threshold: Range = (0.5, 1)
    ffi_threshold: Range = (1, 30)
    hybrid_weights: Range = (0, 1)
    hybrid_threshold: Range = (0, 4)
    switch: Range = (0.5, 3.5)


class Settings(Checked):
    backend: str = "fast"
    rule: Rule = "strict"
    seed: Annotated[int, Field(ge=0)] = 0
    generations: Annotated[int, Field(ge=1, le=100_000)] = 100  # the first is the random one
    population: Annotated[int, Field(ge=2, le=10_000)] = 60
    replaced: Annotated[float, Field(gt=0, lt=1)] = 0.2
    crossover: Chance = 0.75
    mutation: Chance = 0.1  # for each bit
    bits: Annotated[int, Field(ge=1, le=16)] = 10  # for each gene
    ranges: Ranges = Ranges()
    subsystem: Subsystem | None = None  # locks the switch
    dummy_genes: Annotated[int, Field(ge=0, le=1000)] = 0  # carried after the LGMD's own three
    disable_at: Annotated[int, Field(ge=2)] | None = None  # silences the commonest subsystem from then on
    size: tuple[Side, Side] = (100, 80)  # this and the next three are passed on to every agent
    persistence: tuple[float, ...] = ()
    fusion_input: Literal["sigmoid", "mean"] = "sigmoid"
    eye: Eye = "uniform"

    @classmethod
    def of(cls, **settings: Any) -> Self:
        try:
            chosen = cls(**settings)
            chosen.agents(np.zeros((1, chosen.length), bool))  # an agent has limits of its own
        except ValidationError as error:
            fault = error.errors()[0]
            name, cause = ".".join(map(str, fault["loc"])), fault["msg"].removeprefix("Value error, ")
            raise InputError(f"setting {name}: {cause}" if name else cause) from None
        return chosen

    @model_validator(mode="after")
    def _possible(self) -> Self:
        if self.backend not in BACKENDS:
            raise ValueError(f"{self.backend}: no such back end; choose {', '.join(BACKENDS)}")
        if self.population * self.generations > MAX_AGENTS:
            raise ValueError(f"population × generations can be at most {MAX_AGENTS:,}")
        if self.fusion_input != "sigmoid" and self.backend != "rate":
            raise ValueError(f"fusion_input {self.fusion_input!r} runs on the rate back end only")
        return self

    @property
    def offspring(self) -> int:
        """At least one agent is born in each generation, and the best one lives on."""
        return min(max(round(self.replaced * self.population), 1), self.population - 1)

    @property
    def length(self) -> int:
        """A chromosome's bits."""
        return (len(GENES) + self.dummy_genes) * self.bits

    def decode(self, chromosomes: np.ndarray) -> np.ndarray:
        """Bits (agents, length), the most significant first, as gene values (agents, 32)."""
        codes = chromosomes.reshape(len(chromosomes), -1, self.bits) @ 2 ** np.arange(self.bits)[::-1]
        codes = np.delete(codes, GENES.index("hybrid_weights") + np.arange(self.dummy_genes), axis=1)
        low, high = np.array([getattr(self.ranges, name) for name in GENES]).T
        values = np.minimum(low + (high - low) * codes / (2**self.bits - 1), high)
        if self.subsystem:
            values[:, -1] = 1 + SUBSYSTEMS.index(self.subsystem)
        return values

    def agents(self, chromosomes: np.ndarray) -> list[Agent]:
        fixed = {name: getattr(self, name) for name in ("size", "persistence", "fusion_input", "eye")}
        return [Agent(genes=Genome.from_vector(values), **fixed) for values in self.decode(chromosomes)]
