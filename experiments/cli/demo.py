"""`lobula demo`."""

import sys
from pathlib import Path

from .common import Json, NeededOut, progress, show
from .compare import Backends, summary


def demo(
    out: NeededOut = Path("lobula-demo"),
    backends: Backends = "rate,brian2,nengo,loihi",
    as_json: Json = False,
) -> None:
    """The tour; needs no files."""
    from ..compare import FIGURE
    from ..demo import demo

    # On a terminal the commentary has to go through the progress bar, which keeps it from being drawn over.
    commentary = None if as_json or sys.stdout.isatty() else sys.stdout
    with progress() as update:
        tour = demo(out, backends, update, lambda text: print(text, file=commentary, flush=True))
    show(
        tour.as_json(),
        as_json,
        f"   {tour.out / FIGURE}\n",
        summary(tour.comparison),
        "loihi is nengo-loihi's emulator, not a chip.\n\nNext: lobula run YOUR-VIDEO --out results",
    )
