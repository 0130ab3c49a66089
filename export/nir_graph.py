"""A circuit as a NIR graph, to be stepped by forward Euler at 1 ms, and the `nir` export.

A spike crosses a NIR edge in no time, and a synapse of ours in a step or more. So a population's step t in
the graph is its step t + lag in the circuit, and what is left of each delay falls on the graph's inputs.
"""

from __future__ import annotations

import io
import itertools
import math
import re
from pathlib import Path
from typing import Any

import nir
import numpy as np

from ..snn.circuit import Circuit, CircuitError, Kernel, Pool, Population, Projection, upstream
from ..stimuli.files import atomic
from .pools import Stages

FORMAT = 1
DT = 0.001
MAX_DENSE = 2**25  # weights in one node: NIR has no sparse ones


def export_nir(circuit: Circuit, path: Path, delay_nodes: bool = False) -> dict[str, Any]:
    """Write the graph, and return its report: inputs, populations, and what NIR could not express."""
    graph = NirGraph(circuit, delay_nodes)
    content: Any = io.BytesIO()  # HDF5 crashes if a disk fills under it
    nir.write(content, graph.graph)
    with atomic(path) as scratch:
        scratch.write_bytes(content.getbuffer())
    return graph.report


class NirGraph:
    """Delayed spikes are further inputs, or with `delay_nodes` go through Delay nodes, which Norse drops."""

    def __init__(self, circuit: Circuit, delay_nodes: bool = False) -> None:
        self.circuit, self._delay_nodes = circuit, delay_nodes
        self._nodes: dict[str, Any] = {}
        self._edges: list[tuple[str, str]] = []
        self._inlets: dict[str, str] = {}  # by population, the node that its projections reach
        self._sources: dict[tuple[str, int], str] = {}
        self.report: dict[str, Any] = {"dt": DT, "inputs": {}, "populations": {}, "not_expressed": []}
        populations = [p for p in circuit.populations if not p.driven]
        _refuse_what_nir_lacks(circuit)
        self._flat, self._feedback = _flat(circuit), _feedback(circuit)
        self._lags = _lags(circuit, self._feedback)
        for population in populations:
            self._add_population(population)
        for population in populations:
            incoming = [p for p in circuit.projections if p.post == population.name]
            for projection in incoming:
                self._add_projection(projection, carries_bias=projection is incoming[0])
        for population in populations:
            if all(p in self._feedback for p in circuit.projections if p.pre == population.name):
                output = nir.Output({"output": np.array(self._shape(population))})
                self._add(f"{population.name}_output", output, self._node(population.name))
        for population in (p for p in circuit.populations if p.driven):
            self._state(f"population {population.name}: not in the graph; its spikes are the input")
        metadata = {"format": FORMAT, "dt": DT, "not_expressed": "\n".join(self.report["not_expressed"])}
        self.graph = nir.NIRGraph(self._nodes, self._edges, metadata)

    def _state(self, limit: str) -> None:
        self.report["not_expressed"].append(limit)

    def _add(self, name: str, node: Any, after: str | None = None) -> str:
        """Under a name that HDF5 and PyTorch both take."""
        name = re.sub(r"\W", "_", name) or "_"
        while name in self._nodes:
            name += "_"
        self._nodes[name] = node
        self._edges += [(after, name)] if after else []
        return name

    def _node(self, population: str) -> str:
        return self.report["populations"][population]["node"]

    def _shape(self, population: Population) -> tuple[int, ...]:
        return (population.size,) if population.name in self._flat else population.shape

    def _add_population(self, cells: Population) -> None:
        def full(value: Any) -> np.ndarray:
            return np.full(cells.shape, value, np.float32).reshape(self._shape(cells))

        # NIR's leaky filters have a gain of 1, so voltages shrink by the gains that ours have.
        leak, fade = 1 - cells.membrane_decay, 1 - cells.synapse_decay
        scale = (leak or 1) * fade
        memoryless = cells.membrane_decay == 0
        threshold = full(scale * (cells.threshold - memoryless * cells.biases))
        rest = full(0 if memoryless else fade * cells.biases)
        if not leak:
            node = nir.IF(full(1 / DT), threshold)
        elif fade == 1:
            node = nir.LIF(full(DT / leak), full(1), rest, threshold)
        else:
            node = nir.CubaLIF(full(DT / fade), full(DT / leak), full(1), rest, threshold)
        node.metadata = {"lag": self._lags[cells.name]}
        # What the bias has built up in the steps that the lag skips.
        head_start = np.maximum(np.multiply(cells.bias, self._lags[cells.name]), cells.floor)
        lacking = {
            "starting voltage": not leak and head_start.any() and ("v_start", (scale * head_start).tolist()),
            "floor": cells.floor > -math.inf and not memoryless and ("v_floor", scale * cells.floor),
            "refractory time": cells.refractory and ("refractory_steps", cells.refractory),
            "drop": cells.drop and not memoryless and ("v_drop", scale * cells.drop),
            "rounding to grains": cells.grain and ("v_grain", scale * cells.grain),
        }
        for feature, entry in lacking.items():
            if entry:
                node.metadata[entry[0]] = entry[1]
                self._state(f"population {cells.name}: NIR has no {feature}; it is the metadata {entry[0]}")
        if rest.any() and leak:
            self._state(
                f"population {cells.name}: its bias is v_leak, but v must start at 0, `lag` steps early"
            )
        current = None
        if not leak and fade < 1:  # IF has no synaptic current, so it gets a node for one
            current = self._add(f"{cells.name}_current", nir.LI(full(DT / fade), full(1), rest))
            self._state(f"population {cells.name}: its current is an LI node, which Norse cannot import")
            if rest.any():
                self._state(
                    f"population {cells.name}: its bias is the v_leak of {current}, which must start there"
                )
        name = self._add(cells.name, node, current)
        numbers = {key: value for key, value in node.metadata.items() if not isinstance(value, list)}
        self._inlets[cells.name] = current or name
        self.report["populations"][cells.name] = {"node": name, **numbers}

    def _source(self, projection: Projection) -> str:
        """The node that gives the projection's spikes with the delay that the lags leave."""
        pre = self.circuit[projection.pre]
        steps = int(projection.delay) + self._lags.get(pre.name, 0) - self._lags[projection.post]
        steps -= projection in self._feedback
        if pre.driven and not self._delay_nodes:
            return self._input(pre, steps)
        source = self._input(pre, 0) if pre.driven else self._node(pre.name)
        if not steps:
            return source
        self._state(
            f"projection {projection.name}: a Delay node holds it {steps} steps, and Norse drops those"
        )
        return self._add(f"{source}_delay", nir.Delay(np.full(self._shape(pre), steps * DT)), source)

    def _input(self, cells: Population, delay: int) -> str:
        if (cells.name, delay) not in self._sources:
            node = nir.Input({"input": np.array(cells.shape)})
            node.metadata = {"population": cells.name, "delay_steps": delay}
            name = self._add(f"{cells.name}_delayed_{delay}" if delay else cells.name, node)
            self._sources[cells.name, delay], self.report["inputs"][name] = name, node.metadata
        return self._sources[cells.name, delay]

    def _add_projection(self, projection: Projection, carries_bias: bool) -> None:
        pre, post = self.circuit[projection.pre], self.circuit[projection.post]
        carries_bias &= post.membrane_decay == 1 and not post.synapse_decay
        bias = np.float32(carries_bias) * post.biases.astype(np.float32)
        nodes: list[Any] = []
        if _is_convolution(projection, self._flat):
            assert isinstance(projection.synapses, Kernel)
            if (bias != bias[:, :1, :1]).any():
                raise CircuitError(
                    f"population {post.name}: NIR gives cells that do not leak one bias a kernel's channel"
                )
            nodes += _convolutions(projection.synapses, pre, post, bias[:, 0, 0])
            nodes += [_flatten(post)] if post.name in self._flat else []
        else:
            nodes += [] if pre.name in self._flat else [_flatten(pre)]
            nodes += _dense(self.circuit, projection, bias.ravel())
        if projection in self._feedback:
            nodes[0].metadata = {"feedback": True}
            self._state(
                f"projection {projection.name}: it closes a loop, and must take the last step's spikes"
            )
        last = self._source(projection)
        for node in nodes:
            last = self._add(f"{pre.name}_to_{post.name}_{type(node).__name__.lower()}", node, last)
        self._edges.append((last, self._inlets[post.name]))


def _refuse_what_nir_lacks(circuit: Circuit) -> None:
    driven = {p.name for p in circuit.populations if p.driven}
    if len(driven) == len(circuit.populations):
        raise CircuitError("circuit: every population is driven, which leaves nothing for a NIR graph")
    for projection in circuit.projections:
        if projection.post in driven:
            raise CircuitError(f"projection {projection.name}: driven cells are not in a NIR graph")
    for cells in (p for p in circuit.populations if not p.driven):
        if not upstream([cells.name], circuit.projections) & driven:
            raise CircuitError(f"population {cells.name}: no input reaches it, which a NIR node needs")
        if cells.synapse_decay == 1:
            raise CircuitError(f"population {cells.name}: in NIR, a synaptic current has to leak")


def _dense(circuit: Circuit, projection: Projection, bias: np.ndarray) -> list[Any]:
    if isinstance(projection.synapses, Pool):
        channels, weights = Stages.of(circuit, projection)
        counting = np.arange(weights.shape[1])[:, None] == channels
        return [nir.Linear(counting.astype(np.float32)), nir.Affine(weights.astype(np.float32), bias)]
    if (size := circuit[projection.pre].size * circuit[projection.post].size) > MAX_DENSE:
        raise CircuitError(
            f"projection {projection.name}: NIR has no sparse weights, and this would take {size:,} dense "
            f"ones; the limit is {MAX_DENSE:,}"
        )
    return [nir.Affine(circuit.matrix(projection).astype(np.float32).toarray(), bias)]


def _flatten(cells: Population) -> Any:
    return nir.Flatten({"input": np.array(cells.shape)}, start_dim=0)


def _is_convolution(projection: Projection, flat: set[str]) -> bool:
    return isinstance(projection.synapses, Kernel) and projection.pre not in flat


def _flat(circuit: Circuit) -> set[str]:
    """Populations behind dense weights are vectors, since NIR can flatten but not reshape."""
    flat: set[str] = set()
    while more := {p.post for p in circuit.projections if not _is_convolution(p, flat)} - flat:
        flat |= more
    return flat


def _feedback(circuit: Circuit) -> set[Projection]:
    """Projections without which there is no loop."""
    found, seen = set(), set()

    def visit(name: str, path: set[str]) -> None:
        seen.add(name)
        for projection in (p for p in circuit.projections if p.pre == name):
            if projection.post in path:
                found.add(projection)
            elif projection.post not in seen:
                visit(projection.post, path | {projection.post})

    for population in (p for p in circuit.populations if p.driven):
        visit(population.name, set())
    return found


def _lags(circuit: Circuit, feedback: set[Projection]) -> dict[str, int]:
    """Lags that leave no delay between populations, where any do, and as little as can be on the inputs."""
    inner = [p for p in circuit.projections if not circuit[p.pre].driven]
    lags: dict[str, int] = {}
    for population in (p for p in circuit.populations if not p.driven):
        if population.name in lags:
            continue
        joined = {population.name: 0}
        while link := next(
            (p for p in inner if p not in feedback and (p.pre in joined) != (p.post in joined)), None
        ):
            if link.pre in joined:
                joined[link.post] = joined[link.pre] + link.delay
            else:
                joined[link.pre] = joined[link.post] - link.delay
        for _, p in itertools.product(list(joined), inner):  # of two paths, the shorter sets the lag
            if p.pre in joined and p.post in joined:
                joined[p.post] = min(joined[p.post], joined[p.pre] + p.delay - (p in feedback))
        entering = [p for p in circuit.projections if p.post in joined and circuit[p.pre].driven]
        shift = min(p.delay - joined[p.post] for p in entering)
        lags |= {name: int(lag + shift) for name, lag in joined.items()}
    return lags


def _convolutions(kernel: Kernel, pre: Population, post: Population, bias: np.ndarray) -> list[Any]:
    """NIR infers wrong shapes for kernels that are not square, and pads both sides alike."""
    if node := _square(kernel, pre.shape[1:], post.shape[1:], bias):
        return [node]
    # Then a square kernel gives a grid one row and two columns larger, and a second one crops it.
    larger = (post.shape[1] + 1, post.shape[2] + 2)
    crop = np.zeros((len(bias), len(bias), 2, 2), np.float32)
    crop[:, :, 0, 0] = np.eye(len(bias))
    return [_square(kernel, pre.shape[1:], larger, 0 * bias), nir.Conv2d(larger, crop, 1, 0, (1, 2), 1, bias)]


def _square(kernel: Kernel, pre: tuple[int, int], post: tuple[int, int], bias: np.ndarray) -> Any:
    """The smallest square convolution between these grids, if there is one."""
    size, origin, stride = np.array(kernel.weights.shape[2:]), np.array(kernel.origin), int(kernel.stride)
    surplus = (np.array(post) - 1) * stride - pre
    if stride == 1 and (surplus[0] - surplus[1]) % 2:
        return None
    side = size.max()
    while True:
        padding = -(-(side + surplus) // 2)
        top, left = corner = padding - origin
        fits = (pre + 2 * padding - side) // stride + 1 == post
        if fits.all() and min(*padding, *corner) >= 0 and (corner + size <= side).all():
            weights = np.zeros((*kernel.weights.shape[:2], side, side), np.float32)
            weights[:, :, top : top + size[0], left : left + size[1]] = kernel.weights
            return nir.Conv2d(pre, weights, stride, tuple(padding.tolist()), 1, 1, bias)
        side += 1
