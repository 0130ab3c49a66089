"""An agent on a back end, taking frames as they come: a clip, an hour of video or a live camera."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, fields
from fractions import Fraction
from itertools import islice
from pathlib import Path
from time import perf_counter
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from ..snn.agent import FPS, AnyAgent
from ..snn.detector import Readout
from ..snn.simulator import Activity, Simulator
from ..stimuli.clip import CHUNK_FRAMES, Clip
from ..stimuli.errors import InputError
from ..stimuli.source import Size
from .backends import BACKENDS, simulator

if TYPE_CHECKING:
    from ..stimuli.intake import Events, Pictures

AgentLike = AnyAgent | str | Path | None  # None is the default for the input
Values = dict[str, np.ndarray]
MAX_WHOLE_PIXELS = 6 * 10**7  # for a back end that cannot stream: five minutes at 100×80, 1.2 GB of currents


@dataclass(frozen=True)
class Reading:
    """A value a frame, indexed by the frame that caused it."""

    alarm: np.ndarray  # of the subsystem that the switch gene chose
    alarms: dict[str, np.ndarray]  # by subsystem
    traces: dict[str, np.ndarray]
    spikes: dict[str, np.ndarray] = field(default_factory=dict)  # counts, by population
    sides: np.ndarray | None = None  # "left", "centre" or "right", if the agent can tell

    @staticmethod
    def joined(parts: Sequence[Reading]) -> Reading:
        def join(values: list[Any]) -> Any:
            if isinstance(values[0], dict):
                return {name: join([value[name] for value in values]) for name in values[0]}
            return None if values[0] is None else np.concatenate(values)

        return Reading(*(join([getattr(part, f.name) for part in parts]) for f in fields(Reading)))


class Stream:
    """Built once, and then fed. `options` go to the back end, and `simulator` is the live one.

    With an event camera's `sensor`, (width, height), it sees events. `fps` is the rate of untimed pictures.

    >>> with Stream("paper", "rate") as stream:
    ...     stream.feed(np.zeros((80, 100))).alarm
    array([False])
    """

    def __init__(
        self,
        agent: AgentLike = None,
        backend: str = "fast",
        whole: bool = False,
        record: Collection[str] = (),
        *,
        sensitivity: float | None = None,
        sensor: Size | None = None,
        fps: float | None = None,
        **options: Any,
    ) -> None:
        began = perf_counter()
        check_backend(backend)
        self.agent: Any = AnyAgent.load(agent, sensor is not None, sensitivity)
        self.backend, self.whole, self._sensor, self._fps = backend, whole, sensor, fps
        self.activity: Activity | None = None  # step by step, for the last frames fed
        self._simulator: Simulator | None = None
        if backend != "rate":
            self.detector = self.agent.detector(whole)
            self._simulator = simulator(self.detector.circuit, backend, record, **options)
        elif record or options:
            raise InputError("rate: has no spikes to record and no options; choose a spiking back end")
        else:
            self._start()
            self.rate.run(np.zeros((1, *self.agent.size[::-1]), np.float32))  # compiles
        self._start()
        self.seconds = {"build": perf_counter() - began, "simulate": 0.0}

    @property
    def simulator(self) -> Any:
        """On `brian2`, `nengo` and `loihi`, its `network` is that library's own."""
        if self._simulator is None:
            raise InputError("rate: is not a spiking back end, so it has no simulator")
        return self._simulator

    @property
    def streams(self) -> bool:
        return self._simulator is None or self._simulator.streams

    def feed(self, frames: np.ndarray, last: bool = False) -> Reading:
        """Take grey frames in 0..255, at the agent's size and 25 a second: one, or (n, height, width).

        A spiking circuit answers a frame during the next one, so readings are one frame behind until `last`.
        """
        frames = np.array(frames, np.float32, ndmin=3, copy=None)
        width, height = self.agent.size
        if frames.shape[1:] != (height, width) or not len(frames):
            raise InputError(f"frames: have shape {frames.shape}, and the agent takes (n, {height}, {width})")
        if not np.isfinite(frames).all():
            raise InputError("frames: have NaN or infinite pixels")
        if self._ended:
            self.reset()
        self._still = frames[-1:].copy()  # one more, still, frame lets the last one's spikes arrive
        if not self._simulator:
            reading = self._feed_rate(frames)
        elif last or self.streams:
            reading = self._feed_spiking(np.concatenate([frames, self._still]) if last else frames)
        else:
            raise InputError(f"{self.backend}: cannot stream; feed it the whole clip, with last=True")
        self._ended = last
        return reading

    def see(self, seen: np.ndarray, time: float | None = None) -> bool:
        """Take one picture of any size, in uint8 grey or RGB, or one packet of events. Is the alarm on?

        A picture's `time` is in seconds, on any clock. Then `side` says where the threat is, and `reading`
        holds the frames that have just been answered, if any.
        """
        from ..stimuli.intake import Events, Pictures

        if self._ended:
            self.reset()
        size, rate, fps = self.agent.size, Fraction(FPS), FPS if self._fps is None else self._fps
        self._intake = self._intake or (
            Events(size, rate, self._sensor) if self._sensor else Pictures(size, rate, fps)
        )
        return self._answer(self._feed_all(self._intake.add(np.asarray(seen), time)))

    def end(self) -> bool:
        """There is no more to see: answer the frames that are still under way, as `see` does."""
        readings = self._feed_all(self._intake.end() if self._intake and not self._ended else ())
        if self._simulator and self._still is not None and not self._ended:
            readings.append(self._feed_spiking(self._still))
        self._ended = True
        return self._answer(readings)

    def reset(self) -> None:
        """Forget the clip so far. Feeding after a `last` does this too."""
        began = perf_counter()
        if self._simulator:
            self._simulator.reset()
        self._start()
        self.seconds["build"] += perf_counter() - began

    def close(self) -> None:
        if self._simulator:
            self._simulator.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _start(self) -> None:
        self.reading: Reading | None = None
        self.side: str | None = None
        self._ended = self._alarm = False
        self._intake: Pictures | Events | None = None
        self._still: np.ndarray | None = None
        if self._simulator:
            self._eye = self.detector.eye()
            self._unread: dict[str, np.ndarray] = {}  # the last frame's counts, whose late spikes are to come
        else:
            self.rate = self.agent.rate_model(self.whole)

    def _feed_all(self, frames: Iterable[np.ndarray]) -> list[Reading]:
        frames, readings = iter(frames), []
        while chunk := list(islice(frames, CHUNK_FRAMES)):
            readings.append(self.feed(np.stack(chunk)))
        return readings

    def _answer(self, readings: list[Reading]) -> bool:
        """An alarm in any of the new frames counts. Until there is a new one, the last one stands."""
        self.reading = reading = Reading.joined(readings) if readings else None
        if reading is None or not len(reading.alarm):
            self.side = self.side if self._alarm else None
            return self._alarm
        self._alarm, raised = bool(reading.alarm[-1]), np.flatnonzero(reading.alarm)
        self.side = str(reading.sides[raised[-1]]) if len(raised) and reading.sides is not None else None
        return len(raised) > 0

    def _read(self, traces: Values, alarms: Values, spikes: Values) -> Reading:
        return Reading(alarms[self.agent.genes.subsystem], alarms, traces, spikes, self.agent.sides(traces))

    def _feed_rate(self, frames: np.ndarray) -> Reading:
        began = perf_counter()
        traces, alarms = self.rate.run(frames)
        self.seconds["simulate"] += perf_counter() - began
        return self._read(traces, alarms, {})

    def _feed_spiking(self, frames: np.ndarray) -> Reading:
        currents = self._eye(frames)
        began = perf_counter()
        self.activity = activity = self.simulator.run(currents)
        self.seconds["simulate"] += activity.seconds
        counts, steps = activity.counts, self.detector.circuit.frame_steps
        if self._unread:
            counts = {name: np.concatenate([self._unread[name], counts[name]]) for name in counts}
        else:  # some back ends finish building in their first run
            self.seconds["build"] += max(0, perf_counter() - began - activity.seconds)
        self._unread = {name: values[-steps:] for name, values in counts.items()}

        def read(readouts: dict[str, Readout]) -> dict[str, np.ndarray]:
            return {name: readout(counts[readout.population], steps) for name, readout in readouts.items()}

        traces, alarms = self.detector.traces, self.detector.alarms
        late = {readout.population: readout.latency for readout in (*traces.values(), *alarms.values())}
        spikes = read({name: Readout(name, late.get(name, 0)) for name in counts})
        raised = {name: values > 0 for name, values in read(alarms).items()}
        totals = {name: values.astype(np.int32) for name, values in spikes.items()}
        return self._read(read(traces), raised, totals)


def check_backend(backend: str) -> None:
    if backend not in BACKENDS:
        raise InputError(f"{backend}: no such back end; choose {', '.join(BACKENDS)}")


def pieces(clip: Clip, streams: bool = True) -> Iterator[tuple[np.ndarray, bool]]:
    """What to feed, and whether it is the last."""
    if not streams:
        most = MAX_WHOLE_PIXELS // (clip.size[0] * clip.size[1])
        if (clip.expected_frames or 0) > most:
            raise InputError(f"{clip.name}: is too long for a back end that cannot stream ({most:,} frames)")
        yield clip.array(), True
        return
    chunks = clip.chunks()
    frames = next(chunks)
    for following in chunks:  # not in a thread of its own, which would take a core from the simulator
        yield frames, False
        frames = following
    yield frames, True
