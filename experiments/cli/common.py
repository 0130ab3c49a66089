"""What the commands share: options, progress and output."""

import json
import re
import sys
from collections.abc import Callable, Generator, Iterable, Mapping, Sequence
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from time import monotonic
from typing import Annotated, Any

from typer import Argument, Option

BACKENDS = "rate, fast, brian2, brian2-cpp, nengo, loihi or fast-loihi"
AGENTS = "An agent file, or a built-in agent's name.  [default: fly, or events for events]"
LOG_SECONDS = 10  # between lines of progress, where there is no terminal to draw a bar on

Input = Annotated[str, Argument(metavar="INPUT", help="A video, a folder of images, a .npy or event file.")]
Set = Annotated[str, Argument(metavar="SET", help="A folder with clips.csv: path,label,contact_time.")]
Agent = Annotated[str | None, Option("--agent", metavar="A", help=AGENTS)]
Sensitivity = Annotated[
    float | None,
    Option("--sensitivity", metavar="X", help="Above 1 alarms sooner and more often.  [default: 1]"),
]
Backend = Annotated[str, Option("--backend", metavar="B", help=f"{BACKENDS}.")]
Whole = Annotated[bool, Option("--all", help="Include the subsystems that the switch leaves unused.")]
Fps = Annotated[
    float | None, Option("--fps", metavar="F", help="The frame rate of an input without one.  [default: 25]")
]
Sensor = Annotated[
    str | None, Option("--sensor", metavar="WxH", help="An event camera's size, if its file does not say.")
]
Rule = Annotated[str, Option("--rule", metavar="R", help="How alarms are judged: strict or paper.")]
Seed = Annotated[int, Option("--seed", metavar="N", help="The same seed gives the same result.")]
Cores = Annotated[int | None, Option("--cores", metavar="N", min=1, help="Cores to use.  [default: all]")]
Scheduler = Annotated[str | None, Option("--scheduler", metavar="URL", help="A Dask scheduler to work on.")]
Out = Annotated[Path | None, Option("--out", metavar="DIR", help="A folder for the results.")]
NeededOut = Annotated[Path, Option("--out", metavar="DIR", help="A folder for the results.")]
Overwrite = Annotated[bool, Option("--overwrite", help="Replace earlier results.")]
Json = Annotated[bool, Option("--json", help="Print one JSON object, and nothing else.")]


def sensor_size(text: str | None) -> tuple[int, int] | None:
    from ...stimuli.errors import InputError

    if text is None:
        return None
    if not (sides := re.fullmatch(r"\s*(\d{1,9})\s*[x×,*]\s*(\d{1,9})\s*", text, re.I)):
        raise InputError(f"--sensor {text}: give the width and height in pixels, such as 640x480")
    return int(sides[1]), int(sides[2])


@contextmanager
def progress() -> Generator[Callable[[str, int, int | None], None]]:
    """Wrap a command's work in this. It gives a callback (title, done, total) that shows on standard error.

    Whatever a library prints meanwhile goes there too, so standard output holds the result alone.
    """
    with redirect_stdout(sys.stderr), _bar() if sys.stderr.isatty() else _log() as update:
        yield update


def show(content: Mapping[str, Any], as_json: bool, *lines: str | None) -> None:
    """The result: `content` for a script, or else `lines` for a person."""
    print(json.dumps(content, allow_nan=False) if as_json else "\n".join(filter(None, lines)), flush=True)


def table(rows: Iterable[Mapping[str, Any]]) -> str:
    """Aligned columns of plain text, never cut to the terminal's width."""
    rows = list(rows)
    names = list(dict.fromkeys(name for row in rows for name in row))
    cells = [
        [name.replace("_", " ") for name in names],
        *([_cell(row.get(n)) for n in names] for row in rows),
    ]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return "\n".join("  ".join(map(str.ljust, line, widths)).rstrip() for line in cells)


def wrote(out: Path | None, names: Sequence[str] = ()) -> str | None:
    return out and f"Wrote {', '.join(names)}{' in ' if names else ''}{out}"


def _cell(value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.4g}"
    return "-" if value is None else f"{value:,}" if isinstance(value, int) else str(value)


@contextmanager
def _bar() -> Generator[Callable[[str, int, int | None], None]]:
    from rich import progress as parts
    from rich.console import Console

    title_column = parts.TextColumn("{task.description}", markup=False)
    columns = title_column, parts.BarColumn(), parts.TaskProgressColumn(), parts.TimeRemainingColumn()
    with parts.Progress(*columns, console=Console(file=sys.stderr), transient=True) as bar:
        bar.add_task("starting", total=None)

        def update(title: str, done: int, total: int | None) -> None:
            (task,) = bar.tasks
            if task.description == title:
                bar.update(task.id, completed=done, total=total)
            else:
                bar.remove_task(task.id)
                bar.add_task(title, completed=done, total=total)

        yield update


@contextmanager
def _log() -> Generator[Callable[[str, int, int | None], None]]:
    due, unsaid = monotonic() + LOG_SECONDS, ""

    def update(title: str, done: int, total: int | None) -> None:
        nonlocal due, unsaid
        unsaid = f"{title}: {done} of {total}" if total else f"{title}: {done}" if done else title
        if done and monotonic() > due:
            print(unsaid, file=sys.stderr, flush=True)
            due, unsaid = monotonic() + LOG_SECONDS, ""

    yield update
    if unsaid:
        print(unsaid, file=sys.stderr)
