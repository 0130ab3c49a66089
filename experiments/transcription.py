"""Yue and Rind's equations in plain NumPy, a frame at a time: the rate model's reference and baseline."""

import numpy as np

from ..snn.agent import Agent

SURROUND = {(i, j): 0.125 if i and j else 0.25 for i in (-1, 0, 1) for j in (-1, 0, 1) if i or j}
DSNS = {
    "left": {(i, 0): 5.5 for i in range(1, 9)},
    "right": {(-i, 0): 5.5 for i in range(1, 9)},
    "up": {(0, j): 5.5 for j in range(1, 9)},
    "down": {(0, -j): 5.5 for j in range(1, 9)},
}


def transcription(agent: Agent, frames: np.ndarray) -> tuple[dict[str, np.ndarray], dict[str, np.ndarray]]:
    """The whole agent's traces and alarms for one clip."""
    genes, luminance = agent.genes, np.asarray(frames, float)
    _, height, width = luminance.shape
    cells = {"lgmd": (SURROUND, genes.inhibition_weight)} | {name: (w, 1.5) for name, w in DSNS.items()}
    traces = {name: np.zeros(len(frames)) for name in (*cells, "ffi")}
    alarms = {name: np.zeros(len(frames), bool) for name in ("lgmd", "hybrid", "dsn")}
    successive = dict.fromkeys(alarms, 0)
    past = [np.zeros((height, width))] * max(1, len(agent.persistence))

    for f in range(len(frames)):
        change = luminance[f] - luminance[max(f - 1, 0)]
        for i, p in enumerate(agent.persistence):
            change = change + p * past[i]  # (1)
        padded, mean = np.pad(past[0], 8), {}
        for name, (local, weight) in cells.items():
            inhibition = sum(
                w * padded[8 + j : 8 + j + height, 8 + i : 8 + i + width] for (i, j), w in local.items()
            )  # (2), (8)
            s = np.abs(change) - np.abs(inhibition) * weight  # (3), (9)
            mean[name] = np.where(s >= 12, s, 0).sum() / s.size  # (4), (5), (10), (11)
            traces[name][f] = 1 / (1 + np.exp(-mean[name]))  # (6), (12)
        traces["ffi"][f] = np.abs(past[0]).mean()  # (7)
        past = [change, *past[:-1]]

        inputs = [traces[name][f] if agent.fusion_input == "sigmoid" else mean[name] for name in DSNS]  # (13)
        hidden = np.dot(genes.fusion, inputs)  # (14)
        kappa = np.dot(genes.dsn_weights, hidden)
        spikes = {
            "lgmd": traces["lgmd"][f] > genes.lgmd_threshold and traces["ffi"][f] <= genes.ffi_threshold,
            "hybrid": np.dot(genes.hybrid_weights, [traces["lgmd"][f], *hidden, kappa])
            > genes.hybrid_threshold,
            "dsn": kappa > genes.dsn_threshold,
        }
        for name, spike in spikes.items():
            successive[name] = successive[name] + 1 if spike else 0
            alarms[name][f] = successive[name] >= 5
    return traces, alarms
