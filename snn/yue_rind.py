"""Yue and Rind's LGMD, DSN and hybrid collision detectors as one spiking circuit.

S. Yue and F. C. Rind (2013), Redundant neural vision systems: competing for collision recognition roles.

    ffi_ganglion ──(late)── ffi ── ffi_spiking ──────────────┐
    ganglion ──────(late)── surround ─── lgmd_s ── lgmd ─┬── lgmd_spiking ─── miss ── alarm
    fine_ganglion ─(late)─┬ horizontal ─ left_s ── left  └─┬ hybrid_spiking ─ miss ── alarm
                          └ vertical ─── ...       ... ─ fusion ─ dsn_spiking ─ miss ── alarm

`ganglion` also excites every S layer at once. In the retinotopic layers a value is a cell's rate. From the
pooling cells on it is the number of cells firing: each has a bias of its own, so that more are recruited as
their shared input grows. Numbers in brackets are the paper's equations; those marked "fitted" make the
spikes follow these equations.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ..stimuli.currents import Photoreceptors, either, on_off
from .agent import DIRECTIONS, FRAME, SUBSYSTEMS, Agent, Genome
from .circuit import CircuitError, Kernel, Pool, Population, Projection
from .detector import Detector, Readout
from .parts import Parts, assembled, mean, recruits
from .simulator import Currents

Grid = tuple[int, int]

LATE = FRAME - 6  # inhibition comes a frame late, less the time it needs to get ahead of excitation (fitted)

# Grey levels of change for each spike. A cell fires at most once a step, so range costs resolution.
QUANTUM = 4.8  # three spikes are the least that rounds up from T_r = 12
FINE_QUANTUM = 1.0  # the DSNs' inhibition is so strong that a grey level or two decides it
FFI_QUANTUM, FFI_PARTS = 6.4, 32  # these cells carry what is left over into the next frame, so none is lost

RECRUITS = 64  # cells that share one value of u
FFI_RECRUITS, FFI_STEP = 256, 0.25
POOL_TAU, FUSION_TAU = 6.0, 3.0
TRACE_LATENCY = 7
FFI_LEAD = 3  # steps by which FFI is ahead of the spikes that it has to silence (fitted)


class Decision(NamedTuple):
    """Five frames in a row above threshold, in continuous time. The S layers pause between frames, so a
    spiking cell's input ripples, and only a longer silence counts as a miss. All fitted."""

    tau: float  # of the spiking cell's synapses
    miss: int  # steps of silence that restart the count
    run: int  # steps without a miss that raise the alarm
    latency: int


DECISIONS = {
    "lgmd": Decision(2, 24, 202, 40),
    "hybrid": Decision(4, 16, 196, 35),
    "dsn": Decision(4, 16, 196, 35),
}
LGMD_RIPPLE = 1.12  # the peaks of the LGMD's input over its mean

SURROUND = np.array([[1, 2, 1], [2, 0, 2], [1, 2, 1]]) / 8
OPPONENT = np.array([[1, -1], [-1, 1]])[:, :, None, None]  # ON and OFF cancel before they are rectified
BOTH = np.ones((1, 2, 1, 1))
SIGNS = np.array([[1], [-1]])


def detector(agent: Agent) -> Detector:
    """The whole agent, with all three subsystems."""
    if agent.fusion_input != "sigmoid":
        raise CircuitError("population fusion: fusion_input 'mean' runs on the rate back end only")
    grid, genes = (agent.size[1], agent.size[0]), agent.genes
    parts = [*_ganglia(grid), *_lgmd(grid, genes), *_ffi(grid, genes), *_dsns(grid), *_decisions(genes)]
    circuit = assembled(parts, FRAME)
    fields = np.asarray
    if agent.eye == "foveated":
        from . import foveated

        circuit, fields = foveated.rewired(circuit, agent.size), foveated.eye(agent.size).responses

    def eye() -> Callable[[np.ndarray], Currents]:
        photoreceptors = Photoreceptors(agent.persistence)
        return lambda frames: _currents(fields(photoreceptors(frames)))

    u = {name: Readout(name, TRACE_LATENCY, 0.5 / RECRUITS / FRAME, 0.5) for name in ("lgmd", *DIRECTIONS)}
    traces = {"lgmd": u["lgmd"], "ffi": Readout("ffi", TRACE_LATENCY - FFI_LEAD, FFI_STEP / FRAME)} | u
    alarms = {name: Readout(f"{name}_alarm", DECISIONS[name].latency) for name in SUBSYSTEMS}
    return Detector(circuit, eye, traces, alarms)


def _currents(change: np.ndarray) -> Currents:
    """The P layer (1)."""
    return {
        "ganglion": on_off(change, QUANTUM, FRAME),
        "fine_ganglion": on_off(change, FINE_QUANTUM, FRAME),
        "ffi_ganglion": either(change, FFI_QUANTUM / FFI_PARTS, FRAME * FFI_PARTS) / FFI_PARTS,
    }


def _ganglia(grid: Grid) -> Parts:
    """A current of n gives n spikes, spread evenly over the frame."""
    for name, channels in ("ganglion", 2), ("fine_ganglion", 2), ("ffi_ganglion", 1):
        yield Population(name, (channels, *grid), FRAME / 2 - 0.5 / FFI_PARTS, drop=FRAME, driven=True)


def _lgmd(grid: Grid, genes: Genome) -> Parts:
    """Lateral inhibition (2), the S layer, whose leak stands for T_r (3, 4), and the LGMD. All fitted."""
    yield Population("surround", (2, *grid), threshold=13 / 16, floor=0)
    yield Projection("ganglion", "surround", Kernel(OPPONENT * SURROUND), LATE)
    yield Population("lgmd_s", (1, *grid), threshold=1.445, tau_membrane=13, floor=-2)
    yield Projection("ganglion", "lgmd_s", Kernel(BOTH))
    yield Projection("surround", "lgmd_s", Kernel(-1.08 * genes.inhibition_weight * BOTH))
    yield from _sigmoid("lgmd", grid, quantum=11.15)


def _ffi(grid: Grid, genes: Genome) -> Parts:
    """Feed-forward inhibition (7), which silences the LGMD's own spikes."""
    yield recruits("ffi", FFI_STEP * (np.arange(FFI_RECRUITS) + 0.5), POOL_TAU)
    yield Projection(
        "ffi_ganglion", "ffi", mean(FFI_QUANTUM * FRAME / np.prod(grid), POOL_TAU), FRAME + 1 - FFI_LEAD
    )
    yield recruits("ffi_spiking", np.array([genes.ffi_threshold / FFI_STEP]), POOL_TAU)
    yield Projection("ffi", "ffi_spiking", mean(1, POOL_TAU))
    yield Projection("ffi_spiking", "lgmd_spiking", mean(-RECRUITS, DECISIONS["lgmd"].tau))


def _dsns(grid: Grid) -> Parts:
    """Inhibition from eight cells on one side (8), four S layers (9, 10) and their DSNs. All fitted.

    The eight cells right of x are the eight left of x + 9, so opposite directions share their inhibition.
    """
    for name, (rows, columns) in ("horizontal", (1, 8)), ("vertical", (8, 1)):
        shape = (2, grid[0] + rows - 1, grid[1] + columns - 1)
        yield Population(name, shape, threshold=0.5, floor=-2)
        kernel = Kernel(OPPONENT * np.ones((rows, columns)), padding=(rows - 1, columns - 1))
        yield Projection("fine_ganglion", name, kernel, LATE)
    sources = ("horizontal", (0, -8)), ("horizontal", (0, 1)), ("vertical", (-8, 0)), ("vertical", (1, 0))
    for name, (source, padding) in zip(DIRECTIONS, sources, strict=True):
        yield Population(f"{name}_s", (1, *grid), threshold=1.21, tau_membrane=10, floor=-4)
        yield Projection("ganglion", f"{name}_s", Kernel(BOTH))
        yield Projection(source, f"{name}_s", Kernel(-8 * BOTH, padding=padding))
        yield from _sigmoid(name, grid, quantum=11.7)


def _decisions(genes: Genome) -> Parts:
    """Fusion (13, 14), and each subsystem's spiking cell and alarm.

    Cells carry only what departs from a still scene's u = 0.5; the rest is taken off the thresholds. Each of
    the four fusion cells has an ON and an OFF channel, as wide as its weights can reach.
    """
    fusion = np.array(genes.fusion)
    reach = np.maximum(fusion.clip(min=0).sum(axis=1), -fusion.clip(max=0).sum(axis=1)).clip(min=1e-6)
    yield recruits("fusion", np.tile(np.arange(RECRUITS) + 0.5, (8, 1)), FUSION_TAU)
    for name, weights in zip(DIRECTIONS, fusion.T / reach, strict=True):
        yield Projection(name, "fusion", mean((SIGNS * weights).reshape(8, 1), FUSION_TAU))

    to_dsn, (lgmd_to_hybrid, *to_hybrid, kappa_to_hybrid) = np.array(genes.dsn_weights), genes.hybrid_weights
    for name, threshold, from_lgmd, from_fusion in (
        ("lgmd", _at_peaks(genes.lgmd_threshold), 1, np.zeros(4)),
        ("hybrid", genes.hybrid_threshold, lgmd_to_hybrid, to_hybrid + kappa_to_hybrid * to_dsn),
        ("dsn", genes.dsn_threshold, 0, to_dsn),
    ):
        cell, still = f"{name}_spiking", 0.5 * (from_lgmd + from_fusion @ fusion.sum(axis=1))
        tau, miss, run, _ = DECISIONS[name]
        yield recruits(cell, np.array([(threshold - still) * 2 * RECRUITS]), tau)
        if name != "dsn":
            yield Projection("lgmd", cell, mean(from_lgmd, tau))
        if name != "lgmd":
            yield Projection("fusion", cell, mean((SIGNS * from_fusion * reach).ravel(), tau))
        yield from _timer(f"{name}_miss", miss, restarted_by=cell)
        yield from _timer(f"{name}_alarm", run, restarted_by=f"{name}_miss")


def _at_peaks(u: float) -> float:
    """What the LGMD reaches at the peaks of its ripple when its mean over the frame is u."""
    return 1 / (1 + (1 / u - 1) ** LGMD_RIPPLE) if 0.5 < u < 1 else u


def _timer(name: str, steps: int, restarted_by: str) -> Parts:
    """A cell that charges for this many steps, then keeps itself firing until it is inhibited."""
    yield Population(name, threshold=steps - 0.5, bias=1, floor=0)
    yield Projection(name, name, Pool(np.array([[steps]], float)))
    yield Projection(restarted_by, name, Pool(np.array([[-2 * steps]], float)))


def _sigmoid(name: str, grid: Grid, quantum: float) -> Parts:
    """The sum over an S layer (5, 11), at `quantum` a spike. The cells' levels are the sigmoid (6, 12)."""
    u = 0.5 + 0.5 * (np.arange(RECRUITS) + 0.5) / RECRUITS
    yield recruits(name, np.log(u / (1 - u)), POOL_TAU)
    yield Projection(f"{name}_s", name, mean(quantum * FRAME / np.prod(grid), POOL_TAU))
