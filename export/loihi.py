"""The `loihi` back end: a quantised circuit's Nengo graph on nengo-loihi's emulator, or on a board."""

# Nengo's signatures type every default as a sentinel.
# pyright: reportArgumentType=false, reportCallIssue=false

from __future__ import annotations

import warnings
from collections.abc import Collection
from typing import Any

import numpy as np
from scipy.sparse import csr_matrix

from ..snn.circuit import Circuit, CircuitError
from ..stimuli.errors import InputError
from .chip import ChipPopulation
from .cores import Feed, Layout, fewest_cores, lay_out
from .nengo_graph import DT, Decay, Graph, Nengo, Pooling
from .quantise import quantise

with warnings.catch_warnings(action="ignore"):  # see cores.py
    import nengo
    import nengo_loihi
    from nengo.builder.network import seed_network
    from nengo_loihi.builder import Model
    from nengo_loihi.builder.inputs import HostSendNode
    from nengo_loihi.builder.probe import probemap
    from nengo_loihi.builder.validate import validate_model
    from nengo_loihi.hardware import HAS_NXSDK
    from nengo_loihi.passthrough import base_obj
    from nengo_loihi.probe import LoihiProbe
    from nengo_loihi.splitter import Split


def chip_graph(quantised: Circuit, chips: int) -> Graph:
    """With the driven cells and their delay lines marked for the host."""
    fewest_cores([p for p in quantised.populations if not p.driven], chips)  # before any large array is made
    graph = Graph(quantised, for_chip=True)
    nengo_loihi.add_params(graph.network)
    for name in graph.inputs:
        graph.network.config[graph.ensembles[name]].on_chip = False
    return graph


class ChipModel(Model):
    """Builds a graph's host side with Nengo, and lays its other ensembles out on cores."""

    def __init__(self, chips: int) -> None:
        super().__init__(DT)
        self.chips = chips
        self.layout = Layout({}, {})

    def build(self, obj: Any, *_: Any, **__: Any) -> None:
        network, host = obj, self.host_pre
        self.split = split = Split(network, precompute=True, remove_passthrough=False)
        seed_network(network, host.seeds, host.seeded)
        populations = [_population(e) for e in network.all_ensembles if split.on_chip(e)]
        feeds: dict[str, list[Feed]] = {population.name: [] for population in populations}
        for part in (*network.all_ensembles, *network.all_nodes):
            if not split.on_chip(part):
                host.build(part)
        for connection in network.all_connections:
            pre, post = base_obj(connection.pre), base_obj(connection.post)
            if not (split.on_chip(pre) or split.on_chip(post)):
                host.build(connection)
            elif split.on_chip(post) and isinstance(connection.synapse, Decay):
                source = _population(pre).name if split.on_chip(pre) else connection.pre_obj
                feeds[_population(post).name].append(_feed(source, connection.transform))
            else:
                raise CircuitError(f"{connection}: on Loihi, only a circuit's projections can join the chip")
        self.layout = lay_out(populations, feeds, self.chips)
        for cores in self.layout.cores.values():
            for core in cores:
                self.add_block(core.block)
        for source, spike_input in self.layout.inputs.items():
            self._send(source, spike_input)
        for probe in network.all_probes:
            self._probe(probe) if split.on_chip(probe) else host.build(probe)
        if self.blocks:
            validate_model(self)

    def _send(self, source: Any, spike_input: Any) -> None:
        sender = HostSendNode(spike_input.n_neurons, add_to_container=False)
        connection = nengo.Connection(source, sender, synapse=None, add_to_container=False)
        self.host_pre.seeds[connection] = 0
        self.host_pre.build(sender)
        self.host_pre.build(connection)
        self.add_input(spike_input)
        self.host2chip_senders[sender] = self.spike_targets[spike_input] = spike_input

    def _probe(self, probe: Any) -> None:
        key = probemap.get(type(probe.obj), {}).get(probe.attr)
        if key not in ("spiked", "voltage", "current") or probe.slice or probe.sample_every:
            raise CircuitError(
                f"{probe}: on Loihi, probe all the neurons' output, voltage or input, every step"
            )
        cores = self.layout.cores[_population(probe.obj.ensemble).name]
        order = np.argsort(np.concatenate([core.cells for core in cores]))
        blocks = [core.block for core in cores]
        self.objs[probe]["out"] = reader = LoihiProbe(blocks, key, synapse=probe.synapse, reindexing=order)
        self.add_probe(reader)
        self.nengo_probes.append(probe)
        self.params[probe] = []


def _feed(source: Any, transform: Any) -> Feed:
    if isinstance(transform, Pooling):
        return Feed(source, csr_matrix(transform.stages.weights), transform.stages.channels)
    return Feed(source, transform.init, np.arange(transform.size_in))


def _population(ensemble: Any) -> ChipPopulation:
    population = getattr(ensemble.neuron_type, "population", None)
    if not isinstance(population, ChipPopulation):
        raise CircuitError(f"{ensemble}: on Loihi, only a circuit's populations can be on the chip")
    return population


class Loihi(Nengo):
    """`circuit` is the quantised form. Probes added to `network` take effect after a reset.

    `target` is "sim", the emulator, or "loihi", a board, which is untested and takes `hardware_options`.
    """

    def __init__(
        self,
        circuit: Circuit,
        record: Collection[str] = (),
        target: str = "sim",
        chips: int = 1,
        **hardware_options: Any,
    ) -> None:
        if target not in ("sim", "loihi"):
            raise InputError(f"{target}: no such Loihi target; choose sim, the emulator, or loihi, a board")
        if target == "loihi" and not HAS_NXSDK:
            raise InputError("loihi: a board needs Intel's NxSDK, which is not installed")
        self.target, self.chips, self._hardware_options = target, chips, hardware_options
        super().__init__(circuit, record)
        _ = self.simulator  # so that a circuit that does not fit is refused now

    def reset(self, circuit: Circuit | None = None) -> None:
        super().reset(circuit and quantise(circuit))

    def _graph(self, circuit: Circuit) -> Graph:
        return chip_graph(circuit, self.chips)

    def _build(self) -> Any:
        if all(population.driven for population in self.circuit.populations):
            return super()._build()  # nengo-loihi will not run an empty chip
        model, options = ChipModel(self.chips), {"n_chips": self.chips, **self._hardware_options}
        with np.errstate(invalid="ignore"):  # the emulator marks integers as unset with NaN
            simulator: Any = nengo_loihi.Simulator(
                self.network, DT, model=model, precompute=True, target=self.target, hardware_options=options
            )
        if self.target == "sim":
            _name_overflows(simulator.sims["emulator"])
        return simulator.__enter__()  # connects to a board

    def _advance(self, steps: int) -> None:
        self.simulator.run_steps(steps)

    def _history(self, probe: nengo.Probe) -> list[np.ndarray]:
        model = self.simulator.model
        return (model if probe in model.params else model.host_pre).params[probe]


def _name_overflows(emulator: Any) -> None:
    """Left alone, the emulator wraps round, and warns without saying where."""
    slices = emulator.block_info.slices

    def check(values: np.ndarray, bits: int, name: str) -> None:
        for cell in (values.argmin(), values.argmax()):
            if not -(2**bits) <= values[cell] < 2**bits:
                block = next(block for block, cells in slices.items() if cell < cells.stop)
                raise CircuitError(f"population {block.label}: its input overflows Loihi's accumulators")

    emulator.compartment._overflow = check
