"""An intracellular recording from the biophysical LGMD."""

from __future__ import annotations

import json
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ..snn.biophysics.cell import BACKENDS, Trial
from ..snn.biophysics.drive import CurrentStep
from ..snn.biophysics.equations import DENDRITES, MONITORS
from ..snn.biophysics.eye import check_duration
from ..snn.biophysics.parameters import Parameters
from ..stimuli.clip import Clip, read
from ..stimuli.errors import InputError
from ..stimuli.files import together, write_json
from ..stimuli.looming import Loom, Translation
from ..stimuli.source import Size
from .outputs import Progress, claim, quiet
from .rig import Film, Rig, Stimulus

if TYPE_CHECKING:
    import neo
    from matplotlib.figure import Figure

FORMAT = 1
FILES = NEO, FIGURE, PARAMETERS, JSON = "recording.mat", "recording.png", "parameters.json", "recording.json"
FOV = 60.0
MAX_SECONDS = 1200  # of all trials together: 300 MB of traces
UNITS = {"v": ("mV", 1e3), "g": ("nS", 1e9), "calcium": ("uM", 1e3), "current": ("nA", 1e9)}
PROTOCOLS = {
    "loom": Loom,
    "disc": lambda l_over_v: Loom(l_over_v, "disc"),
    "recede": lambda l_over_v: Loom(l_over_v, receding=True),
    "translate": Translation,
    "step": CurrentStep,
}
PROTOCOL_FORMS = "loom:MS, disc:MS, recede:MS, translate:DEGREES:SPEED or step:NANOAMPS"


@dataclass(frozen=True, repr=False)
class Recording:
    name: str
    stimulus: Stimulus
    parameters: Parameters  # with what is blocked at zero
    blocked: tuple[str, ...]
    seed: int
    trials: list[Trial]

    @property
    def spike_times(self) -> np.ndarray:
        """Of the first trial, in seconds from the input's start."""
        return self.trials[0].spike_times

    @property
    def duration(self) -> float:
        return self.trials[0].duration

    def __repr__(self) -> str:
        return f"<Recording of {self.name}: {len(self.spike_times)} spikes in {self.duration:.2f} s>"

    def signal(self, name: str, trial: int = 0) -> Any:
        """A `neo.AnalogSignal`. `v_dendrites` has a channel for each strip, from left to right."""
        import neo
        import quantities as pq

        parts = [f"v_{strip}" for strip in DENDRITES] if name == "v_dendrites" else [name]
        intervals = [interval for interval, variables in MONITORS.values() if parts[0] in variables]
        if not intervals:
            raise InputError(f"{name}: is not recorded; choose {', '.join(signal_names())}")
        unit, scale = UNITS[name.partition("_")[0]]
        values = np.column_stack([self.trials[trial].traces[part] for part in parts]) * np.float32(scale)
        return neo.AnalogSignal(values, unit, sampling_rate=1000 / intervals[0] * pq.Hz, name=name)

    def to_neo(self) -> neo.Block:
        """A segment for each trial, with the spike train and every signal."""
        import neo

        block = neo.Block(name=self.name, format=FORMAT, seed=self.seed)
        block.annotate(parameters=json.dumps(self.parameters.model_dump()))
        for n, trial in enumerate(self.trials):
            segment = neo.Segment(name=f"trial {n}")
            segment.spiketrains.append(neo.SpikeTrain(trial.spike_times, self.duration, "s", name="LGMD"))
            segment.analogsignals.extend([self.signal(name, n) for name in signal_names()])
            block.segments.append(segment)
        return block

    def figure(self) -> Figure:
        from .record_figure import record_figure

        return record_figure(self)

    def as_json(self) -> dict[str, Any]:
        film = self.stimulus if isinstance(self.stimulus, Film) else None
        trials = [trial.spike_times.round(6).tolist() for trial in self.trials]
        return {
            "format": FORMAT,
            "input": self.name,
            **({"fps": film.clip.fps, "fov": film.fov} if film else {}),
            **({"contact_time": self.contact_time} if self.contact_time else {}),
            "duration": self.duration,
            "seed": self.seed,
            "blocked": list(self.blocked),
            "spike_times": trials[0],
            "trials": trials,
        }

    @property
    def contact_time(self) -> float | None:
        """Known for an approach of our own making."""
        loom = self.stimulus
        return loom.contact_time if isinstance(loom, Loom) and not loom.receding else None


def record(
    source: str | Path | np.ndarray | Clip | Loom | Translation | CurrentStep,
    fps: float | None = None,
    fov: float | None = None,
    seed: int = 0,
    *,
    sensor: Size | None = None,
    trials: int = 1,
    block: Collection[str] = (),
    parameters: Parameters | str | Path | None = None,
    backend: str = BACKENDS[0],
    out: str | Path | None = None,
    overwrite: bool = False,
    progress: Progress | None = None,
) -> Recording:
    """Record the cell's response to any input, or to a protocol such as `Loom(30)` or "loom:30".

    `fps` and `sensor` serve an input that does not say. `fov` is the horizontal field, 60° unless given.
    `block` names channels and pathways. The folder `out` gets a file for Neo, a figure and JSON.
    """
    progress, blocked = progress or quiet, (block,) if isinstance(block, str) else tuple(block)
    if out is not None:
        claim(Path(out), *FILES, overwrite=overwrite, source=source)
    stimulus, parameters = _stimulus(source, fps, fov, sensor), Parameters.load(parameters).blocking(*blocked)
    if isinstance(stimulus, Film):  # before compiling, and before the eye has spent minutes on it
        check_duration(stimulus.clip, seconds := (stimulus.clip.expected_frames or 0) / stimulus.clip.fps)
        _check_total(trials, seconds)
    progress(f"building {backend}", 0, None)
    rig, done = Rig(parameters, trials, seed, backend), []
    progress("running the eye", 0, None)
    for trial in rig.run(stimulus):
        _check_total(trials, trial.duration)
        done.append(trial)
        progress("trials", len(done), trials)
    name = stimulus.clip.name if isinstance(stimulus, Film) else str(stimulus)
    recording = Recording(name, stimulus, parameters, blocked, seed, done)
    if out is not None:
        _save(recording, Path(out), overwrite)
    return recording


def signal_names() -> list[str]:
    names = [name for _, variables in MONITORS.values() for name in variables]
    return [name for name in names if name.removeprefix("v_") not in DENDRITES] + ["v_dendrites"]


def _check_total(trials: int, seconds: float) -> None:
    if trials * seconds > MAX_SECONDS:
        raise InputError(f"trials: {trials} of {seconds:.1f} s pass the limit of {MAX_SECONDS} s")


def _stimulus(source: Any, fps: float | None, fov: float | None, sensor: Size | None) -> Stimulus:
    if isinstance(source, str) and ":" in source and source.split(":")[0] in PROTOCOLS:
        kind, *words = source.split(":")
        try:
            numbers = [float(word) for word in words]
        except ValueError:
            numbers = []
        if len(numbers) != 1 + (kind == "translate"):
            raise InputError(f"{source}: a protocol is {PROTOCOL_FORMS}")
        source = PROTOCOLS[kind](*numbers)
    if not isinstance(source, Loom | Translation | CurrentStep):
        return Film(
            read(source, size=None, fps=None, source_fps=fps, sensor=sensor), FOV if fov is None else fov
        )
    if (fps, fov) != (None, None):
        raise InputError(f"{source}: a protocol has its own screen, so it takes no fps or fov")
    return source


def _save(recording: Recording, out: Path, overwrite: bool) -> None:
    from neo.io import NeoMatlabIO

    from .figures import save_figure

    with together(out, *FILES, overwrite=overwrite) as scratch:
        NeoMatlabIO(str(scratch / NEO)).write_block(recording.to_neo())
        save_figure(recording.figure(), scratch / FIGURE)
        write_json(scratch / PARAMETERS, recording.parameters.model_dump())
        write_json(scratch / JSON, recording.as_json())
