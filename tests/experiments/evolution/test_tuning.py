import json
from dataclasses import replace

import numpy as np
import pytest
from lobula.experiments import Agent, InputError, run, score
from lobula.experiments.evolution import Settings, evolve
from lobula.experiments.evolution.genetic import generations, winner
from lobula.experiments.evolution.judge import Judge

SMALL = {"agent": "fly", "backend": "rate", "generations": 6, "population": 20}


def test_a_chromosome_is_read_in_the_genomes_order():
    settings = Settings.of(agent="fly", bits=2, ranges={"lplc2_gains": (0, 3), "integration": (10, 40)})
    (agent,) = settings.agents(np.array([[bit == "1" for bit in "000110110011000111"]]))
    assert agent.genes.vector().tolist() == [0, 1, 2, 30, 0, 16, 1, 20, 3.5]
    assert agent.genes.subsystem == "learned" and agent.learned == Agent.load("fly").learned


def test_one_of_the_papers_agents_lends_its_eye():
    small = Agent.load("paper").model_copy(update={"size": (20, 16), "persistence": (0.5,)})
    assert Settings.of(agent=small) == Settings(size=(20, 16), persistence=(0.5,))


@pytest.mark.parametrize(
    "backend",
    [
        "rate",
        "fast",
        "fast-loihi",
        *(pytest.param(name, marks=pytest.mark.slow) for name in ("brian2", "brian2-cpp", "nengo")),
    ],
)
def test_running_each_clip_once_changes_no_alarm(clips, backend):
    short = [replace(clips[0], source=clips[0].source[30:], contact_time=1.0)]
    short.append(replace(clips[1], source=clips[1].source[20:28]))
    settings = Settings.of(agent="fly", backend=backend)
    alarms = Judge.of(short, settings).alarms()
    agent = settings.agent.with_genes(lplc2_gains=(0.5, 1.0, 2.0), fused_gain=0.3, integration=33.0)
    traces = run(short[0].source, agent, "rate", whole=True).traces
    agent = agent.with_genes(**{f"{n}_threshold": traces[n].max().item() / 2 for n in agent.genes.subsystems})
    expected = [run(clip.source, agent, backend, whole=True).alarms for clip in short]
    for switch, name in enumerate(agent.genes.subsystems, 1):
        assert 0 < expected[0][name].mean() < 1
        found = alarms(agent.with_genes(switch=float(switch)))
        assert [flags.tolist() for flags in found] == [one[name].tolist() for one in expected]


def test_the_winner_is_the_middle_of_the_widest_safe_range():
    def safe(agents):
        ends = {"lplc2": (10, 30), "fused": (3, 9), "learned": (2, 8)}
        genes = [agent.genes for agent in agents]
        thresholds = [(getattr(g, f"{g.subsystem}_threshold"), *ends[g.subsystem]) for g in genes]
        return np.array([100.0 * (low < value < high) for value, low, high in thresholds])

    settings = Settings.of(agent="fly", generations=1)
    best = winner(settings, safe, *generations(settings, safe)).genes
    assert best.subsystem == "learned" and best.learned_threshold == pytest.approx(4, rel=0.025)
    still = Settings.of(agent="fly", generations=1, subsystem="fused", ranges={"fused_threshold": (4, 4)})
    assert winner(still, safe, *generations(still, safe)).genes.fused_threshold == 4


def test_a_run_resumes_and_its_best_agent_scores_what_it_claims(clips, tmp_path):
    evolve(clips, tmp_path, **SMALL | {"generations": 3})
    resumed, whole = evolve(clips, tmp_path, resume=True, cores=1, **SMALL), evolve(clips, cores=2, **SMALL)
    assert resumed.as_json() == whole.as_json() and Agent.load(tmp_path / "best.json") == whole.best
    assert 100 * score(clips, tmp_path / "best.json", "rate").balanced_accuracy == whole.best_fitness > 50
    rows = json.loads(json.dumps(whole.as_json()))["generations"]
    assert [row["lplc2"] + row["fused"] + row["learned"] for row in rows] == [20] * 6

    fly = Agent.load("fly")
    retrained = fly.model_copy(
        update={"learned": fly.learned.model_copy(update={"head": fly.learned.head[::-1]})}
    )
    for other in (retrained, None):
        with pytest.raises(InputError, match="another kind, or has other weights"):
            evolve(clips, tmp_path, resume=True, **SMALL | {"agent": other})


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"subsystem": "lgmd"}, "has lplc2, fused, learned, not lgmd"),
        ({"eye": "foveated"}, "eye: this genome has no such setting"),
        ({"ranges": {"ffi_threshold": (1, 2)}}, "ranges.ffi_threshold"),
        ({"ranges": {"learned_threshold": (0, 2)}}, "learned_threshold"),
    ],
)
def test_what_only_the_papers_genome_has_is_refused_by_name(settings, cause):
    with pytest.raises(InputError, match=cause):
        Settings.of(agent="fly", **settings)
