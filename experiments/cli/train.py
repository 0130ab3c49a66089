"""`lobula train` and `lobula ablate`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from .common import Json, NeededOut, Overwrite, Seed, progress, show, table, wrote

Clips = Annotated[int, Option(metavar="N", help="Wild clips to render and train on.")]
Epochs = Annotated[int, Option(metavar="N", help="Passes over them.")]
Cache = Annotated[Path | None, Option(metavar="DIR", help="A folder that keeps the clips for the next time.")]
Backgrounds = Annotated[
    list[Path] | None,
    Option("--background", metavar="VIDEO", help="A video without collisions to draw over."),
]


def train(
    out: NeededOut,
    seed: Seed = 0,
    clips: Clips = 50_000,
    epochs: Epochs = 12,
    backgrounds: Backgrounds = None,
    cache: Cache = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Remake the agents fly and events. Takes about two hours, and needs PyTorch."""
    from .. import training

    with progress() as update:
        agents = training.train(out, seed, clips, epochs, backgrounds or (), cache, overwrite, update)
    summaries = {name: agent.summary() for name, agent in agents.items()}
    show(summaries, as_json, wrote(out, [f"{name}.json" for name in agents]))


def ablate(
    out: NeededOut,
    sets: Annotated[list[Path] | None, Argument(metavar="[SET]...", help="More sets to score on.")] = None,
    seed: Seed = 0,
    clips: Clips = 10_000,
    epochs: Epochs = 3,
    cache: Cache = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Train the fly's layers without each mechanism in turn. Needs PyTorch."""
    from .. import training

    with progress() as update:
        rows = training.ablate(out, seed, clips, epochs, sets or (), cache, overwrite, update)
    show({"table": rows}, as_json, table(rows), wrote(out, [training.TABLE]))
