"""What the foveated retina attends to in a clip, on any back end."""

from collections.abc import Generator, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ..snn import wei_yang_spiking
from ..snn.wei_yang import MEMORY, NOBODY, Competition, Retina, Thresholds
from ..stimuli.clip import Clip, read
from ..stimuli.errors import InputError
from ..stimuli.mosaic import Geometry, Mosaic
from ..stimuli.source import Size
from .backends import simulator, simulator_class
from .outputs import Progress, claim, quiet
from .stream import check_backend

FILES = VIDEO, FIGURE, CSV, JSON = "track.mp4", "track.png", "track.csv", "track.json"
COLUMNS = "frame", "time", "x", "y", "gaze_x", "gaze_y"
MIN_SIDE, MAX_SIDE = 16, 1024
MAX_HELD = 10**8  # cells × frames, for a back end that takes the whole clip: 1.2 GB


@dataclass(frozen=True)
class Track:
    """The working memory. Places are (x, y) in the input's pixels, a row a frame."""

    clip: Clip  # as the retina saw it
    mosaic: Mosaic
    winners: np.ndarray  # NaN without one
    gaze: np.ndarray  # where the fovea was as the frame came

    @property
    def fovea_radius(self) -> float:
        return self.mosaic.geometry.fovea_radius * self.clip.source_size[1] / self.clip.size[1]

    def rows(self) -> list[dict[str, Any]]:
        """One for each frame with a winner."""
        places = np.hstack([self.winners, self.gaze]).round(2)
        return [
            dict(zip(COLUMNS, (frame, frame / self.clip.fps, *places[frame].tolist()), strict=True))
            for frame in np.flatnonzero(~np.isnan(self.winners[:, 0])).tolist()
        ]

    def as_json(self) -> dict[str, Any]:
        return {
            "format": 1,
            "fps": self.clip.fps,
            "frames": len(self.winners),
            "size": list(self.clip.source_size),
            "cells": len(self.mosaic),
            "fovea_radius": round(self.fovea_radius, 2),
            "track": self.rows(),
        }


def watch(
    source: str | Path | np.ndarray | Clip,
    backend: str = "fast",
    *,
    follow: bool = False,
    side: int = 256,
    a: float = 2.0,
    k: float | None = None,
    seed: int = 0,
    mosaic: Mosaic | None = None,
    thresholds: Thresholds | None = None,
    gain_control: bool = True,
    memory: int = MEMORY,
    fps: float | None = None,
    sensor: Size | None = None,
    out: str | Path | None = None,
    video: bool = True,
    overwrite: bool = False,
    progress: Progress = quiet,
) -> Track:
    """Watch an input at its own frame rate, shrunk until its shorter side is at most `side`.

    `a`, `k` and `seed` grow the mosaic, unless one is given. With `follow`, the fovea goes to each winner in
    time for the next frame. `fps` and `sensor` serve an input that does not say. `out` gets the `FILES`.

    >>> frames = np.zeros((3, 256, 256), np.uint8)
    >>> frames[2, 40:48, 60:68] = 200
    >>> [(row["frame"], round(row["x"], -1), round(row["y"], -1)) for row in watch(frames, "rate").rows()]
    [(2, 60.0, 40.0)]
    """
    check_backend(backend)
    if follow and not _streams(backend):
        raise InputError(f"{backend}: takes a whole clip at once, so gaze cannot follow its winners")
    clip = _shrunk(read(source, size=None, fps=None, source_fps=fps, sensor=sensor), side)
    if mosaic is None:
        # An eye that turns has twice the view each way, to see the whole picture from any point of it.
        k, (width, height) = Geometry.of(clip.size, a, k).k, clip.size
        mosaic = Mosaic.grow((2 * width, 2 * height) if follow else clip.size, a, k, seed)
    elif np.less(mosaic.geometry.size, clip.size).any():
        sizes = (f"{width}×{height}" for width, height in (clip.size, mosaic.geometry.size))
        raise InputError("{}: is watched at {}, and the mosaic is only {}".format(clip.name, *sizes))
    if not _streams(backend):
        _check_held(clip, clip.expected_frames or 0, mosaic, backend)
    retina = Retina(mosaic, thresholds, gain_control, memory, pursuit=follow)
    if out is not None:
        claim(Path(out), *FILES, overwrite=overwrite, source=source)
    track = _tracked(clip, retina, backend, follow, progress)
    if out is not None:
        from .watch_figures import write_track

        write_track(Path(out), track, video, overwrite, progress)
    return track


def _tracked(clip: Clip, retina: Retina, backend: str, follow: bool, progress: Progress) -> Track:
    chunks: Iterable[np.ndarray] = clip.chunks()
    if follow:
        chunks = (frame[None] for chunk in chunks for frame in chunk)
    batches = (np.stack([retina.events(frame) for frame in chunk]) for chunk in chunks)
    places, gaze = [], []
    with _competition(retina, backend) as compete:
        for batch in batches if _streams(backend) else _at_once(batches, clip, retina.mosaic, backend):
            for winner, events in zip(compete(batch).tolist(), batch, strict=True):
                gaze.append(retina.gaze)
                places.append((np.nan, np.nan) if winner == NOBODY else retina.locate(winner, events))
                if follow and winner != NOBODY:
                    x, y = np.rint(places[-1]).clip(0, np.subtract(clip.size, 1)).astype(int).tolist()
                    retina.gaze = x, y
            progress("watching", len(places), clip.expected_frames)

    def in_source(points: list) -> np.ndarray:
        scaled = (np.array(points) + 0.5) * np.divide(clip.source_size, clip.size) - 0.5
        return scaled.clip(0, np.subtract(clip.source_size, 1))

    return Track(clip, retina.mosaic, in_source(places), in_source(gaze))


@contextmanager
def _competition(retina: Retina, backend: str) -> Generator[Competition]:
    if backend == "rate":
        yield retina.strongest
    else:
        with simulator(wei_yang_spiking.circuit(retina), backend, ["attention"]) as running:
            yield partial(wei_yang_spiking.winners, retina, running)


def _streams(backend: str) -> bool:
    return backend == "rate" or simulator_class(backend).streams


def _shrunk(clip: Clip, side: int) -> Clip:
    if not MIN_SIDE <= side <= MAX_SIDE:
        raise InputError(f"side: it is {side}, and must be from {MIN_SIDE} to {MAX_SIDE} pixels")
    width, height = clip.size
    if min(width, height) < MIN_SIDE:
        raise InputError(f"{clip.name}: is {width}×{height}, and the retina needs {MIN_SIDE} pixels each way")
    scale = min(1, side / min(width, height))
    return read(clip, size=(round(width * scale), round(height * scale)), fps=None)


def _at_once(batches: Iterable[np.ndarray], clip: Clip, mosaic: Mosaic, backend: str) -> Iterator[np.ndarray]:
    held, frames = [], 0
    for batch in batches:
        held.append(batch)
        _check_held(clip, frames := frames + len(batch), mosaic, backend)  # a file may not state its length
    yield np.concatenate(held)


def _check_held(clip: Clip, frames: int, mosaic: Mosaic, backend: str) -> None:
    if frames > (most := MAX_HELD // len(mosaic)):
        raise InputError(f"{clip.name}: {backend} takes at most {most:,} frames; the other back ends stream")
