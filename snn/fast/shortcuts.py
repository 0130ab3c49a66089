"""Which of the kernel's quicker loops give a population just the spikes that the general one does."""

import math
from collections.abc import Iterable
from typing import Any

import numpy as np

from ..circuit import Population
from .cells import ARRIVING_LIMIT
from .layout import Tap

EXTRAS = ("autapse", "refractory", "synapse_decay", "biased", "pools", "matrices", "stamps")


def shortcuts(
    cells: Population, group: dict[str, Any], terms: list[tuple[tuple[Tap, ...], np.ndarray]]
) -> dict:
    """The fields of `tables.GROUP` that choose a loop."""
    plain, leaks = not any(group[key] for key in EXTRAS), group["membrane_decay"] < 1
    weights = [weight for _, weight in terms]
    most_arriving = sum(2 * len(taps) * abs(weight).max() for taps, weight in terms)
    can_overflow = group["on_chip"] and most_arriving >= ARRIVING_LIMIT
    event_driven = plain and len(terms) <= 2 and not (cells.driven or cells.drop or can_overflow)
    found = {"event_driven": event_driven, "balanced": False, "grains": 0, "pair_grains": 0}
    found["pooling"] = not any(
        group[key] for key in ("membrane_decay", "terms", "autapse", "refractory", "grain")
    )
    found["summing"] = not (leaks or cells.refractory or cells.drop)

    if event_driven and len(terms) == 2 and not cells.grain and most_arriving < 128:
        unsigned = all(len(taps) == 1 and taps[0].plane[2] >= 0 for taps, _ in terms)
        found["balanced"] = unsigned and min(*weights[0], *-weights[1]) >= 0 and _whole(np.ravel(weights), 1)
    if event_driven and not leaks and cells.shape[0] == 2 and all(on == -off for on, off in weights):
        reach = cells.threshold - cells.floor + most_arriving
        fitting = (2**n for n in range(7) if 2**n * reach < 127)
        found["pair_grains"] = next((n for n in fitting if _whole([cells.floor, *np.ravel(weights)], n)), 0)
    if plain and cells.driven and cells.drop and not (leaks or terms or cells.floor > -math.inf):
        reach = cells.threshold + 2 * cells.drop
        grains = 2 ** math.floor(math.log2(2**14 / reach)) if 1 <= reach <= 2**14 else 0
        found["grains"] = grains if _whole([cells.drop], grains) else 0
        found["pair_grains"] = int(reach < 127 and _whole([cells.drop], 1))
    return found


def _whole(values: Iterable[float], grains: int) -> bool:
    return all(value * grains % 1 == 0 for value in values)
