"""Events as rows of numbers: text files, arrays and `.npy` files."""

import re
from collections.abc import Callable, Iterable, Iterator
from itertools import accumulate, islice
from pathlib import Path
from typing import TextIO

import numpy as np

from .errors import InputError
from .packets import Columns, fields, named_columns, unnamed_columns
from .source import Size, naming

BLOCK_EVENTS, BLOCK_CHARACTERS = 2**16, 2**20
MAX_TITLE_LINES, MAX_LINE = 200, 4096
COMMENTS = "#%"
SEPARATORS = {".txt": " ", ".csv": ",", ".tsv": "\t"}  # as written; any is read
_SENSOR = (
    r"^\W*(?:geometry|sensor|size|resolution)?\W*(\d+)[\s,;|x×\"']+(\d+)\W*$",
    r"\bwidth\W*(\d+)[\W\d]*?height\W*(\d+)",
    r"\bx@(\d+)\W+y@(\d+)",  # as faery writes it
)


class EventArray:
    """A structured array like Tonic's, or (events, 4). `open` maps a file afresh, to let go of its pages."""

    sensor = None

    def __init__(self, name: str, open: Callable[[], np.ndarray]) -> None:
        self._name, self._open = name, open
        events = open()
        self.unit = fields(name, events)[1] if events.dtype.names else None
        self._places = None if events.dtype.names else unnamed_columns(events[:BLOCK_EVENTS])

    def __iter__(self) -> Iterator[Columns]:
        for start in range(0, len(self._open()), BLOCK_EVENTS):
            block = self._open()[start : start + BLOCK_EVENTS]
            yield _pick(block, self._places) if self._places else fields(self._name, block)[0]


class EventText:
    """A line an event, perhaps below a title, the sensor's width and height, and a header."""

    def __init__(self, name: str, path: Path) -> None:
        self._name, self._path = name, path
        with self._open() as file:
            lines = list(islice(iter(lambda: file.readline(MAX_LINE), ""), MAX_TITLE_LINES))
        headed = accumulate((bool(named_columns(_names(line))) for line in lines), max)
        # Below a header, a line with a bad number is a broken event and no title.
        start = next((n for n, below in enumerate(headed) if _count_numbers(lines[n]) >= 4 - below), None)
        if start is None:
            raise InputError(f"{name}: found no events; a line holds four numbers, t x y p, in UTF-8")
        self._above, first = lines[:start], lines[start]
        self._decimal_comma = _has_decimal_comma(first)
        size = next(filter(None, (re.search(p, line, re.I) for p in _SENSOR for line in self._above)), None)
        self.sensor: Size | None = size and (int(size[1]), int(size[2]))

        self._width = len(_plain(first, self._decimal_comma).split())
        self._places, self.unit = None, None
        for names in map(_names, self._above):
            # A table's own row numbers have no name.
            names = [""] * (len(names) == self._width - 1) + names
            if named := named_columns(names):
                self._places, self.unit = named
                self._width = len(names)
        if not self._places and self._width != 4:
            raise InputError(
                f"{name}: has {self._width} columns; name four of them t, x, y and p in a header"
            )

    def __iter__(self) -> Iterator[Columns]:
        places, line = self._places, len(self._above) + 1
        with naming(self._name), self._open() as file:
            for _ in self._above:
                file.readline(MAX_LINE)
            while text := file.read(BLOCK_CHARACTERS) + file.readline(MAX_LINE):
                if len(table := self._table(text, line)):
                    yield _pick(table, places := places or unnamed_columns(table))
                line += text.count("\n")

    def _open(self) -> TextIO:
        return self._path.open(encoding="utf-8-sig", errors="replace")

    def _table(self, text: str, first_line: int) -> np.ndarray:
        if (table := self._numbers(text)) is not None:
            return table
        number, line = next(
            (n, line) for n, line in enumerate(text.split("\n"), first_line) if self._numbers(line) is None
        )
        raise InputError(
            f"{self._name}, line {number}: {line[:60]!r} is not an event's {self._width} numbers"
        )

    def _numbers(self, text: str) -> np.ndarray | None:
        # A row of our own sets the width, and spares NumPy's warning about no data.
        lines = ["0 " * self._width, *_plain(text, self._decimal_comma).split("\n")]
        others = set(range(self._width)).difference(self._places.values()) if self._places else ()
        try:
            return np.loadtxt(lines, ndmin=2, converters=dict.fromkeys(others, len) or None)[1:]
        except ValueError:
            return None


def write_text(path: Path, packets: Iterable[np.ndarray], sensor: Size) -> None:
    separator = SEPARATORS[path.suffix.lower()]
    line = separator.join(["%.6f", "%d", "%d", "%d\n"])
    with path.open("w", encoding="utf-8") as file:
        comment = "# " * (separator == " ")
        file.write(f"{sensor[0]} {sensor[1]}\n{comment}t_s x y p\n".replace(" ", separator))
        for events in packets:
            rows = np.column_stack([events["t"] / 1e6, events["x"], events["y"], events["p"]])
            file.write(line * len(rows) % tuple(rows.ravel().tolist()))


def _pick(table: np.ndarray, places: dict[str, int]) -> Columns:
    return {column: table[:, index] for column, index in places.items()}


def _has_decimal_comma(line: str) -> bool:
    """Commas that do not separate the numbers, since something else does."""
    return len(re.findall(r"\w\"?(?:\s*[;|]\s*|\s+)\"?(?=[-+\w])", line)) >= 3


def _plain(text: str, decimal_comma: bool) -> str:
    """Numbers between spaces, and comments after #."""
    if not decimal_comma and '"' in text:
        text = re.sub(r'"[-+]?\d+,\d+"', _quoted_comma, text)
    text = text.translate(str.maketrans(",;|\"'%", ("." if decimal_comma else " ") + "    #"))
    return text.lower().replace("true", "1").replace("false", "0")


def _quoted_comma(cell: re.Match) -> str:
    """A decimal comma; but "1,234" may be a thousand, and so is made no number."""
    return "?" if re.fullmatch(r'"[-+]?[1-9]\d{0,2},\d{3}"', cell[0]) else cell[0].replace(",", ".")


def _count_numbers(line: str) -> int:
    cells = _plain(line, _has_decimal_comma(line)).partition("#")[0].split()
    return sum(bool(re.fullmatch(r"[-+]?\.?\d[-+.e\d]*", cell)) for cell in cells)


def _names(line: str) -> list[str]:
    line = re.sub(r"\s*[(\[]\s*([^\s)\]]*)\s*[)\]]", r"_\1", line.strip().lstrip(COMMENTS))
    names = re.split(r"[,;|\t]", line) if re.search(r"[,;|\t]", line) else line.split()
    return [name for name in names if name.strip(" \"'")]
