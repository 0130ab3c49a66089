"""The numbers that Loihi 1 can hold, as nengo-loihi models it."""

import math
from dataclasses import dataclass

import numpy as np

from ..snn.circuit import DECAY_STEPS, Population

GRAIN = 64  # weights and thresholds are multiples of this
MAX_MANTISSA = 127  # a weight is GRAIN · mantissa · 2^e, with one e in 0..8 for a projection
MAX_WEIGHT = GRAIN * MAX_MANTISSA * 2**8
MAX_THRESHOLD = GRAIN * (2**17 - 1)
BIAS_MANTISSA, BIAS_GRAIN = 4095, 2**7  # a bias is mantissa · 2^e, with e in 0..7 for each cell
MAX_BIAS = BIAS_MANTISSA * BIAS_GRAIN
ARRIVING_LIMIT, STATE_LIMIT = 2**21, 2**23  # for a step's sum of weights, and for currents and voltages
MAX_REFRACTORY = 62
CORES = 128


@dataclass(frozen=True, eq=False)
class ChipPopulation(Population):
    """A population in the chip's integers."""

    grain: float | None = 1.0
    scale: float = 1.0  # integer steps for each mV of the original


def nearest_tau(decay: float, least: int, most: int) -> float:
    """The time constant that keeps k/4096 each step, for the nearest k that the chip allows."""
    k = min(max(round(decay * DECAY_STEPS), least), most)
    return 0.0 if k == 0 else math.inf if k == DECAY_STEPS else -1 / math.log(k / DECAY_STEPS)


def weight_step(peak: np.ndarray | float) -> np.ndarray:
    """The finest spacing of weights that reaches a projection's largest."""
    return GRAIN * _power_of_two_above(peak / (GRAIN * (MAX_MANTISSA + 0.49)))


def nearest_weights(weights: np.ndarray) -> np.ndarray:
    """Along the last axis, weights that share an exponent."""
    step = weight_step(np.abs(weights).max(axis=-1, keepdims=True, initial=0))
    return np.rint(weights / step) * step


def nearest_biases(biases: np.ndarray) -> np.ndarray:
    step = _power_of_two_above(np.abs(biases) / (BIAS_MANTISSA + 0.49))
    return np.rint(biases / step) * step


def nearest_depth(depth: np.ndarray | float) -> np.ndarray:
    """A floor is 1 − 2^k; this is the 2^k."""
    return np.minimum(_power_of_two_above(depth / 1.5), STATE_LIMIT)


def _power_of_two_above(value: np.ndarray | float) -> np.ndarray:
    return np.exp2(np.ceil(np.log2(np.maximum(value, 1))))
