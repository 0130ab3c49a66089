"""Wei and Yang's experiment, rendered: a paper plane that crosses clutter and keeps clear of the fovea."""

from typing import NamedTuple

import numpy as np

from .source import Size
from .textures import mottled, patches

WINGS = np.array([[[0.5, 0], [-0.5, 0.3], [-0.3, 0]], [[0.5, 0], [-0.3, 0], [-0.5, -0.2]]])  # nose first


class Flight(NamedTuple):
    frames: np.ndarray  # uint8, at 25 frames/s
    boxes: np.ndarray  # the plane's left, top, width and height in each


def paper_plane(
    seed: int = 0,
    size: Size = (256, 256),
    frames: int = 13,
    length: float = 24.0,
    grey: float = 235.0,
    noise: float = 2.0,
) -> Flight:
    """From upper right to middle left, so more `frames` make it slower. A `length` of 0 leaves it out.

    `noise` is the sensor's standard deviation in grey levels. Each seed has other clutter, and another path.
    """
    rng, (width, height) = np.random.default_rng(seed), size
    texture = np.kron(patches(rng, 115, 45, count=120), np.ones((2, 2)))
    clutter = np.resize(texture, (height, 256))[:, np.arange(width) % 256]
    clutter = clutter + np.resize(mottled(rng, 0, 18), (height, 128))[:, np.arange(width) % 128]

    angle = np.linspace(rng.uniform(-0.9, -0.6), rng.uniform(-3.2, -2.9), frames + 1)
    radius = np.linspace(rng.uniform(0.48, 0.56), rng.uniform(0.26, 0.42), frames + 1)
    path = (0.5 + radius * np.cos(angle)) * width + 1j * (0.5 + radius * np.sin(angle)).clip(0.05) * height
    pictures, boxes = np.empty((frames, height, width), np.uint8), np.empty((frames, 4))
    for picture, box, place, step in zip(pictures, boxes, path, np.diff(path), strict=False):
        wings, scene = place + length * step / abs(step) * (WINGS @ [1, 1j]), clutter.copy()
        box[:] = wings.real.min(), wings.imag.min(), np.ptp(wings.real), np.ptp(wings.imag)
        for wing, shade in zip(wings, (1, 0.8), strict=True) if length else ():
            _paint(scene, wing, shade * grey)
        picture[:] = (scene + noise * rng.standard_normal(scene.shape, np.float32)).round().clip(0, 255)
    return Flight(pictures, boxes)


def flickering(frames: np.ndarray, depth: float = 0.1, seed: int = 0) -> np.ndarray:
    """The frames under lighting that is, in each, up to `depth` brighter or dimmer."""
    gains = np.random.default_rng(seed).uniform(1 - depth, 1 + depth, (len(frames), 1, 1))
    return (frames * gains.astype(np.float32)).round().clip(0, 255).astype(np.uint8)


def _paint(scene: np.ndarray, corners: np.ndarray, grey: float) -> None:
    """A triangle, given clockwise as complex numbers, with edges that fade over one pixel."""
    near = tuple(
        slice(max(int(along.min()) - 1, 0), min(max(int(along.max()) + 2, 0), side))
        for along, side in zip((np.imag(corners), np.real(corners)), scene.shape, strict=True)
    )
    y, x = np.mgrid[near]
    sides = (np.roll(corners, -1) - corners)[:, None, None]
    depth = ((x + 1j * y - corners[:, None, None]) * abs(sides) / sides).imag.min(axis=0)
    scene[near] += (depth + 0.5).clip(0, 1) * (grey - scene[near])
