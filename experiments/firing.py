"""The peak-time law's analysis, the same for every model and for animals.

F. Gabbiani, H. G. Krapp and G. Laurent (1999), Computation of object approach by a wide-field,
motion-sensitive neuron, J Neurosci 19:1122. Firing peaks δ after the object subtends θ, which is
α·l/|v| − δ before contact, with α = 1/tan(θ/2).
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, ValidationError

from ..stimuli.errors import InputError
from ..stimuli.files import read_at_most

SMOOTHING = 0.020  # the Gaussian's standard deviation, in seconds
TIMES = np.arange(-3000, 501) / 1000  # from contact
MAX_MEGABYTES = 256

Trials = Sequence[np.ndarray]
"""Each trial's spike times, in seconds."""


def firing_rate(trials: Trials, times: np.ndarray = TIMES, weights: Trials | None = None) -> np.ndarray:
    """Spikes/s at `times`, pooled over trials and smoothed. A model without spikes gives `weights`."""
    spikes = np.concatenate(trials)
    sizes = np.ones(len(spikes)) if weights is None else np.concatenate(weights)
    firsts, ends = (np.searchsorted(times, spikes + reach * SMOOTHING) for reach in (-6, 6))
    rate = np.zeros(len(times))
    for spike, size, near in zip(spikes, sizes, map(slice, firsts, ends), strict=True):
        rate[near] += size * np.exp(-0.5 * ((times[near] - spike) / SMOOTHING) ** 2)
    return rate / (len(trials) * SMOOTHING * math.sqrt(2 * math.pi))


def peak_time(rate: np.ndarray) -> float:
    """In ms before contact, of a rate at `TIMES`: the top of the parabola through the highest samples."""
    top = int(rate.argmax())
    if top in (0, len(rate) - 1):
        return -1000 * TIMES[top]
    before, at, after = rate[top - 1 : top + 2]
    return float(-1000 * TIMES[top] - (before - after) / (before - 2 * at + after) / 2)


@dataclass(frozen=True)
class Law:
    """The line through the peak times."""

    peaks: dict[float, float]  # ms before contact, by l/|v| in ms
    alpha: float
    delta: float  # ms
    r: float

    @property
    def theta(self) -> float:
        return math.degrees(2 * math.atan2(1, self.alpha))

    @classmethod
    def of(cls, rates: Mapping[float, np.ndarray]) -> Self | None:
        """From a rate at `TIMES` for each l/|v|. None unless at least three of them have a peak."""
        peaks = {l_over_v: peak_time(rate) for l_over_v, rate in sorted(rates.items()) if rate.any()}
        if len(peaks) < 3:
            return None
        speeds, times = np.array(list(peaks.items())).T
        slope, intercept = np.polyfit(speeds, times, 1).tolist()
        r = float(np.corrcoef(speeds, times)[0, 1]) if np.ptp(times) else 0.0
        return cls(peaks, slope, -intercept, r)

    @classmethod
    def of_spikes(cls, trials: Mapping[float, Trials]) -> Self | None:
        """From each l/|v|'s trials, with times counted from contact."""
        return cls.of({l_over_v: firing_rate(pooled) for l_over_v, pooled in trials.items()})


class _Trial(BaseModel):
    model_config = ConfigDict(allow_inf_nan=False)

    size: Annotated[float, Field(gt=0)]  # the diameter
    velocity: float
    contact: float = Field(alias="timeOfImpact")
    spikes: list[float] = Field(alias="spikeTimestamps")


class _Session(BaseModel):
    trials: list[_Trial]


def read_spikes(path: Path) -> dict[float, Trials]:
    """A recording in Backyard Brains' JSON, as each l/|v|'s trials with times counted from contact."""
    text = read_at_most(path, MAX_MEGABYTES, "a file of spike times").decode("utf-8-sig", errors="replace")
    try:
        session = _Session.model_validate_json(text)
    except ValidationError as error:
        fault = error.errors()[0]
        cause = ": ".join(filter(None, [".".join(map(str, fault["loc"])), fault["msg"]]))
        raise InputError(f"{path}: is not a recording of looming trials ({cause})") from None
    pooled: dict[float, list[np.ndarray]] = {}
    for n, trial in enumerate(session.trials):
        if not trial.size / 2 <= abs(trial.velocity) <= trial.size / 2 * 1e4:
            raise InputError(f"{path}: trials.{n}: size / 2 / |velocity| must be from 0.1 to 1,000 ms")
        l_over_v = round(1000 * trial.size / 2 / abs(trial.velocity), 3)
        pooled.setdefault(l_over_v, []).append(np.array(trial.spikes) - trial.contact)
    return dict(pooled)
