"""The experiments of Yue and Rind (2013), and those that their paper leaves open.

Each takes a folder, writes NAME.png and NAME.csv into it, and returns the table with the files' names.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from ..snn.agent import DIRECTIONS, FPS, SUBSYSTEMS, Agent, AnyAgent
from ..snn.rate import RateModel
from ..stimuli.errors import InputError
from ..stimuli.files import refuse_to_replace, together, write_csv
from ..stimuli.sets import Labelled, load_frames, render_set
from .evolution import Evolution, Settings, evolve_many, plots
from .evolution.contest import Contest, Row, dominant, mean, share
from .evolution.fairness import chances, matched_ranges
from .evolution.judge import Judge
from .evolution.settings import GENES
from .figures import NAMES
from .outputs import claim, quiet
from .scoring import Outcome

HELD_OUT = (101, 102, 103, 104, 105)
"""The seeds of the renderings that nothing is evolved on."""


@cache
def rendered(name: str, *seeds: int) -> list[Labelled]:
    return [clip for seed in seeds for clip in render_set(name, seed)]


@dataclass(frozen=True)
class Bench:
    """How an experiment's evolutions are run."""

    seeds: range
    settings: dict[str, Any]
    scheduler: str | None
    cores: int | None
    progress: Callable[[str, int, int], object]

    def evolve(
        self, title: str, clips: list[Labelled], count: int | None = None, **own: Any
    ) -> list[Evolution]:
        seeds, runs = self.seeds[:count], []
        for run in evolve_many(
            clips, seeds, scheduler=self.scheduler, cores=self.cores, **self.settings | own
        ):
            runs.append(run)
            self.progress(title, len(runs), len(seeds))
        return runs

    def on_rate(self, **own: Any) -> Settings:
        return Settings.of(**self.settings | own | {"backend": "rate"})


@dataclass(frozen=True)
class Result:
    figure: Figure
    table: list[Row]
    details: dict[str, list[Row]] = field(default_factory=dict)
    agents: dict[str, AnyAgent] = field(default_factory=dict)


def contests(bench: Bench, conditions: Mapping[str, dict[str, Any]], scenes: str = "lab") -> Result:
    """Every seed in every condition. A condition is settings, and perhaps other `renderings` to evolve on."""
    done = {}
    for title, condition in conditions.items():
        own = dict(condition)
        runs = bench.evolve(title, rendered(scenes, *own.pop("renderings", [0])), **own)
        judge = Judge.of(rendered(scenes, *HELD_OUT), runs[0].settings)
        done[title] = Contest(runs, judge([run.best for run in runs]).tolist())
    return Result(
        plots.contests({title: contest.runs for title, contest in done.items()}),
        [{"condition": title} | contest.summary() for title, contest in done.items()],
        {"runs": [{"condition": title} | row for title, one in done.items() for row in one.outcomes]},
    )


def competition(bench: Bench) -> Result:
    """Figure 4: the three subsystems compete in the laboratory."""
    return contests(bench, {"competition": {}})


def isolated(bench: Bench) -> Result:
    """Figure 5: each subsystem evolves alone."""
    return contests(bench, {f"{NAMES[name]} alone": {"subsystem": name} for name in SUBSYSTEMS})


def switch(bench: Bench) -> Result:
    """Figures 4 and 6 as the paper draws them: four single runs, with every agent's switch gene."""
    runs = {f"seed {run.settings.seed}": run for run in bench.evolve("rounds", rendered("lab", 0), 4)}
    table = [
        {"run": title, "generation": one.number, **one.counts}
        for title, run in runs.items()
        for one in run.generations
        if one.number in (1, 10, 20, 40, len(run.generations))
    ]
    return Result(plots.histories(runs), table)


def genes(bench: Bench) -> Result:
    """Figures 7 and 8: where the LGMD dominates, how far do its genes converge, and the unused ones?"""
    runs, shown = _lgmd_runs(bench), (22, 23, 24, 18, 27)
    table = []
    for gene in shown:
        low, high = getattr(runs[0].settings.ranges, GENES[gene - 1])
        row: Row = {"gene": gene, "name": GENES[gene - 1], "runs": len(runs)}
        for number in plots.milestones(runs[0]):
            spreads = [run.genes(number)[:, gene - 1].std() / ((high - low) or 1) for run in runs]
            row |= mean(f"sd_%_of_range_in_generation_{number}", [100 * spread for spread in spreads])
        table.append(row)
    return Result(plots.gene_distributions(runs[0], shown), table)


def test_scenes(bench: Bench) -> Result:
    """Figure 9: evolved LGMD agents on scenes that they never saw. The traces are the rate model's."""
    winners, clips = [run.best for run in _lgmd_runs(bench, "best")], rendered("lab-test", 0)
    figure, panels = plots.grid(len(clips), 2, width=4.8, height=1.1)
    table = []
    for clip, (pictures, axes) in zip(clips, panels, strict=True):
        frames = load_frames(clip, winners[0].size)
        results = [RateModel(agent).run(frames) for agent in winners]
        outcomes = [Outcome.of(clip, alarms["lgmd"], FPS, bench.on_rate().rule) for _, alarms in results]
        paper = RateModel(Agent.load("paper")).run(load_frames(clip))[1]["lgmd"]
        leads = [outcome.lead_time * FPS for outcome in outcomes if outcome.lead_time is not None]
        table.append(
            {"scene": clip.name, "collision": clip.is_collision, "agents": len(winners)}
            | share("alarm", [outcome.alarm_time is not None for outcome in outcomes])
            | {"median_frames_of_warning": round(float(np.median(leads)), 1) if leads else None}
            | {"papers_agent_alarm_frame": int(paper.argmax()) if paper.any() else None}
        )
        plots.strip(pictures, frames, clip.name)
        plots.lgmd_response(axes, winners[0], *results[0])
    plots.legend(figure)
    return Result(figure, table)


def driving(bench: Bench) -> Result:
    """Figure 10: the competition on the road."""
    return contests(bench, {"driving": {}}, "driving")


def dummy_genes(bench: Bench) -> Result:
    """Figure 11: the LGMD carries as many genes as the DSNs."""
    return contests(bench, {"18 dummy genes": {"dummy_genes": 18}})


def mutation(bench: Bench) -> Result:
    """Figure 12: higher mutation rates."""
    return contests(bench, {f"mutation {rate}": {"mutation": rate} for rate in (0.4, 0.6, 0.8)})


def looms(bench: Bench) -> Result:
    """Figure 13: looms with one edge still look alike to the LGMD, and not to the DSNs. On the rate model."""
    clips, table = rendered("looms", 0), []
    figure, panels = plots.grid(len(clips), 2, width=4.8, height=1.1)
    for clip, (pictures, axes) in zip(clips, panels, strict=True):
        frames = load_frames(clip)
        traces, _ = RateModel(Agent.load("paper"), whole=True).run(frames)
        cells = {name: np.log(traces[name] / (1 - traces[name])) for name in ("lgmd", *DIRECTIONS)}
        table.append({"loom": clip.name} | {name: round(float(u.sum()), 2) for name, u in cells.items()})
        plots.strip(pictures, frames, clip.name)
        for name, excitation in cells.items():
            axes.plot(excitation, label=NAMES.get(name, name), linewidth=2 if name == "lgmd" else 1)
        axes.set(xlabel="frame", ylabel="U / n_cell")
    plots.legend(figure)
    return Result(figure, table)


def takeover(bench: Bench) -> Result:
    """The commonest subsystem is disabled midway. Does a redundant one take over?"""
    settings = bench.on_rate()
    if settings.generations < 2:
        raise InputError("setting generations: disabling a subsystem midway needs at least 2")
    midway = {"disable_at": settings.generations // 2 + 1}
    matched = {"ranges": matched_ranges(rendered("lab", 0), settings)}
    return contests(bench, {"the paper's ranges": midway, "matched ranges": midway | matched})


def fairness(bench: Bench) -> Result:
    """The competition with the other reading of equation 13, and with thresholds that cells can reach."""
    clips, conditions, genomes = rendered("lab", 0), {}, []
    for title, fusion_input in (("u", "sigmoid"), ("U/n_cell", "mean")):
        own = {"fusion_input": fusion_input}
        conditions[f"{title}, the paper's ranges"] = own
        conditions[f"{title}, matched ranges"] = own | {"ranges": matched_ranges(clips, bench.on_rate(**own))}
    for title, own in conditions.items():
        Settings.of(**bench.settings | own)  # a spiking back end is refused now, not after half the runs
        settings = bench.on_rate(**own)
        for name in SUBSYSTEMS:
            low, high = getattr(settings.ranges, f"{name}_threshold")
            row = {"condition": title, "subsystem": name, "threshold_low": low, "threshold_high": high}
            genomes.append(row | chances(clips, settings, name))
    result = contests(bench, conditions)
    return Result(result.figure, result.table, result.details | {"genomes": genomes})


def renderings(bench: Bench) -> Result:
    """The competition in other rooms, with other paths and speeds."""
    return contests(bench, {f"rendering {seed}": {"renderings": [seed]} for seed in (1, 2, 3, 4)})


def agents(bench: Bench) -> Result:
    """The built-in agents. Of each subsystem's runs, the winner that does best on `rate` as well is kept."""
    clips, chosen, table = rendered("lab", 0), {}, []
    on_rate = Judge.of(clips, bench.on_rate())
    for name in SUBSYSTEMS:
        runs = bench.evolve(name, clips, subsystem=name)
        run = chosen[name] = max(runs, key=lambda run: run.best_fitness + on_rate([run.best])[0])
        row = {"agent": name, "seed": run.settings.seed, "fitness": round(run.best_fitness, 1)}
        for title, settings in (("held_out", run.settings), ("held_out_on_rate", bench.on_rate())):
            row[title] = round(float(Judge.of(rendered("lab", *HELD_OUT), settings)([run.best])[0]), 1)
        table.append(row)
    return Result(plots.histories(chosen), table, agents={name: run.best for name, run in chosen.items()})


def _lgmd_runs(bench: Bench, by: str = "dominant") -> list[Evolution]:
    runs = bench.evolve("competition", rendered("lab", 0))
    won = [
        r for r in runs if (r.best.genes.subsystem if by == "best" else dominant(r.generations[-1])) == "lgmd"
    ]
    if not won:
        raise InputError(f"the LGMD won none of the {len(runs)} runs; ask for more seeds")
    return won


def reproduce(
    experiment: Callable[[Bench], Result],
    out: str | Path,
    *,
    seeds: int | None = None,
    seed: int = 0,
    scheduler: str | None = None,
    cores: int | None = None,
    overwrite: bool = False,
    progress: Callable[[str, int, int], object] | None = None,
    **settings: Any,
) -> dict[str, Any]:
    """Run `seeds` evolutions for each condition, from `seed` on: 100 on `rate`, or else 20, unless given.

    `progress` is given the condition, its runs done and its runs in all. `settings` are those of `Settings`;
    here the back end is `rate` and the rule is the paper's, unless given.
    """
    name, out = experiment.__name__.replace("_", "-"), Path(out)
    settings = {"backend": "rate", "rule": "paper"} | settings
    if seeds is None:
        seeds = 100 if settings["backend"] == "rate" else 20
    if not 1 <= seeds <= 10_000:
        raise InputError(f"seeds must be from 1 to 10,000, not {seeds}")
    Settings.of(**settings, seed=seed)
    refuse_to_replace(out / f"{name}.png", out / f"{name}.csv", *out.glob(f"{name}-*"), overwrite=overwrite)
    claim(out)

    result = experiment(Bench(range(seed, seed + seeds), settings, scheduler, cores, progress or quiet))
    writers = {
        f"{name}.png": partial(plots.save, result.figure),
        f"{name}.csv": partial(write_csv, rows=result.table),
    }
    writers |= {
        f"{name}-{title}.csv": partial(write_csv, rows=rows) for title, rows in result.details.items()
    }
    writers |= {f"{name}-{title}.json": agent.save for title, agent in result.agents.items()}
    table_last = sorted(writers, key=lambda file: file == f"{name}.csv")
    with together(out, *table_last, overwrite=overwrite) as scratch:
        for file, write in writers.items():
            write(scratch / file)
    return {"experiment": name, "table": result.table, "files": [str(out / file) for file in writers]}


EXPERIMENTS: dict[str, Callable[..., dict[str, Any]]] = {
    experiment.__name__.replace("_", "-"): partial(reproduce, experiment)
    for experiment in (
        *(competition, isolated, switch, genes, test_scenes, driving, dummy_genes, mutation, looms),
        *(takeover, fairness, renderings),
    )
} | {"agents": partial(reproduce, agents, backend="fast", rule="strict", seeds=3)}
