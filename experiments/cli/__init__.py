"""The command line, a thin layer on the API.

A command is a function in a file of its own, listed in `COMMANDS`. It imports the API inside its body,
so that `lobula --help` loads nothing heavy.
"""

from collections.abc import Sequence
from typing import Annotated

import typer

from .bench import bench
from .compare import compare
from .demo import demo
from .events import events
from .evolve import evolve, reproduce
from .export import export
from .guard import guarded
from .record import record
from .run import run
from .score import score
from .stimuli import stimuli
from .train import ablate, train
from .watch import watch

COMMANDS = [
    demo,
    run,
    compare,
    stimuli,
    events,
    score,
    evolve,
    train,
    ablate,
    export,
    watch,
    record,
    reproduce,
    bench,
]


def main(arguments: Sequence[str] | None = None) -> None:
    app = typer.Typer(
        add_completion=False,
        no_args_is_help=True,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110},
    )
    app.callback()(_lobula)
    for command in COMMANDS:
        app.command()(command)
    with guarded():
        app(arguments, prog_name="lobula")


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        print("lobula", version("lobula"))
        raise typer.Exit


def _lobula(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    """Insect-inspired spiking vision that sees collisions coming. Start with `lobula demo`."""
