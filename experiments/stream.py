"""An agent on a back end, taking frames as they come: a clip, an hour of video or a live camera."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path
from time import perf_counter
from typing import Any, Self

import numpy as np

from ..snn.agent import Agent
from ..snn.detector import Detector, Readout
from ..snn.simulator import Activity, Simulator
from ..snn.yue_rind import detector
from ..stimuli.clip import Clip
from ..stimuli.errors import InputError
from ..stimuli.source import check_size
from .backends import BACKENDS, simulator

MAX_WHOLE_PIXELS = 6 * 10**7  # for a back end that cannot stream: five minutes at 100×80, 1.2 GB of currents


@dataclass(frozen=True)
class Reading:
    """A value a frame, indexed by the frame that caused it."""

    alarm: np.ndarray  # of the subsystem that the switch gene chose
    alarms: dict[str, np.ndarray]  # by subsystem
    traces: dict[str, np.ndarray]  # u, and F for `ffi`
    spikes: dict[str, np.ndarray] = field(default_factory=dict)  # counts, by population

    @staticmethod
    def joined(parts: Sequence[Reading]) -> Reading:
        def join(values: list[Any]) -> Any:
            if isinstance(values[0], dict):
                return {name: join([value[name] for value in values]) for name in values[0]}
            return np.concatenate(values)

        return Reading(*(join([getattr(part, f.name) for part in parts]) for f in fields(Reading)))


def cells(agent: Agent, whole: bool = False) -> Detector:
    """The agent's circuit; unless `whole`, without the subsystems that the switch leaves unused."""
    return detector(agent) if whole else detector(agent).only(agent.genes.subsystem, "lgmd", "ffi")


class Stream:
    """Built once, and then fed. `options` go to the back end, and `simulator` is the live one.

    >>> with Stream("paper", "rate") as stream:
    ...     stream.feed(np.zeros((80, 100))).alarm
    array([False])
    """

    def __init__(
        self,
        agent: Agent | str | Path = "paper",
        backend: str = "fast",
        whole: bool = False,
        record: Collection[str] = (),
        **options: Any,
    ) -> None:
        began = perf_counter()
        check_backend(backend)
        self.agent, self.backend, self.whole = Agent.load(agent), backend, whole
        self.activity: Activity | None = None  # step by step, for the last frames fed
        self._simulator: Simulator | None = None
        if backend != "rate":
            self.detector = cells(self.agent, whole)
            self._simulator = simulator(self.detector.circuit, backend, record, **options)
        elif record or options:
            raise InputError("rate: has no spikes to record and no options; choose a spiking back end")
        else:
            self._start()
            self.rate.run(np.zeros((1, *self.agent.size[::-1])))  # compiles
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
        reading = self._feed_spiking(frames, last) if self._simulator else self._feed_rate(frames)
        self._ended = last
        return reading

    def see(self, picture: np.ndarray) -> bool:
        """Feed one camera picture of any size, in uint8 grey or RGB. Is the alarm on?"""
        from ..stimuli.resize import to_grey

        picture = np.asarray(picture)
        if picture.dtype != np.uint8 or picture.ndim < 2 or picture.shape[2:] not in ((), (3,)):
            raise InputError(f"picture: is {picture.dtype} {picture.shape}, not uint8 (height, width[, 3])")
        check_size("picture", (picture.shape[1], picture.shape[0]))
        return bool(self.feed(to_grey(picture, self.agent.size, 255)).alarm.any())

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
        self._ended = False
        if self._simulator:
            self._eye = self.detector.eye()
            self._unread: dict[str, np.ndarray] = {}  # the last frame's counts, whose late spikes are to come
        else:
            from ..snn.rate import RateModel

            self.rate = RateModel(self.agent, self.whole)

    def _feed_rate(self, frames: np.ndarray) -> Reading:
        began = perf_counter()
        traces, alarms = self.rate.run(frames)
        self.seconds["simulate"] += perf_counter() - began
        return Reading(alarms[self.agent.genes.subsystem], alarms, traces)

    def _feed_spiking(self, frames: np.ndarray, last: bool) -> Reading:
        if not (last or self.streams):
            raise InputError(f"{self.backend}: cannot stream; feed it the whole clip, with last=True")
        # One more, still, frame lets the last one's spikes arrive.
        currents = self._eye(np.concatenate([frames, frames[-1:]]) if last else frames)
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
        return Reading(raised[self.agent.genes.subsystem], raised, read(traces), totals)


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
