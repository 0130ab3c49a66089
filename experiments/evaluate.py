"""Many agents on the same clips. On the fast engine, what their genes leave alone is simulated only once."""

import hashlib
from collections import OrderedDict
from collections.abc import Sequence
from threading import Lock

import numpy as np

from ..snn.agent import Agent
from ..snn.circuit import Circuit, Pool, upstream
from ..snn.detector import Detector
from ..snn.fast import Fast, Recording
from ..snn.simulator import Currents, Simulator
from ..snn.yue_rind import detector
from .backends import simulator_class

CACHE_BYTES = 600 << 20


class SpikingAlarms:
    """Called with an agent, gives its alarm in each frame of each clip. Threads may share one."""

    def __init__(self, clips: Sequence[np.ndarray], backend: str = "fast", cache: bool = True) -> None:
        # One more, still, frame lets the last one's spikes arrive.
        self._clips = [np.concatenate([clip, clip[-1:]]) for clip in clips]
        self._kind = simulator_class(backend)
        self._cache = cache
        self._lock = Lock()
        self._simulator: Simulator | None = None
        self._recordings: OrderedDict[bytes, list[Recording]] = OrderedDict()
        self._bytes = 0

    def __call__(self, agent: Agent) -> list[np.ndarray]:
        whole = detector(agent)
        alarm = whole.alarms[agent.genes.subsystem]
        if self._cache and issubclass(self._kind, Fast):
            eye = repr(agent.model_dump(exclude={"genes"}))
            counts = [
                recording.counts.sum(axis=0) for recording in self._replayed(whole, eye, alarm.population)
            ]
        else:
            counts = self._simulated(whole, alarm.population)
        return [alarm(steps, whole.circuit.frame_steps) > 0 for steps in counts]

    def _simulated(self, whole: Detector, name: str) -> list[np.ndarray]:
        """The whole circuit, whose wiring is the same for every agent, so that it is compiled once."""
        with self._lock:
            self._simulator = self._simulator or self._kind(whole.circuit)
            counts = []
            for n, clip in enumerate(self._clips):
                self._simulator.reset(None if n else whole.circuit)
                counts.append(self._simulator.run(whole.eye()(clip)).counts[name])
            return counts

    def _replayed(self, whole: Detector, eye: str, name: str) -> list[Recording]:
        """Simulate back from this population only as far as ones that an earlier agent had just the same."""
        assert issubclass(self._kind, Fast)
        circuit, keys = whole.circuit, _fingerprints(whole.circuit, eye)
        with self._lock:
            known = {other: self._recordings[key] for other, key in keys.items() if key in self._recordings}
            needed = upstream([name], [p for p in circuit.projections if p.post not in known])
            for other in upstream([name], circuit.projections).intersection(known):
                self._recordings.move_to_end(keys[other])
        if name in known:
            return known[name]
        replayed, fresh = needed.intersection(known), needed.difference(known)
        taped = fresh.intersection(p.pre for p in circuit.projections if not isinstance(p.synapses, Pool))
        results: dict[str, list[Recording]] = {other: [] for other in fresh}
        with self._kind(circuit, taped, threads=1, replay=replayed, idle=keys.keys() - needed) as engine:
            for n, clip in enumerate(self._clips):
                currents: Currents = whole.eye()(clip) if any(circuit[p].driven for p in fresh) else {}
                engine.reset()
                played = engine.play(len(clip), {**currents, **{p: known[p][n] for p in replayed}})
                for other in fresh:
                    results[other].append(played[other]._replace(counts=played[other].counts.copy()))
        self._keep({keys[other]: recordings for other, recordings in results.items()})
        return results[name]

    def _keep(self, fresh: dict[bytes, list[Recording]]) -> None:
        with self._lock:
            for key in fresh.keys() - self._recordings.keys():
                self._recordings[key] = fresh[key]
                self._bytes += _size(fresh[key])
            while self._bytes > CACHE_BYTES:
                self._bytes -= _size(self._recordings.popitem(last=False)[1])


def _size(recordings: list[Recording]) -> int:
    return sum(array.nbytes for counts, tape in recordings for array in (counts, *(tape or ())))


def _fingerprints(circuit: Circuit, eye: str) -> dict[str, bytes]:
    """For each population, a hash of every number that its spikes depend on."""
    own = {p.name: hashlib.sha1(_bytes((eye, *vars(p).values()))) for p in circuit.populations}
    for p in circuit.projections:
        own[p.post].update(_bytes((p.pre, p.delay, type(p.synapses), *vars(p.synapses).values())))
    digests = {name: digest.digest() for name, digest in own.items()}
    return {
        name: hashlib.sha1(
            b"".join(digests[p] for p in [name, *sorted(upstream([name], circuit.projections))])
        ).digest()
        for name in digests
    }


def _bytes(value: object) -> bytes:
    if isinstance(value, tuple):
        return b"|".join(map(_bytes, value))
    if isinstance(value, np.ndarray):
        return repr(value.shape).encode() + value.tobytes()
    if tocoo := getattr(value, "tocoo", None):
        return _bytes((tocoo().data, *tocoo().coords))
    return repr(value).encode()
