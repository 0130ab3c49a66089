"""Wei and Yang's watchful retina, as a rate model (their section 2.3).

    frames ─ gain control ─ DoG fields ─ on and off events ─ pop-out ─ winner ─ gaze

`Retina` is all up to the events, and the third layer's wiring. The competition is `strongest`, or else the
spiking circuit of `wei_yang_spiking`.
"""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Callable
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from ..stimuli.errors import InputError
from ..stimuli.lighting import Adapting
from ..stimuli.mosaic import Mosaic

SPACING = 16  # pixels between third-layer cells
LEVELS = 4  # their weights fall to the edge of their fields in this many steps, which Loihi holds exactly
NOISE = 2.0  # grey levels; where noise peaks above this, the thresholds rise in proportion
SECTORS = 16
FOVEAL_DENSITY = 4  # over that of the cells just outside it
MEMORY, MAX_MEMORY = 3, 16
NOBODY = -1

Competition = Callable[[np.ndarray], np.ndarray]
"""From events (frames, cells) to each frame's winning third-layer cell, or `NOBODY`."""


class Thresholds(NamedTuple):
    """θ1 to θ4, in grey levels a frame; and the least pop-out measure that can win."""

    on: float = 4.0
    on_centre: float = 0.5
    off: float = 4.0
    off_centre: float = 0.5
    pop_out: float = 1.0


class Retina:
    """Sees frame after frame of one clip. The fovea is at `gaze`, at first in the middle of the picture.

    A whole field's change is taken from the mean of `memory` frames, which lifts a slow target out of the
    noise. Its centre's is from the last frame, so an event ends when motion does. The paper's memory is 1.
    With `pursuit` the fovea competes too, or else any stir outside it would pull gaze off its target.
    """

    def __init__(
        self,
        mosaic: Mosaic,
        thresholds: Thresholds | None = None,
        gain_control: bool = True,
        memory: int = MEMORY,
        pursuit: bool = False,
    ) -> None:
        self.mosaic, self.thresholds, self.pursuit = mosaic, thresholds or Thresholds(), pursuit
        for name, value in self.thresholds._asdict().items():
            if not 0 < value < math.inf:
                raise InputError(f"threshold {name}: it is {value:g}, and must be a positive number")
        if not 1 <= memory <= MAX_MEMORY:
            raise InputError(f"memory: it is {memory}, and must be from 1 to {MAX_MEMORY} frames")
        self.gaze: tuple[int, int] | None = None
        self._change = Adapting(gain_control)
        self._changes: deque[np.ndarray] = deque(maxlen=memory)  # newest first
        self._shares = [1 - age / memory for age in range(memory)]
        peripheral, (x, y) = np.flatnonzero(mosaic.diameter > 1), mosaic.geometry.middle
        self._around = peripheral[np.arctan2(mosaic.y - y, mosaic.x - x)[peripheral].argsort(kind="stable")]
        self._centres = csr_array(mosaic.fields.maximum(0))

    def events(self, frame: np.ndarray) -> np.ndarray:
        """Each cell's response over its threshold: above 1 in an on event, below −1 in an off event, or 0."""
        height, width = frame.shape
        self.gaze = self.gaze or (width // 2, height // 2)
        self._changes.appendleft(change := self._change(frame))
        since_mean = np.sum([share * old for share, old in zip(self._shares, self._changes, strict=False)], 0)
        response, centre = self.mosaic.fields @ self._view(since_mean), self._centres @ self._view(change)
        if self._change.gain_control:
            left, top = self._corner
            x, y = self.mosaic.x[self._around] + left, self.mosaic.y[self._around] + top
            around = self._around[(x >= 0) & (x < width) & (y >= 0) & (y < height)]
            gain = np.float32(NOISE / max(NOISE, _noise(np.abs(response[around]))))
            response, centre = gain * response, gain * centre
        limit = self.thresholds
        on = (response > limit.on) & (centre > limit.on_centre)
        off = (response < -limit.off) & (centre < -limit.off_centre)
        return np.asarray(response * (on / limit.on + off / limit.off), np.float32)

    def _view(self, change: np.ndarray) -> np.ndarray:
        """The change as it falls on the mosaic, row after row.

        Both frames of a change are thus seen from the present gaze, so a shift of gaze is no event.
        """
        (width, height), (left, top) = self.mosaic.geometry.size, (-self._corner).tolist()
        if change.shape == (height, width) and left == top == 0:
            return change.ravel()
        view = np.full((height, width), change.mean())
        seen = change[max(-top, 0) : height - top, max(-left, 0) : width - left]
        view[max(top, 0) :, max(left, 0) :][: seen.shape[0], : seen.shape[1]] = seen
        return view.ravel()

    @property
    def _corner(self) -> np.ndarray:
        """Where in the picture the mosaic's first pixel is."""
        return np.subtract(self.gaze or self.mosaic.geometry.middle, self.mosaic.geometry.middle)

    @property
    def grid(self) -> tuple[int, int]:
        """The third layer's rows and columns."""
        width, height = self.mosaic.geometry.size
        return -(-height // SPACING), -(-width // SPACING)

    @cached_property
    def wiring(self) -> csr_array:
        """weights[third-layer cell, ganglion cell]. Wider fields lie further apart, so they reach further."""
        (rows, columns), cells = self.grid, np.flatnonzero(self.pursuit | (self.mosaic.diameter > 1))
        x, y = ((along[cells, None, None] + 0.5) / SPACING - 0.5 for along in (self.mosaic.x, self.mosaic.y))
        reach = 1 + self.mosaic.diameter[cells, None, None] / 2 / SPACING
        near = np.arange(-2, 3)
        row, column = np.broadcast_arrays(np.rint(y) + near[:, None], np.rint(x) + near)
        weights = np.ceil(LEVELS * (2 - 2 * np.hypot(row - y, column - x) / reach).clip(max=1)) / LEVELS
        weights[self.mosaic.diameter[cells] == 1] /= FOVEAL_DENSITY
        joined = (weights > 0) & (row >= 0) & (row < rows) & (column >= 0) & (column < columns)
        places = (row * columns + column)[joined].astype(int), cells[np.nonzero(joined)[0]]
        return csr_array((weights[joined], places), (rows * columns, len(self.mosaic)), np.float32)

    def pop_out(self, events: np.ndarray) -> np.ndarray:
        """The logarithm of step 6's product, over the cells that respond, as (frames, third-layer cells)."""
        return (self.wiring @ strength(events).T).T

    def strongest(self, events: np.ndarray) -> np.ndarray:
        """The rate model's `Competition`."""
        measure = self.pop_out(events)
        return np.where(measure.max(axis=1) > self.thresholds.pop_out, measure.argmax(axis=1), NOBODY)

    def locate(self, winner: int, events: np.ndarray) -> np.ndarray:
        """Where in the picture a winner points, as (x, y): at the middle of the events that it hears."""
        own = slice(*self.wiring.indptr[winner : winner + 2])
        cells = self.wiring.indices[own]
        weights = self.wiring.data[own] * (np.abs(events[cells]) + 1e-9)
        return self._corner + np.average([self.mosaic.x[cells], self.mosaic.y[cells]], 1, weights)


def strength(events: np.ndarray) -> np.ndarray:
    return np.log1p(np.abs(events))


def _noise(sizes: np.ndarray) -> float:
    """The peak response in a typical sector, from cells in order around the fovea.

    Noise is everywhere and a target is not. Peaks, since a codec's noise comes in rare, strong patches.
    """
    if len(sizes) < SECTORS:
        return 0.0
    peaks = np.sort(np.maximum.reduceat(sizes, np.arange(SECTORS) * len(sizes) // SECTORS))
    quartile = 3 * len(sizes) // 4
    # Many targets could fill most sectors, but would leave most cells quiet.
    return min(peaks[SECTORS // 2], 6 * np.partition(sizes, quartile)[quartile])
