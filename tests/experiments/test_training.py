import numpy as np
import pytest
from lobula.experiments import Agent, InputError, training
from lobula.experiments.outputs import quiet
from lobula.experiments.training.examples import STEPS, Footage
from lobula.snn.fly import rate
from lobula.stimuli import render_set
from lobula.stimuli.wild.camera import swerved
from lobula.stimuli.wild.paints import Dice


@pytest.fixture
def network():
    pytest.importorskip("torch", reason="training needs the extra `train`")
    from lobula.experiments.training import network

    return network


def test_cached_clips_are_the_rendered_ones_and_other_seeds_have_their_own(tmp_path):
    first, again, other = (Footage(seed, 3, (), tmp_path).examples(quiet) for seed in (0, 0, 1))
    assert len(list(tmp_path.iterdir())) == 2
    assert first.fields.shape == (6, 12, 20, 25, 9) and first.fields.any()
    assert np.array_equal(first.fields, again.fields) and not np.array_equal(first.fields, other.fields)


def test_a_swerve_moves_the_whole_picture_and_leaves_the_threat_where_it_was():
    frames = np.zeros((30, 80, 100), np.uint8)
    frames[:, 38:42, 48:52] = 240
    for seed in range(8):
        moved = swerved(Dice(np.random.PCG64(seed)), frames)[-8:].astype(float)
        columns = moved.sum(axis=1) @ np.arange(100) / moved.sum(axis=(1, 2))
        assert moved.sum(axis=(1, 2)) == pytest.approx(16 * 240, rel=0.01)
        assert np.ptp(columns) > 0.05 and abs(columns[-4] - 49.5) < 3


def test_a_missing_pytorch_is_named_before_any_work(tmp_path, monkeypatch):
    monkeypatch.setattr(training, "find_spec", lambda _: None)
    with pytest.raises(InputError, match=r"lobula\[train\]"):
        training.train(tmp_path)


@pytest.mark.slow
def test_the_stored_layers_compute_what_pytorch_fitted(network, tmp_path, monkeypatch):
    examples, model = Footage(0, 16, (), tmp_path).examples(quiet), network.started(0)
    network.fit(model, examples, 30, quiet)
    stack, low_pass = model.stack(), rate.LowPass
    # A sample is two frames, and quick synapses are left out of the training.
    monkeypatch.setattr(rate, "LowPass", lambda taus: low_pass(taus / 2 * (taus > 5)))
    fields = examples.fields.astype(np.float32) / STEPS
    settled = np.pad(fields, [(0, 0), (40, 0), (0, 0), (0, 0), (0, 0)], "edge")
    threats = [rate.Cells(stack.layers)(field) @ np.array(stack.head)[:1].T for field in settled]
    ours = np.array([rate.LowPass(np.array([network.INTEGRATION]))(threat)[40:, 0] for threat in threats])
    assert ours.std() > 0.3
    assert ours == pytest.approx(
        model(network.torch.from_numpy(examples.fields))[..., 0].detach().numpy(), abs=0.1
    )


@pytest.mark.slow
def test_a_seed_gives_the_same_agents(network, tmp_path, monkeypatch):
    monkeypatch.setattr(training, "tuning_set", lambda: render_set("lab-test")[:3])
    for name in "ab":
        training.train(tmp_path / name, clips=16, epochs=2, cache=tmp_path / "clips")
    for agent in "fly.json", "events.json":
        assert (tmp_path / "a" / agent).read_bytes() == (tmp_path / "b" / agent).read_bytes()
    assert Agent.load(tmp_path / "a/fly.json").learned != Agent.load(tmp_path / "a/events.json").learned
