"""Pixels to grey levels at another size.

The weights are whole numbers and there is one division, at the end. So integer pixels give the same bits
whether they were stored upright or turned, as grey or as RGB, in 8 bits or in 16.
"""

from functools import lru_cache

import numba
import numpy as np
from numpy.lib.stride_tricks import as_strided

from .source import Size

LUMA = np.array([299.0, 587.0, 114.0])  # ITU-R BT.601, in thousandths


def to_grey(pixels: np.ndarray, size: Size, white: float = 255, black: float = 0) -> np.ndarray:
    """Grey levels 0..255, float32, from pixels (height, width[, channels]). Alpha is ignored."""
    height, width = pixels.shape[:2]
    channels = pixels.size // (height * width)
    if channels == 1 and (width, height) == size and (black, white) == (0, 255):
        return pixels.reshape(height, width).astype(np.float32).clip(0, 255)

    whole = pixels.dtype in (np.uint8, np.uint16)
    lines = pixels.reshape(height, -1)
    if not whole or lines.strides[1] != lines.itemsize or lines.strides[0] <= 0:
        lines = np.ascontiguousarray(lines, None if whole else np.float64)
    # Decoders pad their lines. One flat view over lines and padding saves copying the picture.
    stride = lines.strides[0] // lines.itemsize
    flat = as_strided(lines, ((height - 1) * stride + lines.shape[1],), (lines.itemsize,), writeable=False)
    rows, row_weights = _taps(height, size[1])
    columns, column_weights = _taps(width, size[0])
    row_weight = int(row_weights[0].sum())
    # The narrower the sums, the more of them fit in a vector instruction.
    narrowest = np.uint16 if row_weight * white < 2**16 else np.uint32
    sums = np.empty((channels, size[1], size[0]))
    _weighted_sums(
        flat,
        lines.dtype.type(black),
        lines.dtype.type(white),
        rows * stride,
        stride,
        row_weights,
        columns,
        column_weights,
        np.empty(lines.shape[1], narrowest if whole else np.float64),
        sums,
    )
    weight = row_weight * float(column_weights[0].sum())
    total = sums[0]
    if channels >= 3:
        total, weight = np.einsum("c,chw->hw", LUMA, sums[:3]), weight * LUMA.sum()
    return ((total - black * weight) * 255 / ((white - black) * weight)).astype(np.float32)


@lru_cache(maxsize=16)
def _taps(old: int, new: int) -> tuple[np.ndarray, np.ndarray]:
    """For each new pixel along an axis: the first old pixel that it draws on, and the weights from there."""
    pixel = np.arange(new)[:, None]
    if new <= old:  # the length of the overlap, where an old pixel is `new` long
        count = min(old, -(-old // new) + 1)
        first = np.minimum(pixel * old // new, old - count)
        taps = first + np.arange(count)
        weights = np.minimum((taps + 1) * new, (pixel + 1) * old) - np.maximum(taps * new, pixel * old)
    else:  # linear between pixel centres, which are 2 * `new` apart
        count = min(old, 2)
        centre = np.clip((2 * pixel + 1) * old - new, 0, 2 * new * (old - 1))
        first = np.minimum(centre // (2 * new), old - count)
        weights = 2 * new - abs((first + np.arange(count)) * 2 * new - centre)
    weights = weights.clip(0)
    return first.ravel(), (weights // np.gcd.reduce(weights, None)).astype(np.uint16)


@numba.njit(cache=True, nogil=True, fastmath={"reassoc"})
def _weighted_sums(
    flat: np.ndarray,
    black: float,
    white: float,
    row_starts: np.ndarray,
    stride: int,
    row_weights: np.ndarray,
    columns: np.ndarray,
    column_weights: np.ndarray,
    band: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Rows first, into `band`: that pass meets every pixel, and it vectorises."""
    channels, height, width = sums.shape
    for y in range(height):
        band[:] = 0
        for tap in range(row_weights.shape[1]):
            weight, line = row_weights[y, tap], flat[row_starts[y] + tap * stride :]
            if weight:
                for i in range(band.size):
                    band[i] += weight * min(max(line[i], black), white)
        for channel in range(channels):
            for x in range(width):
                total, start = 0.0, columns[x] * channels + channel
                for tap in range(column_weights.shape[1]):
                    # An unsigned index spares the check for a negative one.
                    total += column_weights[x, tap] * band[np.uintp(start + tap * channels)]
                sums[channel, y, x] = total
