"""An agent on a camera or a pipe, for as long as it lasts."""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np

from ..snn.agent import FPS
from ..stimuli.clip import CHUNK_FRAMES
from ..stimuli.errors import InputError
from ..stimuli.feed import Feed
from .outputs import quiet
from .run import Alarm, listed, report, values_a_frame
from .stream import AgentLike, Reading, Stream

MAX_LAG = 0.5  # seconds of work that may wait before a live source's frames are dropped
KEPT_FRAMES = 15_000  # ten minutes; a longer run keeps its alarms alone
NOTICE_SECONDS = 10


@dataclass
class LiveResult:
    name: str
    agent: Any
    backend: str
    seconds: dict[str, float]
    alarms: dict[str, list[Alarm]] = field(default_factory=dict)  # by subsystem
    frames: int = 0  # the dropped ones included
    dropped: int = 0
    damaged: int = 0  # pictures, which were skipped
    interrupted: bool = False
    _readings: list[Reading] = field(default_factory=list, repr=False)

    @property
    def reading(self) -> Reading | None:
        """Every frame's values, if the run was short and dropped none."""
        return Reading.joined(self._readings) if self._readings else None

    def add(self, numbers: list[int], reading: Reading) -> list[Alarm]:
        """Note the reading of the frames with these numbers, and give the alarms that came on in it."""
        if not numbers:
            return []
        own = self.alarms.setdefault(self.agent.genes.subsystem, [])
        known = len(own)
        for name, found in listed(reading).items():
            alarms = self.alarms.setdefault(name, [])
            for on, off, side in found:
                if on == 0 and alarms and alarms[-1].end == self.frames:  # it never went off
                    alarms[-1] = alarms[-1]._replace(end=numbers[off - 1] + 1)
                else:
                    alarms.append(Alarm(numbers[on], numbers[off - 1] + 1, side))
        self.dropped += numbers[-1] + 1 - self.frames - len(numbers)
        self.frames = numbers[-1] + 1
        self._readings.append(reading)
        if self.dropped or self.frames > KEPT_FRAMES:
            self._readings.clear()
        elif len(self._readings) > 100:  # arrays of one value each are mostly overhead
            self._readings = [Reading.joined(self._readings)]
        return own[known:]

    def as_json(self) -> dict[str, Any]:
        return (
            report(self.name, self.agent, self.backend, self.frames, self.alarms, self.seconds)
            | {"dropped": self.dropped, "damaged": self.damaged, "interrupted": self.interrupted}
            | (values_a_frame(reading) if (reading := self.reading) else {})
        )


def run_live(
    source: str | Path,
    agent: AgentLike = None,
    backend: str = "fast",
    whole: bool = False,
    fps: float | None = None,
    *,
    on_alarm: Callable[[Alarm], object] = quiet,
    on_notice: Callable[[str], object] = quiet,
    **options: Any,
) -> LiveResult:
    """Watch a camera device, a named pipe or "-" (standard input) until it ends, or until Ctrl-C.

    `on_alarm` is called as each alarm comes on, and `on_notice` with news of the start and of drops.
    `fps` is asked of a camera, or is the rate of a stream without one. `options` go to `Stream`.
    """
    began = perf_counter()
    with Stream(agent, backend, whole, **options) as stream:
        if not stream.streams:
            raise InputError(f"{backend}: cannot stream, so it cannot watch a camera or a pipe")
        pacer, feed = _Pacer(stream), Feed(source, stream.agent.size, FPS, fps)
        result = LiveResult(feed.name, stream.agent, backend, stream.seconds)
        unanswered, told, told_at = deque[int](), 0, -np.inf

        def note(reading: Reading | None) -> None:
            if reading:
                for alarm in result.add([unanswered.popleft() for _ in reading.alarm], reading):
                    on_alarm(alarm)

        try:
            with feed:
                on_notice(f"Watching {feed.name}; Ctrl-C stops")
                while taken := feed.take(min(CHUNK_FRAMES, pacer.affordable), pacer.affordable):
                    unanswered.extend(number for number, _ in taken)
                    note(pacer.feed(frame for _, frame in taken))
                    if result.dropped > told and perf_counter() > told_at + NOTICE_SECONDS:
                        told, told_at = result.dropped, perf_counter()
                        on_notice(f"{backend} has dropped {told} of {result.frames} frames, to keep up")
            stream.end()
            note(stream.reading)
        except KeyboardInterrupt:
            result.interrupted = True
    result.damaged, result.seconds["total"] = feed.damaged, perf_counter() - began
    return result


class _Pacer:
    """Feeds a stream, and learns how many frames it gets through in `MAX_LAG`."""

    def __init__(self, stream: Stream) -> None:
        self._stream = stream
        for _ in range(2):  # a back end's first run finishes its building
            self._seconds = self._frames = 0.0
            self.feed(np.zeros((2, *stream.agent.size[::-1])))
        stream.seconds["build"] += stream.seconds["simulate"]
        stream.seconds["simulate"] = 0.0
        stream.reset()

    @property
    def affordable(self) -> int:
        return max(1, int(MAX_LAG * self._frames / self._seconds))

    def feed(self, frames: Iterable[np.ndarray]) -> Reading:
        chunk, began = np.stack(list(frames)), perf_counter()
        reading = self._stream.feed(chunk)
        # A running mean, so that one hiccup drops nothing.
        self._seconds = 0.9 * self._seconds + perf_counter() - began
        self._frames = 0.9 * self._frames + len(chunk)
        return reading
