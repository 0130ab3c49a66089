"""An evolution's folder: its record, a checkpoint for each generation, and its results."""

import csv
import platform
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from importlib.metadata import version
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

import numpy as np
from pydantic import Field, ValidationError

from ...snn.agent import Checked, Subsystem
from ...stimuli.errors import InputError
from ...stimuli.files import atomic, refuse_to_replace, write_json
from ...stimuli.source import naming
from .history import Evolution, Generation
from .judge import Judge
from .settings import Settings

RESULTS = ("best.json", "history.csv", "history.png", "genes.png")
PACKAGES = ("lobula", "numpy", "numba", "pymoo", "brian2", "nengo", "nengo-loihi")
Stored = TypeVar("Stored", bound=Checked)


class Seen(Checked):
    name: str
    sha256: str  # of the frames as the agents saw them
    contact_time: float | None


class Record(Checked):
    format: Literal[1] = 1
    settings: Settings
    clips: list[Seen]
    versions: dict[str, str]

    def changes(self, now: "Record") -> Iterator[str]:
        """What would make the rest of the history another evolution's. It may run longer, or move."""
        before, after = (_flat(record.settings) for record in (self, now))
        for name in before:
            if before[name] != after[name] and name != "generations":
                yield f"{name} was {before[name]} and is now {after[name]}"
        old, new = Counter(self.clips), Counter(now.clips)
        gone, come = ({clip.name: clip for clip in clips} for clips in (old - new, new - old))
        for name in gone | come:
            if name not in gone or name not in come:
                yield f"the clip {name} was {'added' if name in come else 'removed'}"
            elif gone[name].sha256 != come[name].sha256:
                yield f"the frames of {name} have changed"
            else:
                yield f"the label or contact time of {name} has changed"
        if self.versions.get("lobula") != now.versions["lobula"]:
            yield f"lobula was {self.versions.get('lobula')} and is now {now.versions['lobula']}"


class Checkpoint(Checked):
    format: Literal[1] = 1
    disabled: Subsystem | None
    agents: list[tuple[str, Annotated[float, Field(ge=0, le=100)], Subsystem]]  # chromosome in hex, fitness


class Folder:
    def __init__(self, path: Path, settings: Settings, resume: bool, overwrite: bool) -> None:
        """Refuses a folder that is in use, and writes nothing yet."""
        self.path, self.settings = path, settings
        self.record = path / "record.json"
        with naming(str(path), cause="cannot be written"):
            self.resumes = resume and self.record.exists()
            if self.record.exists() and not (resume or overwrite):
                raise InputError(
                    f"{path}: holds an evolution; pass --resume or --overwrite, or choose another --out"
                )
            refuse_to_replace(*self._files(), overwrite=overwrite or self.resumes)

    def start(self, names: Iterable[str], judge: Judge) -> list[Generation]:
        """The generations that are done already."""
        clips = zip(names, judge.digests, judge.contact_times, strict=True)
        record = Record(
            settings=self.settings,
            clips=[Seen(name=name, sha256=digest, contact_time=time) for name, digest, time in clips],
            versions={"python": platform.python_version()} | {name: version(name) for name in PACKAGES},
        )
        with naming(str(self.path), cause="cannot be written"):
            if not self.resumes:
                done = []
                for path in self._files():
                    path.unlink(missing_ok=True)
            elif changes := list(_read(Record, self.record).changes(record)):
                raise InputError(f"{self.path}: cannot resume, since {'; '.join(changes[:3])}")
            else:
                done = list(self._checkpoints())
            if len(done) > self.settings.generations:
                raise InputError(
                    f"{self.path}: has {len(done)} generations already, so ask for at least those"
                )
            write_json(self.record, record.model_dump(mode="json"))
        return done

    def keep(self, generation: Generation) -> None:
        hexes = (row.tobytes().hex() for row in generation.packed)
        agents = zip(hexes, generation.fitness.tolist(), generation.subsystems.tolist(), strict=True)
        with (
            naming(str(self.path), cause="cannot be written"),
            atomic(self._of(generation.number)) as scratch,
        ):
            scratch.write_text(
                Checkpoint(disabled=generation.disabled, agents=list(agents)).model_dump_json()
            )

    def finish(self, evolution: Evolution) -> None:
        from . import plots

        best, table, history, genes = (self.path / name for name in RESULTS)
        with naming(str(self.path), cause="cannot be written"):
            evolution.best.save(best)
            write_csv(table, [generation.summary() for generation in evolution.generations])
            plots.save(plots.histories({"": evolution}), history)
            plots.save(plots.gene_distributions(evolution, plots.own_genes(evolution.best)), genes)

    def _of(self, number: int) -> Path:
        return self.path / "checkpoints" / f"{number:06}.json"

    def _files(self) -> list[Path]:
        """The record is first: without it, what is left cannot be resumed by mistake."""
        checkpoints = self.path.glob(f"checkpoints/{'[0-9]' * 6}.json")
        return [self.record, *(self.path / name for name in RESULTS), *checkpoints]

    def _checkpoints(self) -> Iterator[Generation]:
        number = 1
        while (path := self._of(number)).exists():
            stored = _read(Checkpoint, path)
            with naming(str(path), ValueError, cause="is damaged"):
                hexes, fitness, subsystems = zip(*stored.agents, strict=True)
                packed = np.frombuffer(bytes.fromhex("".join(hexes)), np.uint8)
                packed = packed.reshape(self.settings.population, (self.settings.length + 7) // 8)
            yield Generation(number, packed, np.array(fitness), np.array(subsystems, "U6"), stored.disabled)
            number += 1


def write_csv(path: Path, rows: Sequence[Mapping[str, Any]]) -> None:
    with atomic(path) as scratch, scratch.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)


def _read(kind: type[Stored], path: Path) -> Stored:
    try:
        return kind.model_validate_json(path.read_bytes())
    except ValidationError as error:
        fault = error.errors()[0]
        cause = " ".join([*map(str, fault["loc"]), fault["msg"]])
        raise InputError(f"{path}: is damaged, or from another version of lobula ({cause})") from None


def _flat(settings: Settings) -> dict[str, Any]:
    flat = settings.model_dump()
    return {f"the range of {name}": limits for name, limits in flat.pop("ranges").items()} | flat
