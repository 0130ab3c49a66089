"""What reaches the cell in one trial: the eye's spikes, late and noisy, and current from an electrode."""

from dataclasses import dataclass

import numpy as np

from ...stimuli.errors import InputError
from .eye import MAX_SECONDS, STRIPS, Afferents
from .parameters import Parameters

PAUSE = 100  # ms on either side of a current step


@dataclass(frozen=True)
class CurrentStep:
    """Into the trunk, in the dark: `amplitude` in nA, for `duration` ms from `PAUSE` on."""

    amplitude: float
    duration: float = 500

    def __post_init__(self) -> None:
        if not abs(self.amplitude) <= 100:
            raise InputError(f"amplitude: is {self.amplitude:g}, and must be from -100 to 100 nA")
        if not 1 <= self.duration <= 1000 * MAX_SECONDS:
            raise InputError(f"duration: is {self.duration:g}, and must be from 1 to {MAX_SECONDS},000 ms")

    def __str__(self) -> str:
        return f"step of {self.amplitude:g} nA"


def drive(stimulus: Afferents | CurrentStep, p: Parameters, seed: tuple[int, ...] = (0,)) -> np.ndarray:
    """[ms, input] in the order of `equations.INPUTS` and in SI units.

    Noise is drawn here, by the millisecond, so a seed means the same trial at any time step.
    """
    if isinstance(stimulus, CurrentStep):
        current = np.pad(np.full(round(stimulus.duration), stimulus.amplitude * 1e-9), PAUSE)
        stimulus = Afferents(np.zeros((len(current), STRIPS)), np.zeros(len(current)))
    else:
        current = np.zeros(len(stimulus.ganglion))
    spontaneous, release = np.random.default_rng(seed).spawn(2)
    epsps = _late(stimulus.s, p.excitation_latency)
    epsps += spontaneous.poisson(p.spontaneous_rate / 1000 / STRIPS, epsps.shape)
    epsps += p.release_noise * np.sqrt(epsps) * release.standard_normal(epsps.shape)
    pooled = _late(stimulus.ganglion, p.inhibition_latency)
    return np.column_stack([1000 * epsps.clip(min=0), 1000 * pooled, current])


def _late(counts: np.ndarray, latency: float) -> np.ndarray:
    from scipy.ndimage import shift

    return shift(counts.astype(float), (latency, 0)[: counts.ndim], order=1)
