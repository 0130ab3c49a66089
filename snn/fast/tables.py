"""The flat tables through which the kernel sees a circuit and its state.

Cells lie in blocks of 64, and time in windows of up to 64 steps, so that one word tells which of a block's
cells fired in a step, or in which of a window's steps any did.
"""

from typing import NamedTuple

import numpy as np


def _record(integers: str, reals: str = "") -> np.dtype:
    return np.dtype([(name, "i8") for name in integers.split()] + [(name, "f8") for name in reals.split()])


GROUP = _record(  # a population
    "cells block channel_blocks "  # its size, its first block, and the blocks from one channel to the next
    "channel channels "  # its rows of `counts`
    "ring raster raster_step "  # cell c at step t is byte raster + (t % ring)·raster_step + c; ring 0: none
    "term terms weight pool pools matrix matrices inbox "  # its inputs: the first of each kind, and how many
    "refractory driven integer replayed "
    "kept "  # its spikes are written to `fired`
    "steady "  # no spikes reach it
    "event_driven",  # it can fire only in a step in which a term has spikes
    "threshold floor drop membrane_decay synapse_decay",
)
# Kernel taps whose weights are equal in size are counted as one term, in bytes, and weighted afterwards.
TERM = _record("pre delay tap negative_tap last_tap watch last_watch")
POOL = _record("pre_channel post_channel delay", "weight")
MATRIX = _record("pre delay column")
JOB = _record("group deliver block last_block step last_step")  # deliver matrices' spikes, or update cells
TASK = _record("job last_job after")  # jobs for one thread, once `after` tasks of the window are done


class Wiring(NamedTuple):
    window: int  # steps
    frame_windows: int
    groups: np.ndarray
    terms: np.ndarray
    taps: np.ndarray  # the cell that a tap reads for a channel's first cell
    watches: np.ndarray  # likewise, the blocks that a term's taps touch
    weights: np.ndarray  # for each group, [channel, term]
    pools: np.ndarray
    matrices: np.ndarray
    columns: np.ndarray  # matrices in compressed sparse column form
    targets: np.ndarray
    strengths: np.ndarray
    decays: np.ndarray  # [group, n]: what n steps leave of v
    bias: np.ndarray
    cells: np.ndarray  # a cell's number in its population
    real: np.ndarray  # −1 for a cell, 0 for padding
    jobs: np.ndarray
    tasks: np.ndarray


class State(NamedTuple):
    voltage: np.ndarray
    current: np.ndarray
    refractory: np.ndarray
    awake: np.ndarray  # a block changes even without input
    active: np.ndarray  # [window % n, block]: the steps in which it fired
    fired: np.ndarray  # [window % n, block, step]: the cells that fired, valid where `active` says so
    raster: np.ndarray  # recent spikes a byte each, for kernels to read at any offset
    inbox: np.ndarray  # [block, step, cell]: what matrices have delivered
    inbox_full: np.ndarray  # by block
    overflowed: np.ndarray  # by group


class Scratch(NamedTuple):
    """A thread's own."""

    sums: np.ndarray  # [term, nth step, cell]
    live: np.ndarray  # the terms that have spikes
    rows: np.ndarray  # [term, step]: where in the raster its spikes are; last, where the group's own go
    arriving: np.ndarray  # [term, block]: the steps in which it has spikes
    stale: np.ndarray  # [channel, block]: the steps whose place in the raster still holds old spikes
    steps: np.ndarray  # those to visit
    pooled: np.ndarray  # [channel, step]
    constant: np.ndarray  # a block's bias and input current


class Chunk(NamedTuple):
    """One call's input and output."""

    first_window: int
    windows: int
    inputs: np.ndarray  # [group]: the addresses of its currents, or of its tape's three arrays
    counts: np.ndarray  # [thread, channel, step], after `history` steps of the previous chunk
    history: int
    taken: np.ndarray  # tasks
    done: np.ndarray
