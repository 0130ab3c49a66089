"""Wild clips as the learned layers meet them: the motion field, every second frame."""

import zlib
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from ...snn.agent import FPS, FRAME
from ...snn.fly.layers import FIELD
from ...snn.fly.rate import Motion
from ...stimuli.contrast import Contrast
from ...stimuli.dvs import through_events
from ...stimuli.files import atomic
from ...stimuli.wild import shoot
from ...stimuli.wild.camera import swerved
from ...stimuli.wild.paints import Dice
from ..outputs import Progress

SECONDS = 1.28  # short clips bring the most encounters for the rendering
SAMPLES, INTERVAL = 12, 2 * FRAME  # neighbouring frames tell much the same
LEAD = 0.16  # a collision's last sample: the least warning that counts, and a frame for the spikes to arrive
SKIPPED = 12  # frames, at most, so that the start of motion is often sampled, and learned as harmless
STEPS = 8  # of a stored byte, in one spike a frame
REEL = 500  # clips in a file of the cache


class Examples(NamedTuple):
    fields: np.ndarray  # int8 (clips, samples, height, width, channels)
    collides: np.ndarray
    bearings: np.ndarray


class Footage(NamedTuple):
    """The clips that `shoot` gives for a seed. They are rendered once, and kept in the folder `cache`."""

    seed: int
    clips: int
    backgrounds: Sequence[np.ndarray]
    cache: Path

    def examples(
        self,
        progress: Progress,
        contrast: Callable[[], Contrast] = Contrast,
        sensor: Callable[[Dice, np.ndarray], np.ndarray] = lambda _, frames: frames,
    ) -> Examples:
        """Two for each clip: as it was rendered, and from a camera that swerves."""
        fields = np.empty((self.clips, 2, SAMPLES, *FIELD[1:], FIELD[0]), np.int8)
        collides, bearings = np.empty(self.clips, bool), np.empty(self.clips, np.float32)
        for n, (frames, contact_time, bearings[n]) in enumerate(self._shots()):
            collides[n] = contact_time > 0
            last = int((contact_time - LEAD) * FPS) if collides[n] else len(frames) - 1 - n % 4
            samples, frames = last - INTERVAL // FRAME * np.arange(SAMPLES)[::-1], frames[: last + 1]
            dice = Dice(np.random.PCG64(n))
            takes = frames, swerved(dice, frames)
            for take, seen, first in zip(fields[n], takes, dice.integers(SKIPPED + 1, size=2), strict=True):
                field = Motion(contrast())(sensor(dice, seen[first:]))
                take[:] = np.rint(STEPS * field[(samples - first).clip(0)]).clip(-127, 127)
            progress("clips", n + 1, self.clips)
        return Examples(fields.reshape(-1, *fields.shape[2:]), collides.repeat(2), bearings.repeat(2))

    def _shots(self) -> Iterator[tuple[np.ndarray, float, float]]:
        # A clip of its own in the name, so that another renderer or background does not find old reels.
        proof = [shoot("train", self.seed, n, SECONDS).frames for n in range(8)]
        checksum = zlib.crc32(b"".join(frames.tobytes() for frames in (*proof, *self.backgrounds)))
        for first in range(0, self.clips, REEL):
            numbers = range(first, min(first + REEL, self.clips))
            path = self.cache / f"{checksum:08x}-{numbers.start}-{numbers.stop}.npz"
            if not path.exists():
                shots = [shoot("train", self.seed, n, SECONDS, self.backgrounds) for n in numbers]
                columns = zip(*((s.frames, s.contact_time or 0, s.bearing) for s in shots), strict=True)
                with atomic(path) as scratch, scratch.open("wb") as file:
                    np.savez(file, *columns)
            with np.load(path) as reel:
                yield from zip(*reel.values(), strict=True)


def as_events(dice: Dice, frames: np.ndarray) -> np.ndarray:
    """Through the converter's ideal event camera, or a flawed one that may have four times the pixels."""
    if dice.chance(0.5):
        return through_events(frames)
    flaws = dice.scale(0.1, 0.35), dice, dice.uniform(0, 0.25), dice.scale(0.02, 2)
    if dice.chance(0.6):
        return through_events(frames, *flaws)
    fine = through_events(frames.repeat(2, axis=1).repeat(2, axis=2), *flaws)
    return (fine[:, ::2, ::2] + fine[:, 1::2, ::2] + fine[:, ::2, 1::2] + fine[:, 1::2, 1::2]) / 4
