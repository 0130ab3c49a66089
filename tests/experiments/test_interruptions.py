"""Every command that writes, stopped or crowded while it does."""

import os
import resource
import signal
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
from lobula.experiments.cli import main
from lobula.stimuli.paper_plane import paper_plane

PROGRAM = [sys.executable, "-c", "from lobula.experiments.cli import main; main()"]
SET = Path(__file__).parents[1] / "released" / "set"
OUT = Path("ré sultats")


def slow(*values):
    return pytest.param(*values, marks=pytest.mark.slow)


# Each with {} for a number that changes its results, and the file that is put in place last.
WRITERS = pytest.mark.parametrize(
    ("command", "marker"),
    [
        ("export paper --to nengo", "paper_nengo.py"),
        ("watch {}.npy --backend rate --no-video", "track.json"),
        slow("watch {}.npy", "track.json"),
        slow("run {}.npy --video", "result.json"),
        slow("compare {}.npy", "comparison.json"),
        slow("record step:{}", "recording.json"),
        slow("stimuli looms --seed {}", "clips.csv"),
        slow("export paper --to nir", "paper.nir"),
        slow("export paper --to loihi", "paper.loihi.json"),
        slow("reproduce mosaic --seeds 1 --seed {}", "mosaic.csv"),
        slow("reproduce adaptation --seeds 1 --seed {}", "adaptation.csv"),
    ],
)


def words(command, number):
    whole = command.startswith("export") and number == 2  # it has no seed
    return [*command.format(number).split(), *["--all"] * whole, "--out", f"{OUT}/"]


def contents(hidden=True):
    files = (path for path in OUT.rglob("*") if path.is_file())
    return {str(f.relative_to(OUT)): f.read_bytes() for f in files if hidden or ".partial-" not in str(f)}


@contextmanager
def before_each_change(action):
    """Calls `action` whenever a file in `OUT` is about to be renamed or removed, but not from within it."""
    busy = []

    def watched(real):
        def call(path, *arguments, **options):
            if OUT.name in str(path) and not busy:
                busy.append(True)
                action()
                busy.clear()
            return real(path, *arguments, **options)

        return call

    with pytest.MonkeyPatch.context() as patch:
        for name in "replace", "unlink":
            patch.setattr(os, name, watched(getattr(os, name)))
        yield


@contextmanager
def disk_full_at(size):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


@pytest.fixture(autouse=True)
def _inputs(lobula):
    for seed in 1, 2:
        np.save(f"{seed}.npy", paper_plane(seed, (64, 48), frames=6).frames)


@WRITERS
def test_results_are_one_runs_and_whole_whatever_happens(lobula, capfd, command, marker):
    first = {}

    def overtake():
        if not first:
            with pytest.raises(SystemExit, match="0"):
                main(words(command, 1))
            capfd.readouterr()
            first.update(contents(hidden=False))

    with before_each_change(overtake):
        assert "already exists" in lobula(*words(command, 2), code=2).err
    assert contents() == first and marker in first

    again = [*words(command, 2), "--overwrite"]
    with disk_full_at(max(map(len, first.values())) // 2):
        lobula(*again, code=2)
    assert contents() == first

    with before_each_change(lambda: signal.raise_signal(signal.SIGINT)):
        lobula(*again, code=130)
    assert contents() == first

    left_by_a_kill = []
    with before_each_change(lambda: left_by_a_kill.append(contents(hidden=False))):
        lobula(*again)
    second = contents()
    assert second != first and left_by_a_kill[0] == first
    for files in left_by_a_kill:
        assert files in (first, second) or marker not in files
        assert all(content in (first[name], second[name]) for name, content in files.items())


def test_a_second_evolution_is_kept_out_of_a_folder_in_use(lobula, capfd):
    evolve = ["evolve", str(SET), "--out", str(OUT), "--backend", "rate", "--generations", "2"]
    evolve += ["--set", "size=[24,20]"]
    refusals = []

    def intrude():
        if not refusals and (OUT / "record.json").exists():
            with pytest.raises(SystemExit, match="2"):
                main([*evolve, "--resume"])
            refusals.append(capfd.readouterr().err)

    with before_each_change(intrude):
        lobula(*evolve)
    assert "another run" in refusals[0]


def test_kill_tidies_up_as_ctrl_c_does(lobula):
    before = signal.getsignal(signal.SIGTERM)
    with before_each_change(lambda: signal.raise_signal(signal.SIGTERM)):
        lobula("export", "paper", "--to", "nengo", "--out", f"{OUT}/", code=143)
    assert not list(OUT.iterdir()) and signal.getsignal(signal.SIGTERM) == before


@pytest.mark.slow
def test_it_runs_where_nothing_can_be_cached():
    """Permissions would not stop root, so Numba is kept from the install, and the home is a plain file."""
    Path("home").touch()
    environment = {name: value for name, value in os.environ.items() if "CACHE" not in name}
    environment |= {
        "HOME": str(Path("home").absolute()),
        "NUMBA_CACHE_LOCATOR_CLASSES": "UserWideCacheLocator",
    }
    command = [*PROGRAM, "run", "1.npy", "--agent", "paper", "--backend", "rate"]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 0 and "XDG_CACHE_HOME" in done.stderr, done.stderr
