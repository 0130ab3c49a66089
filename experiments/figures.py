"""Figures of runs and comparisons."""

from __future__ import annotations

import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_rgb
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine

from ..snn.agent import DIRECTIONS, Agent
from ..snn.flow import FlowAgent
from ..stimuli.files import atomic
from .run import spells, verdict

if TYPE_CHECKING:
    from .compare import Comparison
    from .run import Result
    from .sketch import Raster

ALARM, INK, FAINT = "#d1261f", "#222222", "#8a8a8a"
BLUE, ORANGE, GREEN, PINK, SKY, RUST = "#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00"
NAMES = {"lgmd": "LGMD", "ffi": "FFI", "dsn": "DSN", "hybrid": "hybrid"}
NAMES |= {"lplc2": "LPLC2", "fused": "fused", "learned": "learned", "flow": "flow"}
COLOURS = {"lgmd": BLUE, "ffi": RUST, "dsn": GREEN, "hybrid": ORANGE}
COLOURS |= dict(zip(DIRECTIONS, (GREEN, PINK, SKY, ORANGE), strict=True))
COLOURS |= {
    "lplc2": GREEN,
    "fused": ORANGE,
    "learned": BLUE,
    "flow": FAINT,
    "leftward": GREEN,
    "rightward": PINK,
}
CHANNEL_COLOURS = COLOURS | {"ON": ORANGE, "OFF": BLUE, "": INK}
# Later back ends are drawn thinner, so that equal traces all stay visible.
BACKEND_COLOURS = (SKY, ORANGE, BLUE, GREEN, PINK, RUST)
PICTURES = 7
COLUMNS = 1024  # of a raster; no more than it has pixels
MOST_POINTS = 4000


class Panel(NamedTuple):
    label: str
    lines: dict[str, np.ndarray]
    threshold: float | None


def panels(result: Result) -> list[Panel]:
    """A result's traces, and what each subsystem compares with its threshold."""
    if isinstance(result.agent, Agent):
        return _papers_panels(result)
    if isinstance(result.agent, FlowAgent):
        return [Panel("growth a second", result.traces, result.agent.threshold)]
    outputs, traces = result.agent.outputs(whole=True), result.traces
    chosen_first = sorted(result.alarms, key=lambda name: name != result.agent.genes.subsystem)
    return [
        *(Panel(f"{NAMES[n]} threat", {n: traces[n]}, outputs[n].threshold) for n in chosen_first),
        Panel("threat's side", {name: traces[name] for name in traces if name not in result.alarms}, None),
    ]


def _papers_panels(result: Result) -> list[Panel]:
    genes, traces = result.agent.genes, result.traces
    shown = [
        Panel("LGMD, u", {"lgmd": traces["lgmd"]}, genes.lgmd_threshold if "lgmd" in result.alarms else None),
        Panel("FFI, F", {"ffi": traces["ffi"]}, genes.ffi_threshold if "lgmd" in result.alarms else None),
    ]
    if DIRECTIONS[0] in traces:
        from ..snn.rate import potential

        shown.append(Panel("DSNs, u", {name: traces[name] for name in DIRECTIONS}, None))
        u = {name: traces[name].clip(max=1 - 1e-12) for name in ("lgmd", *DIRECTIONS)}
        excitation = {name: np.log(values / (1 - values)) for name, values in u.items()}
        for name in ("hybrid", "dsn"):
            if name in result.alarms:
                values = potential(genes, name, excitation, result.agent.fusion_input)
                shown.append(Panel(f"{NAMES[name]} sum", {name: values}, getattr(genes, f"{name}_threshold")))
    return shown


def run_figure(result: Result, contact_time: float | None = None) -> Figure:
    """Frames, spike rasters, traces with their thresholds, and alarms."""
    rasters, traces = result.sketch.rasters, panels(result)
    heights = [0.95] * len(rasters) + [1.15] + [0.8] * (len(traces) - 1) + [0.1 + 0.2 * len(result.alarms)]
    subtitle = f"{NAMES[result.agent.genes.subsystem]} on {result.backend}"
    figure, rows = _timeline(result, subtitle, heights, contact_time)
    for axes, raster in zip(rows, rasters.values(), strict=False):
        _raster(axes, raster, result.frames / result.fps)
    for axes, panel in zip(rows[len(rasters) :], traces, strict=False):
        for name, values in panel.lines.items():
            draw_trace(axes, result.times, values, color=COLOURS[name], linewidth=1.5)
        if len(panel.lines) > 1:
            _key(axes, {name: COLOURS[name] for name in panel.lines})
        _finish(axes, panel)
    _alarms(rows[-1], {NAMES[name]: flags for name, flags in result.alarms.items()}, result.fps)
    return figure


def comparison_figure(comparison: Comparison) -> Figure:
    """The back ends' traces and alarms on one clip, overlaid; for a set, every clip's first alarm too."""
    results, clips = comparison.shown, comparison.clips
    rate, spiking = results["rate"], [name for name in results if name != "rate"]
    traces = [  # one to a panel, and only those that cells give
        Panel(panel.label + f"\n{name}" * (len(panel.lines) > 1), {name: values}, panel.threshold)
        for panel in panels(rate)
        for name, values in panel.lines.items()
        if name in rate.traces
    ]
    heights = [1.9] + [1.0] * (len(traces) - 1) + [0.1 + 0.2 * len(results)]
    contact_time = next(clip.contact_time for clip in clips if clip.path == rate.name)
    subtitle = f"{NAMES[rate.agent.genes.subsystem]} on rate, and as spikes"
    figure, rows = _timeline(rate, subtitle, heights + [2.2] * (len(clips) > 1), contact_time, len(clips) > 1)
    widths = np.linspace(1.1 + 1.7 * (len(spiking) - 1) ** 0.8, 1.1, len(spiking))
    styles: dict[str, dict[str, Any]] = {
        name: {"color": colour, "linewidth": width}
        for name, colour, width in zip(spiking, BACKEND_COLOURS, widths, strict=False)
    }
    styles["rate"] = {"color": INK, "linewidth": 1.1, "linestyle": (0, (1, 1.5))}
    correlations = {row["backend"]: row["correlation"] for row in comparison.backends}
    for axes, panel in zip(rows, traces, strict=False):
        (trace,) = panel.lines
        for name, style in styles.items():
            r = None if name == "rate" else correlations[name][trace]
            label = name if r is None else f"{name}, r = {r:.3f}"
            draw_trace(axes, rate.times, results[name].traces[trace], label=label, **style)
        _finish(axes, panel)
    rows[0].legend(loc="upper left", edgecolor="none", framealpha=0.9, fontsize=9, borderaxespad=0.2)
    _alarms(rows[len(traces)], {name: result.alarm for name, result in results.items()}, rate.fps)
    if len(clips) > 1:
        _first_alarms(rows[-1], comparison, styles)
    return figure


def save_figure(figure: Figure, path: Path, dpi: int = 130) -> None:
    with atomic(path) as scratch, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        figure.savefig(scratch, dpi=dpi)


def plain(name: str, most: int = 60) -> str:
    """A file's name as text that a font can take."""
    name = "".join(letter if letter.isprintable() else "?" for letter in Path(name).name or name)
    return name if len(name) <= most else f"{name[: most // 2]}…{name[1 - most // 2 :]}"


def _timeline(
    result: Result, subtitle: str, heights: list[float], contact_time: float | None, footer: bool = False
) -> tuple[Figure, list[Axes]]:
    """A title, a strip of frames, and rows that share the time axis; a `footer` row has its own."""
    size = 10, 2.3 + sum(heights) + 0.1 * len(heights)
    figure = Figure(size, layout=ConstrainedLayoutEngine(w_pad=0.06))
    top, bottom = figure.subfigures(2, 1, height_ratios=[1.6, 0.6 + sum(heights)], squeeze=False).flat
    told = verdict(result.alarm_time) + (f", from the {result.side}" if result.side else "")
    top.suptitle(f"{plain(result.name)}: {told}  ·  {subtitle}", parse_math=False, fontsize=12)
    _strip(list(top.subplots(1, PICTURES, squeeze=False).flat), result)
    rows = list(bottom.subplots(len(heights), 1, height_ratios=heights, squeeze=False).flat)
    timed = rows[:-1] if footer else rows
    for axes in rows:
        axes.spines[["top", "right"]].set_visible(False)
        axes.tick_params(labelsize=8, labelbottom=axes not in timed[:-1])
    end = max(result.frames / result.fps, contact_time or 0)
    for axes in timed:
        axes.set_xlim(0, end)
        if result.alarm_time is not None:
            axes.axvline(result.alarm_time, color=ALARM, linewidth=0.9, zorder=3)
        if contact_time is not None:
            axes.axvline(contact_time, color=INK, linewidth=0.9, linestyle="-.", zorder=3)
    if contact_time is not None:
        place = timed[0].get_xaxis_transform()
        timed[0].text(contact_time, 1.02, "contact", transform=place, fontsize=8, ha="right", va="bottom")
    timed[-1].set_xlabel("time, s", fontsize=9)
    figure.align_ylabels(rows)
    return figure, rows


def _strip(row: list[Axes], result: Result) -> None:
    kept = np.array(sorted(result.sketch.pictures))
    shown = kept[np.abs(kept - np.linspace(0, kept[-1] + 1, PICTURES, False)[:, None]).argmin(axis=1)]
    if result.alarm_frame is not None:
        shown[np.abs(shown - result.alarm_frame).argmin()] = result.alarm_frame
    for axes in row:
        axes.set_axis_off()
    for axes, frame in zip(row, np.unique(shown), strict=False):
        alarm = result.alarm[frame]
        axes.set_axis_on()
        axes.imshow(result.sketch.pictures[frame], cmap="gray", vmin=0, vmax=255)
        axes.set(xticks=[], yticks=[])
        label = f"{frame / result.fps:.2f} s" + (", alarm" if alarm else "")
        axes.set_xlabel(label, fontsize=9, color=ALARM if alarm else INK, labelpad=3)
        axes.spines[:].set(color=ALARM, linewidth=2.5, visible=alarm)


def _raster(axes: Axes, raster: Raster, seconds: float) -> None:
    """A tick a spike. In a long run a column holds many, and its darkness follows their number."""
    colours = {channel: CHANNEL_COLOURS[channel] for channel in raster.channels}
    bins = -(-round(seconds * 1000) // raster.bin_steps)
    merged = -(-bins // COLUMNS)
    counts = np.add.reduceat(raster.counts[..., :bins], np.arange(0, bins, merged), axis=-1)
    ink = np.sqrt(counts / np.percentile(counts[counts > 0], 80)).clip(max=1) if counts.any() else counts
    picture = np.ones((*counts.shape[1:], 3), np.float32)
    for amount, colour in zip(ink, colours.values(), strict=True):
        picture *= 1 - amount[..., None] * (1 - np.array(to_rgb(colour), np.float32))
    extent = (0, counts.shape[-1] * merged * raster.bin_steps / 1000, 0, len(picture))
    pixels = (picture * 255).astype(np.uint8)
    axes.imshow(pixels, aspect="auto", origin="lower", extent=extent, interpolation="nearest")
    axes.set_ylabel(raster.title, fontsize=9)
    axes.set_yticks([0, len(picture)])
    if len(colours) > 1:
        _key(axes, colours)


def _key(axes: Axes, colours: Mapping[str, str]) -> None:
    """Coloured words in the margin, where they hide no data."""
    for n, (word, colour) in enumerate(colours.items()):
        y = 0.5 + 0.2 * ((len(colours) - 1) / 2 - n)
        axes.text(1.005, y, word, color=colour, transform=axes.transAxes, fontsize=8, va="center")


def draw_trace(axes: Axes, times: np.ndarray, values: np.ndarray, **style: Any) -> None:
    """A long trace is drawn by its extremes, so that no peak is lost."""
    if len(values) > MOST_POINTS:
        starts = np.arange(0, len(values), -(-2 * len(values) // MOST_POINTS))
        extremes = np.minimum.reduceat(values, starts), np.maximum.reduceat(values, starts)
        times, values = times[starts].repeat(2), np.column_stack(extremes).ravel()
    if len(values) > 1000:
        style["linewidth"] = 0.6
    axes.plot(times, values, **style)


def _finish(axes: Axes, panel: Panel) -> None:
    axes.set_ylabel(panel.label, fontsize=9)
    if panel.threshold is not None:
        axes.axhline(panel.threshold, color=FAINT, linestyle="--", linewidth=0.9)
        place = axes.get_yaxis_transform()
        axes.text(1.005, panel.threshold, "threshold", color=FAINT, transform=place, fontsize=8, va="center")


def _alarms(axes: Axes, alarms: Mapping[str, np.ndarray], fps: float) -> None:
    for row, flags in enumerate(alarms.values()):
        bars = [(start / fps, (end - start) / fps) for start, end in spells(flags)]
        axes.axhline(row, color="0.9", linewidth=0.8, zorder=0)
        axes.broken_barh(bars, (row - 0.33, 0.66), color=ALARM, linewidth=0.5)
    axes.set_yticks(range(len(alarms)), list(alarms))
    axes.set_ylim(len(alarms) - 0.4, -0.6)
    _key(axes, {"alarm": ALARM})


def _first_alarms(axes: Axes, comparison: Comparison, styles: Mapping[str, dict[str, Any]]) -> None:
    clips = comparison.clips
    for shift, (name, style) in zip(np.linspace(-0.2, 0.2, len(styles)), styles.items(), strict=True):
        times = np.array([clip.alarm_times[name] for clip in clips], float)
        axes.plot(np.arange(len(clips)) + shift, times, "o", markersize=4, color=style["color"], label=name)
    contacts = np.array([clip.contact_time for clip in clips], float)
    axes.plot(contacts, "_", markersize=14, color=FAINT, label="contact")
    step = -(-len(clips) // 40)
    names = [plain(clip.path, 20) for clip in clips[::step]]
    axes.set_xticks(range(0, len(clips), step), names, rotation=40, ha="right", parse_math=False)
    axes.set(xlim=(-0.6, len(clips) - 0.4), ylim=(0, None))
    axes.grid(axis="x", color="0.92")
    axes.set_ylabel("first alarm, s", fontsize=9)
    axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=8, frameon=False, fontsize=8)
