"""The input as a video, above its traces, with a red border while the alarm is on."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from ..stimuli.clip import Clip, read
from ..stimuli.video import write_video
from .figures import ALARM, COLOURS, FAINT, INK, Panel, panels
from .outputs import Progress

if TYPE_CHECKING:
    from .run import Result

WIDTH, MOST_HEIGHT, ROW, MARGIN = 640, 480, 64, 10
SPAN = 100  # frames of trace in view


def write_annotated(path: Path, clip: Clip, result: Result, progress: Progress) -> None:
    """Decodes the clip again, so that no frame has to be kept."""
    write_video(path, _frames(clip, result, progress), result.fps)


def _frames(clip: Clip, result: Result, progress: Progress) -> Iterator[np.ndarray]:
    scale = min(WIDTH / clip.source_size[0], MOST_HEIGHT / clip.source_size[1])
    width, height = (max(1, round(side * scale)) for side in clip.source_size)
    charts = [_Chart(panel) for panel in panels(result) if panel.threshold is not None]
    small, large = ImageFont.load_default(14), ImageFont.load_default(26)
    pictures = chain.from_iterable(read(clip, size=(width, height), fps=None).chunks())
    for frame, (picture, alarm) in enumerate(zip(pictures, result.alarm, strict=True)):
        canvas = Image.new("RGB", (WIDTH, height + ROW * len(charts) + MARGIN), "white")
        canvas.paste(Image.fromarray(picture.astype(np.uint8)), ((WIDTH - width) // 2, 0))
        draw = ImageDraw.Draw(canvas)
        if alarm:
            draw.rectangle((0, 0, WIDTH - 1, height - 1), outline=ALARM, width=8)
            draw.rectangle((0, 0, 124, 44), ALARM)
            draw.text((62, 23), "ALARM", "white", large, "mm")
        for row, chart in enumerate(charts):
            chart.draw(draw, height + ROW * row + MARGIN, frame, small)
        draw.text((WIDTH - MARGIN, height + 4), f"{frame / result.fps:.2f} s", INK, small, "ra")
        yield np.asarray(canvas)
        progress("annotating", frame + 1, result.frames)


class _Chart:
    """A trace and its threshold, scrolling past."""

    def __init__(self, panel: Panel) -> None:
        ((name, values),) = panel.lines.items()
        self._label, self._colour = panel.label, COLOURS[name]
        values = np.append(values, panel.threshold or 0)
        depths = (ROW - MARGIN) * (values.max() - values) / (np.ptp(values) or 1)
        self._depths, self._threshold = depths[:-1], depths[-1]
        self._x = np.linspace(100, WIDTH - 80, min(SPAN, len(self._depths)))

    def draw(self, draw: ImageDraw.ImageDraw, top: int, frame: int, font: ImageFont.BaseImageFont) -> None:
        draw.text((MARGIN, top + (ROW - MARGIN) / 2), self._label, self._colour, font, "lm")
        for x in range(int(self._x[0]), int(self._x[-1]), 10):
            draw.line((x, top + self._threshold, x + 5, top + self._threshold), FAINT)
        recent = top + self._depths[max(0, frame + 1 - SPAN) : frame + 1]
        points = list(zip(self._x.tolist(), recent.tolist(), strict=False))
        draw.line(points, self._colour, 2)
        draw.circle(points[-1], 3, self._colour)
