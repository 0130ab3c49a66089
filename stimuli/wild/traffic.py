"""Traffic, seen from a car or from beside the road. Whether anything collides is measured, not assumed."""

from typing import NamedTuple

import numpy as np

from ..render import Pose, Scene, Track
from .camera import clear_case
from .figures import Figure, obstacle, person, vehicle
from .paints import Dice
from .street import LANE, Street

TICK = 0.01
HORIZON = 2.0  # seconds after a clip's end in which nothing may collide either, if it is to count as safe
HALF_WIDTH = 0.85
CLEARANCE = 0.5  # a narrower miss cannot be told from a hit


class Course(NamedTuple):
    """A value a tick, in metres along and across the street and in degrees from its direction."""

    along: np.ndarray
    across: np.ndarray
    heading: np.ndarray

    @classmethod
    def steered(
        cls, speed: np.ndarray, heading: np.ndarray, tick: int, along: float, across: float
    ) -> "Course":
        """The one that is at this place at this tick."""
        ahead, aside = (TICK * np.cumsum(speed * part(np.radians(heading))) for part in (np.cos, np.sin))
        return cls(ahead - ahead[tick] + along, aside - aside[tick] + across, heading)

    def track(self, street: Street) -> Track:
        x, _, z, yaw, *_ = street.pose(self.along, self.across, yaw=self.heading)
        ticks, known = TICK * np.arange(len(self.along)), {}

        def path(t: np.ndarray) -> Pose:
            if (key := t.tobytes()) not in known:  # every part of a figure asks
                known[key] = Pose(np.interp(t, ticks, x), 0, *(np.interp(t, ticks, v) for v in (z, yaw)))
            return known[key]

        return path


def drive(dice: Dice, duration: float, collides: bool) -> Scene | None:
    """Another road user hits us at the clip's end, or comes close. None if the draw is not a clear case."""
    night, t = dice.chance(0.22), np.arange(0, duration + HORIZON + 3, TICK)
    when = duration - (dice.uniform(0, 0.15) if collides else dice.uniform(-0.1, 0.5))
    pace = dice.pick((0, dice.uniform(1, 7), dice.uniform(6, 17), dice.uniform(15, 32)), (1, 3, 5, 2))
    kind = dice.pick(("ahead", "oncoming", "crossing", "merging", "fixed", "person"), (5, 6, 6, 2, 1, 1.5))
    stops = not collides and kind in ("ahead", "fixed", "crossing") and dice.chance(0.3)
    braking = dice.uniform(1.5, 6) if stops or dice.chance(0.4) else dice.about(1.5)
    speed = (pace - braking * (t - when).clip(-2, 1)).clip(0) * (pace > 0)
    if stops:
        when = duration + dice.uniform(-0.3, 2)
        speed = (braking * (when - t)).clip(0, 20)
    swerve = dice.normal(0, 70 / (6 + pace)) * dice.chance(0.45) * (pace > 0 and not stops)
    heading = swerve * np.exp(-(((t - duration + dice.uniform(-0.4, 1)) / dice.uniform(0.4, 1)) ** 2))
    tick, bonnet = round(when / TICK), dice.uniform(0.9, 1.9) if dice.chance(0.85) else 0.4
    ours = Course.steered(speed, heading, 0, 0, dice.about(0.5))

    figure = person(dice) if kind == "person" else obstacle(dice) if kind == "fixed" else vehicle(dice, night)
    theirs = _encounter(dice, kind, figure, ours, t - when, speed[tick], bonnet, collides, stops)
    gap = _gap(ours, bonnet, theirs, figure)[t < duration + HORIZON]
    contact = int((gap <= 0).argmax())
    if collides and not (duration - 0.25 <= contact * TICK <= duration and gap[contact - 25] > 0.7):
        return None
    if not collides and gap.min() < CLEARANCE:
        return None

    street = Street(dice, speed.max(), ours.along[round(duration / TICK)], night)
    if np.abs(ours.across[t < duration]).max() > LANE / 2:  # room for the swerve
        street.left, street.right = min(street.left, -1), max(street.right, 1)
    bodies = street.bodies(theirs.along[tick] if kind in ("crossing", "person") else -99)
    for other, course in _flow(dice, street, t, pace, ours.along[round(duration / TICK / 2)], duration):
        apart = np.hypot(course.along - theirs.along, 2 * (course.across - theirs.across))[t < duration]
        hides = collides and (np.abs(course.across - ours.across) < 2)[t < duration].any()
        if _gap(ours, bonnet, course, other)[t < duration + HORIZON].min() > CLEARANCE and apart.min() > 5:
            bodies += [] if hides else other.bodies(course.track(street))

    track, height = ours.track(street), dice.pick((dice.uniform(1, 1.5), dice.uniform(0.7, 2.5)), (4, 1))
    yaw, pitch, roll = dice.normal(0, (4, 6, 2))
    dive = -0.25 * np.convolve(np.gradient(speed, TICK), np.hanning(40) / 20, "same")

    def camera(times: np.ndarray) -> Pose:
        pose = track(times)
        return Pose(pose.x, height, pose.z, pose.yaw + yaw, pitch + np.interp(times, t, dive), roll)

    threat = figure.bodies(theirs.track(street))
    scene = Scene(
        [*bodies, *threat],
        duration,
        camera,
        contact * TICK if collides else None,
        fov=dice.uniform(50, 115),
        shake=dice.scale(0.02, 0.45) * (pace > 0),
        **_weather(dice, night),
    )
    return clear_case(scene, len(threat))


def roadside(dice: Dice, duration: float, collides: bool) -> Scene | None:
    """Traffic passes a camera on a mast, on a bridge or in someone's hand."""
    night, t = dice.chance(0.15), np.arange(0, duration + 1, TICK)
    street, height = Street(dice, 20, 0, night), dice.scale(1.5, 14)
    across = dice.about(6) if height > 5.5 else LANE * (street.right + 0.5) + 0.3
    pitch = dice.uniform(8, 90) if height > 5.5 else dice.uniform(0, 5 * height)
    place = street.pose(0, across, height, dice.about(25) if height > 5.5 else dice.uniform(-90, 0))
    seen, bodies = min(height / np.tan(np.radians(pitch + 8)), 15), street.bodies(0)
    for lane in range(street.left, street.right + 1):
        speed, heading = dice.scale(3, 30), dice.pick((0.0, 180.0))
        for along in seen + dice.about(3) + np.arange(dice.integers(1, 3)) * dice.uniform(10, 25):
            tick = round(dice.uniform(0.4, 1) * duration / TICK)
            course = Course.steered(
                np.full_like(t, speed), np.full_like(t, heading), tick, along, lane * LANE
            )
            bodies += vehicle(dice, night, abs(lane) < 2).bodies(course.track(street))
    shake = dice.scale(0.05, 1) * dice.chance(0.3)
    camera = place._replace(pitch=pitch)
    return Scene(bodies, duration, camera, fov=dice.uniform(30, 85), shake=shake, **_weather(dice, night))


def _encounter(
    dice: Dice,
    kind: str,
    figure: Figure,
    ours: Course,
    since: np.ndarray,
    pace: float,
    bonnet: float,
    collides: bool,
    stops: bool,
) -> Course:
    """The other's course, which is at our bumper, or just clear of it, when `since` is 0."""
    speed, heading, turn = {
        "ahead": (pace * dice.uniform(-0.5, 0.8 if collides else 1.4), dice.normal(0, 7), dice.normal(0, 8)),
        "oncoming": (dice.uniform(3, 22), 180 + dice.normal(0, 16 if collides else 7), dice.normal(0, 22)),
        "crossing": (dice.uniform(2, 15), dice.sign() * dice.uniform(50, 150), dice.normal(0, 25)),
        "merging": (pace * dice.uniform(0.2, 1.3), dice.sign() * dice.uniform(10, 50), dice.normal(0, 20)),
        "fixed": (0, dice.normal(0, 15), 0),
        "person": (dice.scale(1, 7), dice.about(180), 0),
    }[kind]
    tick, turn = int(np.abs(since).argmin()), turn * dice.chance(0.6) * (speed > 1)
    sin, cos = np.abs([np.sin(np.radians(heading)), np.cos(np.radians(heading))])
    wide, deep = (
        (figure.width * cos + figure.length * sin) / 2,
        (figure.width * sin + figure.length * cos) / 2,
    )
    ahead, aside = deep + bonnet, dice.about(wide + 0.5)
    if collides:
        ahead -= dice.uniform(0.05, 0.3)
    elif stops:
        ahead += dice.scale(1.2, 8)
    elif dice.chance(0.25 if kind == "oncoming" else 0.5):
        ahead, aside = ahead + dice.scale(2, 40), aside + dice.about(3)
    else:
        aside = dice.sign() * (wide + HALF_WIDTH + dice.scale(CLEARANCE, 4))
    speeds = np.full_like(since, 0 if stops and kind == "ahead" else max(speed, 0))
    place = ours.along[tick] + ahead, ours.across[tick] + aside
    return Course.steered(speeds, heading + turn * since.clip(-1.2, 1), tick, *place)


def _flow(
    dice: Dice, street: Street, t: np.ndarray, pace: float, here: float, duration: float
) -> list[tuple[Figure, Course]]:
    """The rest of the traffic, which keeps to its lanes."""
    flow = []
    for _ in range(dice.pick((0, 1, 2, 4, 7))):
        lane = dice.integers(street.left, street.right + 1)
        oncoming, along = lane < 0 and dice.chance(0.7), here + dice.scale(5, 60) - 6
        speed = dice.uniform(3, 22) if oncoming else max(0, pace + dice.normal(0, 4))
        figure = person(dice) if dice.chance(0.2) else vehicle(dice, street.night, detailed=along - here < 8)
        steady = np.full_like(t, speed), np.full_like(t, 180 * oncoming)
        place = along + 10 * oncoming, lane * LANE + dice.about(0.6)
        flow.append((figure, Course.steered(*steady, round(duration / TICK / 2), *place)))
    return flow


def _gap(ours: Course, bonnet: float, theirs: Course, figure: Figure) -> np.ndarray:
    """At each tick, the metres between our car's front half and a figure."""
    points = np.array(
        [(x, z) for x in np.linspace(-HALF_WIDTH, HALF_WIDTH, 5) for z in (bonnet, bonnet / 2, 0)]
    )
    # Places as complex numbers, along + i·across, so that a turn is a product.
    outline = (points[:, 1:] + 1j * points[:, :1]) * np.exp(1j * np.radians(ours.heading))
    offset = outline + ours.along - theirs.along + 1j * (ours.across - theirs.across)
    local = offset * np.exp(-1j * np.radians(theirs.heading))
    beyond = np.abs(local.real) - figure.length / 2, np.abs(local.imag) - figure.width / 2
    return np.hypot(*np.clip(beyond, 0, None)).min(axis=0)


def _weather(dice: Dice, night: bool) -> dict:
    light = dice.about(0.5), dice.uniform(0.1, 0.5), dice.about(0.5)
    if night:
        lighting = {"ambient": dice.scale(0.015, 0.4), "beam": dice.scale(2.5, 12)}
        return {"sky": 60 * lighting["ambient"] * dice.uniform(0.5, 2), "light": (0, 0.2, -0.1), **lighting}
    return {"sky": dice.uniform(140, 300), "light": light, "exposure": dice.scale(0.7, 1.4)}
