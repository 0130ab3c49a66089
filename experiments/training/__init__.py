"""Remaking the built-in agents `fly` and `events`. It needs PyTorch, which running them does not."""

from collections.abc import Generator, Sequence
from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from ...snn.fly.agent import FlyAgent, FlyGenome
from ...snn.fly.layers import Stack
from ...stimuli.errors import InputError
from ...stimuli.files import together, write_csv
from ...stimuli.sets import Labelled, read_set, render_set
from ...stimuli.wild import read_backgrounds
from ..evolution import evolve
from ..evolution.judge import Judge
from ..evolution.settings import AnySettings
from ..outputs import Progress, claim, quiet
from ..reproduce_flow import tuning_set
from .examples import Footage, as_events

CLIPS, EPOCHS = 50_000, 12
MAX_CLIPS = 100_000  # 11 GB in memory, and 26 GB on disk
TABLE = "ablation.csv"


def train(
    out: str | Path,
    seed: int = 0,
    clips: int = CLIPS,
    epochs: int = EPOCHS,
    backgrounds: Sequence[str | Path] = (),
    cache: str | Path | None = None,
    overwrite: bool = False,
    progress: Progress | None = None,
) -> dict[str, FlyAgent]:
    """Fit the learned layers on wild clips, evolve the genes, and write `fly.json` and `events.json`.

    Some clips are drawn over `backgrounds`, which are videos without collisions. The folder `cache` keeps the
    rendered clips, 0.26 MB each, for the next time.
    """
    progress, names = progress or quiet, ("events.json", "fly.json")
    claim(Path(out), *names, overwrite=overwrite)
    with _footage(seed, clips, epochs, backgrounds, cache) as footage:
        from . import network

        model = network.started(seed)
        network.fit(model, footage.examples(progress), epochs, progress)
        for_video = model.stack()
        copy_on_events(model, footage, epochs, progress)
    progress("evolving", 0, None)
    fly = tuned(for_video, tuning_set(), seed)
    agents = {"events": fly.model_copy(update={"learned": model.stack()}), "fly": fly}
    with together(Path(out), *names, overwrite=overwrite) as scratch:
        for name, agent in agents.items():
            agent.save(scratch / f"{name}.json")
    return agents


def ablate(
    out: str | Path,
    seed: int = 0,
    clips: int = 10_000,
    epochs: int = 3,
    sets: Sequence[str | Path] = (),
    cache: str | Path | None = None,
    overwrite: bool = False,
    progress: Progress | None = None,
) -> list[dict[str, Any]]:
    """Train once without each mechanism, and score it on unseen wild clips and on any other `sets`."""
    claim(Path(out), TABLE, overwrite=overwrite)
    others = {Path(folder).absolute().name: read_set(folder) for folder in sets}
    with _footage(seed, clips, epochs, (), cache) as footage:
        from .ablation import ablations

        scored = {"wild": render_set("wild", 2, min(clips, 1000))} | others
        rows = list(ablations(footage, epochs, scored, progress or quiet))
    with together(Path(out), TABLE, overwrite=overwrite) as scratch:
        write_csv(scratch / TABLE, rows)
    return rows


def copy_on_events(model: Any, footage: Footage, epochs: int, progress: Progress) -> None:
    """Go on training with what an event camera makes of some clips, toward the same threats as on video."""
    from . import network

    some = footage._replace(clips=max(1, footage.clips // 2))
    video, events = some.examples(progress), some.examples(progress, sensor=as_events)
    network.fit(model, events, -(-epochs // 2), progress, video.fields)


def tuned(learned: Stack, clips: Sequence[Labelled], seed: int) -> FlyAgent:
    """The winner among the three subsystems, in spikes. The losers are then given their best thresholds."""
    blank = FlyGenome.model_validate(dict.fromkeys(FlyGenome.model_fields, 1.0) | {"lplc2_gains": (1.0,) * 3})
    best = evolve(clips, agent=FlyAgent(genes=blank, learned=learned), seed=seed).best
    judge = Judge.of(clips, AnySettings.of(best))
    for switch, name in enumerate(FlyGenome.subsystems, 1):
        if name != best.genes.subsystem:
            tries = [{f"{name}_threshold": round(value, 2)} for value in np.geomspace(0.5, 30, 60).tolist()]
            fitness = judge([best.with_genes(switch=switch, **genes) for genes in tries])
            best = best.with_genes(**tries[fitness.argmax()])
    return best


@contextmanager
def _footage(
    seed: int, clips: int, epochs: int, backgrounds: Sequence[str | Path], cache: str | Path | None
) -> Generator[Footage]:
    if not find_spec("torch"):
        raise InputError("training needs PyTorch: pip install 'lobula[train]'")
    if not (1 <= clips <= MAX_CLIPS and epochs >= 1):
        raise InputError(f"training takes from 1 to {MAX_CLIPS:,} clips, and at least one epoch")
    with TemporaryDirectory(prefix="lobula-") as scratch:
        yield Footage(seed, clips, read_backgrounds(backgrounds), Path(cache or scratch))
