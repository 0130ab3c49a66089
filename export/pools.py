"""A pool in two stages, so that it takes memory for its cells and not for every pair of them."""

from typing import NamedTuple, Self

import numpy as np

from ..snn.circuit import Circuit, Projection


class Stages(NamedTuple):
    channels: np.ndarray  # for each source cell, the count that its spikes add to
    weights: np.ndarray  # [target cell, count]

    @classmethod
    def of(cls, circuit: Circuit, pool: Projection) -> Self:
        pre, post = circuit[pool.pre], circuit[pool.post]
        weights = np.asarray(pool.synapses.weights, float).repeat(post.size // post.shape[0], axis=0)
        return cls(np.arange(pre.shape[0]).repeat(pre.size // pre.shape[0]), weights)

    def __call__(self, spikes: np.ndarray) -> np.ndarray:
        return self.weights @ spikes.reshape(self.weights.shape[1], -1).sum(axis=1)
