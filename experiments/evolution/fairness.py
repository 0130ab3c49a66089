"""Do the gene ranges give each subsystem the same chance?"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...snn.agent import DIRECTIONS, SUBSYSTEMS, Agent, Subsystem
from ...snn.rate import Excitation, potential
from ...stimuli.sets import Labelled
from .history import GOOD
from .judge import Judge, RateAlarms
from .settings import Settings

SAMPLE = 4000
_CELLS = ("lgmd", *DIRECTIONS)
_CORNERS: Excitation = dict(
    zip(_CELLS, 255.0 * np.indices((2,) * len(_CELLS)).reshape(len(_CELLS), -1), strict=True)
)


def _sample(settings: Settings, subsystem: Subsystem) -> tuple[Settings, np.ndarray]:
    """Random chromosomes, and settings that read them all as this subsystem."""
    chromosomes = np.random.default_rng(0).random((SAMPLE, settings.length)) < 0.5
    return settings.model_copy(update={"subsystem": subsystem}), chromosomes


def can_fire(agent: Agent) -> bool:
    """On any input. The potential is monotonic in each cell's excitation, so it peaks at a corner."""
    genes = agent.genes
    peak = potential(genes, genes.subsystem, _CORNERS, agent.fusion_input).max()
    return bool(peak > getattr(genes, f"{genes.subsystem}_threshold"))


def chances(clips: Sequence[Labelled], settings: Settings, subsystem: Subsystem) -> dict[str, Any]:
    """The percentages of a subsystem's random genomes that get as far as each step towards being fit.

    The last is the percentage of the good genomes' mutants that are still good.
    """
    locked, chromosomes = _sample(settings, subsystem)
    judge, agents = Judge.of(clips, settings), locked.agents(chromosomes)
    good = judge(agents) >= GOOD
    alarmed = np.array([[flags.any() for flags in judge.alarms()(agent)] for agent in agents])
    steps = {
        "can_fire": list(map(can_fire, agents)),
        "alarms_on_a_clip": alarmed.any(axis=1),
        "tells_clips_apart": alarmed.any(axis=1) & ~alarmed.all(axis=1),
        "good": good,
        "mutants_good": [],
    }
    if good.any():
        flips = np.random.default_rng(1).random(chromosomes.shape) < settings.mutation
        steps["mutants_good"] = (
            judge(locked.agents(np.resize(chromosomes[good], flips.shape) ^ flips)) >= GOOD
        )
    shares = {name: round(100 * float(np.mean(got)), 2) if len(got) else None for name, got in steps.items()}
    return {"genomes": len(agents)} | shares


def matched_ranges(clips: Sequence[Labelled], settings: Settings) -> dict[str, tuple[float, float]]:
    """The ranges, with each threshold's cut to the span of its cell's potential, bar 2.5% at each end."""
    judge = Judge.of(clips, settings)
    model, ranges = RateAlarms(judge.frames, judge.like), settings.ranges.model_dump()
    for name in SUBSYSTEMS:
        agents = Settings.agents(*_sample(settings, name))
        traces = (potential(a.genes, name, model.excitation(a), a.fusion_input) for a in agents)
        lows, highs = np.transpose([(trace.min(), trace.max()) for trace in traces])
        limits = np.round([np.percentile(lows, 2.5), np.percentile(highs, 97.5)], 2)
        ranges[f"{name}_threshold"] = tuple(limits.tolist())
    return ranges
