"""Tuning the optical-flow baseline, with the algorithm, budget and clips that the fly's genes get."""

from collections.abc import Callable
from functools import partial
from typing import Any, get_args

from ..snn.flow import FlowAgent, Preset
from ..stimuli.sets import Labelled, render_set
from .evolution import plots
from .reproduce_yue_rind import Bench, Result, reproduce


def tuning_set() -> list[Labelled]:
    return [*render_set("wild", 1, 400), *render_set("lab", 1), *render_set("driving", 1)]


def flow(bench: Bench) -> Result:
    """An evolution for each of DIS's presets. The fittest winner is the built-in `flow`."""
    clips, runs = tuning_set(), {}
    for preset in get_args(Preset):
        agent = FlowAgent.load("flow").model_copy(update={"preset": preset})
        runs[preset] = max(bench.evolve(preset, clips, agent=agent), key=lambda run: run.best_fitness)
    table = [{"preset": preset, "fitness": round(run.best_fitness, 1)} for preset, run in runs.items()]
    best = max(runs.values(), key=lambda run: run.best_fitness).best
    return Result(plots.histories(runs), table, agents={"best": best})


EXPERIMENTS: dict[str, Callable[..., dict[str, Any]]] = {
    "flow": partial(reproduce, flow, rule="strict", seeds=1)
}
