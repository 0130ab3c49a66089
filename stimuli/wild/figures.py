"""What moves about in wild scenes. Each figure stands on its track, and its last body is its middle."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from ..render import Body, Pose, Track, carried
from .paints import Dice, surface


class Figure(NamedTuple):
    width: float
    length: float
    bodies: Callable[[Track], list[Body]]


def vehicle(dice: Dice, night: bool, detailed: bool = True) -> Figure:
    """A car, a van or a lorry. Only one that is `detailed` has wheels and a number plate."""
    kinds = (1.7, 1.45, 4.2), (1.9, 1.8, 4.8), (2.0, 2.3, 5.4), (2.5, 3.3, 9.0)
    width, height, length = np.array(dice.pick(kinds, (6, 2, 1, 1))) * dice.uniform(0.92, 1.1, 3)
    colour, glass = dice.pick([dice.uniform(20, 70), dice.uniform(60, 240)]), dice.uniform(15, 110)
    paint = surface(dice, colour, colour * dice.scale(0.05, 0.35)) if detailed else colour
    waist, cabin, tile = (
        dice.uniform(0.85, 1.1),
        dice.uniform(0.5, 0.7 + 0.3 * (height > 2)),
        dice.uniform(2, 6),
    )
    head, tail = (dice.scale(900, 9000), dice.scale(400, 1500)) if night else dice.uniform((150, 50), 250)
    lamp, wet = dice.uniform(0.3, 0.55), night and dice.chance(0.5)
    roof = dice.pick(["box", "ball"]) if height < 2 else "box"

    def bodies(track: Track) -> list[Body]:
        at, top, back = partial(carried, track), (waist + height) / 2, -0.3 * (1 - cabin) * length
        parts = [Body("box", (width, 0.3, 0.9 * length), at(0, 0.15, 0), 18.0)] if not detailed else []
        if roof == "box":
            parts += [
                Body("box", (0.88 * width, height - waist, cabin * length), at(0, top, back), paint, tile)
            ]
            panes = (0.76 * width, cabin * length + 0.02), (0.89 * width, 0.8 * cabin * length)
            parts += [
                Body("box", (x, 0.38, z), at(0, min(top, 2), back), glass) for x, z in panes[: 1 + detailed]
            ]
        else:
            dome = 0.98 * width, 2.3 * (height - waist), 1.2 * cabin * length
            parts += [Body("ball", dome, at(0, waist - 0.08, back), glass)]
        for side in (-1, 1) if detailed or night else ():
            x = side * (width / 2 - 0.25)
            for end, glow in (1, head), (-1, tail):
                parts += [
                    Body("ball", (lamp, 0.6 * lamp, lamp), at(x, 0.72, end * (length / 2 - 0.05)), glow)
                ]
            parts += [Body("ball", (0.6, 0.03, 6), at(x, 0.02, length / 2 + 3), 250 + head / 30)] * wet
        if detailed:
            parts += [Body("box", (1.1 * width, 0.02, length), at(0, 0.02, 0), 25.0)]  # its shadow
            parts += [Body("box", (0.52, 0.13, length + 0.06), at(0, 0.5, 0), 225.0)]
            parts += [Body("box", (0.5 * width, 0.2, length + 0.03), at(0, 0.72, 0), 0.6 * colour)]
            for x, z in (-1, -1), (-1, 1), (1, -1), (1, 1):
                parts += [
                    Body("ball", (0.35, 0.68, 0.68), at(x * 0.46 * width, 0.33, z * 0.3 * length), 15.0)
                ]
        return [*parts, Body("box", (width, waist - 0.28, length), at(0, waist / 2 + 0.14, 0), paint, tile)]

    return Figure(width, length, bodies)


def person(dice: Dice) -> Figure:
    """On foot, or on a scooter."""
    coat, legs, head = dice.uniform(20, 210, 3)
    paint, riding, strides = surface(dice, coat, 0.2 * coat), dice.chance(0.5), dice.uniform(0.7, 1.5)

    def bodies(track: Track) -> list[Body]:
        def leg(side: int) -> Track:
            def path(t: np.ndarray) -> Pose:
                swing = 22 * side * np.sin(2 * np.pi * strides * t) * (not riding)
                return carried(track, 0.12 * side, 0.48, 0)(t)._replace(pitch=swing)

            return path

        at = partial(carried, track)
        return [
            *(Body("ball", (0.22, 1.05, 0.22), leg(side), legs) for side in (-1, 1)),
            *[Body("ball", (0.45, 0.9, 1.8), at(0, 0.45, 0), 0.6 * legs)] * riding,
            Body("ball", 0.26, at(0, 1.62, 0), head),
            Body("ball", (0.58, 0.85, 0.38), at(0, 1.15, 0), paint),
        ]

    return Figure(0.55, 1.8 if riding else 0.4, bodies)


def obstacle(dice: Dice) -> Figure:
    """A trunk, a barrier or a wall."""
    size = dice.scale(0.6, 12), dice.uniform(1.2, 5), dice.uniform(0.4, 2)
    grey, tile = dice.uniform(40, 200), dice.uniform(2, 8)
    paint = surface(dice, grey, grey * dice.uniform(0.15, 0.4))
    return Figure(
        size[0], size[2], lambda track: [Body("box", size, carried(track, 0, size[1] / 2, 0), paint, tile)]
    )


def thing(dice: Dice, track: Track, around: float) -> list[Body]:
    """A ball, a box or a lump of them, about 2 across and centred on its track. It shows against `around`."""
    grey = around * dice.scale(0.08, 0.8) if dice.chance(0.6) else dice.uniform(min(1.25 * around, 235), 250)
    paint = surface(dice, grey, grey * dice.scale(0.05, 0.5)) if dice.chance(0.6) else grey
    shape, tile = dice.pick(("ball", "box"), (3, 2)), dice.scale(2, 10)
    size = (
        (2.0, 2.0, 2.0)
        if dice.chance(0.5)
        else (dice.uniform(1.6, 2.4), dice.scale(1.4, 5), dice.scale(0.1, 2))
    )
    angles, spin = dice.uniform(-25, 25, 3) * dice.chance(0.5), dice.normal(0, 90, 3) * dice.chance(0.25)
    spin[1] += dice.normal(0, 400) * (shape == "ball" and size[0] == size[1] and dice.chance(0.4))  # it rolls

    def turning(t: np.ndarray) -> Pose:
        return Pose(*track(t)[:3], *(angles + spin * t[:, None]).T)

    def lump() -> Body:
        x, y, z = dice.uniform(-0.8, 0.8, 3)
        a, b, c = dice.uniform(0.2, 1.3, 3)
        return Body(dice.pick(("ball", "box")), (a, b, c), carried(track, x, y, z), dice.uniform(10, 250))

    lumps = [lump() for _ in range(dice.integers(1, 6) * dice.chance(0.35))]
    return [*lumps, Body(shape, size, turning, paint, tile)]
