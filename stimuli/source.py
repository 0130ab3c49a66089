"""What every reader gives, and the limits that all of them keep."""

import math
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from fractions import Fraction
from numbers import Integral
from typing import Protocol

import numpy as np

from .errors import InputError

Size = tuple[int, int]  # width, height

MAX_SIDE = 8192
MAX_HOURS = 24
MIN_FPS, MAX_FPS = 0.01, 100_000


class Source(Protocol):
    """An input at its own size and rate."""

    name: str
    size: Size  # as displayed
    rate: Fraction  # the mean, if it varies
    span: Fraction | None  # seconds from the first frame to the last; may be an estimate

    def frames(self, size: Size) -> Iterator[tuple[Fraction, np.ndarray]]:
        """Each grey picture at `size`, after its time in seconds. Times start at 0 and increase."""
        ...


@contextmanager
def naming(name: str, *errors: type[Exception], cause: str = "cannot be read") -> Generator[None]:
    """Turn the system's errors, and a library's `errors`, into an `InputError` about `name`."""
    try:
        yield
    except InputError:
        raise
    except (OSError, *errors) as error:
        raise InputError(f"{name}: {cause} ({getattr(error, 'strerror', None) or error})") from error


def check_size(name: str, size: Size) -> None:
    if not all(isinstance(side, Integral) and 1 <= int(side) <= MAX_SIDE for side in size):
        raise InputError(
            f"{name}: {size[0]}×{size[1]} pixels; each side must be a whole number from 1 to {MAX_SIDE}"
        )


def check_length(name: str, seconds: Fraction) -> None:
    if seconds > MAX_HOURS * 3600:
        raise InputError(f"{name}: lasts {float(seconds) / 3600:.1f} hours; the limit is {MAX_HOURS}")


def check_count(name: str, frames: int) -> None:
    if frames < 2:
        raise InputError(f"{name}: has {'only one frame' if frames else 'no frames'}; motion needs two")


def exact_rate(name: str, fps: float | Fraction) -> Fraction:
    """The frame rate that `fps` stands for: 29.97 is 30000/1001, however it was rounded."""
    if not MIN_FPS <= fps <= MAX_FPS:
        raise InputError(f"{name}: a frame rate of {float(fps):g}; it must be from {MIN_FPS} to {MAX_FPS}")
    television = Fraction(round(fps * 1.001) * 1000, 1001)
    if television.numerator % 6000 == 0 and math.isclose(fps, television, rel_tol=2e-6):
        return television
    return Fraction(float(fps)).limit_denominator(10_000)
