"""Judging alarms against labels. Alarms are a flag a frame, and frame i is at i / fps seconds.

>>> alarms = np.arange(60) >= 48
>>> bool(correct(alarms, fps=25, contact_time=2.3)), bool(correct(alarms, fps=25, contact_time=None))
(True, False)
"""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from statistics import NormalDist, fmean, median
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike

from ..stimuli.errors import InputError
from ..stimuli.sets import Labelled

Rule = Literal["strict", "paper"]

WINDOWS = {"strict": (0.12, 2.0), "paper": (3 / 25, 30 / 25)}
"""The least and the most warning that counts, in seconds. The paper gives frames, at 25 a second."""

_ROUNDING = 1e-9  # 2.28 − 54/25 falls just short of 0.12 in floats


def correct(alarms: ArrayLike, fps: float, contact_time: float | None, rule: Rule = "strict") -> np.ndarray:
    """Whether one clip's alarms, of shape (..., frames), are right.

    Without a collision there must be none. With one, `strict` wants the first alarm inside its window,
    and `paper` any alarm inside its own.
    """
    alarms = np.asarray(alarms, dtype=bool)
    timely = _timely(alarms, fps, contact_time, rule)
    return np.asarray(~alarms.any(axis=-1) if contact_time is None else timely.any(axis=-1))


def fitness(correct: ArrayLike, is_collision: ArrayLike) -> np.ndarray:
    """Yue and Rind's equations 15-16, from 0 to 100, for outcomes of shape (..., clips).

    K_col makes all the collisions weigh as much as all the other clips.
    """
    is_collision = np.asarray(is_collision, dtype=bool)
    collisions, others = is_collision.sum(), (~is_collision).sum()
    if not collisions or not others:
        raise InputError("fitness needs both collision and non-collision clips")
    # Whole weights, so that agents with equal fitness tie exactly.
    weights = np.where(is_collision, others, collisions)
    return 100 * (np.asarray(correct, dtype=bool) @ weights) / weights.sum()


def wilson(successes: int, trials: int, confidence: float = 0.95) -> tuple[float, float]:
    """Wilson's score interval for a proportion; 0 to 1 if there were no trials."""
    if not trials:
        return 0.0, 1.0
    z = NormalDist().inv_cdf((1 + confidence) / 2)
    centre = (successes + z * z / 2) / (trials + z * z)
    half = z * (successes * (trials - successes) / trials + z * z / 4) ** 0.5 / (trials + z * z)
    return centre - half if successes else 0.0, centre + half if successes < trials else 1.0


def poisson(count: int, confidence: float = 0.95) -> tuple[float, float]:
    """Garwood's exact interval for the mean of a Poisson count."""
    from scipy.special import gammaincinv

    tail = (1 - confidence) / 2
    return float(gammaincinv(count, tail)) if count else 0.0, float(gammaincinv(count + 1, 1 - tail))


@dataclass(frozen=True)
class Outcome:
    """What happened on one clip. Times are in seconds."""

    path: str
    contact_time: float | None
    alarm_time: float | None
    """The first alarm, whether or not it counted."""
    correct: bool
    lead_time: float | None
    """For a hit, the warning given by the first alarm that counted."""
    onsets: int
    """How many times the alarm came on."""
    duration: float
    side: str | None = None
    """Of the first alarm: left, centre or right, if the detector can tell."""

    @classmethod
    def of(
        cls,
        clip: Labelled,
        alarms: ArrayLike,
        fps: float,
        rule: Rule = "strict",
        sides: np.ndarray | None = None,
    ) -> Self:
        alarms, contact = np.asarray(alarms, dtype=bool), clip.contact_time
        clip.check_contact(len(alarms), fps)
        counted = _first_time(_timely(alarms, fps, contact, rule), fps)
        return cls(
            path=clip.name,
            contact_time=contact,
            alarm_time=_first_time(alarms, fps),
            correct=bool(correct(alarms, fps, contact, rule)),
            lead_time=None if contact is None or counted is None else round(contact - counted, 9),
            onsets=int((alarms & np.diff(alarms, prepend=False)).sum()),
            duration=len(alarms) / fps,
            side=str(sides[alarms.argmax()]) if sides is not None and alarms.any() else None,
        )


@dataclass(frozen=True)
class Score:
    """A detector's record on a set. A figure that needs a class which the set lacks is None."""

    clips: tuple[Outcome, ...]
    rule: Rule = "strict"

    def __post_init__(self) -> None:
        if not self.clips:
            raise InputError("there are no clips to score")

    @classmethod
    def of(
        cls, clips: Iterable[Labelled], alarms: Iterable[ArrayLike], fps: float = 25.0, rule: Rule = "strict"
    ) -> Self:
        """Score each clip's alarms, which have `fps` flags a second."""
        pairs = zip(clips, alarms, strict=True)
        return cls(tuple(Outcome.of(clip, flags, fps, rule) for clip, flags in pairs), rule)

    @property
    def collisions(self) -> list[Outcome]:
        return [clip for clip in self.clips if clip.contact_time is not None]

    @property
    def non_collisions(self) -> list[Outcome]:
        return [clip for clip in self.clips if clip.contact_time is None]

    @property
    def hits(self) -> int:
        return sum(clip.correct for clip in self.collisions)

    @property
    def false_alarms(self) -> int:
        """The non-collision clips with any alarm."""
        return sum(not clip.correct for clip in self.non_collisions)

    @property
    def false_alarms_per_minute(self) -> float | None:
        """How often the alarm came on, over the non-collision clips."""
        onsets, seconds = self._false_onsets()
        return 60 * onsets / seconds if seconds else None

    @property
    def false_alarms_per_minute_interval(self) -> tuple[float, float] | None:
        onsets, seconds = self._false_onsets()
        low, high = poisson(onsets)
        return (60 * low / seconds, 60 * high / seconds) if seconds else None

    @property
    def lead_times(self) -> list[float]:
        return [clip.lead_time for clip in self.clips if clip.lead_time is not None]

    @property
    def balanced_accuracy(self) -> float:
        """The share of clips that are right, averaged over the classes that the set has."""
        return fmean(right / total for right, total in self._tallies())

    @property
    def balanced_accuracy_interval(self) -> tuple[float, float]:
        """95%: the classes' Wilson intervals, whose distances from each estimate add in quadrature."""
        gaps = [np.subtract(wilson(right, total), right / total) for right, total in self._tallies()]
        below, above = np.linalg.norm(gaps, axis=0) / len(gaps)
        return self.balanced_accuracy - float(below), self.balanced_accuracy + float(above)

    @property
    def hit_rate_interval(self) -> tuple[float, float]:
        return wilson(self.hits, len(self.collisions))

    @property
    def false_alarm_rate_interval(self) -> tuple[float, float]:
        return wilson(self.false_alarms, len(self.non_collisions))

    def as_json(self) -> dict[str, Any]:
        return {
            "rule": self.rule,
            "balanced_accuracy": self.balanced_accuracy,
            "balanced_accuracy_interval": list(self.balanced_accuracy_interval),
            "collisions": len(self.collisions),
            "hits": self.hits,
            "hit_rate_interval": list(self.hit_rate_interval),
            "non_collisions": len(self.non_collisions),
            "false_alarms": self.false_alarms,
            "false_alarm_rate_interval": list(self.false_alarm_rate_interval),
            "false_alarms_per_minute": self.false_alarms_per_minute,
            "false_alarms_per_minute_interval": (ends := self.false_alarms_per_minute_interval)
            and list(ends),
            "median_lead_time": median(self.lead_times) if self.lead_times else None,
            "clips": [asdict(clip) for clip in self.clips],
        }

    def _false_onsets(self) -> tuple[int, float]:
        """And the seconds that they came in."""
        clips = self.non_collisions
        return sum(clip.onsets for clip in clips), sum(clip.duration for clip in clips)

    def _tallies(self) -> list[tuple[int, int]]:
        classes = (self.collisions, self.non_collisions)
        return [(sum(clip.correct for clip in clips), len(clips)) for clips in classes if clips]


def _timely(alarms: np.ndarray, fps: float, contact_time: float | None, rule: Rule) -> np.ndarray:
    """The alarms that count as a warning of the contact."""
    if rule not in WINDOWS:
        raise InputError(f"no rule is called {rule!r}; choose from {', '.join(WINDOWS)}")
    if contact_time is None:
        return np.zeros_like(alarms)
    least, most = WINDOWS[rule]
    lead = contact_time - np.arange(alarms.shape[-1]) / fps
    timely = alarms & (least - _ROUNDING <= lead) & (lead <= most + _ROUNDING)
    if rule == "strict":
        timely &= ~alarms[..., lead > most + _ROUNDING].any(axis=-1, keepdims=True)
    return timely


def _first_time(flags: np.ndarray, fps: float) -> float | None:
    return int(flags.argmax()) / fps if flags.any() else None
