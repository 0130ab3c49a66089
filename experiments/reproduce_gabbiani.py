"""The locust experiments: the peak-time law (Gabbiani, Krapp and Laurent 1999), and adaptation (S. Peron and
F. Gabbiani 2009, Spike frequency adaptation mediates looming stimulus selectivity in a collision-detecting
neuron, Nat Neurosci 12:318).

Each takes a folder, writes NAME.png and NAME.csv into it, and returns the table with the files' names.
"""

import math
from collections.abc import Iterable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from ..snn.agent import FPS, Agent
from ..snn.biophysics.drive import PAUSE, CurrentStep
from ..stimuli.errors import InputError
from ..stimuli.files import together, write_csv
from ..stimuli.looming import Loom, Screen, Translation
from .evolution.plots import grid
from .figures import INK, RUST, plain, save_figure
from .firing import TIMES, Law, Trials, firing_rate, read_spikes
from .outputs import Progress, claim, quiet
from .rig import SPEEDS, Rig
from .stream import Stream

Row = dict[str, Any]
UNFITTED = (7.5, 15, 25, 35, 45)  # the cell was fitted on squares at l/|v| = 5, 10, 20, 30, 40 and 50 ms
APPROACH = Loom(30)
SELECTIVITY = (
    *(APPROACH, Loom(30, receding=True), Translation(10, 40), Translation(10, 60)),
    *(Translation(10, 200), Translation(20, 100), Translation(40, 100), Translation(40, 300)),
)
STEPS = tuple(map(CurrentStep, (0.5, 1, 2, 3, 4, 8)))


def peak_time(
    out: str | Path,
    *,
    spikes: Iterable[str | Path] = (),
    overwrite: bool = False,
    progress: Progress = quiet,
    **settings: Any,
) -> dict[str, Any]:
    """Four models, and any recorded `spikes` (files, or folders of them), through one analysis.

    `settings` are those of `Rig`.
    """
    animals = _animals([spikes] if isinstance(spikes, str | Path) else spikes)
    claim(Path(out), *_files("peak-time", "peaks"), overwrite=overwrite)
    rig, looms = Rig(**settings), [Loom(speed) for speed in SPEEDS]
    conditions = {
        "biophysical LGMD": (looms,),
        "biophysical, unfitted speeds": (map(Loom, UNFITTED),),
        "biophysical, disc": ([Loom(speed, "disc") for speed in SPEEDS],),
        "biophysical, 50% contrast": ([Loom(speed, contrast=0.5) for speed in SPEEDS],),
        "biophysical, inhibition blocked": (looms, "inhibition"),
    }
    rates = {
        "η function": {loom.l_over_v: eta(loom.l_over_v) for loom in looms},
        "rate LGMD": _yue_rind("rate"),
        "integrate-and-fire LGMD": _yue_rind("fast"),
    }
    spiking = {}
    for title, condition in conditions.items():
        progress("sweeps", len(spiking), len(conditions))
        spiking[title] = rig.sweep(*condition)
    spiking |= animals
    rates |= {title: {lv: firing_rate(t) for lv, t in sweep.items()} for title, sweep in spiking.items()}
    laws = {title: Law.of(by_speed) for title, by_speed in rates.items()}
    table = [
        {"response": title}
        | {
            column: law and round(getattr(law, column.partition("_")[0]), digits)
            for column, digits in (("alpha", 2), ("theta_degrees", 1), ("delta_ms", 1), ("r", 3))
        }
        | {"last_spike_ms": None if title in animals else last_spike(spiking.get(title, {}).get(30, []))}
        for title, law in laws.items()
    ]
    peaks = [
        {"response": title, "l_over_v_ms": speed, "peak_ms_before_contact": round(peak, 1)}
        for title, law in laws.items()
        for speed, peak in (law.peaks if law else {}).items()
    ]
    shown = {title: rates[title] for title in [*list(rates)[:4], *list(animals)[:4]]}
    return _write(Path(out), "peak-time", _law_figure(shown, laws), table, "peaks", peaks, overwrite)


def adaptation(
    out: str | Path, *, overwrite: bool = False, progress: Progress = quiet, **settings: Any
) -> dict[str, Any]:
    """Approach, recession, translation and current steps, with and without the adaptation current."""
    claim(Path(out), *_files("adaptation", "steps"), overwrite=overwrite)
    rig, stimuli, table, steps = Rig(**settings), (*SELECTIVITY, *STEPS), [], []
    figure, panels = grid(3, 4, width=3.2, height=2.3)
    drawn = dict(zip((*SELECTIVITY, *STEPS[1:-1]), panels.flat, strict=True))
    for done, stimulus in enumerate(stimuli):
        progress("stimuli", done, len(stimuli))
        both = rig.spikes(stimulus), rig.spikes(stimulus, "adaptation")
        times = np.arange(0, np.concatenate([[0], *both[0], *both[1]]).max() + 0.1, 0.001)
        counts, rates = [np.mean([*map(len, t)]) for t in both], [firing_rate(t, times) for t in both]
        row = {"stimulus": str(stimulus), "spikes": counts[0], "peak_rate": rates[0].max()}
        row |= {"spikes_blocked": counts[1], "factor": counts[1] / counts[0] if counts[0] else None}
        if isinstance(stimulus, CurrentStep):
            late = np.concatenate(both[0]) * 1000 - PAUSE - stimulus.duration + 200
            steps.append(row | {"final_rate": np.sum((late >= 0) & (late < 200)) / 0.2 / rig.trials})
        else:
            table.append(row)
        if axes := drawn.get(stimulus):
            axes.plot(times, rates[1], color=RUST, label="adaptation blocked")
            axes.plot(times, rates[0], color=INK, label="control")
            axes.set(xlabel="time, s", ylabel="spikes/s")
            axes.set_title(str(stimulus), fontsize=10)
    panels[0, 0].legend(frameon=False, fontsize=9)
    table, steps = ([{k: _rounded(v) for k, v in row.items()} for row in rows] for rows in (table, steps))
    return _write(Path(out), "adaptation", figure, table, "steps", steps, overwrite)


EXPERIMENTS = {"peak-time": peak_time, "adaptation": adaptation}


def eta(l_over_v: float, theta: float = 24, delta: float = 27) -> np.ndarray:
    """Edge speed × exp(−α × size), δ ms late and smoothed like spikes. By default the paper's example."""
    left = (delta / 1000 - TIMES)[delta / 1000 > TIMES] * 1000 / l_over_v
    size, speed = 2 * np.arctan2(1, left), 1 / (1 + left**2) / l_over_v
    return firing_rate(
        [TIMES[: len(left)]], weights=[speed * np.exp(-size / math.tan(math.radians(theta / 2)))]
    )


def last_spike(trials: Trials) -> float | None:
    """The median over trials, in ms."""
    lasts = [times[-1] for times in trials if len(times)]
    return round(1000 * float(np.median(lasts)), 1) if lasts else None


def _yue_rind(backend: str) -> dict[float, np.ndarray]:
    """The paper's agent: u above its rest, while FFI allows. Its trials differ in when their frames fall."""
    agent, rates = Agent.load("paper"), {}
    screen = Screen(agent.size)
    every = round(screen.fps / FPS)
    with Stream(agent, backend) as stream:
        for loom in map(partial(Loom, screen=screen), SPEEDS):
            frames = np.pad(loom.clip().array(), ((0, 2 * every), (0, 0), (0, 0)), "edge")
            times = np.arange(len(frames)) / screen.fps - loom.contact_time
            traces = [stream.feed(frames[phase::every], last=True).traces for phase in range(every)]
            outputs = [(t["lgmd"] - 0.5) * (t["ffi"] <= agent.genes.ffi_threshold) for t in traces]
            rates[loom.l_over_v] = firing_rate(
                [times[phase::every] for phase in range(every)], weights=outputs
            )
    return rates


def _animals(places: Iterable[str | Path]) -> dict[str, dict[float, Trials]]:
    animals = {}
    for place in map(Path, places):
        paths = sorted(place.glob("*.[jJ][sS][oO][nN]")) if place.is_dir() else [place]
        if not paths:
            raise InputError(f"{place}: holds no .json recordings")
        for path in paths:
            title, trials = f"recorded {plain(path.stem)}", read_spikes(path)
            if Law.of_spikes(trials) is None:
                raise InputError(f"{path}: a line needs spikes near contact at three or more values of l/|v|")
            animals[f"recorded {path}" if title in animals else title] = trials
    return animals


def _law_figure(rates: Mapping[str, Mapping[float, np.ndarray]], laws: Mapping[str, Law | None]) -> Figure:
    """For each response, its time courses above its line."""
    from matplotlib import colormaps

    figure, panels = grid(2 * math.ceil(len(rates) / 4), 4, width=3.3)
    columns = list(zip(panels[::2].flat, panels[1::2].flat, strict=True))
    for (title, by_speed), (courses, line) in zip(rates.items(), columns, strict=False):
        highest = max(rate.max() for rate in by_speed.values()) or 1
        for speed, rate in by_speed.items():
            courses.plot(1000 * TIMES, rate / highest, color=colormaps["viridis"](speed / 55), linewidth=1)
        courses.set(xlim=(-450, 200), xlabel="time from contact, ms", ylabel="response, of the highest")
        courses.set_title(title, parse_math=False)
        if law := laws[title]:
            speeds = np.array(list(law.peaks))
            line.plot(speeds, law.alpha * speeds - law.delta, color=INK, linewidth=1)
            line.scatter(speeds, list(law.peaks.values()), c=colormaps["viridis"](speeds / 55), zorder=3)
            line.set_title(f"θ = {law.theta:.0f}°, δ = {law.delta:.0f} ms, r = {law.r:.3f}", fontsize=10)
        line.set(xlabel="l/|v|, ms", ylabel="peak before contact, ms")
    for axes in np.ravel(columns[len(rates) :]):
        axes.set_axis_off()
    return figure


def _rounded(value: Any) -> Any:
    return round(float(value), 2) if isinstance(value, float) else value


def _files(name: str, detail: str) -> list[str]:
    return [f"{name}.png", f"{name}-{detail}.csv", f"{name}.csv"]


def _write(
    out: Path, name: str, figure: Figure, table: list[Row], detail: str, rows: list[Row], overwrite: bool
) -> dict[str, Any]:
    files = picture, details, summary = _files(name, detail)
    with together(out, *files, overwrite=overwrite) as scratch:
        save_figure(figure, scratch / picture)
        write_csv(scratch / details, rows)
        write_csv(scratch / summary, table)
    return {"experiment": name, "table": table, detail: rows, "files": [str(out / file) for file in files]}
