import ast
import json
import os
import re
import shutil
import sys
import tomllib
import zipfile
from importlib.metadata import version
from importlib.util import resolve_name
from pathlib import Path

import lobula.experiments
import pytest
from packaged import LAYERS, ROOT, call, install

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
HEAVY = {"numpy", "numba", "scipy", "matplotlib", "av", "pydantic", "brian2", "nengo", "pymoo", "rich"}


def sources():
    files = (path for layer in LAYERS for path in (ROOT / layer).rglob("*") if path.is_file())
    return [path.relative_to(ROOT) for path in files if "__pycache__" not in path.parts]


def test_the_wheel_holds_exactly_the_trees_packages_and_data(wheel):
    with zipfile.ZipFile(wheel) as archive:
        packed = {name for name in archive.namelist() if ".dist-info/" not in name}
    assert packed == {f"lobula/{path.as_posix()}" for path in sources()}


def imports(path):
    package = ".".join(("lobula", *path.parent.parts))
    for node in ast.walk(ast.parse((ROOT / path).read_text("utf-8"))):
        if isinstance(node, ast.Import):
            yield from ((alias.name, False) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from ((f"{module}.{alias.name}", node.level > 0) for alias in node.names)


def test_imports_are_relative_and_run_in_one_direction():
    seen = 0
    for path in (path for path in sources() if path.suffix == ".py"):
        for name, relative in imports(path):
            top, *rest = name.split(".")
            if top == "lobula" or top in LAYERS:
                assert relative, f"{path} imports {name} absolutely"
                assert LAYERS.index(rest[0]) <= LAYERS.index(path.parts[0]), f"{path} imports {name}"
                assert rest[1:2] != ["cli"] or "cli" in path.parts, f"{path} imports the command line"
                seen += 1
    assert seen > 100


def test_constraints_pin_every_dependency_and_name_no_host():
    lines = (ROOT / "constraints.txt").read_text("utf-8").splitlines()
    pins = [line for line in lines if not line.startswith("#")]
    assert all(re.fullmatch(r"[a-z0-9-]+==[\w.]+", pin) for pin in pins)
    wanted = PROJECT["dependencies"] + PROJECT["optional-dependencies"]["dev"]
    names = {re.match(r"[\w-]+", requirement)[0].lower() for requirement in wanted} - {"lobula"}
    assert names <= {pin.partition("==")[0] for pin in pins}


def test_help_imports_nothing_heavy():
    script = (
        "import sys, atexit; atexit.register(lambda: print(*sys.modules));"
        "from lobula.experiments.cli import main; main(['--help'])"
    )
    *usage, modules = call(sys.executable, "-c", script).splitlines()
    assert usage[0].startswith("Usage: lobula")
    assert not HEAVY.intersection(modules.split())


def test_every_public_name_is_a_function_or_class_even_once_its_module_is_imported():
    for _ in range(2):
        assert all(callable(getattr(lobula.experiments, name)) for name in lobula.experiments.__all__)


@pytest.mark.slow
@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_installed_outside_the_checkout_it_runs_a_real_video(origin, request, tree, tmp_path):
    if origin == "git":
        repository = shutil.copytree(tree, tmp_path / "repository")
        git = ["git", "-C", repository, "-c", "user.name=test", "-c", "user.email=test@example.invalid"]
        for arguments in (["init"], ["add", "."], ["commit", "-m", "test"]):
            call(*git, *arguments)
        programs = install(f"git+{repository.as_uri()}", tmp_path / "venv")
    else:
        programs = request.getfixturevalue("installed")
    clean = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": ""}}
    script = "from lobula.stimuli import sample_footage; print(sample_footage())"
    video = call(programs / "python", "-c", script, **clean).strip()
    result = json.loads(call(programs / "lobula", "run", video, "--out", "out", "--json", **clean))
    assert Path(video).is_relative_to(programs.parent)
    assert result["frames"] == 250 and all(map(any, result["traces"].values()))
    assert (tmp_path / "out" / "figure.png").exists()
    assert call(programs / "lobula", "--version", **clean).split() == ["lobula", version("lobula")]
