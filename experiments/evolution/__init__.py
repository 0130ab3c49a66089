"""Yue and Rind's genetic algorithm, on any back end."""

from .history import Evolution
from .run import evolve, evolve_many
from .settings import Ranges, Settings

__all__ = ["Evolution", "Ranges", "Settings", "evolve", "evolve_many"]
