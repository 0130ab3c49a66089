"""Inputs: readers, rendered scenes, labelled sets and input currents."""

from typing import TYPE_CHECKING, Any

from .clip import Clip, read
from .errors import InputError
from .scenes import SCENES, SETS
from .sets import Labelled, read_set, render_scene, render_set, write_set
from .video import sample_footage, write_video

if TYPE_CHECKING:
    from .dvs import through_events, to_events

__all__ = [
    "SCENES",
    "SETS",
    "Clip",
    "InputError",
    "Labelled",
    "read",
    "read_set",
    "render_scene",
    "render_set",
    "sample_footage",
    "through_events",
    "to_events",
    "write_set",
    "write_video",
]


def __getattr__(name: str) -> Any:
    if name not in ("through_events", "to_events"):
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from . import dvs  # on use, since it brings in Numba

    return getattr(dvs, name)
