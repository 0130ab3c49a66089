"""Yue and Rind's (2013) laboratory: a small robot, a black ball and some blocks.

Each scene draws what the captions leave open (the room, the light, distances) from `rng`. The robot
starts at the origin, looking along z.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from numpy.random import Generator

from .render import Body, Motion, Pose, Scene, Varying
from .textures import mottled, patches

DURATION = 2.4  # 60 frames
RADIUS = 0.095 / 2
EYE_HEIGHT = 0.06
ROBOT_SPEED = 0.032
_EYE = Pose(y=EYE_HEIGHT)
_HALF_FIELD = math.radians(30)
_TOUCHING = math.sqrt(RADIUS**2 - (EYE_HEIGHT - RADIUS) ** 2)  # along the floor, lens to ball's centre
_GRAVITY = 9.81


def approach(rng: Generator, bearing: float = 0.0) -> Scene:
    """The ball rolls at the lens at 0.4-0.5 m/s from about `bearing`° to the right, and stops there."""
    speed, contact = rng.uniform(0.4, 0.5), rng.uniform(2.2, 2.36)
    path = _rolling(bearing + rng.uniform(-3, 3), lambda t: _TOUCHING + speed * np.maximum(contact - t, 0))
    return _room(rng, _ball(rng, path), contact_time=contact)


def recede(rng: Generator) -> Scene:
    """The ball rolls away, from just in front of the robot."""
    speed, start = rng.uniform(0.4, 0.5), rng.uniform(0.1, 0.14)
    return _room(rng, _ball(rng, _rolling(rng.uniform(-3, 3), lambda t: start + speed * t)))


def near_miss(rng: Generator) -> Scene:
    """The ball comes as in `approach`, then swerves and misses the lens by about 5 cm."""
    speed, abreast = rng.uniform(0.4, 0.5), rng.uniform(2.1, 2.3)
    aside = rng.choice([-1, 1]) * (RADIUS + rng.uniform(0.05, 0.07))

    def path(t: np.ndarray) -> Pose:
        swerve = np.maximum(1 - (abreast - t) / 0.8, 0) ** 2
        return Pose(aside * swerve, RADIUS, speed * (abreast - t))

    return _room(rng, _ball(rng, path))


def crossing(rng: Generator, frames: int = 20, distance: float = 0.25, direction: int = 1) -> Scene:
    """The ball rolls across, rightwards if `direction` is 1, and is in view for `frames` at 25 a second."""
    distance *= rng.uniform(0.9, 1.1)
    speed = direction * _width_in_view(distance) / (frames / 25)
    middle = (round(rng.uniform(15, 25)) + (frames - 1) / 2) / 25
    return _room(rng, _ball(rng, lambda t: Pose(speed * (t - middle), RADIUS, distance)))


def bounce(rng: Generator, direction: int = 0) -> Scene:
    """The ball is dropped and bounces: to the right (1), to the left (−1) or on the spot (0)."""
    distance, drop, kept = rng.uniform(0.3, 0.4), rng.uniform(0.2, 0.3), rng.uniform(0.75, 0.85)
    speed = direction * _width_in_view(distance) / rng.uniform(1.2, 1.6)
    offset, fall = rng.uniform(-0.06, 0.06), math.sqrt(2 * drop / _GRAVITY)
    flights = 2 * fall * kept ** np.arange(60)
    landings = rng.uniform(0.5, 0.7) + np.concatenate([[0], np.cumsum(flights[1:])])

    def path(t: np.ndarray) -> Pose:
        hop = np.minimum(np.searchsorted(landings, t), len(landings) - 1)
        left = np.clip(landings[hop] - t, 0, np.where(hop == 0, fall, np.inf))  # held until it is dropped
        height = _GRAVITY / 2 * left * (flights[hop] - left)
        return Pose(offset + speed * (t - DURATION / 2), RADIUS + height, distance)

    return _room(rng, _ball(rng, path))


def turn(rng: Generator, direction: int = 1) -> Scene:
    """The robot turns at about 50°/s, clockwise if `direction` is 1, while it drives at 3.2 cm/s."""
    rate = direction * rng.uniform(46, 54)
    radius = ROBOT_SPEED / math.radians(rate)

    def camera(t: np.ndarray) -> Pose:
        heading = np.radians(rate * t)
        return Pose(radius * (1 - np.cos(heading)), EYE_HEIGHT, radius * np.sin(heading), yaw=rate * t)

    blocks = [_block(rng, direction * bearing, rng.uniform(0.35, 0.8)) for bearing in range(-20, 160, 20)]
    return _room(rng, blocks, camera=camera, shake=0.1)


def towards_blocks(rng: Generator) -> Scene:
    """The robot drives at a cluster of blocks, and is still well short of them at the end."""
    blocks = [_block(rng, bearing, rng.uniform(0.28, 0.45)) for bearing in np.linspace(-24, 24, 6)]
    return _room(rng, blocks, camera=lambda t: Pose(y=EYE_HEIGHT, z=ROBOT_SPEED * t), shake=0.1)


def still(rng: Generator) -> Scene:
    """The ball lies still. Only the sensor's noise changes."""
    return _room(rng, _ball(rng, _rolling(rng.uniform(-15, 15), lambda _: 0.4)), shake=0.0)


def loom(rng: Generator, x: int, y: int) -> Scene:
    """A dark square that lies to one side (x, y) of the line of sight: three edges move, one stays."""
    speed, contact, side, thickness = rng.uniform(0.4, 0.5), rng.uniform(2.2, 2.36), 2 * RADIUS, 1e-6

    def path(t: np.ndarray) -> Pose:
        return Pose(x * RADIUS, y * RADIUS, speed * np.maximum(contact - t, 0) + thickness)

    square = Body("box", (side, side, thickness), path, rng.uniform(15, 35))
    return Scene([square], DURATION, contact_time=contact, sky=rng.uniform(150, 190), seed=_seed(rng))


LAB = {
    "crossing-1": partial(crossing, frames=19),
    "crossing-2": partial(crossing, frames=20),
    "turn-anticlockwise-1": partial(turn, direction=-1),
    "turn-anticlockwise-2": partial(turn, direction=-1),
    "turn-clockwise-1": turn,
    "turn-clockwise-2": turn,
    "bounce-right": partial(bounce, direction=1),
    "bounce-1": bounce,
    "bounce-2": bounce,
    "bounce-left": partial(bounce, direction=-1),
    "approach-from-right": partial(approach, bearing=18),
    "approach-1": approach,
    "approach-2": approach,
    "approach-from-left": partial(approach, bearing=-18),
}
"""Figure 3."""

LAB_TEST = {
    "approach-1": approach,
    "approach-2": approach,
    "crossing": crossing,
    "crossing-leftwards": partial(crossing, frames=14, direction=-1),
    "crossing-nearby": partial(crossing, distance=0.14),
    "towards-blocks": towards_blocks,
    "near-miss": near_miss,
}
"""Figure 9."""

LOOMS = {
    "top-edge-still": partial(loom, x=0, y=-1),
    "bottom-edge-still": partial(loom, x=0, y=1),
    "left-edge-still": partial(loom, x=1, y=0),
    "right-edge-still": partial(loom, x=-1, y=0),
}
"""Figure 13."""


def _width_in_view(distance: float) -> float:
    """How far a crossing ball's centre travels while any of the ball shows."""
    return 2 * (distance * math.tan(_HALF_FIELD) + RADIUS / math.cos(_HALF_FIELD))


def _rolling(bearing: float, distance: Callable[[np.ndarray], Varying]) -> Callable[[np.ndarray], Pose]:
    across, ahead = math.sin(math.radians(bearing)), math.cos(math.radians(bearing))
    return lambda t: Pose(across * distance(t), RADIUS, ahead * distance(t))


def _ball(rng: Generator, path: Callable[[np.ndarray], Pose]) -> list[Body]:
    return [Body("ball", 2 * RADIUS, path, rng.uniform(20, 40))]


def _block(rng: Generator, bearing: float, distance: float) -> Body:
    width, height, depth = rng.uniform((0.03, 0.04, 0.03), (0.08, 0.16, 0.08))
    angle = math.radians(bearing + rng.uniform(-5, 5))
    pose = Pose(distance * math.sin(angle), height / 2, distance * math.cos(angle), yaw=rng.uniform(0, 90))
    return Body("box", (width, height, depth), pose, rng.uniform(50, 230))


def _room(
    rng: Generator,
    things: Sequence[Body],
    camera: Motion = _EYE,
    contact_time: float | None = None,
    shake: float = 0.02,
) -> Scene:
    """A pale floor between four cluttered walls, with blocks standing beyond the ball's reach."""
    reach, wall = rng.uniform(1.6, 2.0), patches(rng, rng.uniform(140, 175), 35) + mottled(rng, 0, 6)
    floor = Body("box", (2 * reach, 0.1, 2 * reach), Pose(y=-0.05), mottled(rng, rng.uniform(140, 175), 8))
    walls = [
        Body("box", (2 * reach, 2.5, 0.01), Pose(x * reach, 1.25, z * reach, yaw), wall, tile=2.5)
        for x, z, yaw in [(0, 1, 0), (1, 0, 90), (0, -1, 180), (-1, 0, 270)]
    ]
    blocks = [_block(rng, bearing, rng.uniform(1.35, 1.55)) for bearing in range(-24, 25, 12)]
    return Scene(
        [floor, *walls, *blocks, *things],
        DURATION,
        camera,
        contact_time,
        light=(rng.uniform(-0.25, 0.25), 0.3, -0.2),
        exposure=rng.uniform(0.9, 1.1),
        shake=shake,
        seed=_seed(rng),
    )


def _seed(rng: Generator) -> int:
    return int(rng.integers(2**63))
