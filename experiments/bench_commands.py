"""Benchmarks of whole commands, each in a process of its own: start-up, 1080p video, and scaling."""

import json
import subprocess
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from ..snn.agent import FPS, Agent
from ..stimuli import read, render_set, sample_footage, write_video
from ..stimuli.labels import write_labels
from ..stimuli.sets import LISTING
from .timing import Race, Timer, in_turns, timed

LOBULA = ("-c", "from lobula.experiments.cli import main; main()")
FULL_HD = (1920, 1080)
MINUTES = 2  # of 1080p

_EVOLVE = "--out out --overwrite --backend rate --generations 20 --cores 1"
GROWTH = [
    ("run", "run {}.npy", "frames", 250),
    ("run --out", "run {}.npy --out out --overwrite", "frames", 100),
    ("run --video", "run {}.npy --out out --overwrite --video", "frames", 50),
    ("run", "run 100.npy --agent {}.json --all", "pixels of eye", 8000),
    ("compare", "compare {}.npy", "frames", 50),
    ("stimuli", "stimuli wild --clips {} --out out --overwrite", "clips", 3),
    ("score", "score {} --cores 1", "clips", 14),
    ("evolve", f"evolve {{}} {_EVOLVE}", "clips", 14),
    ("evolve", f"evolve 14 --population {{}} {_EVOLVE}", "agents", 60),
    ("export --to loihi", "export {}.json --to loihi", "pixels of eye", 800),
    ("export --to nir", "export {}.json --to nir --out out.nir --overwrite", "pixels of eye", 8000),
    ("watch", "watch {}.npy", "frames", 250),
    ("record", "record {}.npy --out out --overwrite", "frames", 50),
]
"""A name, its command, what the job is counted in, and a small job. The large one is ten times that."""

# Prints each command's CPU seconds and the peak memory so far. `ru_maxrss` would count its parent's.
MEASURE = """
import contextlib, json, os, re, sys
from pathlib import Path
from lobula.experiments.cli import main
for command in sys.argv[1:]:
    began, status = sum(os.times()[:4]), Path("/proc/self/status")
    try:
        with contextlib.redirect_stdout(sys.stderr):
            main(command.split())
    except SystemExit as stop:
        if stop.code:
            raise
    peak = int(re.search(r"VmHWM:(.*)kB", status.read_text())[1]) / 1000 if status.exists() else None
    print(json.dumps([sum(os.times()[:4]) - began, peak]))
"""


def start_up(_: object) -> Iterator[Race]:
    times = in_turns(_python(*LOBULA, "--help"), _python("-c", "import numpy, typer"), rounds=15)
    yield Race("lobula --help", "start-up", "importing NumPy and Typer", *times)


def full_hd(_: object) -> Iterator[Race]:
    """The nearly blank video is the harder case, since decoding it costs least."""
    footage = read(sample_footage(), size=FULL_HD).chunks()
    cases = {"sample footage": (f.astype(np.uint8) for chunk in footage for f in chunk), "one dot": _dot()}
    for case, frames in cases.items():
        with TemporaryDirectory() as folder:
            video, array = Path(folder, "video.mp4"), Path(folder, "frames.npy")
            _write_repeated(video, frames)
            np.save(array, read(video).array())
            timers = _python(*LOBULA, "run", video), _python(*LOBULA, "run", array), decoding(video)
            seconds, *parts = in_turns(*timers, rounds=3)
        yield Race("lobula run", f"{case} at 1080p", "decoding, plus its frames' run", seconds, sum(parts))


def scaling(_: object) -> Iterator[Race]:
    """CPU time without start-up, against ten times the small job's; and each job's peak memory."""
    with TemporaryDirectory() as folder:
        _write_jobs(Path(folder))
        for name, command, unit, small in GROWTH:
            commands = [command.format(size) for size in (small, small, 10 * small)]  # the first warms up
            lines = _output("-c", MEASURE, *commands, folder=folder).splitlines()
            _, (small_time, small_peak), (time, peak) = map(json.loads, lines)
            jobs = f"{10 * small:,} {unit}", f"ten times {small:,}"
            yield Race(f"lobula {name}", *jobs, time, 10 * small_time, peak, small_peak)


BENCHMARKS = {"start-up": start_up, "1080p": full_hd, "scaling": scaling}


def _output(*arguments: str | Path, folder: str | None = None) -> str:
    done = subprocess.run([sys.executable, *arguments], cwd=folder, capture_output=True, text=True)
    if done.returncode:
        cause = done.stderr.strip().rpartition("\n")[2]
        raise ChildProcessError(f"a command that was being timed failed ({cause})")
    return done.stdout


def _python(*arguments: str | Path) -> Timer:
    return timed(lambda: _output(*arguments))


def decoding(video: Path) -> Timer:
    import av

    def decode() -> None:
        with av.open(str(video)) as container:
            container.streams.video[0].thread_type = "AUTO"
            sum(1 for _ in container.decode(video=0))

    return timed(decode)


def _dot() -> Iterator[np.ndarray]:
    for n in range(250):
        frame = np.full(FULL_HD[::-1], 90, np.uint8)
        frame[500:540, 7 * n : 7 * n + 40] = 200
        yield frame


def _write_repeated(path: Path, frames: Iterable[np.ndarray]) -> None:
    """Encodes them once, and then copies their packets, which is far quicker."""
    import av

    write_video(once := path.with_stem("once"), frames, FPS)
    with av.open(str(once)) as source, av.open(str(path), "w") as target:
        original = source.streams.video[0]
        copy, length = target.add_stream_from_template(original), original.duration or 0
        for start in range(0, round(60 * MINUTES / (original.time_base or 1)), length):
            source.seek(0)
            for packet in source.demux(original):
                if packet.pts is not None and packet.dts is not None:
                    packet.pts, packet.dts, packet.stream = packet.pts + start, packet.dts + start, copy
                    target.mux(packet)


def _write_jobs(folder: Path) -> None:
    """Each is named by its size. Longer jobs repeat the shorter, so that their content is the same."""
    footage, lab = read(sample_footage()).array()[:50].round().astype(np.uint8), render_set("lab")
    for frames in 50, 100, 250, 500, 1000, 2500:
        np.save(folder / f"{frames}.npy", np.resize(footage, (frames, *footage.shape[1:])))
    for width, height in (32, 25), (100, 80), (320, 250):
        agent = Agent.load("paper").model_copy(update={"size": (width, height)})
        agent.save(folder / f"{width * height}.json")
    for clips in lab, 10 * lab:
        (place := folder / str(len(clips))).mkdir()
        for n, clip in enumerate(clips):
            np.save(place / f"{n}.npy", np.asarray(clip.source))
        write_labels(place / LISTING, ((f"{n}.npy", clip.contact_time) for n, clip in enumerate(clips)))
