"""Yue and Rind's rate model. Numbers in brackets are their equations.

S. Yue and F. C. Rind (2013), Redundant neural vision systems: competing for collision recognition roles.

    frames ─ Change ─ Layers ─ Response.excitation ─ spiking ─ successive ─ alarms

All of it is in float64, where sums of float32 pixels are exact: rounding never tips an S cell over T_r.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numba import njit

from ..stimuli.errors import InputError
from .agent import DIRECTIONS, SUBSYSTEMS, Agent, Genome, Subsystem

S_THRESHOLD = 12.0  # T_r
REACH = 8  # m_I
DSN_INHIBITION = 5.5 * 1.5  # w_I · W_I
ALARM_SPIKES = 5
BLOCK = 2**18  # pixels taken at a time, to stay in the processor's cache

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
        blocks = [response.excitation(weight) for response in self.responses(frames)]
        excitation = {name: np.concatenate([block[name] for block in blocks]) for name in blocks[0]}
        alarms = {}
        for name in self.subsystems:
            spikes = spiking(self.agent.genes, name, excitation, self.agent.fusion_input)
            runs = successive(spikes, self._runs[name])
            alarms[name], self._runs[name] = runs >= ALARM_SPIKES, int(runs[-1])
        return {name: v if name == "ffi" else sigmoid(v) for name, v in excitation.items()}, alarms

    def responses(self, frames: np.ndarray) -> Iterator["Response"]:
        """The part of `run` that no gene can change, a block of frames at a time."""
        frames = np.ascontiguousarray(frames, np.float32)
        width, height = self.agent.size
        if frames.shape[1:] != (height, width) or not len(frames):
            raise InputError(f"frames: have shape {frames.shape}, and the agent takes (n, {height}, {width})")
        step = max(1, BLOCK // (width * height))
        return (self._layers(self._change(frames[i : i + step])) for i in range(0, len(frames), step))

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
    """The P layer (1). A clip's first frame has no change."""

    def __init__(self, persistence: Sequence[float] = ()) -> None:
        self.persistence = persistence
        self._last: np.ndarray | None = None
        self._past: list[np.ndarray] = []  # newest first

    def __call__(self, frames: np.ndarray) -> np.ndarray:
        rows = frames.reshape(len(frames), -1)
        changes = _differences(rows, rows[0] if self._last is None else self._last).reshape(frames.shape)
        self._last = rows[-1].copy()
        for change in changes if self.persistence else ():
            for p, past in zip(self.persistence, self._past, strict=False):
                change += p * past
            self._past = [change.copy(), *self._past][: len(self.persistence)]
        return changes


@dataclass(frozen=True)
class Response:
    """Some frames, as far as the first gene. Only S cells with |P| ≥ T_r can pass, so only they are kept."""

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
    """From P, of shape (n, height, width): lateral inhibition (2), FFI (7) and perhaps the DSNs (8-11)."""

    eye_synapses = 0

    def __init__(self, size: tuple[int, int], directions: bool) -> None:
        self.directions = directions
        self._delayed = np.zeros((size[1] + 2 * REACH, size[0] + 2 * REACH))  # P, with a border of zeros

    def __call__(self, changes: np.ndarray) -> Response:
        return self._respond(changes, changes)

    def _respond(self, exciting: np.ndarray, changes: np.ndarray) -> Response:
        sums, change, inhibition, excited = _layers(exciting, changes, self._delayed, self.directions)
        names, cells = ("ffi", *DIRECTIONS) if self.directions else ("ffi",), changes[0].size
        return Response(dict(zip(names, sums / cells, strict=False)), change, inhibition, excited, cells)


class FoveatedLayers(Layers):
    """Through the foveated eye. Its ON and OFF cells both excite, and cancel only in inhibition."""

    def __init__(self, size: tuple[int, int], directions: bool) -> None:
        from .foveated import eye

        super().__init__(size, directions)
        self._eye, self._ffi = eye(size), 0.0
        # The fields and two readings; FFI has a synapse a cell, not a pixel.
        self.eye_synapses = 3 * self._eye.reading.nnz + len(self._eye.mosaic) - size[0] * size[1]

    def __call__(self, changes: np.ndarray) -> Response:
        responses = self._eye.responses(changes)
        sizes = np.abs(responses)
        response = self._respond(self._eye.read(sizes), self._eye.read(responses))
        ffi = np.append(self._ffi, sizes.mean(axis=(1, 2)))
        response.pooled["ffi"], self._ffi = ffi[:-1], ffi[-1]
        return response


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
def _differences(frames: np.ndarray, last: np.ndarray) -> np.ndarray:
    changes = np.empty(frames.shape)
    for f in range(len(frames)):
        now, before, change = frames[f], frames[f - 1] if f else last, changes[f]
        for i in range(len(last)):
            change[i] = np.float64(now[i]) - np.float64(before[i])
    return changes


@njit(cache=True)
def _s_cell(change: float, inhibition: float, weight: float) -> float:
    """(3, 4) and (9, 10)."""
    s = change - inhibition * weight
    return s if s >= S_THRESHOLD else 0.0


@njit(cache=True, nogil=True, fastmath={"reassoc"})
def _lgmd(change: np.ndarray, inhibition: np.ndarray, excited: np.ndarray, weight: float) -> np.ndarray:
    """U (5) for each frame."""
    sums, start = np.empty(len(excited)), 0
    for f, count in enumerate(excited):
        p, i, total = change[start:], inhibition[start:], 0.0
        for cell in range(count):
            total += _s_cell(p[cell], i[cell], weight)
        sums[f], start = total, start + count
    return sums


@njit(cache=True)
def _at(layer: np.ndarray, y: int, x: int) -> float:
    return layer[np.uint64(y), np.uint64(x)]  # unsigned, which spares the test for a negative index


@njit(cache=True, nogil=True, fastmath={"reassoc"})
def _layers(
    exciting: np.ndarray, changes: np.ndarray, delayed: np.ndarray, directions: bool
) -> tuple[np.ndarray, ...]:
    frames, height, width = changes.shape
    sums, excited = np.zeros((5, frames)), np.zeros(frames, np.int64)
    change, inhibition, kept = np.empty(changes.size), np.empty(changes.size), 0
    columns = np.empty(width, np.int64)
    for f in range(frames):
        left = right = up = down = 0.0
        for y in range(REACH, height + REACH):
            row, count, quiet = exciting[f, y - REACH], 0, True
            for x in range(width):
                quiet &= abs(row[x]) < S_THRESHOLD
            if quiet:
                continue
            for x in range(width):
                columns[np.uint64(count)] = x + REACH
                count += abs(row[x]) >= S_THRESHOLD
            for column in range(count):
                x, near, far = columns[column], 0.0, 0.0
                for i in range(-1, 2, 2):
                    near += _at(delayed, y + i, x) + _at(delayed, y, x + i)
                    far += _at(delayed, y + i, x - 1) + _at(delayed, y + i, x + 1)
                change[kept] = p = abs(row[x - REACH])
                inhibition[kept] = abs(0.25 * near + 0.125 * far)
                kept += 1
                if directions:
                    from_right = from_left = from_below = from_above = 0.0
                    for i in range(1, REACH + 1):
                        from_right += _at(delayed, y, x + i)
                        from_left += _at(delayed, y, x - i)
                        from_below += _at(delayed, y + i, x)
                        from_above += _at(delayed, y - i, x)
                    left += _s_cell(p, abs(from_right), DSN_INHIBITION)
                    right += _s_cell(p, abs(from_left), DSN_INHIBITION)
                    up += _s_cell(p, abs(from_below), DSN_INHIBITION)
                    down += _s_cell(p, abs(from_above), DSN_INHIBITION)
            excited[f] += count
        sums[:, f] = _replace(delayed, changes[f]), left, right, up, down
    return sums, change[:kept].copy(), inhibition[:kept].copy(), excited


@njit(cache=True, fastmath={"reassoc"})
def _replace(delayed: np.ndarray, change: np.ndarray) -> float:
    """Put a new P inside the border, and give the old one's Σ|P| for FFI."""
    total = 0.0
    for y in range(len(change)):
        for x in range(change.shape[1]):
            total += abs(delayed[y + REACH, x + REACH])
            delayed[y + REACH, x + REACH] = change[y, x]
    return total
