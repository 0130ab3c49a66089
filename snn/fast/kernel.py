"""The engine's main loop: threads take tasks, and each job updates those of its blocks that have work."""

from typing import Any

import numpy as np
from numba import njit

from .cells import Outlet, count_events, count_up, countable, emit, follow_events, step_through
from .lanes import (
    LANES,
    NONE,
    ONE,
    OPTIONS,
    add,
    at,
    exceeds,
    give_way,
    inlined,
    load,
    lowest_bit,
    magnitude,
    peek,
    pointer,
    to_bytes,
)
from .synapses import arrivals, deliver, find_rows, sum_pools, sum_taps, term, write_planes
from .tables import Chunk, Scratch, State, Wiring


@inlined
def _take_currents(wiring: Wiring, state: State, chunk: Chunk, job: Any, window: int) -> None:
    """Copy a job's share of the frame's input currents onto the padded grid."""
    group, drive = wiring.groups[job.group], at(state.drive, np.float32)
    height, width, pitch = group.height, group.width, group.pitch
    frame = (window - chunk.first_window) // wiring.frame_windows
    currents = pointer(chunk.inputs[job.group, 0], np.float32)
    first, last = job.block * LANES, job.last_block * LANES
    for channel in range(group.channels):
        for y in range(first // pitch, min(height, last // pitch + 1)):
            source = ((frame * group.channels + channel) * height + y) * width
            target = (group.block + channel * group.channel_blocks) * LANES + y * pitch
            for x in range(max(0, first - y * pitch), min(width, last - y * pitch)):
                drive[target + x] = currents[source + x]


@inlined
def _replay(chunk: Chunk, job: Any, entry: int, out: Outlet) -> Any:
    """Take a block's spikes from a tape instead of computing them."""
    addresses = chunk.inputs[job.group]
    active = steps = pointer(addresses[0], np.uint64)[entry]
    word, words = pointer(addresses[1], np.int64)[entry], pointer(addresses[2], np.uint64)
    while steps:
        emit(out, lowest_bit(steps), to_bytes(words[word]))
        steps &= steps - ONE
        word += 1
    return active


@inlined
def _update(
    wiring: Wiring, state: State, scratch: Scratch, chunk: Chunk, thread: int, job: Any, window: int
) -> None:
    group, length = wiring.groups[job.group], wiring.window
    now = chunk.history + (window - chunk.first_window) * length
    slot = window % len(state.active)
    actives, stirred = at(state.active[slot], np.uint64), at(state.stirred[slot], np.uint64)
    rows, awake = wiring.terms[group.term : group.term + group.terms], at(state.awake, np.int8)

    for n, row in enumerate(rows):
        find_rows(at(scratch.rows[n], np.int64), job, wiring.groups[row.pre], window * length - row.delay)
        watches = wiring.watches[row.watch : row.last_watch]
        arrivals(at(scratch.arriving[n], np.uint64), job, state.stirred, window, length, row.delay, watches)
    stale = at(scratch.arriving[-1], np.uint64)
    if group.planes:
        find_rows(at(scratch.rows[-1], np.int64), job, group, window * length)
        arrivals(stale, job, state.stirred, window, length, group.ring, (group.block,))
    if group.driven and not group.replayed:
        _take_currents(wiring, state, chunk, job, window)
    pooled = not group.event_driven and sum_pools(wiring, scratch, chunk, job, now)

    for place in range(job.last_block - job.block):
        steps = any_active = NONE
        for n, row in enumerate(rows):
            steps |= scratch.arriving[n, place]
            if scratch.arriving[n, place] and row.last_tap - row.tap > 1:
                sum_taps(wiring, state, scratch, row, n, job.block + place, scratch.arriving[n, place])
        for channel in range(group.channels):
            block = group.block + channel * group.channel_blocks + job.block + place
            cell, active = block * LANES, NONE
            counts = at(chunk.counts[thread, group.channel + channel, now:], np.int32)
            spikes = pointer(scratch.spikes.ctypes.data + np.uint64(channel * length * LANES), np.int8)
            fired = at(state.fired[slot, block], np.uint64)
            out = Outlet(cell, at(wiring.real, np.int8), counts, spikes, fired, group.kept != 0)
            if group.replayed:
                entry = (window - chunk.first_window) * group.channels * group.channel_blocks
                active = _replay(chunk, job, entry + block - group.block, out)
            elif group.event_driven:
                if steps or awake[block]:
                    first = term(wiring, state, scratch, group, 0, channel, job, place)
                    second = term(wiring, state, scratch, group, 1, channel, job, place)
                    if group.grains:
                        active = count_events(wiring, state, job, (first, second), out)
                    else:
                        active = follow_events(wiring, state, job, (first, second), out)
            elif (
                pooled
                or steps
                or awake[block]
                or group.biased
                or state.inbox_full[block]
                or exceeds(magnitude(load(at(state.drive, np.float32), cell)), 0)
            ):
                state.inbox_full[block] = False
                if group.grains and countable(state, group, cell):
                    active = count_up(wiring, state, job, out)
                else:
                    active = step_through(wiring, state, scratch, job, channel, place, out)
            actives[block] = active | actives[block] if job.step else active
            scratch.spiked[channel] = active
            any_active |= active
        if group.planes:
            block = group.block + job.block + place
            stirred[block] = any_active | stirred[block] if job.step else any_active
            if any_active | stale[place]:
                write_planes(wiring, state, scratch, group, job.block + place, any_active | stale[place])


@njit(cache=True, **OPTIONS)
def simulate(wiring: Wiring, state: State, scratch: Scratch, chunk: Chunk, thread: int) -> None:
    """Work through a chunk. Threads call this at once, each with its own scratch.

    Two threads share a run of a stage's tasks and take it from opposite ends. So each keeps to the part of
    the image that is in its cache, and none waits for a thread that has taken nothing.
    """
    done, threads, pairs = at(chunk.done, np.int64), len(chunk.counts), chunk.taken.shape[2]
    for window in range(chunk.windows):
        for n, stage in enumerate(wiring.stages):
            spins = 0
            while peek(done) < window * len(wiring.tasks) + stage.after:
                spins += 1
                if spins > 50_000:  # the thread that we wait for may have lost its core
                    give_way()
            finished, tasks = 0, stage.last_task - stage.task
            for helped in range(pairs):
                pair = (thread // 2 + helped) % pairs
                first, last = tasks * 2 * pair // threads, min(tasks, tasks * 2 * (pair + 1) // threads)
                taken = at(chunk.taken[window, n, pair], np.int64)
                while add(taken, 0, 1) < last - first:
                    task = last - 1 - add(taken, 2, 1) if thread % 2 else first + add(taken, 1, 1)
                    jobs = wiring.tasks[stage.task + task]
                    for job in wiring.jobs[jobs.job : jobs.last_job]:
                        if job.deliver:
                            deliver(wiring, state, job, chunk.first_window + window)
                        else:
                            _update(wiring, state, scratch, chunk, thread, job, chunk.first_window + window)
                    finished += 1
            add(done, 0, finished)
