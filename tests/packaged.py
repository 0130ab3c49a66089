"""Fixtures: the project as a user gets it."""

import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
LAYERS = ["stimuli", "snn", "export", "experiments"]


def call(*command, **options):
    done = subprocess.run([*map(str, command)], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def install(package, folder):
    """Into a new environment; gives the folder of its programs."""
    call(sys.executable, "-m", "venv", folder)
    call(folder / "bin" / "python", "-I", "-m", "pip", "install", "-c", ROOT / "constraints.txt", package)
    return folder / "bin"


@pytest.fixture(scope="session")
def tree(tmp_path_factory):
    """A copy, since building leaves files behind, and stale ones would get into the wheel."""
    copy = tmp_path_factory.mktemp("tree")
    for name in (*LAYERS, "tests"):
        shutil.copytree(ROOT / name, copy / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "constraints.txt", "Makefile", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, copy)
    return copy


@pytest.fixture(scope="session")
def wheel(tree, tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    copy = shutil.copytree(tree, folder / "tree")
    call(sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", folder, copy)
    return next(folder.glob("*.whl"))


@pytest.fixture(scope="session")
def installed(wheel, tmp_path_factory):
    return install(f"{wheel}[all]", tmp_path_factory.mktemp("installed"))
