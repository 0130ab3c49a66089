"""Pieces that more than one circuit is made of."""

from collections.abc import Iterable, Iterator

import numpy as np

from .circuit import Circuit, Pool, Population, Projection

Parts = Iterator[Population | Projection]


def assembled(parts: Iterable[Population | Projection], frame_steps: int) -> Circuit:
    parts = list(parts)
    return Circuit(
        tuple(part for part in parts if isinstance(part, Population)),
        tuple(part for part in parts if isinstance(part, Projection)),
        frame_steps,
    )


def recruits(name: str, levels: np.ndarray, tau: float) -> Population:
    """Cells that each fire in every step in which their synaptic current is above their level."""
    levels = np.atleast_2d(levels)[:, None, :]
    return Population(name, levels.shape, threshold=1, tau_membrane=0, tau_synapse=tau, bias=1 - levels)


def mean(weights: float | np.ndarray, tau: float) -> Pool:
    """Synapses whose current settles at the weighted number of spikes a step."""
    return Pool(np.atleast_2d(weights) * -np.expm1(-1 / tau))
