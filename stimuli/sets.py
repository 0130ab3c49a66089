"""Labelled sets of clips: rendered, or a folder of videos with `clips.csv`."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from .render import render
from .scenes import scene, scenes_of


@dataclass(frozen=True)
class Labelled:
    name: str
    source: Path | np.ndarray
    contact_time: float | None


def render_scene(name: str, seed: int = 0, size: tuple[int, int] = (100, 80), fps: float = 25.0) -> Labelled:
    chosen = scene(name, seed)
    return Labelled(name, render(chosen, size, fps), chosen.contact_time)


def render_set(name: str, seed: int = 0) -> list[Labelled]:
    return [Labelled(title, render(one), one.contact_time) for title, one in scenes_of(name, seed).items()]
