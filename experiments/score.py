"""One agent over a labelled set."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from queue import SimpleQueue
from threading import Event
from typing import Any

import numpy as np

from ..snn.agent import FPS, Agent
from ..snn.cores import usable_cores
from ..stimuli.sets import Labelled, load, read_set
from .backends import THREADED
from .outputs import Progress, quiet
from .scoring import Outcome, Rule, Score, correct
from .stream import Stream, pieces


def score(
    clips: str | Path | Sequence[Labelled],
    agent: Agent | str | Path = "paper",
    backend: str = "fast",
    rule: Rule = "strict",
    fps: float | None = None,
    progress: Progress | None = None,
    *,
    cores: int | None = None,
) -> Score:
    """Hits, false alarms and lead times on a set, or on the folder that holds one. Each core takes a clip."""
    progress, agent = progress or quiet, Agent.load(agent)
    clips = read_set(clips) if isinstance(clips, str | Path) else clips
    correct([False], FPS, None, rule)  # refuses an unknown rule now
    cores = usable_cores(cores)
    workers = max(1, min(cores, len(clips))) if backend in THREADED else 1
    options: dict[str, Any] = {"threads": 1} if backend in THREADED and backend != "rate" else {}
    idle, stopping, outcomes = SimpleQueue[Stream](), Event(), []

    def outcome(label: Labelled) -> Outcome | None:
        stream, alarms = idle.get(), []
        try:
            stream.reset()
            for frames, last in pieces(load(label, agent.size, FPS, fps), stream.streams):
                if stopping.is_set():
                    return None
                alarms.append(stream.feed(frames, last).alarm)
        finally:
            idle.put(stream)
        return Outcome.of(label, np.concatenate(alarms), FPS, rule)

    with ExitStack() as stack:
        progress(f"building {backend}", 0, None)
        for _ in range(workers):
            idle.put(stack.enter_context(Stream(agent, backend, False, (), **options)))
        threads = ThreadPoolExecutor(workers)
        stack.callback(threads.shutdown, cancel_futures=True)
        stack.callback(stopping.set)  # so that an error or Ctrl-C does not wait for a long clip
        for done in (threads.map if workers > 1 else map)(outcome, clips):
            outcomes.append(done)
            progress(f"clips on {backend}", len(outcomes), len(clips))
    return Score(tuple(outcomes), rule)
