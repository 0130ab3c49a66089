"""Events as grey frames, so that they take the same path as video.

Each sensor pixel adds up its events into a log luminance L, which leaks. Each pixel of the eye shows the
mean L of the sensor pixels that it covers, so the scale is the same for a sensor of any size.
"""

import math
from collections.abc import Iterator
from fractions import Fraction

import numba
import numpy as np

from .packets import clock_start
from .resize import to_grey
from .source import Size

STEP = 0.2  # the nominal change of log luminance that makes an event
LEAK_SECONDS = 2.0  # against drift, since no sensor's ON and OFF events balance
DARK, GREY = 16, 80  # luminance is a grey level plus DARK; GREY is shown where nothing has happened
# A little more than from black to white. A hot pixel sticks here, and so adds nothing that changes.
MAX_LEVEL = 3.0


class Levels:
    """Each sensor pixel's L, a frame at a time."""

    def __init__(self, sensor: Size, size: Size, fps: float | Fraction) -> None:
        self._levels = np.zeros(sensor[::-1], np.float32)
        self._size, self._kept = size, np.float32(math.exp(-1 / (LEAK_SECONDS * fps)))

    def frame(self, counts: np.ndarray) -> np.ndarray:
        """The next grey frame, from each pixel's ON less OFF events since the last one."""
        levels = self._levels
        _integrate(levels.reshape(-1), counts.reshape(-1), self._kept)
        if levels.shape[::-1] != self._size:
            levels = to_grey(levels, self._size, MAX_LEVEL, -MAX_LEVEL) * (2 * MAX_LEVEL / 255) - MAX_LEVEL
        grey = np.exp(levels * np.float32(0.5))  # half the contrast, so that black to white nearly fits
        _to_range(grey.reshape(-1))
        return grey


class Integrator:
    """Packets of events, cut anywhere, into frames. Frame n holds those up to the time n / fps."""

    def __init__(self, sensor: Size, size: Size, fps: Fraction) -> None:
        self._levels, self._period = Levels(sensor, size, fps), 10**6 / fps
        self._counts = np.zeros(sensor[::-1], np.int32)
        self._origin: int | None = None
        self._given = 0

    def add(self, events: np.ndarray) -> Iterator[np.ndarray]:
        """The frames that these events end. They must be on the sensor; a late one joins the open frame."""
        if self._origin is None and len(events):
            self._origin = clock_start(int(events["t"][0]))
        (t, x, y, p), done = (events[name] for name in "txyp"), 0
        while self._origin is not None:
            due = self._origin + math.floor(self._given * self._period)
            if (done := _count(t, x, y, p, done, due, self._counts)) == len(events):
                return
            yield self.end_frame()

    def end_frame(self) -> np.ndarray:
        frame = self._levels.frame(self._counts)
        self._counts[:] = 0
        self._given += 1
        return frame


@numba.njit(cache=True, nogil=True)
def _count(
    t: np.ndarray, x: np.ndarray, y: np.ndarray, p: np.ndarray, start: int, due: int, counts: np.ndarray
) -> int:
    """Count events from `start` up to the first that is after `due`, and give its index."""
    for i in range(start, len(t)):
        if t[i] > due:
            return i
        counts[y[i], x[i]] += 1 if p[i] else -1
    return len(t)


@numba.njit(cache=True, nogil=True)
def _integrate(levels: np.ndarray, counts: np.ndarray, kept: np.float32) -> None:
    step, most = np.float32(STEP), np.float32(MAX_LEVEL)
    for i in range(len(levels)):
        level = levels[i] * kept + np.float32(counts[i]) * step
        # Left to leak for minutes, a level would become a denormal number, which is slow.
        levels[i] = min(max(level, -most), most) if abs(level) > np.float32(1e-20) else np.float32(0)


@numba.njit(cache=True, nogil=True)
def _to_range(ratios: np.ndarray) -> None:
    for i in range(len(ratios)):
        grey = np.float32(GREY + DARK) * ratios[i] - np.float32(DARK)
        ratios[i] = min(max(grey, np.float32(0)), np.float32(255))
