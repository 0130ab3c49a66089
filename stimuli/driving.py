"""Yue and Rind's (2013) driving scenes, their Figure 10, through a windscreen.

The caption names each event but gives no figures, so speeds and sizes are those of ordinary traffic,
which keeps left. The camera starts above the origin, in the middle of its lane, looking along z.
"""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np
from numpy.random import Generator

from .render import Body, Pose, Scene, Track, Varying, carried
from .textures import mottled, panes

DURATION = 2.4
EYE_HEIGHT = 1.2
BONNET = 1.5  # from the camera to the bumper, which is what makes contact
CAR_LENGTH = 4.2
_LANE = 3.5
_PAINT = 225.0


def collision(rng: Generator, speed: float) -> Scene:
    """We drive into the back of a standing car, and stop dead."""
    speed, contact = _about(rng, speed), rng.uniform(2.2, 2.36)
    ahead = Pose(rng.uniform(-0.3, 0.3), z=speed * contact + BONNET + CAR_LENGTH / 2)
    return _road(rng, _vehicle(rng, lambda _: ahead), speed, contact_time=contact)


def crossing(rng: Generator, speed: float, distance: float, van: bool = False) -> Scene:
    """We wait at a junction while a vehicle crosses, rightwards if `speed` is positive."""
    speed, distance, middle = _about(rng, speed), _about(rng, distance), rng.uniform(1.0, 1.4)
    yaw = math.copysign(90, speed)
    return _road(rng, _vehicle(rng, lambda t: Pose(speed * (t - middle), 0, distance, yaw), van), 0.0)


def pedestrian(rng: Generator, pace: float) -> Scene:
    """We creep forwards while someone crosses leftwards at `pace`."""
    pace, distance, middle = _about(rng, pace), rng.uniform(6.5, 8), rng.uniform(1.0, 1.4)
    coat, trousers, skin = rng.uniform((30, 20, 110), (200, 70, 190))
    strides = 0.6 + 0.25 * pace  # a second

    def part(height: float, depth: float = 0.0, limb: float = 0.0, swing: float = 0.0) -> Track:
        """A part's centre, which hangs `limb` below a joint at `height` and swings by `swing` radians."""

        def path(t: np.ndarray) -> Pose:
            angle = swing * np.sin(2 * np.pi * strides * t)
            x, y = pace * (middle - t) + limb * np.sin(angle), height - limb * np.cos(angle)
            return Pose(x, y, distance + depth, roll=np.degrees(angle))

        return path

    person = [Body("ball", (0.2, 0.25, 0.18), part(1.62), skin)]
    person += [Body("ball", (0.32, 0.76, 0.42), part(1.15), coat)]
    for side in (-1, 1):
        swing = side * (0.3 + 0.08 * pace)
        person += [Body("ball", (0.17, 1.0, 0.17), part(0.95, side * 0.1, 0.45, swing), trousers)]
        person += [Body("ball", (0.1, 0.66, 0.1), part(1.43, side * 0.25, 0.31, -swing), coat)]
    return _road(rng, person, _about(rng, 1.0))


def turning_car(rng: Generator) -> Scene:
    """The car that we follow turns off to the left."""
    speed, gap, radius = _about(rng, 4.0), _about(rng, 9.0), _about(rng, 7.0)

    def track(t: np.ndarray) -> Pose:
        angle = speed * t / radius
        return Pose(radius * (np.cos(angle) - 1), 0, gap + radius * np.sin(angle), -np.degrees(angle))

    return _road(rng, _vehicle(rng, track), speed)


def cutting_in(rng: Generator) -> Scene:
    """On a motorway, a faster car pulls into our lane from the right."""
    speed, gain, gap = _about(rng, 28.0), _about(rng, 2.0), _about(rng, 7.0)

    def track(t: np.ndarray) -> Pose:
        phase = np.pi * t / DURATION
        drift = -_LANE / 2 * np.pi / DURATION * np.sin(phase)
        yaw = np.degrees(np.arctan2(drift, speed + gain))
        return Pose(_LANE * (1 + np.cos(phase)) / 2, 0, gap + (speed + gain) * t, yaw)

    return _road(rng, _vehicle(rng, track), speed, town=False)


def road_symbols(rng: Generator, zebra: bool = False) -> Scene:
    """We drive fast over painted arrows, and perhaps zebra lines."""
    speed = _about(rng, 20.0)
    first = speed * rng.uniform(0.9, 1.2)
    marks = [_mark(x - 1.2, first + 20, 0.5, 4) for x in range(7)] if zebra else []
    for x in (0, _LANE) if zebra else (0,):
        barbs = [_mark(x + side * 0.25, first + 1.2, 0.25, 1.7, -side * 18) for side in (-1, 1)]
        marks += [_mark(x, first, 0.25, 4), *barbs]
    return _road(rng, marks, speed, town=zebra)


DRIVING = {
    "collision-fast": partial(collision, speed=14.0),
    "collision-slow": partial(collision, speed=5.5),
    "van-leftwards": partial(crossing, speed=-7.0, distance=11.0, van=True),
    "pedestrian-running": partial(pedestrian, pace=3.5),
    "pedestrian-walking": partial(pedestrian, pace=1.4),
    "car-turning": turning_car,
    "car-at-roundabout": partial(crossing, speed=-12.0, distance=7.0),
    "car-cutting-in": cutting_in,
    "arrow": road_symbols,
    "arrows-and-zebra": partial(road_symbols, zebra=True),
}


def _about(rng: Generator, value: float) -> float:
    return value * rng.uniform(0.85, 1.15)


def _vehicle(rng: Generator, track: Track, van: bool = False) -> list[Body]:
    """A car or a van, whose `track` is the point on the road under its middle."""
    colour, glass, rear = rng.uniform(190, 240) if van else rng.uniform(30, 220), 35.0, -CAR_LENGTH / 2
    at = partial(carried, track)
    parts = [
        Body("box", (1.75, 0.65, CAR_LENGTH), at(0, 0.6, 0), colour),
        Body("box", (1.9, 0.01, CAR_LENGTH), at(0, 0.01, 0), 30.0),  # its shadow
        Body("box", (0.5, 0.12, 0.01), at(0, 0.55, rear), _PAINT),  # number plate
    ]
    if van:
        parts += [Body("box", (1.75, 1.2, 3.4), at(0, 1.52, -0.4), colour)]
        parts += [Body("box", (1.77, 0.5, 0.8), at(0, 1.6, 0.85), glass)]
    else:
        parts += [Body("box", (1.55, 0.55, 2.4), at(0, 1.2, -0.5), colour)]
        parts += [Body("box", (1.35, 0.38, 2.42), at(0, 1.18, -0.5), glass)]
        parts += [Body("box", (1.57, 0.38, 1.0), at(0, 1.18, z), glass) for z in (-1.05, 0.05)]
    for side in (-1, 1):
        parts += [Body("box", (0.3, 0.16, 0.01), at(side * 0.68, 0.78, rear), 90.0)]  # lamp
        parts += [Body("ball", (0.3, 0.64, 0.64), at(side * 0.82, 0.32, z), 20.0) for z in (-1.3, 1.3)]
    return parts


def _mark(x: float, z: float, width: float, length: float, yaw: float = 0.0) -> Body:
    return Body("box", (width, 0.004, length), Pose(x, 0, z, yaw), _PAINT)


def _roadside(rng: Generator, town: bool) -> list[Body]:
    """Houses or trees along both sides, beyond a gap for the side road."""
    bodies, leaves = [], mottled(rng, rng.uniform(60, 100), 25)
    for z in range(22, 160, 14):
        for x in (-rng.uniform(9, 13), _LANE + rng.uniform(9, 13)):
            height = rng.uniform(5, 10)
            if town and rng.random() < 0.7:
                front = panes(rng.uniform(110, 200), rng.uniform(40, 80))
                bodies += [Body("box", (8, height, 11), Pose(x, height / 2, z), front, tile=2.7)]
            else:
                bodies += [Body("ball", (6, height, 6), Pose(x, height / 2 + 1.5, z), leaves, tile=8)]
                bodies += [Body("box", (0.5, 2, 0.5), Pose(x, 1, z), 50.0)]
    return [*bodies, Body("ball", (900, 30, 50), Pose(z=400), leaves + 40, tile=200)]


def _road(
    rng: Generator, things: Sequence[Body], speed: float, contact_time: float | None = None, town: bool = True
) -> Scene:
    """A straight road of two lanes, along which we drive at `speed` until any contact."""
    asphalt = mottled(rng, rng.uniform(85, 120), 6)
    ground = [
        Body("box", (2000, 1, 2000), Pose(y=-0.52), mottled(rng, rng.uniform(110, 140), 14), tile=10),
        Body("box", (2 * _LANE + 1, 1, 800), Pose(_LANE / 2, -0.5), asphalt, tile=6),
        *([Body("box", (400, 1, 10), Pose(0, -0.51, 10), asphalt, tile=6)] if town else []),
    ]
    dashes = [_mark(_LANE / 2, z, 0.12, 3) for z in np.arange(rng.uniform(0, 9), 130, 9).tolist()]

    def travelled(t: np.ndarray) -> Varying:
        return speed * (t if contact_time is None else np.minimum(t, contact_time))

    return Scene(
        [*ground, *dashes, *_roadside(rng, town), *things],
        DURATION,
        lambda t: Pose(y=EYE_HEIGHT, z=travelled(t)),
        contact_time,
        sky=rng.uniform(190, 230),
        light=(rng.uniform(-0.3, 0.3), 0.35, rng.uniform(-0.25, 0.05)),
        exposure=rng.uniform(0.9, 1.1),
        shake=0.02 + 0.004 * speed,
        seed=int(rng.integers(2**63)),
    )
