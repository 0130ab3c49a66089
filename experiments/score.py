"""One agent over a labelled set."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from queue import SimpleQueue
from threading import Event

import numpy as np

from ..snn.agent import FPS, AnyAgent
from ..snn.cores import usable_cores
from ..snn.flow import FlowAgent
from ..stimuli.clip import Clip
from ..stimuli.sets import Labelled, load, read_set
from ..stimuli.source import Size
from .backends import THREADED, one_core
from .outputs import Progress, quiet
from .scoring import Outcome, Rule, Score, correct
from .stream import AgentLike, Stream, check_backend, pieces


def score(
    clips: str | Path | Sequence[Labelled],
    agent: AgentLike = None,
    backend: str = "fast",
    rule: Rule = "strict",
    fps: float | None = None,
    progress: Progress | None = None,
    *,
    sensitivity: float | None = None,
    sensor: Size | None = None,
    cores: int | None = None,
) -> Score:
    """Hits, false alarms and lead times on a set, or on the folder that holds one. Each core takes a clip.

    By default each clip gets the agent that suits it. `flow` is the baseline, which no back end changes.
    """
    progress, video = progress or quiet, AnyAgent.load(agent, sensitivity=sensitivity)
    agents = video, AnyAgent.load(agent and video, True, sensitivity)
    check_backend(backend)
    correct([False], FPS, None, rule)  # refuses an unknown rule now
    backend = "rate" if isinstance(video, FlowAgent) else backend
    labels = read_set(clips) if isinstance(clips, str | Path) else clips
    groups: dict[AnyAgent, dict[int, Clip]] = {}
    for n, label in enumerate(labels):  # all are opened now, so that a bad one is refused at once
        clip = load(label, video.size, FPS, fps, sensor)
        groups.setdefault(agents[clip.is_events], {})[n] = clip
    outcomes: dict[int, Outcome] = {}

    def judge(n: int, alarms: np.ndarray, sides: np.ndarray | None) -> None:
        outcomes[n] = Outcome.of(labels[n], alarms, FPS, rule, sides)
        progress(f"clips on {backend}", len(outcomes), len(labels))

    for own, group in groups.items():
        progress(f"building {backend}", 0, None)
        _run_each(group, own, backend, usable_cores(cores), judge)
    return Score(tuple(outcomes[n] for n in range(len(labels))), rule)


def _run_each(clips: dict[int, Clip], agent: AnyAgent, backend: str, cores: int, judge: Callable) -> None:
    workers = min(cores, len(clips)) if backend in THREADED else 1
    idle, stopping = SimpleQueue[Stream](), Event()

    def watched(clip: Clip) -> tuple[np.ndarray, np.ndarray | None] | None:
        stream, alarms, sides = idle.get(), [], []
        try:
            stream.reset()
            for frames, last in pieces(clip, stream.streams):
                if stopping.is_set():
                    return None
                alarms.append((reading := stream.feed(frames, last)).alarm)
                sides += [] if reading.sides is None else [reading.sides]
        finally:
            idle.put(stream)
        return np.concatenate(alarms), np.concatenate(sides) if sides else None

    with ExitStack() as stack:
        for _ in range(workers):
            idle.put(stack.enter_context(Stream(agent, backend, **one_core(backend))))
        threads = ThreadPoolExecutor(workers)
        stack.callback(threads.shutdown, cancel_futures=True)
        stack.callback(stopping.set)  # so that an error or Ctrl-C does not wait for a long clip
        for n, seen in zip(
            clips, (threads.map if workers > 1 else map)(watched, clips.values()), strict=True
        ):
            judge(n, *seen or ())
