"""Labelled sets of clips: rendered, or a folder of videos with `clips.csv`."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from .clip import Clip, read
from .errors import InputError
from .files import refuse_to_replace, together, writing
from .labels import read_labels, write_labels
from .render import render
from .scenes import scene, scenes_of
from .source import Size, naming
from .video import write_video

LISTING = "clips.csv"
WILD_SECONDS = 3.2  # long enough for an alarm to come too early
MAX_WILD_CLIPS = 5000  # 3.2 GB


@dataclass(frozen=True)
class Labelled:
    """A clip, and the seconds from its start to the contact; None if nothing collides."""

    name: str
    source: Path | np.ndarray
    contact_time: float | None
    fps: float | None = None
    """The rate of a source that has none of its own, 25 unless given."""
    place: str | None = None
    """The file and row that list it, for messages."""

    @property
    def is_collision(self) -> bool:
        return self.contact_time is not None

    def check_contact(self, frames: int, fps: float) -> None:
        """Refuse a contact time outside the clip, now that decoding has given its length."""
        # Changing the frame rate can shorten a clip by a frame.
        if self.contact_time is not None and not 0 <= self.contact_time <= (frames + 1) / fps:
            raise InputError(
                (f"{self.place}: " if self.place else "")
                + f"contact_time {self.contact_time:g} is outside {self.name}, which lasts {frames / fps:g} s"
            )


def render_scene(name: str, seed: int = 0, size: Size = (100, 80), fps: float = 25.0) -> Labelled:
    """One of `scenes.SCENES`."""
    chosen = scene(name, seed)
    return Labelled(name, render(chosen, size, fps), chosen.contact_time, fps)


def render_set(
    name: str, seed: int = 0, clips: int | None = None, backgrounds: Sequence[str | Path] = ()
) -> list[Labelled]:
    """One of `scenes.SETS`, or `wild`, at 100×80 and 25 frames/s. Each seed gives other places and paths.

    `wild` has any number of `clips`, 100 by default. Some are drawn over `backgrounds`, which are videos.
    """
    if name == "wild":
        return _wild(seed, 100 if clips is None else clips, backgrounds)
    if clips is not None or backgrounds:
        raise InputError(f"{name}: only the set wild takes a number of clips, or backgrounds")
    return [Labelled(title, render(one), one.contact_time) for title, one in scenes_of(name, seed).items()]


def _wild(seed: int, clips: int, backgrounds: Sequence[str | Path]) -> list[Labelled]:
    from .wild import read_backgrounds, shoot

    if not 1 <= clips <= MAX_WILD_CLIPS:
        raise InputError(f"wild: has from 1 to {MAX_WILD_CLIPS:,} clips, not {clips}")
    videos = read_backgrounds(backgrounds)
    shots = (shoot("wild", seed, number, WILD_SECONDS, videos) for number in range(clips))
    return [
        Labelled(f"{n:04}-{shot.kind}", shot.frames, shot.contact_time) for n, shot in enumerate(shots, 1)
    ]


def read_set(folder_or_csv: str | Path) -> list[Labelled]:
    """The clips that a `clips.csv` lists. They are known to exist, but not yet decoded."""
    listing = Path(folder_or_csv)
    with naming(str(listing)):
        if listing.is_dir() and not (listing := listing / LISTING).exists():
            listing = next(listing.parent.glob("[cC][lL][iI][pP][sS].[cC][sS][vV]"), listing)
    clips: dict[str, Labelled] = {}
    for place, name, contact_time in read_labels(listing):
        source = listing.parent.absolute() / name.replace("\\", "/")
        if not os.path.exists(source):  # noqa: PTH110  (Path.exists raises on a name that is too long)
            raise InputError(f"{place}: the clip {name} is missing (looked for {source})")
        clip = Labelled(name, source, contact_time, place=place)
        if (first := clips.setdefault(os.path.realpath(source), clip)) is not clip:
            raise InputError(f"{place}: {name} is listed already, in {first.place}")
    return list(clips.values())


def write_set(clips: Sequence[Labelled], folder: str | Path, overwrite: bool = False) -> None:
    """Write clips of uint8 frames as lossless videos, and then their `clips.csv`."""
    listing = Path(folder) / LISTING
    videos: dict[Path, tuple[Labelled, np.ndarray]] = {}
    for clip in clips:
        video = Path(folder) / f"{clip.name}.mkv"
        if not isinstance(clip.source, np.ndarray):
            raise InputError(f"{clip.name}: is a file already; list it in a {LISTING} instead")
        if not clip.name or Path(clip.name).name != clip.name or "\\" in clip.name or video in videos:
            raise InputError(f"{clip.name!r}: each clip needs a name of its own, without a folder in it")
        videos[video] = clip, clip.source
    with writing(Path(folder)):
        refuse_to_replace(listing, *videos, overwrite=overwrite)
    with together(Path(folder), *(video.name for video in videos), LISTING, overwrite=overwrite) as scratch:
        for video, (clip, frames) in videos.items():
            write_video(scratch / video.name, frames, clip.fps or 25.0, lossless=True)
        write_labels(
            scratch / LISTING, ((video.name, clip.contact_time) for video, (clip, _) in videos.items())
        )


def load(
    clip: Labelled,
    size: Size = (100, 80),
    fps: float = 25.0,
    source_fps: float | None = None,
    sensor: Size | None = None,
) -> Clip:
    """The clip as a stream. `source_fps` and `sensor` serve where neither its file nor its label tells."""
    return read(clip.source, size=size, fps=fps, source_fps=clip.fps or source_fps, sensor=sensor)


def load_frames(
    clip: Labelled,
    size: Size = (100, 80),
    fps: float = 25.0,
    source_fps: float | None = None,
    sensor: Size | None = None,
) -> np.ndarray:
    """The whole clip in memory, with its contact time checked."""
    frames = load(clip, size, fps, source_fps, sensor).array()
    clip.check_contact(len(frames), fps)
    return frames


def require_both_classes(clips: Sequence[Labelled], name: str = "the set") -> None:
    """With one class only, an agent that ignores what it sees would be perfect."""
    for label, is_collision in (("collision", True), ("non-collision", False)):
        if not any(clip.is_collision == is_collision for clip in clips):
            raise InputError(f"{name}: has no {label} clip, and evolution needs both classes")
