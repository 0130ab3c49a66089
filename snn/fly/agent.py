"""The fly's genome, and an agent that carries it together with its learned weights."""

from __future__ import annotations

import zlib
from collections.abc import Mapping
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, NamedTuple

import numpy as np
from pydantic import Field

from ..agent import AnyAgent, AnyGenome, Gene, Sensitivity
from . import lplc2
from .layers import HEADS, Layer, Stack

if TYPE_CHECKING:
    from ..detector import Detector
    from .rate import FlyRates

Positive = Annotated[Gene, Field(gt=0)]
Gain = Annotated[Gene, Field(ge=0)]


class FlyGenome(AnyGenome):
    subsystems: ClassVar[tuple[str, ...]] = ("lplc2", "fused", "learned")

    lplc2_gains: tuple[Gain, Gain, Gain]  # small, middling and large cells
    lplc2_threshold: Positive
    fused_gain: Gain  # of the LPLC2 cells' threat, added to the learned one
    fused_threshold: Positive
    learned_threshold: Positive
    integration: Annotated[Gene, Field(ge=1)]  # ms over which a threat is smoothed
    switch: Gene


class Output(NamedTuple):
    """A smoothed sum over last layers' cells: their weights by stack, and for an alarm its threshold."""

    weights: dict[str, np.ndarray]
    threshold: float | None = None


class FlyAgent(AnyAgent):
    format: Literal[2] = 2
    kind: Literal["fly"] = "fly"
    genes: FlyGenome
    sensitivity: Sensitivity = 1.0
    learned: Stack = Field(repr=False)

    size: ClassVar[tuple[int, int]] = (100, 80)  # pyright: ignore[reportIncompatibleVariableOverride]

    @property
    def stacks(self) -> dict[str, tuple[Layer, ...]]:
        return {"lplc2": lplc2.layers(), "learned": self.learned.layers}

    def outputs(self, whole: bool = False) -> dict[str, Output]:
        """By trace: each subsystem's threat, or unless `whole` the chosen one's; and that one's two sides."""
        genes = self.genes
        heads = {"lplc2": lplc2.head(genes.lplc2_gains), "learned": np.array(self.learned.head)}
        threats = {name: {name: head[0]} for name, head in heads.items()}
        threats["fused"] = {"lplc2": genes.fused_gain * heads["lplc2"][0], "learned": heads["learned"][0]}
        outputs = {
            name: Output(threats[name], getattr(genes, f"{name}_threshold") / self.sensitivity)
            for name in (genes.subsystems if whole else [genes.subsystem])
        }
        stack = "lplc2" if genes.subsystem == "lplc2" else "learned"
        return outputs | {
            name: Output({stack: row}) for name, row in zip(HEADS[1:], heads[stack][1:], strict=True)
        }

    def detector(self, whole: bool = False) -> Detector:
        from .circuit import detector

        return detector(self, whole)

    def rate_model(self, whole: bool = False) -> FlyRates:
        from .rate import FlyRates

        return FlyRates(self, whole)

    def sides(self, traces: Mapping[str, np.ndarray]) -> np.ndarray:
        left, right = traces["leftward"], traces["rightward"]
        return np.where(np.maximum(left, right) <= 0, "centre", np.where(left > right, "left", "right"))

    def summary(self) -> dict[str, Any]:
        digest = zlib.crc32(self.learned.model_dump_json().encode())
        return self.model_dump(mode="json", exclude={"learned"}) | {"learned": f"{digest:08x}"}
