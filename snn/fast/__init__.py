"""The `fast` back end: any circuit, in Numba, on vector instructions and several threads."""

from .engine import Fast, Recording

__all__ = ["Fast", "Recording"]
