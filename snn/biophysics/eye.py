"""From pixels to the spikes that reach the LGMD.

    pixels ─ facets ─ photoreceptors ─ ganglion ─┬─ s ──── excitation, by azimuth
                                       └─(late)──┘
                                       ganglion ────────── feed-forward inhibition, pooled

Facets lie on a grid of azimuth and elevation, so the camera's size, field and frame rate drop out.
"""

import math
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from ...stimuli.clip import Clip, read
from ...stimuli.errors import InputError
from ..circuit import Circuit, Kernel, Population, Projection
from .parameters import Parameters

FACET = 1.0  # degrees
STRIPS, STRIP_WIDTH = 16, 10.0  # of the dendrite, and the degrees of azimuth between two
QUANTA = 8  # ganglion spikes for a whole store
FRAME = 5  # ms for which a ganglion cell's current holds
TAIL = 30  # frames after the input's end, for the response to die away
MAX_SECONDS = 600
SURROUND = np.array([[0.5, 1, 0.5], [1, 0, 1], [0.5, 1, 0.5]])


class Afferents(NamedTuple):
    """Spikes in each millisecond."""

    s: np.ndarray  # [ms, strip]; a cell's spike is shared between the two nearest strips
    ganglion: np.ndarray


def circuit(grid: tuple[int, int], p: Parameters) -> Circuit:
    """ON and OFF ganglion cells, and S cells that their neighbours inhibit."""
    both = np.ones((1, 2, 1, 1)) / QUANTA
    populations = (
        Population("ganglion", (2, *grid), threshold=0.5, drop=1, driven=True),
        Population("s", (1, *grid), threshold=p.s_threshold, tau_membrane=p.s_tau),
    )
    projections = (
        Projection("ganglion", "s", Kernel(both)),
        Projection("ganglion", "s", Kernel(-p.lateral_weight * SURROUND * both), round(p.lateral_delay)),
    )
    return Circuit(populations, projections, FRAME)


def see(clip: Clip, fov: float, p: Parameters) -> Afferents:
    """Run the eye on what a pinhole camera with a horizontal field of `fov` degrees filmed."""
    from ..fast import Fast

    if not 5 <= fov <= 170:
        raise InputError(f"fov: is {fov:g}°, and a pinhole camera's field must be from 5° to 170°")
    check_duration(clip, (clip.expected_frames or 0) / clip.fps)
    facets = Facets(clip, fov)
    length = 1000 / clip.fps / FRAME
    slots = max(1, round(length))
    currents = _spread(_staggered(_releases(facets.frames(), clip.fps, p), slots), length / slots)
    columns, s, ganglion = len(facets.azimuths), [], []
    with Fast(circuit(facets.grid, p), record=["s"], threads=1) as simulator:
        while chunk := list(islice(currents, 32)):
            activity = simulator.run({"ganglion": np.reshape(chunk, (-1, 2, *facets.grid))})
            (steps, cells), length = activity.spikes["s"], len(chunk) * FRAME
            places = (steps - len(s) * 32 * FRAME) * columns + cells % columns
            s.append(np.bincount(places, minlength=length * columns).reshape(length, -1) @ facets.strips)
            ganglion.append(activity.counts["ganglion"])
            check_duration(clip, (len(s) - 2) * 32 * FRAME / 1000)
    return Afferents(np.concatenate(s), np.concatenate(ganglion))


class Facets:
    """Those that look at the picture, each averaging over its own square degree."""

    def __init__(self, clip: Clip, fov: float) -> None:
        width, height = clip.source_size
        self._reach = math.tan(math.radians(fov / 2)) * np.array([1, height / width])
        # Pixels finer than half a facet add nothing but work.
        scale = min(1, 4 * self._reach[0] / math.radians(FACET) / width, 1024 / max(width, height))
        self._clip = read(clip, size=(math.ceil(width * scale), math.ceil(height * scale)), fps=None)
        halves = np.ceil(np.degrees(np.arctan(self._reach)) / FACET - 1e-9)
        self.azimuths, self.elevations = ((np.arange(-n, n) + 0.5) * FACET for n in halves)
        self.grid = len(self.elevations), len(self.azimuths)
        place = (self.azimuths / STRIP_WIDTH + (STRIPS - 1) / 2).clip(0, STRIPS - 1)
        self.strips = (1 - abs(place[:, None] - np.arange(STRIPS))).clip(min=0)

    def frames(self) -> Iterator[np.ndarray]:
        weights = self._weights()
        for chunk in self._clip.chunks():
            yield from (weights @ frame.ravel() for frame in chunk)

    def _weights(self) -> Any:
        """[facet, pixel], from 3×3 rays a facet. A ray that misses the picture sees no change."""
        from scipy.sparse import csr_array

        (width, height), rays = self._clip.size, np.array([-1, 0, 1]) * FACET / 3
        azimuth = np.radians(self.azimuths[:, None, None] + rays)
        elevation = np.radians(self.elevations[:, None, None, None] + rays[:, None])
        u, v = np.broadcast_arrays(np.tan(azimuth), np.tan(elevation) / np.cos(azimuth))
        u, v = u.ravel() / self._reach[0], v.ravel() / self._reach[1]
        seen = np.flatnonzero((abs(u) <= 1) & (abs(v) <= 1))
        x = ((u[seen] + 1) * width / 2 - 0.5).clip(0, width - 1)
        y = ((v[seen] + 1) * height / 2 - 0.5).clip(0, height - 1)
        column, row = np.floor(x) + [[0], [1], [0], [1]], np.floor(y) + [[0], [0], [1], [1]]  # noqa: RUF005
        shares = (1 - abs(x - column)) * (1 - abs(y - row)) / 9
        pixels = (row.clip(max=height - 1) * width + column.clip(max=width - 1)).astype(int)
        entries = shares.ravel().astype(np.float32), (np.tile(seen // 9, 4), pixels.ravel())
        return csr_array(entries, shape=(math.prod(self.grid), width * height))


def _releases(frames: Iterator[np.ndarray], fps: float, p: Parameters) -> Iterator[np.ndarray]:
    """ON and OFF transmitter, in ganglion spikes, from one frame to the next.

    Each step of luminance releases a share of the facet's store. An edge therefore releases about the
    whole store whatever its contrast, and flicker of less than a step releases nothing.
    """
    level = next(frames)
    spent, recovery = np.zeros_like(level), math.exp(-1000 / fps / p.store_recovery)
    for frame in frames:
        moved = np.flatnonzero(abs(frame - level) >= p.luminance_step)
        steps = np.trunc((frame[moved] - level[moved]) / p.luminance_step)
        level[moved] += steps * p.luminance_step
        spent *= recovery
        released = (1 - spent[moved]) * (1 - (1 - p.store_share) ** abs(steps))
        spent[moved] += released
        channels = np.zeros((2, len(level)), np.float32)
        channels[(steps < 0).astype(int), moved] = QUANTA * released
        yield channels


def _staggered(releases: Iterable[np.ndarray], slots: int) -> Iterator[np.ndarray]:
    """Each facet's release in one of a frame's `slots`, drawn at random, and the same in every trial.

    An edge passes a facet at some moment between two frames. Were its release drawn out over the whole of a
    slow frame, the S cells' leak would swallow it; were all at once, the cell would fire at the frame rate.
    """
    rng = np.random.default_rng(0)
    for release in releases:
        moments = rng.integers(slots, size=release.shape[-1])
        yield from (release * (moments == slot) for slot in range(slots))


def _spread(releases: Iterable[np.ndarray], length: float) -> Iterator[np.ndarray]:
    """As currents, a `FRAME` at a time. Each release is spread evenly over `length` of these."""
    current, filled = np.zeros(()), 0.0
    for release in releases:
        left = length
        while left > 1e-9:
            taken = min(left, 1 - filled)
            current = (
                current + release * (taken / length / FRAME) if filled else release * (taken / length / FRAME)
            )
            left, filled = left - taken, filled + taken
            if filled > 1 - 1e-9:
                yield current
                filled = 0.0
    yield from [current] * bool(filled) + [np.zeros_like(current)] * TAIL


def check_duration(clip: Clip, seconds: float) -> None:
    if seconds > MAX_SECONDS + 1:
        raise InputError(f"{clip.name}: lasts over {MAX_SECONDS // 60} minutes, the limit of one recording")
