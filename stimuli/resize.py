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
GREY = np.ones(1)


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
    rows, row_weights, row_weight = _taps(height, size[1])
    columns, column_weights, column_weight = _taps(width, size[0])
    # The narrower the sums, the more of them fit in a vector instruction.
    narrowest = np.uint16 if row_weight * white < 2**16 else np.uint32
    grey = np.empty((size[1], size[0]), np.float32)
    _weighted_means(
        flat,
        stride,
        lines.dtype.type(black),
        lines.dtype.type(white),
        LUMA if channels >= 3 else GREY,
        channels,
        rows,
        row_weights,
        columns,
        column_weights,
        float(row_weight * column_weight),
        np.empty(lines.shape[1], narrowest if whole else np.float64),
        0 if whole else 0.0,
        grey,
    )
    return grey


@lru_cache(maxsize=16)
def _taps(old: int, new: int) -> tuple[np.ndarray, np.ndarray, int]:
    """For each new pixel on an axis, the first old one that it draws on and the weights; then their sum."""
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
    weights //= np.gcd.reduce(weights, None)
    return first.ravel(), weights.astype(np.uint16), int(weights[0].sum())


@numba.njit(cache=True, nogil=True, error_model="numpy", fastmath={"reassoc"})
def _weighted_means(
    flat: np.ndarray,
    stride: int,
    black: float,
    white: float,
    shares: np.ndarray,
    channels: int,
    rows: np.ndarray,
    row_weights: np.ndarray,
    columns: np.ndarray,
    column_weights: np.ndarray,
    weight: float,
    band: np.ndarray,
    zero: float,
    grey: np.ndarray,
) -> None:
    """Rows first, into `band`: that pass meets every pixel, and it vectorises. Sums have `zero`'s type."""
    weight, sums = weight * shares.sum(), np.empty(len(columns))
    for y in range(len(rows)):
        band[:], sums[:] = 0, 0
        for tap in range(row_weights.shape[1]):
            share, line = row_weights[y, tap], flat[(rows[y] + tap) * stride :]
            if share:
                for i in range(band.size):
                    band[i] += share * min(max(line[i], black), white)
        for channel in range(len(shares)):
            for x in range(len(columns)):
                total, start = zero, columns[x] * channels + channel
                for tap in range(column_weights.shape[1]):
                    # An unsigned index spares the check for a negative one.
                    total += column_weights[x, tap] * band[np.uintp(start + tap * channels)]
                sums[x] += shares[channel] * total
        for x in range(len(columns)):
            grey[y, x] = (sums[x] - black * weight) * 255 / ((white - black) * weight)
