"""Alarms for agents whose genes act on their last layer alone, so that each clip is run only once."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import ExitStack
from functools import lru_cache
from threading import local

import numpy as np
from numba import njit

from ...snn.agent import FRAME
from ...snn.circuit import Population
from ...snn.flow import FlowAgent, FlowDecision, stretches
from ...snn.fly.agent import FlyAgent
from ...snn.fly.circuit import read_out
from ...snn.fly.rate import LowPass
from ...snn.parts import assembled
from ...snn.simulator import Activity, Spikes
from ...stimuli.clip import CHUNK_FRAMES
from ..backends import QUANTISED, one_core, simulator

Spread = Callable[..., Iterable]  # like `map`


def slices(lengths: Iterable[int]) -> list[slice]:
    """Where each clip lies when all are put end to end."""
    ends = np.cumsum(list(lengths)).tolist()
    return list(map(slice, [0, *ends], ends))


class FlowAlarms:
    def __init__(self, clips: Sequence[np.ndarray], like: FlowAgent, spread: Spread) -> None:
        self._flows = list(spread(lambda frames: like.rate_model().responses(frames), clips))
        self._stretches = lru_cache(16)(lambda window: [stretches(flow, window) for flow in self._flows])

    def __call__(self, agent: FlowAgent) -> list[np.ndarray]:
        return [FlowDecision(agent)(stretch)[1]["flow"] for stretch in self._stretches(agent.genes.cells)]


class FlyRateAlarms:
    """As `Decision`, with all clips weighed in one product."""

    def __init__(self, clips: Sequence[np.ndarray], like: FlyAgent, whole: bool, spread: Spread) -> None:
        parts = list(spread(lambda frames: like.rate_model(whole).responses(frames), clips))
        self._responses = {
            stack: np.concatenate([p[stack] for p in parts], dtype=float) for stack in parts[0]
        }
        self._clips = slices(map(len, clips))

    def __call__(self, agent: FlyAgent) -> list[np.ndarray]:
        weights, threshold = agent.outputs()[agent.genes.subsystem]
        threat = np.add.reduce([self._responses[stack] @ row for stack, row in weights.items()])
        tau = np.array([agent.genes.integration])
        return [LowPass(tau)(threat[clip]) > threshold for clip in self._clips]


class FlySpikingAlarms:
    """The back end gives the last layers' spikes. Each agent's one alarm cell is then stepped here."""

    def __init__(
        self, clips: Sequence[np.ndarray], like: FlyAgent, whole: bool, backend: str, spread: Spread
    ) -> None:
        detector, own = like.detector(whole), local()
        self._alarms, self._quantised = detector.alarms, backend in QUANTISED
        cells = {alarm.population for alarm in detector.alarms.values()}
        last = sorted({p.pre for p in detector.circuit.projections if p.post in cells})
        self._last = {name.rpartition("_")[0]: name for name in last}
        self._sources = [Population(name, detector.circuit[name].shape, driven=True) for name in last]
        circuit = detector.circuit.needed_for(last)

        def simulated(frames: np.ndarray) -> dict[str, Spikes]:
            if not hasattr(own, "engine"):
                own.engine = engines.enter_context(simulator(circuit, backend, last, **one_core(backend)))
            own.engine.reset()
            frames, eye = (
                np.concatenate([frames, frames[-1:]]),
                detector.eye(),
            )  # for the last spikes to arrive
            cuts = range(CHUNK_FRAMES, len(frames), CHUNK_FRAMES) if own.engine.streams else []
            return Activity.joined([own.engine.run(eye(part)) for part in np.split(frames, cuts)]).spikes

        with ExitStack() as engines:
            runs = list(spread(simulated, clips))
        self._clips = slices((len(frames) + 1) * FRAME for frames in clips)
        self._spikes = {
            name: Spikes(
                np.concatenate([r[name].steps + c.start for r, c in zip(runs, self._clips, strict=True)]),
                np.concatenate([run[name].cells for run in runs]),
            )
            for name in last
        }

    def __call__(self, agent: FlyAgent) -> list[np.ndarray]:
        name = agent.genes.subsystem
        alarm, parts = (
            self._alarms[name],
            read_out(name, agent.outputs()[name], self._last, agent.genes.integration),
        )
        circuit = assembled([*self._sources, *parts], FRAME).needed_for([alarm.population])
        if self._quantised:
            from ...export.quantise import quantise

            circuit = quantise(circuit)
        cell, fired = circuit[alarm.population], np.zeros(self._clips[-1].stop)
        for projection in circuit.projections:
            _add(fired, *self._spikes[projection.pre], np.ravel(projection.synapses.weights))
        level = cell.threshold - cell.biases.item()
        _fire(
            fired, np.array([clip.stop for clip in self._clips]), cell.synapse_decay, level, self._quantised
        )
        return [alarm(fired[clip], FRAME) > 0 for clip in self._clips]


@njit(cache=True, nogil=True)
def _add(sent: np.ndarray, steps: np.ndarray, cells: np.ndarray, weights: np.ndarray) -> None:
    for n in range(len(steps)):
        sent[steps[n]] += weights[cells[n]]


@njit(cache=True, nogil=True)
def _fire(sent: np.ndarray, ends: np.ndarray, decay: float, level: float, integers: bool) -> None:
    """Turns the weights sent in each step, which arrive in the next, into the spikes of a memoryless cell."""
    start = 0
    for end in ends:
        current = 0.0
        for step in range(start, end):
            kept = np.trunc(current * decay) if integers else current * decay
            sent[step], current = current > level, sent[step] + (kept if abs(kept) > 1e-30 else 0.0)
        start = end
