"""For a block of cells: whether it has work, and the quickest loop that does it."""

from typing import Any

import numpy as np

from ..lanes import (
    LANES,
    NONE,
    ONE,
    at,
    count_bits,
    exceeds,
    inlined,
    load,
    lowest_bit,
    magnitude,
    pointer,
    to_mask,
)
from .cells import Inbox, Outlet, count_up, countable, emit, follow_events, step_through
from .pairs import Pair, drive_pair, emit_pair, oppose_pair
from .synapses import term
from .tables import Chunk, Scratch, State, Wiring


@inlined
def _taped(chunk: Chunk, job: Any, group: Any, window: int, block: int) -> tuple:
    """From a tape: the steps in which a block fired, and a pointer to its words."""
    addresses = chunk.inputs[job.group]
    entry = (window - chunk.first_window) * group.blocks + block - group.block
    words = addresses[2] + np.uint64(8 * pointer(addresses[1], np.int64)[entry])
    return pointer(addresses[0], np.uint64)[entry], pointer(words, np.uint64)


@inlined
def _word(taped: tuple, step: int) -> Any:
    steps, words = taped
    bit = ONE << np.uint64(step)
    return to_mask(words[count_bits(steps & bit - ONE)] if steps & bit else NONE)


@inlined
def replay_block(chunk: Chunk, job: Any, group: Any, window: int, block: int, out: Outlet) -> Any:
    tape, active = _taped(chunk, job, group, window, block), NONE
    steps = tape[0]
    while steps:
        active |= emit(out, lowest_bit(steps), _word(tape, lowest_bit(steps)))
        steps &= steps - ONE
    return active


@inlined
def update_pair(
    wiring: Wiring,
    state: State,
    scratch: Scratch,
    chunk: Chunk,
    thread: int,
    job: Any,
    window: int,
    slot: int,
    now: int,
    place: int,
) -> tuple[bool, Any]:
    """Both channels at once, if they allow it. Returns whether they did, and when they fired."""
    group = wiring.groups[job.group]
    on, offset = group.block + job.first + place, (job.first + place) * LANES
    off = on + group.channel_blocks
    pair = Pair(
        on * LANES,
        off * LANES,
        at(chunk.counts[thread, group.channel, now:], np.int32),
        at(chunk.counts[thread, group.channel + 1, now:], np.int32),
        at(state.fired[slot, on], np.uint64),
        at(state.fired[slot, off], np.uint64),
        group.kept != 0,
        at(state.raster, np.int8),
        at(scratch.rows[-1], np.int64),
        group.sum + offset if group.sum >= 0 else -1,
        group.difference + offset if group.difference >= 0 else -1,
    )
    active = NONE
    if group.replayed:
        on_tape, off_tape = _taped(chunk, job, group, window, on), _taped(chunk, job, group, window, off)
        steps = on_tape[0] | off_tape[0]
        while steps:
            step = lowest_bit(steps)
            steps &= steps - ONE
            active |= emit_pair(pair, step, _word(on_tape, step), _word(off_tape, step))
    elif not group.pair_grains:
        return False, NONE
    elif group.event_driven:
        first = term(wiring, state, scratch, group, 0, 0, job, place)
        second = term(wiring, state, scratch, group, 1, 0, job, place)
        if first.steps | second.steps:
            active = oppose_pair(wiring, state, job, (first, second), pair)
    elif state.awake[on] or state.awake[off]:
        return False, NONE
    elif _driven(state, pair.on) or _driven(state, pair.off):
        if not (countable(state, group, pair.on, 1) and countable(state, group, pair.off, 1)):
            return False, NONE
        active = drive_pair(wiring, state, job, pair)
    for block in (on, off):
        state.active[slot, block] = active | state.active[slot, block] if job.step else active
    return True, active


@inlined
def _driven(state: State, cell: int) -> bool:
    return exceeds(magnitude(load(at(state.drive, np.float32), cell)), 0)


@inlined
def update_block(
    wiring: Wiring,
    state: State,
    scratch: Scratch,
    chunk: Chunk,
    thread: int,
    job: Any,
    window: int,
    slot: int,
    now: int,
    place: int,
    channel: int,
    stimulated: bool,
) -> Any:
    """One channel, by the quickest loop that suits it. Returns the steps in which it fired."""
    group = wiring.groups[job.group]
    block = group.block + channel * group.channel_blocks + job.first + place
    cell, active, busy = block * LANES, NONE, stimulated or state.awake[block]
    out = Outlet(
        cell,
        at(wiring.real, np.int8),
        at(chunk.counts[thread, group.channel + channel, now:], np.int32),
        pointer(scratch.spikes.ctypes.data + np.uint64(channel * wiring.window * LANES), np.int8),
        at(state.fired[slot, block], np.uint64),
        group.kept != 0,
    )
    if group.replayed:
        active = replay_block(chunk, job, group, window, block, out)
    elif group.event_driven:
        if busy:
            first = term(wiring, state, scratch, group, 0, channel, job, place)
            second = term(wiring, state, scratch, group, 1, channel, job, place)
            if group.balanced:
                active = follow_events(wiring, state, job, (first, second), out, True)
            else:
                active = follow_events(wiring, state, job, (first, second), out, False)
    elif busy or group.biased or state.inbox_full[block] or _driven(state, cell):
        state.inbox_full[block] = False
        start = (group.inbox + block) * LANES * wiring.window
        inbox = Inbox(at(state.inbox, np.float32), start, LANES if group.matrices else 0)
        if group.grains and countable(state, group, cell, group.grains):
            active = count_up(wiring, state, job, out)
        elif group.pooling:
            active = step_through(wiring, state, scratch, job, channel, place, inbox, out, True)
        else:
            active = step_through(wiring, state, scratch, job, channel, place, inbox, out, False)
    state.active[slot, block] = active | state.active[slot, block] if job.step else active
    return active
