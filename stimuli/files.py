"""Reading small files, and writing results so that none is lost and none looks finished until it is."""

import csv
import json
import os
from collections.abc import Generator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from .errors import InputError
from .source import naming

PARTIAL = ".partial-"


def read_at_most(path: str | Path, megabytes: int, what: str) -> bytes:
    """Counts what it reads, since a pipe or a device has no size to check beforehand."""
    with naming(str(path)), Path(path).open("rb") as file:
        content = file.read((megabytes << 20) + 1)
    if len(content) > megabytes << 20:
        raise InputError(f"{path}: too large for {what}, which is at most {megabytes} MB")
    return content


@contextmanager
def writing(path: Path) -> Generator[None]:
    """A full disk or a read-only folder becomes an `InputError` that names `path`."""
    with naming(str(path), cause="cannot be written"):
        yield


@contextmanager
def atomic(path: Path) -> Generator[Path]:
    """A scratch path to write to, which becomes `path` only if the block ends well."""
    # Hidden, but with the same suffix, since libraries choose the format by it.
    scratch = path.with_name(f"{PARTIAL}{os.urandom(6).hex()}{path.suffix}")
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        yield scratch
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


@contextmanager
def together(folder: Path, *names: str, overwrite: bool) -> Generator[Path]:
    """A scratch folder to write these files in. Only if all goes well do they replace those in `folder`.

    The last name goes first and comes last, so that where it is found, the others belong with it.
    """
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix=PARTIAL, dir=folder) as place:
            scratch = Path(place)
            try:
                yield scratch
            except InputError as error:  # it must name the file as the user will look for it
                error.args = (str(error).replace(f"{scratch.name}{os.sep}", ""),)
                raise
            with locked(folder, wait=True):
                # Another run may have finished here since this one began.
                refuse_to_replace(*(folder / name for name in names), overwrite=overwrite)
                written = {name: (scratch / name).exists() for name in names}
                try:
                    _move(written, scratch, folder)
                except (KeyboardInterrupt, SystemExit):  # too late to stop: the earlier results are going
                    _move(written, scratch, folder)
                    raise


@contextmanager
def locked(folder: Path, wait: bool = False) -> Generator[None]:
    """Keep other runs out of a folder. The system lets go of it however this one ends."""
    with ExitStack() as stack:
        with suppress(ImportError, OSError):  # Windows and some network disks have no such locks
            import fcntl

            handle = os.open(folder, os.O_RDONLY)
            stack.callback(os.close, handle)
            try:
                fcntl.flock(handle, fcntl.LOCK_EX if wait else fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                raise InputError(f"{folder}: another run is writing there; choose another --out") from None
        yield


def write_json(path: Path, content: Any) -> None:
    with atomic(path) as scratch:
        scratch.write_text(json.dumps(content, indent=2, allow_nan=False) + "\n", encoding="utf-8")


def write_csv(path: Path, rows: Sequence[Mapping[str, Any]], columns: Sequence[str] = ()) -> None:
    """The `columns` are by default those of the first row."""
    with atomic(path) as scratch, scratch.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, columns or list(rows[0] if rows else ()))
        writer.writeheader()
        writer.writerows(rows)


def refuse_to_replace(*paths: Path, overwrite: bool = False) -> None:
    """Call before the work starts, with the files that it will write."""
    for path in paths:
        if path.exists() and not overwrite:
            raise InputError(f"{path}: already exists; choose another --out, or pass --overwrite")


def _move(written: Mapping[str, bool], scratch: Path, folder: Path) -> None:
    """If this is broken off, calling it again finishes it."""
    *others, last = written
    if others and ((scratch / last).exists() or not written[last]):
        (folder / last).unlink(missing_ok=True)
    for name, is_new in written.items():
        if not is_new:
            (folder / name).unlink(missing_ok=True)
        elif (scratch / name).exists():
            (scratch / name).replace(folder / name)
