"""Random surfaces, and the random numbers that every wild scene is drawn with."""

import math
from collections.abc import Sequence
from typing import TypeVar

import numpy as np

from ..textures import mottled, patches

T = TypeVar("T")
LAMP = 255.0  # at night, paint above this glows


class Dice(np.random.Generator):
    def chance(self, probability: float) -> bool:
        return self.random() < probability

    def scale(self, low: float, high: float) -> float:
        """Uniform in the logarithm."""
        return math.exp(self.uniform(math.log(low), math.log(high)))

    def sign(self) -> int:
        return 1 if self.chance(0.5) else -1

    def about(self, spread: float) -> float:
        return self.uniform(-spread, spread)

    def pick(self, options: Sequence[T], weights: Sequence[float] | None = None) -> T:
        shares = None if weights is None else np.divide(weights, sum(weights))
        return options[self.choice(len(options), p=shares)]


def surface(dice: Dice, grey: float, contrast: float) -> np.ndarray:
    """Clouds, blotches, posters or stripes, with this mean and about this standard deviation."""
    kind = dice.random()
    if kind < 0.35:
        pattern = mottled(dice, 0, 1)
    elif kind < 0.6:
        pattern = np.tanh(3 * mottled(dice, dice.about(0.8), 1))
    elif kind < 0.9:
        pattern = patches(dice, 0, 1, int(dice.integers(10, 40)))
    else:
        pattern = np.add.outer(
            *(dice.normal(size=16) * share for share in dice.permutation([1, dice.random()]))
        )
    return (grey + contrast * (pattern - pattern.mean())).clip(3, LAMP)


def facade(dice: Dice, night: bool) -> np.ndarray:
    """Eight storeys of eight windows."""
    wall = dice.uniform(50, 220)
    glass = dice.normal(wall * dice.uniform(0.25, 0.8), dice.uniform(3, 25), (8, 8)).clip(3, LAMP)
    if night:
        glass[dice.random((8, 8)) < dice.scale(0.01, 0.3)] = dice.uniform(320, 700)
    pane = np.zeros((4, 4))
    pane[: dice.integers(1, 4), : dice.integers(2, 5)] = 1
    return wall + np.kron(glass - wall, pane)
