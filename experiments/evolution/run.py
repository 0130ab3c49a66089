"""Running one evolution, or many."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any

from ...stimuli.sets import Labelled, read_set
from ...stimuli.source import Size
from .folder import Folder
from .genetic import generations, winner
from .history import Evolution
from .judge import Judge
from .settings import AnySettings
from .workers import spread_agents, spread_runs


def evolve(
    clips: str | Path | Sequence[Labelled],
    out: str | Path | None = None,
    *,
    resume: bool = False,
    overwrite: bool = False,
    scheduler: str | None = None,
    cores: int | None = None,
    progress: Callable[[dict[str, Any]], object] | None = None,
    source_fps: float | None = None,
    sensor: Size | None = None,
    **settings: Any,
) -> Evolution:
    """Evolve agents on a set, or on the folder that holds one. `settings` are the fields of `Settings`.

    The genome is the paper's, unless the setting `agent` names one whose genes are to be evolved anew.
    `out` gets a checkpoint each generation, and then the results. `progress` is given each new generation's
    row of the history. The work goes to a Dask `scheduler`, or else to `cores` local ones (all by default).
    """
    chosen = AnySettings.of(**settings)
    folder = None if out is None else Folder(Path(out), chosen, resume, overwrite)
    clips = read_set(clips) if isinstance(clips, str | Path) else clips
    judge, names = Judge.of(clips, chosen, source_fps, sensor), [clip.name for clip in clips]
    with spread_agents(judge, scheduler, cores) as fitness, ExitStack() as stack:
        history = stack.enter_context(folder.started(names, judge, fitness)) if folder else []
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
    runs = [AnySettings.of(**settings, seed=seed) for seed in seeds]
    return spread_runs(Judge.of(clips, runs[0]), _whole, runs, scheduler, cores) if runs else iter(())


def _whole(judge: Judge, settings: AnySettings) -> Evolution:
    history = list(generations(settings, judge))
    return Evolution(settings, history, winner(settings, judge, history[-1]))
