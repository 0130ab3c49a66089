"""The fitness of agents on a set of clips."""

import hashlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from threading import Lock
from typing import Any, Self

import numpy as np

from ...snn.agent import FPS, Agent
from ...snn.flow import FlowAgent
from ...snn.fly.agent import FlyAgent
from ...snn.rate import ALARM_SPIKES, Excitation, RateModel, Response, spiking, successive
from ...stimuli.errors import InputError
from ...stimuli.sets import Labelled, load, require_both_classes
from ...stimuli.source import Size
from ..scoring import Rule, correct, fitness
from .settings import AnySettings
from .tuning import FlowAlarms, FlyRateAlarms, FlySpikingAlarms, Spread, slices

Alarms = Callable[[Any], list[np.ndarray]]

MAX_PIXELS = 8 * 10**8  # 3.2 GB: 100,000 frames at 100×80
_CACHE_BYTES = 2**26
_building = Lock()


class RateAlarms:
    """The rate model's alarms on each clip, for agents that differ from `like` in their genes only."""

    def __init__(self, clips: Sequence[np.ndarray], like: Agent) -> None:
        parts = [part for frames in clips for part in RateModel(like, whole=True).responses(frames)]
        response, self._clips = Response.joined(parts), slices(map(len, clips))
        self._pooled = response.pooled
        self._excitation = lru_cache(_CACHE_BYTES // (8 * self._clips[-1].stop))(response.excitation)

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
    like: Any  # an agent
    whole: bool  # unless so, every agent has the subsystem that `like` has
    frames: list[np.ndarray] = field(compare=False, repr=False)

    @classmethod
    def of(
        cls,
        clips: Sequence[Labelled],
        settings: AnySettings,
        source_fps: float | None = None,
        sensor: Size | None = None,
    ) -> Self:
        """Decodes every clip, so that a fault in the set shows before evolution starts."""
        require_both_classes(clips)
        like = settings.like()
        width, height = like.size
        streams = [load(clip, like.size, FPS, source_fps, sensor) for clip in clips]
        expected = sum(stream.expected_frames or 0 for stream in streams)
        if expected > (most := MAX_PIXELS // (width * height)):
            raise InputError(f"the set has {expected:,} frames; evolution takes {most:,} at {width}×{height}")
        frames = []
        for clip, stream in zip(clips, streams, strict=True):
            frames.append(stream.array())
            clip.check_contact(len(frames[-1]), FPS)
        digests = tuple(hashlib.sha256(one.data).hexdigest() for one in frames)
        contact_times = tuple(clip.contact_time for clip in clips)
        return cls(
            digests, contact_times, settings.backend, settings.rule, like, not settings.subsystem, frames
        )

    def alarms(self, spread: Spread = map) -> Alarms:
        """Made on first use, which runs what no gene can change."""
        with _building:
            if "_alarms" not in vars(self):
                vars(self)["_alarms"] = self._built(spread)
        return vars(self)["_alarms"]

    def _built(self, spread: Spread) -> Alarms:
        frames, like = self.frames, self.like
        if isinstance(like, FlowAgent):
            return FlowAlarms(frames, like, spread)
        if isinstance(like, FlyAgent):
            if self.backend == "rate":
                return FlyRateAlarms(frames, like, self.whole, spread)
            return FlySpikingAlarms(frames, like, self.whole, self.backend, spread)
        if self.backend == "rate":
            return RateAlarms(frames, like)
        from ..evaluate import SpikingAlarms

        return SpikingAlarms(frames, self.backend)

    def __call__(self, agents: Sequence[Any], spread: Spread = map) -> np.ndarray:
        by_clip = zip(*spread(self.alarms(spread), agents), strict=True)
        right = [
            correct(flags, FPS, contact, self.rule)
            for flags, contact in zip(by_clip, self.contact_times, strict=True)
        ]
        return fitness(np.transpose(right), [contact is not None for contact in self.contact_times])

    def __getstate__(self) -> dict[str, object]:
        """A worker gets the frames, and builds its own simulators."""
        return {name: value for name, value in vars(self).items() if name != "_alarms"}
