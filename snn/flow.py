"""The baseline: looming found in dense optical flow, without neurons. It needs OpenCV.

    frames ─ DIS flow ─ x and y stretch in a window ─ the weaker ─ its peak near the centre ─ smoothed ─ alarm

T. Kroeger, R. Timofte, D. Dai and L. Van Gool (2016), Fast optical flow using dense inverse search.
"""

from __future__ import annotations

from functools import lru_cache
from typing import Annotated, ClassVar, Literal, NoReturn, get_args

import numpy as np
from numba import njit
from pydantic import Field

from ..stimuli.errors import InputError
from .agent import FPS, FRAME, AnyAgent, AnyGenome, Gene, Sensitivity

Preset = Literal["ultrafast", "fast", "medium"]  # in OpenCV's order
Values = dict[str, np.ndarray]
Span = Annotated[Gene, Field(ge=1)]
CELL, SPACING = 4, 8  # pixels along a side of a cell of averaged flow, and from one window to the next


class FlowGenome(AnyGenome):
    subsystems: ClassVar[tuple[str, ...]] = ("flow",)

    window: Annotated[Gene, Field(ge=4)]  # pixels across a square with the spread of its Gaussian
    persistence: Span  # ms over which each stretch is smoothed
    centre: tuple[Span, Span]  # σ in pixels of the weight that favours the centre, across and down
    ceiling: Span  # thresholds; a cut's one wild frame counts for no more
    integration: Span  # ms over which the peak is smoothed
    flow_threshold: Annotated[Gene, Field(gt=0)]  # growth a second

    @property
    def subsystem(self) -> str:
        return "flow"

    @property
    def cells(self) -> int:
        """The window's width, which is rounded so that evolution meets few different ones."""
        return round(self.window / CELL)


class FlowAgent(AnyAgent):
    format: Literal[1] = 1
    kind: Literal["flow"] = "flow"
    genes: FlowGenome
    preset: Preset
    sensitivity: Sensitivity = 1.0

    size: ClassVar[tuple[int, int]] = (100, 80)  # pyright: ignore[reportIncompatibleVariableOverride]

    @property
    def threshold(self) -> float:
        return self.genes.flow_threshold / self.sensitivity

    def detector(self, whole: bool = False) -> NoReturn:
        raise InputError("flow: the baseline has no spiking circuit, and runs on the back end rate alone")

    def rate_model(self, whole: bool = False) -> FlowRates:
        return FlowRates(self)


class FlowRates:
    """Runs chunk after chunk of one clip."""

    def __init__(self, agent: FlowAgent) -> None:
        try:
            import cv2
        except ImportError:
            raise InputError("the flow baseline needs OpenCV: pip install 'lobula[flow]'") from None
        self._dis = cv2.DISOpticalFlow.create(get_args(Preset).index(agent.preset))
        cells = agent.size[0] // CELL, agent.size[1] // CELL
        self._averaged = lambda flow: cv2.resize(flow, cells, interpolation=cv2.INTER_AREA)
        self._last: np.ndarray | None = None
        self._window, self._decide = agent.genes.cells, FlowDecision(agent)

    def run(self, frames: np.ndarray) -> tuple[Values, Values]:
        return self._decide(stretches(self.responses(frames), self._window))

    def responses(self, frames: np.ndarray) -> np.ndarray:
        """The part of `run` that no gene can change: pixels a frame, as (x or y, n, rows, columns)."""
        pictures = np.rint(frames).clip(0, 255).astype(np.uint8, order="C")
        earlier = [pictures[0] if self._last is None else self._last, *pictures[:-1]]
        self._last = pictures[-1]
        flows = (self._dis.calc(*pair, None) for pair in zip(earlier, pictures, strict=True))  # pyright: ignore
        return np.moveaxis(np.array([self._averaged(flow) for flow in flows]), -1, 0).copy()


def stretches(flow: np.ndarray, window: int) -> np.ndarray:
    """Growth a second as (n, x or y, windows): the least-squares slope of x flow across, and of y down."""
    (_, frames, rows, columns), (across, down) = flow.shape, _fits(window)
    partly = (flow.reshape(2, -1, columns) @ across).reshape(2, frames, rows, -1)
    return (down @ partly.swapaxes(0, 1)).reshape(frames, 2, -1)


class FlowDecision:
    """From `stretches` to the trace and the alarm."""

    def __init__(self, agent: FlowAgent) -> None:
        genes = agent.genes
        self._threshold, self._near = agent.threshold, _nearness(genes.centre)
        self._ceiling = genes.ceiling * self._threshold
        self._paces = FRAME / (FRAME + genes.persistence), FRAME / (FRAME + genes.integration)
        self._lasting, self._threat = np.zeros((2, len(self._near)), np.float32), 0.0

    def __call__(self, stretch: np.ndarray) -> tuple[Values, Values]:
        threat = _threat(stretch, self._lasting, self._threat, self._near, self._ceiling, *self._paces)
        self._threat = threat[-1]
        return {"flow": threat}, {"flow": threat > self._threshold}


@njit(cache=True, nogil=True, fastmath=True)
def _threat(
    stretch: np.ndarray,
    lasting: np.ndarray,
    last: float,
    near: np.ndarray,
    ceiling: float,
    first: float,
    second: float,
) -> np.ndarray:
    """`first` and `second` are the shares of a change that the two smoothings take up in a frame."""
    threat, pace = np.empty(len(stretch)), np.float32(first)
    for frame in range(len(stretch)):
        for axis in range(2):
            for n in range(len(near)):
                lasting[axis, n] += pace * (stretch[frame, axis, n] - lasting[axis, n])
        peak = np.float32(0)
        for n in range(len(near)):
            peak = max(peak, min(lasting[0, n], lasting[1, n]) * near[n])
        threat[frame] = last = last + second * (min(float(peak), ceiling) - last)
    return threat


def _centres(step: int) -> list[np.ndarray]:
    """Of squares that tile the picture, across and down, in pixels from its middle."""
    return [step * (np.arange(side // step) - (side // step - 1) / 2) for side in FlowAgent.size]


@lru_cache(maxsize=16)
def _fits(window: int) -> tuple[np.ndarray, np.ndarray]:
    means, slopes = [], []
    for cells, places in zip(_centres(CELL), _centres(SPACING), strict=True):
        mean = np.exp(-6 * ((cells[:, None] - places) / (CELL * window)) ** 2) + 1e-9
        means.append(mean := mean / mean.sum(axis=0))
        apart = cells[:, None] - cells @ mean
        slopes.append(FPS * mean * apart / (mean * apart**2).sum(axis=0))
    return np.array([slopes[0], means[0]], np.float32), np.array([means[1].T, slopes[1].T], np.float32)


@lru_cache(maxsize=16)
def _nearness(centre: tuple[float, float]) -> np.ndarray:
    x, y = (places / spread for places, spread in zip(_centres(SPACING), centre, strict=True))
    return (np.exp(-(x**2 + y[:, None] ** 2) / 2) + 1e-9).ravel().astype(np.float32)
