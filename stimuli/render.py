"""Scenes, and a pinhole camera that films them.

A scene is a camera path and a few bodies with paths. Lengths are in metres, times in seconds and
angles in degrees; x runs right, y up and z ahead.

>>> ball = Body("ball", size=0.1, path=lambda t: Pose(z=1.05 - 0.5 * t), paint=20)
>>> render(Scene([ball], duration=2.0, contact_time=2.0)).shape
(50, 80, 100)
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Literal, NamedTuple

import numpy as np

from .clip import MAX_ARRAY_BYTES
from .errors import InputError
from .source import Size, check_size, exact_rate
from .textures import mipmap

Varying = float | np.ndarray
_CHUNK_PIXELS = 1 << 20


class Pose(NamedTuple):
    """Positive angles turn right, tip down and roll anticlockwise, applied in that order."""

    x: Varying = 0.0
    y: Varying = 0.0
    z: Varying = 0.0
    yaw: Varying = 0.0
    pitch: Varying = 0.0
    roll: Varying = 0.0


Track = Callable[[np.ndarray], Pose]
Motion = Pose | Track
"""A fixed pose, or the poses at an array of times."""


@dataclass(frozen=True)
class Body:
    """A box or an ellipsoid, `size` across and centred on its path. A very thin one is a plate or a disc."""

    shape: Literal["box", "ball"]
    size: float | tuple[float, float, float]
    path: Motion
    paint: float | np.ndarray = 128.0
    """A grey level, or a square texture of them (see `textures`)."""
    tile: float = 1.0
    """The length after which the texture repeats."""

    def __post_init__(self) -> None:
        if self.shape not in ("box", "ball"):
            raise InputError(f"a body is a box or a ball, not {self.shape!r}")
        if not (np.min(self.size) > 0 and self.tile > 0):
            raise InputError(f"a body's size and tile must be positive, not {self.size} and {self.tile}")


@dataclass(frozen=True)
class Scene:
    bodies: Sequence[Body]
    duration: float
    camera: Motion = Pose()  # noqa: RUF009  (a tuple, so safe to share)
    contact_time: float | None = None
    fov: float = 60.0
    """The horizontal field of view."""
    aspect: float | None = None
    """The field's width over its height, if that is not the picture's."""
    sky: float | Callable[[np.ndarray], np.ndarray] = 200.0
    """The grey level where there is no body, or the frames to draw over at an array of times."""
    light: tuple[float, float, float] = (0.0, 0.0, 0.0)
    """Points at the light. Its length, below 1, is how much darker a face turned away is."""
    ambient: float = 1.0
    """Below 1 it is night: bodies keep this share of their paint, and what they have above 255 glows."""
    beam: float = 10.0
    """At night, the distance at which the camera's own lamps give half of daylight."""
    exposure: float = 1.0
    noise: float = 1.0
    """The sensor's standard deviation, in grey levels."""
    shake: float = 0.0
    """The root mean square of the camera's tremor about each axis."""
    seed: int = 0
    """Seeds the noise and the shake."""


def render(scene: Scene, size: Size = (100, 80), fps: float = 25.0) -> np.ndarray:
    """Grey uint8 frames of shape (frames, height, width); frame i shows the time i / fps."""
    count = _frame_count(scene, size, fps)
    if (needed := count * size[0] * size[1]) > MAX_ARRAY_BYTES:
        raise InputError(f"the scene would take {needed / 1e9:.0f} GB as one array; use film()")
    return np.fromiter(chain.from_iterable(film(scene, size, fps)), (np.uint8, size[::-1]), count)


def film(scene: Scene, size: Size = (100, 80), fps: float = 25.0) -> Iterator[np.ndarray]:
    """The frames of `render` a few at a time, in constant memory."""
    count, sensor = _frame_count(scene, size, fps), np.random.default_rng(scene.seed)
    expose = exposer(scene, size, sensor)
    step = max(1, _CHUNK_PIXELS // (size[0] * size[1]))
    for first in range(0, count, step):
        frames = expose(np.arange(first, min(first + step, count)) / fps)
        frames += scene.noise * sensor.standard_normal(frames.shape, np.float32)
        yield np.rint(frames).clip(0, 255).astype(np.uint8)


def exposer(scene: Scene, size: Size, rng: np.random.Generator) -> Callable[[np.ndarray], np.ndarray]:
    """From an array of times to the light that reaches the sensor then, in float32 and without a ceiling."""
    from .raycast import draw

    if not 0 < scene.fov < 180:
        raise InputError(f"a pinhole camera's field of view lies between 0° and 180°, not {scene.fov}°")
    (width, height), bodies = size, scene.bodies
    focal = width / 2 / math.tan(math.radians(scene.fov) / 2)
    stretch = scene.aspect * height / width if scene.aspect else 1.0
    optics = float(focal), float(stretch), float(scene.ambient), float(scene.beam)
    is_ball = np.array([body.shape == "ball" for body in bodies], dtype=bool)
    halves = np.array([np.broadcast_to(body.size, 3) for body in bodies], dtype=float).reshape(-1, 3) / 2
    tiles = np.array([body.tile for body in bodies], dtype=float)
    texels, paints = mipmap([body.paint for body in bodies])
    tremor = _tremor(scene.shake, rng)

    def expose(times: np.ndarray) -> np.ndarray:
        poses = np.stack([sample(path, times) for path in (scene.camera, *(b.path for b in bodies))], 1)
        poses[:, 0, 3:] += tremor(times)
        places, turns = poses[..., :3], rotations(poses[..., 3:])
        # Each body is drawn in its own axes, where it is centred and upright.
        eyes = np.einsum("tbji,tbj->tbi", turns[:, 1:], places[:, :1] - places[:, 1:])
        views = np.einsum("tbji,tjk->tbik", turns[:, 1:], turns[:, 0])
        lights = np.einsum("tbji,j->tbi", turns[:, 1:], np.array(scene.light, dtype=float))
        frames = np.empty((len(times), height, width), np.float32)
        frames[:] = scene.sky(times) if callable(scene.sky) else scene.sky
        for frame, *placed in zip(frames, eyes, views, lights, strict=True):
            eye, view, light = map(np.ascontiguousarray, placed)
            draw(frame, *optics, is_ball, halves, eye, view, light, tiles, paints, texels)
        frames *= scene.exposure
        return frames

    return expose


def carried(track: Track, x: float, y: float, z: float) -> Track:
    """The path of a part that lies at (x, y, z) in the axes of something upright."""

    def path(t: np.ndarray) -> Pose:
        pose = track(t)
        sin, cos = np.sin(np.radians(pose.yaw)), np.cos(np.radians(pose.yaw))
        return Pose(pose.x + x * cos + z * sin, pose.y + y, pose.z + z * cos - x * sin, pose.yaw)

    return path


def _frame_count(scene: Scene, size: Size, fps: float) -> int:
    check_size("the scene", size)
    if not 0 < scene.duration < math.inf:
        raise InputError(f"the scene lasts {scene.duration} s; it must be more than 0")
    return math.ceil(scene.duration * exact_rate("the scene", fps) * (1 - 1e-12))


def sample(path: Motion, times: np.ndarray) -> np.ndarray:
    """A row of `Pose`'s six numbers for each time."""
    poses = np.empty((len(times), 6))
    for column, value in zip(poses.T, path(times) if callable(path) else path, strict=True):
        column[:] = value
    if not np.isfinite(poses).all():
        raise InputError(f"a path is not finite at {times[~np.isfinite(poses).all(axis=1)][0]:g} s")
    return poses


def rotations(angles: np.ndarray) -> np.ndarray:
    from scipy.spatial.transform import Rotation

    matrices = Rotation.from_euler("YXZ", angles.reshape(-1, 3), degrees=True).as_matrix()
    return matrices.reshape(*angles.shape, 3)


def _tremor(rms: float, rng: np.random.Generator) -> Callable[[np.ndarray], np.ndarray]:
    """Yaw, pitch and roll as sums of sines, so that every frame rate films the same shake."""
    waves = 8
    hertz, phases = rng.uniform(0.5, 6, (3, waves)), rng.uniform(0, 2 * np.pi, (3, waves))
    amplitude = rms * math.sqrt(2 / waves)
    return lambda t: amplitude * np.sin(2 * np.pi * hertz * t[:, None, None] + phases).sum(axis=-1)
