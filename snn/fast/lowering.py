"""A circuit as the kernel's tables."""

from collections import defaultdict
from collections.abc import Collection
from typing import Any

import numpy as np

from ..circuit import Circuit, Kernel, Pool, Population, Projection
from ..lanes import LANES, aligned
from .layout import Tap, lay_out, plan
from .rows import UNROLLED
from .schedule import schedule
from .shortcuts import shortcuts
from .stamps import Stamps
from .tables import GROUP, MATRIX, PLANE, POOL, STAMP, TERM, Wiring


class Lowering:
    """Populations in `replay` and `idle` get no inputs, but keep their place so that tapes still fit."""

    def __init__(
        self,
        circuit: Circuit,
        record: Collection[str],
        replay: Collection[str],
        idle: Collection[str],
        on_chip: bool,
        threads: int,
    ) -> None:
        self.circuit = circuit
        window = max(n for n in range(1, LANES + 1) if circuit.frame_steps % n == 0)
        self._index = {p.name: n for n, p in enumerate(circuit.populations)}
        ends = np.cumsum([p.shape[0] for p in circuit.populations]).tolist()
        self.channels = {
            p.name: slice(end - p.shape[0], end) for p, end in zip(circuit.populations, ends, strict=True)
        }
        self._terms, stacked = plan(circuit)
        self.layout = lay_out(circuit, list(self._terms), stacked)

        live = [p for p in circuit.projections if p.post not in replay and p.post not in idle]
        # These are kept out of the graph, where a loop would make its cell run a step at a time.
        autapses = {p.post: p for p in live if p.pre == p.post and p.delay == 1 and circuit[p.pre].size == 1}
        live = [p for p in live if p is not autapses.get(p.post)]
        untapped = [p for p in live if p not in self._terms and not isinstance(p.synapses, Pool)]
        scattered = [p for p in untapped if p.post not in stacked]
        kept = {*record, *(p.pre for p in untapped), *stacked.difference(replay)}
        listed = {p.pre for p in untapped if p.post in stacked} | kept & stacked
        self._planes: dict[str, list] = defaultdict(list)
        self._rows: dict[str, list] = defaultdict(list)  # of the tables, by their names in Wiring
        self._synapses = self._columns = self._aims = self._runs = 0

        groups: dict[str, dict[str, Any]] = {}
        bias = np.zeros(len(self.layout.cells), np.float32)
        for cells in circuit.populations:
            groups[cells.name] = group = self._group(cells, on_chip and not cells.driven)
            group["replayed"] = cells.name in replay
            group["kept"] = cells.name in kept
            group["ring"] = max(
                (window + p.delay for p in live if p.pre == cells.name and p in self._terms), default=0
            )
            group["autapse"] = self._total(autapses[cells.name]) if cells.name in autapses else 0
            self._connect(cells, group, [p for p in live if p.post == cells.name])
            if group["biased"]:
                bias[self.layout.places[cells.name]] = cells.biases.ravel()
        self._allot(groups, window, listed)

        table = np.array(
            [tuple(group[field] for field in GROUP.names or ()) for group in groups.values()], GROUP
        )
        self.only_counted = {name for name in replay if not (groups[name]["planes"] or groups[name]["kept"])}
        running = [name for name in groups if name not in idle and name not in self.only_counted]
        jobs, tasks, stages = schedule(running, live, self.layout.grids, window, scattered, listed, threads)
        rows = self._rows
        runs = np.concatenate([[], *rows["runs"]], out=aligned(self._runs, np.float32))
        self.wiring = Wiring(
            window=window,
            frame_windows=circuit.frame_steps // window,
            groups=table,
            planes=np.array(rows["planes"], PLANE),
            terms=np.array(rows["terms"], TERM),
            taps=np.array(rows["taps"], np.int64),
            watches=np.array(rows["watches"], np.int64),
            weights=np.array(rows["weights"], np.float32),
            pools=np.array(rows["pools"], POOL),
            matrices=np.array(rows["matrices"], MATRIX),
            columns=np.concatenate([[], *rows["columns"]], dtype=np.int64, casting="unsafe"),
            targets=np.concatenate([[], *rows["targets"]], dtype=np.int32, casting="unsafe"),
            strengths=np.concatenate([[], *rows["strengths"]], dtype=np.float32),
            stamps=np.array(rows["stamps"], STAMP),
            aims=np.concatenate([[], *rows["aims"]], dtype=np.int32, casting="unsafe"),
            runs=runs,
            decays=table["membrane_decay"][:, None] ** np.arange(window + 1),
            bias=bias,
            cells=self.layout.cells,
            real=self.layout.real,
            channels=self.layout.channels,
            jobs=jobs,
            tasks=tasks,
            stages=stages,
        )

    def _group(self, cells: Population, on_chip: bool) -> dict[str, Any]:
        grid = self.layout.grids[cells.name]
        return {
            "channels": cells.shape[0],
            "height": cells.shape[1],
            "width": cells.shape[2],
            "pitch": grid.pitch,
            "depth": grid.depth,
            "sheets": grid.sheets,
            "span": grid.width,
            "block": grid.block,
            "blocks": grid.last_block - grid.block,
            "channel_blocks": grid.channel_blocks,
            "channel": self.channels[cells.name].start,
            "refractory": cells.refractory,
            "driven": cells.driven,
            "biased": isinstance(cells.bias, np.ndarray) or cells.bias != 0,
            "on_chip": on_chip,
            "grain": cells.grain or 0,
            "threshold": cells.threshold,
            "floor": cells.floor,
            "drop": cells.drop or 0,
            "membrane_decay": cells.membrane_decay,
            "synapse_decay": cells.synapse_decay,
        }

    def _connect(self, cells: Population, group: dict[str, Any], incoming: list[Projection]) -> None:
        """Add a population's inputs to the tables, and choose the loop that runs it."""
        rows, kinds = self._rows, {"term": "terms", "pool": "pools", "matrix": "matrices", "stamp": "stamps"}
        group |= {first: len(rows[table]) for first, table in kinds.items()} | {
            "weight": len(rows["weights"])
        }
        found: list[tuple[tuple[Tap, ...], np.ndarray]] = []
        for projection in incoming:
            if projection in self._terms:
                for taps, weight in self._terms[projection].items():
                    self._add_term(projection, taps)
                    found.append((taps, weight))
            elif isinstance(projection.synapses, Pool):
                first, pool = (
                    self.channels[projection.pre].start,
                    enumerate(projection.synapses.weights.tolist()),
                )
                rows["pools"] += [
                    (first + k, c, projection.delay, w) for c, row in pool for k, w in enumerate(row) if w
                ]
            elif isinstance(projection.synapses, Kernel) and group["depth"]:
                self._add_stamps(projection, projection.synapses)
            else:
                self._add_matrix(projection)
        rows["weights"] += np.ravel([weight for _, weight in found], order="F").tolist()
        group |= {table: len(rows[table]) - group[first] for first, table in kinds.items()}
        group |= shortcuts(cells, group, found)

    def _add_term(self, projection: Projection, taps: tuple) -> None:
        rows, grid, planes = self._rows, self.layout.grids[projection.pre], self._planes[projection.pre]
        planes += [plane for plane in dict.fromkeys(tap.plane for tap in taps) if plane not in planes]
        reads = {grid.offset(0, tap.down, tap.right) + lane for tap in taps for lane in (0, LANES - 1)}
        first_tap, first_watch = len(rows["taps"]), len(rows["watches"])
        rows["taps"] += [grid.offset(planes.index(tap.plane), tap.down, tap.right) for tap in taps]
        rows["watches"] += {grid.block + cell // LANES for cell in reads}
        spans = first_tap, first_tap + sum(tap.sign > 0 for tap in taps), len(rows["taps"]), first_watch
        rows["terms"].append((self._index[projection.pre], projection.delay, *spans, len(rows["watches"])))

    def _add_stamps(self, projection: Projection, kernel: Kernel) -> None:
        rows, grids = self._rows, self.layout.grids
        weights, aims, length = Stamps.of(kernel, grids[projection.pre], grids[projection.post])
        source = self._index[projection.pre], projection.delay, kernel.stride
        for i in np.flatnonzero(weights.any(axis=1)):
            rows["stamps"].append((*source, i - kernel.origin[0], self._aims, self._runs, length))
            rows["runs"].append(weights[i])
            self._runs += weights.shape[1]
        rows["aims"].append(aims.ravel())
        self._aims += aims.size

    def _add_matrix(self, projection: Projection) -> None:
        rows, matrix = self._rows, self.circuit.matrix(projection).tocsc()
        rows["matrices"].append((self._index[projection.pre], projection.delay, self._columns))
        rows["columns"].append(matrix.indptr.astype(np.int64) + self._synapses)
        rows["targets"].append(self.layout.places[projection.post][matrix.indices])
        rows["strengths"].append(matrix.data)
        self._columns += len(matrix.indptr)
        self._synapses += len(matrix.data)

    def _allot(self, groups: dict[str, dict[str, Any]], window: int, listed: Collection[str]) -> None:
        """Give each group its part of the raster, of the inbox and of the lists."""
        self.raster_bytes = self.inbox_cells = self.listed_rows = self.listed_spikes = 0
        for name, group in groups.items():
            grid, planes = self.layout.grids[name], self._planes[name]
            group |= {"plane": len(self._rows["planes"]), "planes": len(planes)}
            self._rows["planes"] += planes
            for key, plane in ("sum", (0, 1, 1)), ("difference", (0, 1, -1)):
                group[key] = planes.index(plane) * grid.channel_blocks * LANES if plane in planes else -1
            group["paired"] = group["channels"] == 2 and all(plane[2] for plane in planes)
            group["raster"] = self.raster_bytes + grid.margin * LANES
            group["raster_step"] = (
                len(planes) * grid.channel_blocks + grid.margin | 1
            ) * LANES  # odd, for the cache
            self.raster_bytes += group["ring"] * group["raster_step"]
            group["inbox"] = self.inbox_cells // (window * LANES) - grid.block
            self.inbox_cells += (grid.last_block - grid.block) * window * LANES if group["matrices"] else 0
            group |= {"row": self.listed_rows, "listed": self.listed_spikes}
            if name in listed:
                self.listed_rows += group["height"]
                self.listed_spikes += group["height"] * (grid.sheets * grid.width * window + UNROLLED)

    def _total(self, projection: Projection) -> float:
        synapses = projection.synapses
        return float(
            (synapses.weights if isinstance(synapses, Pool) else self.circuit.matrix(projection)).sum()
        )
