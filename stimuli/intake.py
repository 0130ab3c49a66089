"""A camera's pictures or packets of events, given one at a time, as the frames that their file gives."""

import math
from collections.abc import Iterable
from fractions import Fraction

import numpy as np

from .clip import Resampler
from .errors import InputError
from .events import Integrator
from .packets import Checker, fields
from .resize import to_grey
from .source import Size, check_size, exact_rate

MAX_PAUSE = 10  # seconds between pictures; a longer one is likelier a time in milliseconds


class Pictures:
    """Those without a time come `source_fps` a second."""

    def __init__(self, size: Size, rate: Fraction, source_fps: float) -> None:
        self._size, self._period = size, 1 / exact_rate("fps", source_fps)
        self._resampler = Resampler(rate)
        self._origin: float | None = None

    def add(self, picture: np.ndarray, time: float | None) -> Iterable[np.ndarray]:
        if picture.dtype.names:
            raise InputError("events: need their sensor's size; make the Stream with sensor=(width, height)")
        if picture.dtype != np.uint8 or picture.ndim < 2 or picture.shape[2:] not in ((), (3,)):
            raise InputError(f"picture: is {picture.dtype} {picture.shape}, not uint8 (height, width[, 3])")
        check_size("picture", (picture.shape[1], picture.shape[0]))
        return self._resampler.add(self._since_start(time), to_grey(picture, self._size, 255))

    def end(self) -> Iterable[np.ndarray]:
        return ()

    def _since_start(self, time: float | None) -> Fraction:
        last, started = self._resampler.time, self._resampler.given > 0
        if started and (time is None) != (self._origin is None):
            raise InputError("picture: give a time with every picture, or with none")
        if time is None:
            return last + self._period * started
        if not math.isfinite(time):
            raise InputError(f"picture: its time is {time}")
        self._origin = time if self._origin is None else self._origin
        # The fraction that was meant, so that n / 30 falls on a frame wherever a file's picture would.
        exact = Fraction(float(time - self._origin)).limit_denominator(10**6)
        if started and not 0 < exact - last <= MAX_PAUSE:
            raise InputError(
                f"picture: comes {float(exact - last):g} s after the last; times are in seconds, and rise "
                f"by at most {MAX_PAUSE}. After a pause, call reset()"
            )
        return exact


class Events:
    def __init__(self, size: Size, rate: Fraction, sensor: Size) -> None:
        check_size("sensor", sensor)
        self._sensor, self._integrator = sensor, Integrator(sensor, size, rate)
        self._checked: Checker | None = None

    def add(self, packet: np.ndarray, time: float | None) -> Iterable[np.ndarray]:
        if time is not None or not packet.dtype.names:
            raise InputError(
                "events: a Stream with a sensor takes arrays with fields t, x, y and p, and no time"
            )
        columns, unit = fields("events", packet)
        if not unit and columns["t"].dtype.kind == "f":  # one packet is too little to guess from
            raise InputError("events: t must be integer microseconds, or be named t_s, t_ms, t_us or t_ns")
        self._checked = self._checked or Checker("events", self._sensor, unit)
        return self._integrator.add(self._checked(columns))

    def end(self) -> Iterable[np.ndarray]:
        return [self._integrator.end_frame()] if self._checked and self._checked.count else ()
