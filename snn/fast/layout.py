"""Where a circuit's cells go in memory, and which kernels can be read from there as plain offsets."""

from collections import defaultdict
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from ..circuit import Circuit, Kernel, Matrix, Projection, Shape
from ..lanes import LANES, RUN

MOST_TERMS = 64  # a kernel with more distinct weights is quicker as stamps
MANY_CHANNELS = 4  # enough to fill much of a stamp's vector
MOST_TAPS = 63  # a term is counted in signed bytes, and a tap can read two spikes

Plane = tuple[int, int, int]  # see tables.PLANE
Terms = dict[tuple["Tap", ...], np.ndarray]


class Tap(NamedTuple):
    plane: Plane
    down: int
    right: int
    sign: int


class Reach(NamedTuple):
    """How far a kernel reads around a cell."""

    pre: str
    post: str
    up: int
    down: int
    left: int
    right: int


@dataclass(frozen=True, eq=False)
class Grid:
    """A population's place. Rows are padded to `pitch` and channels by a margin, which stay silent.

    A stacked grid has each pixel's channels side by side, and rows of whole blocks.
    """

    shape: Shape
    block: int
    pitch: int
    margin: int  # blocks before, between and after its channels
    depth: int = 0  # if it is stacked, the places that a pixel takes

    @property
    def sheets(self) -> int:
        """The channels that lie apart."""
        return 1 if self.depth else self.shape[0]

    @property
    def width(self) -> int:
        """Of a row of a sheet."""
        return self.shape[2] * (self.depth or 1)

    @property
    def blocks(self) -> int:
        """In one sheet."""
        return _blocks((self.shape[1] - 1) * self.pitch + self.width)

    @property
    def channel_blocks(self) -> int:
        return self.blocks + self.margin

    @property
    def last_block(self) -> int:
        return self.block + self.sheets * self.channel_blocks

    def offset(self, channel: Any, y: Any, x: Any) -> Any:
        """From its first cell."""
        if self.depth:
            return y * self.pitch + x * self.depth + channel
        return channel * self.channel_blocks * LANES + y * self.pitch + x


class Layout(NamedTuple):
    grids: dict[str, Grid]
    places: dict[str, np.ndarray]  # of each population's cells
    cells: np.ndarray  # at each place, the cell's number in its population
    real: np.ndarray  # at each place, −1 for a cell and 0 for padding
    channels: np.ndarray  # at each place, the cell's channel


def plan(circuit: Circuit) -> tuple[dict[Projection, Terms], frozenset[str]]:
    """The kernels that are read as taps, and the populations that are stacked, to take theirs as stamps."""
    kernels = [p for p in circuit.projections if isinstance(p.synapses, Kernel)]
    found = {p: taps for p in kernels if (taps := _kernel_terms(p)) is not None}
    stackable = {p.name for p in circuit.populations if p.size > 1 and not p.driven}
    stackable -= {p.post for p in circuit.projections if isinstance(p.synapses, Matrix)}
    stacked = {
        name
        for name in stackable
        if circuit[name].shape[0] >= MANY_CHANNELS and sum(len(found[p]) for p in found if p.post == name) > 2
    }
    while more := {p.post for p in kernels if p not in found or p.pre in stacked} & stackable - stacked:
        stacked |= more
    return {p: found[p] for p in found if stacked.isdisjoint((p.pre, p.post))}, frozenset(stacked)


def _kernel_terms(projection: Projection) -> Terms | None:
    """A kernel as sets of taps, each with a weight for every channel; None if there would be too many.

    Channels that read the same taps with opposite signs, as ON and OFF cells do, share a set.
    """
    kernel = projection.synapses
    if not isinstance(kernel, Kernel) or kernel.stride != 1:
        return None
    return _terms(np.asarray(kernel.weights, float).tobytes(), kernel.weights.shape, tuple(kernel.origin))


@lru_cache(maxsize=64)
def _terms(values: bytes, shape: tuple[int, ...], origin: tuple[int, int]) -> Terms | None:
    kernel = np.frombuffer(values).reshape(shape)
    if len(np.unique(kernel)) > MOST_TERMS:
        return None
    found: Terms = defaultdict(lambda: np.zeros(len(kernel)))
    for channel, weights in enumerate(kernel):
        by_size = defaultdict(list)
        for k, i, j in np.argwhere(weights).tolist():
            weight, partner = weights[k, i, j], weights[k ^ 1, i, j] if k ^ 1 < len(weights) else 0
            paired = abs(weight) == abs(partner)
            if not (paired and k % 2):
                plane = (k, k + 1, int(partner / weight)) if paired else (k, k, 0)
                by_size[abs(weight)].append(Tap(plane, i - origin[0], j - origin[1], int(np.sign(weight))))
        for size, taps in by_size.items():
            for first in range(0, len(taps), MOST_TAPS):
                sign = taps[first].sign
                term = (tap._replace(sign=tap.sign * sign) for tap in taps[first : first + MOST_TAPS])
                found[tuple(sorted(term, key=lambda tap: -tap.sign))][channel] = size * sign
    return found if len(found) <= MOST_TERMS else None


def lay_out(circuit: Circuit, tapped: list[Projection], stacked: frozenset[str]) -> Layout:
    reaches = []
    for projection in tapped:
        assert isinstance(projection.synapses, Kernel)
        (top, left), (height, width) = projection.synapses.origin, projection.synapses.weights.shape[2:]
        reaches.append(Reach(projection.pre, projection.post, top, height - 1 - top, left, width - 1 - left))
    return _lay_out(tuple((p.name, tuple(p.shape)) for p in circuit.populations), tuple(reaches), stacked)


@lru_cache(maxsize=16)  # evolution asks for the same few again and again
def _lay_out(
    populations: tuple[tuple[str, Shape], ...], reaches: tuple[Reach, ...], stacked: frozenset[str]
) -> Layout:
    shapes = dict(populations)
    pitch = {name: shape[2] for name, shape in populations}
    for _ in range(len(reaches)):  # populations that kernels join share a pitch
        for r in reaches:
            needed = pitch[r.pre], pitch[r.post], shapes[r.pre][2] + r.left, shapes[r.post][2] + r.right
            pitch[r.pre] = pitch[r.post] = max(needed)
    margin = dict.fromkeys(shapes, 0)
    for r in reaches:
        before = r.up * pitch[r.pre] + r.left
        after = (shapes[r.post][1] + r.down - shapes[r.pre][1] + 1) * pitch[r.pre] + abs(r.right) + LANES
        margin[r.pre] = max(margin[r.pre], _blocks(before), _blocks(after))
    grids, block = {}, 0
    for name, shape in populations:
        if name in stacked:
            # Stamps that overlap by part of a vector stall the processor, but padding is not free either.
            depth = shape[0] if shape[0] <= 2 else -(-shape[0] // RUN) * RUN
            grids[name] = Grid(shape, block, _blocks(shape[2] * depth) * LANES, 0, depth)
        else:
            grids[name] = Grid(shape, block + margin[name], pitch[name], margin[name])
        block = grids[name].last_block
    places = {
        name: grid.block * LANES + grid.offset(*np.indices(grid.shape)).ravel()
        for name, grid in grids.items()
    }
    cells, real = np.zeros(block * LANES, np.int32), np.zeros(block * LANES, np.int8)
    channels = np.zeros_like(cells)
    for name, place in places.items():
        cells[place], real[place] = np.arange(len(place)), -1
        channels[place] = cells[place] // (shapes[name][1] * shapes[name][2])
    return Layout(grids, places, cells, real, channels)


def _blocks(cells: int) -> int:
    return -(-cells // LANES)
