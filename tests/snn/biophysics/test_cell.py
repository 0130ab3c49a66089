import numpy as np
import pytest
from lobula.snn.biophysics.cell import Cell
from lobula.snn.biophysics.drive import CurrentStep, drive
from lobula.snn.biophysics.eye import Afferents
from lobula.snn.biophysics.parameters import Parameters
from lobula.stimuli import InputError
from scipy.integrate import solve_ivp

QUIET = Parameters().changed(spontaneous_rate="0 Hz", release_noise=0)
PASSIVE = QUIET.blocking("sodium", "potassium", "calcium")


@pytest.fixture(scope="module")
def cell():
    return Cell()


def step(cell, p, amplitude, duration=200):
    return cell.run(drive(CurrentStep(amplitude, duration), p), p)


def test_the_passive_cell_has_the_analytic_resistance_and_time_constant(cell):
    def leak(area):  # µS
        return area * 1e-2 / 10_350

    def behind(resistance, conductance):
        return 1 / (resistance + 1 / conductance)

    axon = behind(8.6, leak(1429) + behind(6.7, leak(5341)))
    axon = behind(1.2, leak(314) + behind(8.1, leak(377) + axon))
    conductance = leak(3960) + 16 * behind(8.6, leak(104_200 / 16)) + behind(0.1, leak(1000)) + axon
    v = 1000 * step(cell, PASSIVE, -1).traces["v_trunk"].astype(float) + 68
    assert -v[6000] == pytest.approx(1 / conductance, rel=1e-3)  # MΩ
    assert 20 / np.log(v[6400] / v[6800]) == pytest.approx(10.35 * 1.5, rel=5e-3)  # ms


def test_spike_times_converge_on_a_stiff_solvers(cell):
    """The published equations written out again, in mV, ms, nA and µS, with the sixteen strips as one."""
    area = np.array([104_200, 1000, 3960, 314, 377, 1429, 5341]) * 1e-2
    axial = np.zeros((7, 7))
    for a, b, r in (0, 2, 8.6 / 16), (1, 2, 0.1), (2, 3, 1.2), (3, 4, 8.1), (4, 5, 8.6), (5, 6, 6.7):
        axial[[a, b, a, b], [a, b, b, a]] += np.array([-1, -1, 1, 1]) / r

    def slopes(_, state):
        v, (m, h, n), ca = state[:7], state[7:16].reshape(3, 3), state[16]
        u, i_ca = v[4:], 0.005 * (v[4] - 120) / (1 + np.exp(-(v[4] + 20) / 9)) ** 2
        i = (v + 68) / 10_350
        i[4:] += (0.217 * m**3 * h * (u - 70) + 0.3532 * n**4 * (u + 80)) * [1, 0.25, 0.25]
        i[4] += i_ca + 0.018 * ca / (ca + 0.015) * (v[4] + 80)
        dm = -0.1 * (u + 35) / np.expm1(-0.1 * (u + 35)) * (1 - m) - 4 * np.exp(-(u + 60) / 12) * m
        dh = 0.07 * np.exp(-0.1 * (u + 52)) * (1 - h) - h / (np.exp(-0.1 * (u + 22)) + 1)
        dn = -0.01 * (u + 34) / np.expm1(-0.1 * (u + 34)) * (1 - n) - 0.125 * np.exp(-(u + 44) / 25) * n
        dv = ((axial @ v + 3 * (np.arange(7) == 2)) / area - i) / 1.5e-3
        return np.concatenate([dv, 14 * dm, 14 * dh, 14 * dn, [-0.006 * i_ca - ca / 132]])

    def spike(_, state):
        return state[6] + 20

    spike.direction = 1
    rest = [-68] * 7 + [0] * 3 + [1] * 3 + [0] * 4
    (exact,) = solve_ivp(slopes, (0, 40), rest, "LSODA", events=spike, rtol=1e-7, atol=1e-9).t_events
    assert len(exact) >= 6
    for time_step, tolerance in ("25 us", 0.1), ("1 us", 0.005):
        ours = 1000 * step(cell, QUIET.changed(time_step=time_step), 3, 40).spike_times - 100
        np.testing.assert_allclose(ours[:6], exact[:6], rtol=tolerance)


def test_firing_adapts_unless_adaptation_is_blocked(cell):
    control, blocked = (np.diff(step(cell, p, 2).spike_times) for p in (QUIET, QUIET.blocking("adaptation")))
    assert control[-1] > 1.3 * control[0]
    assert blocked[-1] == pytest.approx(blocked[0], rel=0.1)
    assert not len(step(cell, QUIET.blocking("sodium"), 2).spike_times)


def test_synapses_open_after_their_latencies_by_the_stated_amounts(cell):
    s, ganglion = np.zeros((300, 16)), np.zeros(300)
    s[10, 3], ganglion[100] = 2, 19_000
    traces = cell.run(drive(Afferents(s, ganglion), QUIET), QUIET).traces
    assert np.flatnonzero(traces["g_excitation"])[0] == 10 + 40 + 1
    assert traces["g_excitation"].sum() == pytest.approx(2 * 3.7e-9 * 3, rel=0.01)
    assert np.argmax([traces[f"v_dendrite_{n}"].max() for n in range(16)]) == 3
    assert traces["g_inhibition"].argmax() == 100 + 44 + 1
    assert traces["g_inhibition"].max() == pytest.approx(20e-6, rel=0.01)


def test_no_nan_gets_out(cell):
    with pytest.raises(InputError, match=r"unstable; check .*membrane_resistance"):
        step(cell, QUIET.changed(membrane_resistance="1 Mohm*cm2"), -100, 500)


@pytest.mark.parametrize("backend", ["loihi", "fast-loihi", "nengo"])
def test_a_chip_is_refused_with_the_reason(backend):
    with pytest.raises(InputError, match=r"conductance-based.*Loihi.*current-based"):
        Cell(backend)


@pytest.mark.slow
def test_runtime_mode_gives_the_same_trial(cell):
    rng, p = np.random.default_rng(0), Parameters()
    reaching = drive(Afferents(rng.poisson(0.5, (150, 16)), rng.poisson(60, 150)), p)
    reaching[20:40, -1] = 3e-9
    ours, theirs = cell.run(reaching, p), Cell("brian2").run(reaching, p)
    assert len(ours.spike_times) > 5
    np.testing.assert_allclose(theirs.spike_times, ours.spike_times, atol=1e-9)
    for name, trace in ours.traces.items():
        np.testing.assert_allclose(theirs.traces[name], trace, atol=1e-3 * abs(trace).max())
