"""The figures and table of Wei and Yang, and their retina as an eye for the collision circuits."""

from collections.abc import Callable
from functools import partial
from typing import Any, get_args

import numpy as np
from matplotlib.collections import PatchCollection
from matplotlib.figure import Figure
from matplotlib.patches import Circle, Rectangle

from ..snn.agent import Eye
from ..snn.wei_yang import Retina
from ..snn.yue_rind import detector
from ..stimuli import paper_plane as scene
from ..stimuli.dog import TABLE_1, balanced, choose_widths, printed
from ..stimuli.mosaic import Mosaic
from ..stimuli.sets import load_frames
from .evolution import Settings, plots
from .evolution.contest import Row, mean
from .evolution.judge import Judge
from .figures import BLUE, ORANGE, SKY
from .reproduce_yue_rind import HELD_OUT, Bench, Result, rendered, reproduce
from .stream import Stream
from .watch import watch
from .watch_checks import accuracy, on_target
from .watch_figures import draw_track

FIELD = (256, 256)
FLIGHTS: dict[str, dict[str, Any]] = {
    "the paper's: 24 px long, 25 px a frame": {},
    "24 px, 5 px a frame": {"frames": 60},
    "24 px, 5 px a frame, noise 8": {"frames": 60, "noise": 8},
    "12 px, 2.5 px a frame": {"frames": 120, "length": 12, "noise": 1},
    "16 px, dark, 1.5 px a frame": {"frames": 200, "length": 16, "grey": 40, "noise": 1},
    "14 px, as grey as the clutter": {"frames": 120, "length": 14, "grey": 150},
}


def mosaic(bench: Bench) -> Result:
    """Figures 3 and 4: a quarter of the on-centre cells' fields, and how often each pixel is covered."""
    mosaics = [Mosaic.grow(FIELD, seed=seed) for seed in bench.seeds]
    first, (figure, ((fields, coverage),)) = mosaics[0], plots.grid(1, 2, width=5.5, height=4.6)
    cells = np.column_stack([first.x, first.y, first.diameter])[first.on_centre]
    shown = np.random.default_rng(bench.seeds[0]).permutation(cells)[: len(cells) // 4]
    squares = [Rectangle((x - side / 2, y - side / 2), side, side) for x, y, side in shown.tolist()]
    fields.add_collection(PatchCollection(squares, facecolor="none", edgecolor=BLUE, linewidth=0.5))
    fields.set(xlim=(0, FIELD[0]), ylim=(FIELD[1], 0), aspect=1, title="25% of the on-centre fields")
    picture = coverage.imshow(first.coverage, interpolation="nearest")
    figure.colorbar(picture, ticks=range(first.coverage.max() + 1))
    coverage.set_title("fields that cover each pixel")
    measures: dict[str, tuple[int, Callable[[Mosaic], Any]]] = {
        "fovea radius": (47, lambda m: m.geometry.fovea_radius),
        "outermost field": (19, lambda m: m.diameter.max()),
        "cells": (19254, len),
        "cells in the fovea": (4906, lambda m: (m.diameter == 1).sum()),
        "pixels uncovered": (0, lambda m: (m.coverage == 0).sum()),
    }
    table = []
    for name, (paper, measure) in measures.items():
        values = [int(measure(one)) for one in mosaics]
        table.append({"quantity": name, "paper": paper, "least": min(values), "most": max(values)})
    return Result(figure, table)


def dog(bench: Bench) -> Result:
    """Figure 5 and Table 1: the operators as printed and as used, and the widths that section 2.2 chooses."""
    figure, table = Figure((12, 3.8), layout="constrained"), []
    for place, (sign, title) in enumerate(((1, "ON"), (-1, "OFF")), 1):
        surface: Any = figure.add_subplot(1, 3, place, projection="3d", title=f"{title} operator, D = 11")
        surface.plot_surface(*np.mgrid[-5:6, -5:6], sign * balanced(np.ones((11, 11))), cmap="coolwarm")
    profiles = figure.add_subplot(1, 3, 3, xlabel="pixels from the centre", title="ON operators, as used")
    for diameter, (centre, surround) in TABLE_1.items():
        raw, used = printed(diameter), balanced(np.ones((diameter, diameter)))
        profiles.plot(np.arange(diameter) - diameter // 2, used[diameter // 2], label=f"D = {diameter}")
        chosen = choose_widths(diameter)
        table.append(
            {"diameter": diameter, "centre": centre, "surround": surround}
            | {"papers_sum": 0.021 if diameter == 3 else 0.002, "sum": round(float(raw.sum()), 4)}
            | {
                "peak": float(f"{raw[diameter // 2, diameter // 2]:.3g}"),
                "papers_positive_size": diameter - 2,
            }
            | {"balanced_positive_size": int((used[diameter // 2] > 0).sum())}
            | {"chosen_centre": round(chosen[0], 2), "chosen_surround": round(chosen[1], 2)}
        )
    profiles.legend(frameon=False, fontsize=8)
    return Result(figure, table)


def paper_plane(bench: Bench) -> Result:
    """Figures 6-9: half a second's flight, the ganglion cells' events, the third layer, and the track."""
    frames, boxes = scene.paper_plane(bench.seeds[0])
    track = watch(frames, bench.settings["backend"])
    cells, retina = track.mosaic, Retina(track.mosaic)
    events = np.stack([retina.events(frame) for frame in frames])
    measures = retina.pop_out(events).reshape(-1, *retina.grid)
    figure = Figure((16, 6.6), layout="constrained")
    left, right = figure.subfigures(1, 2, width_ratios=[2.5, 1], squeeze=False).flat
    panels = left.subplots(3, 5, subplot_kw={"xticks": [], "yticks": []})
    for frame, (picture, ganglia, third) in zip((2, 4, 7, 10, 12), panels.T, strict=True):
        picture.imshow(frames[frame], "gray", vmin=0, vmax=255)
        x, y, width, height = boxes[frame].tolist()
        picture.add_patch(Rectangle((x - 4, y - 4), width + 8, height + 8, fill=False, color=SKY))
        picture.set_title(f"{frame / track.clip.fps:.2f} s")
        for own, colour in (events[frame] > 0, ORANGE), (events[frame] < 0, BLUE):
            ganglia.scatter(cells.x[own], cells.y[own], 2 * cells.diameter[own], colour, linewidths=0)
        ganglia.add_patch(Circle(track.gaze[frame], track.fovea_radius, fill=False, color="0.6"))
        ganglia.set(xlim=(0, FIELD[0]), ylim=(FIELD[1], 0), aspect=1)
        third.imshow(measures[frame], "Greys", extent=(0, *FIELD, 0))
        third.plot(*track.winners[frame], "r+", markersize=12)
    for axes, title in zip(
        panels[:, 0], ("input", "on (orange) and off events", "pop-out, winner"), strict=True
    ):
        axes.set_ylabel(title)
    draw_track(right.subplots(), track)
    middles, hits = (
        (boxes[:, :2] + boxes[:, 2:] / 2).round(1).tolist(),
        on_target(track.winners, boxes).tolist(),
    )
    places = np.where(np.isnan(track.winners), np.array(None), track.winners.round(1)).tolist()
    table = [
        {"frame": frame, "on_events": int((row > 0).sum()), "off_events": int((row < 0).sum())}
        | dict(zip(("plane_x", "plane_y", "x", "y"), middles[frame] + places[frame], strict=True))
        | {"on_target": hits[frame]}
        for frame, row in enumerate(events)
    ]
    return Result(figure, table)


def watchfulness(bench: Bench) -> Result:
    """The share of frames with the winner on the plane, in steady and flickering light."""
    backends, table = list(dict.fromkeys(["rate", bench.settings["backend"]])), []
    for title, flight in FLIGHTS.items():
        flights = [scene.paper_plane(HELD_OUT[0] + seed, **flight) for seed in bench.seeds]
        for flicker in 0, 0.1:
            counts = [accuracy(one, backends, flicker) for one in flights]
            total = {name: sum(count[name] for count in counts) for name in counts[0]}
            shares = {name: round(100 * hits / total["frames"], 1) for name, hits in total.items()}
            table.append({"flight": title, "flicker": flicker} | shares | {"frames": total["frames"]})
            bench.progress("flights", len(table), 2 * len(FLIGHTS))
    figure, (panels,) = plots.grid(1, 2, width=6, height=3.6)
    for axes, rows, title in zip(panels, (table[::2], table[1::2]), ("steady", "±10% flicker"), strict=True):
        for place, name in enumerate([*backends, "difference"]):
            axes.barh(np.arange(len(rows)) + place / 4, [row[name] for row in rows], 0.25, label=name)
        axes.set(title=title, xlabel="frames on target, %", xlim=(0, 100), ylim=(len(rows), -0.5))
        axes.set_yticks(np.arange(len(rows)) + 0.25, FLIGHTS if axes is panels[0] else [""] * len(rows))
    plots.legend(figure)
    return Result(figure, table)


def eyes(bench: Bench) -> Result:
    """Agents evolved with each eye. The costs are the first run's winner's, with all three subsystems."""
    from ..export.budget import budget

    table, details, firsts, unseen = [], [], {}, rendered("lab", *HELD_OUT)
    for eye in get_args(Eye):
        runs = bench.evolve(eye, rendered("lab", 0, 1, 2), eye=eye)
        winners, firsts[eye] = [run.best for run in runs], runs[0]
        scores = {"fitness": [run.best_fitness for run in runs]}
        for backend in "rate", "fast":
            settings = Settings.of(**bench.settings | {"eye": eye, "backend": backend})
            scores[f"held_out_on_{backend}"] = Judge.of(unseen, settings)(winners).tolist()
        details += [
            {"eye": eye, "seed": run.settings.seed, "subsystem": run.best.genes.subsystem}
            | {name: round(values[n], 1) for name, values in scores.items()}
            for n, run in enumerate(runs)
        ]
        circuit = detector(winners[0]).circuit
        with Stream(winners[0], whole=True) as stream:
            clips = (load_frames(clip, winners[0].size) for clip in rendered("lab", HELD_OUT[0]))
            readings = [stream.feed(frames, last=True) for frames in clips]
        row: Row = {"eye": eye}
        for name, values in scores.items():
            row |= mean(name, values)
        for title, part in (
            ("ganglion_", [p for p in circuit.populations if p.driven]),
            ("", circuit.populations),
        ):
            spikes = np.concatenate([sum(reading.spikes[p.name] for p in part) for reading in readings])
            row[f"{title}neurons"], row[f"{title}spikes_a_frame"] = (
                sum(p.size for p in part),
                round(spikes.mean()),
            )
        table.append(row | {"cores": budget(circuit)["cores"]})
    return Result(
        plots.histories(firsts), table, {"runs": details}, {eye: run.best for eye, run in firsts.items()}
    )


EXPERIMENTS: dict[str, Callable[..., dict[str, Any]]] = {
    "mosaic": partial(reproduce, mosaic, seeds=20),
    "dog": partial(reproduce, dog),
    "paper-plane": partial(reproduce, paper_plane),
    "watchfulness": partial(reproduce, watchfulness, backend="fast", seeds=3),
    "eyes": partial(reproduce, eyes, rule="strict", seeds=5),
}
