import json

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lobula.snn.agent import Agent
from lobula.snn.fast import Fast
from lobula.snn.fly import lplc2
from lobula.snn.fly.layers import Layer
from lobula.snn.fly.rate import Cells, Motion, _add_motion
from lobula.stimuli import InputError, render_scene
from lobula.stimuli.textures import mottled
from scipy.signal import correlate


@pytest.fixture(scope="module")
def fly():
    return Agent.load("fly")


def spiking(agent, frames):
    cells = agent.detector(whole=True)
    with Fast(cells.circuit, threads=1) as engine:
        counts = engine.run(cells.eye()(np.concatenate([frames, frames[-1:]]))).counts
    return {name: read(counts[name], 40) for name, read in cells.traces.items()}, counts


def test_a_dot_that_steps_right_by_hand():
    then, now, field = (
        np.zeros((3, 4), np.float32),
        np.zeros((1, 3, 4), np.float32),
        np.zeros((1, 3, 4, 3), "f4"),
    )
    then[1, 1] = now[0, 1, 2] = 8
    _add_motion(now, then, 1, 1, field, 0)
    # The pair that it crossed is silent; its old and new places each excite one leftward-silenced cell.
    assert field[0, 1, :, 0].tolist() == [8, 0, 8, 0]
    assert field[..., 1].sum() == 0
    assert field[..., 2].sum() == 6 * 8 / 8


@pytest.mark.parametrize(("down", "right"), [(0, 1), (0, -1), (1, 0), (-1, 0)])
def test_the_field_points_where_a_texture_drifts(down, right):
    texture = mottled(np.random.default_rng(0), 120, 30)
    frames = np.array([np.roll(texture, (down * n, right * n), (0, 1))[:80, :100] for n in range(15)])
    for x, y, _ in Motion()(frames)[-1].mean(axis=(0, 1)).reshape(3, 3):
        assert (x * right + y * down) / np.hypot(x, y) > 0.97


@settings(max_examples=10)
@given(
    st.integers(0, 99), st.integers(1, 3), st.integers(1, 5), st.integers(1, 5), st.sampled_from([1, 16, 35])
)
def test_layers_are_correlations_smoothed_and_rectified(seed, stride, height, width, half):
    rng = np.random.default_rng(seed)
    first = Layer.of(
        rng.normal(0, 0.2, (2 * half, 9, height, width)), np.repeat([0, -0.5], half), stride, (5, 160)
    )
    field = rng.normal(0, 2, (1, 20, 25, 9)).astype(np.float32)
    padded = np.pad(field[0], [((height - 1) // 2, height), ((width - 1) // 2, width), (0, 0)])
    sums = [
        correlate(padded, w.transpose(1, 2, 0), "valid", "fft")[:20:stride, :25:stride, 0]
        for w in first.weights
    ]
    drive = np.concatenate([np.array(sums[:half]) * 40 / 45, np.array(sums[half:]) * 40 / 200 - 0.5]).clip(0)
    last = Layer.of(rng.uniform(0, 0.02 / half, (1, *drive.shape)))
    total = (drive / (1 + drive / 80) * last.weights[0]).sum() * 40 / 45
    assert Cells([first, last])(field)[0, 0] == pytest.approx(total / (1 + total / 80), rel=1e-4)


def test_lplc2_cells_want_expansion_on_both_axes():
    y, x = np.tanh((np.indices((20, 25)) - np.array([9.5, 12])[:, None, None]) / 2) * 3

    def threat(across, down):
        field = np.stack([across + 0 * x, down + 0 * x, 0 * x] * 3, axis=-1).astype(np.float32)
        return Cells(lplc2.layers())(np.array([field] * 3))[-1].sum()

    assert threat(x, y) > 1
    assert threat(-x, -y) == threat(3, 0) == threat(x, 0) == threat(0, y) == threat(-y, x) == 0


def test_a_still_scene_fires_no_cell(fly):
    _, counts = spiking(fly, render_scene("approach").source[[40] * 4])
    assert not any(steps.any() for steps in counts.values())


def test_spikes_follow_the_rates(fly):
    frames = render_scene("approach", 5).source[25:55]
    (spikes, _), (rates, _) = spiking(fly, frames), fly.rate_model(whole=True).run(frames)
    for name in fly.genes.subsystems:
        expected = rates[name].clip(max=16)
        assert np.corrcoef(spikes[name], expected)[0, 1] > 0.97
        assert spikes[name].sum() == pytest.approx(expected.sum(), rel=0.25)


@settings(max_examples=5)
@given(st.lists(st.integers(1, 29), max_size=8, unique=True))
def test_rates_do_not_depend_on_chunks(fly, cuts):
    frames, model = render_scene("approach").source[25:55], fly.rate_model(whole=True)
    parts = [model.run(part)[0] for part in np.split(frames, sorted(cuts))]
    for name, trace in fly.rate_model(whole=True).run(frames)[0].items():
        assert np.array_equal(trace, np.concatenate([part[name] for part in parts]))


def test_sensitivity_brings_the_alarm_forward(fly):
    frames = render_scene("approach").source
    alarms = [fly.with_sensitivity(s).rate_model().run(frames)[1][fly.genes.subsystem] for s in (0.6, 1, 1.8)]
    assert alarms[0].argmax() > alarms[1].argmax() > alarms[2].argmax() > 0


def test_an_agent_keeps_its_weights_in_its_file(fly, tmp_path):
    changed = fly.with_genes(switch=1.0).with_sensitivity(2)
    changed.save(tmp_path / "mine.json")
    assert Agent.load(tmp_path / "mine.json").model_dump() == changed.model_dump()


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"steps": "AAAA"}, "do not fill"),
        ({"stride": 3}, "head does not fit"),
        ({"bias": [1.0]}, "less than or equal to 0"),
        ({"taus": [5, 5, 5, 5, 5]}, "at most 4"),
    ],
)
def test_a_damaged_layer_is_named(fly, tmp_path, change, cause):
    fields = fly.model_dump()
    fields["learned"]["layers"][0].update(change)
    (tmp_path / "bad.json").write_text(json.dumps(fields))
    with pytest.raises(InputError, match=rf"bad\.json.*learned.*{cause}"):
        Agent.load(tmp_path / "bad.json")
