"""Figures of evolutions."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ...snn.agent import SUBSYSTEMS, Agent
from ...stimuli.files import atomic
from .history import Evolution
from .settings import GENES

COLOURS = {"lgmd": "#0072b2", "hybrid": "#e69f00", "dsn": "#009e73"}
LABELS = {"lgmd": "LGMD", "hybrid": "hybrid", "dsn": "DSN"}


def grid(rows: int, columns: int, width: float = 3.8, height: float = 2.5) -> tuple[Figure, np.ndarray]:
    figure = Figure(figsize=(width * columns, height * rows + 0.4), layout="constrained")
    panels = figure.subplots(rows, columns, squeeze=False)
    for axes in panels.flat:
        axes.spines[["top", "right"]].set_visible(False)
    return figure, panels


def save(figure: Figure, path: Path) -> None:
    with atomic(path) as scratch:
        figure.savefig(scratch, dpi=100)


def histories(runs: Mapping[str, Evolution]) -> Figure:
    """A row for each run: head counts, fitness, and every agent's switch gene."""
    figure, panels = grid(len(runs), 3)
    for (title, run), (counts, fitness, switch) in zip(runs.items(), panels, strict=True):
        rows = [generation.summary() for generation in run.generations]
        for name in SUBSYSTEMS:
            for axes, key, style, label in (
                (counts, name, "-", LABELS[name]),
                (counts, f"{name}_good", ":", None),
                (fitness, f"{name}_best", "-", None),
                (fitness, f"{name}_mean", ":", None),
            ):
                values = np.array([row[key] for row in rows], float)
                axes.plot(1 + np.arange(len(rows)), values, style, color=COLOURS[name], label=label)
        counts.set(ylabel="agents (dotted: ≥ 90% fit)", xlabel="generation")
        counts.set_title(title, loc="left")
        fitness.set(ylabel="best fitness, % (dotted: mean)", xlabel="generation", ylim=(0, 103))
        switches(switch, run)
    figure.legend(
        *panels[0, 0].get_legend_handles_labels(), loc="outside upper right", ncols=3, frameon=False
    )
    return figure


def switches(axes: Axes, run: Evolution) -> None:
    shown = run.generations[:: 1 + len(run.generations) // 500]
    values = np.array([run.genes(generation.number)[:, -1] for generation in shown])
    numbers = np.broadcast_to([[generation.number] for generation in shown], values.shape)
    for name in SUBSYSTEMS:
        own = np.array([generation.subsystems == name for generation in shown])
        axes.plot(numbers[own], values[own], ".", markersize=1.5, color=COLOURS[name])
    axes.set(xlabel="generation", ylabel="switch gene", ylim=(0.4, 3.6))


def own_genes(agent: Agent) -> list[int]:
    """Three genes that the agent's subsystem depends on, numbered from 1 as in the paper."""
    return {"lgmd": [22, 23, 24], "hybrid": [22, 25, 31], "dsn": [17, 18, 21]}[agent.genes.subsystem]


def gene_distributions(run: Evolution, genes: Sequence[int]) -> Figure:
    """A column for each gene, in the first, middle and last generations."""
    numbers = sorted({1, (len(run.generations) + 1) // 2, len(run.generations)})
    figure, panels = grid(len(numbers), len(genes), height=1.8)
    for number, row in zip(numbers, panels, strict=True):
        for gene, axes in zip(genes, row, strict=True):
            limits = getattr(run.settings.ranges, GENES[gene - 1])
            axes.hist(run.genes(number)[:, gene - 1], 30, range=limits, color="0.35")
            axes.set(xlabel=f"gene {gene}: {GENES[gene - 1]}", ylabel=f"agents in\ngeneration {number}")
    return figure
