"""Things that come at a robot, a drone or someone's camera, or do not. Lengths are in the thing's radii."""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from ..render import Body, Pose, Scene, Track, rotations, sample
from .camera import clear_case
from .figures import thing
from .paints import Dice, surface
from .traffic import HORIZON

Offsets = Callable[[np.ndarray], np.ndarray]  # from times to rows of (x, y, z)


def encounter(dice: Dice, duration: float, collides: bool, backdrop: Callable | None = None) -> Scene | None:
    """One thing hits the lens, or misses, crosses, recedes, or stops short. `backdrop` replaces the room."""
    fov, grey = dice.uniform(40, 105), dice.uniform(50, 200)
    flying = backdrop is not None or dice.chance(0.35)
    height = dice.uniform(5, 15) if flying else dice.uniform(1, 2.2)
    moving = backdrop is None and dice.chance(0.5)
    speed, turn = dice.scale(0.5, 20) * moving, dice.normal(0, 35) * moving * dice.chance(0.5)
    camera = _cruise(dice, speed, turn, height) if backdrop is None else lambda _: Pose(y=height)
    when = duration - (dice.uniform(0, 0.15) if collides else dice.uniform(-0.1, 0.5))
    offsets = _relative(dice, when, duration, fov, collides, flying)
    if not collides and np.linalg.norm(offsets(np.arange(0, duration + HORIZON, 0.01)), axis=1).min() < 2:
        return None
    frame = rotations(sample(camera, np.array([when - 0.3]))[:, 3:] * (1, flying, 0))[0]

    def track(t: np.ndarray) -> Pose:
        x, y, z = (sample(camera, t)[:, :3] + offsets(t) @ frame.T).T
        return Pose(x, np.maximum(y, 1) if flying else np.maximum(y - height, 0) + 1, z)

    things = thing(dice, track, grey)
    scene = Scene(things, duration, camera, when if collides else None, fov, sky=backdrop or grey)
    if not backdrop:
        times = np.linspace(0, duration + 1, 40)
        clear = np.vstack([sample(path, times)[:, :3] for path in (camera, track)])
        room = _room(dice, grey, speed * (duration + HORIZON + 0.5) + dice.scale(12, 80), clear)
        shake = dice.scale(0.05, 1.5) * dice.chance(0.7 if moving else 0.25)
        scene = replace(scene, bodies=[*room, *things], shake=shake, sky=grey * dice.uniform(0.9, 1.25))
    return clear_case(replace(scene, light=_lamp(dice)), len(things))


def wall(dice: Dice, duration: float, collides: bool) -> Scene | None:
    """We run into a wall; or stay far from it, brake, back away, or go through its door."""
    speed, height, grey = dice.scale(2, 15), dice.scale(1, 8), dice.uniform(50, 200)
    kind = "hit" if collides else dice.pick(("far", "brake", "back", "door", "door"))
    when = duration - (dice.uniform(0, 0.15) if collides else dice.uniform(-0.1, 0.4))
    later, rest, bumper = duration + dice.uniform(HORIZON + 0.2, 6), dice.uniform(1, 2), dice.uniform(0, 0.1)
    seconds = {  # from the wall, at full speed
        "far": lambda t: later - t,
        "brake": lambda t: np.logaddexp(0, 1.2 * (when - t)) / 1.2 + rest,
        "back": lambda t: 0.2 * rest + t,
    }.get(kind, lambda t: when + bumper - t)
    yaw, pitch, turn = dice.normal(0, 7), dice.normal(0, 5), dice.normal(0, 12) * dice.chance(0.4)

    def camera(t: np.ndarray) -> Pose:
        return Pose(0, height, -speed * seconds(t), yaw + turn * (t - when), pitch)

    paint, tile = surface(dice, grey, grey * dice.scale(0.12, 0.4)), speed * dice.scale(0.5, 3)
    room = _room(dice, grey, 12 * speed, np.array([(0, height, z) for z in np.linspace(-9, 3, 60) * speed]))
    if kind == "door":
        aside = [side * (speed * dice.uniform(0.2, 0.6) + 5 * speed) for side in (-1, 1)]
        walls = [
            Body("box", (10 * speed, 20 * speed, dice.scale(0.1, 5)), Pose(x), paint, tile) for x in aside
        ]
    else:
        walls = [
            Body("box", (20 * speed, 20 * speed, 0.01), Pose(y=height, yaw=dice.normal(0, 18)), paint, tile)
        ]
    scene = Scene([*room, *walls], duration, camera, when if collides else None, dice.uniform(50, 105))
    return replace(scene, sky=grey, light=_lamp(dice), shake=dice.scale(0.03, 0.8))


def _cruise(dice: Dice, speed: float, turn: float, height: float) -> Track:
    """Along an arc, looking roughly where we go."""
    bend, (yaw, pitch, roll) = math.radians(turn) or 1e-6, dice.normal(0, (6, 6, 2))
    spin = dice.normal(0, 15) * dice.chance(0.15) * (speed > 0)

    def camera(t: np.ndarray) -> Pose:
        x, z = speed / bend * (1 - np.cos(bend * t)), speed / bend * np.sin(bend * t)
        return Pose(x, height, z, yaw + turn * t, pitch, roll + spin * t)

    return camera


def _relative(dice: Dice, when: float, duration: float, fov: float, collides: bool, flying: bool) -> Offsets:
    """The thing's place as seen from the camera, which it reaches or passes at `when`."""
    edge, speed = math.tan(math.radians(fov / 2)), dice.scale(3.5, 26)
    line = np.array([dice.about(0.75) * edge * dice.pick((0.3, 1, 1)), dice.about(0.4) * edge * flying, 1])
    line /= np.linalg.norm(line)
    angle = dice.about(np.pi) if flying else dice.pick((0, np.pi))
    aside = np.cross(line, (math.sin(angle), math.cos(angle), 0))
    kinds = ("miss", "swerve", "cross", "recede", "stop", "far", "dance")
    kind = "hit" if collides else dice.pick(kinds, (5, 2, 4, 2, 1.5, 1.5, 2))
    clear, distance, off = dice.scale(2.1, 6), dice.scale(2.2, 14), dice.uniform(0, 0.75) * dice.chance(0.7)
    hertz, phases = dice.scale(0.3, 2), dice.uniform(0, 7, 2)
    later, gain = duration + dice.uniform(HORIZON + 0.3, 5), dice.about(0.25) * dice.chance(0.4)
    hop = dice.scale(1, 8) * (kind in ("cross", "dance") and dice.chance(0.4))

    def offsets(t: np.ndarray) -> np.ndarray:
        left, swing = when - t, np.sin(2 * np.pi * hertz * t + phases[0])
        along, across = {
            "hit": lambda: (1.05 + speed * left * (1 + gain * np.tanh(left)), off + 0 * t),
            "miss": lambda: (speed * left, clear + 0 * t),
            "swerve": lambda: (speed * left, clear * np.maximum(1 - left / 0.8, 0) ** 2),
            "cross": lambda: (distance + gain * speed * left, 1.5 * speed * left),
            "recede": lambda: (2 + speed * (t - 0.4 * when).clip(0) * (1 + gain), off + gain * speed * t),
            "stop": lambda: (2 + 0.4 * speed * (1 + np.logaddexp(0, left) * 1.5), off + 0 * t),
            "far": lambda: (1 + speed / 3 * (later - t), off + 0 * t),
            "dance": lambda: (distance * (1.1 + 0.03 / hertz * swing), distance * edge * swing * off),
        }[kind]()
        bounce = hop * np.abs(np.sin(np.pi * hertz * 1.5 * t + phases[1]))
        return np.outer(along, line) + np.outer(across, aside) + np.outer(bounce, (0, 1, 0))

    return offsets


def _room(dice: Dice, grey: float, reach: float, clear: np.ndarray) -> list[Body]:
    """A floor, walls beyond `reach` and beyond the places to keep `clear`, and clutter; or nothing at all."""
    if dice.chance(0.08):
        return []
    busy, reach = dice.scale(0.02, 0.4), max(reach, np.abs(clear).max() + 3)
    floor, walls, stuff = (surface(dice, grey * dice.scale(0.7, 1.3), grey * busy) for _ in range(3))
    bodies = [Body("box", (4 * reach, 1, 4 * reach), Pose(y=-0.5), floor, dice.scale(6, 60))]
    for x, z in ((0, 1), (1, 0), (0, -1), (-1, 0)) if dice.chance(0.8) else ():
        place = Pose(x * reach, 0, z * reach, 90 * x)
        bodies.append(Body("box", (2 * reach, reach * dice.uniform(1, 4), 0.1), place, walls, 1.5 * reach))
    for _ in range(dice.pick((0, 4, 12, 30))):
        near, (a, b, c) = clear[dice.integers(len(clear))], dice.scale(1, 6) * np.exp(dice.normal(0, 0.6, 3))
        x, z = near[::2] + dice.normal((0, 0.5), 1) * dice.scale(6, max(7, reach / 2))
        if np.hypot(clear[:, 0] - x, clear[:, 2] - z).min() > math.hypot(a, c) / 2 + 3:
            paint = stuff if dice.chance(0.4) else dice.uniform(15, 245)
            place = Pose(x, b, z, dice.about(90))
            bodies.append(Body(dice.pick(("box", "box", "ball")), (a, 2 * b, c), place, paint, 8))
    return bodies


def _lamp(dice: Dice) -> tuple[float, float, float]:
    return dice.about(0.45), dice.uniform(0, 0.5), dice.uniform(-0.45, 0.1)
