"""The manual's commands and code, run by run_page.py in an empty folder."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from lobula.stimuli import render_scene, write_video
from run_page import alike

TESTS = Path(__file__).parent
ROOT = TESTS.parent
BOTH, PYTHON = ("sh", "python"), ("python",)
TUTORIALS = {f"docs/tutorials/{page.name}": BOTH for page in sorted(ROOT.glob("docs/tutorials/*.md"))}
QUICK = {"README.md": PYTHON, "docs/tutorials/conductance.md": BOTH}
PAGES = TUTORIALS | {
    **{f"docs/{name}.md": BOTH for name in ("commands", "detector", "inputs", "retina", "biophysics")},
    **{f"docs/{name}.md": PYTHON for name in ("api", "backends", "live", "loihi", "models", "sets")},
}


def follow(page, languages, python, folder, **variables):
    write_video(folder / "video.mp4", render_scene("approach").source, 25)
    variables |= {"PATH": f"{Path(python).parent}{os.pathsep}{os.environ['PATH']}", "MPLBACKEND": "agg"}
    command = [python, TESTS / "run_page.py", ROOT / page, *languages]
    done = subprocess.run(command, cwd=folder, env=os.environ | variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


@pytest.mark.parametrize("page", QUICK)
def test_a_quick_page_runs(page, tmp_path, request):
    if "tutorials" in page:
        request.getfixturevalue("compiler")
    follow(page, QUICK[page], sys.executable, tmp_path)


def test_a_circuit_needs_no_compiler(tmp_path):
    nothing = {"CC": "false", "CXX": "false", "XDG_CACHE_HOME": str(tmp_path / "cache")}
    follow("docs/tutorials/circuit.md", BOTH, sys.executable, tmp_path, **nothing)


@pytest.mark.slow
@pytest.mark.parametrize("page", PAGES)
def test_a_page_runs_from_an_installed_wheel(page, installed, compiler, tmp_path):
    follow(page, PAGES[page], installed / "python", tmp_path, PYTHONPATH="")


@pytest.mark.slow
def test_the_readme_runs_in_a_clone(installed, tree, tmp_path):
    """Its `make test` only collects the tests, of which this is one."""
    clone = shutil.copytree(tree, tmp_path / "clone")
    variables = {"PYTHONPATH": "", "VENV": ".venv", "PYTEST_ADDOPTS": "--collect-only"}
    follow("README.md", BOTH, installed / "python", clone, **variables)


def test_a_promised_output_must_have_the_same_words_and_nearly_the_same_numbers():
    assert alike("θ = 28°, r = 1.00\n", "θ = 29°,  r = 0.99")
    assert not any(alike("right 15, left 0", text) for text in ("right 15, left 1", "left 15, right 0", ""))
