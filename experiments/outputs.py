"""What a long job tells its caller, and the files that it leaves."""

from collections.abc import Callable, Generator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile

from ..stimuli.errors import InputError
from ..stimuli.files import refuse_to_replace
from ..stimuli.source import naming

Progress = Callable[[str, int, int | None], object]
"""Told what is under way, how much of it is done, and how much there is if that is known."""


def quiet(*_: object) -> None:
    """A `Progress` that shows nothing."""


@contextmanager
def writing(path: Path) -> Generator[None]:
    """A full disk or a read-only folder becomes an `InputError` that names `path`."""
    with naming(str(path), cause="cannot be written"):
        yield


@contextmanager
def together(folder: Path, *names: str) -> Generator[Path]:
    """A scratch folder to write these files in. Only if all goes well do they replace those in `folder`.

    The last name goes first and comes last, so that where it is found, the others belong with it.
    """
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=".partial-", dir=folder) as scratch:
            yield Path(scratch)
            for name in reversed(names):
                (folder / name).unlink(missing_ok=True)
            for path in filter(Path.exists, (Path(scratch, name) for name in names)):
                path.replace(folder / path.name)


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
