"""Any input as a stream of grey frames, at the size and frame rate that a model wants."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from fractions import Fraction
from itertools import islice
from pathlib import Path

import numpy as np

from .errors import InputError
from .source import Size, Source, check_count, check_length, check_size, exact_rate, naming

CHUNK_FRAMES = 32
CHUNK_PIXELS = 2**23  # large frames come in shorter chunks
MAX_ARRAY_BYTES = 8 * 10**9
EVENT_SUFFIXES = {".aedat", ".aedat4", ".raw", ".evt", ".es", ".dat", ".txt", ".csv", ".h5", ".hdf5"}


@dataclass(frozen=True)
class Clip:
    """Grey frames, evenly spaced in time and decoded on demand. `read` makes one."""

    source: Source
    size: Size
    rate: Fraction

    @property
    def name(self) -> str:
        return self.source.name

    @property
    def fps(self) -> float:
        return float(self.rate)

    @property
    def source_size(self) -> Size:
        """The input's width and height as displayed: after rotation and pixel aspect."""
        return self.source.size

    @property
    def expected_frames(self) -> int | None:
        """An estimate, for progress bars."""
        return None if self.source.span is None else int(self.source.span * self.rate) + 1

    def chunks(self) -> Iterator[np.ndarray]:
        """Arrays (frames, height, width) of float32 in 0..255, from the start at each call.

        Damage that only decoding reveals raises `InputError` here.
        """
        frames = self._at_rate(self.source.frames(self.size))
        length = max(1, min(CHUNK_FRAMES, CHUNK_PIXELS // (self.size[0] * self.size[1])))
        while chunk := list(islice(frames, length)):
            yield np.stack(chunk)

    def array(self) -> np.ndarray:
        """The whole clip, in memory."""
        needed = (self.expected_frames or 0) * self.size[0] * self.size[1] * 4
        if needed > MAX_ARRAY_BYTES:
            raise InputError(f"{self.name}: would take {needed / 1e9:.0f} GB as one array; use chunks()")
        return np.concatenate(list(self.chunks()))

    def _at_rate(self, pictures: Iterable[tuple[Fraction, np.ndarray]]) -> Iterator[np.ndarray]:
        """Frame n is the scene at n / rate, linear between the pictures on either side.

        Repeating or dropping pictures instead would make steady motion stutter in a frame difference.
        """
        taken = given = 0
        before, earlier = Fraction(0), np.empty(0)
        for time, picture in pictures:
            check_length(self.name, time)
            while (due := given / self.rate) <= time:
                if due == time:
                    yield picture
                else:
                    blend = earlier + float((due - before) / (time - before)) * (picture - earlier)
                    yield blend.clip(0, 255)
                given += 1
            before, earlier, taken = time, picture, taken + 1
        check_count(self.name, taken)
        check_count(f"{self.name} at {self.fps:g} frames/s", given)


def read(
    source: str | Path | np.ndarray | Clip,
    *,
    size: Size | None = (100, 80),
    fps: float | None = 25.0,
    source_fps: float | None = None,
) -> Clip:
    """Open a video, a folder of images, a `.npy` file or an array (frames, height, width[, channels]).

    `size` is (width, height); None for `size` or `fps` keeps the input's own.
    `source_fps` is the rate of an input that has none, 25 unless given.

    >>> read(np.zeros((31, 480, 640, 3), np.uint8), source_fps=30).array().shape
    (26, 80, 100)
    """
    if isinstance(source, Clip):
        opened, own = source.source, source
    else:
        opened = own = _open(source, 25 if source_fps is None else source_fps)
    size = own.size if size is None else size
    check_size(opened.name, size)
    size = int(size[0]), int(size[1])
    check_length(opened.name, opened.span or Fraction(0))
    return Clip(opened, size, own.rate if fps is None else exact_rate(opened.name, fps))


def _open(source: str | Path | np.ndarray, fps: float) -> Source:
    # Readers are imported on use, since they bring in Numba, Pillow and PyAV.
    from .arrays import Array

    if not isinstance(source, str | Path):
        with naming("array", ValueError, cause="is not an array of frames of one size"):
            array = np.asarray(source)
        return Array("array", array, exact_rate("array", fps))

    name, path = str(source), Path(source).absolute()
    rate, suffix = exact_rate(name, fps), path.suffix.lower()
    with naming(name):
        if not name or not path.exists():
            raise InputError(f"{name}: no such file or folder")
        if not path.is_dir():
            if not path.is_file():
                raise InputError(f"{name}: is a pipe or a device, not a file")
            if not path.stat().st_size:
                raise InputError(f"{name}: the file is empty")
            if suffix in EVENT_SUFFIXES:
                raise InputError(f"{name}: is not a video, and event-camera recordings are not supported")
            if suffix in (".npy", ".npz"):
                return Array(name, path, rate)
        if path.is_dir() or suffix in (".tif", ".tiff"):
            from .images import Images

            return Images(name, path, rate)
        from .decode import Video

        return Video(name, path, rate)
