"""Wei and Yang's watchful retina as a spiking circuit.

    fovea (ON, OFF) ─(in pursuit)─┐
    periphery (ON, OFF) ────── attention ─┐
                                   └──────┘ each spike inhibits the whole layer

An attention cell's synaptic current is its pop-out measure, less an inhibition that all share. That builds up
until only the best-driven cell still gets over its threshold, so the winner is the cell that fires most.
"""

import numpy as np
from scipy.sparse import hstack

from ..stimuli.currents import on_off
from .circuit import Circuit, Matrix, Pool, Population, Projection
from .simulator import Currents, Simulator
from .wei_yang import NOBODY, Retina, strength

FRAME = 40
SPIKES = 8  # a frame, for each unit of log(1 + response)
TAU = 8.0  # long enough to smooth a weak event's few spikes, short enough to forget the last frame
INHIBITION = 2.0  # in units of the strongest excitatory synapse
RIPPLE = 1.2  # the peaks of a weak input over its mean
STALE = 2  # steps in which the previous frame's spikes may still be answered


def circuit(retina: Retina) -> Circuit:
    settles_at = SPIKES / FRAME / -np.expm1(-1 / TAU)  # the current for a pop-out measure of 1
    threshold = float(RIPPLE * settles_at * retina.thresholds.pop_out)
    ganglia = (  # a current of n gives n spikes, spread evenly over the frame
        Population(name, (2, 1, cells.stop - cells.start), FRAME / 2 - 0.5, drop=FRAME, driven=True)
        for name, cells in _parts(retina).items()
    )
    wiring = {name: retina.wiring[:, cells] for name, cells in _parts(retina).items()}
    return Circuit(
        (
            *ganglia,
            Population("attention", (1, *retina.grid), threshold, tau_membrane=0, tau_synapse=TAU),
        ),
        (
            *(
                Projection(name, "attention", Matrix(hstack([w, w], "csr")))
                for name, w in wiring.items()
                if w.nnz
            ),
            Projection("attention", "attention", Pool(np.array([[-INHIBITION]]))),
        ),
        FRAME,
    )


def currents(retina: Retina, events: np.ndarray) -> Currents:
    signal = np.copysign(strength(events), events)[:, None]
    return {name: on_off(signal[..., cells], 1 / SPIKES, FRAME) for name, cells in _parts(retina).items()}


def winners(retina: Retina, simulator: Simulator, events: np.ndarray) -> np.ndarray:
    """With a simulator that records `attention`, this is a `Competition`."""
    activity = simulator.run(currents(retina, events))
    cells = activity.spikes["attention"].cells
    # Counted from the start of this run, unlike the recorded steps.
    steps = np.repeat(np.arange(len(events) * FRAME), activity.counts["attention"])
    bounds = np.searchsorted(steps, np.arange(len(events))[:, None] * FRAME + [STALE, FRAME])
    return np.array([np.bincount(cells[a:b]).argmax() if b > a else NOBODY for a, b in bounds.tolist()])


def _parts(retina: Retina) -> dict[str, slice]:
    foveal = int(np.searchsorted(retina.mosaic.diameter, 3))
    parts = {"fovea": slice(0, foveal), "periphery": slice(foveal, len(retina.mosaic))}
    return {name: cells for name, cells in parts.items() if cells.stop > cells.start}
