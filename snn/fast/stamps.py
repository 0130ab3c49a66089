"""A kernel as stamps: the runs of weights that one spike adds to a row of a stacked population."""

from typing import NamedTuple

import numpy as np

from ..circuit import Kernel
from ..lanes import RUN
from .layout import Grid


class Stamps(NamedTuple):
    weights: np.ndarray  # [kernel row, place]
    aims: np.ndarray  # for each column of a source row: where its run lands, and where in `weights` it begins
    length: int  # of a run

    @classmethod
    def of(cls, kernel: Kernel, pre: Grid, post: Grid) -> "Stamps":
        """Sources a stride apart share their weights. Zeros around them let runs stop at the grid's edges."""
        channels, sources, height, width = kernel.weights.shape
        stride, depth = kernel.stride, post.depth
        taps, phases = -(-width // stride), min(stride, width + 1)
        reach = min(taps, post.shape[2])  # pixels
        weights = np.zeros((height, sources, phases, taps + 2 * reach + RUN // depth, depth), np.float32)
        j = np.arange(width)
        weights[:, :, j % stride, reach + taps - 1 - j // stride, :channels] = kernel.weights.transpose(
            2, 1, 3, 0
        )

        k, x = np.indices((sources, pre.shape[2]))
        last, phase = np.divmod(x + kernel.origin[1], stride)  # the last pixel that a source reaches
        first = last - taps + 1
        start = first.clip(0, post.shape[2] - reach)
        tap = (start - first).clip(-reach, taps)
        begins = np.ravel_multi_index((k, phase.clip(max=width), reach + tap, 0), weights.shape[1:])
        aims = np.zeros((pre.sheets * pre.width, 2), np.int32)
        aims[x * pre.depth + k if pre.depth else k * pre.width + x] = np.stack([start * depth, begins], -1)
        return cls(weights.reshape(height, -1), aims, -(-reach * depth // RUN) * RUN)
