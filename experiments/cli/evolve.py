"""`lobula evolve` and `lobula reproduce`."""

import json
from typing import Annotated, Any

from typer import Argument, BadParameter, Option

from .common import (
    BACKENDS,
    Backend,
    Cores,
    Fps,
    Json,
    NeededOut,
    Overwrite,
    Rule,
    Scheduler,
    Seed,
    Sensor,
    Set,
    progress,
    sensor_size,
    show,
    table,
    wrote,
)
from .record import LOCUST, locust

Generations = Annotated[int, Option("--generations", metavar="N", help="The first, random, one counts.")]
Population = Annotated[int, Option("--population", metavar="N", help="Agents in each generation.")]


def evolve(
    clips: Set,
    out: NeededOut,
    agent: Annotated[
        str | None,
        Option(
            "--agent",
            metavar="A",
            help="Evolve the genes of this agent, such as fly or events, and keep its learned weights."
            "  [default: the paper's genome]",
        ),
    ] = None,
    backend: Backend = "fast",
    seed: Seed = 0,
    generations: Generations = 100,
    population: Population = 60,
    rule: Rule = "strict",
    subsystem: Annotated[
        str | None,
        Option(
            "--subsystem",
            metavar="S",
            help="Lock the switch to lgmd, hybrid or dsn; or lplc2, fused or learned.",
        ),
    ] = None,
    settings: Annotated[
        list[str] | None,
        Option("--set", metavar="NAME=VALUE", help="Any other setting, such as mutation=0.4."),
    ] = None,
    resume: Annotated[bool, Option("--resume", help="Go on from the last checkpoint in --out.")] = False,
    scheduler: Scheduler = None,
    cores: Cores = None,
    fps: Fps = None,
    sensor: Sensor = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Evolve agents on a labelled set; writes DIR/best.json."""
    from ..evolution import evolve
    from ..evolution.folder import RESULTS
    from ..outputs import claim

    chosen = _settings(
        settings,
        backend=backend,
        seed=seed,
        generations=generations,
        population=population,
        rule=rule,
        subsystem=subsystem,
    )
    with progress() as update:
        claim(out)
        update("reading and running the set", 0, None)
        evolution = evolve(
            clips,
            out,
            agent=agent,
            resume=resume,
            overwrite=overwrite,
            scheduler=scheduler,
            cores=cores,
            progress=lambda row: update(f"best {row['best']:.1f}", row["generation"], chosen["generations"]),
            source_fps=fps,
            sensor=sensor_size(sensor),
            **chosen,
        )
    content = evolution.as_json()
    rows, columns = (
        content["generations"],
        ("generation", "best", "mean", *evolution.settings.genome.subsystems),
    )
    shown = [*rows[: -1 : -(-len(rows) // 10)], rows[-1]]
    show(
        content,
        as_json,
        table({name: row[name] for name in columns} for row in shown),
        f"\nThe best agent uses {content['best_subsystem']}, with fitness {evolution.best_fitness:.1f}.",
        wrote(out, RESULTS),
    )


def reproduce(
    name: Annotated[
        str, Argument(metavar="NAME", help="An experiment, such as competition. Any other word lists them.")
    ],
    out: NeededOut,
    backend: Annotated[
        str | None, Option("--backend", metavar="B", help=f"{BACKENDS}.  [default: the experiment's]")
    ] = None,
    seeds: Annotated[
        int | None, Option("--seeds", metavar="N", help="Runs a condition.  [default: the experiment's]")
    ] = None,
    seed: Seed = 0,
    generations: Generations = 100,
    settings: Annotated[
        list[str] | None,
        Option("--set", metavar="NAME=VALUE", help="Any other setting, such as rule=strict or spikes=DIR."),
    ] = None,
    scheduler: Scheduler = None,
    cores: Cores = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """A published experiment, as figure and table."""
    from ...stimuli.errors import InputError
    from .. import reproduce_flow, reproduce_wei_yang, reproduce_yue_rind

    experiments = reproduce_yue_rind.EXPERIMENTS | reproduce_wei_yang.EXPERIMENTS | reproduce_flow.EXPERIMENTS
    if name in LOCUST:
        return locust(name, out, backend, seeds, seed, settings, overwrite, as_json)
    if name not in experiments:
        raise InputError(f"{name}: no such experiment; choose {', '.join([*experiments, *LOCUST])}")
    chosen = _settings(settings, backend=backend, seeds=seeds, seed=seed, generations=generations)
    with progress() as update:
        update(name, 0, None)
        content = experiments[name](
            out, scheduler=scheduler, cores=cores, overwrite=overwrite, progress=update, **chosen
        )
    return show(content, as_json, table(content["table"]), f"\nWrote {', '.join(content['files'])}")


def _settings(assignments: list[str] | None, **options: Any) -> dict[str, Any]:
    """The options that were given, and then each NAME=VALUE. A value is JSON, or else a word."""
    from ..evolution import Settings

    chosen = {name: value for name, value in options.items() if value is not None}
    for assignment in assignments or ():
        name, equals, text = assignment.partition("=")
        name, _, gene = name.partition(".")
        if not equals or name not in Settings.model_fields or (name == "ranges") != bool(gene):
            names = ", ".join(Settings.model_fields).replace("ranges", "ranges.GENE")
            raise BadParameter(f"{assignment} is not NAME=VALUE for one of {names}", param_hint="--set")
        try:
            value = json.loads(text)
        except ValueError:
            value = text
        chosen[name] = chosen.get(name, {}) | {gene: value} if gene else value
    return chosen
