"""Yue and Rind's LGMD, DSN and hybrid collision detectors as one spiking circuit.

S. Yue and F. C. Rind (2013), Redundant neural vision systems: competing for collision recognition roles.

    ganglion ─┬─ delay ─ surround ─────────── lgmd_s ── lgmd ───────┬─ lgmd_spiking ─── lgmd_alarm
              ├─ delay ─ ffi ── ffi_spiking ────────────────────────│──────────────────────┘
              ├─ delay ─ horizontal ─ left_s, right_s ─┐            ├─ hybrid_spiking ─ hybrid_alarm
              └─ delay ─ vertical ─── up_s, down_s ────┴─ fusion ───┴─ dsn_spiking ──── dsn_alarm

In the retinotopic layers a millivolt stands for a ganglion spike, and a cell's rate for its value. From the
pooling cells on, a value is the number of cells firing: each has a bias of its own, so that more are
recruited as their shared input grows.
"""

from collections.abc import Callable, Iterator

import numpy as np

from ..stimuli.currents import Photoreceptors, on_off
from .agent import DIRECTIONS, FPS, SUBSYSTEMS, Agent, Genome
from .circuit import Circuit, CircuitError, Kernel, Pool, Population, Projection
from .detector import Detector, Readout
from .simulator import Currents

Parts = Iterator[Population | Projection]

FRAME = round(1000 / FPS)
QUANTUM = 4.0  # grey levels of change for each ganglion spike
RECRUITS = 64  # cells that share one value
FFI_RECRUITS, FFI_STEP = 128, 0.5
POOL_TAU, SPIKING_TAU = 6.0, 12.0
TRACE_LATENCY, ALARM_LATENCY = 8, 20
SURROUND = np.array([[1, 2, 1], [2, 0, 2], [1, 2, 1]]) / 8
OPPONENT = np.array([[1, -1], [-1, 1]])[:, :, None, None]  # ON and OFF cancel before they are rectified
BOTH = np.ones((1, 2, 1, 1))


def detector(agent: Agent) -> Detector:
    """The whole agent, with all three subsystems."""
    if agent.fusion_input != "sigmoid":
        raise CircuitError("population fusion: fusion_input 'mean' runs on the rate back end only")
    width, height = agent.size
    grid = (height, width)
    parts = [*_eye(grid), *_lgmd(grid, agent.genes), *_dsns(grid), *_decisions(agent.genes)]
    circuit = Circuit(
        tuple(part for part in parts if isinstance(part, Population)),
        tuple(part for part in parts if isinstance(part, Projection)),
        FRAME,
    )

    def eye() -> Callable[[np.ndarray], Currents]:
        photoreceptors = Photoreceptors(agent.persistence)
        return lambda frames: {"ganglion": on_off(photoreceptors(frames), QUANTUM, FRAME)}

    traces = {
        name: Readout(name, TRACE_LATENCY, 0.5 / RECRUITS / FRAME, 0.5) for name in ("lgmd", *DIRECTIONS)
    }
    traces["ffi"] = Readout("ffi", TRACE_LATENCY, FFI_STEP / FRAME)
    alarms = {name: Readout(f"{name}_alarm", ALARM_LATENCY) for name in SUBSYSTEMS}
    return Detector(circuit, eye, traces, alarms)


def _eye(grid: tuple[int, int]) -> Parts:
    yield Population("ganglion", (2, *grid), threshold=FRAME / 2 - 0.5, drop=FRAME, driven=True)


def _lgmd(grid: tuple[int, int], genes: Genome) -> Parts:
    yield Population("surround", (2, *grid), threshold=0.9375, floor=-1)
    yield Projection("ganglion", "surround", Kernel(OPPONENT * SURROUND), delay=FRAME)
    yield Population("lgmd_s", (1, *grid), threshold=1.5, tau_membrane=20, floor=-2)
    yield Projection("ganglion", "lgmd_s", Kernel(BOTH), delay=2)
    yield Projection("surround", "lgmd_s", Kernel(-1.25 * genes.inhibition_weight * BOTH))
    yield from _sigmoid("lgmd", grid, 2 * QUANTUM)
    levels = FFI_STEP * (np.arange(FFI_RECRUITS) + 0.5)
    yield _recruits("ffi", levels, POOL_TAU)
    yield Projection(
        "ganglion", "ffi", _mean(np.full((1, 2), QUANTUM * FRAME / np.prod(grid)), POOL_TAU), FRAME
    )


def _dsns(grid: tuple[int, int]) -> Parts:
    height, width = grid
    yield Population("horizontal", (2, height, width + 7), threshold=1.5, floor=-1)
    yield Projection("ganglion", "horizontal", Kernel(OPPONENT * np.ones((1, 8)), padding=(0, 7)), FRAME)
    yield Population("vertical", (2, height + 7, width), threshold=1.5, floor=-1)
    yield Projection("ganglion", "vertical", Kernel(OPPONENT * np.ones((8, 1)), padding=(7, 0)), FRAME)
    sources = ("horizontal", (0, -8)), ("horizontal", (0, 1)), ("vertical", (-8, 0)), ("vertical", (1, 0))
    for name, (source, padding) in zip(DIRECTIONS, sources, strict=True):
        yield Population(f"{name}_s", (1, *grid), threshold=1.5, tau_membrane=20, floor=-4)
        yield Projection("ganglion", f"{name}_s", Kernel(BOTH), delay=2)
        yield Projection(source, f"{name}_s", Kernel(-8 * BOTH, padding=padding))
        yield from _sigmoid(name, grid, 2 * QUANTUM)


def _decisions(genes: Genome) -> Parts:
    fusion = np.array(genes.fusion)
    reach = np.maximum(np.maximum(fusion, 0).sum(axis=1), np.maximum(-fusion, 0).sum(axis=1)).clip(1e-6)
    signs = np.array([[1], [-1]])
    yield _recruits("fusion", np.tile(np.arange(RECRUITS) + 0.5, (8, 1)), 0)
    for name, weights in zip(DIRECTIONS, fusion.T / reach, strict=True):
        yield Projection(name, "fusion", Pool((signs * weights).reshape(8, 1)))

    def spiking(name: str, threshold: float, lgmd: float, cells: np.ndarray) -> Parts:
        rest = 0.5 * (lgmd + cells @ fusion.sum(axis=1))
        yield _recruits(f"{name}_spiking", np.array([(threshold - rest) * 2 * RECRUITS]), SPIKING_TAU)
        if name != "dsn":
            yield Projection("lgmd", f"{name}_spiking", _mean(np.array([[lgmd]]), SPIKING_TAU))
        if name != "lgmd":
            yield Projection(
                "fusion", f"{name}_spiking", _mean((signs * cells * reach).reshape(1, 8), SPIKING_TAU)
            )
        yield from _alarm(name)

    lgmd, *cells, kappa = genes.hybrid_weights
    dsn = np.array(genes.dsn_weights)
    yield from spiking("lgmd", genes.lgmd_threshold, 1, np.zeros(4))
    yield from spiking("hybrid", genes.hybrid_threshold, lgmd, np.array(cells) + kappa * dsn)
    yield from spiking("dsn", genes.dsn_threshold, 0, dsn)
    yield _recruits("ffi_spiking", np.array([genes.ffi_threshold / FFI_STEP]), SPIKING_TAU)
    yield Projection("ffi", "ffi_spiking", _mean(np.ones((1, 1)), SPIKING_TAU))
    yield Projection("ffi_spiking", "lgmd_alarm", Pool(np.array([[-32.0]])))


def _alarm(name: str) -> Parts:
    yield Population(f"{name}_alarm", threshold=175.5, bias=-31, floor=0)
    yield Projection(f"{name}_spiking", f"{name}_alarm", Pool(np.array([[32.0]])))
    yield Projection(f"{name}_alarm", f"{name}_alarm", Pool(np.array([[176.0]])))


def _sigmoid(name: str, grid: tuple[int, int], quantum: float) -> Parts:
    u = 0.5 + 0.5 * (np.arange(RECRUITS) + 0.5) / RECRUITS
    yield _recruits(name, np.log(u / (1 - u)), POOL_TAU)
    yield Projection(f"{name}_s", name, _mean(np.array([[quantum * FRAME / np.prod(grid)]]), POOL_TAU))


def _recruits(name: str, levels: np.ndarray, tau: float) -> Population:
    """Cells that each fire in every step in which their synaptic current is above their level."""
    levels = np.atleast_2d(levels)[:, None, :]
    return Population(name, levels.shape, threshold=1, tau_membrane=0, tau_synapse=tau, bias=1 - levels)


def _mean(weights: np.ndarray, tau: float) -> Pool:
    """Synapses whose current settles at the weighted number of spikes a step."""
    return Pool(weights * -np.expm1(-1 / tau))
