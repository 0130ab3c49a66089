"""Local contrast at three scales, adapted so that whatever keeps still fades from view."""

import numpy as np
from numba import njit

SCALES = 3  # each with half the width and height of the last
DARK = 16.0  # added before the logarithm, which would otherwise magnify the noise in shadows
GAIN, MOST = 6.0, 15  # quanta for the local mean contrast, and at most
_CENTRE = tuple(np.array([0.02, 0.23, 0.5, 0.23, 0.02], np.float32))  # σ 0.8
_BINOMIAL = tuple(np.array([1, 4, 6, 4, 1], np.float32) / 16)  # σ 2, with taps two pixels apart


class Contrast:
    """Log luminance, less its running mean in each pixel; centre less surround; over its local mean size.

    `adaptation` is the running mean's time constant in frames, and `faint` the contrast that counts as noise.
    With no adaptation, still things stay in view; with no gain `control`, the divisor is `faint` alone.
    """

    def __init__(self, adaptation: float | None = 4.0, faint: float = 0.012, control: bool = True) -> None:
        self._numbers = np.array([1 / (1 + adaptation) if adaptation else 0, faint, control], np.float32)
        self._mean = np.empty(0, np.float32)

    def __call__(self, frames: np.ndarray) -> list[np.ndarray]:
        """For each scale, finest first, whole signed quanta as float32 (frames, height, width)."""
        light = np.log(np.maximum(frames, 0, dtype=np.float32) + np.float32(DARK), order="C")
        if not self._mean.size:
            self._mean = light[0] * bool(self._numbers[0])
        count, height, width = light.shape
        scales = [np.empty((count, height >> n, width >> n), np.float32) for n in range(SCALES)]
        _contrast(light, self._mean, self._numbers, tuple(scales))
        return scales


@njit(cache=True, nogil=True, error_model="numpy")
def _contrast(light: np.ndarray, mean: np.ndarray, numbers: np.ndarray, scales: tuple) -> None:
    pace, faint, control = numbers
    for frame in range(len(light)):
        image = np.empty_like(mean)
        for y in range(len(mean)):
            for x in range(mean.shape[1]):
                image[y, x] = light[frame, y, x] - mean[y, x]
                mean[y, x] += pace * image[y, x]
        for number, scale in enumerate(scales):
            if number:
                image = _halved(image)
            centre = _blurred(image, _CENTRE, 1)
            band, size = centre.ravel(), _blurred(centre, _BINOMIAL, 2).ravel()
            for n in range(len(band)):
                band[n] -= size[n]
                size[n] = abs(band[n])
            usual, quanta = _blurred(size.reshape(image.shape), _BINOMIAL, 2).ravel(), scale[frame].ravel()
            for n in range(len(band)):
                whole = np.rint(np.float32(GAIN) * band[n] / (control * usual[n] + faint))
                quanta[n] = min(max(whole, np.float32(-MOST)), np.float32(MOST))


@njit(cache=True, nogil=True)
def _halved(image: np.ndarray) -> np.ndarray:
    half = np.empty((image.shape[0] // 2, image.shape[1] // 2), np.float32)
    for y, row in enumerate(half):
        upper, lower = image[2 * y], image[2 * y + 1]
        for x in range(len(row)):
            row[x] = np.float32(0.25) * (upper[2 * x] + upper[2 * x + 1] + lower[2 * x] + lower[2 * x + 1])
    return half


@njit(cache=True, nogil=True)
def _blurred(image: np.ndarray, taps: tuple, apart: int) -> np.ndarray:
    """Five taps down the columns, then along the rows. The border's pixels go on beyond it.

    Rows are taken end to end, since the processor's vectors pay only in long loops.
    """
    (height, width), reach = image.shape, 2 * apart
    wide = width + 2 * reach
    tall = np.empty((height + 2 * reach + 1, wide), np.float32)
    for y in range(len(tall)):
        row, padded = image[min(max(y - reach, 0), height - 1)], tall[y]
        for x in range(width):
            padded[x + reach] = row[x]
        for x in range(reach):
            padded[x], padded[reach + width + x] = row[0], row[width - 1]
    rows = _smoothed(_smoothed(tall.ravel(), taps, apart * wide), taps, apart)
    blurred = np.empty_like(image)
    for y in range(height):
        row = rows[y * wide :]
        for x in range(width):
            blurred[y, x] = row[x]
    return blurred


@njit(cache=True, nogil=True)
def _smoothed(line: np.ndarray, taps: tuple, apart: int) -> np.ndarray:
    smoothed = np.empty(len(line) - 4 * apart, np.float32)
    b, c, d, e = line[apart:], line[2 * apart :], line[3 * apart :], line[4 * apart :]
    for n in range(len(smoothed)):
        smoothed[n] = taps[0] * (line[n] + e[n]) + taps[1] * (b[n] + d[n]) + taps[2] * c[n]
    return smoothed
