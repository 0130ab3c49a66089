"""What a long job tells its caller, and the check that comes before it."""

from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryFile

from ..stimuli.errors import InputError
from ..stimuli.files import refuse_to_replace, writing

Progress = Callable[[str, int, int | None], object]
"""Told what is under way, how much of it is done, and how much there is if that is known."""


def quiet(*_: object) -> None:
    """A `Progress` that shows nothing."""


def claim(folder: Path, *names: str, overwrite: bool = False, source: object = None) -> None:
    """Before the work starts, refuse a folder that cannot take these files, or that is the `source`."""
    paths = [folder / name for name in names]
    with writing(folder):
        if isinstance(source, str | Path) and Path(source).resolve() in map(Path.resolve, (folder, *paths)):
            raise InputError(f"{source}: is the input, and results would go there too; choose another --out")
        refuse_to_replace(*paths, overwrite=overwrite)
        for path in filter(Path.is_dir, paths):
            raise InputError(f"{path}: is a folder, where a file is to go")
        TemporaryFile(dir=next(place for place in (folder, *folder.parents) if place.exists())).close()
