"""The cell against the animal, at full size."""

import resource
import subprocess
import sys

import pytest
from lobula.experiments.reproduce_gabbiani import adaptation, peak_time
from lobula.experiments.rig import Rig
from lobula.snn import brian_standalone
from lobula.snn.biophysics.parameters import Parameters
from lobula.stimuli.looming import Loom, Screen

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def laws(tmp_path_factory):
    table = peak_time(tmp_path_factory.mktemp("peak-time"))["table"]
    return {row["response"].removeprefix("biophysical").strip(", "): row for row in table}


@pytest.fixture(scope="module")
def responses(tmp_path_factory):
    return {row["stimulus"]: row for row in adaptation(tmp_path_factory.mktemp("adaptation"))["table"]}


@pytest.mark.parametrize("condition", ["LGMD", "unfitted speeds", "disc", "50% contrast"])
def test_peaks_follow_the_law(laws, condition):
    assert laws[condition]["r"] >= 0.98
    assert 15 <= laws[condition]["theta_degrees"] <= 40
    assert 15 <= laws[condition]["delta_ms"] <= 35


@pytest.mark.parametrize("screen", [Screen((100, 80), 60, 25), Screen((256, 256), 120, 240)], ids=str)
def test_the_law_holds_through_other_cameras(screen):
    law = Rig().law(Loom(speed, screen=screen) for speed in (5, 12, 24, 37, 50))
    assert law.r >= 0.98 and 15 <= law.theta <= 40 and 15 <= law.delta <= 35


def test_contrast_barely_moves_the_threshold(laws):
    assert abs(laws["50% contrast"]["theta_degrees"] - laws["LGMD"]["theta_degrees"]) < 5


def test_without_inhibition_firing_peaks_and_ends_late(laws):
    assert laws["inhibition blocked"]["theta_degrees"] > 40
    assert laws["inhibition blocked"]["last_spike_ms"] >= laws["LGMD"]["last_spike_ms"] + 20


def test_an_approach_is_preferred(responses):
    approach = responses["looming square, 30 ms"]
    assert approach["spikes"] >= 3 * responses["receding square, 30 ms"]["spikes"] > 0
    assert approach["peak_rate"] >= 3 * responses["10° square at 40° a second"]["peak_rate"] > 0


def test_adaptation_holds_back_translation_most(responses):
    factors = (responses[name]["factor"] for name in ("10° square at 60° a second", "looming square, 30 ms"))
    assert next(factors) >= 1.5 * next(factors)


def test_halving_the_step_barely_moves_the_peaks():
    usual, halved = (Rig(Parameters().changed(time_step=step)).law().peaks for step in ("25 us", "12.5 us"))
    assert usual != halved
    assert halved == pytest.approx(usual, abs=2)


def test_a_sweep_compiles_once(tmp_path, monkeypatch):
    made, make = [], brian_standalone._make
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(brian_standalone, "_make", lambda *arguments: made.append(make(*arguments)))
    Rig().law()
    Rig(Parameters().changed(time_step="10 us", g_na="0.3 S/cm2"), trials=1).spikes(Loom(7), "inhibition")
    assert len(made) == 1


def test_a_sweep_fits_in_2_gb():
    subprocess.run([sys.executable, "-c", "from lobula.experiments.rig import Rig; Rig().law()"], check=True)
    assert resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss < 2e6
