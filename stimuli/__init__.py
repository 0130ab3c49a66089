"""Inputs: readers, rendered scenes, labelled sets and input currents."""

from .clip import Clip, read
from .errors import InputError
from .scenes import SCENES, SETS
from .sets import Labelled, read_set, render_scene, render_set, write_set
from .video import sample_footage, write_video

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
    "write_set",
    "write_video",
]
