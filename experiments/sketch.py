"""What a figure needs of a run, kept in constant memory however long the run is."""

import numpy as np

from ..snn.circuit import Circuit, Population
from ..snn.simulator import Activity, Spikes

PICTURES = 32
BINS, MOST_CELLS = 4096, 128
SHOWN = ("ganglion", "lgmd_s", "lgmd")


class Raster:
    """Spike counts of some cells in time bins, which start a step wide and double as the run goes on."""

    def __init__(self, population: Population) -> None:
        channels, height, width = population.shape
        self._every, self.bin_steps = -(-width // MOST_CELLS), 1
        self._shown = np.zeros(population.shape, bool)
        self._shown[:, height // 2, :: self._every] = True
        self.chosen = "middle row" if height > 1 else f"1 in {self._every}" if self._every > 1 else ""
        self.counts = np.zeros((channels, -(-width // self._every), BINS), np.int32)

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
        self.rasters = {name: Raster(circuit[name]) for name in SHOWN if circuit and name in circuit}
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
