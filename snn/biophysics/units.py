"""Quantities as people write them, such as "0.08 S/cm²". Importing Brian2 for this would take seconds."""

import math
import re
import unicodedata
from dataclasses import dataclass
from functools import cache
from typing import Any, NamedTuple

from pydantic_core import core_schema

SI = {"m": "metre", "kg": "kilogram", "s": "second", "A": "amp", "K": "kelvin", "mol": "mole", "cd": "candle"}
_OHM = {"m": 2, "kg": 1, "s": -3, "A": -2}
BASES = {
    "V": _OHM | {"A": -1},
    "S": {symbol: -power for symbol, power in _OHM.items()},
    "F": {"m": -2, "kg": -1, "s": 4, "A": 2},
    "M": {"m": -3, "mol": 1},
    "A": {"A": 1},
    "m": {"m": 1},
    "Hz": {"s": -1},
    "s": {"s": 1},
    "sec": {"s": 1},
    **dict.fromkeys(("ohm", "Ohm", "Ω"), _OHM),
}
MOLAR = 1e3  # mol/m³; the other bases are SI's own
PREFIXES = {"p": 1e-12, "n": 1e-9, "u": 1e-6, "μ": 1e-6, "m": 1e-3, "c": 1e-2, "": 1, "k": 1e3, "M": 1e6}
_NUMBER = re.compile(r"\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)\s*\*?\s*(.*?)\s*")
_FACTOR = re.compile(rf"([*/·\s]*)([{''.join(PREFIXES)}]?)({'|'.join(BASES)})(?![^\W\d])(?:\^|\*\*)?(-?\d)?")


class Unit(NamedTuple):
    size: float  # in SI
    powers: dict[str, int]  # of each base unit in `SI`

    @property
    def dimension(self) -> str:
        """As Brian2's equations declare one."""
        return " * ".join(f"{SI[symbol]}**{power}" for symbol, power in self.powers.items() if power) or "1"


@cache
def unit(text: str) -> Unit:
    size, powers, rest = 1.0, dict.fromkeys(SI, 0), unicodedata.normalize("NFKC", text).replace("−", "-")
    while rest:
        if not (factor := _FACTOR.match(rest)):
            raise ValueError(f"{text!r} is not a known unit")
        joint, prefix, base, power = factor.groups()
        power, rest = int(power or 1) * (-1 if "/" in joint else 1), rest[factor.end() :]
        size *= (PREFIXES[prefix] * (MOLAR if base == "M" else 1.0)) ** power
        powers = {symbol: n + power * BASES[base].get(symbol, 0) for symbol, n in powers.items()}
    return Unit(size, powers)


@dataclass(frozen=True)
class In:
    """Annotates a Pydantic float that is kept in this unit, and given in any of the same dimension."""

    unit: str
    low: float
    high: float

    def __get_pydantic_core_schema__(self, *_: Any) -> core_schema.CoreSchema:
        written = core_schema.plain_serializer_function_ser_schema(self.text)
        return core_schema.no_info_plain_validator_function(self.number, serialization=written)

    def text(self, number: float) -> str | float:
        return f"{number:.12g} {self.unit}" if self.unit else number

    def number(self, given: Any) -> float:
        """From text, a Brian2 quantity or, where there is no unit, a plain number."""
        value, (size, powers) = given, unit("")
        if isinstance(given, str):
            if "," in given:
                raise ValueError(f"{given!r} has a comma; use a decimal point, and no thousands separator")
            if parts := _NUMBER.fullmatch(given.replace("−", "-")):
                value, (size, powers) = float(parts[1]), unit(parts[2])
        elif hasattr(given, "dimensions") and not given.ndim:
            value, powers = float(given), {symbol: given.dimensions.get_dimension(symbol) for symbol in SI}
        if type(value) is not int and not isinstance(value, float):
            raise ValueError(f"{given!r} is not a number{' with a unit' * bool(self.unit)}")
        if powers != unit(self.unit).powers:
            wanted = f"needs a unit like {self.unit}" if self.unit else "takes no unit"
            raise ValueError(f"{wanted}, but is {given}")
        number = math.inf if abs(value) > 1e300 else float(f"{value * size / unit(self.unit).size:.12g}")
        if not self.low <= number <= self.high:
            raise ValueError(f"is {given}, and must be from {self.low:g} to {self.text(self.high)}")
        return number
