"""The time step of circuit.py for one block of cells, which stays in registers for a whole window.

`step_through` can run any block. The other loops give the same spikes with less work, for
kinds of cell that large layers are made of. Each returns the steps in which the block fired.
"""

from typing import Any, NamedTuple

import numpy as np

from ..circuit import DECAY_STEPS
from ..lanes import (
    LANES,
    NONE,
    ONE,
    at,
    at_least,
    count_bits,
    exceeds,
    inlined,
    load,
    lowest_bit,
    magnitude,
    prefetch,
    spread,
    store,
    times,
    to_bits,
    to_floats,
    to_mask,
    to_shorts,
    truncated,
    where,
)
from .synapses import AHEAD, Term, term
from .tables import Scratch, State, Wiring

ARRIVING_LIMIT, CURRENT_LIMIT = 2**21, 2**23  # Loihi's accumulators wrap beyond these


class Outlet(NamedTuple):
    """Pointers to where a block's spikes go."""

    cell: int
    real: Any
    counts: Any
    spikes: Any
    fired: Any
    kept: bool


class Inbox(NamedTuple):
    """What has been delivered to a block for a step begins at sums[first + step·pitch]."""

    sums: Any
    first: int
    pitch: int  # 0 if it has no inbox


@inlined
def _emptied(inbox: Inbox, step: int) -> Any:
    arriving = load(inbox.sums, inbox.first + step * inbox.pitch)
    store(inbox.sums, inbox.first + step * inbox.pitch, spread(0))
    return arriving


@inlined
def emit(out: Outlet, step: int, spikes: Any) -> Any:
    """Returns the step's bit, if a real cell fired."""
    spikes = spikes & load(out.real, out.cell)
    bits = to_bits(spikes)
    out.counts[step] += count_bits(bits)
    store(out.spikes, step * LANES, spikes)
    if out.kept:
        out.fired[step] = bits
    return np.uint64(bits != NONE) << np.uint64(step)


@inlined
def step_through(
    wiring: Wiring,
    state: State,
    scratch: Scratch,
    job: Any,
    channel: int,
    place: int,
    inbox: Inbox,
    out: Outlet,
    pooling: bool,
) -> Any:
    """`pooling` is a constant, which gives such cells a loop without what they lack."""
    group, cell, zero = wiring.groups[job.group], out.cell, spread(0)
    threshold, floor, synapse_decay = group.threshold, group.floor, group.synapse_decay
    on_chip, terms, refractory, autapse, drop, membrane_decay, grain = False, 0, 0, 0.0, 0.0, 0.0, 0.0
    if not pooling:
        on_chip, terms, refractory, grain = group.on_chip != 0, group.terms, group.refractory, group.grain
        autapse, drop, membrane_decay = group.autapse, group.drop, group.membrane_decay
    pooled = at(scratch.pooled[channel], np.float32)
    voltages, currents = at(state.voltage, np.float32), at(state.current, np.float32)
    waits, echoes = at(state.refractory, np.float32), at(state.echo, np.float32)
    v, i = load(voltages, cell), load(currents, cell)
    constant = load(at(wiring.bias, np.float32), cell) + load(at(state.drive, np.float32), cell)
    active = overflowed = NONE
    for step in range(job.step, job.last_step):
        arriving = spread(pooled[step])
        for n in range(terms):
            arriving = _charged(arriving, term(wiring, state, scratch, group, n, channel, job, place), step)
        if inbox.pitch:
            arriving = arriving + _emptied(inbox, step)
        if autapse:
            arriving = arriving + load(echoes, cell)
        i = _decayed(i, synapse_decay, grain) + arriving
        if on_chip:
            overflowed |= _overflows(arriving, i, constant)
        v = i + constant if pooling else at_least(_decayed(v, membrane_decay, grain) + (i + constant), floor)
        if refractory:
            wait = load(waits, cell)
            v = where(wait > zero, zero, v)
            store(
                waits, cell, where(v > spread(threshold), spread(refractory), at_least(wait - spread(1), 0))
            )
        if autapse:
            store(echoes, cell, where(v > spread(threshold), spread(autapse), zero))
        if exceeds(v, threshold):
            above = v > spread(threshold)
            v, spikes = where(above, v - spread(drop) if drop else zero, v), to_mask(above)
            active |= emit(out, step, spikes)
    if overflowed & to_bits(load(out.real, cell)):
        state.overflowed[job.group] = True
    pending = exceeds(load(waits, cell) + magnitude(load(echoes, cell)), 0)
    _pause(wiring, state, job, cell, zero if pooling else v, i, pending)
    return active


@inlined
def sum_up(
    wiring: Wiring, state: State, job: Any, inbox: Inbox, out: Outlet, filtered: bool, on_chip: bool
) -> Any:
    """For stacked cells that never leak. The flags are constants; `filtered` allows a current and a bias."""
    group, cell, zero = wiring.groups[job.group], out.cell, spread(0)
    threshold, floor, decay = spread(group.threshold), np.float32(group.floor), group.synapse_decay
    grain, overflowed = group.grain, NONE
    v, i = load(at(state.voltage, np.float32), cell), zero
    if filtered:
        i = load(at(state.current, np.float32), cell)
    biases, real, active = at(wiring.bias, np.float32), to_bits(load(out.real, cell)), NONE
    for step in range(job.step, job.last_step):
        arriving = _emptied(inbox, step)
        if filtered:
            i = _decayed(i, decay, grain) + arriving
            v = at_least(v + (i + load(biases, cell)), floor)
        else:
            v = at_least(v + arriving, floor)
        if on_chip:
            overflowed |= _overflows(arriving, i, load(biases, cell))
        above = v > threshold
        v = where(above, zero, v)
        out.fired[step] = bits = to_bits(above) & real
        active |= np.uint64(bits != NONE) << np.uint64(step)
    if overflowed & real:
        state.overflowed[job.group] = True
    if filtered:
        _pause(wiring, state, job, cell, v, i, False)
    else:
        _leave(state, group, cell, v, False)
    return active


@inlined
def follow_events(
    wiring: Wiring, state: State, job: Any, terms: tuple[Term, Term], out: Outlet, balanced: bool
) -> Any:
    """For cells that only leak between the steps in which their two terms have spikes.

    `balanced` is a constant, so that each kind gets a loop of its own.
    """
    group, decays = wiring.groups[job.group], at(wiring.decays[job.group], np.float64)
    grain = 0.0 if balanced else group.grain
    threshold, floor = np.float32(group.threshold), np.float32(group.floor)
    v = load(at(state.voltage, np.float32), out.cell)
    steps, active, previous = terms[0].steps | terms[1].steps, NONE, job.step - 1
    excitation, inhibition = np.int16(terms[0].weight), np.int16(-terms[1].weight)
    while steps:
        step = lowest_bit(steps)
        steps &= steps - ONE
        v, previous = _rested(v, decays, step - previous, grain), step
        if balanced:  # subtracting in bytes spares a conversion to floats
            v = v + to_floats(
                times(_spikes(terms[0], step), excitation) - times(_spikes(terms[1], step), inhibition)
            )
        else:
            v = _charged(_charged(v, terms[0], step), terms[1], step)
        v = at_least(v, floor)
        if (not balanced or terms[0].steps >> np.uint64(step) & ONE) and exceeds(v, threshold):
            above = v > spread(threshold)
            v, spikes = where(above, spread(0), v), to_mask(above)
            active |= emit(out, step, spikes)
    _leave(state, group, out.cell, _rested(v, decays, job.last_step - 1 - previous, grain), False)
    return active


@inlined
def countable(state: State, group: Any, cell: int, grains: int) -> bool:
    """Whether a block's voltages and input currents are whole grains, and sure to stay within bounds."""
    v, drive = load(at(state.voltage, np.float32), cell), load(at(state.drive, np.float32), cell)
    half = group.drop / 2
    if exceeds(magnitude(drive - spread(half)), half) or exceeds(magnitude(v), group.threshold + group.drop):
        return False
    v, drive = v * spread(grains), drive * spread(grains)
    return not exceeds(magnitude(v - truncated(v)) + magnitude(drive - truncated(drive)), 0)


@inlined
def count_up(wiring: Wiring, state: State, job: Any, out: Outlet) -> Any:
    """For `countable` cells with nothing but an input current and a drop. Shorts take half the registers."""
    group = wiring.groups[job.group]
    grains, none = spread(group.grains), to_shorts(0)
    v = to_shorts(load(at(state.voltage, np.float32), out.cell) * grains)
    drive = to_shorts(load(at(state.drive, np.float32), out.cell) * grains)
    threshold, drop = to_shorts(group.threshold * group.grains), to_shorts(group.drop * group.grains)
    active = NONE
    for step in range(job.step, job.last_step):
        v = v + drive
        above = v > threshold
        v, spikes = v - where(above, drop, none), to_mask(above)
        active |= emit(out, step, spikes)
    _leave(state, group, out.cell, to_floats(v) * spread(1 / group.grains), False)
    return active


@inlined
def _spikes(term: Term, step: int) -> Any:
    prefetch(term.spikes, term.rows[step] + AHEAD)
    return load(term.spikes, term.rows[step])


@inlined
def _charged(x: Any, term: Term, step: int) -> Any:
    if term.steps >> np.uint64(step) & ONE:
        return x + spread(term.weight) * to_floats(_spikes(term, step))
    return x


@inlined
def _decayed(x: Any, factor: float, grain: float) -> Any:
    """With a grain, rounded toward zero. Floats hold the exact product only for 12 bits of x at a time."""
    if not grain:
        return x * spread(factor)
    high = truncated(x * spread(1 / (grain * DECAY_STEPS)))
    low = truncated((x - high * spread(grain * DECAY_STEPS)) * spread(factor / grain))
    return (high * spread(factor * DECAY_STEPS) + low) * spread(grain)


@inlined
def _rested(v: Any, decays: Any, steps: int, grain: float) -> Any:
    if not grain:
        return v * spread(decays[steps])
    for _ in range(steps if decays[1] < 1 else 0):
        v = _decayed(v, decays[1], grain)
    return v


@inlined
def _overflows(arriving: Any, i: Any, bias: Any) -> Any:
    return _beyond(arriving, ARRIVING_LIMIT) | _beyond(i, CURRENT_LIMIT) | _beyond(i + bias, CURRENT_LIMIT)


@inlined
def _beyond(x: Any, limit: int) -> Any:
    return to_bits(magnitude(x + spread(0.5)) > spread(limit))


@inlined
def _flushed(x: Any, group: Any) -> Any:
    """Decaying floats never reach zero by themselves, and a block can sleep only at zero."""
    return where(magnitude(x) > spread(0 if group.grain else group.threshold * 1e-7), x, spread(0))


@inlined
def _pause(wiring: Wiring, state: State, job: Any, cell: int, v: Any, i: Any, pending: bool) -> None:
    """As `_leave`, with a synaptic current."""
    group = wiring.groups[job.group]
    if job.last_step < wiring.window:  # in a loop, which will be back for the rest of the window
        store(at(state.voltage, np.float32), cell, v)
        state.awake[cell // LANES] = True
    else:
        i = _flushed(i, group)
        _leave(state, group, cell, v, pending or exceeds(magnitude(i), 0))
    store(at(state.current, np.float32), cell, i)


@inlined
def _leave(state: State, group: Any, cell: int, v: Any, pending: bool) -> None:
    """Store v, and whether the block would change without input."""
    if group.membrane_decay < 1:
        v = _flushed(v, group)
        pending |= exceeds(magnitude(v), 0)
    elif group.drop:
        pending |= exceeds(magnitude(v), 0) if group.floor > -np.inf else exceeds(v, group.threshold)
    store(at(state.voltage, np.float32), cell, v)
    at(state.awake, np.int8)[cell // LANES] = np.int8(pending)
