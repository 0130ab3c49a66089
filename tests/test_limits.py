"""Input past each limit in docs/limits.md is refused by name, in little memory and CPU time."""

import json
import os
import resource
import subprocess
import sys

import numpy as np
import pytest
from lobula.experiments import Agent
from PIL import Image

REFUSALS = {
    "run wide.npy": "8192",
    "run wide.y4m": "8192",
    "run wide": "8192",
    "run day.npy": "the limit is 24",
    "run short.npy --fps 200000": "100000",
    "run short.npy --agent huge-eye.json": "1024",
    "run short.npy --agent huge.json": "1 MB",
    "score huge.json": "16 MB",
    "score /dev/zero": "16 MB",
    "stimuli wild --clips 1000000 --out out": "5,000",
    "evolve long --out out --backend rate": "frames",
    "evolve long --out out --population 20000": "10000",
    "evolve long --out out --generations 200000": "100000",
    "evolve long --out out --population 10000 --generations 10000": "10,000,000",
    "watch short.npy --side 2000": "1024",
    "watch short.npy --mosaic huge.json": "128 MB",
    "watch hours.npy --backend brian2-cpp": "at most",
    "record hours.npy": "10 minutes",
    "record minutes.npy --trials 5": "1200 s",
    "record loom:30 --trials 2000": "1,000",
    "record loom:30 --parameters /dev/zero": "1 MB",
    "reproduce peak-time --out out --set spikes=huge.json": "256 MB",
}
SCRIPT = """
import contextlib, io, json, sys
from lobula.experiments.cli import main
for command in sys.argv[1:]:
    try:
        with contextlib.redirect_stderr(io.StringIO()) as message:
            main(command.split())
    except SystemExit as stop:
        print(json.dumps([stop.code, message.getvalue()]))
"""


def cap():
    resource.setrlimit(resource.RLIMIT_DATA, (10**9, 10**9))
    resource.setrlimit(resource.RLIMIT_CPU, (60, 60))  # enough to compile, and not to do the jobs


@pytest.fixture(scope="module")
def answers(tmp_path_factory):
    """The large files are sparse, and take no room."""
    folder = tmp_path_factory.mktemp("limits")
    frames = {"short": 2, "minutes": 25 * 300, "hours": 25 * 7200, "day": 25 * 90_000}
    for name, shape in {
        "wide": (2, 9000, 9000),
        **{name: (n, 80, 100) for name, n in frames.items()},
    }.items():
        np.lib.format.open_memmap(folder / f"{name}.npy", "w+", np.uint8, shape)
    for name, start in ("wide.y4m", b"YUV4MPEG2 W9000 H9000 F25:1 Cmono\nFRAME\n"), ("huge.json", b"{"):
        (folder / name).write_bytes(start)
        os.truncate(folder / name, 2 * 10**9)
    for name in "wide", "long":
        (folder / name).mkdir()
    for n in 0, 1:
        Image.new("1", (9000, 9000)).save(folder / "wide" / f"{n}.png")
    labels = "path,label,contact_time\n../hours.npy,collision,1\n../short.npy,non-collision,\n"
    (folder / "long" / "clips.csv").write_text(labels)
    Agent.load("paper").model_copy(update={"size": (5000, 5000)}).save(folder / "huge-eye.json")
    options = {"cwd": folder, "env": os.environ | {"OMP_NUM_THREADS": "1"}, "preexec_fn": cap}
    lines = subprocess.check_output([sys.executable, "-c", SCRIPT, *REFUSALS], **options).splitlines()
    assert not (folder / "out").exists()
    return dict(zip(REFUSALS, map(json.loads, lines), strict=True))


@pytest.mark.skipif(
    sys.platform != "linux", reason="only Linux holds all of a process's memory to RLIMIT_DATA"
)
@pytest.mark.parametrize("command", REFUSALS)
def test_past_a_limit_is_a_refusal_that_states_it(answers, command):
    code, message = answers[command]
    assert code == 2 and REFUSALS[command] in message
