"""The order of a window's work: what can run side by side, and what must wait."""

from collections import defaultdict
from collections.abc import Collection, Iterator

import numpy as np

from ..circuit import Projection, upstream
from .layout import Grid
from .tables import JOB, TASK

TASK_BLOCKS = 32  # few enough to share work evenly, and to keep what a task reads in the cache

Job = tuple[int, int, int, int, int, int]


def schedule(
    names: list[str],
    projections: list[Projection],
    grids: dict[str, Grid],
    window: int,
    with_inbox: Collection[str],
) -> tuple[np.ndarray, np.ndarray]:
    """Jobs, and tasks of jobs. A population runs a whole window at once, after all that it depends on."""
    index = {name: n for n, name in enumerate(grids)}

    def deliver(name: str, step: int, last_step: int) -> list[Job]:
        return [(index[name], 1, 0, 0, step, last_step)] if name in with_inbox else []

    def update(name: str, band: int, bands: int, step: int, last_step: int) -> list[Job]:
        first, last = (grids[name].blocks * n // bands for n in (band, band + 1))
        return [(index[name], 0, first, last, step, last_step)] if last > first else []

    def in_turns(loop: list[str]) -> Iterator[Job]:
        """Populations that feed back on each other can only run as far as their shortest delay."""
        turn = min(p.delay for p in projections if p.pre in loop and p.post in loop)
        for step in range(0, window, turn):
            for name in loop:
                yield from deliver(name, step, min(step + turn, window))
                yield from update(name, 0, 1, step, min(step + turn, window))

    jobs: list[Job] = []
    tasks = []
    for plain, loops in _levels(names, projections):
        bands = -(-sum(grids[name].blocks * grids[name].shape[0] for name in plain) // TASK_BLOCKS)
        deliveries = [deliver(name, 0, window) for name in plain]
        updates = [[job for name in plain for job in update(name, n, bands, 0, window)] for n in range(bands)]
        for stage in (deliveries, [list(in_turns(loop)) for loop in loops] + updates):
            after = len(tasks)
            for task in filter(None, stage):
                tasks.append((len(jobs), len(jobs) + len(task), after))
                jobs += task
    return np.array(jobs, JOB), np.array(tasks, TASK)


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
