"""Agents and their files: what every kind offers, and the kind with Yue and Rind's 32 genes."""

from __future__ import annotations

import json
import os
from abc import abstractmethod
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal, Protocol, Self, get_args

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from ..stimuli.errors import InputError
from ..stimuli.files import read_at_most, write_json

if TYPE_CHECKING:
    from .detector import Detector

Subsystem = Literal["lgmd", "hybrid", "dsn"]
SUBSYSTEMS: tuple[Subsystem, ...] = get_args(Subsystem)
Eye = Literal["uniform", "foveated"]
DIRECTIONS = ("left", "right", "up", "down")
FPS = 25.0
FRAME = round(1000 / FPS)  # ms, and so steps
BUILT_IN = Path(__file__).parent / "agents"

Gene = Annotated[float, Field(strict=True, ge=-1000, le=1000)]
Four = Annotated[tuple[Gene, ...], Field(min_length=4, max_length=4)]
Side = Annotated[int, Field(ge=16, le=1024)]
Sensitivity = Annotated[float, Field(ge=0.1, le=10)]  # divides an agent's thresholds


class Checked(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Rates(Protocol):
    def run(self, frames: np.ndarray) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray]]:
        """Traces and each subsystem's alarms, a value a frame, for a clip's next frames."""
        ...


class AnyGenome(Checked):
    """Genes in the order of their chromosome, of which the last is the `switch` among three subsystems."""

    subsystems: ClassVar[tuple[str, ...]]

    @property
    def subsystem(self) -> Any:
        """The one that the switch gene lets raise the alarm."""
        switch = dict(self)["switch"]
        return self.subsystems[(switch >= 1.5) + (switch >= 2.5)]

    def vector(self) -> np.ndarray:
        return np.concatenate([np.ravel(genes) for _, genes in self])


class AnyAgent(Checked):
    if TYPE_CHECKING:
        genes: Any
        size: Any  # of its eye, as (width, height)

    @abstractmethod
    def detector(self, whole: bool = False) -> Detector:
        """Its circuit; unless `whole`, without the subsystems that the switch leaves unused."""

    @abstractmethod
    def rate_model(self, whole: bool = False) -> Rates: ...

    def sides(self, traces: Mapping[str, np.ndarray]) -> np.ndarray | None:
        """For each frame, whether a threat would be "left", "centre" or "right"; None if it cannot tell."""
        return None

    def with_sensitivity(self, sensitivity: float) -> Self:
        if "sensitivity" not in type(self).model_fields:
            raise InputError("sensitivity: the paper's agents have none; change their thresholds instead")
        try:
            return self.model_validate(dict(self) | {"sensitivity": sensitivity})
        except ValidationError as error:
            raise InputError(_faults(error)) from None

    def with_genes(self, **genes: object) -> Self:
        return self.model_copy(update={"genes": self.genes.model_validate(self.genes.model_dump() | genes)})

    def summary(self) -> dict[str, Any]:
        """For reports: its file's contents, with a checksum in place of any learned weights."""
        return self.model_dump(mode="json")

    def save(self, path: str | Path) -> None:
        write_json(Path(path), self.model_dump())

    @staticmethod
    def load(
        source: AnyAgent | str | Path | None = None, events: bool = False, sensitivity: float | None = None
    ) -> Any:
        """An agent of any kind from its file, or a built-in one by name; else the default for the input."""
        source = ("events" if events else "fly") if source is None else source
        agent = source if isinstance(source, AnyAgent) else _read(source)
        return agent if sensitivity is None else agent.with_sensitivity(sensitivity)


class Genome(AnyGenome):
    """The paper's."""

    subsystems: ClassVar[tuple[str, ...]] = SUBSYSTEMS

    fusion: Annotated[tuple[Four, ...], Field(min_length=4, max_length=4)]  # W in (14), a row a cell
    dsn_weights: Four
    dsn_threshold: Gene  # T_sp
    inhibition_weight: Annotated[Gene, Field(ge=0)]  # W_I in (3)
    lgmd_threshold: Gene  # T_s
    ffi_threshold: Gene  # T_FFI
    hybrid_weights: Annotated[tuple[Gene, ...], Field(min_length=6, max_length=6)]  # LGMD, 4 fusion cells, κ
    hybrid_threshold: Gene
    switch: Gene

    @classmethod
    def from_vector(cls, vector: np.ndarray) -> Genome:
        genes = np.split(np.asarray(vector, float), np.cumsum([16, 4, 1, 1, 1, 1, 6, 1]))
        genes[0] = genes[0].reshape(4, 4)
        values = (gene.squeeze().tolist() for gene in genes)
        return cls.model_validate(dict(zip(cls.model_fields, values, strict=True)))


class Agent(AnyAgent):
    """The paper's genes, and the settings that evolution leaves alone."""

    format: Literal[1] = 1
    genes: Genome
    size: tuple[Side, Side] = (100, 80)  # width, height
    persistence: Annotated[tuple[Annotated[float, Field(ge=0, lt=1)], ...], Field(max_length=16)] = ()  # p_i
    fusion_input: Literal["sigmoid", "mean"] = "sigmoid"  # u, or U / n_cell, in (13)
    eye: Eye = "uniform"  # a ganglion cell a pixel, or Wei and Yang's mosaic

    def detector(self, whole: bool = False) -> Detector:
        from .yue_rind import detector

        return detector(self) if whole else detector(self).only(self.genes.subsystem, "lgmd", "ffi")

    def rate_model(self, whole: bool = False) -> Rates:
        from .rate import RateModel

        return RateModel(self, whole)


def _read(source: str | Path) -> AnyAgent:
    built_in = {path.stem: path for path in sorted(BUILT_IN.glob("*.json"))}
    path = built_in.get(source, Path(source)) if isinstance(source, str) else source
    if not os.path.exists(path):  # noqa: PTH110  (Path.exists raises on a name that is too long)
        raise InputError(f"{source}: no such agent file; the built-in agents are {', '.join(built_in)}")
    content = read_at_most(path, 1, "an agent file")
    try:
        fields = json.loads(content)
    except (ValueError, RecursionError) as error:
        raise InputError(f"{source}: an agent file is JSON, and this is not ({error})") from None
    try:
        return _kind(fields).model_validate(fields)
    except ValidationError as error:
        raise InputError(f"{source}: not a valid agent ({_faults(error)})") from None


def _kind(fields: object) -> type[AnyAgent]:
    match fields:
        case {"kind": "flow"}:
            from .flow import FlowAgent

            return FlowAgent
        case {"kind": _}:
            from .fly.agent import FlyAgent

            return FlyAgent
    return Agent


def _faults(error: ValidationError) -> str:
    return "; ".join(f"{'.'.join(map(str, e['loc'])) or 'agent'}: {e['msg']}" for e in error.errors()[:3])
