"""Wei and Yang's mosaic of ganglion cells: one a pixel in the fovea, and ever wider fields around it.

H. Wei and X.-B. Yang, A multi-layers neural network model based on characteristics of ganglions' receptive
fields in retina and an algorithm for watchfulness-keeping.
"""

from __future__ import annotations

import json
import math
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from numba import njit
from scipy.sparse import csr_array, vstack

from .dog import WIDEST, balanced
from .errors import InputError
from .files import atomic, read_at_most, writing
from .source import Size, check_size, naming

FORMAT = 1
MAX_PIXELS = 2**23
MAX_MEGABYTES = 128


@dataclass(frozen=True)
class Geometry:
    """A field at r pixels from the middle is D = f(a^(r/k)) wide (1); f rounds down to an odd number."""

    size: Size
    a: float
    k: float

    @classmethod
    def of(cls, size: Size, a: float = 2.0, k: float | None = None) -> Geometry:
        """Unless given, k is the paper's 30, scaled from its 256 pixels to the image's height."""
        check_size("mosaic", size)
        # An upright image goes by its width, which the fovea must fit as well.
        return cls((int(size[0]), int(size[1])), a, 30 * min(size) / 256 if k is None else k)

    def __post_init__(self) -> None:
        check_size("mosaic", self.size)
        width, height = self.size
        if width * height > MAX_PIXELS:
            raise InputError(f"mosaic: {width}×{height} is more than the limit of {MAX_PIXELS:,} pixels")
        if not 1 < self.a < math.inf:
            raise InputError(f"mosaic: a is {self.a:g}; it must be above 1, or fields do not grow outwards")
        if not 0 < self.k < math.inf:
            raise InputError(f"mosaic: k is {self.k:g}; it must be a positive number of pixels")
        if (across := 2 * self.k * math.log(3, self.a)) > min(self.size):
            raise InputError(
                f"mosaic: a = {self.a:g} and k = {self.k:g} give a fovea {across:.0f} pixels across, "
                f"larger than the {width}×{height} image; raise a or lower k"
            )

    @property
    def middle(self) -> tuple[int, int]:
        return self.size[0] // 2, self.size[1] // 2

    @property
    def fovea_radius(self) -> int:
        return int(self.k * math.log(3, self.a))

    def diameter(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        """Of a field centred there. Growth stops at the widest field of the paper's table."""
        radii = self.k * np.log(np.arange(3, WIDEST + 1, 2)) / math.log(self.a)
        return 1 + 2 * np.searchsorted(radii, np.hypot(x - self.middle[0], y - self.middle[1]), "right")


@dataclass(frozen=True, eq=False)
class Mosaic:
    """Cells with square fields, in order of diameter, then of row, then of column.

    >>> mosaic = Mosaic.grow((256, 256))
    >>> mosaic.geometry.fovea_radius, int(mosaic.diameter.max()), int(mosaic.coverage.min())
    (47, 19, 1)
    """

    geometry: Geometry
    x: np.ndarray
    y: np.ndarray
    on_centre: np.ndarray  # as drawn by Algorithm 2.1; every cell still signals both on and off events

    @classmethod
    def grow(cls, size: Size, a: float = 2.0, k: float | None = None, seed: int = 0) -> Mosaic:
        """Algorithm 2.1: put a cell on a random uncovered pixel, until there is none."""
        if seed < 0:
            raise InputError(f"mosaic: the seed is {seed}; it must not be negative")
        geometry, rng = Geometry.of(size, a, k), np.random.default_rng(seed)
        width, height = geometry.size
        diameters = geometry.diameter(np.arange(width), np.arange(height)[:, None])
        y, x = np.nonzero(_centres(diameters, rng.permutation(width * height)))
        order = np.argsort(diameters[y, x], kind="stable")
        return cls(geometry, x[order], y[order], rng.random(len(x)) < 0.5)

    def __len__(self) -> int:
        return len(self.x)

    @cached_property
    def diameter(self) -> np.ndarray:
        return self.geometry.diameter(self.x, self.y)

    @cached_property
    def fields(self) -> csr_array:
        """The ON operators as weights[cell, pixel]; the OFF ones are their negatives."""
        (width, height), parts = self.geometry.size, []
        for diameter in np.unique(self.diameter).tolist():
            offsets, own = np.arange(diameter) - diameter // 2, self.diameter == diameter
            x, y = self.x[own, None, None] + offsets, self.y[own, None, None] + offsets[:, None]
            inside = (x >= 0) & (x < width) & (y >= 0) & (y < height)
            starts = np.append(0, inside.sum(axis=(1, 2)).cumsum()).astype(np.int32)
            weights, pixels = balanced(inside)[inside], (y * width + x)[inside].astype(np.int32)
            parts.append(csr_array((weights, pixels, starts), (len(x), width * height), np.float32))
        return csr_array(vstack(parts))

    @cached_property
    def coverage(self) -> np.ndarray:
        """How many fields cover each pixel, as (height, width)."""
        width, height = self.geometry.size
        return np.bincount(self.fields.indices, minlength=width * height).reshape(height, width)

    def save(self, path: str | Path) -> None:
        cells = np.column_stack([self.x, self.y, self.on_centre]).tolist()
        with writing(Path(path)), atomic(Path(path)) as scratch:
            scratch.write_text(json.dumps({"format": FORMAT, **vars(self.geometry), "cells": cells}), "utf-8")

    @classmethod
    def load(cls, path: str | Path) -> Mosaic:
        faults = ValueError, TypeError, LookupError, OverflowError, RecursionError
        text = read_at_most(path, MAX_MEGABYTES, "a mosaic")
        with naming(str(path), *faults, cause="is not a mosaic"):
            stored = json.loads(text)
            if stored["format"] != FORMAT:
                raise ValueError(f"its format is not {FORMAT}")
            width, height = stored["size"]
            try:
                geometry = Geometry((width, height), stored["a"], stored["k"])
            except InputError as error:
                raise ValueError(error) from None
            x, y, on_centre = np.array(stored["cells"]).astype(int, casting="safe").reshape(-1, 3).T
            if not ((x >= 0) & (x < width) & (y >= 0) & (y < height)).all():
                raise ValueError("a cell lies outside the image")
            order = np.lexsort((x, y, geometry.diameter(x, y)))
            mosaic = cls(geometry, x[order], y[order], on_centre[order] != 0)
            if (mosaic.diameter**2).sum() > 64 * width * height:
                raise ValueError("its fields cover the image more than 64 times over")
            if not mosaic.coverage.all():
                raise ValueError("its cells leave pixels uncovered")
        return mosaic


@njit(cache=True)
def _centres(diameters: np.ndarray, order: np.ndarray) -> np.ndarray:
    """The first free pixel of a shuffled list is a random one of those that are free."""
    free, centres = np.ones(diameters.shape, np.bool_), np.zeros(diameters.shape, np.bool_)
    for pixel in order:
        y, x = divmod(pixel, diameters.shape[1])
        if free[y, x]:
            reach = diameters[y, x] // 2
            free[max(y - reach, 0) : y + reach + 1, max(x - reach, 0) : x + reach + 1] = False
            centres[y, x] = True
    return centres
