import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from lobula.snn.agent import Agent, Genome
from lobula.stimuli import InputError

PAPER = Agent.load("paper")


def test_the_papers_agent_is_the_first_column_of_its_appendix():
    vector = PAPER.genes.vector()
    assert len(vector) == 32
    assert vector[[0, 1, 4, 17]].tolist() == [-0.9804, -0.1476, 0.3275, 0.3939]
    assert vector[20:24].tolist() == [6.696, 0.8871, 0.6295, 4.1183]
    assert PAPER.genes.subsystem == "lgmd"


@pytest.mark.parametrize(
    ("switch", "subsystem"),
    [(0.5, "lgmd"), (1.499, "lgmd"), (1.5, "hybrid"), (2.499, "hybrid"), (2.5, "dsn")],
)
def test_the_switch(switch, subsystem):
    assert PAPER.with_genes(switch=switch).genes.subsystem == subsystem


@given(st.lists(st.floats(0, 1000), min_size=32, max_size=32))
def test_genes_survive_a_vector_and_a_file(tmp_path_factory, values):
    agent = Agent(genes=Genome.from_vector(np.array(values)), size=(64, 48), persistence=(0.25,))
    path = tmp_path_factory.mktemp("agent") / "agent.json"
    agent.save(path)
    assert Agent.load(path) == Agent.load(str(path)) == agent
    assert agent.genes.vector().tolist() == values


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_as_windows_editors_save_it(tmp_path, encoding):
    (tmp_path / "a.json").write_text(PAPER.model_dump_json(indent=1), encoding, newline="\r\n")
    assert Agent.load(tmp_path / "a.json") == PAPER


def edited(genes=(), **fields):
    content = PAPER.model_dump()
    return json.dumps(content | {"genes": content["genes"] | dict(genes)} | fields)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "is JSON"),
        ('{"genes": ', "is JSON"),
        ("[" * 100_000, "is JSON"),
        (" " * 2_000_000, "too large"),
        ("[]", "not a valid agent"),
        ("{}", "genes: Field required"),
        (edited(format=2), "format"),
        (edited(size=[100_000, 80]), "size"),
        (edited(persistence=[1.5]), "persistence"),
        (edited({"lgmd_treshold": 0.6}), "lgmd_treshold"),
        (edited({"lgmd_threshold": float("nan")}), "lgmd_threshold"),
        (edited({"lgmd_threshold": "high"}), "lgmd_threshold"),
        (edited({"inhibition_weight": -1}), "inhibition_weight"),
        (edited({"dsn_weights": [1, 2, 3]}), "dsn_weights"),
    ],
    ids=lambda value: value[:20],
)
def test_a_malformed_agent_is_refused_by_cause(tmp_path, text, cause):
    (tmp_path / "bad.json").write_text(text)
    with pytest.raises(InputError, match=rf"bad\.json.*{cause}"):
        Agent.load(tmp_path / "bad.json")


def test_an_unknown_name_lists_the_built_in_agents():
    with pytest.raises(InputError, match=r"locust: no such agent.*paper"):
        Agent.load("locust")
