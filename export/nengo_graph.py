"""Any circuit as a `nengo.Network`, and the `nengo` back end.

A population is an ensemble, a projection is a connection between neurons, and a spike has height 1.
"""

# Nengo's signatures type every default as a sentinel.
# pyright: reportArgumentType=false

from __future__ import annotations

import warnings
from collections import deque
from collections.abc import Callable, Collection
from time import perf_counter
from typing import Any, ClassVar

import numpy as np
from scipy.sparse import csr_matrix

from ..snn.circuit import Circuit, Pool, Population, Projection
from ..snn.simulator import Activity, Currents, Simulator, Spikes
from .pools import Stages

with warnings.catch_warnings(action="ignore", category=DeprecationWarning):  # it imports numpy.core
    import nengo
    from nengo.builder import Builder, Model, Signal
    from nengo.builder.operator import SimPyFunc
    from nengo.dists import Choice
    from nengo.neurons import NeuronType
    from nengo.params import IntParam, NumberParam, Parameter
    from nengo.synapses import Synapse
    from nengo.transforms import Transform

DT = 0.001
BATCH = 10  # steps between emptyings of the probes, which hold a value for every cell and step


def _decayed(x: np.ndarray, kept: float, grain: float | None) -> np.ndarray:
    return np.trunc(x * (kept / grain)) * grain if grain else x * kept


class Cells(NeuronType):
    """A population's neurons. Nengo's own types interpolate spike times, and so fire differently."""

    state: ClassVar = {"voltage": Choice([0]), "refractory_steps": Choice([0])}
    negative = False
    spiking = True
    population: Any = Parameter("population", readonly=True)

    def __init__(self, population: Population) -> None:
        super().__init__()
        self.population = population

    @property
    def _argreprs(self) -> list[str]:
        return [repr(self.population.name)]

    def step(self, dt: float, J: np.ndarray, output: np.ndarray, **state: np.ndarray) -> None:
        cells, voltage, silent = self.population, state["voltage"], state["refractory_steps"]
        if cells.membrane_decay != 1:
            voltage[:] = _decayed(voltage, cells.membrane_decay, cells.grain)
        voltage += J
        if cells.floor > -np.inf:
            np.maximum(voltage, cells.floor, out=voltage)
        if cells.refractory:
            voltage[silent > 0] = 0
            silent -= silent > 0
        fired = np.flatnonzero(voltage > cells.threshold)
        voltage[fired] = 0 if cells.drop is None else voltage[fired] - cells.drop
        silent[fired] = cells.refractory
        output.fill(0)
        output[fired] = 1

    def rates(self, x: np.ndarray, gain: np.ndarray, bias: np.ndarray) -> np.ndarray:
        """Spikes a step under steady currents. Nengo solves for decoders with these."""
        currents = self.current(x, gain, bias)
        flat = currents.ravel()
        state, output, total = self.make_state(flat.size), np.zeros(flat.size), np.zeros(flat.size)
        for _ in range(200):
            self.step(DT, flat, output, **state)
            total += output
        return total.reshape(currents.shape) / 200

    def max_rates_intercepts(self, gain: np.ndarray, bias: np.ndarray) -> Any:
        return None, None  # Nengo would search for them at every build, and use neither


class Decay(Synapse):
    """A current that jumps by what arrives, and keeps the share `kept` of itself each step, in grains."""

    kept: Any = NumberParam("kept", readonly=True)
    grain: Any = NumberParam("grain", optional=True, readonly=True)

    def __init__(self, kept: float, grain: float | None = None) -> None:
        super().__init__()
        self.kept, self.grain = kept, grain

    def make_state(self, shape_in: Any, shape_out: Any, dt: float, dtype: Any = None, y0: Any = None) -> dict:
        return {"current": np.zeros(shape_out, dtype)}

    def make_step(self, shape_in: Any, shape_out: Any, dt: float, rng: Any, state: Any) -> Callable:
        current, kept, grain = state["current"], self.kept, self.grain
        return lambda _, spikes: (
            np.add(_decayed(current, kept, grain), spikes, out=current) if kept else spikes
        )


class DelayLine(nengo.Process):
    """Gives out what it took in `steps` steps ago."""

    steps: Any = IntParam("steps", low=1, readonly=True)

    def __init__(self, steps: int) -> None:
        super().__init__()
        self.steps = steps

    def make_step(self, shape_in: Any, shape_out: Any, dt: float, rng: Any, state: Any) -> Callable:
        line = deque([np.zeros(shape_in, bool)] * self.steps)

        def step(_: float, spikes: np.ndarray) -> np.ndarray:
            line.append(spikes != 0)
            return line.popleft()

        return step


class Pooling(Transform):
    """Counts each channel's spikes, and weights the counts."""

    stages: Any = Parameter("stages", readonly=True)

    def __init__(self, stages: Stages) -> None:
        super().__init__()
        self.stages = stages

    @property
    def _argreprs(self) -> list[str]:
        return [f"{self.size_in} to {self.size_out}"]

    @property
    def size_in(self) -> int:
        return len(self.stages.channels)

    @property
    def size_out(self) -> int:
        return len(self.stages.weights)


@Builder.register(Pooling)
def _build_pooling(model: Model, pooling: Pooling, spikes: Signal, **_: Any) -> tuple[Signal, None]:
    weighted = Signal(shape=pooling.size_out, name=f"{pooling}.weighted")
    model.add_op(SimPyFunc(weighted, pooling.stages, t=None, x=spikes))
    return weighted, None


class Graph:
    """A circuit's network. `inputs` are nodes that give the driven cells what `currents` now holds.

    Rounding a sum is not summing the rounded, so projections onto cells with a grain meet in a node, and
    share one synapse. A graph `for_chip` has no such nodes, as Loihi's cells do that themselves.
    """

    def __init__(self, circuit: Circuit, for_chip: bool = False) -> None:
        self.circuit = circuit
        self.network = nengo.Network(label="lobula", seed=0)
        self.currents = {p.name: np.zeros(p.size) for p in circuit.populations if p.driven}
        self._lines: dict[tuple[str, int], nengo.Node] = {}
        with self.network:
            self.ensembles = {p.name: _ensemble(p) for p in circuit.populations}
            self.inputs = {name: self._input(name) for name in self.currents}
            for cells in circuit.populations:
                incoming = [p for p in circuit.projections if p.post == cells.name]
                target, synapse = self.ensembles[cells.name].neurons, Decay(cells.synapse_decay, cells.grain)
                if cells.grain and cells.synapse_decay and len(incoming) > 1 and not for_chip:
                    meeting = nengo.Node(size_in=cells.size, label=f"{cells.name}, arriving")
                    nengo.Connection(meeting, target, synapse=synapse)
                    target, synapse = meeting, None
                for projection in incoming:
                    self._connect(projection, target, synapse)

    def _input(self, name: str) -> nengo.Node:
        node = nengo.Node(lambda _: self.currents[name], label=f"{name} currents")
        nengo.Connection(node, self.ensembles[name].neurons, synapse=None)
        return node

    def _source(self, name: str, delay: int) -> Any:
        """A population's spikes, held for all of the delay but the one step that any synapse takes."""
        neurons = self.ensembles[name].neurons
        if delay > 1 and (name, delay) not in self._lines:
            size, label = len(neurons), f"{name}, delay {delay}"
            line = nengo.Node(DelayLine(int(delay) - 1), size_in=size, size_out=size, label=label)
            nengo.Connection(neurons, line, synapse=None)
            self._lines[name, delay] = line
        return self._lines.get((name, delay), neurons)

    def _connect(self, projection: Projection, target: Any, synapse: Decay | None) -> None:
        if isinstance(projection.synapses, Pool):
            transform = Pooling(Stages.of(self.circuit, projection))
        else:
            matrix = csr_matrix(self.circuit.matrix(projection))
            transform = nengo.Sparse(matrix.shape, init=matrix)
        source = self._source(projection.pre, projection.delay)
        nengo.Connection(source, target, transform=transform, synapse=synapse, label=projection.name)


def _ensemble(population: Population) -> nengo.Ensemble:
    return nengo.Ensemble(
        population.size,
        dimensions=1,
        neuron_type=Cells(population),
        gain=np.ones(population.size),
        bias=population.biases.ravel(),
        encoders=np.ones((population.size, 1)),
        label=population.name,
    )


class Nengo(Simulator):
    """Nengo's reference simulator.

    Add to `network` before the first run or after a reset, and read your probes from `simulator.data`:

        with Nengo(circuit) as nengo_backend:
            with nengo_backend.network:
                probe = nengo.Probe(nengo_backend.ensembles["lgmd_s"].neurons, "voltage")
            nengo_backend.run(currents)
            voltages = nengo_backend.simulator.data[probe]
    """

    def __init__(self, circuit: Circuit, record: Collection[str] = ()) -> None:
        super().__init__(circuit, record)
        self._simulator: Any = None
        self.reset(circuit)

    @property
    def network(self) -> nengo.Network:
        return self.graph.network

    @property
    def ensembles(self) -> dict[str, nengo.Ensemble]:
        return self.graph.ensembles

    @property
    def simulator(self) -> Any:
        """The live simulator, which is built when it is first needed."""
        if self._simulator is None:
            self._simulator = self._build()
        return self._simulator

    def reset(self, circuit: Circuit | None = None) -> None:
        self.close()
        self._step = 0
        if circuit is not None:
            self.circuit, self.graph = circuit, self._graph(circuit)
            with self.network:
                self._probes = {name: nengo.Probe(e.neurons) for name, e in self.ensembles.items()}

    def close(self) -> None:
        if self._simulator is not None:
            self._simulator.close()
            self._simulator = None

    def _graph(self, circuit: Circuit) -> Graph:
        return Graph(circuit)

    def _build(self) -> Any:
        # A model of our own has no decoder cache, which would write to the user's home folder.
        return nengo.Simulator(self.network, DT, model=Model(DT), progress_bar=False, optimize=False)

    def _advance(self, steps: int) -> None:
        for _ in range(steps):
            self.simulator.step()

    def _history(self, probe: nengo.Probe) -> list[np.ndarray]:
        return self.simulator.model.params[probe]

    def _run(self, currents: Currents, frames: int) -> Activity:
        _ = self.simulator  # built before the clock starts
        start, first, steps = perf_counter(), self._step, self.circuit.frame_steps
        counts: dict[str, list[int]] = {name: [] for name in self._probes}
        cells: dict[str, list[np.ndarray]] = {name: [] for name in self.record}
        for frame in range(frames):
            for name, values in currents.items():
                self.graph.currents[name][:] = values[frame].ravel()
            for done in range(0, steps, BATCH):
                self._advance(min(BATCH, steps - done))
                for name, probe in self._probes.items():
                    fired = [np.flatnonzero(output != 0) for output in self._history(probe)]
                    self._history(probe).clear()  # ours only: the user's probes keep theirs
                    counts[name] += map(len, fired)
                    if name in cells:
                        cells[name] += fired
        self._step += frames * steps
        clock = np.arange(first, self._step)
        return Activity(
            {name: np.array(values) for name, values in counts.items()},
            {name: Spikes(clock.repeat(counts[name]), np.concatenate(cells[name])) for name in cells},
            perf_counter() - start,
        )
