"""A track's files: its table, its figure and the annotated video."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Circle
from PIL import Image, ImageDraw, ImageFont

from ..stimuli.clip import read
from ..stimuli.files import together, write_csv, write_json
from ..stimuli.video import write_video
from .figures import ALARM, BLUE, ORANGE, SKY, plain, save_figure
from .outputs import Progress
from .watch import COLUMNS, CSV, FIGURE, FILES, JSON, VIDEO, Track

VIDEO_SIDE = 640
TRAIL = 1.0  # seconds of the track in view


def write_track(out: Path, track: Track, video: bool, overwrite: bool, progress: Progress) -> None:
    with together(out, *FILES, overwrite=overwrite) as scratch:
        if video:
            write_video(scratch / VIDEO, _annotated(track, progress), track.clip.fps)
        save_figure(track_figure(track), scratch / FIGURE)
        write_csv(scratch / CSV, track.rows(), COLUMNS)
        write_json(scratch / JSON, track.as_json())


def track_figure(track: Track) -> Figure:
    figure = Figure((11, 4.6), layout="constrained")
    picture, course = figure.subplots(1, 2)
    draw_track(picture, track)
    times = np.arange(len(track.winners)) / track.clip.fps
    for name, colour, winners, gaze in zip("xy", (BLUE, ORANGE), track.winners.T, track.gaze.T, strict=True):
        course.plot(times, winners, ".", color=colour, markersize=4, label=f"winner's {name}")
        course.step(times, gaze, color=colour, linewidth=0.8, alpha=0.6, label=f"fovea's {name}")
    course.set(xlabel="time, s", ylabel="pixels", ylim=(0, max(track.clip.source_size)))
    course.spines[["top", "right"]].set_visible(False)
    course.legend(ncols=4, frameon=False, loc="lower center", bbox_to_anchor=(0.5, 1), fontsize=8)
    won = np.isfinite(track.winners[:, 0]).sum()
    figure.suptitle(f"{plain(track.clip.name)}: a winner in {won} of {len(times)} frames", parse_math=False)
    return figure


def draw_track(axes: Axes, track: Track) -> None:
    """The working memory over the first frame, with the fovea where it began."""
    (width, height), times = track.clip.source_size, np.arange(len(track.winners)) / track.clip.fps
    first = next(track.clip.chunks())[0]
    axes.imshow(first, "gray", vmin=0, vmax=255, extent=(-0.5, width - 0.5, height - 0.5, -0.5))
    axes.add_patch(Circle(track.gaze[0], track.fovea_radius, fill=False, color=SKY))
    dots = axes.scatter(*track.winners.T, s=18, c=times, cmap="autumn", vmin=0, vmax=times[-1])
    axes.figure.colorbar(dots, label="time, s", shrink=0.8)


def _annotated(track: Track, progress: Progress) -> Iterator[np.ndarray]:
    """Decodes the clip again, so that no frame has to be kept."""
    scale, fps = VIDEO_SIDE / max(track.clip.source_size), track.clip.fps
    width, height = (max(2, round(side * scale)) for side in track.clip.source_size)
    winners, gaze = (track.winners + 0.5) * scale, (track.gaze + 0.5) * scale
    pictures = chain.from_iterable(read(track.clip, size=(width, height), fps=None).chunks())
    font = ImageFont.load_default(14)
    for frame, picture in enumerate(pictures):
        canvas = Image.fromarray(picture.astype(np.uint8)).convert("RGB")
        draw = ImageDraw.Draw(canvas)
        draw.circle(gaze[frame].tolist(), track.fovea_radius * scale, outline=SKY, width=2)
        trail = winners[max(0, frame - min(round(TRAIL * fps), 100)) : frame]
        for place in trail[np.isfinite(trail[:, 0])].tolist():
            draw.circle(place, 2, ORANGE)
        if np.isfinite(winners[frame, 0]):
            draw.circle(winners[frame].tolist(), 16, outline=ALARM, width=3)
        draw.text((8, 6), f"{frame / fps:.2f} s", "white", font, stroke_width=1, stroke_fill="black")
        yield np.asarray(canvas)
        progress("annotating", frame + 1, len(winners))
