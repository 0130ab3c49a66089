"""LPLC2 cells, which answer only to motion away from their centre on all four sides at once.

N. C. Klapoetke et al. (2017), Ultra-selective looming detection from radial motion opponency.
"""

from functools import cache

import numpy as np

from .layers import FIELD, Layer, geometry

REACHES = (1.5, 3.0, 4.5)  # for each size of cell, field cells from its centre to an arm's
SCALE_SHARES = ((0.7, 0.3, 0), (0.3, 0.5, 0.2), (0, 0.5, 0.5))  # a large cell follows quick, coarse motion
OPPOSITE = 0.5  # of the arm across, added so that a threat may drift while it grows
KERNEL, STRIDE = (14, 15), 3
GAIN = 3.0
FAINT = 1.5  # spikes a frame of the weakest arm that count for nothing


@cache
def layers() -> tuple[Layer, ...]:
    """The weakest of four arms, summed for each size over the left, middle and right of the field.

    Rectifying cells find the weaker of a and b as a − (a − b)₊, so it takes three layers of them.
    """
    y, x = np.indices(KERNEL) - (np.array(KERNEL)[:, None, None] - 1) / 2
    arms = []
    for reach, shares in zip(REACHES, SCALE_SHARES, strict=True):
        for axis, (along, across) in enumerate(((x, y), (y, x))):
            bump = np.exp(-(((along - reach) / (0.5 * reach)) ** 2 + (across / (0.7 * reach)) ** 2) / 2)
            outward = GAIN * bump / bump.sum() * (bump > 0.1)
            mirrored = -np.flip(outward, 1 - axis)
            one, other = outward + OPPOSITE * mirrored, mirrored + OPPOSITE * outward
            channels = np.kron(shares, np.eye(3)[axis])[:, None, None]
            arms += [channels * one, channels * (one - other)]
    sizes = np.eye(len(REACHES))
    (_, rows, columns), _ = geometry(FIELD, 1, KERNEL, STRIDE)
    thirds = np.eye(3)[:, 3 * np.arange(columns) // columns]
    # A cell with an arm beyond the field's edge would take any drift for expansion.
    y, x = np.indices((rows, columns)) * STRIDE
    room = np.minimum(np.minimum(y + 1, FIELD[1] - 1 - y), np.minimum(x + 0.5, FIELD[2] - 0.5 - x))
    pools = np.einsum("sk,tx,kyx->stkyx", sizes, thirds, room >= np.array(REACHES)[:, None, None]) / 4
    return (
        Layer.of(np.array(arms), stride=STRIDE),
        Layer.of(np.kron(sizes, [[1, -1, 0, 0], [1, -1, -1, 1]])[..., None, None]),
        Layer.of(np.kron(sizes, [[1, -1]])[..., None, None], np.full(len(sizes), -FAINT)),
        Layer.of(pools.reshape(-1, len(sizes), rows, columns)),
    )


def head(gains: tuple[float, ...]) -> np.ndarray:
    """The threat is the whole sum, and a side's evidence is how far its third outdoes the middle one."""
    return np.kron(gains, [[1, 1, 1], [1, -1, 0], [0, -1, 1]])
