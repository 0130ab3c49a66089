"""Spiking against rate, and back end against back end, on the same frames."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ..snn.agent import FPS, AnyAgent
from ..stimuli.clip import Clip, read
from ..stimuli.errors import InputError
from ..stimuli.files import together, write_json
from ..stimuli.labels import is_listing
from ..stimuli.sets import LISTING, Labelled, load, read_set
from ..stimuli.source import Size, naming
from .agreement import SAME_SPIKES, Correlation, Meter, Mismatch, same_outcome
from .backends import QUANTISED
from .outputs import Progress, claim, quiet
from .run import FORMAT, Input, Result
from .sketch import Sketch
from .stream import AgentLike, Reading, Stream, check_backend, pieces

if TYPE_CHECKING:
    from matplotlib.figure import Figure

DEFAULT = ("rate", "fast", "fast-loihi")
JSON, FIGURE = "comparison.json", "comparison.png"


@dataclass(frozen=True)
class Compared:
    """One clip, and each back end's first alarm in it."""

    path: str
    frames: int
    contact_time: float | None
    alarm_times: dict[str, float | None]


@dataclass(frozen=True)
class Comparison:
    backends: list[dict[str, Any]]  # a row each, pooled over the clips
    clips: list[Compared]
    shown: dict[str, Result]  # by back end: the one input, or a set's first collision

    def figure(self) -> Figure:
        from .figures import comparison_figure

        return comparison_figure(self)

    def as_json(self) -> dict[str, Any]:
        return {"format": FORMAT, "backends": self.backends, "clips": [asdict(clip) for clip in self.clips]}


def compare(
    source: Input | Labelled | Sequence[Labelled],
    agent: AgentLike = None,
    backends: Sequence[str] | str = DEFAULT,
    whole: bool = False,
    fps: float | None = None,
    progress: Progress | None = None,
    *,
    sensitivity: float | None = None,
    sensor: Size | None = None,
    out: str | Path | None = None,
    overwrite: bool = False,
) -> Comparison:
    """One input or a set, on these back ends and on `rate`, which is the yardstick.

    The back ends run side by side, a piece at a time, so that their spikes are compared and then dropped.
    """
    progress, names = progress or quiet, listed(backends)
    if out is not None:
        claim(Path(out), JSON, FIGURE, overwrite=overwrite, source=None if _is_set(source) else source)
    clips = _clips(source, fps, sensor)
    events = {clip.is_events for _, clip in clips}
    if agent is None and len(events) > 1:
        raise InputError("the set has both videos and events, so no one agent is its default; pass --agent")
    chosen = AnyAgent.load(agent, any(events), sensitivity)
    circuit = chosen.detector(whole).circuit
    record = [p.name for p in circuit.populations] if len(names) > 2 else []
    with ExitStack() as stack:
        entrants: dict[str, _Entrant] = {}
        for name in names:
            progress(f"building {name}", 0, None)
            stream = stack.enter_context(Stream(chosen, name, whole, () if name == "rate" else record))
            entrants[name] = _Entrant(stream, _reference(name, list(entrants.values())))
        compared, shown = [], {}
        pictured = next((label for label, _ in clips if label.is_collision), clips[0][0])
        for label, clip in clips:
            results = _side_by_side(label.name, read(clip, size=chosen.size), entrants, progress)
            label.check_contact(results["rate"].frames, FPS)
            times = {name: result.alarm_time for name, result in results.items()}
            compared.append(Compared(label.name, results["rate"].frames, label.contact_time, times))
            shown = results if label is pictured else shown
    comparison = Comparison([entrant.row() for entrant in entrants.values()], compared, shown)
    if out is not None:
        _save(comparison, Path(out), overwrite)
    return comparison


def listed(backends: Sequence[str] | str) -> list[str]:
    """`rate`, and then these, which may be one string with commas."""
    given = backends.replace(",", " ").split() if isinstance(backends, str) else backends
    names = list(dict.fromkeys(["rate", *given]))
    for name in names:
        check_backend(name)
    if len(names) < 2:
        raise InputError("backends: name a spiking back end to compare with rate")
    return names


def _save(comparison: Comparison, out: Path, overwrite: bool) -> None:
    from .figures import save_figure

    with together(out, FIGURE, JSON, overwrite=overwrite) as scratch:
        save_figure(comparison.figure(), scratch / FIGURE)
        write_json(scratch / JSON, comparison.as_json())


class _Entrant:
    """A back end, and its record so far against the rate model and against its `reference`'s spikes."""

    def __init__(self, stream: Stream, reference: _Entrant | None) -> None:
        self.stream, self.reference, self.name = stream, reference, stream.backend
        self.meter = None if self.name == "rate" else Meter(stream.detector.circuit)
        self.mismatch, self.same_alarms = Mismatch(), True
        self.correlations: dict[str, Correlation] = defaultdict(Correlation)
        self.frames = self.clips = self.alarms = self.same_outcomes = 0

    def feed(self, frames: np.ndarray, last: bool) -> Reading:
        """After its reference has had the same frames."""
        reading = self.stream.feed(frames, last)
        if self.meter and (activity := self.stream.activity):
            self.meter.add(activity, last)
            if self.reference and (other := self.reference.stream.activity):
                self.mismatch.add(activity.spikes, other.spikes)
        return reading

    def judge(self, results: dict[str, Result]) -> None:
        own, rate = results[self.name], results["rate"]
        self.frames += own.frames
        self.clips += 1
        self.alarms += own.alarm_frame is not None
        self.same_outcomes += same_outcome(own.alarm_frame, rate.alarm_frame)
        for name, values in own.traces.items():
            self.correlations[name].add(values, rate.traces[name])
        if self.reference:
            other = results[self.reference.name].alarms
            self.same_alarms &= all(np.array_equal(own.alarms[name], other[name]) for name in other)

    def row(self) -> dict[str, Any]:
        row = {
            "backend": self.name,
            "clips_with_alarm": self.alarms,
            "same_outcome": self.same_outcomes / self.clips,
            "correlation": {name: correlation.r for name, correlation in self.correlations.items()},
            "seconds": self.stream.seconds,
        }
        if not self.meter:
            each = getattr(self.stream.rate, "multiply_adds", None)
            return row | {"multiply_adds": each and each * self.frames}
        row |= asdict(self.meter.work) | {"estimated_loihi_joules": self.meter.work.joules}
        if self.reference:
            worst = max(self.mismatch.shares.values())
            row["mismatch"] = {
                "against": self.reference.name,
                "same_spikes": worst <= SAME_SPIKES and self.same_alarms,
                "same_alarms": self.same_alarms,
                "differing_spikes": self.mismatch.differing.total(),
                "worst": worst,
                "populations": self.mismatch.shares,
            }
        return row


def _reference(name: str, earlier: list[_Entrant]) -> _Entrant | None:
    """The first spiking back end with the same arithmetic, or else the first of all."""
    spiking = [entrant for entrant in earlier if entrant.name != "rate"]
    alike = [entrant for entrant in spiking if (entrant.name in QUANTISED) == (name in QUANTISED)]
    return next(iter(alike + spiking), None)


def _side_by_side(
    title: str, clip: Clip, entrants: dict[str, _Entrant], progress: Progress
) -> dict[str, Result]:
    readings: dict[str, list[Reading]] = {name: [] for name in entrants}
    before = {name: dict(entrant.stream.seconds) for name, entrant in entrants.items()}
    sketch, done = Sketch(), 0
    for frames, last in pieces(clip, all(entrant.stream.streams for entrant in entrants.values())):
        for name, entrant in entrants.items():
            progress(f"{Path(title).name} on {name}", done, clip.expected_frames)
            readings[name].append(entrant.feed(frames, last))
        sketch.add(frames, readings["rate"][-1].alarm, None)
        done += len(frames)
    progress(Path(title).name, done, done)
    results = {
        name: Result(
            **vars(Reading.joined(readings[name])),
            name=title,
            agent=entrant.stream.agent,
            backend=name,
            seconds={key: total - before[name][key] for key, total in entrant.stream.seconds.items()},
            recorded={},
            sketch=sketch,
        )
        for name, entrant in entrants.items()
    }
    for entrant in entrants.values():
        entrant.judge(results)
    return results


def _is_set(source: object) -> bool:
    if not isinstance(source, str | Path):
        return False
    path = Path(source)
    with naming(str(source)):
        if path.suffix.lower() == ".csv" and path.is_file():
            return path.name.lower() == LISTING or is_listing(path)
        return any(file.name.lower() == LISTING for file in path.glob("*"))


def _clips(source: Any, fps: float | None, sensor: Size | None) -> list[tuple[Labelled, Clip]]:
    """All are opened now, so that a bad one is refused before any back end is built."""
    if _is_set(source):
        source = read_set(source)
    elif isinstance(source, Labelled):
        source = [source]
    if isinstance(source, list | tuple) and source and isinstance(source[0], Labelled):
        return [(label, load(label, fps=FPS, source_fps=fps, sensor=sensor)) for label in source]
    clip = read(source, fps=FPS, source_fps=fps, sensor=sensor)  # pyright: ignore[reportArgumentType]
    return [(Labelled(clip.name, Path(), None), clip)]
