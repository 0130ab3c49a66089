"""A circuit as the kernel's tables."""

from collections.abc import Collection

import numpy as np

from ..circuit import Circuit, Pool
from .kernel import ARRIVING_LIMIT
from .lanes import LANES
from .layout import Layout, lay_out, terms
from .schedule import schedule
from .tables import GROUP, MATRIX, POOL, TERM, Wiring


def lower(
    circuit: Circuit, record: Collection[str], replay: Collection[str], idle: Collection[str], integer: bool
) -> tuple[Wiring, Layout]:
    window = max(n for n in range(1, LANES + 1) if circuit.frame_steps % n == 0)
    index = {p.name: n for n, p in enumerate(circuit.populations)}
    tapped = {p: found for p in circuit.projections if (found := terms(p)) is not None}
    layout = lay_out(circuit, list(tapped))  # of the whole circuit, so that tapes fit whatever is idle
    live = [p for p in circuit.projections if p.post not in replay and p.post not in idle]
    tapped = {p: tapped[p] for p in live if p in tapped}
    scattered = [p for p in live if p not in tapped and not isinstance(p.synapses, Pool)]
    channels = np.cumsum([0] + [p.shape[0] for p in circuit.populations]).tolist()

    groups, term_rows, taps, watches, weights, pools, matrices = [], [], [], [], [], [], []
    columns, targets, strengths = [np.zeros(0, int)], [np.zeros(0, int)], [np.zeros(0)]
    bias = np.zeros(len(layout.cells), np.float32)
    raster = inbox = 0
    for population in circuit.populations:
        name, grid = population.name, layout.grids[population.name]
        first = {"term": len(term_rows), "weight": len(weights), "pool": len(pools), "matrix": len(matrices)}
        term_weights, most_arriving = [], 0.0
        for projection in (p for p in live if p.post == name):
            pre, delay = index[projection.pre], projection.delay
            if projection in tapped:
                for term, weight in tapped[projection].items():
                    places = [
                        layout.grids[projection.pre].place(*tap[:3])
                        for tap in sorted(term, key=lambda t: -t[3])
                    ]
                    blocks = {(place + lane) // LANES for place in places for lane in (0, LANES - 1)}
                    negative = len(taps) + sum(tap[3] > 0 for tap in term)
                    ends = len(taps) + len(term), len(watches), len(watches) + len(blocks)
                    term_rows.append((pre, delay, len(taps), negative, *ends))
                    taps += places
                    watches += blocks
                    term_weights.append(weight)
                    most_arriving += len(term) * abs(weight).max()
            elif projection in scattered:
                matrix = circuit.matrix(projection).tocsc()
                matrices.append((pre, delay, sum(map(len, columns))))
                columns.append(matrix.indptr.astype(int) + sum(map(len, targets)))
                targets.append(layout.places[name][matrix.indices])
                strengths.append(matrix.data)
            else:
                rows = enumerate(projection.synapses.weights.tolist())
                pools += [(channels[pre] + k, c, delay, w) for c, row in rows for k, w in enumerate(row) if w]
        weights += np.ravel(term_weights, order="F").tolist()
        if biased := np.any(population.bias):
            bias[layout.places[name]] = population.biases.ravel()

        on_chip = integer and not population.driven
        decays = population.membrane_decay, population.synapse_decay
        membrane_decay, synapse_decay = (round(d * 4096) / 4096 for d in decays) if on_chip else decays
        ring = max((window + p.delay for p in tapped if p.pre == name), default=0)
        raster_step = (grid.last_block - grid.block + grid.margin) * LANES
        counts = len(term_weights), len(pools) - first["pool"], len(matrices) - first["matrix"]
        simple = not (population.refractory or synapse_decay or counts[1] or counts[2])
        self_driven = population.driven or biased or population.drop
        group = first | {
            "cells": population.size,
            "block": grid.block,
            "channel_blocks": grid.channel_blocks,
            "channel": channels[index[name]],
            "channels": population.shape[0],
            "ring": ring,
            "raster": raster - (grid.block - grid.margin) * LANES,
            "raster_step": raster_step,
            "terms": counts[0],
            "pools": counts[1],
            "matrices": counts[2],
            "inbox": inbox - grid.block,
            "refractory": population.refractory,
            "driven": population.driven,
            "integer": on_chip,
            "replayed": name in replay,
            "kept": name in record or any(p.pre == name for p in scattered),
            "steady": simple and not counts[0] and not on_chip,
            "event_driven": simple and not self_driven and not (on_chip and most_arriving >= ARRIVING_LIMIT),
            "threshold": population.threshold,
            "floor": population.floor,
            "drop": population.drop or 0,
            "membrane_decay": membrane_decay,
            "synapse_decay": synapse_decay,
        }
        groups.append(tuple(group[field] for field in GROUP.names or ()))
        raster += ring * raster_step
        inbox += grid.last_block - grid.block if counts[2] else 0

    table = np.array(groups, GROUP)
    counted_only = set(replay).difference(p.pre for p in (*tapped, *scattered))
    running = [name for name in index if name not in idle and name not in counted_only]
    jobs, tasks = schedule(running, live, layout.grids, window, {p.post for p in scattered})
    wiring = Wiring(
        window=window,
        frame_windows=circuit.frame_steps // window,
        groups=table,
        terms=np.array(term_rows, TERM),
        taps=np.array(taps, np.int64),
        watches=np.array(watches, np.int64),
        weights=np.array(weights, np.float32),
        pools=np.array(pools, POOL),
        matrices=np.array(matrices, MATRIX),
        columns=np.concatenate(columns, dtype=np.int64),
        targets=np.concatenate(targets, dtype=np.int32),
        strengths=np.concatenate(strengths, dtype=np.float32),
        decays=table["membrane_decay"][:, None] ** np.arange(window + 1),
        bias=bias,
        cells=layout.cells,
        real=layout.real,
        jobs=jobs,
        tasks=tasks,
    )
    return wiring, layout
