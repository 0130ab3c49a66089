"""How spikes reach a block of cells: through kernels' taps, pools and matrices."""

from typing import Any, NamedTuple

import numpy as np

from ..lanes import (
    LANES,
    NONE,
    ONE,
    at,
    count_bits,
    inlined,
    load,
    lowest_bit,
    pointer,
    prefetch,
    spread,
    store,
    to_bytes,
)
from .tables import Chunk, Scratch, State, Wiring

AHEAD = 2 * LANES  # a block's steps lie far apart in the raster, so the processor cannot guess what is next


class Term(NamedTuple):
    """In each of `steps`, cells get `weight` times the bytes at spikes + rows[step]."""

    steps: Any
    weight: Any
    spikes: Any
    rows: Any


@inlined
def arrivals(
    out: Any, job: Any, active: np.ndarray, window: int, length: int, delay: int, blocks: Any
) -> None:
    """For each of a job's blocks, the steps in which spikes arrive from those at the offsets `blocks`."""
    back, shift = divmod(delay, length)
    newer = at(active[(window - back) % len(active), job.first :], np.uint64)
    older = at(active[(window - back - 1) % len(active), job.first :], np.uint64)
    for place in range(job.last - job.first):
        recent = earlier = NONE
        for block in blocks:
            recent |= newer[block + place]
            earlier |= older[block + place]
        out[place] = _arriving(job, recent, earlier, shift, length)


@inlined
def _arriving(job: Any, recent: Any, earlier: Any, shift: int, length: int) -> Any:
    """Which of a job's steps come `shift` after the steps in these two windows."""
    span = (~NONE >> np.uint64(64 - job.last_step + job.step)) << np.uint64(job.step)
    return (recent << np.uint64(shift) | (earlier >> ONE) >> np.uint64(length - shift - 1)) & span


@inlined
def find_rows(out: Any, job: Any, group: Any, first_step: int) -> None:
    """Where in the raster a group's steps from `first_step` on are."""
    ring, row, size = group.ring, group.raster, group.raster_step
    wrap = ring - (first_step + job.step) % ring + job.step
    for step in range(job.step, job.last_step):
        out[step] = row + (step - wrap + ring * (step < wrap)) * size


@inlined
def sum_taps(
    wiring: Wiring, state: State, scratch: Scratch, row: Any, n: int, block: int, steps: Any
) -> None:
    """Count the spikes of a group's nth term for a block."""
    raster, taps = at(state.raster, np.int8), at(wiring.taps, np.int64)
    sums, rows = at(scratch.sums[n * wiring.window * LANES :], np.int8), at(scratch.rows[n], np.int64)
    first, negative, last, cell = row.tap, row.negative_tap, row.last_tap, block * LANES
    listed, count = at(scratch.steps, np.int64), count_bits(steps)
    for visit in range(count + 3):  # four steps share a pass over the taps, so the last is repeated
        listed[visit] = lowest_bit(steps)
        steps = steps & steps - ONE if visit + 1 < count else steps
    for visit in range(0, count, 4):
        at_a, at_b = rows[listed[visit]] + cell, rows[listed[visit + 1]] + cell
        at_c, at_d = rows[listed[visit + 2]] + cell, rows[listed[visit + 3]] + cell
        for ahead in (at_a, at_b, at_c, at_d):
            prefetch(raster, ahead + taps[last - 1] + AHEAD)
        a = b = c = d = to_bytes(0)
        for tap in range(first, negative):
            a, b = a + load(raster, at_a + taps[tap]), b + load(raster, at_b + taps[tap])
            c, d = c + load(raster, at_c + taps[tap]), d + load(raster, at_d + taps[tap])
        for tap in range(negative, last):
            a, b = a - load(raster, at_a + taps[tap]), b - load(raster, at_b + taps[tap])
            c, d = c - load(raster, at_c + taps[tap]), d - load(raster, at_d + taps[tap])
        store(sums, listed[visit] * LANES, a)
        store(sums, listed[visit + 1] * LANES, b)
        store(sums, listed[visit + 2] * LANES, c)
        store(sums, listed[visit + 3] * LANES, d)


@inlined
def term(
    wiring: Wiring, state: State, scratch: Scratch, group: Any, n: int, channel: int, job: Any, place: int
) -> Term:
    """A group's nth term for a block. One with a single tap is read where it lies in the raster."""
    if n >= group.terms:
        return Term(NONE, np.float32(0), at(scratch.sums, np.int8), at(scratch.sum_rows, np.int64))
    row, steps = wiring.terms[group.term + n], scratch.arriving[n, place]
    weight = wiring.weights[group.weight + channel * group.terms + n]
    if row.last_tap - row.tap > 1:
        sums = scratch.sums.ctypes.data + np.uint64(n * wiring.window * LANES)
        return Term(steps, weight, pointer(sums, np.int8), at(scratch.sum_rows, np.int64))
    cell = state.raster.ctypes.data + np.uint64(wiring.taps[row.tap] + (job.first + place) * LANES)
    return Term(steps, weight, pointer(cell, np.int8), at(scratch.rows[n], np.int64))


@inlined
def write_planes(wiring: Wiring, state: State, scratch: Scratch, group: Any, block: int, steps: Any) -> None:
    """Put the spikes of the block in hand where kernels read them."""
    raster, rows = at(state.raster, np.int8), at(scratch.rows[-1], np.int64)
    spikes, window, silence = at(scratch.spikes, np.int8), wiring.window, len(scratch.spikes) - LANES
    for n in range(group.planes):
        plane, cell, left = wiring.planes[group.plane + n], (n * group.channel_blocks + block) * LANES, steps
        first, first_steps = plane.channel * window * LANES, scratch.spiked[plane.channel]
        other, other_steps = plane.other * window * LANES, scratch.spiked[plane.other] if plane.sign else NONE
        flip = to_bytes(-1 if plane.sign < 0 else 0)
        while left:
            step = lowest_bit(left)
            left &= left - ONE
            a = load(spikes, first + step * LANES if first_steps >> np.uint64(step) & ONE else silence)
            b = load(spikes, other + step * LANES if other_steps >> np.uint64(step) & ONE else silence)
            store(raster, rows[step] + cell, flip - (b ^ flip) - a)  # a spike is −1 in a mask
            prefetch(raster, rows[step] + cell + AHEAD)


@inlined
def sum_pools(wiring: Wiring, scratch: Scratch, chunk: Chunk, job: Any, now: int) -> bool:
    """Weight the channels' spike counts, and tell whether any arrive."""
    group, first, last = wiring.groups[job.group], job.step, job.last_step
    for channel in range(group.channels):
        store(at(scratch.pooled[channel], np.float32), 0, spread(0))
    spikes, total = 0, at(scratch.steps, np.int32)
    for pool in wiring.pools[group.pool : group.pool + group.pools]:
        # Threads' counts are added before they are weighted, so rounding does not depend on who did what.
        for thread in range(len(chunk.counts)):
            counts = at(chunk.counts[thread, pool.pre_channel, now - pool.delay :], np.int32)
            for step in range(first, last):
                total[step] = counts[step] + total[step] * (thread > 0)
        pooled, weight = at(scratch.pooled[pool.post_channel], np.float32), np.float32(pool.weight)
        for step in range(first, last):
            pooled[step] += weight * np.float32(total[step])
            spikes |= total[step]
    return spikes > 0


@inlined
def deliver(wiring: Wiring, state: State, job: Any, window: int) -> None:
    """Send the spikes that reach a group through matrices to its inbox, synapse by synapse."""
    group, length = wiring.groups[job.group], wiring.window
    inbox, targets = at(state.inbox, np.float32), at(wiring.targets, np.int32)
    strengths, full = at(wiring.strengths, np.float32), state.inbox_full
    for matrix in wiring.matrices[group.matrix : group.matrix + group.matrices]:
        pre = wiring.groups[matrix.pre]
        back, shift = divmod(matrix.delay, length)
        newer, older = (window - back) % len(state.active), (window - back - 1) % len(state.active)
        for block in range(pre.block, pre.block + pre.blocks):
            steps = _arriving(job, state.active[newer, block], state.active[older, block], shift, length)
            while steps:
                step = lowest_bit(steps)
                steps &= steps - ONE
                bits = state.fired[newer if step >= shift else older, block, (step - shift) % length]
                while bits:
                    column = matrix.column + wiring.cells[block * LANES + lowest_bit(bits)]
                    for synapse in range(wiring.columns[column], wiring.columns[column + 1]):
                        target, lane = targets[synapse] >> 6, targets[synapse] & 63
                        inbox[((group.inbox + target) * length + step) * LANES + lane] += strengths[synapse]
                        full[target] = True
                    bits &= bits - ONE
