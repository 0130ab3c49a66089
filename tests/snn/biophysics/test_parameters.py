import json

import pytest
from lobula.snn.biophysics.parameters import Parameters
from lobula.snn.biophysics.units import unit
from lobula.stimuli import InputError


@pytest.mark.parametrize(
    ("name", "given", "number"),
    [
        ("g_kca", "40 mS/cm²", 0.04),
        ("g_kca", "400S/m^2", 0.04),
        ("g_kca", "0.4 nS µm⁻²", 0.04),
        ("time_step", "12.5 µs", 0.0125),
        ("e_leak", "−0.07 V", -70),
        ("membrane_resistance", "4.9 kΩ·cm2", 4900),
        ("neck_resistance", "1200 kOhm", 1.2),
        ("calcium_kd", "0.03 mM", 30),
        ("axon_share", "0.5", 0.5),
    ],
)
def test_any_unit_of_the_right_dimension_is_converted(name, given, number):
    assert getattr(Parameters().changed(**{name: given}), name) == number


def test_brian2_quantities_go_in_and_come_out():
    changed = Parameters().changed(pool_tau=0.25 * unit("s"))
    assert changed.pool_tau == 250
    assert float(changed.quantities()["membrane_capacitance"]) == pytest.approx(0.015)  # F/m²


@pytest.mark.parametrize(
    ("name", "given", "cause"),
    [
        ("g_na", "0.2 mV", "needs a unit like S/cm2"),
        ("g_na", 0.2, "needs a unit"),
        ("g_na", "0.2 ms/cm2", "needs a unit"),
        ("g_na", "-1 S/cm2", "must be from 0"),
        ("g_na", "0,2 S/cm2", "decimal point"),
        ("g_na", "0.2 furlongs", "not a known unit"),
        ("e_k", "-80 V", "must be from -150"),
        ("axon_share", "1 ms", "takes no unit"),
        ("axon_share", float("nan"), "must be from"),
        ("axon_share", 10**400, "must be from"),
        ("axon_share", True, "not a number"),
        ("time_step", "0.5 ms", "unstable"),
        ("time_step", "0.03 ms", "must divide"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_wrong_value_is_named(name, given, cause):
    with pytest.raises(InputError, match=f"parameter {name}: .*{cause}"):
        Parameters().changed(**{name: given})


def test_a_saved_file_loads_as_it_was(tmp_path):
    changed = Parameters().changed(g_kca="1 mS/cm2").blocking("inhibition")
    (tmp_path / "p.json").write_text(json.dumps(changed.model_dump()), "utf-8-sig")
    assert Parameters.load(tmp_path / "p.json") == changed != Parameters()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"gkca": "1 S/cm2"}', "did you mean g_kca"),
        ('{"g_k": "1 S/cm2", "G_K": "2 S/cm2"}', "g_k: is given twice"),
        ('{"format": 2}', "format"),
        ("[]", "one object"),
        ("g_k = 1", "JSON"),
    ],
)
def test_a_bad_file_is_named(tmp_path, text, cause):
    (tmp_path / "p.json").write_text(text)
    with pytest.raises(InputError, match=f"p.json: .*{cause}"):
        Parameters.load(tmp_path / "p.json")
