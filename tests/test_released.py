"""What users stored with the first release opens whole. Every expected value is that release's."""

import json
import shutil
from pathlib import Path

import pytest
from lobula.experiments import Agent, evolve, run
from lobula.snn.biophysics.parameters import Parameters
from lobula.stimuli import read_set
from lobula.stimuli.mosaic import Mosaic

RELEASED = Path(__file__).parent / "released"


def stored(path):
    return json.loads(Path(RELEASED, path).read_text("utf-8"))


def holds(new, old):
    """A later version may add fields."""
    if isinstance(old, dict):
        return all(holds(new[name], value) for name, value in old.items() if name != "format")
    return new == old


@pytest.mark.parametrize("name", ["foveated.json", "run/best.json"])
def test_an_agent_keeps_every_field(name, tmp_path):
    Agent.load(RELEASED / name).save(tmp_path / "again.json")
    assert holds(stored(tmp_path / "again.json"), stored(name))


@pytest.mark.parametrize(
    ("agent", "backend", "alarm_frame", "total"),
    [
        (RELEASED / "foveated.json", "rate", 54, 32.3207),
        (RELEASED / "foveated.json", "fast", 54, 32.1625),
        (RELEASED / "run/best.json", "rate", 50, 34.2282),
        (RELEASED / "run/best.json", "fast", 50, 34.2451),
        ("paper", "rate", None, 33.6241),
        ("paper", "fast", None, 33.6721),
        ("lgmd", "fast", None, 34.1271),
        ("hybrid", "fast", None, 33.1945),
        ("dsn", "fast", None, 33.1807),
    ],
)
def test_an_agent_responds_as_it_did(agent, backend, alarm_frame, total):
    result = run(RELEASED / "set/approach.mkv", agent, backend)
    assert result.alarm_frame == alarm_frame
    assert result.traces["lgmd"].sum() == pytest.approx(total, abs=2e-4)


def test_a_set_keeps_its_labels():
    labels = {clip.name: clip.contact_time for clip in read_set(RELEASED / "set")}
    assert labels == {"approach.mkv": 2.211771189182325, "crossing.mkv": None, "turn.mkv": None}


def test_a_run_resumes_to_the_history_that_it_would_have_had(tmp_path):
    """Resuming checks the set's frames, too, against their stored checksums."""
    folder, new = shutil.copytree(RELEASED / "run", tmp_path / "run"), []
    settings = {"backend": "rate", "population": 10, "size": (24, 20), "seed": 27, "generations": 6}
    evolve(read_set(RELEASED / "set"), folder, resume=True, cores=1, progress=new.append, **settings)
    assert [row["generation"] for row in new] == [4, 5, 6]
    assert (folder / "history.csv").read_text() == (RELEASED / "unbroken-history.csv").read_text()
    assert holds(stored(folder / "best.json"), stored("unbroken-best.json"))


def test_a_mosaic_and_the_cells_parameters_keep_every_field(tmp_path):
    Mosaic.load(RELEASED / "mosaic.json").save(tmp_path / "mosaic.json")
    assert holds(stored(tmp_path / "mosaic.json"), stored("mosaic.json"))
    assert holds(Parameters.load(RELEASED / "parameters.json").model_dump(), stored("parameters.json"))
