"""What real cameras, windscreens and video sites do to a scene."""

from dataclasses import replace

import numpy as np
from scipy import fft, ndimage

from ..render import Scene, exposer
from .paints import Dice

SIZE, FPS = (100, 80), 25
LEAST_PIXELS = 120  # that a threat must stand out in, 0.2 s before it collides
_Y, _X = np.meshgrid(*(np.linspace(-1, 1, side, dtype=np.float32) for side in SIZE[::-1]), indexing="ij")


def footage(dice: Dice, scene: Scene, windscreen: bool) -> np.ndarray:
    """Grey uint8 frames, as `read` would give them from a video of the scene."""
    taken, shown = _timing(dice, scene.duration)
    if scene.contact_time is not None:
        taken = np.minimum(taken, scene.contact_time)
    times, order = np.unique(taken, return_inverse=True)
    aspect = dice.pick((16 / 9, 4 / 3, 5 / 4), (5, 2, 1))
    pictures = exposer(replace(scene, aspect=aspect), SIZE, dice)(times)
    pictures = _sensor(dice, _glass(dice, pictures, times, scene.ambient < 1, windscreen), times)[order]
    if dice.chance(0.4):
        pictures = _compressed(pictures, dice.scale(1.5, 12))
    if scene.contact_time is None and dice.chance(0.08):  # a cut, from another view of the same place
        cut = dice.integers(len(pictures) // 3, len(pictures))
        pictures[:cut] = np.roll(pictures[::-1, ::-1, ::-1][:cut], dice.integers(SIZE[0]), 2)
    place = np.interp(np.arange(round(scene.duration * FPS)) / FPS, shown, np.arange(len(shown)))
    before, share = place.astype(int), (place % 1).astype(np.float32)[:, None, None]
    frames = pictures[before] * (1 - share) + pictures[np.minimum(before + 1, len(shown) - 1)] * share
    return np.rint(frames).clip(0, 255).astype(np.uint8)


def swerved(dice: Dice, frames: np.ndarray) -> np.ndarray:
    """The same clip from a camera that also turns, nods and stutters, as it does just before a crash."""
    t = np.arange(1 - len(frames), 1)[:, None] / FPS
    swing = np.sin(2 * np.pi * dice.uniform((0.1, 0.4), (0.9, 2.5)) * t + dice.uniform(0, 7, 2))
    speeds = swing * (dice.scale(0.2, 2.5), dice.scale(0.05, 0.9))  # pixels a frame, across and down
    shifts = speeds.cumsum(axis=0) - speeds[:-3].sum(axis=0)
    margin = int(np.abs(shifts).max()) + 1
    moved = np.empty(frames.shape, np.uint8)
    for frame, padded, shift in zip(
        moved, np.pad(frames, [(0,), (margin,), (margin,)], "reflect"), shifts, strict=True
    ):
        (x, y), (across, down) = np.floor(margin + shift).astype(int), (shift % 1).astype(np.float32)
        part = padded[y : y + SIZE[1] + 1, x : x + SIZE[0] + 1].astype(np.float32)
        part = part[:-1] + down * (part[1:] - part[:-1])
        frame[:] = part[:, :-1] + across * (part[:, 1:] - part[:, :-1]) + 0.5
    fresh = dice.random(len(frames)) > dice.uniform(0.1, 0.4) * dice.chance(0.25)
    return moved[np.maximum.accumulate(np.arange(len(frames)) * fresh)]


def clear_case(scene: Scene, threat: int) -> Scene | None:
    """None if the scene's last `threat` bodies collide unseen: hidden, tiny, or as grey as the rest."""
    if scene.contact_time is None:
        return scene
    moment, rng = np.array([scene.contact_time - 0.2]), np.random.default_rng
    views = (replace(scene, bodies=bodies, aspect=1.5) for bodies in (scene.bodies, scene.bodies[:-threat]))
    seen, unseen = (exposer(view, SIZE, rng(0))(moment).clip(0, 255) + 16 for view in views)
    return scene if np.count_nonzero(np.abs(np.log(seen / unseen)) > 0.15) >= LEAST_PIXELS else None


def _timing(dice: Dice, duration: float) -> tuple[np.ndarray, np.ndarray]:
    """When a video's pictures were taken, and when they are shown. A change of rate repeats or drops some."""
    rate = dice.pick((25, 30, 24, 18, 15, 12.5), (8, 9, 1, 1, 1, 0.5))
    shown = np.arange(np.ceil(duration * rate) + 1) / rate
    own = dice.pick((rate, 30, 25, 20, 15, 10), (9, 2, 2, 1, 1, 0.5))
    phase = dice.random() * (own != rate)
    taken = (np.floor(shown * own + phase + 1e-6) - phase).clip(0) / own
    if dice.chance(0.15):  # a recorder that cannot keep up
        taken = np.maximum.accumulate(taken * (dice.random(len(taken)) > dice.uniform(0.05, 0.4)))
    return taken, shown


def _glass(dice: Dice, pictures: np.ndarray, times: np.ndarray, night: bool, windscreen: bool) -> np.ndarray:
    if night:
        halo = ndimage.gaussian_filter((pictures - 255).clip(0), dice.scale(0.7, 3), truncate=3, axes=(1, 2))
        pictures += dice.uniform(0.3, 1.5) * halo
    if windscreen and dice.chance(0.5):
        pictures = _barrel(pictures, dice.uniform(0.05, 0.25))
    if windscreen and dice.chance(0.65):  # the bonnet, which mirrors the road
        edge = dice.uniform(0.4, 0.95) + dice.uniform(0, 0.25) * _X**2 + dice.about(0.08) * _X
        bonnet = dice.scale(5, 140) * (0.2 if night else 1) + dice.scale(0.01, 0.3) * pictures[:, ::-1].clip(
            0, 600
        )
        pictures += (40 * (_Y - edge)).clip(0, 1) * (bonnet - pictures)
    if windscreen and dice.chance(0.04):  # a wiper
        angle = 1.1 * np.sin(2 * np.pi * (dice.uniform(0.5, 1) * times + dice.random()))[:, None, None] + 0.3
        off = np.abs((_X + dice.about(0.7)) * np.cos(angle) - (1.5 - _Y) * np.sin(angle))
        pictures *= (off / dice.uniform(0.04, 0.12)).clip(0.2, 1).astype(np.float32)
    if dice.chance(0.4):
        pictures = ndimage.gaussian_filter(pictures, dice.scale(0.35, 1), truncate=2.5, axes=(1, 2))
    if dice.chance(0.25):  # a long exposure
        pictures[1:] += dice.uniform(0.15, 0.5) * (pictures[:-1] - pictures[1:])
    return pictures


def _barrel(pictures: np.ndarray, strength: float) -> np.ndarray:
    """A wide lens magnifies the middle."""
    zoom = (1 + strength * (_X**2 + 0.4 * _Y**2)) / (1 + 1.4 * strength)
    x, y = ((axis * zoom + 1) / 2 * (side - 1.001) for axis, side in zip((_X, _Y), SIZE, strict=True))
    column, row, across, down = x.astype(int), y.astype(int), x % 1, y % 1
    upper, lower = (
        pictures[:, r, column] * (1 - across) + pictures[:, r, column + 1] * across for r in (row, row + 1)
    )
    return np.ascontiguousarray(upper + (lower - upper) * down)


def _sensor(dice: Dice, pictures: np.ndarray, times: np.ndarray) -> np.ndarray:
    gain = np.full(len(times), dice.scale(0.15, 1) if dice.chance(0.08) else 1.0)
    if dice.chance(0.3):  # automatic exposure
        means = pictures.clip(0, 255).mean(axis=(1, 2)) + 5
        gain *= (means[0] / ndimage.uniform_filter1d(means, 7, origin=3, mode="nearest")) ** dice.uniform(
            0.3, 1
        )
    if dice.chance(0.12):  # flickering lamps
        gain *= 1 + dice.scale(0.02, 0.3) * np.sin(2 * np.pi * dice.scale(0.5, 12) * times)
    if dice.chance(0.06):  # a light that comes on or goes off
        gain *= np.where(times < dice.uniform(0, times[-1]), dice.scale(0.3, 2.5), 1)
    pictures = (pictures * (gain / 255).astype(np.float32)[:, None, None]).clip(1e-4, 1)
    veil = dice.uniform(0, 0.45) * dice.chance(0.18)  # haze, or a dirty lens
    pictures = 255 * (1 - veil) * pictures ** np.float32(dice.scale(0.65, 1.4)) + 255 * veil * dice.random()
    pictures += dice.scale(0.15, 2.5) * dice.standard_normal(pictures.shape, np.float32)
    return pictures


def _compressed(pictures: np.ndarray, step: float) -> np.ndarray:
    """Blocks of 4×4 with their cosine transform rounded, as a codec leaves them in a downsized video."""
    cosines = np.asarray(fft.dct(np.eye(4, dtype=np.float32), axis=0, norm="ortho"))
    both = np.kron(cosines, cosines)
    blocks = pictures.reshape(-1, SIZE[1] // 4, 4, SIZE[0] // 4, 4).swapaxes(2, 3)
    rounded = np.rint(blocks.reshape(-1, 16) @ both.T / step) @ both * step
    return rounded.reshape(blocks.shape).swapaxes(2, 3).reshape(pictures.shape)
