"""Video as an event camera would have seen it."""

import math
from collections.abc import Iterable, Iterator

import numba
import numpy as np

from .errors import InputError
from .events import DARK, STEP, Levels
from .packets import EVENT, MAX_GAP

Seed = int | np.random.Generator


class Sensor:
    """Each pixel fires whenever its log luminance has moved one threshold from its reference level."""

    def __init__(
        self, first: np.ndarray, fps: float, step: float, seed: Seed, mismatch: float, noise: float
    ) -> None:
        for name, value, least, most in (
            ("step", step, 0.02, 2),
            ("mismatch", mismatch, 0, 0.5),
            ("noise", noise, 0, 100),
        ):
            if not least <= value <= most:
                raise InputError(f"{name}: is {value:g}; it must be from {least} to {most}")
        if isinstance(seed, int) and seed < 0:
            raise InputError(f"seed: is {seed}; it must be 0 or more")
        self._rng = np.random.default_rng(seed)
        self.level = _log(first)
        self.reference = self.level.copy()
        spread = self._rng.standard_normal((2, first.size), np.float32)
        self.on, self.off = np.float32(step) * np.exp(np.float32(mismatch) * spread)
        self._noise = noise * first.size / fps

    def see(self, frame: np.ndarray) -> np.ndarray:
        """Each pixel's ON less OFF events since the last frame, noise aside."""
        self.level, counts = _log(frame), np.empty(frame.size, np.int32)
        _fire(self.level, self.reference, self.on, self.off, counts)
        return counts

    def noise(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """One frame's stray events: the pixel, the share of the frame gone by, and whether it is ON."""
        where, when, sign = self._rng.random((3, self._rng.poisson(self._noise)))
        return (where * len(self.level)).astype(np.intp), when, sign < 0.5


def to_events(
    frames: Iterable[np.ndarray],
    fps: float,
    step: float = STEP,
    seed: Seed = 0,
    mismatch: float = 0.0,
    noise: float = 0.0,
) -> Iterator[np.ndarray]:
    """Packets of events (t in µs, x, y, p), from grey frames (height, width) in 0..255.

    `step` is the threshold in log luminance, `mismatch` its relative spread over pixels and polarities, and
    `noise` the stray events of a pixel in a second. An event file has no start or end but its events, so
    these, and long silences, are marked by an ON and an OFF event at pixel (0, 0), which cancel.
    """
    frames = iter(frames)
    if (first := next(frames, None)) is None:
        return
    sensor, width, end = Sensor(first, fps, step, seed, mismatch, noise), first.shape[1], 0
    yield _mark(heard := 0)
    for index, frame in enumerate(frames, 1):
        start, end = end, math.floor(index * 10**6 / fps)
        before, reference = sensor.level, sensor.reference.copy()
        counts = sensor.see(frame)
        fired = np.flatnonzero(counts)
        number = np.abs(counts[fired]).astype(np.intp)
        pixels = fired.repeat(number)
        nth = np.arange(1, len(pixels) + 1) - (number.cumsum() - number).repeat(number)
        on = counts[pixels] > 0
        crossed = reference[pixels] + nth * np.where(on, sensor.on[pixels], -sensor.off[pixels])
        rise = sensor.level[pixels] - before[pixels]  # luminance is taken to be log-linear between frames
        share = np.divide(crossed - before[pixels], rise, out=np.zeros(len(rise)), where=rise != 0)
        pixels, share, on = map(np.concatenate, zip((pixels, share, on), sensor.noise(), strict=True))
        events = np.empty(len(pixels), EVENT)
        events["t"] = np.ceil(start + share * (end - start)).clip(start + 1, end)
        (events["y"], events["x"]), events["p"] = np.divmod(pixels, width), on
        if len(events) or end - heard > MAX_GAP / 2:
            yield events.take(np.argsort(events["t"], kind="stable")) if len(events) else _mark(end)
            heard = end
    yield _mark(end)


def through_events(
    frames: np.ndarray,
    step: float = STEP,
    seed: Seed = 0,
    mismatch: float = 0.0,
    noise: float = 0.0,
    fps: float = 25,
) -> np.ndarray:
    """What reading `to_events(frames)` gives at the same size and rate, without making the events."""
    sensor, size = Sensor(frames[0], fps, step, seed, mismatch, noise), (frames.shape[2], frames.shape[1])
    levels, seen = Levels(size, size, fps), np.empty(frames.shape, np.float32)
    for index, frame in enumerate(frames):
        counts = sensor.see(frame)
        if index and noise:
            pixels, _, on = sensor.noise()
            np.add.at(counts, pixels, np.where(on, np.int32(1), np.int32(-1)))
        seen[index] = levels.frame(counts)
    return seen


def _log(frame: np.ndarray) -> np.ndarray:
    luminance = frame.astype(np.float32).reshape(-1)
    luminance += DARK
    return np.log(luminance, out=luminance)


def _mark(time: int) -> np.ndarray:
    return np.array([(time, 0, 0, True), (time, 0, 0, False)], EVENT)


@numba.njit(cache=True, nogil=True, error_model="numpy")
def _fire(
    level: np.ndarray, reference: np.ndarray, on: np.ndarray, off: np.ndarray, counts: np.ndarray
) -> None:
    for i in range(len(level)):
        change, up, down = level[i] - reference[i], on[i], off[i]
        threshold = up if change > 0 else down
        counts[i] = count = np.int32(change / threshold)
        reference[i] += np.float32(count) * threshold
