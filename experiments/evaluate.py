"""Many agents on the same clips. On the fast engine, what their genes leave alone is simulated only once."""

import hashlib
from collections import OrderedDict, defaultdict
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

TAPE_BYTES = 400 << 20  # for each subsystem; beyond this, layers that no gene changes are simulated again
COUNT_BYTES = 64 << 20  # for each population
CELLS_A_VERSION = 8  # the larger a population, the more of its versions are worth keeping


class SpikingAlarms:
    """Called with an agent, gives its alarm in each frame of each clip. Threads may share one."""

    def __init__(self, clips: Sequence[np.ndarray], backend: str = "fast", cache: bool = True) -> None:
        # One more, still, frame lets the last one's spikes arrive.
        self._clips = [np.concatenate([clip, clip[-1:]]) for clip in clips]
        self._kind = simulator_class(backend)
        self._cache = cache
        self._lock = Lock()
        self._simulator: Simulator | None = None
        self._frames = sum(map(len, self._clips))
        # By population, then by fingerprint; the last used comes last.
        self._counts: dict[str, OrderedDict[bytes, list[Recording]]] = defaultdict(OrderedDict)
        # By the alarm that they serve, whose circuit decides their layout, then by fingerprint.
        self._tapes: dict[str, dict[bytes, list[Recording]]] = defaultdict(dict)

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
        circuit = whole.circuit.needed_for([name])
        keys, wired = (
            _fingerprints(circuit, eye),
            [p for p in circuit.projections if not isinstance(p.synapses, Pool)],
        )
        with self._lock:
            tapes = self._tapes[name]
            known = {p: self._counts[p][key] for p, key in keys.items() if key in self._counts[p]}
            for other in known:
                self._counts[other].move_to_end(keys[other])
            known |= {p: tapes[key] for p, key in keys.items() if key in tapes}
            seen = set(known)
        # Counts are enough for a pool, but a kernel or a matrix needs a tape of the spikes.
        while lacking := {
            p.pre for p in wired if p.post not in known and p.pre in known and not known[p.pre][0].tape
        }:
            known = {p: recordings for p, recordings in known.items() if p not in lacking}
        if name in known:
            return known[name]
        needed = upstream([name], [p for p in circuit.projections if p.post not in known])
        replayed, fresh = needed.intersection(known), needed.difference(known)
        taped = fresh & seen  # needed a second time just as they were, so probably again
        most_bytes = sum(circuit[p].size for p in taped) * circuit.frame_steps * self._frames // 8
        taped = taped if most_bytes + sum(map(_size, list(tapes.values()))) < TAPE_BYTES else set()

        results: dict[str, list[Recording]] = {other: [] for other in fresh}
        with self._kind(circuit, taped, threads=1, replay=replayed, idle=keys.keys() - needed) as engine:
            for n, clip in enumerate(self._clips):
                currents: Currents = whole.eye()(clip) if any(circuit[p].driven for p in fresh) else {}
                engine.reset()
                played = engine.play(len(clip), {**currents, **{p: known[p][n] for p in replayed}})
                for other in fresh:
                    counts = played[other].counts.astype(np.min_scalar_type(circuit[other].size))
                    results[other].append(Recording(counts, played[other].tape))
        with self._lock:
            for other, recordings in results.items():
                if other in taped:
                    tapes[keys[other]] = recordings
                    continue
                versions = self._counts[other]
                versions[keys[other]] = recordings
                if len(versions) > 2 + min(
                    circuit[other].size // CELLS_A_VERSION, COUNT_BYTES // _size(recordings)
                ):
                    versions.popitem(last=False)
        return results[name]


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
