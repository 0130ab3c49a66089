"""The process around a command: how it ends, and what it needs of the machine."""

import atexit
import gc
import io
import logging
import os
import signal
import sys
import warnings
from collections.abc import Generator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory


@contextmanager
def guarded() -> Generator[None]:
    """Libraries keep quiet, bad input ends in one message and exit 2, and `kill` tidies up as Ctrl-C does."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    atexit.register(gc.freeze)  # collecting Numba's objects on the way out takes a sixth of a short run
    logging.disable(logging.WARNING)
    on_kill = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        with _writable_cache(), warnings.catch_warnings(action=None if sys.warnoptions else "ignore"):
            yield
    except KeyboardInterrupt:  # before Typer is listening for it
        sys.exit(130)
    except Exception as error:
        from ...stimuli.errors import InputError

        if not isinstance(error, InputError | OSError | MemoryError):
            raise
        print(f"Error: {'out of memory' if isinstance(error, MemoryError) else error}", file=sys.stderr)
        sys.exit(2)
    finally:
        signal.signal(signal.SIGTERM, on_kill)
        logging.disable(logging.NOTSET)


@contextmanager
def _writable_cache() -> Generator[None]:
    """A container may let us write neither beside the code nor at home, and then Numba refuses to load."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")).absolute()  # noqa: PTH111
    nearest = next(filter(os.path.exists, (cache, *cache.parents)))
    if nearest.is_dir() and os.access(nearest, os.W_OK):
        yield
        return
    print(f"Note: {cache} cannot be written; set XDG_CACHE_HOME, to keep compiled code", file=sys.stderr)
    with TemporaryDirectory(prefix="lobula-") as os.environ["XDG_CACHE_HOME"]:
        yield
