"""`lobula bench`."""

from typing import Annotated

from typer import Argument, Option

from .common import Json, progress, show, table


def bench(
    names: Annotated[
        list[str] | None, Argument(metavar="[NAME]...", help="engine, threads, rate, ...  [default: all]")
    ] = None,
    inputs: Annotated[
        list[str] | None,
        Option("--input", metavar="INPUT", help="Time the circuits on this; may be repeated."),
    ] = None,
    as_json: Json = False,
) -> None:
    """Every speed figure in the docs, each beside its baseline."""
    from ..bench import bench

    with progress() as update:
        rows = [race.as_json() for race in bench(names or (), inputs or (), update)]
    show({"benchmarks": rows}, as_json, table(rows) if rows else "Nothing could be measured on this machine.")
