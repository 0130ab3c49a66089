"""`lobula stimuli`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from .common import Json, NeededOut, Overwrite, Seed, progress, show, wrote


def stimuli(
    name: Annotated[str, Argument(metavar="NAME", help="lab, lab-test, driving, looms or wild.")],
    out: NeededOut,
    seed: Seed = 0,
    clips: Annotated[int | None, Option(metavar="N", help="How many, for wild.  [default: 100]")] = None,
    background: Annotated[
        list[Path] | None,
        Option(metavar="VIDEO", help="One without collisions to draw over, for wild; may be repeated."),
    ] = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Render a labelled set of clips."""
    from ...stimuli.sets import LISTING, read_set, render_set, write_set
    from ..outputs import claim

    with progress() as update:
        claim(out, LISTING, overwrite=overwrite)
        update(f"rendering {name}", 0, None)
        write_set(render_set(name, seed, clips, background or ()), out, overwrite)
    listed = [{"path": clip.name, "contact_time": clip.contact_time} for clip in read_set(out)]
    content = {"set": name, "seed": seed, "out": str(out), "clips": listed}
    show(content, as_json, wrote(out, [f"{len(listed)} clips", LISTING]))
