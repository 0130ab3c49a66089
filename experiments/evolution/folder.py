"""An evolution's folder: its record, a checkpoint for each generation, and its results."""

import platform
from collections import Counter
from collections.abc import Generator, Iterable, Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

import numpy as np
from pydantic import Field, ValidationError

from ...snn.agent import Checked
from ...stimuli.errors import InputError
from ...stimuli.files import atomic, locked, refuse_to_replace, together, write_csv, write_json, writing
from ...stimuli.source import naming
from .genetic import Fitness
from .history import Evolution, Generation
from .judge import Judge
from .settings import AnySettings

RESULTS = ("best.json", "history.csv", "history.png", "genes.png")
PACKAGES = ("lobula", "numpy", "numba", "pymoo", "brian2", "nengo", "nengo-loihi")
Stored = TypeVar("Stored", bound=Checked)


class Seen(Checked):
    name: str
    sha256: str  # of the frames as the agents saw them
    contact_time: float | None


class Record(Checked):
    format: Literal[1] = 1
    settings: dict[str, Any]
    clips: list[Seen]
    versions: dict[str, str]

    def changes(self, now: "Record") -> Iterator[str]:
        """What would make the rest of the history another evolution's. It may run longer, or move."""
        before, after = (_flat(record.settings) for record in (self, now))
        if before.get("agent") != after.get("agent"):
            yield "the agent is of another kind, or has other weights"
            return
        for name in after:
            if before.get(name) != after[name] and name != "generations":
                yield f"{name} was {before.get(name)} and is now {after[name]}"
        old, new = Counter(self.clips), Counter(now.clips)
        gone, come = ({clip.name: clip for clip in clips} for clips in (old - new, new - old))
        for name in gone | come:
            if name not in gone or name not in come:
                yield f"the clip {name} was {'added' if name in come else 'removed'}"
            elif gone[name].sha256 != come[name].sha256:
                yield f"the frames of {name} have changed"
            else:
                yield f"the label or contact time of {name} has changed"


class Checkpoint(Checked):
    format: Literal[1] = 1
    disabled: str | None
    agents: list[tuple[str, Annotated[float, Field(ge=0, le=100)], str]]  # chromosome in hex, fitness


class Folder:
    def __init__(self, path: Path, settings: AnySettings, resume: bool, overwrite: bool) -> None:
        """Refuses a folder that is in use, and writes nothing yet."""
        self.path, self.settings, self._resume, self._overwrite = path, settings, resume, overwrite
        self.record = path / "record.json"
        self._resumes()

    @contextmanager
    def started(self, names: Iterable[str], judge: Judge, fitness: Fitness) -> Generator[list[Generation]]:
        """Gives the generations that are done already, and keeps other runs out."""
        clips = zip(names, judge.digests, judge.contact_times, strict=True)
        record = Record(
            settings=self.settings.model_dump(mode="json"),
            clips=[Seen(name=name, sha256=digest, contact_time=time) for name, digest, time in clips],
            versions={"python": platform.python_version()} | {name: version(name) for name in PACKAGES},
        )
        with writing(self.path):
            self._of(1).parent.mkdir(parents=True, exist_ok=True)
        with locked(self._of(1).parent):
            with writing(self.path):
                if self._resumes():  # asked again, since another run may have been here meanwhile
                    done = self._resumed(record, fitness)
                else:
                    done = []
                    for path in filter(Path.exists, self._files()):
                        if path.name in RESULTS:
                            path.replace(self._replaced(path.name))
                        else:
                            path.unlink()
                write_json(self.record, record.model_dump(mode="json"))
            yield done

    def keep(self, generation: Generation) -> None:
        hexes = (row.tobytes().hex() for row in generation.packed)
        agents = zip(hexes, generation.fitness.tolist(), generation.subsystems.tolist(), strict=True)
        with writing(self.path), atomic(self._of(generation.number)) as scratch:
            scratch.write_text(
                Checkpoint(disabled=generation.disabled, agents=list(agents)).model_dump_json()
            )

    def finish(self, evolution: Evolution) -> None:
        from . import plots

        with together(self.path, *RESULTS[::-1], overwrite=True) as scratch:
            best, table, history, genes = (scratch / name for name in RESULTS)
            evolution.best.save(best)
            write_csv(table, [generation.summary() for generation in evolution.generations])
            plots.save(plots.histories({"": evolution}), history)
            plots.save(plots.gene_distributions(evolution, plots.own_genes(evolution)), genes)
        for name in RESULTS:
            self._replaced(name).unlink(missing_ok=True)

    def _replaced(self, name: str) -> Path:
        """Where an overwritten result waits until the new evolution has finished."""
        return self.path / f"replaced-{name}"

    def _resumes(self) -> bool:
        with writing(self.path):
            resumes = self._resume and self.record.exists()
            if self.record.exists() and not (self._resume or self._overwrite):
                raise InputError(
                    f"{self.path}: holds an evolution; pass --resume or --overwrite, or choose another --out"
                )
            refuse_to_replace(*self._files(), overwrite=self._overwrite or resumes)
        return resumes

    def _resumed(self, record: Record, fitness: Fitness) -> list[Generation]:
        stored = _read(Record, self.record)
        if changes := list(stored.changes(record)):
            raise InputError(f"{self.path}: cannot resume, since {'; '.join(changes[:3])}")
        done = list(self._checkpoints())
        if len(done) > self.settings.generations:
            raise InputError(f"{self.path}: has {len(done)} generations already, so ask for at least those")
        if done and (was := stored.versions.get("lobula")) != record.versions["lobula"]:
            last = done[-1]
            again = fitness(self.settings.agents(last.chromosomes(self.settings)))
            if ((again != last.fitness) & (last.subsystems != last.disabled)).any():
                raise InputError(
                    f"{self.path}: cannot resume, since lobula {was} gave its agents other fitness"
                )
        return done

    def _of(self, number: int) -> Path:
        return self.path / "checkpoints" / f"{number:06}.json"

    def _files(self) -> list[Path]:
        """The record is first: without it, what is left cannot be resumed by mistake."""
        checkpoints = self.path.glob(f"checkpoints/{'[0-9]' * 6}.json")
        return [self.record, *(self.path / name for name in RESULTS), *checkpoints]

    def _checkpoints(self) -> Iterator[Generation]:
        number, rivals = 1, self.settings.genome.subsystems
        while (path := self._of(number)).exists():
            stored = _read(Checkpoint, path)
            with naming(str(path), ValueError, cause="is damaged"):
                hexes, fitness, subsystems = zip(*stored.agents, strict=True)
                packed = np.frombuffer(bytes.fromhex("".join(hexes)), np.uint8)
                packed = packed.reshape(self.settings.population, (self.settings.length + 7) // 8)
                if unknown := {*subsystems, stored.disabled}.difference(rivals, [None]):
                    raise ValueError(f"no subsystem is called {unknown.pop()}")
            yield Generation(number, packed, np.array(fitness), np.array(subsystems), stored.disabled, rivals)
            number += 1


def _read(kind: type[Stored], path: Path) -> Stored:
    try:
        return kind.model_validate_json(path.read_bytes())
    except ValidationError as error:
        fault = error.errors()[0]
        cause = " ".join([*map(str, fault["loc"]), fault["msg"]])
        raise InputError(f"{path}: is damaged, or from another version of lobula ({cause})") from None


def _flat(settings: dict[str, Any]) -> dict[str, Any]:
    flat = dict(settings)
    ranges = flat.pop("ranges") if isinstance(flat.get("ranges"), dict) else {}
    return {f"the range of {name}": limits for name, limits in ranges.items()} | flat
