"""The tour: a rendered approach, real footage, and one circuit on four simulators."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import count
from pathlib import Path
from typing import Any

from ..stimuli.clip import read
from ..stimuli.files import writing
from ..stimuli.sets import Labelled, render_scene
from ..stimuli.video import sample_footage
from .compare import FIGURE as COMPARISON_FIGURE
from .compare import JSON as COMPARISON_JSON
from .compare import Comparison, compare, listed
from .outputs import Progress, claim, quiet
from .run import FIGURE, JSON, VIDEO, Result, run, save, spells

BACKENDS = ("rate", "brian2", "nengo", "loihi")
SKIPPED = 35  # frames, which leaves the last second
FILES = (
    *(f"{stop}/{name}" for stop in ("approach", "footage") for name in (FIGURE, VIDEO, JSON)),
    COMPARISON_FIGURE,
    COMPARISON_JSON,
)


@dataclass(frozen=True)
class Tour:
    out: Path
    approach: Result
    contact_time: float
    footage: Result
    comparison: Comparison

    def as_json(self) -> dict[str, Any]:
        return {
            "out": str(self.out),
            "files": [str(self.out / name) for name in FILES],
            "approach": {"alarm_time": self.approach.alarm_time, "contact_time": self.contact_time},
            "footage": {"alarm_time": self.footage.alarm_time},
            "comparison": self.comparison.as_json(),
        }


def demo(
    out: str | Path = "lobula-demo",
    backends: Sequence[str] | str = BACKENDS,
    progress: Progress | None = None,
    tell: Callable[[str], object] = quiet,
) -> Tour:
    """If `out` holds a tour already, this one goes in `out/2`, then `out/3`. `tell` gets the commentary."""
    progress, backends = progress or quiet, listed(backends)
    out = _unused(Path(out))
    claim(out, *FILES)

    progress("rendering", 0, None)
    scene = render_scene("approach", size=(400, 320))
    clip, contact = read(scene.source), scene.contact_time
    assert contact is not None
    approach = replace(run(clip, progress=progress, raster=True), name="approach")
    save(approach, out / "approach", clip, progress, contact)
    warning = "There was no alarm."
    if approach.alarm_time is not None:
        warning = f"Spiking neurons raised the alarm {contact - approach.alarm_time:.2f} s before contact."
    tell(f"1. A rendered ball rolls into the camera. {warning}\n   {out / 'approach' / FIGURE}")

    footage = run(sample_footage(), progress=progress, out=out / "footage", video=True)
    seconds = footage.frames / footage.fps
    tell(
        f"2. Real street footage: {seconds:.0f} s, simulated in {footage.seconds['simulate']:.2f} s. "
        f"Nothing hits the camera. False alarms: {len(spells(footage.alarm))}.\n"
        "   It was a background in training, so try your own: `lobula score` and `lobula evolve`.\n"
        f"   {out / 'footage' / FIGURE}"
    )

    # The emulator would take minutes over the default agent.
    tell("3. The end of the approach, seen by the paper's locust circuit on other simulators.")
    ending = Labelled("end of the approach", clip.array()[SKIPPED:], contact - SKIPPED / clip.fps)
    comparison = compare(ending, "paper", backends, progress=progress, out=out)
    return Tour(out, approach, contact, footage, comparison)


def _unused(out: Path) -> Path:
    with writing(out):
        folders = (out / str(n) if n > 1 else out for n in count(1))
        return next(folder for folder in folders if not any((folder / name).exists() for name in FILES))
