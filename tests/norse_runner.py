"""Steps an exported NIR graph with the modules that Norse makes of it.

Norse's own executor feeds one input only, and can reach a node before all of its sources. Its importer
has no LI nodes.
"""

from graphlib import TopologicalSorter

import nir
import norse.torch
import numpy as np
import torch


def run(path, spikes, floors):
    """From the driven cells' spikes, as (steps, *shape), to each neuron node's, as (steps, cells).

    With `floors`, voltages are clamped to the metadata's `v_floor` after each step.
    """
    graph = nir.read(path)
    filters = {name: node for name, node in graph.nodes.items() if isinstance(node, nir.LI)}
    stand_ins = {name: nir.IF(node.r, node.r) for name, node in filters.items()}
    importable = nir.NIRGraph(graph.nodes | stand_ins, graph.edges)
    modules = dict(
        norse.torch.from_nir(importable, ignore_warnings=True, dt=graph.metadata["dt"]).named_children()
    )
    for name, node in filters.items():
        numbers = norse.torch.LIBoxParameters(1 / torch.tensor(node.tau), torch.tensor(node.v_leak))
        modules[name] = norse.torch.LIBoxCell(numbers, dt=graph.metadata["dt"])
    sources = {name: [a for a, b in graph.edges if b == name] for name in graph.nodes}
    order = _without_feedback(graph, sources)
    neurons = [name for name, node in graph.nodes.items() if hasattr(node, "v_threshold")]
    values = {name: torch.zeros(*node.output_type["output"]) for name, node in graph.nodes.items()}
    states, fired = {}, {name: [] for name in neurons}
    with torch.no_grad():
        for step in range(len(next(iter(spikes.values())))):
            for name in order:
                notes = graph.nodes[name].metadata
                if name in graph.inputs:
                    if step >= notes["delay_steps"]:
                        values[name] = torch.tensor(
                            spikes[notes["population"]][step - notes["delay_steps"]]
                        ).float()
                    continue
                arriving = sum(values[source] for source in sources[name])
                if name in filters:
                    values[name], states[name] = modules[name](arriving, states.get(name))
                    continue
                if name not in neurons:
                    values[name] = modules[name](arriving)
                    continue
                if step == 0:
                    arriving = arriving + torch.tensor(notes.get("v_start", 0)).float()
                values[name], states[name] = modules[name](arriving, states.get(name))
                fired[name].append(values[name].numpy().ravel() > 0)
                if floors and "v_floor" in notes:
                    membrane = states[name] if hasattr(states[name], "v") else states[name][1]
                    membrane.v.clamp_(min=notes["v_floor"])
    return {name: np.array(steps) for name, steps in fired.items()}


def _without_feedback(graph, sources):
    """An order in which only the weights that close a loop come before their source."""
    closing = {name for name, node in graph.nodes.items() if node.metadata.get("feedback")}
    return list(
        TopologicalSorter({name: [] if name in closing else sources[name] for name in sources}).static_order()
    )
