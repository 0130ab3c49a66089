"""Local contrast at three scales, adapted so that whatever keeps still fades from view."""

import numpy as np
from numba import njit

SCALES = 3  # each with half the width and height of the last
DARK = 16.0  # added before the logarithm, which would otherwise magnify the noise in shadows
GAIN, MOST = 6.0, 15  # quanta for the local mean contrast, and at most
_CENTRE = tuple(np.float32([0.02, 0.23, 0.5, 0.23, 0.02]))  # σ 0.8
_BINOMIAL = tuple(np.float32([1, 4, 6, 4, 1]) / 16)  # σ 2, with taps two pixels apart


class Contrast:
    """Log luminance, less its running mean in each pixel; centre less surround; over its local mean size.

    `adaptation` is the running mean's time constant in frames, and `faint` the contrast that counts as noise.
    Without gain `control`, contrast is divided by `faint` alone.
    """

    def __init__(self, adaptation: float = 8.0, faint: float = 0.012, control: bool = True) -> None:
        self._numbers = np.float32([1 / (1 + adaptation), faint, control])
        self._mean: np.ndarray | None = None

    def __call__(self, frames: np.ndarray) -> list[np.ndarray]:
        """For each scale, finest first, whole signed quanta as float32 (frames, height, width)."""
        light = np.log(np.maximum(frames, 0, dtype=np.float32) + np.float32(DARK), order="C")
        if self._mean is None:
            self._mean = light[0].copy()
        count, height, width = light.shape
        scales = [np.empty((count, height >> n, width >> n), np.float32) for n in range(SCALES)]
        _contrast(light, self._mean, self._numbers, tuple(scales))
        return scales


@njit(cache=True, nogil=True, error_model="numpy")
def _contrast(light: np.ndarray, mean: np.ndarray, numbers: np.ndarray, scales: tuple) -> None:
    pace, faint, control = numbers
    line = np.empty(light.shape[2] + 8, np.float32)
    for frame in range(len(light)):
        image = light[frame] - mean
        mean += pace * image
        for number, scale in enumerate(scales):
            if number:
                image = _halved(image)
            band = _blurred(image, line, _CENTRE, 1)
            band -= _blurred(band, line, _BINOMIAL, 2)
            usual, quanta = _blurred(np.abs(band), line, _BINOMIAL, 2).ravel(), scale[frame].ravel()
            for n, value in enumerate(band.ravel()):
                whole = np.rint(np.float32(GAIN) * value / (control * usual[n] + faint))
                quanta[n] = min(max(whole, np.float32(-MOST)), np.float32(MOST))


@njit(cache=True, nogil=True)
def _halved(image: np.ndarray) -> np.ndarray:
    half = np.empty((image.shape[0] // 2, image.shape[1] // 2), np.float32)
    for y, row in enumerate(half):
        upper, lower = image[2 * y], image[2 * y + 1]
        for x in range(len(row)):
            row[x] = np.float32(0.25) * (upper[2 * x] + upper[2 * x + 1] + lower[2 * x] + lower[2 * x + 1])
    return half


@njit(cache=True, nogil=True, inline="always")
def _blurred(image: np.ndarray, line: np.ndarray, taps: tuple, apart: int) -> np.ndarray:
    """Five taps down the columns, then along the rows. The border's pixels go on beyond it."""
    (height, width), blurred = image.shape, np.empty_like(image)
    outer, inner, middle = taps[0], taps[1], taps[2]
    for y in range(height):
        a, b = max(y - 2 * apart, 0), max(y - apart, 0)
        d, e = min(y + apart, height - 1), min(y + 2 * apart, height - 1)
        for x in range(width):
            ends, sides = image[a, x] + image[e, x], image[b, x] + image[d, x]
            line[x + 2 * apart] = outer * ends + inner * sides + middle * image[y, x]
        for x in range(2 * apart):
            line[x], line[width + 2 * apart + x] = line[2 * apart], line[width + 2 * apart - 1]
        for x in range(width):
            ends, sides = line[x] + line[x + 4 * apart], line[x + apart] + line[x + 3 * apart]
            blurred[y, x] = outer * ends + inner * sides + middle * line[x + 2 * apart]
    return blurred
