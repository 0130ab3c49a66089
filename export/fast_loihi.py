"""The `fast-loihi` back end: the fast engine with the chip's integer arithmetic."""

from collections.abc import Collection
from typing import Any

from ..snn.circuit import Circuit
from ..snn.fast import Fast
from .quantise import quantise


class FastLoihi(Fast):
    """Takes any circuit that Loihi can express; `circuit` is its quantised form."""

    on_chip = True

    def __init__(self, circuit: Circuit, record: Collection[str] = (), **options: Any) -> None:
        super().__init__(quantise(circuit), record, **options)

    def reset(self, circuit: Circuit | None = None) -> None:
        super().reset(circuit and quantise(circuit))
