import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from lobula.snn.biophysics import eye
from lobula.snn.biophysics.parameters import Parameters
from lobula.stimuli import InputError, read
from lobula.stimuli.looming import Loom, Screen


def see(frames, fov, fps=100):
    return eye.see(read(frames, size=None, fps=None, source_fps=fps), fov, Parameters())


def test_flicker_of_less_than_a_step_is_not_seen():
    seen = see(100 + np.random.default_rng(0).uniform(-3.9, 3.9, (20, 30, 40)), 60)
    assert not seen.s.any() and not seen.ganglion.any()


@pytest.mark.parametrize(("change", "spikes"), [(9, 4), (-17, 6), (100, 8), (-200, 8)])
def test_each_step_of_luminance_releases_half_of_what_is_left(change, spikes):
    frames = np.full((4, 20, 20), 50.0 if change > 0 else 250.0)
    frames[2:] += change
    ganglion = see(frames, 10).ganglion
    assert ganglion.sum() == 100 * spikes
    # It starts between the two frames that differ, at 15 ms at the latest, and takes a spike a millisecond.
    assert np.flatnonzero(ganglion)[[0, -1]].tolist() == [10, max(19, 14 + spikes)]


def test_a_spot_excites_the_strips_at_its_azimuth():
    frames, pitch = np.full((3, 100, 200), 200.0), math.tan(math.radians(60)) / 100
    left, right = (100 + round(math.tan(math.radians(angle)) / pitch) for angle in (28, 32))
    frames[1:, 47:53, left:right] = 0
    strips = see(frames, 120).s.sum(axis=0)
    assert strips @ (np.arange(16) - 7.5) * 10 / strips.sum() == pytest.approx(30, abs=0.5)


@pytest.mark.parametrize(
    "screen",
    [Screen((100, 80), 60, 25), Screen((320, 240), 70, 60), Screen((160, 160), 120, 1000 / 3)],
    ids=str,
)
def test_the_cameras_size_field_and_rate_drop_out(screen):
    def at_30_degrees(screen):
        """When the ganglion cells have answered that many facets, and the S cells' spikes until then."""
        seen = eye.see(Loom(30, screen=screen).clip(), screen.fov, Parameters())
        when = np.searchsorted(seen.ganglion.cumsum(), 30**2 * eye.QUANTA)
        return when, seen.s[:when].sum()

    (when, spikes), (usually, usual_spikes) = at_30_degrees(screen), at_30_degrees(Screen())
    assert when == pytest.approx(usually, abs=10)
    assert spikes == pytest.approx(usual_spikes, rel=0.25)


@given(st.floats(0.05, 40), st.integers(1, 12))
def test_no_release_is_lost_at_any_frame_rate(length, frames):
    currents = list(eye._spread([np.ones(1)] * frames, length))
    assert eye.FRAME * np.sum(currents) == pytest.approx(frames)
    assert len(currents) - eye.TAIL == pytest.approx(frames * length + 0.5, abs=0.501)


@pytest.mark.parametrize(
    ("fov", "fps", "cause"), [(180, 25, "fov"), (math.nan, 25, "fov"), (60, 0.01, "10 min")]
)
def test_limits(fov, fps, cause):
    with pytest.raises(InputError, match=cause):
        see(np.zeros((10, 8, 8)), fov, fps)
