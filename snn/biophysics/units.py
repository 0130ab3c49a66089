"""Quantities as people write them, such as "0.08 S/cm²", checked with Brian2's units."""

import math
import re
import unicodedata
from dataclasses import dataclass
from functools import cache
from typing import Any

from pydantic_core import core_schema

from ..brian import brian2

BASES = {"V": "volt", "s": "second", "sec": "second", "S": "siemens", "F": "farad", "A": "amp", "m": "metre"}
BASES |= {"M": "molar", "Hz": "hertz", "ohm": "ohm", "Ohm": "ohm", "Ω": "ohm"}
PREFIXES = {"p": 1e-12, "n": 1e-9, "u": 1e-6, "μ": 1e-6, "m": 1e-3, "c": 1e-2, "": 1, "k": 1e3, "M": 1e6}
_NUMBER = re.compile(r"\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)\s*\*?\s*(.*?)\s*")
_FACTOR = re.compile(rf"([*/·\s]*)([{''.join(PREFIXES)}]?)({'|'.join(BASES)})(?![^\W\d])(?:\^|\*\*)?(-?\d)?")


@cache
def unit(text: str) -> Any:
    """The Brian2 quantity that `text` stands for."""
    b2, value, rest = brian2(), 1.0, unicodedata.normalize("NFKC", text).replace("−", "-")
    while rest:
        if not (factor := _FACTOR.match(rest)):
            raise ValueError(f"{text!r} is not a known unit")
        joint, prefix, base, power = factor.groups()
        one = PREFIXES[prefix] * getattr(b2, BASES[base])
        value, rest = value * one ** (int(power or 1) * (-1 if "/" in joint else 1)), rest[factor.end() :]
    return value


def in_base_units(quantity: Any) -> str:
    """Its dimension, as Brian2's equations declare one."""
    dimensions = brian2().get_dimensions(quantity)
    names = {"m": "metre", "kg": "kilogram", "s": "second", "A": "amp", "mol": "mole"}
    powers = {name: round(dimensions.get_dimension(symbol)) for symbol, name in names.items()}
    return " * ".join(f"{name}**{power}" for name, power in powers.items() if power) or "1"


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
        b2, value = brian2(), given
        if isinstance(given, str):
            if "," in given:
                raise ValueError(f"{given!r} has a comma; use a decimal point, and no thousands separator")
            if parts := _NUMBER.fullmatch(given.replace("−", "-")):
                value = float(parts[1]) * unit(parts[2])
        if type(value) not in (int, b2.Quantity, b2.Unit) and not isinstance(value, float):
            raise ValueError(f"{given!r} is not a number{' with a unit' * bool(self.unit)}")
        if not b2.have_same_dimensions(value, unit(self.unit)):
            wanted = f"needs a unit like {self.unit}" if self.unit else "takes no unit"
            raise ValueError(f"{wanted}, but is {given}")
        number = math.inf if type(value) is int and abs(value) > 1e300 else float(value / unit(self.unit))
        if not self.low <= (number := float(f"{number:.12g}")) <= self.high:
            raise ValueError(f"is {given}, and must be from {self.low:g} to {self.text(self.high)}")
        return number
