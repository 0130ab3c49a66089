"""One input through one agent."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from time import perf_counter
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from ..snn.agent import FPS, FRAME, AnyAgent
from ..snn.simulator import Activity, Spikes
from ..stimuli.clip import Clip, read
from ..stimuli.errors import InputError
from ..stimuli.files import together, write_json
from ..stimuli.source import Size
from .outputs import Progress, claim, quiet
from .sketch import Sketch
from .stream import AgentLike, Reading, Stream, pieces

if TYPE_CHECKING:
    import neo
    from matplotlib.figure import Figure

Input = str | Path | np.ndarray | Clip
FORMAT = 1
JSON, FIGURE, VIDEO = "result.json", "figure.png", "annotated.mp4"


class Alarm(NamedTuple):
    """One time that the alarm came on."""

    frame: int
    end: int  # the frame after its last
    side: str | None

    @property
    def time(self) -> float:
        return self.frame / FPS

    def __str__(self) -> str:
        return f"{verdict(self.time)} (frame {self.frame})" + (f", from the {self.side}" if self.side else "")


@dataclass(frozen=True, kw_only=True, repr=False)
class Result(Reading):
    """A whole clip's reading."""

    name: str
    agent: Any
    backend: str
    seconds: dict[str, float]
    recorded: dict[str, Spikes]
    sketch: Sketch
    fps: float = FPS
    sensor: Size | None = None  # if the input is events

    @property
    def frames(self) -> int:
        return len(self.alarm)

    @property
    def times(self) -> np.ndarray:
        return np.arange(self.frames) / self.fps

    @property
    def alarm_frame(self) -> int | None:
        return first(self.alarm)

    @property
    def alarm_time(self) -> float | None:
        return None if self.alarm_frame is None else self.alarm_frame / self.fps

    @property
    def side(self) -> str | None:
        """Of the first alarm: left, centre or right."""
        return None if self.sides is None or self.alarm_frame is None else str(self.sides[self.alarm_frame])

    def __repr__(self) -> str:
        return f"<Result of {self.name} on {self.backend}: {self.frames} frames, {verdict(self.alarm_time)}>"

    def figure(self, contact_time: float | None = None) -> Figure:
        from .figures import run_figure

        return run_figure(self, contact_time)

    def to_neo(self) -> neo.Segment:
        """A `SpikeTrain` for each recorded cell, in the simulator's own time, and a signal for each trace."""
        import neo
        import quantities as pq

        segment, end, trains = neo.Segment(name=self.name), (self.frames + 1) * FRAME, []
        circuit: Any = self.agent.detector(whole=True).circuit if self.recorded else None  # flow has none
        for name, spikes in self.recorded.items():
            order = np.argsort(spikes.cells, kind="stable")
            borders = np.searchsorted(spikes.cells[order], np.arange(1, circuit[name].size))
            trains += [
                neo.SpikeTrain(steps.astype(float), end * pq.ms, pq.ms, population=name, cell=cell)
                for cell, steps in enumerate(np.split(spikes.steps[order], borders))
            ]
        segment.spiketrains = trains
        for name, values in self.traces.items():
            signal = neo.AnalogSignal(values, pq.dimensionless, sampling_rate=self.fps * pq.Hz, name=name)
            segment.analogsignals.append(signal)
        return segment

    def as_json(self) -> dict[str, Any]:
        summary = report(self.name, self.agent, self.backend, self.frames, listed(self), self.seconds)
        return summary | ({"sensor": list(self.sensor)} if self.sensor else {}) | values_a_frame(self)


def listed(reading: Reading) -> dict[str, list[Alarm]]:
    """Each subsystem's alarms."""
    sides = reading.sides
    return {
        name: [
            Alarm(on, off, None if sides is None else str(sides[on])) for on, off in spells(flags).tolist()
        ]
        for name, flags in reading.alarms.items()
    }


def report(
    name: str,
    agent: AnyAgent,
    backend: str,
    frames: int,
    alarms: Mapping[str, Sequence[Alarm]],
    seconds: Mapping[str, float],
) -> dict[str, Any]:
    """The part of the JSON that does not grow with each frame."""
    chosen = alarms.get(agent.genes.subsystem, ())
    return {
        "format": FORMAT,
        "input": name,
        "backend": backend,
        "subsystem": agent.genes.subsystem,
        "fps": FPS,
        "frames": frames,
        "alarm_frame": chosen[0].frame if chosen else None,
        "alarm_time": chosen[0].time if chosen else None,
        "side": chosen[0].side if chosen else None,
        "alarms": {name: [[alarm.frame, alarm.end] for alarm in some] for name, some in alarms.items()},
        "alarm_sides": [alarm.side for alarm in chosen],
        "seconds": seconds,
        "agent": agent.summary(),
    }


def values_a_frame(reading: Reading) -> dict[str, Any]:
    parts = {"traces": reading.traces, "spikes": reading.spikes}
    return {
        key: {name: values.tolist() for name, values in part.items()} for key, part in parts.items() if part
    }


def run(
    source: Input,
    agent: AgentLike = None,
    backend: str = "fast",
    whole: bool = False,
    fps: float | None = None,
    record: Collection[str] = (),
    progress: Progress | None = None,
    *,
    sensitivity: float | None = None,
    sensor: Size | None = None,
    raster: bool = False,
    out: str | Path | None = None,
    video: bool = False,
    overwrite: bool = False,
    **options: Any,
) -> Result:
    """Alarms for a video, a folder of images, an event file, or frames or events in an array or `.npy`.

    `whole` simulates the subsystems that the switch leaves unused, too. `fps` is the rate of an input without
    one, and `sensor` the size of an event camera whose file does not say. Every spike of the populations in
    `record` is kept; `raster` keeps enough for the figure, in constant memory. The folder `out` gets JSON,
    the figure and perhaps a `video`. `options` go to the back end.
    """
    began, progress = perf_counter(), progress or quiet
    record = [record] if isinstance(record, str) else list(record)
    if out is not None:
        claim(Path(out), JSON, FIGURE, VIDEO, overwrite=overwrite, source=source)
    elif video:
        raise InputError("an annotated video needs a folder to go in; pass --out")
    clip = read(source, source_fps=fps, sensor=sensor)
    chosen = AnyAgent.load(agent, clip.is_events, sensitivity)
    clip = read(clip, size=chosen.size, fps=FPS)
    drawn = backend != "rate" and (raster or out is not None)
    sketch = Sketch(chosen.detector(whole).circuit if drawn else None)
    readings, kept, done = [], [], 0
    progress(f"building {backend}", 0, None)
    recorded = list(dict.fromkeys([*record, *sketch.rasters]))
    with Stream(chosen, backend, whole, recorded, **options) as stream:
        for frames, last in pieces(clip, stream.streams):
            readings.append(stream.feed(frames, last))
            sketch.add(frames, readings[-1].alarm, stream.activity)
            if record and stream.activity:
                kept.append(Activity({}, {name: stream.activity.spikes[name] for name in record}, 0))
            done += len(frames)
            progress(f"{Path(clip.name).name} on {backend}", done, done if last else clip.expected_frames)
    result = Result(
        **vars(Reading.joined(readings)),
        name=clip.name,
        agent=stream.agent,
        backend=backend,
        seconds=stream.seconds | {"total": perf_counter() - began},
        recorded=Activity.joined(kept).spikes if kept else {},
        sketch=sketch,
        sensor=clip.source_size if clip.is_events else None,
    )
    if out is not None:
        save(result, Path(out), clip if video else None, progress, overwrite=overwrite)
    return result


def save(
    result: Result,
    out: Path,
    clip: Clip | None,
    progress: Progress,
    contact_time: float | None = None,
    overwrite: bool = False,
) -> None:
    """The figure and the JSON; with a `clip`, its annotated video too."""
    from .annotate import write_annotated
    from .figures import save_figure

    with together(out, VIDEO, FIGURE, JSON, overwrite=overwrite) as scratch:
        save_figure(result.figure(contact_time), scratch / FIGURE)
        write_json(scratch / JSON, result.as_json())
        if clip:
            write_annotated(scratch / VIDEO, clip, result, progress)


def first(flags: np.ndarray) -> int | None:
    return int(flags.argmax()) if flags.any() else None


def spells(flags: np.ndarray) -> np.ndarray:
    """For each time that the alarm came on, its first frame and the frame after its last."""
    return np.flatnonzero(np.diff(flags, prepend=False, append=False)).reshape(-1, 2)


def verdict(alarm_time: float | None) -> str:
    return "no alarm" if alarm_time is None else f"alarm at {alarm_time:.2f} s"
