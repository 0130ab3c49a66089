"""Gain control: each pixel's change, less what a change of the lighting explains."""

import numpy as np
from numba import njit

PATCH = 8  # the lighting is judged from means over squares this wide, in which noise has cancelled
WHITE = 254.5


class Adapting:
    """Gives each frame's change since the last. The first has none."""

    def __init__(self, gain_control: bool = True) -> None:
        self.gain_control = gain_control
        self._last: tuple[np.ndarray, np.ndarray] | None = None

    def __call__(self, frame: np.ndarray) -> np.ndarray:
        frame = np.array(frame, np.float32, order="C")
        means = _patch_means(frame)
        (before, means_before), self._last = self._last or (frame, means), (frame, means)
        if not self.gain_control:
            return frame - before
        return _unexplained(before, frame, *_lighting(means_before, means))


@njit(cache=True, nogil=True)
def _patch_means(frame: np.ndarray) -> np.ndarray:
    """NaN where a patch is partly saturated, and so no longer follows the lighting."""
    rows, columns = frame.shape[0] // PATCH, frame.shape[1] // PATCH
    means, sums = np.empty((rows, columns)), np.empty(frame.shape[1], np.float32)
    for row in range(rows):
        sums[:] = 0
        for line in frame[row * PATCH : (row + 1) * PATCH]:
            for x in range(len(line)):
                sums[x] += line[x] if line[x] < np.float32(WHITE) else np.float32(np.nan)
        for column in range(columns):
            total = 0.0
            for x in range(column * PATCH, (column + 1) * PATCH):
                total += sums[x]
            means[row, column] = total / PATCH**2
    return means.ravel()


@njit(cache=True, nogil=True)
def _lighting(before: np.ndarray, now: np.ndarray) -> tuple[float, float]:
    """The gain and offset that take most patches from `before` to `now`. Those that moved count little."""
    usable = np.isfinite(before + now)
    before, now = before[usable], now[usable]
    gain, offset = 1.0, 0.0
    for _ in range(4 if len(now) else 0):
        errors = np.abs(now - gain * before - offset)
        weights = 1 / (1 + (errors / (2 * np.median(errors) + 0.05)) ** 2) ** 2
        weights /= weights.sum()
        old, new = (weights * before).sum(), (weights * now).sum()
        spread = weights * (before - old)
        # A plain scene cannot tell gain from offset; the small term then makes it a gain.
        gain = ((spread * (now - new)).sum() + 0.01 * (new + 1) / (old + 1)) / (
            (spread * (before - old)).sum() + 0.01
        )
        gain = min(max(gain, 0.25), 4.0)
        offset = new - gain * old
    return gain, offset


@njit(cache=True, nogil=True)
def _unexplained(before: np.ndarray, now: np.ndarray, gain: float, offset: float) -> np.ndarray:
    change, black, white = np.empty_like(now), np.float32(0), np.float32(255)
    for y in range(now.shape[0]):
        for x in range(now.shape[1]):
            error = now[y, x] - min(max(np.float32(gain) * before[y, x] + np.float32(offset), black), white)
            # A saturated pixel may have been any brighter.
            change[y, x] = min(error, black) if before[y, x] >= np.float32(WHITE) else error
    return change
