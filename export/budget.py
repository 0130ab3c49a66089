"""What a circuit takes of Loihi, by nengo-loihi's own allocator and validation, and the `loihi` export."""

import math
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np

from ..snn.circuit import Circuit, Matrix, Population, Projection
from ..stimuli.files import write_json
from .cores import Core
from .loihi import ChipModel, chip_graph
from .quantise import quantise, report

FORMAT = 1


def budget(circuit: Circuit, chips: int = 1) -> dict[str, Any]:
    """Cores and chips; each population's share; and what stays on the host. Ready for JSON."""
    from nengo_loihi.hardware.allocators import Greedy
    from nengo_loihi.hardware.validate import validate_board

    model = ChipModel(chips)
    model.build(chip_graph(quantise(circuit), chips).network)
    board = Greedy()(model, chips)
    validate_board(board)
    return {
        "cores": sum(board.n_cores_per_chip),
        "chips": board.n_chips,
        "populations": {name: _usage(cores) for name, cores in model.layout.cores.items()},
        "host": {
            population.name: {
                "cells": population.size,
                "delays": sorted({int(p.delay) for p in circuit.projections if p.pre == population.name}),
            }
            for population in circuit.populations
            if population.driven
        },
    }


def export_loihi(circuit: Circuit, path: Path, chips: int = 1) -> dict[str, Any]:
    """Write the budget, what rounding changed and the quantised circuit as JSON; return the first two."""
    summary = budget(circuit, chips) | {"quantising": report(circuit)}
    quantised = quantise(circuit)
    numbers = {
        "frame_steps": int(quantised.frame_steps),
        "populations": [_population(population) for population in quantised.populations],
        "projections": [_projection(quantised, projection) for projection in quantised.projections],
    }
    write_json(path, {"format": FORMAT, **summary, "circuit": numbers})
    return summary


def _usage(cores: list[Core]) -> dict[str, Any]:
    used, limits = np.array([list(core.block.utilization().values()) for core in cores]).transpose(2, 0, 1)
    names = ("compartments", "in_axons", "out_axons", "synapse_bits")
    totals = dict(zip(names, used.sum(axis=0).tolist(), strict=True))
    return {"cores": len(cores), **totals, "fullest": float((used / limits).max())}


def _population(population: Population) -> dict[str, Any]:
    names = [field.name for field in fields(population) if not field.name.startswith("tau_")]
    numbers = {
        name: _plain(getattr(population, name)) for name in (*names, "membrane_decay", "synapse_decay")
    }
    return numbers | {"floor": None} if population.floor == -math.inf else numbers


def _projection(circuit: Circuit, projection: Projection) -> dict[str, Any]:
    if isinstance(projection.synapses, Matrix):
        matrix = circuit.matrix(projection)
        synapses = {"post_cells": matrix.row, "pre_cells": matrix.col, "weights": matrix.data}
    else:
        synapses = vars(projection.synapses)
    kind = type(projection.synapses).__name__.lower()
    numbers = {**vars(projection), "synapses": kind, **synapses}
    return {name: _plain(value) for name, value in numbers.items()}


def _plain(value: Any) -> Any:
    """As JSON's own types, with whole numbers as integers."""
    array = np.asarray(value)
    is_whole = array.dtype.kind == "f" and np.isfinite(array).all() and not (array % 1).any()
    return (array.astype(np.int64) if is_whole else array).tolist()
