"""The built-in scenes and sets, by name and seed."""

import zlib
from collections.abc import Callable, Mapping
from typing import TypeVar

import numpy as np

from . import driving, lab
from .errors import InputError
from .render import Scene

Recipe = Callable[[np.random.Generator], Scene]
T = TypeVar("T")

SETS: dict[str, Mapping[str, Recipe]] = {
    "lab": lab.LAB,
    "lab-test": lab.LAB_TEST,
    "driving": driving.DRIVING,
    "looms": lab.LOOMS,
}
SCENES: dict[str, Recipe] = {
    "approach": lab.approach,
    "crossing": lab.crossing,
    "turn": lab.turn,
    "recede": lab.recede,
    "still": lab.still,
    "bounce": lab.bounce,
    "near-miss": lab.near_miss,
}


def scene(name: str, seed: int = 0) -> Scene:
    return _look_up("scene", name, SCENES)(np.random.default_rng(entropy(name, seed)))


def scenes_of(name: str, seed: int = 0) -> dict[str, Scene]:
    """A set's scenes, numbered in the order of the paper's figure."""
    return {
        f"{number:02}-{title}": recipe(np.random.default_rng(entropy(f"{name}/{title}", seed)))
        for number, (title, recipe) in enumerate(_look_up("set", name, SETS, "wild").items(), 1)
    }


def _look_up(kind: str, name: str, known: Mapping[str, T], *others: str) -> T:
    if name not in known:
        raise InputError(f"no {kind} is called {name!r}; choose from {', '.join([*known, *others])}")
    return known[name]


def entropy(name: str, seed: int) -> list[int]:
    """For random numbers of the clip's own, so that no two clips or sets share a room."""
    if seed < 0:
        raise InputError(f"a seed must be 0 or more, not {seed}")
    return [zlib.crc32(name.encode()), seed]
