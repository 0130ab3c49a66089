"""Inputs: readers, rendered scenes, labelled sets and input currents."""

from .clip import Clip, read
from .errors import InputError
from .video import sample_footage, write_video

__all__ = ["Clip", "InputError", "read", "sample_footage", "write_video"]
