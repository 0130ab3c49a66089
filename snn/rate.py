"""Yue and Rind's rate model. Numbers in brackets are their equations.

S. Yue and F. C. Rind (2013), Redundant neural vision systems: competing for collision recognition roles.

    frames ─ Change ─ Layers ─ Response.excitation ─ spiking ─ successive ─ alarms

All of it is in float64, where sums of float32 pixels are exact: rounding never tips an S cell over T_r.
"""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numba import njit

from ..stimuli.errors import InputError
from .agent import DIRECTIONS, SUBSYSTEMS, Agent, Genome, Subsystem
from .lanes import aligned, at, cached, doubles, gated, inlined, load, magnitude, reaches, store, total

S_THRESHOLD = 12.0  # T_r
REACH = 8  # m_I
DSN_INHIBITION = 5.5 * 1.5  # w_I · W_I
ALARM_SPIKES = 5
BLOCK = 2**16  # pixels taken at a time, to stay in the processor's cache

INSIDE = np.s_[:, REACH + 1 : -REACH - 1, :-REACH]
"""Layers have a border of zeros. Read as one run of cells, a row's also lies to the left of the next row."""

Excitation = Mapping[str, np.ndarray]
"""A value a frame: U / n_cell for `lgmd` and each direction, and F for `ffi`."""


class RateModel:
    """Runs chunk after chunk of one clip. Unless `whole`, only the switch's subsystem raises alarms."""

    def __init__(self, agent: Agent, whole: bool = False) -> None:
        self.agent = agent
        self.subsystems = SUBSYSTEMS if whole else (agent.genes.subsystem,)
        self._change = Change(agent.persistence)
        layers = FoveatedLayers if agent.eye == "foveated" else Layers
        self._layers = layers(agent.size, directions=self.subsystems != ("lgmd",))
        self._runs = dict.fromkeys(self.subsystems, 0)

    def run(self, frames: np.ndarray) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray]]:
        """Traces (u, and F for `ffi`) and each subsystem's alarms, for frames of shape (n, height, width)."""
        weight = self.agent.genes.inhibition_weight
        blocks = [self._layers(changes, weight) for changes in self._changes(frames)]
        excitation = {name: np.concatenate([block[name] for block in blocks]) for name in blocks[0]}
        alarms = {}
        for name in self.subsystems:
            spikes = spiking(self.agent.genes, name, excitation, self.agent.fusion_input)
            runs = successive(spikes, self._runs[name])
            alarms[name], self._runs[name] = runs >= ALARM_SPIKES, int(runs[-1])
        return {name: v if name == "ffi" else sigmoid(v) for name, v in excitation.items()}, alarms

    def responses(self, frames: np.ndarray) -> Iterator["Response"]:
        """The part of `run` that no gene can change, a block of frames at a time."""
        return map(self._layers.respond, self._changes(frames))

    def _changes(self, frames: np.ndarray) -> Iterator[np.ndarray]:
        frames = np.ascontiguousarray(frames, np.float32)
        width, height = self.agent.size
        if frames.shape[1:] != (height, width) or not len(frames):
            raise InputError(f"frames: have shape {frames.shape}, and the agent takes (n, {height}, {width})")
        step = max(1, BLOCK // (width * height))
        return (self._change(frames[i : i + step]) for i in range(0, len(frames), step))

    @property
    def multiply_adds(self) -> int:
        """For each frame: one for every synapse in the equations, with no sum shared or skipped."""
        pixel = 1 + len(self.agent.persistence) + 1 + (8 + 1 + 1)  # P; FFI; the LGMD's I, S and U
        fusion = 0
        if self._layers.directions:
            pixel += len(DIRECTIONS) * (REACH + 1 + 1)
            fusion = 16 + 4 + 6 * ("hybrid" in self.subsystems)
        return pixel * self.agent.size[0] * self.agent.size[1] + fusion + self._layers.eye_synapses


class Change:
    """The P layer (1), in a border. A clip's first frame has no change. The next call reuses the memory."""

    def __init__(self, persistence: Sequence[float] = ()) -> None:
        self.persistence = persistence
        self._last: np.ndarray | None = None
        self._changes = np.zeros(0)
        self._past: list[np.ndarray] = []  # newest first

    def __call__(self, frames: np.ndarray) -> np.ndarray:
        if len(self._changes) < len(frames):
            self._changes = _blank(*frames.shape)
        changes = self._changes[: len(frames)]
        _differences(frames, frames[0] if self._last is None else self._last, changes)
        self._last = frames[-1].copy()
        for change in changes if self.persistence else ():
            for p, past in zip(self.persistence, self._past, strict=False):
                change += p * past
            self._past = [change.copy(), *self._past][: len(self.persistence)]
        return changes


@dataclass(frozen=True)
class Response:
    """Some frames, as far as the first gene. Only the fours of S cells that might pass are kept."""

    pooled: dict[str, np.ndarray]  # the excitation of FFI and the DSNs
    change: np.ndarray  # |P| for each of the LGMD's excited S cells, frame after frame
    inhibition: np.ndarray  # |I| for the same cells
    excited: np.ndarray  # how many they are in each frame
    cells: int  # n_cell

    def excitation(self, inhibition_weight: float) -> dict[str, np.ndarray]:
        lgmd = _lgmd(self.change, self.inhibition, self.excited, inhibition_weight)
        return {"lgmd": lgmd / self.cells, **self.pooled}

    @classmethod
    def joined(cls, parts: Sequence["Response"]) -> "Response":
        return cls(
            {name: np.concatenate([part.pooled[name] for part in parts]) for name in parts[0].pooled},
            np.concatenate([part.change for part in parts]),
            np.concatenate([part.inhibition for part in parts]),
            np.concatenate([part.excited for part in parts]),
            parts[0].cells,
        )


class Layers:
    """From P: lateral inhibition (2), the LGMD's S layer (3-5), FFI (7) and perhaps the DSNs (8-11)."""

    eye_synapses = 0

    def __init__(self, size: tuple[int, int], directions: bool) -> None:
        self.directions, self._cells = directions, size[0] * size[1]
        self._names = ("lgmd", "ffi", *DIRECTIONS) if directions else ("lgmd", "ffi")
        (self._past,) = _blank(1, size[1], size[0])

    def __call__(self, changes: np.ndarray, weight: float) -> dict[str, np.ndarray]:
        """The excitation, given the LGMD's inhibition weight."""
        return self._pool(*self._see(changes), weight, np.empty((0, 0, 0)))

    def respond(self, changes: np.ndarray) -> Response:
        exciting, inhibiting, overrides = self._see(changes)
        inhibition = np.full(exciting.shape, np.nan)
        pooled = self._pool(exciting, inhibiting, overrides, 0.0, inhibition)
        del pooled["lgmd"]
        kept = ~np.isnan(inhibition)
        return Response(pooled, np.abs(exciting[kept]), inhibition[kept], kept.sum(axis=(1, 2)), self._cells)

    def _see(self, changes: np.ndarray) -> tuple[np.ndarray, np.ndarray, dict[str, np.ndarray]]:
        """What excites the S layers, what inhibits them, and any excitation that the eye gives by itself."""
        return changes, changes, {}

    def _pool(
        self,
        exciting: np.ndarray,
        inhibiting: np.ndarray,
        overrides: dict,
        weight: float,
        inhibition: np.ndarray,
    ) -> dict:
        sums = _layers(exciting, inhibiting, self._past, float(weight), self.directions, inhibition)
        self._past[:] = inhibiting[-1]
        return dict(zip(self._names, sums / self._cells, strict=False)) | overrides


class FoveatedLayers(Layers):
    """Through the foveated eye. Its ON and OFF cells both excite, and cancel only in inhibition."""

    def __init__(self, size: tuple[int, int], directions: bool) -> None:
        from .foveated import eye

        super().__init__(size, directions)
        self._eye, self._ffi = eye(size), 0.0
        # The fields and two readings; FFI has a synapse a cell, not a pixel.
        self.eye_synapses = 3 * self._eye.reading.nnz + len(self._eye.mosaic) - size[0] * size[1]

    def _see(self, changes: np.ndarray) -> tuple[np.ndarray, np.ndarray, dict[str, np.ndarray]]:
        responses = self._eye.responses(np.ascontiguousarray(changes[INSIDE]))
        sizes = np.abs(responses)
        ffi = np.append(self._ffi, sizes.mean(axis=(1, 2)))
        self._ffi = ffi[-1]
        return _bordered(self._eye.read(sizes)), _bordered(self._eye.read(responses)), {"ffi": ffi[:-1]}


def _blank(frames: int, height: int, width: int) -> np.ndarray:
    shape = frames, height + 2 * REACH + 2, width + REACH
    return aligned(math.prod(shape), np.float64).reshape(shape)


def _bordered(images: np.ndarray) -> np.ndarray:
    layers = _blank(*images.shape)
    layers[INSIDE] = images
    return layers


def sigmoid(mean: np.ndarray) -> np.ndarray:
    """u, from U / n_cell (6, 12)."""
    return 1 / (1 + np.exp(-mean))


def potential(genes: Genome, subsystem: Subsystem, excitation: Excitation, fusion_input: str) -> np.ndarray:
    """What the subsystem's spiking cell compares with its threshold (13, 14)."""
    if subsystem == "lgmd":
        return sigmoid(excitation["lgmd"])
    inputs = np.stack([excitation[name] for name in DIRECTIONS])
    hidden = _weigh(genes.fusion, sigmoid(inputs) if fusion_input == "sigmoid" else inputs)
    kappa = _weigh(genes.dsn_weights, hidden)
    if subsystem == "dsn":
        return kappa
    return _weigh(genes.hybrid_weights, np.vstack([sigmoid(excitation["lgmd"]), hidden, kappa]))


def spiking(genes: Genome, subsystem: Subsystem, excitation: Excitation, fusion_input: str) -> np.ndarray:
    """The frames in which the subsystem spikes. FFI silences the LGMD's own spikes only."""
    above = potential(genes, subsystem, excitation, fusion_input) > getattr(genes, f"{subsystem}_threshold")
    return above & (excitation["ffi"] <= genes.ffi_threshold) if subsystem == "lgmd" else above


@njit(cache=True, nogil=True)
def successive(spikes: np.ndarray, run: int = 0) -> np.ndarray:
    """How many frames in a row have spiked, up to each. `ALARM_SPIKES` or more is an alarm."""
    runs = np.empty(len(spikes), np.int64)
    for f in range(len(spikes)):
        runs[f] = run = run + 1 if spikes[f] else 0
    return runs


def _weigh(weights: Sequence, inputs: np.ndarray) -> np.ndarray:
    # Not BLAS, whose rounding depends on the length of the chunk and on the processor.
    return (np.array(weights)[..., None] * inputs).sum(axis=-2)


@njit(cache=True, nogil=True)
def _differences(frames: np.ndarray, last: np.ndarray, changes: np.ndarray) -> None:
    for f in range(len(frames)):
        now, before, change = frames[f], frames[f - 1] if f else last, changes[f]
        for y in range(last.shape[0]):
            for x in range(last.shape[1]):
                change[y + REACH + 1, x] = np.float64(now[y, x]) - np.float64(before[y, x])


@inlined
def _s_cells(change: Any, inhibition: Any, weight: float) -> Any:
    """(3, 4) and (9, 10), for four cells."""
    return gated(change - magnitude(inhibition) * doubles(weight), doubles(S_THRESHOLD))


@cached(nogil=True)
def _lgmd(change: np.ndarray, inhibition: np.ndarray, excited: np.ndarray, weight: float) -> np.ndarray:
    """U (5) for each frame."""
    sums, start = np.empty(len(excited)), 0
    for f, count in enumerate(excited):
        passed = doubles(0)
        for cell in range(start, start + count, 4):
            p, i = load(at(change, np.float64), cell), load(at(inhibition, np.float64), cell)
            passed = passed + _s_cells(p, i, weight)
        sums[f], start = total(passed), start + count
    return sums


@inlined
def _sum_of_four(past: Any, cell: int, a: int, b: int) -> Any:
    """At these two offsets and their opposites."""
    return (load(past, cell - a) + load(past, cell + a)) + (load(past, cell - b) + load(past, cell + b))


@inlined
def _one_side(past: Any, cell: int, step: int) -> Any:
    """I (8), before its weights."""
    found = load(past, cell + step)
    for n in range(2, REACH + 1):
        found = found + load(past, cell + n * step)
    return found


@cached(nogil=True)
def _layers(
    exciting: np.ndarray,
    inhibiting: np.ndarray,
    last: np.ndarray,
    weight: float,
    directions: bool,
    inhibition: np.ndarray,
) -> np.ndarray:
    """U for the LGMD, F, and U for each direction. Cells go in fours, and only those fours that might pass.

    Their |I| goes into `inhibition`, unless that is empty.
    """
    frames, rows, pitch = inhibiting.shape
    sums, memory = np.zeros((6, frames)), np.empty(rows * pitch // 4, np.int64)
    fours = at(memory, np.int64)
    for f in range(frames):
        now, past = at(exciting[f], np.float64), at(inhibiting[f - 1] if f else last, np.float64)
        lgmd = ffi = left = right = up = down = doubles(0)
        count = 0
        for cell in range((REACH + 1) * pitch, (rows - REACH - 1) * pitch, 4):
            ffi = ffi + magnitude(load(past, cell))
            fours[count] = cell
            count += reaches(magnitude(load(now, cell)), doubles(S_THRESHOLD))
        for cell in memory[:count]:
            p = magnitude(load(now, cell))
            near, far = _sum_of_four(past, cell, 1, pitch), _sum_of_four(past, cell, pitch - 1, pitch + 1)
            surround = doubles(0.25) * near + doubles(0.125) * far  # (2)
            lgmd = lgmd + _s_cells(p, surround, weight)
            if len(inhibition):
                store(at(inhibition[f], np.float64), cell, magnitude(surround))
            if directions:
                left = left + _s_cells(p, _one_side(past, cell, 1), DSN_INHIBITION)
                right = right + _s_cells(p, _one_side(past, cell, -1), DSN_INHIBITION)
                up = up + _s_cells(p, _one_side(past, cell, pitch), DSN_INHIBITION)
                down = down + _s_cells(p, _one_side(past, cell, -pitch), DSN_INHIBITION)
        sums[:, f] = total(lgmd), total(ffi), total(left), total(right), total(up), total(down)
    return sums
