"""What each mechanism is worth: the layers are trained again without it, on the same clips."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ...snn.agent import FPS
from ...snn.fly.layers import FIELD, QUICK
from ...snn.fly.rate import Cells, LowPass, Motion
from ...stimuli.contrast import Contrast
from ...stimuli.sets import Labelled, load_frames
from ..outputs import Progress
from ..scoring import Score
from . import network
from .examples import Footage


class Design(NamedTuple):
    contrast: Callable[[], Contrast] = Contrast
    silenced: slice = np.s_[:0]  # the field's channels
    plans: Sequence[network.Plan] = network.PLANS


DESIGNS = {
    "nothing": Design(),
    "the finest scale": Design(silenced=np.s_[:3]),
    "the two coarser scales": Design(silenced=np.s_[3:]),
    "activity cells": Design(silenced=np.s_[2::3]),
    "slow cells": Design(plans=[plan._replace(taus=(QUICK,)) for plan in network.PLANS]),
    "adaptation": Design(partial(Contrast, adaptation=None)),
    "gain control": Design(partial(Contrast, faint=0.05, control=False)),
}


def ablations(
    footage: Footage, epochs: int, sets: Mapping[str, Sequence[Labelled]], progress: Progress
) -> Iterator[dict[str, Any]]:
    """A row a design: its balanced accuracy on each set, in rates, alarming at even odds."""
    frames = {name: [load_frames(clip) for clip in clips] for name, clips in sets.items()}
    contrast = examples = None
    for without, design in DESIGNS.items():
        if examples is None or design.contrast is not contrast:
            contrast, examples = design.contrast, footage.examples(progress, design.contrast)
        kept = np.ones(FIELD[0], np.int8)
        kept[design.silenced] = 0
        model = network.started(footage.seed, design.plans)
        network.fit(model, examples._replace(fields=examples.fields * kept), epochs, progress)
        stack, row = model.stack(), {"without": without}
        for name, clips in sets.items():
            fields = (Motion(design.contrast())(clip) * kept for clip in frames[name])
            threats = (Cells(stack.layers)(field) @ np.array(stack.head)[:1].T for field in fields)
            alarms = (LowPass(np.array([network.INTEGRATION]))(t)[:, 0] > network.THRESHOLD for t in threats)
            row |= {name: Score.of(clips, alarms, FPS).balanced_accuracy}
        yield row
