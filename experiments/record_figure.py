"""A recording as an electrophysiologist would draw it."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ..snn.biophysics.eye import STRIP_WIDTH, STRIPS
from .figures import BLUE, FAINT, GREEN, INK, RUST, draw_trace, plain
from .firing import firing_rate

if TYPE_CHECKING:
    from .record import Recording


def record_figure(recording: Recording) -> Figure:
    """The raster and rate of all trials, above the first trial's voltages, conductances and calcium."""
    figure = Figure(figsize=(10, 10), layout="constrained")
    rows = list(figure.subplots(7, 1, sharex=True, height_ratios=[0.7, 1, 1.6, 1, 1, 1.2, 0.7]))
    raster, rate, siz, trunk, dendrites, conductances, calcium = rows
    blocked = f"  ·  {', '.join(recording.blocked)} blocked" * bool(recording.blocked)
    figure.suptitle(f"LGMD: {plain(recording.name)}{blocked}", parse_math=False)

    def draw(axes: Axes, name: str, colour: str = INK, label: str | None = None) -> None:
        signal = recording.signal(name)
        times = np.arange(len(signal)) * recording.duration / len(signal)
        draw_trace(axes, times, signal.magnitude[:, 0], color=colour, label=label, linewidth=0.9)

    spikes = [trial.spike_times for trial in recording.trials]
    raster.eventplot(spikes, colors=INK, linelengths=0.8, linewidths=0.6)
    raster.set(ylabel="trials", yticks=[], xlim=(0, recording.duration))
    times = np.arange(0, recording.duration, 0.002)
    draw_trace(rate, times, firing_rate(spikes, times), color=INK)
    rate.set(ylabel="spikes/s", ylim=(0, None))
    draw(siz, "v_siz")
    siz.set_ylabel("initiation zone, mV")
    draw(trunk, "v_trunk")
    trunk.set_ylabel("trunk, mV")
    _dendrites(dendrites, recording)
    for name, colour in ("excitation", BLUE), ("inhibition", RUST), ("adaptation", GREEN):
        draw(conductances, f"g_{name}", colour, name)
    conductances.set_yscale("symlog", linthresh=10)
    conductances.set(ylabel="conductance, nS", ylim=(0, None))
    conductances.legend(loc="upper left", ncols=3, frameon=False, fontsize=9)
    draw(calcium, "calcium", GREEN)
    calcium.set(ylabel="Ca²⁺, µM", xlabel="time, s" + " (dashed: contact)" * bool(recording.contact_time))
    for axes in rows:
        axes.spines[["top", "right"]].set_visible(False)
        if recording.contact_time:
            axes.axvline(recording.contact_time, color=FAINT, linestyle="--", linewidth=0.9)
    figure.align_ylabels()
    return figure


def _dendrites(axes: Axes, recording: Recording) -> None:
    volts, reach = recording.signal("v_dendrites").magnitude, STRIPS * STRIP_WIDTH / 2
    highest = np.maximum.reduceat(volts, np.arange(0, len(volts), 1 + len(volts) // 2000))
    extent = (0, recording.duration, -reach, reach)
    image = axes.imshow(
        highest.T, "magma", aspect="auto", origin="lower", extent=extent, interpolation="none"
    )
    axes.figure.colorbar(image, axes.inset_axes((1.01, 0, 0.012, 1)), label="mV")
    axes.set_ylabel("dendrite, by\nazimuth in °")
