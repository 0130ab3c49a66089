import csv
import json

import numpy as np
import pytest
from lobula.experiments import reproduce_yue_rind
from lobula.experiments.evolution import Evolution, Settings, fairness
from lobula.experiments.evolution.contest import Contest, mean
from lobula.experiments.evolution.history import Generation
from lobula.experiments.reproduce_yue_rind import EXPERIMENTS
from lobula.snn.agent import Agent
from lobula.stimuli import InputError
from lobula.stimuli.sets import Labelled, render_scene

PAPER = Agent.load("paper")


@pytest.fixture(scope="module")
def pair():
    return [render_scene("approach"), render_scene("turn")]


@pytest.fixture
def small(monkeypatch, pair):
    monkeypatch.setattr(reproduce_yue_rind, "rendered", lambda *_: pair)
    monkeypatch.setattr(fairness, "SAMPLE", 50)
    return {"seeds": 2, "generations": 8, "population": 12, "cores": 1, "backend": "rate"}


@pytest.mark.parametrize(
    "name",
    [n if n in ("takeover", "looms") else pytest.param(n, marks=pytest.mark.slow) for n in EXPERIMENTS],
)
def test_each_experiment_writes_a_figure_and_a_table(name, small, tmp_path):
    if name in ("genes", "test-scenes"):
        small["subsystem"] = "lgmd"
    result = json.loads(json.dumps(EXPERIMENTS[name](tmp_path, **small), allow_nan=False))
    assert sorted(result["files"]) == sorted(map(str, tmp_path.iterdir()))
    assert (tmp_path / f"{name}.png").read_bytes()[1:4] == b"PNG"
    with (tmp_path / f"{name}.csv").open(encoding="utf-8") as file:
        assert [list(row) for row in csv.DictReader(file)] == [list(row) for row in result["table"]]
    with pytest.raises(InputError, match="already exists"):
        EXPERIMENTS[name](tmp_path, **small)


@pytest.mark.parametrize(("options", "cause"), [({"seeds": 0}, "seeds"), ({"backend": "gpu"}, "gpu")])
def test_bad_options_are_refused_before_any_work(tmp_path, options, cause):
    with pytest.raises(InputError, match=cause):
        EXPERIMENTS["competition"](tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()


def test_a_contests_row_by_hand():
    def run(best, *populations):
        names = {"L": "lgmd", "H": "hybrid", "D": "dsn"}
        history = [
            Generation(n, np.empty(0), np.array([best, 50, 50, 50]), np.array([names[x] for x in agents]))
            for n, agents in enumerate(populations, 1)
        ]
        return Evolution(Settings(), history, PAPER)

    runs = [run(90, "LLLD", "LLHD", "LLLH", "LLLL"), run(80, "DDDD", "LLDD")]
    contest = Contest(runs, [70, 60])
    assert [(row["dominant"], row["dominant_since"]) for row in contest.outcomes] == [
        ("lgmd", 3),
        (None, None),
    ]
    row = contest.summary()
    assert (row["lgmd_dominates"], row["dsn_dominates"], row["good"], row["good_95%"]) == (1, 0, 1, "9-91%")
    assert (row["held_out"], row["held_out_±"]) == (65, 63.5)  # t = 12.706, and the standard error is 5
    assert mean("x", [3]) == {"x": 3, "x_±": None}


@pytest.mark.parametrize(("threshold", "fires"), [(0.49, True), (0.51, False)])
def test_whether_a_genome_can_fire_by_hand(threshold, fires):
    # κ = u_L − u_R, which peaks at 1 − 0.5.
    fusion = [[1, -1, 0, 0], *[[0] * 4] * 3]
    agent = PAPER.with_genes(switch=3, fusion=fusion, dsn_weights=[1, 0, 0, 0], dsn_threshold=threshold)
    assert fairness.can_fire(agent) == fires


def test_matched_ranges_span_what_the_cells_reach(monkeypatch):
    monkeypatch.setattr(fairness, "SAMPLE", 20)
    still = np.zeros((4, 80, 100), np.uint8)
    flash = still.copy()
    flash[2:, :4] = 20  # U / n_cell = 1, so u = 0.73
    settings = Settings.of(backend="rate", ranges={"fusion": (0.25, 0.25), "dsn_weights": (1, 1)})
    ranges = fairness.matched_ranges(
        [Labelled("still", still, None), Labelled("flash", flash, 0.1)], settings
    )
    assert (ranges["lgmd_threshold"], ranges["dsn_threshold"]) == ((0.5, 0.73), (2, 2.92))


@pytest.mark.slow
def test_figure_13_looms_differ_less_for_the_lgmd_than_for_any_dsn(tmp_path):
    table = EXPERIMENTS["looms"](tmp_path)["table"]
    totals = {cell: np.array([row[cell] for row in table]) for cell in table[0] if cell != "loom"}
    spreads = {cell: total.std() / total.mean() for cell, total in totals.items()}
    assert 2 * spreads.pop("lgmd") < min(spreads.values())
