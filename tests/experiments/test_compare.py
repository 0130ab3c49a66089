import warnings
from dataclasses import astuple, replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from lobula.experiments import Agent, InputError, Stream, compare, run, score
from lobula.experiments.agreement import Correlation, Meter, Mismatch, same_outcome
from lobula.export.energy import work
from lobula.snn.simulator import Activity, Spikes, mismatch
from lobula.stimuli import read_set, sample_footage
from lobula.stimuli.dvs import to_events
from recordings import texture


def test_the_same_outcome_is_two_silences_or_alarms_within_two_frames():
    pairs = [(None, None), (0, None), (None, 1), (0, 2), (5, 2)]
    assert [same_outcome(*pair) for pair in pairs] == [True, False, False, True, False]


@given(st.integers(0, 1000), st.integers(1, 29))
def test_a_correlation_in_pieces_is_numpys(seed, cut):
    a, b = np.random.default_rng(seed).random((2, 30)).cumsum(axis=0)
    correlation, flat = Correlation(), Correlation()
    for part in (slice(cut), slice(cut, None)):
        correlation.add(a[part], b[part])
        flat.add(a[part], np.full(30, 0.1)[part])
    assert correlation.r == pytest.approx(np.corrcoef(a, b)[0, 1]) and flat.r is None


@given(st.lists(st.tuples(*[st.sets(st.tuples(st.integers(0, 3), st.integers(0, 3)))] * 2), min_size=1))
def test_mismatches_in_pieces_are_the_sets_differences(pieces):
    total = Mismatch()
    for pair in pieces:
        total.add(*({"cells": Spikes(*np.array(sorted(one), int).reshape(-1, 2).T)} for one in pair))
    assert total.differing["cells"] == sum(len(a ^ b) for a, b in pieces)
    assert total.either["cells"] == sum(len(a | b) for a, b in pieces)


def test_work_in_pieces_is_the_work_of_the_whole(tiny_agent, monkeypatch):
    monkeypatch.setattr(Meter, "STEPS", 100)
    with Stream(tiny_agent) as stream:
        meter, parts = Meter(stream.detector.circuit), []
        for n, frame in enumerate(texture(12, 16, 20)):
            stream.feed(frame, n == 11)
            meter.add(stream.activity, n == 11)
            parts.append(stream.activity)
    whole = work(stream.detector.circuit, Activity.joined(parts).counts)
    assert astuple(meter.work) == pytest.approx(astuple(whole), abs=5)  # each piece is rounded


def test_a_comparison_agrees_with_separate_runs(approach_scene):
    frames = approach_scene.source
    rate, fast, rounded = compare(frames, "paper", "fast, fast-loihi").backends
    runs = [run(frames, "paper", name, record="lgmd_s") for name in ("fast", "fast-loihi")]
    reference = run(frames, "paper", "rate").traces["lgmd"]
    assert fast["correlation"]["lgmd"] == pytest.approx(np.corrcoef(runs[0].traces["lgmd"], reference)[0, 1])
    differing = mismatch(*(result.recorded["lgmd_s"] for result in runs))
    assert rounded["mismatch"]["populations"]["lgmd_s"] == pytest.approx(differing)
    assert rounded["mismatch"]["populations"]["ganglion"] == 0
    assert rate["multiply_adds"] == 60 * 8000 * 12
    assert fast["spikes"] == pytest.approx(sum(n.sum() for n in runs[0].spikes.values()), rel=0.01)


def test_each_back_end_is_set_against_one_with_its_own_arithmetic(tiny_agent):
    with warnings.catch_warnings(action="error"):
        rows = compare(texture(4, 16, 20), tiny_agent, ["fast", "fast-loihi", "nengo", "loihi"]).backends
    against = {row["backend"]: row["mismatch"] for row in rows[2:]}
    assert [one["against"] for one in against.values()] == ["fast", "fast", "fast-loihi"]
    assert against["nengo"]["same_spikes"] and against["loihi"]["differing_spikes"] == 0


def test_no_clip_of_a_set_is_touched_by_the_one_before(small_set):
    agent = Agent.load("paper").with_genes(lgmd_threshold=0.52, ffi_threshold=30.0)
    alone = [run(clip.source, agent).alarm_time for clip in read_set(small_set)]
    assert alone[0] is None and None not in alone[1:]
    assert [clip.alarm_times["fast"] for clip in compare(small_set, agent, ["fast"]).clips] == alone
    for cores in (1, 2):
        assert [clip.alarm_time for clip in score(small_set, agent, cores=cores).clips] == alone


def test_the_default_agent_is_compared_with_a_panel_for_each_trace(approach_scene):
    comparison = compare(approach_scene, backends="fast", sensitivity=2)
    threat = Agent.load("fly").genes.subsystem
    assert comparison.backends[1]["correlation"][threat] > 0.9
    top, *others = comparison.figure().subfigs[1].axes
    assert len(others) == 3  # the two sides, and the alarms
    threshold = Agent.load("fly").outputs()[threat].threshold / 2
    assert [threshold] * 2 in [list(line.get_ydata()) for line in top.lines]


def test_each_clip_of_a_mixed_set_is_scored_by_the_agent_that_suits_it(approach_scene):
    events = replace(
        approach_scene, name="events", source=np.concatenate([*to_events(approach_scene.source, 25)])
    )
    clips = [events, approach_scene]
    for sensitivity in (1, 3):
        found = score(clips, backend="rate", sensitivity=sensitivity, sensor=(100, 80)).clips
        for outcome, clip, agent in zip(found, clips, ("events", "fly"), strict=True):
            alone = run(clip.source, agent, "rate", sensitivity=sensitivity, sensor=(100, 80))
            assert (outcome.path, outcome.alarm_time, outcome.side) == (
                clip.name,
                alone.alarm_time,
                alone.side,
            )
    assert None not in [outcome.side for outcome in found]
    with pytest.raises(InputError, match="both videos and events"):
        compare(clips, sensor=(100, 80))


def test_a_csv_file_may_hold_events_or_list_clips(lobula, approach_scene, tiny_agent, tmp_path):
    np.save("a.npy", approach_scene.source[-6:, ::4, ::5])
    lobula("events", "a.npy", "--out", "a.csv")
    (tmp_path / "mine.csv").write_text("Path;Label;Contact time (s)\na.csv;collision;0,2\n")
    for name, contact_time in ("a.csv", None), ("mine.csv", 0.2):
        (clip,) = lobula("compare", name, "--agent", tiny_agent, "--backends", "fast", "--json").json["clips"]
        assert (clip["path"], clip["contact_time"]) == ("a.csv", contact_time)


@pytest.mark.slow
def test_every_back_end_takes_a_real_video_of_several_pieces(tiny_agent):
    names = ["fast", "brian2", "brian2-cpp", "nengo", "fast-loihi", "loihi"]
    rows = {row["backend"]: row for row in compare(sample_footage(), tiny_agent, names).backends}
    assert all(rows[name]["mismatch"]["same_spikes"] for name in ("brian2", "brian2-cpp", "nengo", "loihi"))
    for name in ("brian2", "brian2-cpp"):
        result = run(sample_footage(), tiny_agent, name, raster=True)
        assert result.frames == 250 and result.sketch.rasters["lgmd"].counts.any()
