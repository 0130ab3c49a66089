"""Wei and Yang's difference-of-Gaussians (DoG) operators (2), and the widths of their Gaussians."""

import math

import numpy as np

from .errors import InputError

TABLE_1 = {
    3: (0.8, 1.0),
    5: (1.0, 1.2),
    7: (1.5, 1.7),
    9: (2.2, 2.0),
    11: (3.0, 3.09),
    13: (4.0, 4.07),
    15: (5.0, 5.06),
    17: (6.0, 6.06),
    19: (7.0, 7.06),
}
"""δc and δs for each diameter, as printed. At 9 they are the wrong way round."""

WIDEST = max(TABLE_1)


def gaussian(diameter: int, width: float) -> np.ndarray:
    squares = (np.arange(diameter) - diameter // 2) ** 2
    return np.exp(-(squares + squares[:, None]) / (2 * width**2)) / (2 * np.pi * width**2)


def printed(diameter: int) -> np.ndarray:
    """The ON operator just as Table 1 gives it."""
    centre, surround = TABLE_1[diameter]
    return gaussian(diameter, centre) - gaussian(diameter, surround)


def balanced(inside: np.ndarray) -> np.ndarray:
    """ON operators with Table 1's widths, for masks (..., D, D) of the pixels that lie in the image.

    Each sums to zero, so it ignores uniform light, and has unit norm, so sensor noise is the same in all.
    A field of one pixel passes it on.
    """
    diameter, field = inside.shape[-1], (-2, -1)
    if diameter == 1:
        return inside.astype(float)
    centre, surround = (inside * gaussian(diameter, width) for width in sorted(TABLE_1[diameter]))
    weights = centre / centre.sum(field, keepdims=True) - surround / surround.sum(field, keepdims=True)
    return weights / np.linalg.norm(weights, axis=field, keepdims=True)


def choose_widths(diameter: int, rim: float = 0.001, imbalance: float = 0.002) -> tuple[float, float]:
    """δc and δs by the procedure of section 2.2, taking both of its inequalities to their limits.

    δs is the widest Gaussian that has fallen to `rim` (θ5) at the field's edge (3), and δc the narrowest
    whose sum over the field is within `imbalance` (θ6) of that one's.
    """
    from scipy.optimize import brentq

    if diameter < 3 or diameter % 2 == 0 or not (rim > 0 and imbalance > 0):
        raise InputError("widths: the diameter must be odd and at least 3, and both thresholds positive")
    radius = diameter / 2

    def excess(width: float) -> float:
        return math.exp(-(radius**2) / (2 * width**2)) / (2 * math.pi * width**2) - rim

    highest = radius / math.sqrt(2)  # no other width is as high at the edge
    surround = highest if excess(highest) <= 0 else float(brentq(excess, 1e-3, highest))  # pyright: ignore
    total = gaussian(diameter, surround).sum()
    centre = surround
    for narrower in np.linspace(surround, 0, 2000, endpoint=False).tolist():
        if abs(gaussian(diameter, narrower).sum() - total) >= imbalance:
            break
        centre = narrower
    return centre, surround
