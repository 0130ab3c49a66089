"""The vocabulary that circuits are written in, and all that a simulator knows.

Times are in ms, voltages in mV, and currents, weights and biases in mV/ms (pA for each pF of membrane).
Every simulator takes this 1 ms step, which is Loihi's:

    i = i·exp(−1/tau_synapse) + the weights of the spikes that arrive now
    v = max(v·exp(−1/tau_membrane) + i + bias + input current, floor)
    v = 0 while refractory
    spike if v > threshold; then v = 0, or v −= drop

All state starts at 0, and a spike fired in step t arrives in step t + delay.

A population with a `grain` computes as Loihi does: its decays are whole 4096ths, and what they leave of i
and v is rounded toward zero, to whole grains. Nothing else rounds, so simulators agree to the spike.
"""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from ..stimuli.errors import InputError

if TYPE_CHECKING:
    from scipy.sparse import coo_array

Shape = tuple[int, int, int]
DECAY_STEPS = 4096
MAX_CELLS = 2 * 10**7
MAX_STEPS = 10**5  # in a delay or a frame
MAX_IN_FLIGHT = 2 * 10**9  # cells × the steps for which their spikes are kept
MAX_LISTED = 5 * 10**7  # synapses of a projection, where they are listed one by one


class CircuitError(InputError):
    """A circuit that is malformed, or that a target cannot express. The message names the part."""


@dataclass(frozen=True, eq=False)
class Population:
    """Integrate-and-fire neurons on a (channels, height, width) grid, numbered in that order."""

    name: str
    shape: Shape = (1, 1, 1)
    threshold: float = 1.0
    tau_membrane: float = math.inf  # 0 forgets at once, inf never leaks
    tau_synapse: float = 0.0
    bias: float | np.ndarray = 0.0  # broadcasts to the shape
    floor: float = -math.inf
    refractory: int = 0  # silent steps after a spike
    drop: float | None = None  # a spike takes this much off v, instead of all of it
    driven: bool = False  # takes input currents; on Loihi these cells stay on the host
    grain: float | None = None  # a power of two; its weights, biases, floor and drop are multiples of it

    def __post_init__(self) -> None:
        rules = {
            "shape must be (channels, height, width)": len(self.shape) == 3 and min(self.shape) > 0,
            f"it may have at most {MAX_CELLS:,} cells": math.prod(map(int, self.shape)) <= MAX_CELLS,
            "threshold must be positive": 0 < self.threshold < math.inf,
            "time constants must not be negative": self.tau_membrane >= 0 and self.tau_synapse >= 0,
            "floor must not be above 0": self.floor <= 0,
            "refractory must be a whole number of steps": _is_whole(self.refractory, least=0),
            "drop must be positive": self.drop is None or 0 < self.drop < math.inf,
            "bias must be finite": np.isfinite(self.bias).all(),
            "bias must broadcast to the shape": np.ndim(self.bias) <= 3
            and all(n in (1, m) for n, m in zip(np.shape(self.bias)[::-1], self.shape[::-1], strict=False)),
        }
        _require(f"population {self.name}", rules)
        if self.grain is not None:
            rules = {
                "grain must be a power of two from 2⁻⁴⁰ to 1": self.grain in 0.5 ** np.arange(41),
                "driven cells cannot have a grain": not self.driven,
            }
            _require(f"population {self.name}", rules)
            numbers = np.append(self.bias, [self.floor if self.floor > -math.inf else 0, self.drop or 0])
            rules = {"bias, floor and drop must be whole grains": _in_grains(numbers, self.grain)}
            _require(f"population {self.name}", rules)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def biases(self) -> np.ndarray:
        return np.broadcast_to(np.asarray(self.bias, float), self.shape)

    @property
    def membrane_decay(self) -> float:
        """The share of v that outlasts a step."""
        return self._decay(self.tau_membrane)

    @property
    def synapse_decay(self) -> float:
        """The share of i that outlasts a step."""
        return self._decay(self.tau_synapse)

    def _decay(self, tau: float) -> float:
        decay = math.exp(-1 / tau) if tau else 0.0
        return round(decay * DECAY_STEPS) / DECAY_STEPS if self.grain else decay


@dataclass(frozen=True, eq=False)
class Kernel:
    """post[c, y, x] += weights[c, k, i, j] · pre[k, y·stride + i − top, x·stride + j − left].

    `padding` is (top, left), by default the kernel's centre. There are no cells outside the grid.
    """

    weights: np.ndarray
    stride: int = 1
    padding: tuple[int, int] | None = None

    @property
    def origin(self) -> tuple[int, int]:
        return self.padding or (self.weights.shape[2] // 2, self.weights.shape[3] // 2)

    def fits(self, pre: Shape, post: Shape) -> bool:
        channels_fit = self.weights.ndim == 4 and self.weights.shape[:2] == (post[0], pre[0])
        return channels_fit and _is_whole(self.stride, least=1)

    def matrix(self, pre: Shape, post: Shape) -> coo_array:
        _check_listed(int(np.count_nonzero(self.weights)) * post[1] * post[2], pre, post)
        c, k, i, j = (index[:, None] for index in np.nonzero(self.weights))
        y, x = np.indices(post[1:]).reshape(2, 1, -1)
        pre_y, pre_x = y * self.stride + i - self.origin[0], x * self.stride + j - self.origin[1]
        inside = (pre_y >= 0) & (pre_y < pre[1]) & (pre_x >= 0) & (pre_x < pre[2])
        rows = (c * post[1] + y) * post[2] + x
        columns = (k * pre[1] + pre_y) * pre[2] + pre_x
        weights = np.broadcast_to(self.weights[c, k, i, j], inside.shape)
        return _sparse((weights[inside], (rows[inside], columns[inside])), pre, post)


@dataclass(frozen=True, eq=False)
class Pool:
    """Every cell of pre's channel k reaches every cell of post's channel c, with weights[c, k]."""

    weights: np.ndarray

    def fits(self, pre: Shape, post: Shape) -> bool:
        return self.weights.shape == (post[0], pre[0])

    def matrix(self, pre: Shape, post: Shape) -> coo_array:
        _check_listed(math.prod(pre) * math.prod(post), pre, post)
        return _sparse(np.kron(self.weights, np.ones((post[1] * post[2], pre[1] * pre[2]))), pre, post)


@dataclass(frozen=True, eq=False)
class Matrix:
    """Any wiring: weights[post cell, pre cell], as a NumPy array or a SciPy sparse one."""

    weights: Any

    def fits(self, pre: Shape, post: Shape) -> bool:
        return self.weights.shape == (math.prod(post), math.prod(pre))

    def matrix(self, pre: Shape, post: Shape) -> coo_array:
        return _sparse(self.weights, pre, post)


@dataclass(frozen=True, eq=False)
class Projection:
    """Synapses from one population to another, both given by name."""

    pre: str
    post: str
    synapses: Kernel | Pool | Matrix
    delay: int = 1

    def __post_init__(self) -> None:
        rules = {
            "delay must be a whole number of steps, at least 1": _is_whole(self.delay, least=1),
            "weights must be a finite array": hasattr(self.synapses.weights, "shape")
            and np.isfinite(self.synapses.weights.sum()),
        }
        _require(f"projection {self.name}", rules)

    @property
    def name(self) -> str:
        return f"{self.pre} -> {self.post}"


@dataclass(frozen=True, eq=False)
class Circuit:
    """Populations and the projections between them. An input current holds for `frame_steps` steps."""

    populations: tuple[Population, ...]
    projections: tuple[Projection, ...] = ()
    frame_steps: int = 40

    def __post_init__(self) -> None:
        rules = {
            "it needs a population": len(self.populations) > 0,
            "each population needs a name of its own": len(self._named) == len(self.populations),
            "frame_steps must be a whole number of steps, at least 1": _is_whole(self.frame_steps, least=1),
        }
        _require("circuit", rules)
        cells, longest = sum(p.size for p in self.populations), {}
        for p in self.projections:
            longest[p.pre] = max(longest.get(p.pre, 0), int(p.delay))
        in_flight = sum(self[name].size * delay for name, delay in longest.items())
        limits = {
            f"it may have at most {MAX_CELLS:,} cells, not {cells:,}": cells <= MAX_CELLS,
            f"frames and delays may last at most {MAX_STEPS:,} steps": max(
                [self.frame_steps, *longest.values()]
            )
            <= MAX_STEPS,
            f"cells × their delays may be at most {MAX_IN_FLIGHT:,}, not {in_flight:,}": in_flight
            <= MAX_IN_FLIGHT,
        }
        _require("circuit", limits)
        for projection in self.projections:
            pre, post = self[projection.pre].shape, self[projection.post].shape
            if not projection.synapses.fits(pre, post):
                raise CircuitError(
                    f"projection {projection.name}: a {type(projection.synapses).__name__} with weights of "
                    f"shape {projection.synapses.weights.shape} does not join shapes {pre} and {post}"
                )
            if (grain := self[projection.post].grain) and not _in_grains(projection.synapses.weights, grain):
                raise CircuitError(
                    f"projection {projection.name}: weights must be whole grains of their target"
                )

    @cached_property
    def _named(self) -> dict[str, Population]:
        return {population.name: population for population in self.populations}

    def __getitem__(self, name: str) -> Population:
        if name not in self._named:
            raise CircuitError(f"no population is named {name}; there are {', '.join(self._named)}")
        return self._named[name]

    def __contains__(self, name: str) -> bool:
        return name in self._named

    def matrix(self, projection: Projection) -> coo_array:
        """A projection's synapses one by one, as weights[post cell, pre cell]."""
        return projection.synapses.matrix(self[projection.pre].shape, self[projection.post].shape)

    def needed_for(self, names: Iterable[str]) -> Circuit:
        """The circuit without what these populations do not depend on."""
        kept = upstream((self[name].name for name in names), self.projections)
        return replace(
            self,
            populations=tuple(p for p in self.populations if p.name in kept),
            projections=tuple(p for p in self.projections if p.post in kept),
        )


def upstream(names: Iterable[str], projections: Sequence[Projection]) -> set[str]:
    """These populations, and all whose spikes can reach them."""
    found = set(names)
    while more := {p.pre for p in projections if p.post in found} - found:
        found |= more
    return found


def _in_grains(numbers: Any, grain: float) -> bool:
    grains = (numbers.tocoo().data if hasattr(numbers, "tocoo") else numbers) / grain
    return np.array_equal(grains, np.rint(grains))


def _is_whole(value: float, least: int) -> bool:
    return isinstance(value, int | np.integer) and value >= least


def _require(part: str, rules: dict[str, Any]) -> None:
    for rule, holds in rules.items():
        if not holds:
            raise CircuitError(f"{part}: {rule}")


def _check_listed(synapses: int, pre: Shape, post: Shape) -> None:
    if synapses > MAX_LISTED:
        raise CircuitError(
            f"circuit: this back end would list {synapses:,} synapses between shapes {pre} and {post}; "
            f"the limit is {MAX_LISTED:,}"
        )


def _sparse(weights: Any, pre: Shape, post: Shape) -> coo_array:
    from scipy.sparse import coo_array

    return coo_array(weights, shape=(math.prod(post), math.prod(pre)), dtype=float)
