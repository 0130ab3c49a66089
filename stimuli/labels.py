"""`clips.csv`, as people type it and spreadsheets save it."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from .errors import InputError
from .files import atomic, read_at_most

COLUMNS = ("path", "label", "contact_time")
MAX_MEGABYTES = 16
_NO_TIME = {"", "na", "nan", "none", "null"}
_SECONDS = re.compile(r"([-+]?(?:\d+[.,]?\d*|[.,]\d+)(?:e[-+]?\d{1,2})?)\s*(?:s|secs?|seconds?)?", re.I)


class Label(NamedTuple):
    place: str
    """The file and its row, numbered as a spreadsheet does."""
    path: str
    contact_time: float | None


def is_listing(file: Path) -> bool:
    """Tells a list of clips from a CSV file of events, which may be far too large to read for that."""
    with file.open(encoding="utf-8", errors="replace") as text:
        return _key("contact_time") in _key(text.read(2**16))


def read_labels(file: Path) -> list[Label]:
    rows = list(_rows(file))
    if not rows:
        raise InputError(f"{file}: lists no clips")
    uses_points = any(re.search(r"\.\d", time) for *_, time in rows)
    for place, path, _, time in rows:
        if not path:
            raise InputError(f"{place}: has no path")
        if uses_points and re.match(r"[1-9]\d{0,2},\d{3}\b", time):
            raise InputError(f"{place}: contact_time {time!r} is ambiguous, since other rows use a point")
    return [Label(place, path, _contact_time(place, label, time)) for place, path, label, time in rows]


def write_labels(file: Path, contact_times: Iterable[tuple[str, float | None]]) -> None:
    """Write a row for each (file name, contact time)."""
    with atomic(file) as scratch, scratch.open("w", encoding="utf-8", newline="") as stream:
        table = csv.writer(stream, lineterminator="\n")
        table.writerow(COLUMNS)
        for name, time in contact_times:
            # "./" names the same file, and keeps a spreadsheet from taking "=..." for a formula.
            path = name if name[0].isalnum() else f"./{name}"
            table.writerow([path, "non-collision" if time is None else "collision", time])


def _rows(file: Path) -> Iterator[tuple[str, str, str, str]]:
    """The place, path, label and contact time of each row below the header."""
    separator, header, rows = _table(file)
    for column in COLUMNS:
        if header.count(_key(column)) > 1:
            raise InputError(f"{file}: has more than one {column} column")
    path, label, time = (header.index(_key(column)) for column in COLUMNS)
    if rows and rows[-1][1]:  # the empty line that `_table` adds has been swallowed
        raise InputError(f"{file}, row {rows[-1][0]}: a quotation mark is never closed")
    for number, cells in rows:
        place, overflows = f"{file}, row {number}", len(cells) > len(header)
        cells += [""] * (len(header) + 1 - len(cells))
        seconds, may_be_split = ",".join(cells[time : time + 2]), overflows or not any(header[time + 1 :])
        if separator == "," and may_be_split and re.fullmatch(r"\d+,\d+ ?s?", seconds):
            raise InputError(f"{place}: a comma splits contact_time {seconds!r}; use a decimal point")
        is_note = cells[path].startswith("#") and not cells[label]
        if (cells[path] or cells[label] or cells[time]) and not is_note and _key(cells[label]) != "label":
            yield place, cells[path], cells[label], cells[time]


def _table(file: Path) -> tuple[str, list[str], list[tuple[int, list[str]]]]:
    """The separator that reveals the header, the header's keys, and the numbered rows below it."""
    try:
        content = read_at_most(file, MAX_MEGABYTES, "a list of clips")
    except InputError as error:
        raise InputError(f"{error}; a set is a folder with a clips.csv") from error
    text = content.decode("utf-8-sig", errors="replace").replace("\r\n", "\n").replace("\r", "\n")
    try:
        for separator in ",;\t|":
            reader = csv.reader(io.StringIO(text + "\n\n"), delimiter=separator, skipinitialspace=True)
            rows = enumerate(([cell.strip() for cell in cells] for cells in reader), 1)
            for _, cells in rows:
                header = [_key(cell) for cell in cells]
                if all(_key(column) in header for column in COLUMNS):
                    return separator, header, list(rows)
    except csv.Error as error:
        raise InputError(f"{file}: is not a CSV file ({error})") from error
    raise InputError(f"{file}: found no header {','.join(COLUMNS)}; add it, and save the file as CSV UTF-8")


def _key(text: str) -> str:
    """What is left of a name without its case, spacing, dashes or a unit of seconds."""
    return re.sub(r"[(\[]s(ec(onds)?)?[)\]]|[\s_./\-–—]", "", text.lower())


def _contact_time(place: str, label: str, time: str) -> float | None:
    if _key(label) not in ("collision", "noncollision"):
        raise InputError(f"{place}: unknown label {label!r}; use collision or non-collision")
    if _key(label) == "noncollision":
        if _key(time) not in _NO_TIME:
            raise InputError(f"{place}: a non-collision has no contact_time, but this gives {time!r}")
        return None
    if _key(time) in _NO_TIME:
        raise InputError(f"{place}: a collision needs a contact_time, in seconds from the clip's start")
    if not (number := _SECONDS.fullmatch(time)):
        raise InputError(f"{place}: contact_time {time!r} is not a number of seconds, such as 2.4")
    seconds = float(number[1].replace(",", "."))
    if seconds < 0:
        raise InputError(f"{place}: contact_time {time} is negative; count seconds from the clip's start")
    return seconds
