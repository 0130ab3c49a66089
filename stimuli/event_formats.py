"""The event cameras' own formats, through faery: AEDAT4, EVT2 and EVT3, DAT and Event Stream."""

import re
from collections.abc import Generator, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from .errors import InputError
from .packets import Columns, clock_start
from .source import MAX_SIDE, Size, naming

FORMATS = {".aedat4": "aedat", ".aedat": "aedat", ".raw": "evt", ".evt": "evt", ".dat": "dat", ".es": "es"}
UNSTATED = (MAX_SIDE + 1, MAX_SIDE + 1)  # or faery would take a file that has no size for 1280×720


class EventFile:
    unit = "us"

    def __init__(self, name: str, path: Path) -> None:
        self._name, self._path, self._kind = name, path, FORMATS[path.suffix.lower()]
        with path.open("rb") as file:
            header = file.read(2**20)
        if re.match(rb"#!AER-DAT[123]", header):
            raise InputError(f"{name}: is AEDAT {header[9:10].decode()}; convert it to AEDAT 4")
        # faery would take anything for EVT3.
        if self._kind == "evt" and not re.search(rb"(?im)^% *(evt \d|format evt)", header):
            raise InputError(
                f"{name}: has no header line such as '% evt 3.0', so is not known as EVT2 or EVT3"
            )
        with self._reading():
            if self._kind == "aedat":
                _check_description(header)
            size = self._open().dimensions()
        self.sensor: Size | None = None if size == UNSTATED else size

    def __iter__(self) -> Iterator[Columns]:
        with self._reading():
            for events in self._open():
                yield {column: events[column] for column in "txyp"}

    def _open(self) -> Any:
        decode = _faery(self._name).events_stream_from_file
        return decode(self._path, dimensions_fallback=UNSTATED, file_type=self._kind)

    @contextmanager
    def _reading(self) -> Generator[None]:
        cause = "is not an event recording of its kind, or is damaged or cut short"
        try:
            with naming(self._name, Exception, cause=cause):  # faery raises nothing narrower
                yield
        except BaseException as error:
            if type(error).__name__ == "PanicException":  # Rust's, which cannot be imported
                raise InputError(f"{self._name}: {cause}") from None
            raise


def write_file(name: str, path: Path, packets: Iterable[np.ndarray], sensor: Size) -> None:
    faery, kind = _faery(name), FORMATS[path.suffix.lower()]
    with naming(name, RuntimeError, cause="cannot be written"):
        faery.file_encoder.events_to_file(
            (events.astype(faery.EVENTS_DTYPE) for events in _in_order_from_zero(packets)),
            path,
            sensor,
            version="evt2" if kind == "evt" else None,  # its EVT3 loses time in a silence of seconds
            zero_t0=False,
            file_type=kind,
            use_write_suffix=False,
        )


def _in_order_from_zero(packets: Iterable[np.ndarray]) -> Iterator[np.ndarray]:
    """These formats take no late event, and ES and EVT spend bytes on all the time before the first."""
    origin, latest = None, 0
    for events in map(np.copy, filter(len, packets)):
        origin = clock_start(int(events["t"][0])) if origin is None else origin
        events["t"] = np.maximum.accumulate((events["t"] - origin).clip(min=latest))
        latest = events["t"][-1]
        yield events


def _check_description(header: bytes) -> None:
    """faery takes AEDAT4's XML for UTF-8 unchecked, and ends the process if it is not."""
    start = header.index(b"<dv")
    header[start : start + int.from_bytes(header[start - 4 : start], "little")].decode()


def _faery(name: str) -> Any:
    try:
        import faery
    except ImportError:
        raise InputError(f"{name}: this format needs faery: pip install 'lobula[events]'") from None
    return faery
