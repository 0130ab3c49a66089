"""Repeated trials of the biophysical LGMD, with seeded noise and drugs."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from ..snn.biophysics.cell import BACKENDS, Cell, Trial
from ..snn.biophysics.drive import CurrentStep, drive
from ..snn.biophysics.eye import Afferents, see
from ..snn.biophysics.parameters import Parameters
from ..stimuli.clip import Clip
from ..stimuli.errors import InputError
from ..stimuli.looming import Loom, Translation
from .firing import Law, Trials
from .timing import timed

SPEEDS = tuple(range(5, 51, 5))  # l/|v|, in ms
MAX_TRIALS = 1000


@dataclass(frozen=True)
class Film:
    """Any clip, as a pinhole camera with a horizontal field of `fov` degrees took it."""

    clip: Clip
    fov: float


Stimulus = Loom | Translation | CurrentStep | Film


class Rig:
    """Compiles the cell once, and runs the eye once for each stimulus.

    Trial n has the same noise whatever is blocked, so a drug is compared with its own control.
    """

    def __init__(
        self,
        parameters: Parameters | str | Path | None = None,
        trials: int = 10,
        seed: int = 0,
        backend: str = BACKENDS[0],
    ) -> None:
        if not 1 <= trials <= MAX_TRIALS:
            raise InputError(f"trials: must be from 1 to {MAX_TRIALS:,}, not {trials}")
        if seed < 0:
            raise InputError(f"seed: must not be negative, and is {seed}")
        self.parameters, self.trials, self.seed = Parameters.load(parameters), trials, seed
        self.cell = Cell(backend)
        self._seen: dict[tuple[Stimulus, float], Afferents] = {}

    def drives(self, stimulus: Stimulus, *blocked: str) -> Iterator[np.ndarray]:
        """What reaches the cell in each trial."""
        p = self.parameters.blocking(*blocked)
        reaching = stimulus if isinstance(stimulus, CurrentStep) else self._afferents(stimulus, p)
        return (drive(reaching, p, (self.seed, n)) for n in range(self.trials))

    def run(self, stimulus: Stimulus, *blocked: str) -> Iterator[Trial]:
        p = self.parameters.blocking(*blocked)
        return (self.cell.run(one, p) for one in self.drives(stimulus, *blocked))

    def spikes(self, stimulus: Stimulus, *blocked: str) -> Trials:
        """Each trial's spike times, in seconds from the stimulus's start."""
        return [trial.spike_times for trial in self.run(stimulus, *blocked)]

    def sweep(self, looms: Iterable[Loom], *blocked: str) -> dict[float, Trials]:
        """Each approach's trials by l/|v|, with times counted from contact."""
        return {
            loom.l_over_v: [times - loom.contact_time for times in self.spikes(loom, *blocked)]
            for loom in looms
        }

    def law(self, looms: Iterable[Loom] = tuple(map(Loom, SPEEDS)), *blocked: str) -> Law | None:
        return Law.of_spikes(self.sweep(looms, *blocked))

    def _afferents(self, stimulus: Loom | Translation | Film, p: Parameters) -> Afferents:
        key = stimulus, p.lateral_weight  # the one thing in the eye that can be blocked
        if key not in self._seen:
            film = stimulus if isinstance(stimulus, Film) else Film(stimulus.clip(), stimulus.screen.fov)
            self._seen[key] = see(film.clip, film.fov, p)
        return self._seen[key]


def sweep_speed(sample: int = 2) -> dict[str, float]:
    """10 speeds × 10 trials, against building and running each trial in Brian2's runtime mode.

    Compiling is left out on both sides, and the eye counts against the sweep alone. The baseline is timed on
    `sample` speeds that lie evenly about the middle, since a trial's length is linear in l/|v|.
    """
    rig, plain = Rig(), Rig(trials=1, backend="brian2")
    for warm in Rig(trials=1), plain:
        warm.spikes(Loom(SPEEDS[0]))
    seconds = timed(lambda: rig.sweep(map(Loom, SPEEDS)))()
    drives = [next(rig.drives(Loom(speed))) for speed in np.linspace(SPEEDS[0], SPEEDS[-1], sample + 2)[1:-1]]
    each = timed(lambda: [plain.cell.run(one, plain.parameters) for one in drives])() / sample
    return {"seconds": seconds, "baseline_seconds": each * len(SPEEDS) * rig.trials}
