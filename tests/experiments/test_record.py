import numpy as np
import pytest
from lobula.experiments import InputError, record
from lobula.snn.biophysics.parameters import Parameters
from lobula.stimuli.looming import Loom, Screen


def test_a_file_becomes_spikes_that_neo_reads_back(tmp_path, lobula):
    import neo

    loom, out = Loom(20, screen=Screen((160, 120), 70, 120)), tmp_path / "out"
    np.save(tmp_path / "loom.npy", loom.clip().array().astype(np.uint8))
    options = ["--fps", "120", "--fov", "70", "--trials", "2", "--set", "e_k=-0.081 V", "--json"]
    content = lobula("record", "loom.npy", *options, "--out", out).json
    assert -0.1 < np.median(content["spike_times"]) - loom.contact_time < -0.03
    assert content["spike_times"] == content["trials"][0] != content["trials"][1]

    segment = neo.io.NeoMatlabIO(str(out / "recording.mat")).read_block().segments[1]
    spikes, signals = segment.spiketrains[0], {signal.name: signal for signal in segment.analogsignals}
    np.testing.assert_allclose(spikes.rescale("s").magnitude, content["trials"][1], atol=1e-6)
    siz = signals["v_siz"]
    assert siz.rescale("V").magnitude[0, 0] == pytest.approx(-0.068)
    assert siz.times[siz.magnitude[:, 0] > -20][0].rescale("s").item() == pytest.approx(
        spikes[0].item(), abs=1e-3
    )
    assert signals["v_dendrites"].shape == (round(1000 * content["duration"]), 16)
    assert 1 < signals["calcium"].rescale("uM").max() < 100
    assert Parameters.load(out / "parameters.json").e_k == -81
    assert (out / "recording.png").stat().st_size > 20_000
    with pytest.raises(InputError, match="already exists"):
        record("loom:20", out=out)


def test_a_seed_repeats_a_trial():
    first, again, other = (record("loom:10", seed=seed).spike_times.tolist() for seed in (1, 1, 2))
    assert first == again != other


def test_a_still_scene_or_blocked_excitation_draws_no_spikes():
    assert not len(record(np.full((25, 9, 7), 90)).spike_times)
    assert not len(record("loom:10", block="excitation").spike_times)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["loom:30", "--backend", "loihi"], "conductance-based"),
        (["loom:30", "--set", "g_na=3mV"], "parameter g_na"),
        (["loom:30", "--set", "time_step=1ms"], "parameter time_step"),
        (["loom:30", "--block", "gaba"], "choose sodium"),
        (["loom:30", "--fov", "60"], "its own screen"),
        (["loom:30", "--seed", "-1"], "seed"),
        (["loom:50", "--trials", "1000"], "limit"),
        (["translate:10"], "translate:DEGREES:SPEED"),
        (["step:nan"], "amplitude"),
        (["missing.mp4"], "missing.mp4"),
    ],
)
def test_bad_input_is_one_message(lobula, arguments, cause):
    assert cause in lobula("record", *arguments, code=2).err


def test_reproduce_takes_the_cells_parameters(lobula):
    options = "--out", "out", "--seeds", 1, "--set", "g_kca=0 S/cm2", "--json"
    assert {row["factor"] for row in lobula("reproduce", "adaptation", *options).json["table"]} == {1}
    assert "none.json" in lobula("reproduce", "peak-time", *options, "--set", "spikes=none.json", code=2).err
