"""A population's spikes in the engine's packed form, to list them or to play them back."""

from typing import NamedTuple

import numpy as np

from ..lanes import LANES, cached, lowest_bit
from ..simulator import Spikes


class Tape(NamedTuple):
    active: np.ndarray  # [window, block]: the steps in which it fired
    first: np.ndarray  # [window, block]: where its words begin
    words: np.ndarray  # for each of those steps, the cells that fired

    @classmethod
    def of(cls, active: np.ndarray, words: np.ndarray) -> "Tape":
        lengths = np.bitwise_count(active).astype(np.int64)
        return cls(active, lengths.cumsum().reshape(active.shape) - lengths, words)

    def spikes(self, cells: np.ndarray, first_step: int, window: int) -> Spikes:
        """`cells` gives the number of the cell at each of the population's places."""
        count = int(np.bitwise_count(self.words).sum())
        spikes = Spikes(np.empty(count, np.int64), np.empty(count, np.int32))
        _unpack(self.active, self.first.copy(), self.words, cells, first_step, window, *spikes)
        keys = spikes.steps << 32 | spikes.cells
        if (keys[1:] < keys[:-1]).any():  # stacked cells do not lie in the order of their numbers
            spikes.cells[:] = np.sort(keys) & 2**32 - 1
        return spikes


@cached(nogil=True)
def _unpack(
    active: np.ndarray,
    upcoming: np.ndarray,
    words: np.ndarray,
    numbers: np.ndarray,
    first_step: int,
    length: int,
    steps: np.ndarray,
    cells: np.ndarray,
) -> None:
    spike, one = 0, np.uint64(1)
    for window in range(len(active)):
        for step in range(length):
            for block in range(active.shape[1]):
                if active[window, block] >> np.uint64(step) & one:
                    bits = words[upcoming[window, block]]
                    upcoming[window, block] += 1
                    while bits:
                        steps[spike] = first_step + window * length + step
                        cells[spike] = numbers[block * LANES + lowest_bit(bits)]
                        spike += 1
                        bits &= bits - one
