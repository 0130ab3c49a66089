"""Figures of evolutions."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ...snn.agent import SUBSYSTEMS, Agent
from ..figures import COLOURS, NAMES, save_figure
from .history import Evolution
from .settings import Settings

GAP = 0.85


def grid(rows: int, columns: int, width: float = 3.0, height: float = 2.0) -> tuple[Figure, np.ndarray]:
    """Panels of this size in inches. The gaps are fixed: fitting them takes longer than an evolution."""
    across, down = (width + GAP) * columns + 0.2, (height + GAP) * rows + 0.3
    margins = {"left": GAP / across, "right": 1 - 0.2 / across, "bottom": 0.5 / down, "top": 1 - 0.65 / down}
    figure = Figure(figsize=(across, down))
    gaps = {"wspace": GAP / width, "hspace": GAP / height}
    panels = figure.subplots(rows, columns, squeeze=False, gridspec_kw=margins | gaps)
    for axes in panels.flat:
        axes.spines[["top", "right"]].set_visible(False)
    return figure, panels


def save(figure: Figure, path: Path) -> None:
    save_figure(figure, path, dpi=100)


def histories(runs: Mapping[str, Evolution]) -> Figure:
    """A row for each run: head counts, fitness, and every agent's switch gene."""
    figure, panels = grid(len(runs), 3)
    for (title, run), (counts, fitness, switch) in zip(runs.items(), panels, strict=True):
        rows = [generation.summary() for generation in run.generations]
        for name in run.settings.genome.subsystems:
            for axes, key, style, label in (
                (counts, name, "-", NAMES[name]),
                (counts, f"{name}_good", ":", None),
                (fitness, f"{name}_best", "-", None),
                (fitness, f"{name}_mean", ":", None),
            ):
                values = np.array([row[key] for row in rows], float)
                axes.plot(1 + np.arange(len(rows)), values, style, color=COLOURS[name], label=label)
        counts.set(ylabel="agents (dotted: ≥ 90%)", xlabel="generation")
        counts.set_title(title, loc="left")
        fitness.set(ylabel="best, % (dotted: mean)", xlabel="generation", ylim=(0, 103))
        switches(switch, run)
    legend(figure)
    return figure


def switches(axes: Axes, run: Evolution) -> None:
    """Every agent's last gene, which in the baseline is its threshold."""
    shown = run.generations[:: 1 + len(run.generations) // 500]
    values = np.array([run.genes(generation.number)[:, -1] for generation in shown])
    numbers = np.broadcast_to([[generation.number] for generation in shown], values.shape)
    for name in run.settings.genome.subsystems:
        own = np.array([generation.subsystems == name for generation in shown])
        axes.plot(numbers[own], values[own], ".", markersize=1.5, color=COLOURS[name])
    gene = run.settings.genes[-1]
    axes.set(xlabel="generation", ylabel=f"{gene} gene", ylim=(0.4, 3.6) if gene == "switch" else None)


def own_genes(run: Evolution) -> list[int]:
    """Genes that the best agent's subsystem depends on, numbered from 1 as in the paper."""
    subsystem = run.best.genes.subsystem
    if isinstance(run.settings, Settings):
        return {"lgmd": [22, 23, 24], "hybrid": [22, 25, 31], "dsn": [17, 18, 21]}[subsystem]
    own = {"lplc2": ["lplc2_gains"], "fused": ["fused_gain"], "flow": ["window"]}.get(subsystem, [])
    return [1 + run.settings.genes.index(name) for name in (*own, f"{subsystem}_threshold", "integration")]


def gene_distributions(run: Evolution, genes: Sequence[int]) -> Figure:
    """A column for each gene, in the first, middle and last generations."""
    numbers = milestones(run)
    figure, panels = grid(len(numbers), len(genes), height=1.2)
    for number, row in zip(numbers, panels, strict=True):
        for gene, axes in zip(genes, row, strict=True):
            limits = getattr(run.settings.ranges, name := run.settings.genes[gene - 1])
            axes.hist(run.genes(number)[:, gene - 1], 30, range=limits, histtype="stepfilled", color="0.35")
            axes.locator_params("y", integer=True)
            axes.set(xlabel=f"gene {gene}: {name}", ylabel=f"agents in\ngeneration {number}")
    return figure


def contests(conditions: Mapping[str, Sequence[Evolution]]) -> Figure:
    """A row for each condition: the mean and middle half of its runs, and the first run's switch genes."""
    figure, panels = grid(len(conditions), 3)
    for (title, runs), (counts, fitness, switch) in zip(conditions.items(), panels, strict=True):
        rows = [[generation.summary() for generation in run.generations] for run in runs]
        for name in SUBSYSTEMS:
            for axes, key in ((counts, name), (fitness, f"{name}_best")):
                values = np.array([[row[key] for row in run] for run in rows], float).T
                alive = np.flatnonzero(~np.isnan(values).all(axis=1))
                if len(alive):
                    band = np.nanpercentile(values[alive], [25, 75], axis=1)
                    axes.fill_between(alive + 1, *band, color=COLOURS[name], alpha=0.2, linewidth=0)
                    axes.plot(
                        alive + 1, np.nanmean(values[alive], axis=1), color=COLOURS[name], label=NAMES[name]
                    )
        counts.set(ylabel="agents", xlabel="generation")
        counts.set_title(f"{title} ({len(runs)} runs)", loc="left")
        fitness.set(ylabel="best fitness, %", xlabel="generation", ylim=(45, 103))
        switches(switch, runs[0])
        switch.set_title(f"seed {runs[0].settings.seed}", loc="left")
    legend(figure)
    return figure


def strip(axes: Axes, frames: np.ndarray, title: str) -> None:
    shown = np.linspace(0, len(frames) - 1, 5).round().astype(int)
    spaced = np.pad(frames[shown], ((0, 0), (0, 0), (2, 2)), constant_values=255)
    axes.imshow(np.hstack(list(spaced)), cmap="gray", vmin=0, vmax=255)
    axes.set_xticks((np.arange(5) + 0.5) * spaced.shape[2], [f"frame {number}" for number in shown])
    axes.set_yticks([])
    axes.set_title(title, loc="left")


def lgmd_response(
    axes: Axes, agent: Agent, traces: Mapping[str, np.ndarray], alarms: Mapping[str, np.ndarray]
) -> None:
    """Both cells as multiples of their thresholds, so that one line serves for both."""
    axes.plot((traces["lgmd"] - 0.5) / max(agent.genes.lgmd_threshold - 0.5, 1e-3), label="LGMD, above rest")
    axes.plot(traces["ffi"] / agent.genes.ffi_threshold, color="#d55e00", label="FFI")
    axes.axhline(1, color="0.5", linestyle="--", label="threshold")
    axes.plot(frames := np.flatnonzero(alarms["lgmd"]), np.full(len(frames), 60), "k*", label="alarm")
    axes.set(xlabel="frame", ylabel="× threshold", ylim=(0, 100))
    axes.set_yscale("symlog", linthresh=1)
    axes.yaxis.set_major_formatter("{x:g}")


def legend(figure: Figure) -> None:
    named = {
        label: line
        for axes in figure.axes
        for line, label in zip(*axes.get_legend_handles_labels(), strict=True)
    }
    figure.legend(named.values(), named, loc="upper right", ncols=5, frameon=False)


def milestones(run: Evolution) -> list[int]:
    """The first, middle and last generations."""
    return sorted({1, (len(run.generations) + 1) // 2, len(run.generations)})
