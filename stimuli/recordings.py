"""Event-camera recordings as input."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from fractions import Fraction
from typing import Protocol

import numpy as np

from .errors import InputError
from .packets import NAME_THE_UNIT, Checker, Columns, clock_start
from .source import Size, check_size

# Cameras' sensors, N-MNIST's, and the eye's own size, which rendered clips have.
SENSORS = [(34, 34), (100, 80), (128, 128), (240, 180), (304, 240), (320, 240), (346, 260), (320, 320)]
SENSORS += [(640, 480), (960, 720), (1280, 720), (1280, 800), (1280, 960)]
# Events a pixel a second. Beyond these, times are likelier to be in another unit than the one guessed.
LEAST_RATE, MOST_RATE = 0.05, 500


class Stored(Protocol):
    """A recording's events, from the start at each iteration, and what it says of itself."""

    @property
    def sensor(self) -> Size | None: ...
    @property
    def unit(self) -> str | None: ...
    def __iter__(self) -> Iterator[Columns]: ...


@dataclass
class Recording:
    """Events as a `Source`. They have no frames of their own, so `rate` may be any."""

    name: str
    size: Size
    rate: Fraction
    span: Fraction | None
    stored: Stored

    @classmethod
    def open(cls, name: str, stored: Stored, rate: Fraction, sensor: Size | None) -> Recording:
        """Reads all the events once, so that a fault is found before any work is done."""
        for size in filter(None, (sensor, stored.sensor)):
            check_size(name, size)
        if sensor and stored.sensor and tuple(sensor) != stored.sensor:
            raise InputError(f"{name}: says that its sensor is {_text(stored.sensor)}, not {_text(sensor)}")
        sensor = stored.sensor or sensor
        checked = Checker(name, sensor, stored.unit)
        for columns in stored:
            checked(columns)
        if checked.latest == checked.first:
            raise InputError(f"{name}: has {'events at one time only' if checked.count else 'no events'}")
        width, height = sensor or _sensor(name, checked.extent)
        span = Fraction(checked.latest - clock_start(checked.first), 10**6)
        if not stored.unit:
            _check_pace(name, checked, width * height)
        return cls(name, (int(width), int(height)), rate, span, stored)

    def packets(self) -> Iterator[np.ndarray]:
        return map(Checker(self.name, self.size, self.stored.unit), self.stored)

    def frames(self, size: Size) -> Iterator[tuple[Fraction, np.ndarray]]:
        from .events import Integrator

        def pictures() -> Iterator[np.ndarray]:
            integrator = Integrator(self.size, size, self.rate)
            for events in self.packets():
                yield from integrator.add(events)
            yield integrator.end_frame()

        return ((index / self.rate, picture) for index, picture in enumerate(pictures()))


def _sensor(name: str, extent: Size) -> Size:
    """The known sensor whose last column and last row the events reach."""
    if extent in SENSORS:
        return extent
    likely = next((size for size in SENSORS if size[0] >= extent[0] and size[1] >= extent[1]), extent)
    raise InputError(
        f"{name}: does not give its sensor's size, and its events span {_text(extent)} pixels; "
        f"give it, perhaps as --sensor {likely[0]}x{likely[1]} (in Python, sensor={likely})"
    )


def _check_pace(name: str, checked: Checker, pixels: int) -> None:
    seconds = (checked.latest - checked.first) / 1e6
    rate = checked.count / pixels / seconds
    if (rate < LEAST_RATE and seconds > 900) or (rate > MOST_RATE and checked.count > 1000):
        raise InputError(
            f"{name}: with times in {checked.unit}, its {checked.count:,} events would last {seconds:g} s, "
            f"which is unlikely; {NAME_THE_UNIT}"
        )


def _text(size: Size) -> str:
    return f"{size[0]}×{size[1]}"
