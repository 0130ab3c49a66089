"""`lobula watch`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from .common import (
    Backend,
    Fps,
    Input,
    Json,
    Out,
    Overwrite,
    Seed,
    Sensor,
    progress,
    sensor_size,
    show,
    wrote,
)


def watch(
    source: Input,
    backend: Backend = "fast",
    follow: Annotated[bool, Option("--follow", help="Shift the fovea onto each winner.")] = False,
    side: Annotated[
        int, Option("--side", metavar="N", help="A larger input shrinks until its shorter side is this.")
    ] = 256,
    a: Annotated[float, Option("--a", metavar="A", help="Fields grow by this factor every K pixels.")] = 2.0,
    k: Annotated[
        float | None, Option("--k", metavar="K", help="See --a.  [default: 30 × the shorter side / 256]")
    ] = None,
    seed: Seed = 0,
    mosaic: Annotated[
        Path | None, Option("--mosaic", metavar="FILE", help="A stored mosaic, instead of a new one.")
    ] = None,
    gain_control: Annotated[bool, Option(help="Adapt to the lighting and the noise.")] = True,
    fps: Fps = None,
    sensor: Sensor = None,
    out: Out = None,
    video: Annotated[bool, Option(help="With --out, write an annotated video too.")] = True,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """The retina's attention: where in the periphery most is changing."""
    from ...stimuli.mosaic import Mosaic
    from ..watch import FILES, VIDEO, watch

    with progress() as update:
        track = watch(
            source,
            backend,
            follow=follow,
            side=side,
            a=a,
            k=k,
            seed=seed,
            mosaic=None if mosaic is None else Mosaic.load(mosaic),
            gain_control=gain_control,
            fps=fps,
            sensor=sensor_size(sensor),
            out=out,
            video=video,
            overwrite=overwrite,
            progress=update,
        )
    content = track.as_json()
    ends = zip(("first", "last"), content["track"][:1] + content["track"][1:][-1:], strict=False)
    show(
        content,
        as_json,
        f"{track.clip.name}: a winner in {len(content['track'])} of {content['frames']} frames",
        *(f"  {end} at {row['time']:.2f} s, at ({row['x']:.0f}, {row['y']:.0f})" for end, row in ends),
        wrote(out, [name for name in FILES if video or name != VIDEO])
        or "Pass --out DIR for the track, a figure and a video.",
    )
