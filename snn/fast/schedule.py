"""The order of a window's work: what can run side by side, and what must wait."""

import math
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator

import numpy as np

from ..circuit import Pool, Projection, upstream
from .layout import Grid
from .tables import CELLS, DELIVER, JOB, LIST, ROWS, STAGE, TASK

TASK_BLOCKS = 64  # few enough to share work evenly, and to keep what a task reads in the cache

Job = tuple[int, int, int, int, int, int]


def schedule(
    names: list[str],
    projections: list[Projection],
    grids: dict[str, Grid],
    window: int,
    scattered: Collection[Projection],
    listed: Collection[str],
    threads: int,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Jobs, tasks and stages. A population runs a whole window at once, after all that it depends on."""
    index = {name: n for n, name in enumerate(grids)}

    def deliver(name: str, step: int, last_step: int) -> list[Job]:
        return (
            [(index[name], DELIVER, 0, 0, step, last_step)] if any(p.post == name for p in scattered) else []
        )

    def share(name: str, kind: int, band: int, bands: int, step: int, last_step: int) -> list[Job]:
        parts = grids[name].blocks if kind == CELLS else grids[name].shape[1]
        first, last = (round(parts * _border(n / bands, threads)) for n in (band, band + 1))
        return [(index[name], kind, first, last, step, last_step)] if last > first else []

    def update(name: str, *part: int) -> list[Job]:
        return share(name, ROWS if grids[name].depth else CELLS, *part)

    def list_spikes(name: str, *part: int) -> list[Job]:
        """Stacked rows list their own."""
        return share(name, LIST, *part) if name in listed and not grids[name].depth else []

    def in_turns(loop: list[str]) -> Iterator[Job]:
        """Populations that feed back on each other can only run as far as their shortest delay."""
        turn = min(p.delay for p in projections if p.pre in loop and p.post in loop)
        stepwise = {p.post for p in scattered if p.pre in loop}
        yield from (job for name in loop if name not in stepwise for job in deliver(name, 0, window))
        for step in range(0, window, turn):
            for name in loop:
                yield from deliver(name, step, min(step + turn, window)) if name in stepwise else ()
                yield from update(name, 0, 1, step, min(step + turn, window))
                yield from list_spikes(name, 0, 1, step, min(step + turn, window))

    def blocks(level: Iterable[str]) -> int:
        return sum(grids[name].blocks * grids[name].sheets for name in level)

    levels = _levels(names, projections)
    stages: list[list[list[Job]]] = []
    for plain, loops in levels:
        bands = -(-blocks(plain) // TASK_BLOCKS)
        updates = [[job for name in plain for job in update(name, n, bands, 0, window)] for n in range(bands)]
        stages += (
            [deliver(name, 0, window) for name in plain],
            [list(in_turns(loop)) for loop in loops] + updates,
            [[job for name in plain for job in list_spikes(name, n, bands, 0, window)] for n in range(bands)],
        )
    stages = [tasks for stage in stages if (tasks := list(filter(None, stage)))]

    # Stages too small to share become one last task. If it reads nothing but counts, which are never
    # overwritten, the other threads need not wait for it to start on the next window.
    tail: list[Job] = []
    while len(stages) > 1 and len(stages[-1]) == 1:
        tail = stages.pop()[0] + tail
    last = {job[0] for job in tail}
    detached = bool(tail) and last.isdisjoint(job[0] for task in stages[0] for job in task)
    detached &= all(isinstance(p.synapses, Pool) for p in projections if index[p.post] in last)

    jobs: list[Job] = []
    tasks, rows = [], []
    for stage in [*stages, [tail]] if tail else stages:
        rows.append((len(tasks), len(tasks) + len(stage), len(tasks) or -detached))
        for task in stage:
            tasks.append((len(jobs), len(jobs) + len(task)))
            jobs += task
    return np.array(jobs, JOB), np.array(tasks, TASK), np.array(rows, STAGE)


def _border(share: float, threads: int) -> float:
    """Bands are narrowest where two threads are likely to meet, and one has to wait for the other."""
    turn = math.pi * threads
    return share + 0.7 * math.sin(turn * share) / turn if threads % 2 == 0 else share


def _levels(names: list[str], projections: list[Projection]) -> list[tuple[list[str], list[list[str]]]]:
    """By depth in the graph: the populations that are in no loop, and the loops."""
    sources = {
        name: upstream((p.pre for p in projections if p.post == name), projections).intersection(names)
        for name in names
    }
    depth: dict[str, int] = {}
    levels: dict[int, tuple[list[str], list[list[str]]]] = defaultdict(lambda: ([], []))
    for name in sorted(sources, key=lambda name: len(sources[name] | {name})):
        loop = [other for other in sources if other in sources[name] and name in sources[other]]
        depth[name] = 1 + max((depth[other] for other in sources[name].difference(loop)), default=0)
        plain, loops = levels[depth[name]]
        if not loop:
            plain.append(name)
        elif loop not in loops:
            loops.append(loop)
    return [levels[level] for level in sorted(levels)]
