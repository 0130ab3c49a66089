"""Video as an event file, for testing."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from ..stimuli.clip import read
from ..stimuli.dvs import to_events
from ..stimuli.errors import InputError
from ..stimuli.event_formats import FORMATS, write_file
from ..stimuli.event_tables import SEPARATORS, write_text
from ..stimuli.events import STEP
from ..stimuli.files import together
from ..stimuli.recordings import Recording
from ..stimuli.source import Size
from .outputs import Progress, claim, quiet
from .run import Input


def events(
    source: Input,
    out: str | Path,
    *,
    sensor: Size | None = None,
    fps: float | None = None,
    step: float = STEP,
    mismatch: float = 0.0,
    noise: float = 0.0,
    seed: int = 0,
    overwrite: bool = False,
    progress: Progress | None = None,
) -> dict[str, Any]:
    """Write what a `sensor` of (width, height), by default the input's size, would have seen of the input.

    The suffix of `out` chooses the format; `to_events` explains the settings. Events are just copied.
    """
    out, progress = Path(out), progress or quiet
    if out.suffix.lower() not in (suffixes := (*FORMATS, *SEPARATORS)):
        raise InputError(f"{out}: an event file's name ends in {', '.join(suffixes)}")
    if isinstance(source, str | Path) and Path(source).resolve() == out.resolve():
        raise InputError(f"{source}: is the input; choose another --out")
    claim(out.parent, out.name, overwrite=overwrite)
    clip = read(source, size=sensor, fps=None, source_fps=fps, sensor=sensor)
    if isinstance(clip.source, Recording):
        packets = clip.source.packets()
    else:
        frames = (frame for chunk in clip.chunks() for frame in chunk)
        packets = to_events(frames, clip.fps, step, seed, mismatch, noise)
    report = {"input": clip.name, "out": str(out), "sensor": list(clip.size), "events": 0, "duration": 0.0}

    def counted() -> Iterator[np.ndarray]:
        start = None
        for packet in filter(len, packets):
            start = int(packet["t"][0]) if start is None else start
            report["events"] += len(packet)
            report["duration"] = (int(packet["t"][-1]) - start) / 1e6
            progress(f"writing {out.name}", int(report["duration"] * clip.fps) + 1, clip.expected_frames)
            yield packet

    with together(out.parent, out.name, overwrite=overwrite) as scratch:
        if out.suffix.lower() in FORMATS:
            write_file(str(out), scratch / out.name, counted(), clip.size)
        else:
            write_text(scratch / out.name, counted(), clip.size)
    return report
