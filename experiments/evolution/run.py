"""Running one evolution, or many."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from ...stimuli.sets import Labelled
from .folder import Folder
from .genetic import generations, winner
from .history import Evolution
from .judge import Judge
from .settings import Settings
from .workers import spread_agents, spread_runs


def evolve(
    clips: Sequence[Labelled],
    out: str | Path | None = None,
    *,
    resume: bool = False,
    overwrite: bool = False,
    scheduler: str | None = None,
    cores: int | None = None,
    progress: Callable[[dict[str, Any]], object] | None = None,
    source_fps: float | None = None,
    **settings: Any,
) -> Evolution:
    """Evolve agents on labelled clips. `settings` are the fields of `Settings`.

    `out` gets a checkpoint each generation, and then the results. `progress` is given each new generation's
    row of the history. The work goes to a Dask `scheduler`, or else to `cores` local ones (all by default).
    """
    chosen = Settings.of(**settings)
    folder = None if out is None else Folder(Path(out), chosen, resume, overwrite)
    judge = Judge.of(clips, chosen, source_fps)
    with spread_agents(judge, scheduler, cores) as fitness:
        history = folder.start((clip.name for clip in clips), judge) if folder else []
        for generation in generations(chosen, fitness, history[-1] if history else None):
            history.append(generation)
            if folder:
                folder.keep(generation)
            if progress:
                progress(generation.summary())
        evolution = Evolution(chosen, history, winner(chosen, fitness, history[-1]))
    if folder:
        folder.finish(evolution)
    return evolution


def evolve_many(
    clips: Sequence[Labelled],
    seeds: Iterable[int],
    *,
    scheduler: str | None = None,
    cores: int | None = None,
    **settings: Any,
) -> Iterator[Evolution]:
    """An evolution for each seed, in order and in memory. Each runs whole on one worker."""
    runs = [Settings.of(**settings, seed=seed) for seed in seeds]
    return spread_runs(Judge.of(clips, runs[0]), _whole, runs, scheduler, cores) if runs else iter(())


def _whole(judge: Judge, settings: Settings) -> Evolution:
    history = list(generations(settings, judge))
    return Evolution(settings, history, winner(settings, judge, history[-1]))
