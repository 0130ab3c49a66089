"""What reads the motion field: rectifying layers, and a head that weighs the last one's cells."""

import base64
import math
from functools import cached_property
from typing import Annotated, NamedTuple, Self

import numpy as np
from pydantic import Field, model_validator

from ..agent import Checked
from ..circuit import Shape


class Scale(NamedTuple):
    stride: int  # pixels of this scale from one motion cell to the next
    pool: int  # motion cells along each side of a field cell


SCALES = (Scale(2, 2), Scale(1, 2), Scale(1, 1))
FIELD: Shape = (3 * len(SCALES), 20, 25)  # at each scale, rightward and downward motion, and all activity
ACTIVITY = 1 / 8  # the weight of each motion cell in the last of these
FIELD_TAU = 49.0
QUICK = 5.0  # ms; enough to smooth a frame's spikes, so that a cell loses little when it resets
HEADS = ("threat", "leftward", "rightward")
MAX_SYNAPSES = 5 * 10**7

Count = Annotated[int, Field(ge=1, le=256)]
Tau = Annotated[float, Field(ge=1, le=1000)]
Number = Annotated[float, Field(ge=-1e6, le=1e6)]


class Layer(Checked):
    """Gives low-pass(weights ∗ input) + bias, rectified. A kernel that fills its input has one place."""

    shape: tuple[Count, Count, Count, Count]  # channels, input channels, height, width
    stride: Count = 1
    taus: Annotated[tuple[Tau, ...], Field(min_length=1, max_length=4)]  # each for an equal run of channels
    bias: tuple[Annotated[Number, Field(le=0)], ...]  # never positive, so that a still scene is silent
    step: Annotated[Number, Field(gt=1e-9)]
    steps: str = Field(repr=False)  # each weight as a signed byte of `step`s, in Base64

    @classmethod
    def of(
        cls,
        weights: np.ndarray,
        bias: np.ndarray | None = None,
        stride: int = 1,
        taus: tuple[float, ...] = (QUICK,),
    ) -> Self:
        step = float(f"{np.abs(weights).max() / 126:.4g}")
        steps = base64.b64encode(np.rint(weights / step).astype(np.int8).tobytes()).decode()
        biases = np.zeros(len(weights)) if bias is None else bias.astype(float).round(3)
        return cls(
            shape=weights.shape, stride=stride, taus=taus, bias=tuple(biases.tolist()), step=step, steps=steps
        )

    @model_validator(mode="after")
    def _whole(self) -> Self:
        if len(base64.b64decode(self.steps)) != math.prod(self.shape) or len(self.bias) != self.shape[0]:
            raise ValueError(f"its weights or biases do not fill the shape {self.shape}")
        if self.shape[0] % len(self.taus):
            raise ValueError("its time constants cannot share its channels equally")
        return self

    @property
    def weights(self) -> np.ndarray:
        return self.step * np.frombuffer(base64.b64decode(self.steps), np.int8).reshape(self.shape)

    def geometry(self, before: Shape) -> tuple[Shape, tuple[int, int]]:
        return geometry(before, self.shape[0], self.shape[2:], self.stride)


class Stack(Checked):
    """Layers from the field to a single place, and for each of `HEADS` a weight for each cell there."""

    layers: Annotated[tuple[Layer, ...], Field(min_length=1, max_length=16)]
    head: Annotated[tuple[tuple[Number, ...], ...], Field(min_length=len(HEADS), max_length=len(HEADS))]

    @model_validator(mode="after")
    def _fits(self) -> Self:
        shapes = self.shapes
        if any(layer.shape[1] != before[0] for layer, before in zip(self.layers, shapes, strict=False)):
            raise ValueError("a layer does not take the channels of the one before")
        if len(self.layers[-1].taus) > 1 or any((len(row), 1, 1) != shapes[-1] for row in self.head):
            raise ValueError("the head does not fit the last layer")
        sizes = zip(self.layers, shapes[1:], strict=True)
        if sum(math.prod((*layer.shape, *after[1:])) for layer, after in sizes) > MAX_SYNAPSES:
            raise ValueError(f"it has more than {MAX_SYNAPSES:,} synapses")
        return self

    @cached_property
    def shapes(self) -> list[Shape]:
        """The field's, then each layer's."""
        shapes = [FIELD]
        for layer in self.layers:
            shapes.append(layer.geometry(shapes[-1])[0])
        return shapes


def geometry(
    before: Shape, channels: int, kernel: tuple[int, ...], stride: int
) -> tuple[Shape, tuple[int, int]]:
    """A layer's shape, and the padding above and to the left of its input."""
    if kernel == before[1:]:
        return (channels, 1, 1), (0, 0)
    shape = channels, -(-before[1] // stride), -(-before[2] // stride)
    return shape, ((kernel[0] - 1) // 2, (kernel[1] - 1) // 2)
