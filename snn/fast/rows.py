"""Stacked populations, a row at a time: each spike that reaches the row stamps a run of a kernel's weights.

A source's spikes are listed once, by row and in order of step, as step << STEP_SHIFT | column. The loops over
them then have no branch that is hard to predict.
"""

from typing import Any

import numpy as np

from ..lanes import LANES, NONE, ONE, RUN, add_run, apart, at, count_bits, inlined, lowest_bit
from .blocks import replay_block
from .cells import Inbox, Outlet, step_through, sum_up
from .synapses import sum_pools
from .tables import Chunk, Scratch, State, Wiring

STEP_SHIFT = 26
UNROLLED = 4  # spikes that are listed from a word before looking whether it has so many


@inlined
def _list_of(wiring: Wiring, state: State, group: Any, window: int, y: int) -> tuple:
    """Pointers to a row's spikes, and to where each step's begin among them."""
    slot = window % len(state.listed)
    first = group.listed + y * (group.sheets * group.span * wiring.window + UNROLLED)
    return at(state.listed[slot, first:], np.uint32), at(state.starts[slot, group.row + y], np.int64)


@inlined
def list_row(wiring: Wiring, state: State, scratch: Scratch, job: Any, window: int, y: int) -> None:
    group, slot, length = wiring.groups[job.group], window % len(state.active), wiring.window
    pieces, count = at(scratch.pieces, np.int64), 0
    for sheet in range(group.sheets):
        first = (group.block + sheet * group.channel_blocks) * LANES + y * group.pitch
        last = first + group.span
        for block in range(first // LANES, (last - 1) // LANES + 1):
            if state.active[slot, block]:
                low, high = max(first - block * LANES, 0), min(last - block * LANES, LANES)
                pieces[count], pieces[count + 1] = block * length, np.int64(state.active[slot, block])
                pieces[count + 2] = np.int64(~NONE >> np.uint64(LANES - high + low) << np.uint64(low))
                pieces[count + 3] = sheet * group.span + block * LANES - first
                count += 4
    spikes, starts = _list_of(wiring, state, group, window, y)
    fired, end = at(state.fired[slot], np.uint64), starts[job.step]
    for step in range(job.step, job.last_step):
        for n in range(0, count, 4):
            bits = fired[pieces[n] + step] & np.uint64(pieces[n + 2] & -(pieces[n + 1] >> step & 1))
            entry, place = (step << STEP_SHIFT) + pieces[n + 3], end
            end += count_bits(bits)
            while True:
                for ahead in range(UNROLLED):
                    spikes[place + ahead] = entry + lowest_bit(bits)
                    bits &= bits - ONE
                place += UNROLLED
                if not bits:
                    break
        starts[step + 1] = end


@inlined
def _count(
    wiring: Wiring, state: State, chunk: Chunk, thread: int, job: Any, window: int, now: int, y: int
) -> None:
    group = wiring.groups[job.group]
    spikes, starts = _list_of(wiring, state, group, window, y)
    counts, steps = at(chunk.counts[thread, group.channel, now:], np.int32), chunk.counts.shape[2]
    channels = at(wiring.channels[group.block * LANES :], np.int32)
    for n in range(starts[job.step], starts[job.last_step]):
        step, column = _parts(spikes[n])
        counts[channels[column] * steps + step] += 1


@inlined
def _parts(spike: Any) -> tuple[Any, Any]:
    return np.int64(spike) >> STEP_SHIFT, np.int64(spike) & (1 << STEP_SHIFT) - 1


@inlined
def _press(inbox: Inbox, spikes: Any, first: int, last: int, aims: Any, weights: Any, length: int) -> None:
    for n in range(first, last):
        step, column = _parts(spikes[n])
        target, source = inbox.first + step * inbox.pitch + aims[2 * column], aims[2 * column + 1]
        for lane in range(0, length, RUN):
            add_run(inbox.sums, target + lane, weights, source + lane)


@inlined
def _stamp(wiring: Wiring, state: State, job: Any, window: int, y: int, inbox: Inbox) -> bool:
    """Add the spikes that reach a row to its inbox, and tell whether there are any."""
    group, length, stimulated = wiring.groups[job.group], wiring.window, False
    for stamp in wiring.stamps[group.stamp : group.stamp + group.stamps]:
        pre, row = wiring.groups[stamp.pre], y * stamp.stride + stamp.down
        if not 0 <= row < pre.height:
            continue
        aims, weights = at(wiring.aims[stamp.aim :], np.int32), at(wiring.runs[stamp.run :], np.float32)
        back, shift = divmod(stamp.delay, length)
        for older in range(2):
            later = shift - older * length
            first, last = max(job.step - later, 0), min(job.last_step - later, length)
            if first >= last:
                continue
            spikes, starts = _list_of(wiring, state, pre, window - back - older, row)
            first, last, delayed = (
                starts[first],
                starts[last],
                Inbox(inbox.sums, later * inbox.pitch, inbox.pitch),
            )
            stimulated |= last > first
            if stamp.length == RUN:  # a constant length spares short runs a loop
                _press(delayed, spikes, first, last, aims, weights, RUN)
            elif stamp.length == 2 * RUN:
                _press(delayed, spikes, first, last, aims, weights, 2 * RUN)
            else:
                _press(delayed, spikes, first, last, aims, weights, stamp.length)
    return stimulated


@inlined
def _add_pools(scratch: Scratch, group: Any, job: Any, inbox: Inbox) -> None:
    for step in range(job.step, job.last_step):
        for x in range(group.width):
            for channel in range(group.channels):
                inbox.sums[step * inbox.pitch + x * group.depth + channel] += scratch.pooled[channel, step]


@apart
def update_rows(
    wiring: Wiring, state: State, scratch: Scratch, chunk: Chunk, thread: int, job: Any, window: int, now: int
) -> None:
    group, slot = wiring.groups[job.group], window % len(state.active)
    sums, pitch = at(scratch.inbox, np.float32), group.pitch + 2 * RUN  # odd in cache lines
    pooled = group.pools > 0 and sum_pools(wiring, scratch, chunk, job, now)
    for y in range(job.first, job.last):
        stimulated = _stamp(wiring, state, job, window, y, Inbox(sums, 0, pitch)) or pooled
        if pooled:
            _add_pools(scratch, group, job, Inbox(sums, 0, pitch))
        for lane in range(0, group.pitch, LANES):
            cell = group.block * LANES + y * group.pitch + lane
            block, inbox, active = cell // LANES, Inbox(sums, lane, pitch), NONE
            real, unread = at(wiring.real, np.int8), at(scratch.steps, np.int32)
            fired = at(state.fired[slot, block], np.uint64)
            out = Outlet(cell, real, unread, at(scratch.spikes, np.int8), fired, True)
            if group.replayed:
                active = replay_block(chunk, job, group, window, block, out)
            elif stimulated or group.biased or state.awake[block]:
                if not group.summing:
                    active = step_through(wiring, state, scratch, job, -1, 0, inbox, out, False)
                elif group.on_chip:
                    active = sum_up(wiring, state, job, inbox, out, True, True)
                elif group.synapse_decay or group.biased:
                    active = sum_up(wiring, state, job, inbox, out, True, False)
                else:
                    active = sum_up(wiring, state, job, inbox, out, False, False)
            state.active[slot, block] = active | state.active[slot, block] if job.step else active
        for step in range(job.step, job.last_step):  # what spilt over the end of the row
            for lane in range(RUN):
                sums[step * pitch + group.pitch + lane] = 0
        list_row(wiring, state, scratch, job, window, y)
        _count(wiring, state, chunk, thread, job, window, now, y)
