"""The fitness of agents on a set of clips."""

import hashlib
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from threading import Lock
from typing import Self

import numpy as np

from ...snn.agent import FPS, Agent
from ...snn.rate import ALARM_SPIKES, Excitation, RateModel, Response, spiking, successive
from ...stimuli.errors import InputError
from ...stimuli.sets import Labelled, load, load_frames, require_both_classes
from ..scoring import Rule, correct, fitness
from .settings import Settings

Alarms = Callable[[Agent], list[np.ndarray]]

MAX_PIXELS = 8 * 10**8  # 3.2 GB: 100,000 frames at 100×80
_CACHE_BYTES = 2**26
_building = Lock()


class RateAlarms:
    """The rate model's alarms on each clip, for agents that differ from `like` in their genes only."""

    def __init__(self, clips: Sequence[np.ndarray], like: Agent) -> None:
        parts = [part for frames in clips for part in RateModel(like, whole=True).responses(frames)]
        response, ends = Response.joined(parts), np.cumsum([len(frames) for frames in clips]).tolist()
        self._clips = [slice(start, end) for start, end in zip([0, *ends], ends, strict=False)]
        self._pooled = response.pooled
        self._excitation = lru_cache(_CACHE_BYTES // (8 * ends[-1]))(response.excitation)

    def excitation(self, agent: Agent) -> Excitation:
        """All the clips, end to end."""
        genes = agent.genes
        return self._pooled if genes.subsystem == "dsn" else self._excitation(genes.inhibition_weight)

    def __call__(self, agent: Agent) -> list[np.ndarray]:
        spikes = spiking(agent.genes, agent.genes.subsystem, self.excitation(agent), agent.fusion_input)
        return [successive(spikes[clip], 0) >= ALARM_SPIKES for clip in self._clips]


@dataclass(frozen=True)
class Judge:
    """Equal judges give equal fitness, so one may stand in for another with what it has cached."""

    digests: tuple[str, ...]
    contact_times: tuple[float | None, ...]
    backend: str
    rule: Rule
    like: Agent
    frames: list[np.ndarray] = field(compare=False, repr=False)

    @classmethod
    def of(cls, clips: Sequence[Labelled], settings: Settings, source_fps: float | None = None) -> Self:
        """Decodes every clip, so that a fault in the set shows before evolution starts."""
        require_both_classes(clips)
        width, height = settings.size
        expected = sum(load(clip, settings.size, FPS, source_fps).expected_frames or 0 for clip in clips)
        if expected > (most := MAX_PIXELS // (width * height)):
            raise InputError(f"the set has {expected:,} frames; evolution takes {most:,} at {width}×{height}")
        frames = [load_frames(clip, settings.size, FPS, source_fps) for clip in clips]
        digests = tuple(hashlib.sha256(one.data).hexdigest() for one in frames)
        (like,) = settings.agents(np.zeros((1, settings.length), bool))
        contact_times = tuple(clip.contact_time for clip in clips)
        return cls(digests, contact_times, settings.backend, settings.rule, like, frames)

    @cached_property
    def alarms(self) -> Alarms:
        if self.backend == "rate":
            return RateAlarms(self.frames, self.like)
        from ..evaluate import SpikingAlarms

        return SpikingAlarms(self.frames, self.backend)

    def __call__(self, agents: Sequence[Agent], spread: Callable[..., Iterable] = map) -> np.ndarray:
        with _building:
            alarms = self.alarms
        by_clip = zip(*spread(alarms, agents), strict=True)
        right = [
            correct(flags, FPS, contact, self.rule)
            for flags, contact in zip(by_clip, self.contact_times, strict=True)
        ]
        return fitness(np.transpose(right), [contact is not None for contact in self.contact_times])

    def __getstate__(self) -> dict[str, object]:
        """A worker gets the frames, and builds its own simulators."""
        return {name: value for name, value in vars(self).items() if name != "alarms"}
