"""The flat tables through which the kernel sees a circuit and its state.

Cells lie in blocks of 64, and time in windows of up to 64 steps, so that one word tells which of a block's
cells fired in a step, or in which of a window's steps any did.
"""

from typing import Any, NamedTuple

import numpy as np

Records = Any  # an array of one of the types below, whose fields Numba reads as attributes


def _record(integers: str, reals: str = "") -> np.dtype:
    return np.dtype([(name, "i8") for name in integers.split()] + [(name, "f8") for name in reals.split()])


GROUP = _record(  # a population
    "height width pitch "
    "depth sheets span "  # see layout.Grid; the last is the places in a row of a sheet
    "block blocks channel_blocks "  # its first block, how many it has, and those from one sheet to the next
    "row listed "  # where its rows begin in `starts`, and their spikes in `listed`
    "channel channels "  # its rows of `counts`
    "ring raster raster_step "  # its planes at step t begin at byte raster + (t % ring)·raster_step
    "plane planes "
    "term terms weight pool pools matrix matrices stamp stamps "  # inputs: each kind's first, and how many
    "inbox refractory driven biased on_chip replayed "
    "kept "  # its spikes are written to `fired`
    "event_driven "  # it can fire only in a step in which a term has spikes
    "pooling "  # its floats keep nothing but a synaptic current, which no term feeds
    "summing "  # its floats never leak or wait, and a spike takes them to 0
    "balanced "  # its two terms are a tap each, of whole mV: the first excites and the second inhibits
    "paired sum difference "  # it has two channels, and no planes but these; where they begin, or −1
    "pair_grains "  # as `grains`, for two channels in bytes
    "grains",  # the parts of a mV in which shorts can hold v exactly, or 0
    "threshold floor drop grain membrane_decay synapse_decay "
    "autapse",  # the weight with which a cell's spike reaches itself in the next step
)
# Kernels read planes of bytes: one channel's spikes, plus `sign` times another's. ON and OFF are
# then added or subtracted once, and not by every tap.
PLANE = _record("channel other sign")
# Kernel taps whose weights are equal in size are counted as one term, in bytes, and weighted afterwards.
TERM = _record("pre delay tap negative_tap last_tap watch last_watch")
POOL = _record("pre_channel post_channel delay", "weight")
MATRIX = _record("pre delay column")
STAMP = _record("pre delay stride down aim run length")  # a kernel's row, which reads row y·stride + down
JOB = _record("group kind first last step last_step")
# Jobs update blocks, update stacked rows, list other rows' spikes, or deliver matrices' spikes.
CELLS, ROWS, LIST, DELIVER = range(4)
TASK = _record("job last_job")  # jobs for one thread
STAGE = _record("task last_task after")  # tasks that can run at once, when `after` of the window's are done


class Wiring(NamedTuple):
    window: int  # steps
    frame_windows: int
    groups: Records
    planes: Records
    terms: Records
    taps: np.ndarray  # the byte of a step's planes that a tap reads for a channel's first cell
    watches: np.ndarray  # likewise, the blocks that a term's taps touch
    weights: np.ndarray  # for each group, [channel, term]
    pools: Records
    matrices: Records
    columns: np.ndarray  # matrices in compressed sparse column form
    targets: np.ndarray
    strengths: np.ndarray
    stamps: Records
    aims: np.ndarray  # see stamps.Stamps
    runs: np.ndarray
    decays: np.ndarray  # [group, n]: what n steps leave of v
    bias: np.ndarray
    cells: np.ndarray  # a cell's number in its population
    real: np.ndarray  # −1 for a cell, 0 for padding
    channels: np.ndarray  # a cell's channel
    jobs: Records
    tasks: Records
    stages: Records


class State(NamedTuple):
    voltage: np.ndarray
    current: np.ndarray
    refractory: np.ndarray
    echo: np.ndarray  # what its autapse brings a cell in the next step
    drive: np.ndarray  # the frame's input currents
    awake: np.ndarray  # a block changes even without input
    active: np.ndarray  # [window % n, block]: the steps in which it fired
    stirred: np.ndarray  # the same for all channels together, at the first one's blocks
    fired: np.ndarray  # [window % n, block, step]: the cells that fired, valid where `active` says so
    raster: np.ndarray  # the planes of recent steps, for kernels to read at any offset
    inbox: np.ndarray  # [block, step, cell]: what matrices have delivered
    inbox_full: np.ndarray  # by block
    listed: np.ndarray  # [window % n, spike]: for stamps; see rows.py
    starts: np.ndarray  # [window % n, row, step]: where among its row's spikes a step's begin
    overflowed: np.ndarray  # by group


class Scratch(NamedTuple):
    """A thread's own."""

    rows: np.ndarray  # [term, step]: where in the raster its spikes are; last, where the group's own go
    arriving: (
        np.ndarray
    )  # [term, block]: the steps in which it has spikes; last, those the raster still holds
    sums: np.ndarray  # [term, step, cell]: its taps added up, for the block in hand
    sum_rows: np.ndarray  # [step]: where in `sums`
    spikes: np.ndarray  # [channel, step, cell]: the block in hand's own; then a row of zeros
    spiked: np.ndarray  # [channel]: the steps in which they are valid
    steps: np.ndarray  # a list of them
    pooled: np.ndarray  # [channel, step]; then a row of zeros
    inbox: np.ndarray  # [step, place]: what stamps have brought the row in hand
    pieces: np.ndarray  # of the row that is being listed: four numbers for each block that fired


class Chunk(NamedTuple):
    """One call's input and output."""

    first_window: int
    windows: int
    inputs: np.ndarray  # [group]: the addresses of its currents, or of its tape's three arrays
    counts: np.ndarray  # [thread, channel, step], after `history` steps of the previous chunk
    history: int
    taken: (
        np.ndarray
    )  # [window, stage, pair of threads]: tasks taken in all, from the front and from the back
    done: np.ndarray  # tasks
