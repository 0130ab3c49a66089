import json
from types import SimpleNamespace

import pytest
from lobula.experiments.cli import main
from lobula.snn.agent import Agent
from lobula.stimuli import render_scene, write_set


@pytest.fixture
def lobula(capfd, tmp_path, monkeypatch):
    """The command line, in an empty folder. It must exit with `code`, and a refusal must be one message."""
    monkeypatch.chdir(tmp_path)

    def call(*arguments, code=0):
        with pytest.raises(SystemExit) as stopped:
            main([*map(str, arguments)])
        out, err = capfd.readouterr()
        assert stopped.value.code == code, err
        assert "Traceback" not in err and "Warning" not in err
        if code == 2:
            assert not out and err.count("Error: ") == 1
        return SimpleNamespace(
            out=out, err=err, json=json.loads(out) if "--json" in arguments and out else None
        )

    return call


@pytest.fixture(scope="session")
def approach_scene():
    return render_scene("approach")


@pytest.fixture(scope="session")
def tiny_agent(tmp_path_factory):
    """The file of an agent small enough for the slow back ends."""
    path = tmp_path_factory.mktemp("agent") / "tiny.json"
    Agent.load("paper").model_copy(update={"size": (20, 16)}).save(path)
    return path


@pytest.fixture(scope="session")
def small_set(tmp_path_factory, approach_scene):
    folder = tmp_path_factory.mktemp("set") / "my sét"
    write_set([render_scene("still"), approach_scene, render_scene("turn")], folder)
    return folder
