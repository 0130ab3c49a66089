"""The foveated eye for the collision circuits: Wei and Yang's ganglion cells in the place of the P layer.

Each S position reads the mean of the cells whose fields cover it, and FFI the mean of all cells.
"""

from dataclasses import replace
from functools import lru_cache

import numpy as np
from scipy.sparse import block_diag, csr_array, diags_array

from ..stimuli.mosaic import Mosaic
from ..stimuli.source import Size
from .circuit import Circuit, Kernel, Matrix, Pool, Projection, Shape


class Eye:
    """The same for every agent of a size: the mosaic of seed 0, with a = 2 and k scaled from 30."""

    def __init__(self, size: Size) -> None:
        self.mosaic = Mosaic.grow(size)
        fields = csr_array(self.mosaic.fields, dtype=float)
        # A field's centre sums to 1, so that responses are in grey levels, like the P layer's.
        self.fields = csr_array(diags_array(1 / fields.maximum(0).sum(axis=1)) @ fields)
        # In 256ths, which add up exactly: three thirds would tip a tie one way or the other, by simulator.
        shares = np.rint(256 / self.mosaic.coverage.ravel()[fields.indices]) / 256
        self.reading = csr_array(csr_array((shares, fields.indices, fields.indptr), fields.shape).T)

    def responses(self, changes: np.ndarray) -> np.ndarray:
        """From each pixel's change (frames, height, width) to each cell's (frames, 1, cells)."""
        by_cell = self.fields @ changes.reshape(len(changes), -1).T
        return np.ascontiguousarray(by_cell.T, changes.dtype)[:, None]

    def read(self, responses: np.ndarray) -> np.ndarray:
        """Back from the cells to the S layers' grid."""
        width, height = self.mosaic.geometry.size
        return np.ascontiguousarray((self.reading @ responses[:, 0].T).T).reshape(-1, height, width)


eye = lru_cache(maxsize=4)(Eye)


def rewired(circuit: Circuit, size: Size) -> Circuit:
    """A circuit whose driven cells lie one a pixel, with the mosaic's cells in their place."""
    cells = len(eye(size).mosaic)

    def through_eye(projection: Projection) -> Projection:
        pre, synapses = circuit[projection.pre], projection.synapses
        if not pre.driven:
            return projection
        if isinstance(synapses, Pool):
            return replace(projection, synapses=Pool(synapses.weights * size[0] * size[1] / cells))
        assert isinstance(synapses, Kernel)
        weights = synapses.weights.astype(float)
        kernel = weights.tobytes(), weights.shape, synapses.stride, synapses.origin
        return replace(projection, synapses=_matrix(size, circuit[projection.post].shape, *kernel))

    return replace(
        circuit,
        populations=tuple(
            replace(p, shape=(p.shape[0], 1, cells)) if p.driven else p for p in circuit.populations
        ),
        projections=tuple(map(through_eye, circuit.projections)),
    )


@lru_cache(maxsize=8)  # no gene changes these, and they take longer to make than to run
def _matrix(
    size: Size, post: Shape, weights: bytes, shape: tuple[int, ...], stride: int, origin: tuple[int, int]
) -> Matrix:
    kernel = Kernel(np.frombuffer(weights).reshape(shape), stride, origin)
    by_pixel = kernel.matrix((shape[1], size[1], size[0]), post).tocsr()
    return Matrix(by_pixel @ block_diag([eye(size).reading] * shape[1], "csr"))
