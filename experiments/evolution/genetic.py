"""The paper's genetic algorithm, from pymoo's operators."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from pymoo.core.mating import Mating
from pymoo.core.population import Population
from pymoo.core.problem import Problem
from pymoo.core.selection import Selection
from pymoo.operators.crossover.pntx import SinglePointCrossover
from pymoo.operators.mutation.bitflip import BitflipMutation
from pymoo.operators.sampling.rnd import BinaryRandomSampling

from ...snn.agent import Agent, AnyAgent
from .history import Generation
from .settings import AnySettings, Tuning

Fitness = Callable[[Sequence[Any]], np.ndarray]

SILENT = 50.0  # the fitness of an agent that never alarms
FINALISTS = 16
NUDGES = (-0.04, -0.015, -0.005, 0.005, 0.015, 0.04)
STEP = 1.02  # from one threshold to the next, in the search for the ends of a safe range


class UniversalSampling(Selection):
    """From a population ranked best first, with chances that fall in a line to zero."""

    def _do(self, problem: Any, pop: Any, n_select: int, n_parents: int, *_: Any, **kwargs: Any) -> Any:
        rng, count = kwargs["random_state"], n_select * n_parents
        wheel = np.arange(len(pop))[::-1].cumsum()
        pointers = (rng.random() + np.arange(count)) * wheel[-1] / count
        return rng.permutation(np.searchsorted(wheel, pointers)).reshape(n_select, n_parents)


def generations(
    settings: AnySettings, fitness: Fitness, last: Generation | None = None
) -> Iterator[Generation]:
    """Those that follow `last`. Each has random numbers of its own, so `last` is all that resuming needs."""
    problem = Problem(n_var=settings.length, vtype=bool)
    mating = Mating(
        UniversalSampling(),
        SinglePointCrossover(prob=settings.crossover),
        BitflipMutation(prob_var=settings.mutation),
    )

    def born(pop: Any) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        agents = settings.agents(chromosomes := pop.get("X"))
        return chromosomes, fitness(agents), np.array([agent.genes.subsystem for agent in agents])

    rivals = settings.genome.subsystems
    if last is None:
        rng = np.random.default_rng([settings.seed, 1])
        random = BinaryRandomSampling().do(problem, settings.population, random_state=rng)
        yield (last := Generation.of(1, *born(random), None, rivals))
    for number in range(last.number + 1, settings.generations + 1):
        rng = np.random.default_rng([settings.seed, number])
        rank = np.lexsort((rng.random(settings.population), -last.fitness))  # ties fall at random
        ranked = last.chromosomes(settings)[rank]
        children = mating.do(problem, Population.new(X=ranked), settings.offspring, random_state=rng)
        kept = slice(settings.population - settings.offspring)
        parents = ranked[kept], last.fitness[rank[kept]], last.subsystems[rank[kept]]
        chromosomes, scores, subsystems = map(np.concatenate, zip(parents, born(children), strict=True))
        disabled = last.disabled
        if number == settings.disable_at:
            disabled = max(rng.permutation(list(last.counts)).tolist(), key=last.counts.__getitem__)
        scores[subsystems == disabled] = SILENT
        yield (last := Generation.of(number, chromosomes, scores, subsystems, disabled, rivals))


def winner(settings: AnySettings, fitness: Fitness, last: Generation) -> AnyAgent:
    """Of the fittest agents, the one with most room around its threshold.

    An agent that passes by a hair would not pass on another back end, or on other clips.
    """
    rng = np.random.default_rng([settings.seed, 0])
    fittest = rng.permutation(np.flatnonzero(last.fitness == last.fitness.max()))
    working = fittest[last.subsystems[fittest] != last.disabled]
    finalists = settings.agents(
        last.chromosomes(settings)[(working if len(working) else fittest)[:FINALISTS]]
    )
    if isinstance(settings, Tuning):
        return _centred(settings, fitness, finalists)
    scores = fitness([_nudged(agent, nudge) for agent in finalists for nudge in NUDGES])
    return finalists[scores.reshape(len(finalists), -1).sum(axis=1).argmax()]


def _centred(settings: Tuning, fitness: Fitness, finalists: list[Any]) -> AnyAgent:
    """The one whose fitness holds over the widest ratio of thresholds, moved to the middle of them."""

    def moved(n: int, steps: int) -> Any:
        """None outside the gene's range."""
        name = f"{finalists[n].genes.subsystem}_threshold"
        (low, high), value = getattr(settings.ranges, name), getattr(finalists[n].genes, name) * STEP**steps
        return finalists[n].with_genes(**{name: value}) if low <= value <= high else None

    own, ends = fitness(finalists), np.zeros((2, len(finalists)), int)
    for way, end in zip((-1, 1), ends, strict=True):
        going = list(range(len(finalists)))
        while tried := {n: agent for n in going if (agent := moved(n, int(end[n]) + way))}:
            going = [n for n, score in zip(tried, fitness([*tried.values()]), strict=True) if score == own[n]]
            end[going] += way
    widest = int(np.argmax(ends[1] - ends[0]))
    return moved(widest, int(ends[:, widest].sum()) // 2)


def _nudged(agent: Agent, nudge: float) -> Agent:
    """Harder to alarm, or easier if the nudge is negative."""
    genes, threshold = agent.genes, f"{agent.genes.subsystem}_threshold"
    moved = {
        threshold: getattr(genes, threshold) + nudge,
        "ffi_threshold": genes.ffi_threshold * (1 - 4 * nudge),
    }
    return agent.model_copy(update={"genes": genes.model_copy(update=moved)})
