"""The back ends by name. Each is imported only when it is used."""

from collections.abc import Collection
from importlib import import_module
from typing import Any

from ..snn.circuit import Circuit
from ..snn.simulator import Simulator
from ..stimuli.errors import InputError

SPIKING = {
    "fast": ("..snn.fast", "Fast"),
    "brian2": ("..snn.brian", "Brian2"),
    "brian2-cpp": ("..snn.brian_standalone", "Brian2Cpp"),
    "nengo": ("..export.nengo_graph", "Nengo"),
    "loihi": ("..export.loihi", "Loihi"),
    "fast-loihi": ("..export.fast_loihi", "FastLoihi"),
}
BACKENDS = ("rate", *SPIKING)
THREADED = ("rate", "fast", "fast-loihi")  # threads can run these side by side
QUANTISED = ("loihi", "fast-loihi")  # these compute in the chip's integers


def one_core(backend: str) -> dict[str, Any]:
    """The options that keep a back end to one core, so that others can run beside it."""
    return {"threads": 1} if backend in THREADED and backend in SPIKING else {}


def simulator_class(backend: str) -> type[Simulator]:
    if backend not in SPIKING:
        raise InputError(f"{backend}: no such back end for a spiking circuit; choose {', '.join(SPIKING)}")
    module, name = SPIKING[backend]
    return getattr(import_module(module, __package__), name)


def simulator(
    circuit: Circuit, backend: str = "fast", record: Collection[str] = (), **options: object
) -> Simulator:
    """Build a circuit on a spiking back end, keeping every spike of the populations in `record`."""
    return simulator_class(backend)(circuit, record, **options)
