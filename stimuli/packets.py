"""Packets of events in one form, whatever their columns were called, and checked."""

import re
from collections.abc import Mapping, Sequence

import numpy as np

from .errors import InputError
from .source import MAX_SIDE, Size

EVENT = np.dtype([("t", np.int64), ("x", np.int16), ("y", np.int16), ("p", np.bool_)])  # t in µs
MAX_GAP = 60 * 10**6  # µs. A sensor's own noise fires far more often, so a longer silence is a wrong time
MAX_DISORDER = 40_000  # µs; some sensors read their rows out a little out of turn
UNITS = {"s": 10**6, "ms": 10**3, "us": 1, "ns": 1e-3}  # in µs
NAME_THE_UNIT = "name the unit in a header or field: t_s, t_ms, t_us or t_ns"

_UNIT_NAMES = {
    "s": "s|secs?|seconds?",
    "ms": "ms|msecs?|milliseconds?",
    "us": "[uµμ]s|[uµμ]secs?|microseconds?",
    "ns": "ns|nsecs?|nanoseconds?",
}
_COLUMN_NAMES = {
    "t": rf"(t|ts|time|timestamps?|stamp)(in)?({'|'.join(_UNIT_NAMES.values())})?",
    "x": r"(pixel|pos)?(xs?|col|column)(px|pixels?|pos|coord|coordinate|addr)?\d*",
    "y": r"(pixel|pos)?(ys?|row)(px|pixels?|pos|coord|coordinate|addr)?\d*",
    "p": r"(ps?|pol|polarity|polarities|on|sign)\d*",
}
# Without names: the usual order, then Prophesee's and Tonic's.
_ORDERS = ("txyp", "xypt", "xytp")

Columns = Mapping[str, np.ndarray]  # t, x, y and p, as they were stored


def named_columns(names: Sequence[str]) -> tuple[dict[str, int], str | None] | None:
    """Where t, x, y and p are, and the unit that t's name gives. None unless each is named once."""
    keys, places = [re.sub(r"[\W_]", "", name.lower()) for name in names], dict[str, int]()
    for column, pattern in _COLUMN_NAMES.items():
        found = [index for index, key in enumerate(keys) if re.fullmatch(pattern, key)]
        if len(found) != 1:
            return None
        places[column] = found[0]
    time = names[places["t"]].lower()
    ending = re.sub(r"^\W*(timestamps?|time|stamp|ts|t)[\W_]*(in)?|[\W_]", "", time)  # "ts" is not "t_s"
    return places, next((unit for unit, words in _UNIT_NAMES.items() if re.fullmatch(words, ending)), None)


def unnamed_columns(table: np.ndarray) -> dict[str, int]:
    """Where t, x, y and p are in rows of four numbers: t is the column that does not fall."""

    def misfit(order: str) -> tuple[bool, int]:
        t, p = (table[:, order.index(column)] for column in "tp")
        return not np.isin(p, (-1, 0, 1)).all(), int(np.count_nonzero(t[1:] < t[:-1]))

    return {column: index for index, column in enumerate(min(_ORDERS, key=misfit))}


def fields(name: str, events: np.ndarray) -> tuple[Columns, str | None]:
    """The columns of a structured array, and the unit that its time's name gives."""
    names = events.dtype.names or ()
    if events.ndim != 1 or not (named := named_columns(names)):
        raise InputError(
            f"{name}: has shape {events.shape} and fields {', '.join(names)}; "
            "events are one row of records with fields t, x, y and p"
        )
    return {column: events[names[index]] for column, index in named[0].items()}, named[1]


def clock_start(first: int) -> int:
    """Time 0, given the first event's. A clock that has just started is kept, so that labels still fit it."""
    return 0 if 0 <= first < 10**6 else first


class Checker:
    """Turns the columns of one recording's packets into `EVENT`s that are on the sensor and in order."""

    def __init__(self, name: str, sensor: Size | None, unit: str | None) -> None:
        self._name, self._sensor, self.unit, self._guessed = name, sensor, unit, not unit
        self.count = self.first = self.latest = 0
        self.extent: Size = 0, 0

    def __call__(self, columns: Columns) -> np.ndarray:
        t, x, y, p = (columns[column] for column in "txyp")
        events = np.empty(len(t), EVENT)
        if not len(t):
            return events
        for column, values in columns.items():
            if values.dtype.kind not in "buif" or values.ndim != 1:
                raise InputError(f"{self._name}: {column} holds {values.dtype}, not a number an event")
        width, height = self._sensor or (MAX_SIDE, MAX_SIDE)
        where = f"not a pixel of a {width}×{height} sensor" if self._sensor else "not a pixel's number"
        for column, values, side in (("x", x, width), ("y", y, height)):
            whole = values == np.floor(values) if values.dtype.kind == "f" else True
            self._require((values >= 0) & (values < side) & whole, values, f"{column} = {{:g}}, {where}")
        if p.dtype != bool:
            self._require(np.isin(p, (-1, 0, 1)), p, "polarity {:g}, not 0, 1 or -1; columns are t x y p")
        events["t"], events["x"], events["y"], events["p"] = self._times(t), x, y, p > 0
        self.extent = max(self.extent[0], int(x.max()) + 1), max(self.extent[1], int(y.max()) + 1)
        self.count += len(t)
        return events

    def _times(self, stored: np.ndarray) -> np.ndarray:
        if self.unit is None:
            whole = stored.dtype.kind != "f" or (stored == np.floor(stored)).all()
            self.unit = "s" if not whole else "ns" if stored[0] > 1e17 else "us"  # 1e17 ns is 1973
        times = stored if self.unit == "us" else stored.astype(float) * UNITS[self.unit]
        read_as = f" (times were read as {self.unit}; if wrongly, {NAME_THE_UNIT})" * self._guessed
        self._require(abs(times) < 2.0**62, stored, "the time {:g}" + read_as)
        times = (np.rint(times) if times.dtype.kind == "f" else times).astype(np.int64)
        if not self.count:
            self.first = self.latest = int(times[0])
        latest = np.maximum.accumulate(np.concatenate([[self.latest], times]))
        steps = times - latest[:-1]
        if steps.min() < -MAX_DISORDER or steps.max() > MAX_GAP:
            wild = int(((steps < -MAX_DISORDER) | (steps > MAX_GAP)).argmax())
            fault = f"after the one before it, and the limit is {MAX_GAP / 1e6:g} s"
            fault = fault if steps[wild] > 0 else "before an earlier one; events must be in order of time"
            seconds = abs(steps[wild]) / 1e6
            raise InputError(
                f"{self._name}: event {self.count + wild + 1:,} is {seconds:g} s {fault}{read_as}"
            )
        self.latest = int(latest[-1])
        return times

    def _require(self, sound: np.ndarray, values: np.ndarray, fault: str) -> None:
        if not sound.all():
            index = int(sound.argmin())
            raise InputError(
                f"{self._name}: event {self.count + index + 1:,} has {fault.format(values[index])}"
            )
