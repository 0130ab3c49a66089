"""What a figure needs of a run, kept in constant memory however long the run is."""

import re

import numpy as np

from ..snn.circuit import Circuit, Population
from ..snn.simulator import Activity, Spikes

PICTURES = 32
BINS, MOST_CELLS = 4096, 128
SHOWN = {  # by a pattern for its name, of which the last match counts: a title, and its first channels
    "ganglion(_1)?": ("ganglion cells", ("ON", "OFF")),
    "lgmd_s": ("S cells", ("",)),
    "lgmd": ("LGMD cells", ("",)),
    "field": ("motion cells", ("rightward", "leftward")),
    r"lplc2_\d+": ("LPLC2 pools", ("",)),
    r"learned_\d+": ("last learned\nlayer", ("",)),
}


class Raster:
    """Spike counts of some cells in time bins, which start a step wide and double as the run goes on."""

    def __init__(self, population: Population, title: str, channels: tuple[str, ...]) -> None:
        shape = (1, 1, population.size) if population.shape[1:] == (1, 1) else population.shape
        _, height, width = shape
        self._every, self.bin_steps, self.channels = -(-width // MOST_CELLS), 1, channels
        self._shown = np.zeros(shape, bool)
        self._shown[: len(channels), height // 2, :: self._every] = True
        self.title = title + ("\nmiddle row" if height > 1 else f"\n1 in {self._every}" * (self._every > 1))
        self.counts = np.zeros((len(channels), -(-width // self._every), BINS), np.int32)

    def add(self, spikes: Spikes, steps_so_far: int) -> None:
        while steps_so_far > BINS * self.bin_steps:
            self.counts[..., : BINS // 2] = self.counts[..., ::2] + self.counts[..., 1::2]
            self.counts[..., BINS // 2 :] = 0
            self.bin_steps *= 2
        own = self._shown.ravel()[spikes.cells]
        channels, _, columns = np.unravel_index(spikes.cells[own], self._shown.shape)
        np.add.at(self.counts, (channels, columns // self._every, spikes.steps[own] // self.bin_steps), 1)


class Sketch:
    """Evenly spread pictures, the one of the first alarm, and rasters if there is a `circuit`."""

    def __init__(self, circuit: Circuit | None = None) -> None:
        self.pictures: dict[int, np.ndarray] = {}
        populations = circuit.populations if circuit else ()
        self.rasters: dict[str, Raster] = {}
        for pattern, labels in SHOWN.items():
            if found := [cells for cells in populations if re.fullmatch(pattern, cells.name)]:
                self.rasters[found[-1].name] = Raster(found[-1], *labels)
        self._frames = self._read = self._steps = 0
        self._stride, self._alarm = 1, None

    def add(self, frames: np.ndarray, alarm: np.ndarray, activity: Activity | None) -> None:
        """`alarm` may be a frame behind, so the last picture is always kept."""
        if self._alarm is None and alarm.any():
            self._alarm = self._read + int(alarm.argmax())
        pictures = self.pictures | dict(enumerate(frames, self._frames))
        self._frames, self._read = self._frames + len(frames), self._read + len(alarm)
        while self._frames > PICTURES * self._stride:
            self._stride *= 2
        self.pictures = {
            n: picture if picture.dtype == np.uint8 else picture.round().astype(np.uint8)
            for n, picture in pictures.items()
            if n % self._stride == 0 or n in (self._alarm, self._frames - 1)
        }
        if activity:
            self._steps += len(next(iter(activity.counts.values())))
            for name, raster in self.rasters.items():
                raster.add(activity.spikes[name], self._steps)
