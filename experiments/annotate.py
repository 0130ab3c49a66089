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
    shown = [panel for panel in panels(result) if panel.threshold is not None]
    charts = [_Chart(panel, height + ROW * row + MARGIN) for row, panel in enumerate(shown)]
    small, large = ImageFont.load_default(14), ImageFont.load_default(26)
    pictures = chain.from_iterable(read(clip, size=(width, height), fps=None).chunks())
    backdrop = Image.new("RGB", (WIDTH, height + ROW * len(charts) + MARGIN), "white")
    for chart in charts:
        chart.draw_axes(ImageDraw.Draw(backdrop), small)
    for frame, (picture, alarm) in enumerate(zip(pictures, result.alarm, strict=True)):
        canvas = backdrop.copy()
        canvas.paste(Image.fromarray(picture.astype(np.uint8)), ((WIDTH - width) // 2, 0))
        draw = ImageDraw.Draw(canvas)
        if alarm:
            draw.rectangle((0, 0, WIDTH - 1, height - 1), outline=ALARM, width=8)
            draw.rectangle((0, 0, 124, 44), ALARM)
            draw.text((62, 23), "ALARM", "white", large, "mm")
        for chart in charts:
            chart.draw_trace(draw, frame)
        draw.text((WIDTH - MARGIN, height + 4), f"{frame / result.fps:.2f} s", INK, small, "ra")
        yield np.asarray(canvas)
        progress("annotating", frame + 1, result.frames)


class _Chart:
    """A trace and its threshold, scrolling past."""

    def __init__(self, panel: Panel, top: int) -> None:
        ((name, values),) = panel.lines.items()
        self._label, self._colour, self._top = panel.label, COLOURS[name], top
        values = np.append(values, panel.threshold or 0)
        y = top + (ROW - MARGIN) * (values.max() - values) / (np.ptp(values) or 1)
        self._y, self._threshold = y[:-1], y[-1]
        self._x = np.linspace(100, WIDTH - 80, min(SPAN, len(self._y))).tolist()

    def draw_axes(self, draw: ImageDraw.ImageDraw, font: ImageFont.BaseImageFont) -> None:
        draw.text((MARGIN, self._top + (ROW - MARGIN) / 2), self._label, self._colour, font, "lm")
        for x in range(int(self._x[0]), int(self._x[-1]), 10):
            draw.line((x, self._threshold, x + 5, self._threshold), FAINT)

    def draw_trace(self, draw: ImageDraw.ImageDraw, frame: int) -> None:
        points = list(zip(self._x, self._y[max(0, frame + 1 - SPAN) : frame + 1].tolist(), strict=False))
        draw.line(points, self._colour, 2)
        draw.circle(points[-1], 3, self._colour)
