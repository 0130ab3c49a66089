"""The engine's main loop: threads take tasks, and each job updates those of its blocks that have work."""

from pathlib import Path
from typing import Any

import numpy as np

from ..lanes import (
    LANES,
    NONE,
    OPTIONS,
    add,
    at,
    cached,
    give_way,
    inlined,
    peek,
    pointer,
    prefetch,
)
from .blocks import update_block, update_pair
from .rows import list_row, update_rows
from .synapses import arrivals, deliver, find_rows, sum_pools, sum_taps, write_planes
from .tables import CELLS, DELIVER, ROWS, Chunk, Scratch, State, Wiring


@inlined
def _take_currents(wiring: Wiring, state: State, chunk: Chunk, job: Any, window: int) -> None:
    """Copy a job's share of the frame's input currents onto the padded grid."""
    group, drive = wiring.groups[job.group], at(state.drive, np.float32)
    height, width, pitch = group.height, group.width, group.pitch
    frame = (window - chunk.first_window) // wiring.frame_windows
    currents = pointer(chunk.inputs[job.group, 0], np.float32)
    first, last = job.first * LANES, job.last * LANES
    for channel in range(group.channels):
        for y in range(first // pitch, min(height, last // pitch + 1)):
            source = ((frame * group.channels + channel) * height + y) * width
            target = (group.block + channel * group.channel_blocks) * LANES + y * pitch
            for x in range(max(0, first - y * pitch), min(width, last - y * pitch)):
                drive[target + x] = currents[source + x]


@inlined
def _update(
    wiring: Wiring, state: State, scratch: Scratch, chunk: Chunk, thread: int, job: Any, window: int, now: int
) -> None:
    group, length = wiring.groups[job.group], wiring.window
    slot = window % len(state.active)
    stirred = at(state.stirred[slot], np.uint64)
    rows = wiring.terms[group.term : group.term + group.terms]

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

    for place in range(job.last - job.first):
        block, stimulated = job.first + place, pooled
        for n, row in enumerate(rows):
            steps = scratch.arriving[n, place]
            if steps:
                stimulated = True
                if row.last_tap - row.tap > 1:
                    sum_taps(wiring, state, scratch, row, n, block, steps)
        paired, active = False, NONE
        if group.paired:
            paired, active = update_pair(wiring, state, scratch, chunk, thread, job, window, slot, now, place)
        for channel in range(group.channels):
            for lane in range(LANES, 2 * LANES, 16):
                prefetch(
                    at(state.voltage, np.float32),
                    (group.block + channel * group.channel_blocks + block) * LANES + lane,
                )
            scratch.spiked[channel] = (
                NONE
                if paired
                else update_block(
                    wiring, state, scratch, chunk, thread, job, window, slot, now, place, channel, stimulated
                )
            )
            active |= scratch.spiked[channel]
        if group.planes:
            stirred[group.block + block] = active | stirred[group.block + block] if job.step else active
            unwritten = stale[place] & ~active if paired else stale[place] | active
            if unwritten:
                write_planes(wiring, state, scratch, group, block, unwritten)


@inlined
def _do(
    wiring: Wiring, state: State, scratch: Scratch, chunk: Chunk, thread: int, job: Any, window: int
) -> None:
    now = chunk.history + (window - chunk.first_window) * wiring.window  # in `counts`
    if job.kind == CELLS:
        _update(wiring, state, scratch, chunk, thread, job, window, now)
    elif job.kind == ROWS:
        update_rows(wiring, state, scratch, chunk, thread, job, window, now)
    elif job.kind == DELIVER:
        deliver(wiring, state, job, window)
    else:
        for y in range(job.first, job.last):
            list_row(wiring, state, scratch, job, window, y)


@cached(*sorted(Path(__file__).parent.glob("*.py")), **OPTIONS)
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
                        _do(wiring, state, scratch, chunk, thread, job, chunk.first_window + window)
                    finished += 1
            add(done, 0, finished)
