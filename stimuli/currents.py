"""Frames into input currents for ON and OFF ganglion cells."""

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

    Whole quanta leave a ganglion cell no charge to carry into the next frame.
    """
    quanta = np.rint(signal * np.float32(1 / quantum))
    currents = np.stack([quanta, -quanta], axis=1)
    return np.clip(currents, 0, most, out=currents)
