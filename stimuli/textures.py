"""Seeded textures: square arrays of grey levels that tile without a seam."""

from collections.abc import Sequence

import numpy as np

from .errors import InputError

_SIDE = 128


def mottled(rng: np.random.Generator, grey: float, contrast: float) -> np.ndarray:
    """Noise with the 1/f spectrum of natural images, with this mean and standard deviation."""
    frequency = np.hypot(np.fft.fftfreq(_SIDE)[:, None], np.fft.rfftfreq(_SIDE))
    frequency[0, 0] = np.inf
    field = np.fft.irfft2(np.fft.rfft2(rng.standard_normal((_SIDE, _SIDE))) / frequency)
    return grey + contrast * field / field.std()


def patches(rng: np.random.Generator, grey: float, contrast: float, count: int = 40) -> np.ndarray:
    """Overlapping rectangles with sharp edges, like posters and furniture along a wall."""
    texture = np.full((_SIDE, _SIDE), float(grey))
    for extent in np.geomspace(_SIDE / 3, _SIDE / 16, count):
        rows, columns = (rng.integers(_SIDE) + np.arange(int(extent * rng.uniform(0.4, 1.4))) for _ in "yx")
        texture[np.ix_(rows % _SIDE, columns % _SIDE)] = rng.normal(grey, contrast)
    return texture


def panes(wall: float, glass: float) -> np.ndarray:
    """One window in its piece of wall."""
    return np.pad(np.full((8, 8), float(glass)), 4, constant_values=wall)


def mipmap(paints: Sequence[float | np.ndarray]) -> tuple[np.ndarray, np.ndarray]:
    """Every paint at every halving of its size in one flat array, and each one's (start, side) in it."""
    levels, places, end = [np.empty(0)], {}, 0
    for paint in paints:
        if id(paint) in places:
            continue
        level = np.atleast_2d(paint).astype(float)
        side = len(level)
        if level.shape != (side, side) or side.bit_count() != 1:
            raise InputError(f"a texture must be square, its side a power of two, not {level.shape}")
        places[id(paint)] = end, side
        while side:
            levels.append(level.ravel())
            end, side = end + level.size, side // 2
            level = (level[:-1:2, :-1:2] + level[1::2, :-1:2] + level[:-1:2, 1::2] + level[1::2, 1::2]) / 4
    index = np.array([places[id(paint)] for paint in paints], dtype=np.int64).reshape(-1, 2)
    return np.concatenate(levels, dtype=np.float32), index
