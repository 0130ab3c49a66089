"""Events into frames, and frames into events."""

import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from lobula.stimuli import InputError, read, through_events, to_events
from lobula.stimuli.packets import EVENT
from recordings import texture


def grey(level):
    return 96 * math.exp(level / 2) - 16


def events(*rows):
    return np.array(list(rows), EVENT)


def converted(frames, fps=25, **settings):
    return np.concatenate(list(to_events(frames, fps, **settings)))


def test_a_frame_holds_the_events_up_to_its_time_and_they_leak():
    recording = events((40_000, 1, 0, 1), (40_001, 0, 1, 0), (40_001, 0, 1, 0), (2_040_000, 0, 0, 1))
    frames = read(recording, size=None, sensor=(2, 2)).array()
    assert len(frames) == 52 and (frames[0] == 80).all()
    np.testing.assert_allclose(frames[1], [[80, grey(0.2)], [80, 80]], 1e-6)
    assert frames[2, 1, 0] == pytest.approx(grey(-0.4))
    assert frames[51, 0, 1] == pytest.approx(grey(0.2 / math.e), 1e-5)


@pytest.mark.parametrize(
    ("first", "frames"), [(0, 4), (900_000, 26), (1_000_000, 4), (16 * 10**14, 4), (-7, 4)]
)
def test_time_starts_at_the_first_event_unless_the_clock_has_just_started(first, frames):
    clip = read(events((first, 0, 0, 1), (first + 100_000, 0, 0, 1)), sensor=(2, 2))
    assert clip.is_events and len(clip.array()) == frames


def test_a_recording_shorter_than_a_frame_has_two():
    assert len(read(events((0, 0, 0, 1), (9, 0, 0, 1)), sensor=(2, 2)).array()) == 2


def test_any_sensor_gives_the_same_scale():
    small = texture(8, 16, 20)
    large = small.repeat(3, 1).repeat(5, 2)
    own = read(converted(small), size=(20, 16), sensor=(20, 16)).array()
    assert np.ptp(own) > 50
    np.testing.assert_allclose(
        read(converted(large), size=(20, 16), sensor=(100, 48)).array(), own, atol=0.01
    )


def test_another_rate_samples_the_events_themselves():
    clip = read(events((0, 0, 0, 1), (10_000, 1, 1, 1), (80_000, 0, 0, 1)), size=None, sensor=(2, 2))
    assert read(clip, size=None, fps=200).array()[:3, 1, 1] == pytest.approx([80, 80, grey(0.2)])


def test_a_hot_pixel_soon_stops_changing_its_cell():
    hot = events(*((t, 3, 3, 1) for t in range(0, 10**6, 1000)))
    cell = read(hot, size=(1, 1), sensor=(6, 6)).array().ravel()
    assert cell[1:] == pytest.approx(grey(3 / 36), abs=0.01)


def test_a_pixel_fires_where_its_log_luminance_crosses_each_step():
    frames = np.full((3, 1, 2), 84.0)
    frames[1, 0, 1] = 100 * math.exp(0.5) - 16  # two steps up, with a half left over
    frames[2, 0, 1] = 100 * math.exp(0.1) - 16  # and one down from that reference
    fired = converted(frames, 10)
    fired = fired[fired["x"] == 1]
    assert fired["t"] == pytest.approx([40_000, 80_000, 175_000], abs=2)
    assert fired["p"].tolist() == [True, True, False]


def test_a_long_still_video_keeps_its_length_and_stays_grey():
    frames = read(converted(np.zeros((131, 2, 2)), 1), size=None, sensor=(2, 2)).array()
    assert len(frames) == 130 * 25 + 1 and (frames == 80).all()


def test_noise_has_its_rate_and_its_seed():
    still = np.zeros((51, 40, 50))
    noisy = converted(still, noise=2, seed=1)
    assert len(noisy) == pytest.approx(2 * 2 * 2000, rel=0.05) and noisy["p"].mean() == pytest.approx(
        0.5, abs=0.03
    )
    assert np.array_equal(noisy, converted(still, noise=2, seed=1))
    assert not np.array_equal(noisy[:99], converted(still, noise=2, seed=2)[:99])


@given(st.floats(0.05, 0.5), st.integers(0, 99), st.sampled_from([0, 0.3]), st.sampled_from([0, 5]))
def test_the_short_cut_equals_reading_the_events(step, seed, mismatch, noise):
    frames, settings = texture(9, 16, 20), {"step": step, "seed": seed, "mismatch": mismatch, "noise": noise}
    recording = converted(frames, **settings)
    assert (np.diff(recording["t"]) >= 0).all()
    named = recording.astype([("t_us", int), ("x", int), ("y", int), ("p", int)])
    assert np.array_equal(read(named, size=None, sensor=(20, 16)).array(), through_events(frames, **settings))


@pytest.mark.parametrize(
    "settings", [{"step": 0}, {"step": math.nan}, {"noise": -1}, {"mismatch": 9}, {"seed": -1}]
)
def test_settings_out_of_range_are_refused(settings):
    with pytest.raises(InputError, match=next(iter(settings))):
        converted(np.zeros((2, 2, 2)), **settings)
