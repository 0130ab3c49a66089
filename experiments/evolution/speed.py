"""How much faster a whole evolution is than putting each new agent through a plain simulation."""

from collections.abc import Callable, Sequence
from time import perf_counter
from typing import Any

import numpy as np

from ...snn.agent import Agent
from ...stimuli.sets import Labelled, load_frames
from ..transcription import transcription
from .run import evolve


def rate_speed(clips: Sequence[Labelled], sample: int = 4, **settings: Any) -> dict[str, float]:
    """An evolution on `rate`, against the NumPy transcription."""
    frames = [load_frames(clip) for clip in clips]
    return _race(clips, lambda agent: [transcription(agent, f) for f in frames], sample, "rate", settings)


def spiking_speed(clips: Sequence[Labelled], sample: int = 6, **settings: Any) -> dict[str, float]:
    """An evolution on `fast`, against `brian2-cpp`."""
    from ..evaluate import SpikingAlarms

    baseline = SpikingAlarms([load_frames(clip) for clip in clips], "brian2-cpp", cache=False)
    return _race(clips, baseline, sample, "fast", settings)


def _race(
    clips: Sequence[Labelled], baseline: Callable[[Agent], object], sample: int, backend: str, settings: Any
) -> dict[str, float]:
    """Compiling is left out on both sides. Reading clips and filling caches count against the evolution."""
    evolve(clips, backend=backend, generations=1, population=12)
    start = perf_counter()
    evolution = evolve(clips, backend=backend, **settings)
    seconds = perf_counter() - start

    # Subsystems differ in cost, so each is timed apart and counts as often as it was born.
    agents = evolution.settings.agents(evolution.newborn())
    subsystems = np.array([agent.genes.subsystem for agent in agents])
    rng, plain = np.random.default_rng(0), 0.0
    for name in np.unique(subsystems):
        kin = rng.permutation(np.flatnonzero(subsystems == name))
        timed = kin[: max(1, round(sample * len(kin) / len(agents)))]
        baseline(agents[kin[-1]])
        start = perf_counter()
        for index in timed:
            baseline(agents[index])
        plain += (perf_counter() - start) * len(kin) / len(timed)
    return {"seconds": seconds, "baseline_seconds": plain, "agents": len(agents), "ratio": plain / seconds}
