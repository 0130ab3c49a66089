"""Arrays as input, in memory or in `.npy` files."""

from collections.abc import Iterable, Iterator
from fractions import Fraction
from pathlib import Path
from tokenize import TokenError

import numpy as np

from .errors import InputError
from .source import Size, check_count, check_length, check_size, naming

BLOCK_BYTES = 2**22


class Array:
    """Frames of shape (frames, height, width[, channels])."""

    def __init__(self, name: str, data: np.ndarray | Path, rate: Fraction) -> None:
        self.name, self.rate, self._data = name, rate, data
        array = self._open()
        if array.dtype.kind not in "buif":
            raise InputError(f"{name}: holds {array.dtype}, not real numbers")
        if array.ndim != 3 and not (array.ndim == 4 and 1 <= array.shape[3] <= 4):
            raise InputError(
                f"{name}: has shape {array.shape}, not (frames, height, width[, channels]) with 1-4 channels"
            )
        if array.ndim == 3 and array.shape[2] in (3, 4) and array.shape[1] > 16:
            raise InputError(
                f"{name}: has shape {array.shape}, so only one frame in colour; motion needs two"
            )
        self.size: Size = array.shape[2], array.shape[1]
        self.span: Fraction | None = (len(array) - 1) / rate
        check_count(name, len(array))
        check_size(name, self.size)
        check_length(name, self.span)
        self._white = 255 if array.dtype == np.uint8 else white_level(name, self._pictures())

    def frames(self, size: Size) -> Iterator[tuple[Fraction, np.ndarray]]:
        from .resize import to_grey

        for index, pixels in enumerate(self._pictures()):
            yield index / self.rate, to_grey(pixels, size, self._white)

    def _open(self) -> np.ndarray:
        return mapped(self.name, self._data) if isinstance(self._data, Path) else self._data

    def _pictures(self) -> Iterator[np.ndarray]:
        """A file is mapped afresh for each block, since mapped pages count as the process's memory."""
        array = self._open()
        by_column = isinstance(self._data, Path) and not array.flags.c_contiguous
        length = max(1, BLOCK_BYTES * (8 if by_column else 1) // array[0].nbytes)
        for start in range(0, len(array), length):
            part = slice(start, start + length)
            if by_column:  # Fortran order spreads each frame over the whole file
                block = np.empty_like(array[part])
                for x in range(self.size[0]):
                    block[:, :, x] = self._open()[part, :, x]
                yield from block
            else:
                yield from self._open()[part]


def mapped(name: str, path: Path) -> np.ndarray:
    cause = "is not a whole .npy file of numbers: it is cut short, or of another kind"
    with naming(name, ValueError, OverflowError, SyntaxError, TokenError, cause=cause):
        return np.asarray(np.lib.format.open_memmap(path, mode="r"))


def white_level(name: str, pictures: Iterable[np.ndarray]) -> int:
    """The value that means white, judged once from the whole clip so that no frame is scaled apart."""
    low, high, sixteen_bit = 0.0, 0.0, False
    for index, pixels in enumerate(pictures):
        extremes = float(pixels.min()), float(pixels.max())
        if not np.isfinite(extremes).all():
            kind = "NaN" if np.isnan(extremes).any() else "infinite"
            raise InputError(f"{name}: frame {index} has {kind} pixels")
        low, high = min(low, extremes[0]), max(high, extremes[1])
        sixteen_bit = pixels.dtype.type is np.uint16
    if sixteen_bit:
        return 65535 if high > 255 else 255
    # Added noise or sharpening overshoots a little, and is clipped. Any more means another scale.
    if high >= 2 * 255 or low < -high / 2:
        raise InputError(f"{name}: pixels run from {low:g} to {high:g}; scale them to 0..1 or 0..255")
    return 1 if high < 2 else 255
