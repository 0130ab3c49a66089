"""The simulator around the kernel: its memory, its threads, and what goes in and out of each chunk."""

from collections.abc import Collection, Mapping
from concurrent.futures import ThreadPoolExecutor
from time import perf_counter
from typing import Any, ClassVar, NamedTuple

import numpy as np

from ..circuit import Circuit, CircuitError
from ..cores import usable_cores
from ..lanes import LANES, RUN, aligned
from ..simulator import Activity, Currents, Simulator
from .kernel import simulate
from .lowering import Lowering
from .tables import Chunk, Scratch, State
from .tape import Tape

RECORDED_BYTES = 2**23  # of packed spikes between two collections, if that is at least a frame
CELLS_A_THREAD = 16_000  # with fewer, a thread waits more than it works


class Recording(NamedTuple):
    """What a population did, in the form in which `Fast.play` takes it back."""

    counts: np.ndarray  # [channel, step]
    tape: Tape | None  # only if it was recorded; pools need no more than the counts


class Fast(Simulator):
    """Its spikes do not depend on the number of threads, or on how the input is cut into chunks.

    Populations in `replay` are not simulated: `play` takes their spikes from an earlier recording. Those
    in `idle` stay silent.
    """

    on_chip: ClassVar[bool] = False  # if so, what would overflow Loihi's accumulators is an error

    def __init__(
        self,
        circuit: Circuit,
        record: Collection[str] = (),
        threads: int | None = None,
        replay: Collection[str] = (),
        idle: Collection[str] = (),
    ) -> None:
        super().__init__(circuit, record)
        cells = sum(population.size for population in circuit.populations)
        self.threads = threads or max(1, min(usable_cores(), cells // CELLS_A_THREAD))
        self.replay, self.idle = tuple(replay), tuple(idle)
        self._helpers = ThreadPoolExecutor(max(1, self.threads - 1))
        self._build()

    def reset(self, circuit: Circuit | None = None) -> None:
        if circuit is None:
            self._clear()
        else:
            self.circuit = circuit
            self._build()

    def close(self) -> None:
        self._helpers.shutdown()

    def _run(self, currents: Currents, frames: int) -> Activity:
        first_step, began = self._window * self._wiring.window, perf_counter()
        recordings = self.play(frames, currents)
        spikes = {
            name: tape.spikes(
                self._wiring.cells[self._blocks(name).start * LANES :], first_step, self._wiring.window
            )
            for name, (_, tape) in recordings.items()
            if tape is not None
        }
        counts = {name: recording.counts.sum(axis=0) for name, recording in recordings.items()}
        return Activity(counts, spikes, perf_counter() - began)

    def play(self, frames: int, inputs: Mapping[str, Any]) -> dict[str, Recording]:
        """Run on, given float32 currents for the driven populations and recordings of the replayed ones."""
        self._check(frames, inputs)
        wiring, history = self._wiring, self._recent.shape[1]
        windows = frames * wiring.frame_windows
        # The spare steps keep threads' counts in different cache lines.
        counts = np.zeros((self.threads, len(self._recent), history + windows * wiring.window + 16), np.int32)
        counts[0, :, :history] = self._recent
        for name in self._only_counted:
            counts[0, self._channels[name], history:-16] = inputs[name].counts
        recorded: dict[str, list[tuple[np.ndarray, np.ndarray]]] = {name: [] for name in self.record}
        stride = self._recorded_windows or windows
        for done in range(0, windows, stride):
            length = min(stride, windows - done)
            now = history + done * wiring.window
            self._simulate(self._chunk(length, self._addresses(inputs, done), counts, now))
            for name, parts in recorded.items():
                parts.append(self._collect(name, length))
            self._window += length
        if self._state.overflowed.any():
            name = self.circuit.populations[self._state.overflowed.argmax()].name
            raise CircuitError(f"population {name}: its input overflows Loihi's accumulators")
        total = (counts.sum(axis=0, dtype=np.int32) if self.threads > 1 else counts[0])[:, :-16]
        self._recent[:] = total[:, -history:]
        tapes = {
            name: Tape.of(*map(np.concatenate, zip(*parts, strict=True))) for name, parts in recorded.items()
        }
        return {
            name: Recording(total[rows, history:], tapes.get(name)) for name, rows in self._channels.items()
        }

    def _build(self) -> None:
        lowering = Lowering(self.circuit, self.record, self.replay, self.idle, self.on_chip, self.threads)
        self._wiring, self._layout, self._channels = lowering.wiring, lowering.layout, lowering.channels
        wiring, self._only_counted = self._wiring, lowering.only_counted
        groups, window, blocks = wiring.groups, wiring.window, len(wiring.cells) // LANES
        history = max((projection.delay for projection in self.circuit.projections), default=1)
        frames = max(1, RECORDED_BYTES // (8 * blocks * self.circuit.frame_steps)) if self.record else 0
        self._recorded_windows = min(frames, 256) * wiring.frame_windows
        in_flight = history // window + 3
        remembered = in_flight + self._recorded_windows
        self._state = State(
            *(aligned(blocks * LANES, np.float32) for _ in range(5)),
            awake=np.zeros(blocks, bool),
            active=np.zeros((remembered, blocks), np.uint64),
            stirred=np.zeros((remembered, blocks), np.uint64),
            fired=np.empty((remembered, blocks, window), np.uint64),
            raster=aligned(lowering.raster_bytes, np.int8),
            inbox=aligned(lowering.inbox_cells, np.float32),
            inbox_full=np.zeros(blocks, bool),
            listed=np.empty((in_flight, lowering.listed_spikes), np.uint32),
            starts=np.zeros((in_flight, lowering.listed_rows, window + 1), np.int64),
            overflowed=np.zeros(len(groups), bool),
        )
        terms, channels, widest = (groups[field].max() for field in ("terms", "channels", "channel_blocks"))
        stacked_row = (groups["pitch"] * (groups["depth"] > 0)).max() + 2 * RUN
        pieces = (groups["sheets"] * (groups["span"] // LANES + 2)).max()
        self._scratch = [
            Scratch(
                rows=np.zeros((terms + 1, LANES), np.int64),
                arriving=np.zeros((terms + 1, widest), np.uint64),
                sums=aligned(terms * window * LANES, np.int8),
                sum_rows=np.arange(window) * LANES,
                spikes=aligned((channels * window + 1) * LANES, np.int8),
                spiked=aligned(channels, np.uint64),
                steps=aligned(LANES + 3, np.int64),
                pooled=np.zeros((channels + 1, LANES), np.float32),
                inbox=aligned(window * stacked_row, np.float32),
                pieces=aligned(4 * pieces, np.int64),
            )
            for _ in range(self.threads)
        ]
        self._recent = np.zeros((groups["channels"].sum(), history), np.int32)
        # Touching the memory, starting the threads and compiling are part of building, not of the first run.
        self._clear()
        self._simulate(self._chunk(0, self._addresses({}, 0), self._recent[None], 0))

    def _clear(self) -> None:
        for array in self._state:
            if array is not self._state.fired and array is not self._state.listed:  # valid only in part
                array.fill(0)
        self._window = 0
        self._recent[:] = 0

    def _chunk(self, windows: int, inputs: np.ndarray, counts: np.ndarray, history: int) -> Chunk:
        taken = np.zeros((windows, len(self._wiring.stages), (self.threads + 1) // 2, 8), np.int64)
        return Chunk(self._window, windows, inputs, counts, history, taken, aligned(1, np.int64))

    def _simulate(self, chunk: Chunk) -> None:
        work = [(self._wiring, self._state, scratch, chunk, n) for n, scratch in enumerate(self._scratch)]
        helping = [self._helpers.submit(simulate, *arguments) for arguments in work[1:]]
        try:
            simulate(*work[0])
        finally:
            for helper in helping:
                helper.result()

    def _check(self, frames: int, inputs: Mapping[str, Any]) -> None:
        """The kernel reads its input through bare pointers, so whatever does not fit must stop here."""
        windows = frames * self._wiring.frame_windows
        for cells in self.circuit.populations:
            given, fits = inputs.get(cells.name), True
            if cells.name in self.replay:
                tape, blocks = getattr(given, "tape", None), self._blocks(cells.name)
                taped = tape is not None and tape.active.shape == (windows, blocks.stop - blocks.start)
                fits = isinstance(given, Recording) and (taped or cells.name in self._only_counted)
            elif cells.driven and cells.name not in self.idle:
                layout = (
                    (given.dtype, given.shape, given.flags.c_contiguous)
                    if isinstance(given, np.ndarray)
                    else ()
                )
                fits = layout == (np.float32, (frames, *cells.shape), True)
            if not fits:
                raise CircuitError(f"population {cells.name}: its input does not fit this circuit")

    def _addresses(self, inputs: Mapping[str, np.ndarray | Recording], window: int) -> np.ndarray:
        addresses = np.zeros((len(self._channels), 3), np.uint64)
        for row, name in zip(addresses, self._channels, strict=True):
            given = inputs.get(name)
            if isinstance(given, np.ndarray):
                row[0] = given[window // self._wiring.frame_windows :].ctypes.data
            elif given is not None and (tape := given.tape) is not None:
                row[:] = [
                    part.ctypes.data for part in (tape.active[window:], tape.first[window:], tape.words)
                ]
        return addresses

    def _blocks(self, name: str) -> slice:
        grid = self._layout.grids[name]
        return slice(grid.block, grid.last_block)

    def _collect(self, name: str, windows: int) -> tuple[np.ndarray, np.ndarray]:
        slots = (self._window + np.arange(windows)) % len(self._state.active)
        active = self._state.active[slots, self._blocks(name)]
        steps = np.unpackbits(active[..., None].view(np.uint8), -1, self._wiring.window, "little").view(bool)
        return active, self._state.fired[slots, self._blocks(name)][steps]
