import doctest
import json
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from lobula.experiments import scoring
from lobula.experiments.scoring import Score, correct, fitness, wilson
from lobula.stimuli.errors import InputError
from lobula.stimuli.sets import Labelled
from scipy.stats import binom, binomtest


def at(*frames):
    return np.isin(np.arange(100), frames)


def score(*cases, rule="strict"):
    clips = [Labelled(f"{index}.mp4", np.empty(0), contact) for index, (contact, _) in enumerate(cases)]
    return Score.of(clips, [alarms for _, alarms in cases], 25, rule)


def test_the_example_runs():
    assert doctest.testmod(scoring) == (0, 2)


@pytest.mark.parametrize(("rule", "earliest"), [("strict", 50), ("paper", 30)])
def test_windows_include_both_ends_wherever_the_contact_falls(rule, earliest):
    for contact in range(60, 400):
        right = correct(np.eye(400), 25, contact / 25, rule)
        assert np.flatnonzero(right).tolist() == list(range(contact - earliest, contact - 2))


def test_only_the_papers_rule_passes_an_agent_that_always_alarms():
    assert correct(np.ones(100), 25, 3.0, "paper")
    assert not correct(np.ones(100), 25, 3.0)


@given(st.integers(0, 999), st.sampled_from([10, 25, 30, 60]), st.integers(0, 400))
def test_rules_match_exact_arithmetic_for_many_agents(seed, fps, centiseconds):
    alarms = np.random.default_rng(seed).random((3, 7, 4 * fps)) < 0.5 / fps
    strict, paper = (correct(alarms, fps, centiseconds / 100, rule) for rule in ("strict", "paper"))
    for agent in np.ndindex(3, 7):
        leads = [centiseconds - Fraction(100 * int(frame), fps) for frame in np.flatnonzero(alarms[agent])]
        assert strict[agent] == any(12 <= lead <= 200 for lead in leads[:1])
        assert paper[agent] == any(12 <= lead <= 120 for lead in leads)
        assert correct(alarms, fps, None)[agent] == (not leads)


def test_fitness_has_the_papers_weights():
    is_collision = np.arange(14) >= 10
    # K_non = 1 and K_col = 2.5, out of 20.
    assert fitness(~np.eye(14, dtype=bool), is_collision).tolist() == [95] * 10 + [87.5] * 4
    assert fitness([is_collision, ~is_collision, [1] * 14, [0] * 14], is_collision).tolist() == [
        50,
        50,
        100,
        0,
    ]


@given(st.integers(1, 300), st.floats(0, 1))
def test_wilson_matches_scipy(trials, share):
    successes = round(share * trials)
    assert wilson(successes, trials) == pytest.approx(
        binomtest(successes, trials).proportion_ci(method="wilson")
    )


def test_a_score_worked_by_hand():
    cases = [(3.0, at(60, 61)), (3.0, at(5, 70)), (3.0, at(80)), (None, at(0, 1, 2, 9)), (None, at())]
    result = json.loads(json.dumps(score(*cases).as_json(), allow_nan=False))
    assert result["balanced_accuracy"] == pytest.approx((1 / 3 + 1 / 2) / 2)
    assert (result["hits"], result["false_alarms"], result["median_lead_time"]) == (1, 1, 0.6)
    assert result["false_alarms_per_minute"] == 15  # twice in 8 s
    # Garwood's published limits for a count of 2
    assert result["false_alarms_per_minute_interval"] == pytest.approx([0.2422 * 7.5, 7.2247 * 7.5], rel=1e-3)
    assert [(clip["path"], clip["alarm_time"], clip["correct"]) for clip in result["clips"]] == [
        ("0.mp4", 2.4, True),
        ("1.mp4", 0.2, False),
        ("2.mp4", 3.2, False),
        ("3.mp4", 0.0, False),
        ("4.mp4", None, True),
    ]
    assert score(*cases, rule="paper").lead_times == [0.6, 0.2]


def test_the_interval_of_balanced_accuracy_covers_the_truth():
    """Exactly, over every outcome of 9 collisions and 17 other clips."""
    hit, miss, quiet, alarm = score((3.0, at(60)), (3.0, at()), (None, at()), (None, at(1))).clips
    coverage = 0
    for hits, quiets in np.ndindex(10, 18):
        clips = (hit,) * hits + (miss,) * (9 - hits) + (quiet,) * quiets + (alarm,) * (17 - quiets)
        low, high = Score(clips).balanced_accuracy_interval
        assert 0 <= low < high <= 1
        coverage += (low <= 0.75 <= high) * binom.pmf(hits, 9, 0.7) * binom.pmf(quiets, 17, 0.8)
    assert coverage == pytest.approx(0.95, abs=0.025)


def test_a_quiet_minute_bounds_the_rate_of_false_alarms():
    assert score(*[(None, at())] * 15).false_alarms_per_minute_interval == pytest.approx((0, -np.log(0.025)))
    assert score((3.0, at())).as_json()["false_alarms_per_minute_interval"] is None


def test_a_set_of_one_class_scores_on_that_class_but_has_no_fitness():
    result = score((3.0, at(60)), (3.0, at()))
    assert (result.balanced_accuracy, result.false_alarms_per_minute) == (0.5, None)
    assert result.balanced_accuracy_interval == pytest.approx(wilson(1, 2))
    with pytest.raises(InputError, match="both"):
        fitness([True, False], [True, True])


def test_bad_input_is_refused():
    with pytest.raises(InputError, match=r"75 is outside 0\.mp4"):
        score((75, at()))
    with pytest.raises(InputError, match="strict, paper"):
        correct(at(), 25, None, "lenient")
    with pytest.raises(InputError, match="no clips"):
        score()
