"""Frames into input currents for ganglion cells."""

from collections.abc import Sequence

import numpy as np


class Photoreceptors:
    """Each pixel's change of luminance since the last frame, with a share of earlier changes persisting."""

    def __init__(self, persistence: Sequence[float] = ()) -> None:
        self.persistence = persistence
        self._last: np.ndarray | None = None
        self._changes: list[np.ndarray] = []  # newest first

    def __call__(self, frames: np.ndarray) -> np.ndarray:
        frames = np.asarray(frames, np.float32)
        changes = np.empty_like(frames)
        changes[0] = 0 if self._last is None else frames[0] - self._last
        np.subtract(frames[1:], frames[:-1], out=changes[1:])
        self._last = frames[-1].copy()
        if self.persistence:
            for change in changes:
                change += sum(p * past for p, past in zip(self.persistence, self._changes, strict=False))
                self._changes = [change.copy(), *self._changes][: len(self.persistence)]
        return changes


def on_off(signal: np.ndarray, quantum: float, most: int) -> np.ndarray:
    """A signed (frames, height, width) signal as ON and OFF channels, in whole quanta up to `most`.

    Whole numbers add up without rounding, so a cell that never leaks stays the same on every simulator.
    """
    currents = np.empty((len(signal), 2, *signal.shape[1:]), np.float32)
    for frame, (on, off) in zip(signal, currents, strict=True):  # a frame at a time stays in the cache
        np.rint(np.multiply(frame, np.float32(1 / quantum), out=on), out=on)
        np.negative(on, out=off)
    return currents.clip(0, most, out=currents)


def either(signal: np.ndarray, quantum: float, most: int) -> np.ndarray:
    """As `on_off`, with both signs in one channel."""
    currents = np.abs(signal[:, None]) * np.float32(1 / quantum)
    return np.rint(currents, out=currents).clip(0, most, out=currents)
