"""Still images as input: a folder of them, or the pages of a TIFF stack."""

import re
from collections.abc import Generator, Iterator
from contextlib import contextmanager
from fractions import Fraction
from functools import cached_property
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps

from .arrays import white_level
from .errors import InputError
from .resize import to_grey
from .source import Size, check_count, check_size, naming

SUFFIXES = {".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp", ".pgm", ".ppm", ".pbm", ".pnm", ".webp", ".gif"}
# Pillow goes by content, and would hand some other formats to outside programs.
FORMATS = ["PNG", "JPEG", "TIFF", "BMP", "PPM", "WEBP", "GIF"]
DAMAGE = (ValueError, SyntaxError, TypeError, EOFError, Image.DecompressionBombError)


class Images:
    """One frame an image, in the natural order of their names."""

    def __init__(self, name: str, path: Path, rate: Fraction) -> None:
        self.name, self.rate, self._path = name, rate, path
        self._files = _list(name, path) if path.is_dir() else []
        count = len(self._files)
        if not count:
            with _open(name, path) as stack:
                count = getattr(stack, "n_frames", 1)
        check_count(name, count)
        self._count = count
        self.span: Fraction | None = (count - 1) / rate
        _, first = next(self._pictures())
        self.size = first.shape[1], first.shape[0]

    @cached_property
    def _float_white(self) -> int:
        return white_level(self.name, (pixels for _, pixels in self._pictures()))

    def frames(self, size: Size) -> Iterator[tuple[Fraction, np.ndarray]]:
        for index, (name, pixels) in enumerate(self._pictures()):
            if pixels.shape[1::-1] != self.size:
                raise InputError(
                    f"{name}: {pixels.shape[1]}×{pixels.shape[0]} pixels, but the first image has "
                    f"{self.size[0]}×{self.size[1]}; all must have one size"
                )
            white = self._float_white if pixels.dtype.kind == "f" else 255 if pixels.itemsize == 1 else 65535
            yield index / self.rate, to_grey(pixels, size, white)

    def _pictures(self) -> Iterator[tuple[str, np.ndarray]]:
        for file in self._files:
            name = str(Path(self.name, file))
            with _open(name, self._path / file) as image:
                yield name, _pixels(name, image)
        if not self._files:
            with _open(self.name, self._path) as stack:
                for page in range(self._count):
                    stack.seek(page)
                    yield f"{self.name}, page {page + 1}", _pixels(self.name, stack)


def _list(name: str, folder: Path) -> list[str]:
    files = [
        path.name
        for path in folder.iterdir()
        if path.suffix.lower() in SUFFIXES and not path.name.startswith(".") and not path.is_dir()
    ]
    if not files:
        raise InputError(f"{name}: the folder has no images ({', '.join(sorted(SUFFIXES))})")
    return sorted(files, key=_natural)


def _natural(file: str) -> tuple[list[str | int], str]:
    """Sorts frame_2 before Frame_10."""
    parts = re.split(r"(\d+)", Path(file).stem.casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)], file


@contextmanager
def _open(name: str, path: Path) -> Generator[Image.Image]:
    with (
        naming(name, *DAMAGE, cause="cannot be read as a whole image"),
        path.open("rb") as file,  # by name, Pillow maps a turned TIFF with the wrong width
        Image.open(file, formats=FORMATS) as image,
    ):
        yield image


def _pixels(name: str, image: Image.Image) -> np.ndarray:
    check_size(name, image.size)
    image = ImageOps.exif_transpose(image)
    if image.mode not in ("L", "LA", "RGB", "RGBA", "F") and not image.mode.startswith("I"):
        image = image.convert("RGBA")
    return np.asarray(image)
