"""What each mechanism is worth: the layers are trained again without it, on the same clips."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from ...snn.agent import FPS
from ...snn.fly.layers import FIELD, QUICK, Stack
from ...snn.fly.rate import Cells, LowPass, Motion
from ...stimuli.contrast import Contrast
from ...stimuli.sets import Labelled, load_frames
from ..outputs import Progress
from ..reproduce_flow import tuning_set
from ..scoring import Score
from . import network
from .examples import Footage


class Design(NamedTuple):
    contrast: Callable[[], Contrast] = Contrast
    silenced: slice = np.s_[:0]  # the field's channels
    plans: Sequence[network.Plan] = network.PLANS


DESIGNS = {
    "nothing": Design(),
    "slow cells": Design(plans=[plan._replace(taus=(QUICK,)) for plan in network.PLANS]),
    "the finest scale": Design(silenced=np.s_[:3]),
    "the two coarser scales": Design(silenced=np.s_[3:]),
    "activity cells": Design(silenced=np.s_[2::3]),
    "adaptation": Design(partial(Contrast, adaptation=None)),
    "gain control": Design(partial(Contrast, faint=0.05, control=False)),
}


def ablations(
    footage: Footage, epochs: int, sets: Mapping[str, Sequence[Labelled]], progress: Progress
) -> Iterator[dict[str, Any]]:
    """A row a design: its balanced accuracy on each set, in rates, at its best threshold on others."""
    tuning, contrast, examples = tuning_set(), None, None
    for without, design in DESIGNS.items():
        if examples is None or design.contrast is not contrast:
            contrast, examples = design.contrast, footage.examples(progress, design.contrast)
        kept = np.ones(FIELD[0], np.int8)
        kept[design.silenced] = 0
        model = network.started(footage.seed, design.plans)
        network.fit(model, examples._replace(fields=examples.fields * kept), epochs, progress)
        scorer = partial(_scorer, design, kept, model.stack())
        threshold = max(network.THRESHOLD + np.linspace(-3, 3, 25), key=scorer(tuning))
        yield {"without": without} | {name: scorer(clips)(threshold) for name, clips in sets.items()}


def _scorer(
    design: Design, kept: np.ndarray, stack: Stack, clips: Sequence[Labelled]
) -> Callable[[Any], float]:
    """From a threshold to the balanced accuracy."""
    fields = (Motion(design.contrast())(load_frames(clip)) * kept for clip in clips)
    sums = (Cells(stack.layers)(field) @ np.array(stack.head)[:1].T for field in fields)
    threats = [LowPass(np.array([network.INTEGRATION]))(values)[:, 0] for values in sums]
    return lambda threshold: (
        Score.of(clips, (threat > threshold for threat in threats), FPS).balanced_accuracy
    )
