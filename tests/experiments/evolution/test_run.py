import csv
import json
import multiprocessing
import os
import shutil
import signal
import socket
from dataclasses import replace

import numpy as np
import pytest
from lobula.experiments.evolution import Settings, evolve, evolve_many, judge, workers
from lobula.experiments.evolution.judge import Judge
from lobula.experiments.scoring import Score
from lobula.experiments.transcription import transcription
from lobula.snn.agent import Agent
from lobula.stimuli import InputError

SMALL = {"backend": "rate", "generations": 8, "population": 20}


def same(a, b):
    """Down to the last bit of every chromosome."""
    return (a.as_json(), a.best) == (b.as_json(), b.best) and np.array_equal(a.newborn(), b.newborn())


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("evolution")


@pytest.fixture(scope="module")
def reference(clips, folder):
    return evolve(clips, folder, cores=1, **SMALL)


@pytest.fixture
def copy(reference, folder, tmp_path):
    return shutil.copytree(folder, tmp_path / "copy")


@pytest.fixture(autouse=True)
def no_figures(monkeypatch, reference):
    """The reference has drawn them, and they take longer than the rest."""
    monkeypatch.setattr("lobula.experiments.evolution.plots.save", lambda *_: None)


@pytest.mark.parametrize(
    "settings", [{"rule": "strict"}, {"rule": "paper", "fusion_input": "mean", "persistence": [0.3]}]
)
def test_cached_fitness_is_the_transcriptions(clips, settings):
    chosen = Settings.of(backend="rate", ranges={"dsn_threshold": (-1, 1)}, **settings)
    agents = chosen.agents(np.random.default_rng(0).random((400, 320)) < 0.5)
    scores = Judge.of(clips, chosen)(agents)
    kinds = {
        agent.genes.subsystem: (agent, score)
        for score, _, agent in sorted(zip(scores, range(400), agents, strict=True))
    }
    assert len(kinds) == 3
    for agent, score in [*kinds.values(), *zip(agents[:3], scores, strict=False)]:
        alarms = [transcription(agent, clip.source)[1][agent.genes.subsystem] for clip in clips]
        assert score == pytest.approx(100 * Score.of(clips, alarms, rule=chosen.rule).balanced_accuracy)
    assert all(score > 50 for _, score in kinds.values())


def test_what_a_run_leaves(reference, folder, clips):
    assert Agent.load(folder / "best.json") == reference.best
    assert Judge.of(clips, reference.settings)([reference.best]) == reference.best_fitness > 50
    rows = json.loads(json.dumps(reference.as_json()))["generations"]
    assert [row["lgmd"] + row["hybrid"] + row["dsn"] for row in rows] == [20] * 8
    with (folder / "history.csv").open() as file:
        assert [float(row["mean"]) for row in csv.DictReader(file)] == [row["mean"] for row in rows]
    record = json.loads((folder / "record.json").read_text())
    assert (record["settings"]["population"], record["versions"]["numpy"]) == (20, np.__version__)
    assert {path.read_bytes()[1:4] for path in folder.glob("*.png")} == {b"PNG"}


def test_a_seed_has_one_history_on_any_cores(reference, clips):
    assert same(evolve(clips, cores=2, **SMALL), reference)
    first, second = evolve_many(clips, [0, 1], cores=2, **SMALL)
    assert same(first, reference)
    assert not np.array_equal(second.newborn(), reference.newborn())


def test_a_killed_run_resumes_to_the_same_history(reference, clips, tmp_path):
    code = (
        "import os, signal; from lobula.experiments.evolution import evolve;"
        "evolve(clips, out, progress=lambda row: row['generation'] == 3 and os.kill(os.getpid(), 9), **small)"
    )
    names = {"clips": clips, "out": tmp_path, "small": SMALL}
    process = multiprocessing.get_context("spawn").Process(target=exec, args=(code, names))
    process.start()
    process.join()
    assert process.exitcode == -signal.SIGKILL
    assert not (tmp_path / "best.json").exists()
    rows = []
    assert same(evolve(clips, tmp_path, resume=True, progress=rows.append, **SMALL), reference)
    assert [row["generation"] for row in rows] == [4, 5, 6, 7, 8]


def test_resuming_can_start_a_run_lengthen_it_and_cross_a_disabling(clips, tmp_path):
    settings = SMALL | {"disable_at": 3, "bits": 7, "dummy_genes": 1}
    for length in (2, 4, 8, 8):
        resumed = evolve(clips, tmp_path, resume=True, **settings | {"generations": length})
    assert same(resumed, evolve(clips, **settings))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"seed": 1}, "seed was 0 and is now 1"),
        ({"rule": "paper"}, "rule was strict"),
        ({"ranges": {"switch": (1, 2)}}, "the range of switch"),
        ({"generations": 5}, "8 generations already"),
    ],
)
def test_resuming_refuses_a_changed_setting(copy, clips, change, cause):
    with pytest.raises(InputError, match=cause):
        evolve(clips, copy, resume=True, **SMALL | change)


def test_another_version_resumes_only_if_it_gives_the_same_fitness(reference, copy, clips):
    def edit(name, change):
        content = json.loads((copy / name).read_text())
        change(content)
        (copy / name).write_text(json.dumps(content))

    edit("record.json", lambda record: record["versions"].update(lobula="0.0.1"))
    assert same(evolve(clips, copy, resume=True, **SMALL), reference)
    edit("record.json", lambda record: record["versions"].update(lobula="0.0.1"))
    edit("checkpoints/000008.json", lambda checkpoint: checkpoint["agents"][3].__setitem__(1, 1.0))
    with pytest.raises(InputError, match=r"lobula 0\.0\.1 gave its agents other fitness"):
        evolve(clips, copy, resume=True, **SMALL)


def test_a_second_run_into_the_folder_is_refused_while_the_first_lasts(reference, clips, tmp_path):
    def intrude(_):
        with pytest.raises(InputError, match="another run"):
            evolve(clips, tmp_path, overwrite=True, **SMALL)

    assert same(evolve(clips, tmp_path, progress=intrude, **SMALL), reference)


def test_resuming_refuses_changed_clips(copy, clips):
    first, *rest = clips
    edited = first.source.copy()
    edited[9, 9, 9] ^= 1
    for changed, cause in [
        ([replace(first, source=edited), *rest], "the frames of approach"),
        ([replace(first, contact_time=1.0), *rest], "contact time of approach"),
        (clips[:-1], "bounce was removed"),
        ([*clips, first], "approach was added"),
    ]:
        with pytest.raises(InputError, match=cause):
            evolve(changed, copy, resume=True, **SMALL)
        assert Judge.of(changed, Settings()) != Judge.of(clips, Settings())


@pytest.mark.parametrize("name", ["record.json", "checkpoints/000004.json"])
@pytest.mark.parametrize("damage", [lambda text: text[:99], lambda text: text.replace("1", "2", 1)])
def test_resuming_names_a_damaged_file(copy, clips, name, damage):
    (copy / name).write_text(damage((copy / name).read_text()))
    with pytest.raises(InputError, match=f"{name}: is damaged"):
        evolve(clips, copy, resume=True, **SMALL)


def test_results_are_replaced_only_when_asked(copy, clips):
    with pytest.raises(InputError, match="--resume or --overwrite"):
        evolve(clips, copy, **SMALL)
    (copy / "record.json").unlink()
    with pytest.raises(InputError, match=r"best\.json: already exists"):
        evolve(clips, copy, resume=True, **SMALL)
    (copy / "notes.txt").write_text("mine")
    evolve(clips, copy, overwrite=True, **SMALL | {"generations": 2})
    assert len(list(copy.glob("checkpoints/*"))) == 2
    assert (copy / "notes.txt").exists() and not any(copy.glob("replaced-*"))


def test_overwritten_results_outlast_an_interruption(copy, clips):
    def interrupt(_):
        raise KeyboardInterrupt

    best = (copy / "best.json").read_bytes()
    for _ in range(2):
        with pytest.raises(KeyboardInterrupt):
            evolve(clips, copy, overwrite=True, progress=interrupt, **SMALL)
        assert (copy / "replaced-best.json").read_bytes() == best and not (copy / "best.json").exists()


def test_a_bad_set_stops_evolution_before_it_writes(clips, tmp_path, monkeypatch):
    monkeypatch.setattr(judge, "MAX_PIXELS", 300 * 8000)
    for bad, cause in [
        (clips[1:], "no collision clip"),
        ([replace(clips[0], contact_time=99, place="row 2"), clips[1]], "row 2: contact_time 99"),
        (clips * 2, "evolution takes 300"),
    ]:
        with pytest.raises(InputError, match=cause):
            evolve(bad, tmp_path / "out", **SMALL)
    assert not (tmp_path / "out").exists()


@pytest.mark.slow
class TestDask:
    @pytest.fixture(scope="class")
    @classmethod
    def cluster(cls):
        distributed = pytest.importorskip("distributed", reason="Dask is an extra")
        options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "threads_per_worker": 1}
        with distributed.LocalCluster(n_workers=2, processes=True, **options) as cluster:
            yield cluster

    def test_runs_and_evaluations_keep_their_history(self, cluster, clips, reference):
        assert same(evolve(clips, scheduler=cluster.scheduler_address, **SMALL), reference)
        first, _ = evolve_many(clips, [0, 1], scheduler=cluster.scheduler_address, **SMALL)
        assert same(first, reference)

    def test_the_flys_genome_keeps_its_history(self, cluster, clips):
        fly = SMALL | {"agent": "fly"}
        assert same(evolve(clips, scheduler=cluster.scheduler_address, **fly), evolve(clips, **fly))

    def test_a_worker_never_serves_an_earlier_set(self, cluster, clips):
        changed = [replace(clips[0], source=clips[1].source), *clips[1:]]
        for one in (clips, changed):
            assert same(evolve(one, scheduler=cluster.scheduler_address, **SMALL), evolve(one, **SMALL))

    def test_losing_every_worker_loses_no_result(self, cluster, clips, reference):
        killed = []

        def kill(row):
            if row["generation"] == 3:
                killed.extend(nanny.pid for nanny in cluster.workers.values())
                for pid in killed:
                    os.kill(pid, signal.SIGKILL)

        assert same(evolve(clips, scheduler=cluster.scheduler_address, progress=kill, **SMALL), reference)
        assert len(killed) == 2

    def test_a_scheduler_that_is_absent_or_idle_is_named(self, cluster, clips, monkeypatch):
        monkeypatch.setattr(workers, "PATIENCE", 0.5)
        with socket.socket() as deaf:
            deaf.bind(("127.0.0.1", 0))
            with pytest.raises(InputError, match="no Dask scheduler answers"):
                evolve(clips, scheduler=f"tcp://127.0.0.1:{deaf.getsockname()[1]}", **SMALL)
        with (
            type(cluster)(n_workers=0, host="127.0.0.1", dashboard_address="127.0.0.1:0") as idle,
            pytest.raises(InputError, match="has no workers"),
        ):
            evolve(clips, scheduler=idle.scheduler_address, **SMALL)
