"""How often the retina's winner is on a moving target, and how fast the retina runs."""

from collections.abc import Sequence
from time import process_time

import numpy as np
from scipy import ndimage

from ..snn import wei_yang_spiking
from ..snn.wei_yang import Retina
from ..stimuli.dog import TABLE_1
from ..stimuli.mosaic import Mosaic
from ..stimuli.paper_plane import Flight, flickering, paper_plane
from .backends import simulator
from .timing import Timer, in_turns, timed
from .watch import Track, watch

MARGIN = 16  # source pixels around a target's box
MOVING = 1.0  # source pixels a frame
BLUR = 3.0


def on_target(places: np.ndarray, boxes: np.ndarray) -> np.ndarray:
    """For each frame. A frame without a winner is a miss."""
    return (np.abs(places - _middles(boxes)) - boxes[:, 2:] / 2).max(axis=1) <= MARGIN


def moving_in_periphery(track: Track, boxes: np.ndarray) -> np.ndarray:
    """The frames that count, judged by the middle of the box."""
    middles = _middles(boxes)
    speed = np.hypot(*np.diff(middles, axis=0, prepend=middles[:1]).T)
    return (speed >= MOVING) & (np.hypot(*(middles - track.gaze).T) > track.fovea_radius)


def blurred_difference(track: Track) -> np.ndarray:
    """The peak of the blurred, absolute frame difference, in the frames that the retina saw."""
    frames = track.clip.array()
    changes = (np.abs(now - before) for before, now in zip([frames[0], *frames], frames, strict=False))
    peaks = [ndimage.gaussian_filter(change, BLUR).argmax() for change in changes]
    places = np.column_stack(np.unravel_index(peaks, frames.shape[1:])[::-1])
    return (places + 0.5) * np.divide(track.clip.source_size, track.clip.size) - 0.5


def accuracy(
    flight: Flight, backends: Sequence[str] = ("rate", "fast"), flicker: float = 0
) -> dict[str, int]:
    """The `frames` that count, and on how many of them each back end, and `difference`, is on target."""
    frames = flickering(flight.frames, flicker) if flicker else flight.frames
    tracks = {backend: watch(frames, backend) for backend in backends}
    first = tracks[backends[0]]
    counted = moving_in_periphery(first, flight.boxes)
    places = {name: track.winners for name, track in tracks.items()} | {
        "difference": blurred_difference(first)
    }
    hits = {name: int(on_target(found, flight.boxes)[counted].sum()) for name, found in places.items()}
    return {"frames": int(counted.sum()), **hits}


def rate_speed(frames: int = 60, repeats: int = 3) -> dict[str, float]:
    """The whole rate retina, against only filtering each frame's change with a DoG of each field size."""
    pictures, mosaic = paper_plane(frames=frames).frames.astype(np.float32), Mosaic.grow((256, 256))
    retina = Retina(mosaic)

    def dense() -> None:
        for change in np.diff(pictures, axis=0, prepend=pictures[:1]):
            for diameter, widths in TABLE_1.items():  # as separable Gaussians, SciPy's quickest way
                np.subtract(*(ndimage.gaussian_filter(change, w, radius=diameter // 2) for w in widths))

    def ours() -> None:
        retina.strongest(np.stack([retina.events(picture) for picture in pictures]))

    return _race(timed(ours), timed(dense), repeats)


def spiking_speed(
    frames: int = 120, repeats: int = 15, record: Sequence[str] = ("attention",)
) -> dict[str, float]:
    """On one core: `fast` against `brian2-cpp` in single precision, both recording the winners."""
    retina = Retina(Mosaic.grow((256, 256)))
    events = np.stack([retina.events(frame) for frame in paper_plane(frames=frames).frames])
    circuit, currents = wei_yang_spiking.circuit(retina), wei_yang_spiking.currents(retina, events)
    with (
        simulator(circuit, "fast", record, threads=1) as fast,
        simulator(circuit, "brian2-cpp", record, precision="single") as brian,
    ):
        return _race(lambda: fast.run(currents).seconds, lambda: brian.run(currents).seconds, repeats)


def scaling(sides: Sequence[int] = (256, 512, 1024), frames: int = 20) -> list[dict[str, float]]:
    """CPU nanoseconds a pixel: to build a retina, and for each frame on `rate` and on `fast`."""
    watch(paper_plane(frames=2).frames)  # compiles
    rows = []
    for side in sides:
        pictures = paper_plane(size=(side, side), frames=frames, length=side / 10).frames
        start = process_time()
        retina = Retina(Mosaic.grow((side, side)))
        with simulator(wei_yang_spiking.circuit(retina), "fast", ["attention"], threads=1) as fast:
            built = process_time()
            events = np.stack([retina.events(picture) for picture in pictures])
            seen = process_time()
            retina.strongest(events)
            rated = process_time()
            wei_yang_spiking.winners(retina, fast, events)
            spiked = process_time() - rated + seen - built
        seconds = {"build": built - start, "rate": (rated - built) / frames, "fast": spiked / frames}
        rows.append(
            {"side": side, "cells": len(retina.mosaic)} | {n: s * 1e9 / side**2 for n, s in seconds.items()}
        )
    return rows


def _middles(boxes: np.ndarray) -> np.ndarray:
    return boxes[:, :2] + boxes[:, 2:] / 2


def _race(ours: Timer, baseline: Timer, repeats: int) -> dict[str, float]:
    seconds, plain = in_turns(ours, baseline, rounds=repeats)
    return {"seconds": seconds, "baseline_seconds": plain}
