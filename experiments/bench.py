"""Every speed figure in the docs. Each is a ratio of two times that were taken side by side."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import get_args

import numpy as np

from ..snn.agent import FPS, Agent, AnyAgent
from ..snn.cores import usable_cores
from ..snn.detector import Detector
from ..snn.flow import Preset
from ..snn.rate import RateModel
from ..snn.simulator import Simulator
from ..snn.yue_rind import detector
from ..stimuli import InputError, read, render_scene, render_set, sample_footage, write_video
from . import bench_commands
from .backends import simulator
from .outputs import Progress, quiet
from .stream import Stream
from .timing import Race, Timer, in_turns, timed
from .transcription import transcription

Clips = Mapping[str, np.ndarray]
FRAMES = 125  # of each input


def bench(
    names: Sequence[str] = (), inputs: Sequence[str | Path] = (), progress: Progress | None = None
) -> list[Race]:
    """Run the named `BENCHMARKS`, or all. Those of the collision circuits take `inputs`, if there are any."""
    for name in set(names).difference(BENCHMARKS):
        raise InputError(f"{name}: no such benchmark; choose from {', '.join(BENCHMARKS)}")
    clips = {Path(source).name: _beginning(source) for source in inputs} or {
        "rendered approach": _beginning(render_scene("approach").source),
        "rendered turn": _beginning(render_scene("turn").source),
        "sample footage": _beginning(sample_footage()),
    }
    races = []
    for done, name in enumerate(names or BENCHMARKS):
        (progress or quiet)(f"timing {name}", done, len(names or BENCHMARKS))
        races += BENCHMARKS[name](clips)
    return races


def _real_time(clips: Clips) -> Iterator[Race]:
    """The default agent on one core, from frames to alarms."""
    with Stream(None, threads=1) as stream:
        for case, frames in clips.items():
            (seconds,) = in_turns(timed(partial(stream.feed, frames, last=True)), rounds=9)
            yield Race("fly, fast", case, "real time", seconds, len(frames) / FPS)


def _latency(clips: Clips) -> Iterator[Race]:
    """The same a frame at a time: how long the slowest in a hundred takes."""
    with Stream(None, threads=1) as stream:
        for case, frames in clips.items():
            times = []
            for _ in range(6):
                stream.reset()
                times.append([timed(partial(stream.feed, frame))() for frame in frames])
            yield Race(
                "fly, fast, 99th percentile", case, "a frame", float(np.percentile(times[1:], 99)), 1 / FPS
            )


def _flow(clips: Clips) -> Iterator[Race]:
    """Against the baseline with each of DIS's presets. Needs OpenCV, which is kept to one core."""
    if not find_spec("cv2"):
        return
    import cv2

    threads = cv2.getNumThreads()
    cv2.setNumThreads(1)
    try:
        for preset, (case, frames) in product(get_args(Preset), clips.items()):
            agents = None, AnyAgent.load("flow").model_copy(update={"preset": preset})
            timers = (timed(partial(Stream(agent, "rate").feed, frames, last=True)) for agent in agents)
            yield Race("fly, rate", case, f"optical flow, {preset}", *in_turns(*timers, rounds=9))
    finally:
        cv2.setNumThreads(threads)


def _engine(clips: Clips, agent: str = "paper") -> Iterator[Race]:
    """The whole agent on one core, against Brian2 at its quickest."""
    cells = AnyAgent.load(agent).detector(whole=True)
    brian = simulator(cells.circuit, "brian2-cpp", precision="single")
    with brian, simulator(cells.circuit, threads=1) as fast:
        for case, frames in clips.items():
            times = in_turns(_simulating(fast, cells, frames), _simulating(brian, cells, frames), rounds=5)
            yield Race("fast" if agent == "paper" else f"{agent}, fast", case, "brian2-cpp", *times)


def _threads(clips: Clips) -> Iterator[Race]:
    cells = detector(Agent.load("paper"))
    with simulator(cells.circuit, threads=2) as two, simulator(cells.circuit, threads=1) as one:
        for case, frames in clips.items() if usable_cores() > 1 else ():
            times = in_turns(_simulating(two, cells, frames), _simulating(one, cells, frames), rounds=25)
            yield Race("fast, two threads", case, "one thread", *times)


def _rate(clips: Clips) -> Iterator[Race]:
    agent = Agent.load("paper")
    for case, frames in clips.items():
        ours = timed(lambda frames=frames: RateModel(agent, whole=True).run(frames))
        plain = timed(lambda frames=frames: transcription(agent, frames))
        yield Race("rate", case, "NumPy transcription", *in_turns(ours, plain, rounds=9))


def _loihi(clips: Clips) -> Iterator[Race]:
    """On the middle ten frames and with one run of the emulator, which takes seconds for each."""
    cells = detector(Agent.load("paper"))
    with simulator(cells.circuit, "fast-loihi", threads=1) as fast, simulator(cells.circuit, "loihi") as chip:
        for case, frames in clips.items():
            middle = frames[max(0, len(frames) // 2 - 5) :][:10]
            (seconds,) = in_turns(_simulating(fast, cells, middle), rounds=5)
            yield Race("fast-loihi", case, "Loihi emulator", seconds, _simulating(chip, cells, middle)())


def _reading(_: Clips) -> Iterator[Race]:
    """Decoding, scaling and retiming, against decoding alone."""
    with TemporaryDirectory() as folder:
        path, large = Path(folder, "large.mp4"), read(sample_footage(), size=(1920, 1080))
        write_video(path, (frame.astype(np.uint8) for chunk in large.chunks() for frame in chunk), FPS, False)
        times = in_turns(timed(lambda: read(path).array()), bench_commands.decoding(path), rounds=5)
    yield Race("reading", "sample footage at 1080p", "decoding alone", *times)


def _elsewhere(function: str, what: str, case: str, baseline: str, *arguments: Callable) -> Callable:
    """A measurement that lives beside its feature, and is imported only if it is asked for."""

    def measure(_: Clips) -> Iterator[Race]:
        module, name = function.rsplit(".", 1)
        found = getattr(import_module(module, __package__), name)(*(make() for make in arguments))
        yield Race(what, case, baseline, found["seconds"], found["baseline_seconds"])

    return measure


def _lab() -> list:
    return render_set("lab")


BENCHMARKS: dict[str, Callable[[Clips], Iterator[Race]]] = {
    "real-time": _real_time,
    "latency": _latency,
    "flow": _flow,
    "fly-engine": partial(_engine, agent="fly"),
    "engine": _engine,
    "threads": _threads,
    "rate": _rate,
    "loihi": _loihi,
    "reading": _reading,
    "evolution": _elsewhere(".evolution.speed.spiking_speed", "evolve, fast", "lab", "brian2-cpp", _lab),
    "rate-evolution": _elsewhere(
        ".evolution.speed.rate_speed", "evolve, rate", "lab", "NumPy transcription", _lab
    ),
    "retina": _elsewhere(".watch_checks.spiking_speed", "retina, fast", "paper plane", "brian2-cpp"),
    "rate-retina": _elsewhere(".watch_checks.rate_speed", "retina, rate", "paper plane", "dense SciPy DoG"),
    "sweep": _elsewhere(".rig.sweep_speed", "biophysical sweep", "10 speeds × 10 trials", "trial by trial"),
    **bench_commands.BENCHMARKS,
}


def _beginning(source: str | Path | np.ndarray) -> np.ndarray:
    chunks = []
    for chunk in read(source).chunks():
        chunks.append(chunk)
        if sum(map(len, chunks)) >= FRAMES:
            break
    return np.concatenate(chunks)[:FRAMES]


def _simulating(sim: Simulator, cells: Detector, frames: np.ndarray) -> Timer:
    currents = cells.eye()(frames)

    def timer() -> float:
        sim.reset()
        return sim.run(currents).seconds

    return timer
