"""What an evolution can be told, and how it reads a chromosome. The defaults are the paper's."""

from abc import abstractmethod
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import AfterValidator, Field, ValidationError, field_serializer, model_validator

from ...snn.agent import Agent, AnyAgent, AnyGenome, Checked, Eye, Gene, Genome, Side
from ...snn.flow import FlowAgent, FlowGenome
from ...snn.fly.agent import FlyAgent, FlyGenome
from ...stimuli.errors import InputError
from ..backends import BACKENDS
from ..scoring import Rule

MAX_AGENTS = 10**7  # population × generations
_LENGTHS = {"fusion": 16, "dsn_weights": 4, "hybrid_weights": 6}
GENES = [name for name in Genome.model_fields for _ in range(_LENGTHS.get(name, 1))]
"""The name of each of the paper's 32 genes."""
FIXED = ("size", "persistence", "fusion_input", "eye")  # in the paper's agents, but not among their genes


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


class FlyRanges(Checked):
    lplc2_gains: Range = (0, 2)
    lplc2_threshold: Range = (0.5, 30)
    fused_gain: Range = (0, 0.5)
    fused_threshold: Range = (1, 16)
    learned_threshold: Range = (1, 16)
    integration: Range = (20, 200)
    switch: Range = (0.5, 3.5)


class FlowRanges(Checked):
    window: Range = (4, 36)
    persistence: Range = (1, 200)
    centre: Range = (4, 50)
    ceiling: Range = (1, 5)
    integration: Range = (1, 200)
    flow_threshold: Range = (0.2, 2.5)


class AnySettings(Checked):
    """The algorithm's, which are the same for every genome."""

    genome: ClassVar[type[AnyGenome]]
    if TYPE_CHECKING:
        ranges: Any

    backend: str = "fast"
    rule: Rule = "strict"
    seed: Annotated[int, Field(ge=0)] = 0
    generations: Annotated[int, Field(ge=1, le=100_000)] = 100  # the first is the random one
    population: Annotated[int, Field(ge=2, le=10_000)] = 60
    replaced: Annotated[float, Field(gt=0, lt=1)] = 0.2
    crossover: Chance = 0.75
    mutation: Chance = 0.1  # for each bit
    bits: Annotated[int, Field(ge=1, le=16)] = 10  # for each gene
    subsystem: str | None = None  # locks the switch
    disable_at: Annotated[int, Field(ge=2)] | None = None  # silences the commonest subsystem from then on

    @staticmethod
    def of(agent: AnyAgent | str | Path | None = None, **settings: Any) -> Any:
        """For the paper's genome, or else for that of `agent`, of which all but the genes is kept."""
        kept = None if agent is None else AnyAgent.load(agent)
        try:
            if isinstance(kept, FlyAgent):
                chosen = FlySettings(agent=kept, **settings)
            elif isinstance(kept, FlowAgent):
                chosen = FlowSettings.model_validate(settings | {"agent": kept, "backend": "rate"})
            else:
                chosen = Settings(**{name: getattr(kept, name) for name in FIXED if kept} | settings)
            chosen.like()  # an agent has limits of its own
        except ValidationError as error:
            fault = error.errors()[0]
            name, cause = ".".join(map(str, fault["loc"])), fault["msg"].removeprefix("Value error, ")
            cause = "this genome has no such setting" if fault["type"] == "extra_forbidden" else cause
            raise InputError(f"setting {name}: {cause}" if name else cause) from None
        return chosen

    @model_validator(mode="after")
    def _possible(self) -> Self:
        if self.backend not in BACKENDS:
            raise ValueError(f"{self.backend}: no such back end; choose {', '.join(BACKENDS)}")
        if self.population * self.generations > MAX_AGENTS:
            raise ValueError(f"population × generations can be at most {MAX_AGENTS:,}")
        if self.subsystem not in (None, *(names := self.genome.subsystems)):
            raise ValueError(f"setting subsystem: this genome has {', '.join(names)}, not {self.subsystem}")
        return self

    @property
    def offspring(self) -> int:
        """At least one agent is born in each generation, and the best one lives on."""
        return min(max(round(self.replaced * self.population), 1), self.population - 1)

    @property
    @abstractmethod
    def genes(self) -> list[str]:
        """The name of each, in the chromosome's order."""

    @property
    def length(self) -> int:
        """A chromosome's bits."""
        return len(self.genes) * self.bits

    def decode(self, chromosomes: np.ndarray) -> np.ndarray:
        """Bits (agents, length), the most significant first, as gene values (agents, genes)."""
        codes = chromosomes.reshape(len(chromosomes), -1, self.bits) @ 2 ** np.arange(self.bits)[::-1]
        low, high = np.array([getattr(self.ranges, name) for name in self.genes]).T
        values = np.minimum(low + (high - low) * codes / (2**self.bits - 1), high)
        if self.subsystem and self.genes[-1] == "switch":
            values[:, -1] = 1 + self.genome.subsystems.index(self.subsystem)
        return values

    @abstractmethod
    def agents(self, chromosomes: np.ndarray) -> list[Any]: ...

    def like(self) -> Any:
        """An agent that differs from all the others in its genes only."""
        return self.agents(np.zeros((1, self.length), bool))[0]


class Settings(AnySettings):
    """For the paper's genome."""

    genome: ClassVar[type[AnyGenome]] = Genome

    ranges: Ranges = Ranges()
    dummy_genes: Annotated[int, Field(ge=0, le=1000)] = 0  # carried after the LGMD's own three
    size: tuple[Side, Side] = (100, 80)  # this and the next three are passed on to every agent
    persistence: tuple[float, ...] = ()
    fusion_input: Literal["sigmoid", "mean"] = "sigmoid"
    eye: Eye = "uniform"

    @model_validator(mode="after")
    def _runs(self) -> Self:
        if self.fusion_input != "sigmoid" and self.backend != "rate":
            raise ValueError(f"fusion_input {self.fusion_input!r} runs on the rate back end only")
        return self

    @property
    def genes(self) -> list[str]:
        return GENES

    @property
    def length(self) -> int:
        return super().length + self.dummy_genes * self.bits

    def decode(self, chromosomes: np.ndarray) -> np.ndarray:
        dummies = GENES.index("hybrid_weights") * self.bits + np.arange(self.dummy_genes * self.bits)
        return super().decode(np.delete(chromosomes, dummies, axis=1))

    def agents(self, chromosomes: np.ndarray) -> list[Agent]:
        fixed = {name: getattr(self, name) for name in FIXED}
        return [Agent(genes=Genome.from_vector(values), **fixed) for values in self.decode(chromosomes)]


class Tuning(AnySettings):
    """For new genes in an agent that has learned weights, or is the baseline."""

    agent: Any

    @field_serializer("agent")
    def _kept(self, agent: AnyAgent) -> dict[str, Any]:
        return {name: value for name, value in agent.summary().items() if name != "genes"}

    @property
    def genes(self) -> list[str]:
        return [name for name, values in self.agent.genes for _ in np.ravel(values)]

    def agents(self, chromosomes: np.ndarray) -> list[Any]:
        values, names = self.decode(chromosomes), np.array(self.genes)
        columns = {
            name: values[:, names == name].reshape(-1, *np.shape(own)).tolist()
            for name, own in self.agent.genes
        }
        rows = zip(*columns.values(), strict=True)
        return [self.agent.with_genes(**dict(zip(columns, row, strict=True))) for row in rows]


class FlySettings(Tuning):
    genome: ClassVar[type[AnyGenome]] = FlyGenome
    ranges: FlyRanges = FlyRanges()


class FlowSettings(Tuning):
    genome: ClassVar[type[AnyGenome]] = FlowGenome
    ranges: FlowRanges = FlowRanges()
