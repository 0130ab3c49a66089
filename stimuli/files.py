"""Writing results so that none is lost, and no half-written file looks finished."""

import json
import os
from collections.abc import Generator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from .errors import InputError


@contextmanager
def atomic(path: Path) -> Generator[Path]:
    """A scratch path to write to, which becomes `path` only if the block ends well."""
    # Hidden, but with the same suffix, since libraries choose the format by it.
    scratch = path.with_name(f".partial-{os.getpid()}-{path.name}")
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        yield scratch
        scratch.replace(path)
    finally:
        scratch.unlink(missing_ok=True)


def write_json(path: Path, content: Any) -> None:
    with atomic(path) as scratch:
        scratch.write_text(json.dumps(content, indent=2, allow_nan=False) + "\n", encoding="utf-8")


def refuse_to_replace(*paths: Path, overwrite: bool = False) -> None:
    """Call before the work starts, with the files that it will write."""
    for path in paths:
        if path.exists() and not overwrite:
            raise InputError(f"{path}: already exists; choose another --out, or pass --overwrite")
