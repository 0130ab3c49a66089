"""`lobula compare`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option

from .common import (
    BACKENDS,
    Agent,
    Fps,
    Json,
    Out,
    Overwrite,
    Sensitivity,
    Sensor,
    Whole,
    progress,
    sensor_size,
    show,
    table,
    wrote,
)

if TYPE_CHECKING:
    from ..compare import Comparison

Backends = Annotated[str, Option("--backends", metavar="B,B", help=f"Any of {BACKENDS}.")]


def compare(
    source: Annotated[str, Argument(metavar="INPUT|SET", help="One input, or a folder with clips.csv.")],
    agent: Agent = None,
    sensitivity: Sensitivity = None,
    backends: Backends = "rate,fast,fast-loihi",
    whole: Whole = False,
    fps: Fps = None,
    sensor: Sensor = None,
    out: Out = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Spiking against rate, and back end against back end."""
    from ..compare import FIGURE, JSON, compare

    with progress() as update:
        comparison = compare(
            source,
            agent,
            backends,
            whole,
            fps,
            update,
            sensitivity=sensitivity,
            sensor=sensor_size(sensor),
            out=out,
            overwrite=overwrite,
        )
    show(comparison.as_json(), as_json, summary(comparison), wrote(out, [JSON, FIGURE]))


def summary(comparison: Comparison) -> str:
    """A column for each back end."""
    from ..backends import QUANTISED

    clips, lines = comparison.clips, {}
    for row in comparison.backends:
        mismatch, joules = row.get("mismatch", {}), row.get("estimated_loihi_joules")
        if len(clips) == 1:
            column = {"first alarm, s": clips[0].alarm_times[row["backend"]]}
        else:
            column = {f"clips with an alarm, of {len(clips)}": row["clips_with_alarm"]}
        column = column | {
            "same outcome as rate": f"{row['same_outcome']:.0%}",
            **{f"r with rate, {name}": r for name, r in row["correlation"].items()},
            "spikes set against": mismatch.get("against"),
            "  the same spikes": mismatch.get("same_spikes"),
            "  spikes that differ": mismatch.get("differing_spikes"),
            "  in the worst population": f"{mismatch['worst']:.3%}" if mismatch else None,
            "building, s": round(row["seconds"]["build"], 2),
            "simulating, s": round(row["seconds"]["simulate"], 3),
            "spikes": row.get("spikes"),
            "synaptic operations": row.get("synaptic_operations"),
            "multiply-adds": row.get("multiply_adds"),
            "Loihi energy, mJ (estimate)": joules and 1000 * joules,
        }
        for title, value in column.items():
            lines.setdefault(title, {"": title})[row["backend"]] = value
    filled = [line for line in lines.values() if any(v is not None for v in list(line.values())[1:])]
    pairs = [(row["backend"], row["mismatch"]) for row in comparison.backends if "mismatch" in row]
    notes = ["Times include recording every spike, in order to compare them."] if pairs else []
    notes += [
        f"{name} and {other} are not meant to match spike for spike: one is rounded to the chip's integers."
        for name, mismatch in pairs
        if (name in QUANTISED) != ((other := mismatch["against"]) in QUANTISED)
        and not mismatch["same_spikes"]
    ]
    return "\n".join([table(filled), *[""] * bool(notes), *notes])
