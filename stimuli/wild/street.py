"""A road and what stands along it. Places are given along the road and across it, from the camera's lane."""

import math
from collections.abc import Iterator

import numpy as np

from ..render import Body, Pose, Varying
from ..textures import mottled
from .figures import vehicle
from .paints import Dice, facade, surface

LANE = 3.4


class Street:
    """It is furnished as far as a camera sees that starts at 0 and drives `travel` metres at `speed`."""

    def __init__(self, dice: Dice, speed: float, travel: float, night: bool) -> None:
        self.dice, self.night, self.end = dice, night, travel + 60
        self.left, self.right = -int(dice.pick((0, 1, 1, 1, 2, 3))), int(dice.pick((0, 0, 0, 1, 2)))  # lanes
        radius = max(7, speed**2 / 5) * dice.scale(1, 12)
        self._curvature = dice.sign() / radius * dice.chance(0.6)
        self._along = np.arange(-300, 600, 0.5)
        bend = (self._along - dice.uniform(-20, travel + 15)).clip(0, radius * dice.uniform(0.6, 1.8))
        self._heading = self._curvature * bend
        self._x, self._z = (0.5 * np.cumsum(part(self._heading)) for part in (np.sin, np.cos))

    def pose(self, along: Varying, across: Varying, y: Varying = 0.0, yaw: Varying = 0.0) -> Pose:
        x, z, heading = (np.interp(along, self._along, table) for table in (self._x, self._z, self._heading))
        return Pose(x + across * np.cos(heading), y, z - across * np.sin(heading), yaw + np.degrees(heading))

    def bodies(self, clear: float) -> list[Body]:
        """Nothing stands by the road for a few metres around `clear`, where traffic may cross."""
        bodies = [*self._surroundings(), *self._markings(), *self._overhead()]
        for side, lanes in (-1, self.left), (1, self.right):
            kerb = LANE * (lanes + side / 2) + side * self.dice.uniform(0.4, 2.5)
            for along, across, body in self._roadside(side, kerb):
                if abs(along - clear) > 7 and across * self._curvature < 0.6:  # not inside out, in a bend
                    bodies.append(body)
        return bodies

    def _places(self, spacing: float, start: float = -5) -> list[float]:
        return np.arange(start + self.dice.uniform(0, spacing), self.end, spacing).tolist()

    def _surroundings(self) -> Iterator[Body]:
        dice, here = self.dice, self.pose(0, 0)
        grey = dice.uniform(50, 170)
        ground = (
            surface(dice, grey, grey * dice.scale(0.02, 0.3)) if dice.chance(0.4) else mottled(dice, grey, 6)
        )
        yield Body("box", (4000, 1, 4000), here._replace(y=-0.5), ground, dice.scale(8, 50))
        if dice.chance(0.5):
            clouds = mottled(dice, dice.uniform(170, 240), dice.scale(5, 35)).clip(0, 255)
            yield Body("box", (9000, 1, 9000), here._replace(y=250), clouds, 1500)
        far = facade(dice, self.night) if dice.chance(0.5) else mottled(dice, dice.uniform(60, 150), 20)
        for bearing in np.radians(dice.uniform(-90, 90, dice.integers(2, 8))):
            x, z = dice.uniform(1, 2.5) * (self.end + 90) * np.array([math.sin(bearing), math.cos(bearing)])
            size = dice.uniform(20, 90), dice.scale(15, 120), 40
            yield Body(dice.pick(("box", "ball")), size, Pose(here.x + x, 0, here.z + z), far, 50)

    def _markings(self) -> Iterator[Body]:
        dice = self.dice
        white, spacing = dice.uniform(170, 255), dice.uniform(6, 12)
        for line in range(max(self.left, -1), min(self.right, 1) + 2):
            length = dice.pick((0, 0.35, 0.35, 1.02)) * spacing
            for along in self._places(spacing)[:-3] if length else ():
                yield Body("box", (0.16, 0.01, length), self.pose(along, LANE * (line - 0.5)), white)
        if dice.chance(0.25):  # a zebra crossing
            stripes = np.tile([white, dice.uniform(50, 130)], (8, 4))
            yield Body("box", (16, 0.02, 3.5), self.pose(dice.uniform(3, self.end - 45), 0), stripes, 4.5)
        for _ in range(dice.pick((0, 0, 2, 5))):  # shadows, arrows and patches
            place = self.pose(dice.uniform(3, self.end - 40), dice.about(4), yaw=dice.about(40))
            size = dice.scale(0.3, 10), 0.03, dice.scale(0.5, 8)
            yield Body(dice.pick(("box", "ball")), size, place, dice.pick((30.0, 50.0, white)))

    def _overhead(self) -> Iterator[Body]:
        """Gantries, bridges and tunnels."""
        dice = self.dice
        for _ in range(dice.pick((0, 0, 0, 1, 1, 2))):
            size = dice.scale(3, 60), dice.scale(0.3, 3), dice.scale(0.3, 25)
            place = self.pose(dice.uniform(5, self.end - 35), dice.about(3), dice.uniform(4, 7) + size[1] / 2)
            yield Body("box", size, place, surface(dice, dice.uniform(30, 170), 30), 8)

    def _roadside(self, side: int, kerb: float) -> Iterator[tuple[float, float, Body]]:
        dice, night = self.dice, self.night

        def stand(along: float, gap: float, y: float, shape: str, size: tuple, *look: object) -> tuple:
            across = kerb + side * (gap + size[0] / 2)
            return along, across, Body(shape, size, self.pose(along, across, y), *look)  # pyright: ignore[reportArgumentType]

        houses, trees = dice.pick(((0.9, 0.1), (0.5, 0.4), (0, 0.95), (0.1, 0.2), (0, 0)), (3, 3, 3, 2, 1))
        fronts = facade(dice, night), surface(dice, dice.uniform(60, 190), dice.uniform(15, 50))
        leaves = surface(dice, dice.uniform(30, 110), dice.uniform(10, 35))
        tall, back = dice.scale(5, 25), dice.scale(1, 14)
        for along in self._places(dice.uniform(8, 14)):
            gap, height, kind = back * dice.uniform(0.7, 1.5), tall * dice.scale(0.5, 1.7), dice.random()
            if kind < houses:
                size = 10, height, dice.uniform(6, 13)
                yield stand(along, gap, height / 2, "box", size, dice.pick(fronts), dice.uniform(14, 26))
            elif kind < houses + trees:
                size = dice.uniform(3, 9), min(height, 15), dice.uniform(4, 10)
                lift = dice.uniform(-1, 3.5)
                yield stand(along, gap - 1.5 * (lift > 2.5), lift + size[1] / 2, "ball", size, leaves, 10)
                yield stand(along, gap + size[0] / 3, 2, "box", (0.4, 4, 0.4), 40.0)
        if night or dice.chance(0.6):
            height, grey, glow = dice.uniform(4, 10), dice.uniform(30, 200), dice.scale(700, 8000)
            for along in self._places(dice.uniform(14, 45)):
                yield stand(along, 0.2, height / 2, "box", (0.22, height, 0.22), grey)
                if night:
                    yield stand(along, -1.5, height, "ball", (0.8, 0.5, 0.8), glow * dice.scale(0.3, 1))
        for _ in range(dice.pick((0, 1, 3))):  # signs
            size, grey = (
                (dice.scale(0.6, 5), dice.scale(0.6, 3), 0.1),
                dice.uniform(30, 500 if night else 250),
            )
            yield stand(dice.uniform(5, self.end), dice.scale(0.1, 6), dice.uniform(2, 6), "box", size, grey)
        if dice.chance(0.35):  # a rail, a bank or a wall
            height, paint = dice.scale(0.3, 4), surface(dice, dice.uniform(50, 220), dice.uniform(10, 45))
            for along in self._places(10):
                yield stand(along, 0, height / 2, "box", (0.3, height, 10), paint, 5)
        elif dice.chance(0.35):
            for along in self._places(dice.uniform(6, 12))[:5]:
                place = self.pose(along, kerb + side)
                for body in vehicle(dice, False, detailed=False).bodies(lambda _, place=place: place):
                    yield along, kerb + side, body
