"""The electrophysiologist's stimuli: one shape on a blank screen that fills a wide field.

Angles are in degrees and times in seconds, but l/|v| is in ms, as in the literature.
"""

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np

from .clip import Clip, read
from .errors import InputError

BACKGROUND = 200.0
STILL = 0.1  # before anything moves
SMALLEST = 4.0  # the angle at which an approach starts


@dataclass(frozen=True)
class Screen:
    """What a pinhole camera at the eye sees. `fov` is the horizontal field."""

    size: tuple[int, int] = (128, 128)
    fov: float = 100.0
    fps: float = 200.0

    def times(self, duration: float) -> np.ndarray:
        if duration * self.fps * math.prod(self.size) > 2**28:
            raise InputError(f"stimulus: {duration:.0f} s is too long for a screen of this size and rate")
        return np.arange(math.ceil(duration * self.fps) + 1) / self.fps

    def show(self, edges: np.ndarray, shape: str, contrast: float) -> Clip:
        """`edges` is (left, right, top) in each frame, as tangents. Pixels are shaded by the area covered."""
        if shape not in ("square", "disc") or not -0.25 <= contrast <= 1:
            raise InputError("stimulus: the shape is square or disc, and the contrast from -0.25 to 1")
        pitch = 2 * math.tan(math.radians(self.fov / 2)) / self.size[0]
        x, y = (np.arange(side, dtype=np.float32) - (side - 1) / 2 for side in self.size)
        left, right, top = (edges / pitch).astype(np.float32)[:, :, None, None]
        if shape == "square":
            covered = _overlap(x, left, right) * _overlap(y[:, None], -top, top)
        else:
            covered = (top + 0.5 - np.hypot(x, y[:, None])).clip(0, 1)
        return read(BACKGROUND * (1 - contrast * covered), size=None, fps=None, source_fps=self.fps)


@dataclass(frozen=True)
class Loom:
    """An object of half-size l comes at speed v, and so subtends 2·atan(l/|v| / time to contact)."""

    l_over_v: float
    shape: Literal["square", "disc"] = "square"
    contrast: float = 1.0  # 1 is black
    receding: bool = False  # the same approach, backwards
    screen: Screen = Screen()

    def __post_init__(self) -> None:
        if not 1 <= self.l_over_v <= 500:
            raise InputError(f"l_over_v: is {self.l_over_v:g}, and must be from 1 to 500 ms")

    def __str__(self) -> str:
        return f"{'receding' if self.receding else 'looming'} {self.shape}, {self.l_over_v:g} ms"

    @property
    def contact_time(self) -> float:
        return STILL + self.l_over_v / 1000 / math.tan(math.radians(SMALLEST / 2))

    def clip(self) -> Clip:
        times = self.screen.times(self.contact_time + STILL * self.receding)
        left = times - STILL if self.receding else self.contact_time - times
        half = self.l_over_v / 1000 / left.clip(1e-6, self.contact_time - STILL)
        return self.screen.show(np.array([-half, half, half]), self.shape, self.contrast)


@dataclass(frozen=True)
class Translation:
    """A square that keeps its angular size while it crosses 60° of azimuth, at `speed` in °/s."""

    size: float = 10.0
    speed: float = 40.0
    contrast: float = 1.0
    screen: Screen = Screen()

    def __post_init__(self) -> None:
        if not (0 < self.size <= 90 and 1 <= self.speed < math.inf):
            raise InputError("translation: the size is at most 90°, and the speed at least 1°/s")

    def __str__(self) -> str:
        return f"{self.size:g}° square at {self.speed:g}° a second"

    def clip(self) -> Clip:
        times, half = self.screen.times(STILL + 60 / self.speed), math.radians(self.size / 2)
        centre = np.radians((self.speed * (times - STILL)).clip(0, 60) - 30)
        edges = np.array([np.tan(centre - half), np.tan(centre + half), math.tan(half) / np.cos(centre)])
        return self.screen.show(edges, "square", self.contrast)


def _overlap(centres: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    return (np.minimum(centres + 0.5, high) - np.maximum(centres - 0.5, low)).clip(min=0)
