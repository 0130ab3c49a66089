"""Everything that the command line does. Each name is imported when it is first used."""

import sys
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from ..snn.agent import Agent as Agent
    from ..stimuli.errors import InputError as InputError
    from .backends import simulator as simulator
    from .bench import bench as bench
    from .compare import Comparison as Comparison
    from .compare import compare as compare
    from .demo import demo as demo
    from .events import events as events
    from .evolution import evolve as evolve
    from .export import export as export
    from .live import run_live as run_live
    from .record import record as record
    from .run import Result as Result
    from .run import run as run
    from .score import score as score
    from .stream import Stream as Stream
    from .training import ablate as ablate
    from .training import train as train
    from .watch import watch as watch

_HOMES = {
    "Agent": "..snn.agent",
    "InputError": "..stimuli.errors",
    "Result": ".run",
    "Stream": ".stream",
    "run": ".run",
    "run_live": ".live",
    "Comparison": ".compare",
    "compare": ".compare",
    "demo": ".demo",
    "events": ".events",
    "evolve": ".evolution",
    "train": ".training",
    "ablate": ".training",
    "export": ".export",
    "record": ".record",
    "watch": ".watch",
    "score": ".score",
    "simulator": ".backends",
    "bench": ".bench",
}
__all__ = list(_HOMES)  # pyright: ignore[reportUnsupportedDunderAll]


class _Lazy(ModuleType):
    def __getattr__(self, name: str) -> Any:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(import_module(_HOMES[name], __name__), name)

    def __setattr__(self, name: str, value: object) -> None:
        # Importing run.py would otherwise hide the function `run` behind its module.
        if not (name in _HOMES and isinstance(value, ModuleType)):
            super().__setattr__(name, value)

    def __dir__(self) -> list[str]:
        return __all__


sys.modules[__name__].__class__ = _Lazy
