"""Any input as a stream of grey frames, at the size and frame rate that a model wants."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import islice
from pathlib import Path

import numpy as np

from .arrays import Array, mapped
from .errors import InputError
from .event_formats import FORMATS, EventFile
from .event_tables import SEPARATORS, EventArray, EventText
from .recordings import Recording
from .source import Size, Source, check_count, check_length, check_size, exact_rate, naming

CHUNK_FRAMES = 32
CHUNK_PIXELS = 2**23  # large frames come in shorter chunks
MAX_ARRAY_BYTES = 8 * 10**9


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
    def is_events(self) -> bool:
        return isinstance(self.source, Recording)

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
        resampler, taken = Resampler(self.rate), 0
        for time, picture in pictures:
            check_length(self.name, time)
            yield from resampler.add(time, picture)
            taken += 1
        check_count(self.name, taken)
        check_count(f"{self.name} at {self.fps:g} frames/s", resampler.given)


class Resampler:
    """Frame n is the scene at n / rate, linear between the pictures on either side.

    Repeating or dropping pictures instead would make steady motion stutter in a frame difference.
    """

    def __init__(self, rate: Fraction) -> None:
        self._rate, self.given = rate, 0
        self.time, self._picture = Fraction(0), np.empty(0)  # the last one taken

    def add(self, time: Fraction, picture: np.ndarray) -> Iterator[np.ndarray]:
        """The frames that are due by this picture. Times start at 0 and increase."""
        before, earlier = self.time, self._picture
        self.time, self._picture = time, picture
        while (due := self.given / self._rate) <= time:
            self.given += 1
            if due == time:
                yield picture
            else:
                yield (earlier + float((due - before) / (time - before)) * (picture - earlier)).clip(0, 255)

    def skip_to(self, time: Fraction, picture: np.ndarray) -> None:
        """Give no frames for the time before this picture."""
        self.time, self._picture, self.given = time, picture, math.ceil(time * self._rate)


def read(
    source: str | Path | np.ndarray | Clip,
    *,
    size: Size | None = (100, 80),
    fps: float | None = 25.0,
    source_fps: float | None = None,
    sensor: Size | None = None,
) -> Clip:
    """Open a video, a folder of images, an event file, or an array or `.npy` file of frames or of events.

    `size` is (width, height); None for `size` or `fps` keeps the input's own.
    `source_fps` is the rate of an input that has none, 25 unless given.
    `sensor` is the (width, height) of an event camera, where its recording does not say.

    >>> read(np.zeros((31, 480, 640, 3), np.uint8), source_fps=30).array().shape
    (26, 80, 100)
    """
    if isinstance(source, Clip):
        opened, own = source.source, source
    else:
        opened = own = _open(source, 25 if source_fps is None else source_fps, sensor)
    size = own.size if size is None else size
    check_size(opened.name, size)
    size = int(size[0]), int(size[1])
    check_length(opened.name, opened.span or Fraction(0))
    rate = own.rate if fps is None else exact_rate(opened.name, fps)
    return Clip(replace(opened, rate=rate) if isinstance(opened, Recording) else opened, size, rate)


def _open(source: str | Path | np.ndarray, fps: float, sensor: Size | None) -> Source:
    if not isinstance(source, str | Path):
        with naming("array", ValueError, cause="is not an array of frames of one size"):
            array = np.asarray(source)
        return _array("array", array, exact_rate("array", fps), sensor)

    name, path = str(source), Path(source).absolute()
    rate, suffix = exact_rate(name, fps), path.suffix.lower()
    with naming(name):
        if not name or not path.exists():
            raise InputError(f"{name}: no such file or folder")
        if not path.is_dir():
            if not path.is_file():
                raise InputError(f"{name}: is a pipe or a device, not a file; only `run` takes those")
            if not path.stat().st_size:
                raise InputError(f"{name}: the file is empty")
            if suffix in (".h5", ".hdf5"):
                raise InputError(f"{name}: HDF5 has no one layout; load its events or frames as an array")
            if suffix in FORMATS or suffix in SEPARATORS:
                return Recording.open(
                    name, (EventFile if suffix in FORMATS else EventText)(name, path), rate, sensor
                )
            if suffix in (".npy", ".npz"):
                return _array(name, path, rate, sensor)
        # These are imported on use, since they bring in Numba, Pillow and PyAV.
        if path.is_dir() or suffix in (".tif", ".tiff"):
            from .images import Images

            return Images(name, path, rate)
        from .decode import Video

        return Video(name, path, rate)


def _array(name: str, data: np.ndarray | Path, rate: Fraction, sensor: Size | None) -> Source:
    def opened() -> np.ndarray:
        return mapped(name, data) if isinstance(data, Path) else data

    array = opened()
    if array.dtype.names or (array.shape[1:] == (4,) and array.dtype.kind in "uif"):
        return Recording.open(name, EventArray(name, opened), rate, sensor)
    return Array(name, data, rate)
