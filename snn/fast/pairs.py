"""The time step for ON and OFF cells that never leak: both channels at once, in bytes.

They are most of a retina's cells. A byte vector needs a quarter of the registers that floats do, and the
pair's sum and difference go straight to the raster. Each function returns the steps in which either fired.
"""

from typing import Any, NamedTuple

import numpy as np

from ..lanes import (
    NONE,
    ONE,
    at,
    count_bits,
    inlined,
    load,
    lowest_bit,
    prefetch,
    spread,
    store,
    to_bits,
    to_bytes,
    to_floats,
    to_mask,
    where,
)
from .synapses import AHEAD, Term
from .tables import State, Wiring

FAINT = 0.13  # spikes a step, below which most steps are silent and it pays to look before counting


class Pair(NamedTuple):
    """Where a pair of blocks is, and pointers to where its spikes go."""

    on: int  # first cells
    off: int
    on_counts: Any
    off_counts: Any
    on_fired: Any
    off_fired: Any
    kept: bool
    raster: Any
    rows: Any
    sum: int  # the block's place in that plane; negative if no kernel reads it
    difference: int


@inlined
def emit_pair(pair: Pair, step: int, on: Any, off: Any) -> Any:
    on_bits, off_bits = to_bits(on), to_bits(off)
    pair.on_counts[step] += count_bits(on_bits)
    pair.off_counts[step] += count_bits(off_bits)
    row = pair.rows[step]
    if pair.sum >= 0:
        store(pair.raster, row + pair.sum, to_bytes(0) - on - off)
        prefetch(pair.raster, row + pair.sum + AHEAD)
    if pair.difference >= 0:
        store(pair.raster, row + pair.difference, off - on)
        prefetch(pair.raster, row + pair.difference + AHEAD)
    if pair.kept:
        pair.on_fired[step], pair.off_fired[step] = on_bits, off_bits
    return np.uint64(on_bits | off_bits != NONE) << np.uint64(step)


@inlined
def drive_pair(wiring: Wiring, state: State, job: Any, pair: Pair) -> Any:
    """For `countable` cells with nothing but an input current and a drop."""
    group, voltages, drives = (
        wiring.groups[job.group],
        at(state.voltage, np.float32),
        at(state.drive, np.float32),
    )
    threshold, drop = to_bytes(group.threshold), to_bytes(group.drop)
    on, off = to_bytes(load(voltages, pair.on)), to_bytes(load(voltages, pair.off))
    on_drive, off_drive = to_bytes(load(drives, pair.on)), to_bytes(load(drives, pair.off))
    faint, active = not to_bits(_larger(on_drive, off_drive) > to_bytes(group.drop * FAINT)), NONE
    for step in range(job.step, job.last_step):
        on, off = on + on_drive, off + off_drive
        if faint and not to_bits(_larger(on, off) > threshold):
            continue
        on_spikes, off_spikes = to_mask(on > threshold), to_mask(off > threshold)
        on, off = on - (on_spikes & drop), off - (off_spikes & drop)
        active |= emit_pair(pair, step, on_spikes, off_spikes)
    store(voltages, pair.on, to_floats(on))
    store(voltages, pair.off, to_floats(off))
    return active


@inlined
def oppose_pair(wiring: Wiring, state: State, job: Any, terms: tuple[Term, Term], pair: Pair) -> Any:
    """For cells whose two terms are whole grains for ON, and the opposite for OFF."""
    group, (first, second), voltages = wiring.groups[job.group], terms, at(state.voltage, np.float32)
    grains, none, floor = group.pair_grains, to_bytes(0), to_bytes(group.floor * group.pair_grains)
    padding = none > load(at(wiring.real, np.int8), pair.on) ^ to_bytes(-1)
    threshold = where(padding, to_bytes(127), to_bytes(group.threshold * grains))
    first_weight, second_weight = np.int64(first.weight * grains), np.int64(second.weight * grains)
    on = to_bytes(load(voltages, pair.on) * spread(grains))
    off = to_bytes(load(voltages, pair.off) * spread(grains))
    steps, active = first.steps | second.steps, NONE
    while steps:
        step = lowest_bit(steps)
        steps &= steps - ONE
        arriving = _weighted(second, second_weight, step, _weighted(first, first_weight, step, none))
        on, off = on + arriving, off - arriving
        on_above, off_above = on > threshold, off > threshold
        on = where(on_above, none, _larger(on, floor))
        off = where(off_above, none, _larger(off, floor))
        active |= emit_pair(pair, step, to_mask(on_above), to_mask(off_above))
    store(voltages, pair.on, to_floats(on) * spread(1 / grains))
    store(voltages, pair.off, to_floats(off) * spread(1 / grains))
    return active


@inlined
def _larger(a: Any, b: Any) -> Any:
    return where(a > b, a, b)


@inlined
def _weighted(term: Term, weight: int, step: int, total: Any) -> Any:
    if not term.steps >> np.uint64(step) & ONE:
        return total
    spikes = load(term.spikes, term.rows[step])
    if weight == 1:  # processors have no multiplication of bytes, so it takes several instructions
        return total + spikes
    return total + spikes * to_bytes(weight)
