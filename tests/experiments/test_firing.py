import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from lobula.experiments.firing import TIMES, Law, firing_rate, peak_time, read_spikes
from lobula.experiments.reproduce_gabbiani import eta
from lobula.stimuli import InputError


def test_one_spike_in_two_trials_is_half_a_gaussian():
    rate = firing_rate([np.array([-0.1234]), np.array([])])
    assert rate.sum() / 1000 == pytest.approx(0.5)
    assert rate.max() == pytest.approx(0.5 / 0.02 / 2.5066, rel=1e-3)
    assert peak_time(rate) == pytest.approx(123.4, abs=0.01)


@given(st.floats(10, 90), st.floats(-50, 100))
def test_a_known_law_is_recovered(theta, delta):
    alpha, burst = 1 / np.tan(np.radians(theta / 2)), np.array([-0.01, 0, 0.01])
    law = Law.of_spikes({lv: [burst - (alpha * lv - delta) / 1000] for lv in (5, 20, 50)})
    assert (law.theta, law.delta, law.r) == pytest.approx((theta, delta, 1), abs=0.01)


def test_a_silent_cell_has_no_law():
    assert Law.of_spikes({lv: [np.array([])] for lv in (5, 20, 50)}) is None


def test_eta_peaks_27_ms_after_24_degrees():
    assert -1000 * TIMES[eta(200).argmax()] == pytest.approx(200 / np.tan(np.radians(12)) - 27, abs=3)


def test_recorded_trials_are_pooled_by_l_over_v(tmp_path):
    trial = {"size": 0.06, "velocity": -2, "timeOfImpact": 10, "spikeTimestamps": [9.5]}
    (path := tmp_path / "a.json").write_text(
        json.dumps({"trials": [trial, trial | {"size": 0.12, "velocity": -4}]})
    )
    assert {lv: np.concatenate(t).tolist() for lv, t in read_spikes(path).items()} == {15: [-0.5, -0.5]}
    for fault, cause in ({"velocity": 0}, "velocity"), ({"timeOfImpact": None}, "timeOfImpact"):
        path.write_text(json.dumps({"trials": [trial | fault]}))
        with pytest.raises(InputError, match=f"a.json: .*trials.0.*{cause}"):
            read_spikes(path)


@pytest.mark.parametrize(("animal", "alpha"), [("G13", 5.3), ("G14", 3.6), ("G15", 3.4)])
def test_the_grasshoppers_slopes_are_recovered(data, animal, alpha):
    (path,) = (data / "dcmd").glob(f"{animal}*.json")
    assert Law.of_spikes(read_spikes(path)).alpha == pytest.approx(alpha, rel=0.1)
