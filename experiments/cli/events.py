"""`lobula events`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from .common import Fps, Input, Json, Overwrite, Seed, progress, sensor_size, show


def events(
    source: Input,
    out: Annotated[
        Path, Option("--out", metavar="FILE", help="A .aedat4, .raw, .dat, .es, .txt, .csv or .tsv file.")
    ],
    sensor: Annotated[
        str | None, Option("--sensor", metavar="WxH", help="The camera's size.  [default: the input's]")
    ] = None,
    step: Annotated[
        float, Option(metavar="X", help="The change of log luminance that makes an event.")
    ] = 0.2,
    mismatch: Annotated[float, Option(metavar="X", help="The relative spread of the pixels' steps.")] = 0.0,
    noise: Annotated[float, Option(metavar="X", help="Stray events a pixel a second.")] = 0.0,
    seed: Seed = 0,
    fps: Fps = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """A video as an event camera would have seen it."""
    from ..events import events

    with progress() as update:
        report = events(
            source,
            out,
            sensor=sensor_size(sensor),
            fps=fps,
            step=step,
            mismatch=mismatch,
            noise=noise,
            seed=seed,
            overwrite=overwrite,
            progress=update,
        )
    width, height = report["sensor"]
    show(
        report,
        as_json,
        f"Wrote {out}: {report['events']:,} events in {report['duration']:.2f} s, {width}×{height}",
    )
