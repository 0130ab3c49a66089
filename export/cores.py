"""Quantised populations laid out on Loihi's cores, as nengo-loihi's blocks, synapses and axons.

This stands in for nengo-loihi's splitter and discretiser, which would round the numbers a second time, and
need a block shape chosen by hand for every ensemble.
"""

from __future__ import annotations

import math
import warnings
from collections.abc import Hashable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from ..snn.circuit import CircuitError, Population
from . import chip

# It warns that it predates Nengo 4, and Nengo that it imports numpy.core.
with warnings.catch_warnings(action="ignore"):
    from nengo_loihi.block import MAX_COMPARTMENTS, MAX_OUT_AXONS, Axon, LoihiBlock, Synapse
    from nengo_loihi.inputs import SpikeInput

BASES = 256  # an axon can add up to this, less one, to the compartment numbers of its synapses
MOST_SLICES = 16
TEN_BITS = 5  # the code for compartment numbers up to 1,023


class Feed(NamedTuple):
    """Synapses onto a population. `source` is the name of one on the chip, or anything on the host."""

    source: Hashable
    weights: Any  # sparse rows, [target cell, column]
    columns: np.ndarray  # for each source cell


class Route(NamedTuple):
    source: Hashable
    synapse: Synapse
    axons: np.ndarray  # for each source cell, the synapse's axon that it reaches, or −1


class Core(NamedTuple):
    cells: np.ndarray  # the population's cell in each compartment
    block: LoihiBlock
    routes: list[Route]


class Layout(NamedTuple):
    cores: dict[str, list[Core]]
    inputs: dict[Hashable, SpikeInput]  # by source on the host


def lay_out(populations: Sequence[Population], feeds: Mapping[str, Sequence[Feed]], chips: int) -> Layout:
    """Each population takes more cores until none of them is over any limit."""
    wanted = fewest_cores(populations, chips)
    slices = {p.name: _best_slices(p, feeds[p.name], chips * chip.CORES) for p in populations}
    cores: dict[str, list[Core]] = {}
    while stale := [p for p in populations if len(cores.get(p.name, ())) < wanted[p.name]]:
        for population in stale:
            name = population.name
            tiles = _tiles(population, slices[name], wanted[name])
            cores[name] = [_core(population, tile, feeds[name]) for tile in tiles]
        routes = [route for group in cores.values() for core in group for route in core.routes]
        for population in populations:
            name, count = population.name, len(cores[population.name])
            load, resource = _heaviest_load(population, cores[name], routes)
            if load > 1 and count == population.size:
                raise CircuitError(f"population {name}: one cell needs {load:.1f} times a core's {resource}")
            # A load falls more slowly than cores are added, so this cannot overshoot by much.
            wanted[name] = min(population.size, math.ceil(count * max(load, 1)))
        _refuse_too_many(wanted, chips)
    return Layout(cores, _join(cores))


def _best_slices(population: Population, feeds: Sequence[Feed], most: int) -> int:
    """Into how many groups to cut the channels, judging each way by one of its cores.

    A core with few channels holds more pixels, which share a kernel's memory; but sources need more axons.
    """
    costs, crowded = {}, False
    for slices in (n for n in range(1, MOST_SLICES + 1) if population.shape[0] % n == 0):
        count, load = math.ceil(population.size / MAX_COMPARTMENTS), math.inf
        while load > 1 and count <= min(most, population.size):
            tiles = _tiles(population, slices, count)
            core = _core(population, tiles[len(tiles) // slices // 2], feeds)
            load, resource = _heaviest_load(population, [core], [])
            if load <= 1:
                axons = sum(np.count_nonzero(route.axons >= 0) for route in core.routes)
                costs[slices] = len(tiles) * (1 + axons / MAX_OUT_AXONS)
            crowded |= load > 1 and resource == "synapses"
            count = math.ceil(len(tiles) * load)
        if not crowded:
            break
    return min(costs, key=costs.__getitem__, default=1)


def fewest_cores(populations: Sequence[Population], chips: int) -> dict[str, int]:
    counts = {p.name: math.ceil(p.size / MAX_COMPARTMENTS) for p in populations}
    _refuse_too_many(counts, chips)
    return counts


def _refuse_too_many(counts: dict[str, int], chips: int) -> None:
    if (total := sum(counts.values())) > chips * chip.CORES:
        largest = ", ".join(
            f"{name} ({counts[name]})" for name in sorted(counts, key=lambda n: -counts[n])[:5]
        )
        raise CircuitError(
            f"circuit: it needs at least {total} cores, and there are {chips * chip.CORES} on {chips} "
            f"chip{'s' * (chips != 1)}; the populations that take most are {largest}"
        )


def _tiles(population: Population, slices: int, count: int) -> list[np.ndarray]:
    """At least `count` cores' cells: each slice of the channels is cut into as many patches."""
    groups, patches = np.arange(population.size).reshape(slices, -1), math.ceil(count / slices)
    return [tile for cells in groups for tile in _patches(population, cells, patches)]


def _patches(population: Population, cells: np.ndarray, count: int) -> list[np.ndarray]:
    """Equal, squarish patches of the grid with their channels together, since neighbours share inputs."""
    channel, y, x = np.unravel_index(cells, population.shape)
    by_row = np.lexsort((channel, x, y))
    if count == 1:
        return [cells[by_row]]
    ordered = cells[by_row if np.ptp(y) >= np.ptp(x) else np.lexsort((channel, y, x))]
    half = count // 2
    cut = len(cells) * half // count
    return _patches(population, ordered[:cut], half) + _patches(population, ordered[cut:], count - half)


def _core(population: Population, cells: np.ndarray, feeds: Sequence[Feed]) -> Core:
    block: Any = LoihiBlock(len(cells), label=population.name)
    registers = {
        "vth": population.threshold,
        "bias": population.biases.ravel()[cells],
        "decay_v": chip.DECAY_STEPS * (1 - population.membrane_decay),
        "decay_u": chip.DECAY_STEPS * (1 - population.synapse_decay) - 1,  # the chip adds the 1 back
        "refract_delay": population.refractory + 1,
    }
    for name, value in registers.items():
        setattr(block.compartment, name, np.full(len(cells), value).astype(np.int32))
    block.compartment.vmin, block.compartment.vmax = int(population.floor), chip.STATE_LIMIT - 1
    block.compartment.scale_u = block.compartment.scale_v = False
    block.compartment.noise_exp = 1  # the least that the register takes; noise is off
    routes = [route for feed in feeds if (route := _route(feed, cells))]
    for route in routes:
        block.add_synapse(route.synapse)
    return Core(cells, block, routes)


def _route(feed: Feed, cells: np.ndarray) -> Route | None:
    """Source cells with the same synapses share an axon, and with the same but shifted, their memory.

    So a pool takes an axon a channel, and a kernel is stored a few times, not once a cell.
    """
    columns = feed.weights[cells].tocsc()
    columns.eliminate_zeros()
    sources = np.flatnonzero(np.diff(columns.indptr))
    if not len(sources):
        return None
    starts, ends = columns.indptr[sources], columns.indptr[sources + 1]
    bases = columns.indices[starts] % BASES
    pairs = np.column_stack([columns.indices - bases.repeat(ends - starts), columns.data]).astype(np.int32)
    packed, patterns = pairs.tobytes(), {}
    pattern_of = [
        patterns.setdefault(packed[start:end], len(patterns))
        for start, end in zip((8 * starts).tolist(), (8 * ends).tolist(), strict=True)
    ]
    distinct, axon_of = np.unique(np.array(pattern_of) * BASES + bases, return_inverse=True)
    stored = [np.frombuffer(pattern, np.int32).reshape(1, -1, 2) for pattern in patterns]
    weights = [pattern[..., 1].copy() for pattern in stored]

    synapse: Any = Synapse(len(distinct))
    # Arrays of just these types and ranks need no copy, which nengo-loihi forbids under NumPy 2.
    synapse.set_population_weights(
        [w.astype(np.float32) for w in weights],
        [pattern[..., 0].copy() for pattern in stored],
        (distinct // BASES).tolist(),
        (distinct % BASES).tolist(),
        pop_type=0,
    )
    synapse.weights = weights
    step = int(chip.weight_step(np.abs(columns.data).max())) // chip.GRAIN
    synapse.format(weight_exp=step.bit_length() - 2, idx_bits=TEN_BITS)  # the chip's mantissas are even
    axons = np.full(columns.shape[1], -1, np.int32)
    axons[sources] = axon_of
    return Route(feed.source, synapse, axons[feed.columns])


def _heaviest_load(population: Population, cores: list[Core], routes: list[Route]) -> tuple[float, str]:
    """The largest share of any resource that one of these cores takes, and that resource."""
    sent = sum((r.axons >= 0 for r in routes if r.source == population.name), np.zeros(population.size))
    loads = [(sent[core.cells].sum() / MAX_OUT_AXONS, "out-axons") for core in cores]
    for core in cores:
        loads += [(used / limit, name) for name, (used, limit) in core.block.utilization().items()]
    return max(loads)


def _join(cores: dict[str, list[Core]]) -> dict[Hashable, SpikeInput]:
    inputs: dict[Hashable, SpikeInput] = {}
    for source, synapse, axons in (
        route for group in cores.values() for core in group for route in core.routes
    ):
        if isinstance(source, str):
            senders = [(core.block, axons[core.cells]) for core in cores[source]]
        else:
            senders = [(inputs.setdefault(source, SpikeInput(len(axons))), axons)]
        for sender, targets in senders:
            if count := np.count_nonzero(targets >= 0):
                axon: Any = Axon(int(count))  # a slot for each sending cell, even if they share a target
                axon.target = synapse
                axon.set_compartment_axon_map(targets)
                sender.add_axon(axon)
    return inputs
