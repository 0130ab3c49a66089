import json
import math

import pytest
from hypothesis import given
from hypothesis import strategies as st
from lobula.snn.biophysics.parameters import Parameters
from lobula.snn.biophysics.units import BASES, PREFIXES, unit
from lobula.snn.brian import brian2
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


def test_brian2_quantities_go_in_and_si_comes_out():
    b2 = brian2()
    changed = Parameters().changed(pool_tau=0.25 * b2.second, g_kca=40 * b2.msiemens / b2.cm**2)
    assert (changed.pool_tau, changed.g_kca) == (250, 0.04)
    assert changed.in_si()["membrane_capacitance"] == pytest.approx(0.015)  # F/m²
    for wrong in 3 * b2.mV, 3 * b2.ms * b2.kelvin, [3, 4] * b2.ms:
        with pytest.raises(InputError, match="pool_tau"):
            Parameters().changed(pool_tau=wrong)


@given(st.lists(st.tuples(*map(st.sampled_from, (list(PREFIXES), list(BASES), [-2, -1, 1, 3]))), max_size=3))
def test_units_agree_with_brian2s(factors):
    b2, names = brian2(), {"V": "volt", "S": "siemens", "F": "farad", "M": "molar", "A": "amp", "m": "metre"}
    names |= {"Hz": "hertz", "s": "second", "sec": "second"}
    theirs = math.prod((PREFIXES[p] * getattr(b2, names.get(base, "ohm"))) ** n for p, base, n in factors)
    ours = unit(" ".join(f"{prefix}{base}^{n}" for prefix, base, n in factors))
    assert ours.size == pytest.approx(float(theirs), rel=1e-12, abs=0)
    assert b2.have_same_dimensions(theirs, eval(ours.dimension, vars(b2)))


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
