import sys

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from lobula.experiments import Agent, InputError, compare, run, score
from lobula.experiments.evolution import evolve
from lobula.snn.flow import FlowDecision, stretches
from lobula.stimuli import read_set
from scipy import ndimage

pytest.importorskip("cv2", reason="OpenCV is an extra")


@given(st.integers(1, 14), st.lists(st.floats(-0.1, 0.1), min_size=6, max_size=6))
def test_the_stretch_of_an_affine_flow_is_its_diagonal(window, numbers):
    (a, _, _), (_, e, _) = matrix = np.reshape(numbers, (2, 3))
    y, x = 4.0 * np.indices((20, 25))
    flow = np.tensordot(matrix, [x, y, np.full_like(x, 50)], 1)[:, None].astype(np.float32)
    assert np.abs(stretches(flow, window)[0] - [[25 * a], [25 * e]]).max() < 1e-3


def test_one_wild_frame_counts_for_no_more_than_the_ceiling():
    genes = {"persistence": 1.0, "ceiling": 1.5, "integration": 120.0, "flow_threshold": 1.0}
    stretch = np.zeros((2, 2, 120), np.float32)
    stretch[1] = 1e6
    traces, alarms = FlowDecision(Agent.load("flow").with_genes(**genes))(stretch)
    assert traces["flow"].tolist() == [0, 1.5 * 40 / 160] and not alarms["flow"].any()


@pytest.mark.parametrize(("across", "down", "threat"), [(1, 1, 1), (2, 1, 1), (1, 0, 0), (-1, -1, 0)])
def test_a_zoom_gives_its_weaker_growth_a_second(across, down, threat):
    texture = ndimage.gaussian_filter(np.random.default_rng(0).normal(128, 300, (80, 100)), 2)
    middle, rates = np.array([39.5, 49.5]), np.array([down, across])
    zooms = (np.exp(-rates * n / 25) for n in range(10))
    frames = np.array([ndimage.affine_transform(texture, z, middle * (1 - z), mode="mirror") for z in zooms])
    genes = {"window": 40.0, "centre": (20.0, 20.0), "persistence": 40.0, "integration": 1.0}
    agent = Agent.load("flow").with_genes(**genes, flow_threshold=100.0)
    whole, model = agent.rate_model().run(frames)[0]["flow"], agent.rate_model()
    assert whole[-1] == pytest.approx(threat, abs=0.2)
    assert np.concatenate([model.run(f[None])[0]["flow"] for f in frames]) == pytest.approx(whole, abs=1e-5)


def test_the_baseline_is_scored_alone_or_beside_an_agent(lobula, small_set):
    alone = lobula("score", small_set, "--agent", "flow", "--json").json
    both = lobula("score", small_set, "--backend", "rate", "--baseline", "--json").json
    assert both.pop("baseline") == alone and both == score(small_set, "fly", "rate").as_json()
    assert [clip["alarm_time"] is not None for clip in alone["clips"]] == [False, True, False]
    assert "optical-flow baseline" in lobula("score", small_set, "--backend", "rate", "--baseline").out


def test_a_tuned_baseline_scores_what_evolution_claims(small_set, tmp_path):
    tuned = evolve(read_set(small_set), tmp_path, agent="flow", generations=3, population=10)
    assert 100 * score(small_set, tmp_path / "best.json").balanced_accuracy == tuned.best_fitness > 50


def test_the_baseline_and_its_file_run_on_rate_like_any_agent(lobula, small_set, tmp_path):
    Agent.load("flow").save("mine.json")
    clip, scored = small_set / "approach.mkv", score(small_set, "flow").clips[1]
    ran = lobula("run", clip, "--agent", "mine.json", "--backend", "rate", "--out", "out", "--json").json
    assert ran["alarm_time"] == scored.alarm_time and (tmp_path / "out/figure.png").exists()
    assert [signal.name for signal in run(clip, "flow", "rate").to_neo().analogsignals] == ["flow"]
    assert "back end rate" in lobula("run", clip, "--agent", "flow", code=2).err


def test_what_the_baseline_lacks_is_named(small_set, monkeypatch):
    with pytest.raises(InputError, match="no spiking circuit"):
        compare(small_set, "flow")
    monkeypatch.setitem(sys.modules, "cv2", None)
    with pytest.raises(InputError, match=r"lobula\[flow\]"):
        score(small_set, "flow")
