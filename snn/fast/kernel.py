"""The engine's inner loops: a block of cells runs through a whole window of time while it is in registers."""

from typing import Any

import numpy as np
from numba import njit

from .lanes import (
    LANES,
    count_bits,
    give_way,
    increment,
    load,
    lowest_bit,
    magnitude,
    peek,
    pointer,
    spread,
    store,
    to_bits,
    to_bytes,
    to_floats,
    truncated_product,
    where,
)
from .tables import Chunk, Scratch, State, Wiring

ARRIVING_LIMIT, CURRENT_LIMIT = 2**21, 2**23  # Loihi's accumulators wrap beyond these
NONE, ONE = np.uint64(0), np.uint64(1)

# Nothing here allocates, so reference counting can go; it would cost more than a quiet block does.
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "_nrt": False}
_inlined: Any = njit(forceinline=True, no_cpython_wrapper=True, no_cfunc_wrapper=True, **_OPTIONS)


@_inlined
def _span(first: int, last: int) -> Any:
    return (~NONE >> np.uint64(64 - last + first)) << np.uint64(first)


@_inlined
def _at(array: np.ndarray, element: Any) -> Any:
    return pointer(array.ctypes.data, element)


@_inlined
def _arriving(out: np.ndarray, active: np.ndarray, window: int, length: int, delay: int, block: int) -> None:
    """Add the steps of this window in which the spikes of the blocks from `block` on arrive."""
    back, shift = delay // length, delay % length
    newer = _at(active[(window - back) % len(active), block:], np.uint64)
    older = _at(active[(window - back - 1) % len(active), block:], np.uint64)
    for n in range(len(out)):
        out[n] |= newer[n] << np.uint64(shift) | (older[n] >> ONE) >> np.uint64(length - shift - 1)


@_inlined
def _rows(out: np.ndarray, group: Any, first_step: int, job: Any) -> None:
    """Where in the raster a group's steps from `first_step` on are."""
    slot = (first_step + job.step) % group.ring
    for step in range(job.step, job.last_step):
        out[step] = group.raster + slot * group.raster_step
        slot = slot + 1 if slot + 1 < group.ring else 0


@_inlined
def _list_steps(out: np.ndarray, steps: Any) -> int:
    count = count_bits(steps)
    for n in range(count):
        out[n] = lowest_bit(steps)
        steps &= steps - ONE
    return count


@_inlined
def _sum_taps(
    wiring: Wiring, state: State, scratch: Scratch, term: Any, n: int, block: int, visits: int
) -> None:
    """Count a term's spikes for a block, in each step to visit. Four steps share a pass over the taps."""
    raster, taps = _at(state.raster, np.int8), _at(wiring.taps, np.int64)
    sums, rows = _at(scratch.sums[n], np.int8), _at(scratch.rows[n], np.int64)
    steps = _at(scratch.steps, np.int64)
    first, negative, last = term.tap, term.negative_tap, term.last_tap
    for visit in range(0, visits, 4):
        at_a, at_b = rows[steps[visit]] + block * LANES, rows[steps[visit + 1]] + block * LANES
        at_c, at_d = rows[steps[visit + 2]] + block * LANES, rows[steps[visit + 3]] + block * LANES
        a = b = c = d = to_bytes(NONE)
        for tap in range(first, negative):  # a spike is −1 in the raster
            a, b = a - load(raster, at_a + taps[tap]), b - load(raster, at_b + taps[tap])
            c, d = c - load(raster, at_c + taps[tap]), d - load(raster, at_d + taps[tap])
        for tap in range(negative, last):
            a, b = a + load(raster, at_a + taps[tap]), b + load(raster, at_b + taps[tap])
            c, d = c + load(raster, at_c + taps[tap]), d + load(raster, at_d + taps[tap])
        store(sums, visit * LANES, a)
        store(sums, (visit + 1) * LANES, b)
        store(sums, (visit + 2) * LANES, c)
        store(sums, (visit + 3) * LANES, d)


@_inlined
def _decayed(x: Any, factor: float, integer: bool) -> Any:
    """The one place where Loihi's arithmetic differs: it rounds toward zero."""
    return truncated_product(x, factor) if integer else x * spread(factor)


@_inlined
def _rested(v: Any, decays: Any, steps: int, integer: bool) -> Any:
    if not integer:
        return v * spread(decays[steps])
    for _ in range(steps if decays[1] < 1 else 0):
        v = truncated_product(v, decays[1])
    return v


@_inlined
def _beyond(x: Any, limit: int) -> Any:
    return to_bits(magnitude(x + spread(0.5)) > spread(limit))


@_inlined
def _flushed(x: Any, tiny: Any) -> Any:
    return where(magnitude(x) > tiny, x, spread(0))


@_inlined
def _integrate(
    wiring: Wiring,
    state: State,
    scratch: Scratch,
    job: Any,
    block: int,
    channel: int,
    terms: int,
    visits: int,
    counts: Any,
    fired: Any,
    event_driven: bool,
    steady: bool,
) -> Any:
    """The time step of circuit.py for one block. Returns the steps in which it fired.

    The last two arguments are constants, so each caller gets a loop without the features it rules out:
    an `event_driven` group has nothing but terms, and a `steady` one nothing but bias and input current.
    """
    group = wiring.groups[job.group]
    full = not (event_driven or steady)
    integer, cell, zero = not steady and group.integer != 0, block * LANES, spread(0)
    threshold, floor, drop, refractory = group.threshold, group.floor, group.drop, group.refractory
    membrane_decay, synapse_decay = group.membrane_decay, group.synapse_decay
    visible, kept, has_inbox = group.ring != 0, group.kept != 0, group.matrices != 0
    voltages, currents = _at(state.voltage, np.float32), _at(state.current, np.float32)
    waits, inbox = _at(state.refractory, np.float32), _at(state.inbox, np.float32)
    inbox_at = (group.inbox + block) * wiring.window
    raster, rows = _at(state.raster, np.int8), _at(scratch.rows[-1], np.int64)
    sums, sums_step = _at(scratch.sums, np.int8), scratch.sums.strides[0]
    steps, live = _at(scratch.steps, np.int64), _at(scratch.live, np.int64)
    weights = _at(wiring.weights[group.weight + channel * group.terms :], np.float32)
    pooled, decays = _at(scratch.pooled[channel], np.float32), _at(wiring.decays[job.group], np.float64)
    real, constant = _at(wiring.real, np.int8), _at(scratch.constant, np.float32)

    v, i, wait = load(voltages, cell), zero, zero
    if full:
        i, wait = load(currents, cell), load(waits, cell)
    active = overflowed = NONE
    previous = job.step - 1
    for visit in range(visits):
        step = steps[visit]
        if event_driven:
            v = _rested(v, decays, step - previous, integer)
            previous = step
            for n in range(terms):
                v = v + spread(weights[live[n]]) * to_floats(load(sums, live[n] * sums_step + visit * LANES))
        elif steady:
            v = v * spread(membrane_decay) + load(constant, 0)
        else:
            arriving = spread(pooled[step])
            for n in range(terms):
                spikes = to_floats(load(sums, live[n] * sums_step + visit * LANES))
                arriving = arriving + spread(weights[live[n]]) * spikes
            if has_inbox:
                arriving = arriving + load(inbox, (inbox_at + step) * LANES)
                store(inbox, (inbox_at + step) * LANES, zero)
            i = _decayed(i, synapse_decay, integer) + arriving
            total = i + load(constant, 0)
            if integer:
                overflowed |= _beyond(arriving, ARRIVING_LIMIT) | _beyond(i, CURRENT_LIMIT)
                overflowed |= _beyond(total, CURRENT_LIMIT)
            v = total if membrane_decay == 0 else _decayed(v, membrane_decay, integer) + total
            if refractory:
                v = where(wait > zero, zero, v)
                wait = where(v > spread(threshold), spread(refractory), wait - spread(1))
        v = where(v > spread(floor), v, spread(floor))
        above = v > spread(threshold)
        spikes = to_bytes(above) & load(real, cell)
        v = where(above, zero if event_driven else (v - spread(drop)) * spread(drop > 0), v)
        bits = to_bits(spikes)
        counts[step] += count_bits(bits)
        active |= np.uint64(bits != NONE) << np.uint64(step)
        if visible:
            store(raster, rows[step] + cell, spikes)
        if kept:
            fired[step] = bits

    if event_driven:
        v = _rested(v, decays, job.last_step - 1 - previous, integer)
    # Decaying floats never reach zero by themselves, and a block can sleep only at zero.
    tiny = spread(threshold * 1e-7)
    v = _flushed(v, tiny)
    store(voltages, cell, v)
    awake = to_bits(magnitude(v) > zero) if membrane_decay < 1 else to_bits(v > spread(threshold))
    if full:
        i = _flushed(i, tiny)
        store(currents, cell, i)
        store(waits, cell, where(wait > zero, wait, zero))
        awake |= to_bits(magnitude(i) > zero) | to_bits(wait > zero)
        if overflowed & to_bits(load(real, cell)):
            state.overflowed[job.group] = True
    state.awake[block] = awake != NONE
    return active


@_inlined
def _constant_input(
    wiring: Wiring, scratch: Scratch, chunk: Chunk, job: Any, window: int, block: int
) -> bool:
    """Gather a block's bias and input current, and tell whether there is any."""
    group, constant = wiring.groups[job.group], _at(scratch.constant, np.float32)
    total = load(_at(wiring.bias, np.float32), block * LANES)
    if group.driven:
        frame = (window - chunk.first_window) // wiring.frame_windows
        currents = pointer(chunk.inputs[job.group, 0] + np.uint64(4 * frame * group.cells), np.float32)
        cells = _at(wiring.cells[block * LANES :], np.int32)
        for lane in range(LANES):
            constant[lane] = currents[cells[lane]]
        total = total + load(constant, 0) * magnitude(
            to_floats(load(_at(wiring.real, np.int8), block * LANES))
        )
    store(constant, 0, total)
    return to_bits(magnitude(total) > spread(0)) != NONE


@_inlined
def _pool(wiring: Wiring, scratch: Scratch, chunk: Chunk, job: Any, now: int) -> bool:
    """Weight the channels' spike counts, and tell whether any arrive."""
    group = wiring.groups[job.group]
    for channel in range(group.channels):
        store(_at(scratch.pooled[channel], np.float32), 0, spread(0))
    spikes = 0
    for pool in wiring.pools[group.pool : group.pool + group.pools]:
        pooled, weight = _at(scratch.pooled[pool.post_channel], np.float32), np.float32(pool.weight)
        counts = _at(chunk.counts[0, pool.pre_channel, now - pool.delay :], np.int32)
        # Threads' counts are added before they are weighted, so rounding does not depend on who did what.
        for step in range(job.step, job.last_step):
            count = counts[step]
            for thread in range(1, len(chunk.counts)):
                count += counts[thread * (chunk.counts.strides[0] >> 2) + step]
            pooled[step] += weight * np.float32(count)
            spikes += count
    return spikes > 0


@_inlined
def _replay(
    wiring: Wiring, state: State, scratch: Scratch, chunk: Chunk, job: Any, window: int, block: int
) -> Any:
    """Take a block's spikes from a tape instead of computing them."""
    group, addresses = wiring.groups[job.group], chunk.inputs[job.group]
    entry = (window - chunk.first_window) * group.channels * group.channel_blocks + block - group.block
    active = pointer(addresses[0], np.uint64)[entry]
    first, words = pointer(addresses[1], np.int64)[entry], pointer(addresses[2], np.uint64)
    for n in range(_list_steps(scratch.steps, active)):
        step = scratch.steps[n]
        if group.ring:
            store(
                _at(state.raster, np.int8), scratch.rows[-1, step] + block * LANES, to_bytes(words[first + n])
            )
        if group.kept:
            state.fired[window % len(state.fired), block, step] = words[first + n]
    return active


@_inlined
def _update(
    wiring: Wiring, state: State, scratch: Scratch, chunk: Chunk, thread: int, job: Any, window: int
) -> None:
    group, length = wiring.groups[job.group], wiring.window
    span, blocks = _span(job.step, job.last_step), job.last_block - job.block
    now = chunk.history + (window - chunk.first_window) * length
    actives, fired = state.active[window % len(state.active)], state.fired[window % len(state.fired)]
    terms = wiring.terms[group.term : group.term + group.terms]
    for n, term in enumerate(terms):
        _rows(scratch.rows[n], wiring.groups[term.pre], window * length - term.delay, job)
        for place in range(blocks):
            scratch.arriving[n, place] = 0
        for watch in wiring.watches[term.watch : term.last_watch]:
            _arriving(
                scratch.arriving[n, :blocks], state.active, window, length, term.delay, watch + job.block
            )
    if group.ring:
        _rows(scratch.rows[-1], group, window * length, job)
        for channel in range(group.channels):
            for place in range(blocks):
                scratch.stale[channel, place] = 0
            first = group.block + channel * group.channel_blocks + job.block
            _arriving(scratch.stale[channel, :blocks], state.active, window, length, group.ring, first)
    pooled = not group.event_driven and _pool(wiring, scratch, chunk, job, now)

    for place in range(blocks):
        steps, live = NONE, 0
        for n in range(len(terms)):
            if scratch.arriving[n, place] & span:
                steps |= scratch.arriving[n, place] & span
                scratch.live[live] = n
                live += 1
        visited = steps if group.event_driven else span
        visits = _list_steps(scratch.steps, visited)
        for n in range(3):
            scratch.steps[visits + n] = job.step  # so that _sum_taps can run over
        for n in scratch.live[:live]:
            _sum_taps(wiring, state, scratch, terms[n], n, job.block + place, visits)

        for channel in range(group.channels):
            block = group.block + channel * group.channel_blocks + job.block + place
            counts = _at(chunk.counts[thread, group.channel + channel, now:], np.int32)
            busy = live > 0 or state.awake[block]
            if not (group.event_driven or group.replayed):
                busy |= _constant_input(wiring, scratch, chunk, job, window, block) | pooled
                busy |= state.inbox_full[block]
                state.inbox_full[block] = False
            work = (
                wiring,
                state,
                scratch,
                job,
                block,
                channel,
                live,
                visits,
                counts,
                _at(fired[block], np.uint64),
            )
            active = written = NONE
            if group.replayed:
                active = written = _replay(wiring, state, scratch, chunk, job, window, block)
            elif busy:
                written = visited
                if group.event_driven:
                    active = _integrate(*work, True, False)
                elif group.steady:
                    active = _integrate(*work, False, True)
                else:
                    active = _integrate(*work, False, False)
            actives[block] = active | actives[block] if job.step else active
            stale = scratch.stale[channel, place] & span & ~written if group.ring else NONE
            while stale:
                row = scratch.rows[-1, lowest_bit(stale)]
                store(_at(state.raster, np.int8), row + block * LANES, to_bytes(NONE))
                stale &= stale - ONE


@_inlined
def _deliver(wiring: Wiring, state: State, job: Any, window: int) -> None:
    """Send the spikes that reach a group through matrices to its inbox, synapse by synapse."""
    group, length = wiring.groups[job.group], wiring.window
    inbox, targets = _at(state.inbox, np.float32), _at(wiring.targets, np.int32)
    strengths, full = _at(wiring.strengths, np.float32), state.inbox_full
    for matrix in wiring.matrices[group.matrix : group.matrix + group.matrices]:
        pre = wiring.groups[matrix.pre]
        for step in range(job.step, job.last_step):
            sent, sent_step = divmod(window * length + step - matrix.delay, length)
            active, fired = state.active[sent % len(state.active)], state.fired[sent % len(state.fired)]
            for block in range(pre.block, pre.block + pre.channels * pre.channel_blocks):
                bits = fired[block, sent_step] if active[block] >> np.uint64(sent_step) & ONE else NONE
                while bits:
                    column = matrix.column + wiring.cells[block * LANES + lowest_bit(bits)]
                    for synapse in range(wiring.columns[column], wiring.columns[column + 1]):
                        target, lane = targets[synapse] >> 6, targets[synapse] & 63
                        inbox[((group.inbox + target) * length + step) * LANES + lane] += strengths[synapse]
                        full[target] = True
                    bits &= bits - ONE


@njit(cache=True, **_OPTIONS)
def simulate(wiring: Wiring, state: State, scratch: Scratch, chunk: Chunk, thread: int) -> None:
    """Take tasks until none is left. Any number of threads may call this at once, each with its own scratch."""
    taken, done, tasks = _at(chunk.taken, np.int64), _at(chunk.done, np.int64), len(wiring.tasks)
    ticket = increment(taken)
    while ticket < chunk.windows * tasks:
        window, task = ticket // tasks, wiring.tasks[ticket % tasks]
        spins = 0
        while peek(done) < window * tasks + task.after:
            spins += 1
            if spins > 50_000:  # the thread that we wait for may have lost its core
                give_way()
        for job in wiring.jobs[task.job : task.last_job]:
            if job.deliver:
                _deliver(wiring, state, job, chunk.first_window + window)
            else:
                _update(wiring, state, scratch, chunk, thread, job, chunk.first_window + window)
        increment(done)
        ticket = increment(taken)
