"""Agents: Yue and Rind's 32 genes, the settings that evolution leaves alone, and the file that holds them."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Annotated, Literal, get_args

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from ..stimuli.errors import InputError
from ..stimuli.files import write_json

Subsystem = Literal["lgmd", "hybrid", "dsn"]
SUBSYSTEMS: tuple[Subsystem, ...] = get_args(Subsystem)
Eye = Literal["uniform", "foveated"]
DIRECTIONS = ("left", "right", "up", "down")
FPS = 25.0
BUILT_IN = Path(__file__).parent / "agents"

Gene = Annotated[float, Field(strict=True, ge=-1000, le=1000)]
Four = Annotated[tuple[Gene, ...], Field(min_length=4, max_length=4)]
Side = Annotated[int, Field(ge=16, le=1024)]


class Checked(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)


class Genome(Checked):
    """The genes in the order of the paper's chromosome."""

    fusion: Annotated[tuple[Four, ...], Field(min_length=4, max_length=4)]  # W in (14), a row a cell
    dsn_weights: Four
    dsn_threshold: Gene  # T_sp
    inhibition_weight: Annotated[Gene, Field(ge=0)]  # W_I in (3)
    lgmd_threshold: Gene  # T_s
    ffi_threshold: Gene  # T_FFI
    hybrid_weights: Annotated[tuple[Gene, ...], Field(min_length=6, max_length=6)]  # LGMD, 4 fusion cells, κ
    hybrid_threshold: Gene
    switch: Gene

    @property
    def subsystem(self) -> Subsystem:
        """The one that the switch gene lets raise the alarm."""
        return SUBSYSTEMS[(self.switch >= 1.5) + (self.switch >= 2.5)]

    def vector(self) -> np.ndarray:
        return np.concatenate([np.ravel(genes) for _, genes in self])

    @classmethod
    def from_vector(cls, vector: np.ndarray) -> Genome:
        genes = np.split(np.asarray(vector, float), np.cumsum([16, 4, 1, 1, 1, 1, 6, 1]))
        genes[0] = genes[0].reshape(4, 4)
        values = (gene.squeeze().tolist() for gene in genes)
        return cls.model_validate(dict(zip(cls.model_fields, values, strict=True)))


class Agent(Checked):
    format: Literal[1] = 1
    genes: Genome
    size: tuple[Side, Side] = (100, 80)  # width, height
    persistence: Annotated[tuple[Annotated[float, Field(ge=0, lt=1)], ...], Field(max_length=16)] = ()  # p_i
    fusion_input: Literal["sigmoid", "mean"] = "sigmoid"  # u, or U / n_cell, in (13)
    eye: Eye = "uniform"  # a ganglion cell a pixel, or Wei and Yang's mosaic

    def with_genes(self, **genes: object) -> Agent:
        return self.model_copy(update={"genes": Genome.model_validate(self.genes.model_dump() | genes)})

    def save(self, path: str | Path) -> None:
        write_json(Path(path), self.model_dump())

    @classmethod
    def load(cls, source: Agent | str | Path) -> Agent:
        """An agent from its file, or a built-in one by name."""
        if isinstance(source, Agent):
            return source
        built_in = {path.stem: path for path in sorted(BUILT_IN.glob("*.json"))}
        path = built_in.get(source, Path(source)) if isinstance(source, str) else source
        if not path.is_file():
            raise InputError(f"{source}: no such agent file; the built-in agents are {', '.join(built_in)}")
        if path.stat().st_size > 1 << 20:
            raise InputError(f"{source}: too large for an agent file, which is at most 1 MB")
        try:
            return cls.model_validate(json.loads(path.read_bytes()))
        except ValidationError as error:
            faults = (f"{'.'.join(map(str, e['loc'])) or 'agent'}: {e['msg']}" for e in error.errors()[:3])
            raise InputError(f"{source}: not a valid agent ({'; '.join(faults)})") from None
        except (ValueError, RecursionError) as error:
            raise InputError(f"{source}: an agent file is JSON, and this is not ({error})") from None
