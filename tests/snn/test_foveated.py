import numpy as np
import pytest
from lobula.experiments import Agent, InputError, Stream, evolve, export, simulator
from lobula.experiments.evolution.judge import Judge
from lobula.snn.foveated import eye
from lobula.snn.rate import RateModel
from lobula.snn.simulator import mismatch
from lobula.snn.yue_rind import detector
from lobula.stimuli import render_scene, render_set
from scipy import ndimage

UNIFORM = Agent.load("paper")
FOVEATED = UNIFORM.model_copy(update={"eye": "foveated"})
SMALL = FOVEATED.model_copy(update={"size": (40, 32)})


def test_the_rate_model_against_loops_over_the_cells():
    frames = np.random.default_rng(0).integers(0, 256, (4, 32, 40)).astype(float)
    frames = ndimage.gaussian_filter(frames, (0, 1, 1)).round()
    mosaic, change = eye((40, 32)).mosaic, np.diff(frames, axis=0, prepend=frames[:1])
    signed, size, cover, ffi = np.zeros((4, 32, 40)), np.zeros((4, 32, 40)), np.zeros((32, 40)), np.zeros(4)
    for field, x, y, diameter in zip(
        mosaic.fields.toarray(), mosaic.x, mosaic.y, mosaic.diameter, strict=True
    ):
        response = change.reshape(4, -1) @ field / field[field > 0].sum()
        square = (abs(np.arange(32)[:, None] - y) < diameter / 2) & (abs(np.arange(40) - x) < diameter / 2)
        signed += response[:, None, None] * square
        size += abs(response)[:, None, None] * square
        cover += square
        ffi += abs(response) / len(mosaic)
    cover = 256 / np.rint(256 / cover)
    surround = np.array([[[1, 2, 1], [2, 0, 2], [1, 2, 1]]]) / 8
    inhibition = abs(ndimage.correlate(signed / cover, surround, mode="constant"))
    s = (size / cover)[1:] - SMALL.genes.inhibition_weight * inhibition[:-1]
    model = RateModel(SMALL)
    traces = [model.run(part)[0] for part in (frames[:2], frames[2:])]
    u, f = (np.concatenate([part[name] for part in traces]) for name in ("lgmd", "ffi"))
    np.testing.assert_allclose(np.log(u / (1 - u))[1:], (s * (s >= 12)).mean(axis=(1, 2)), rtol=1e-4)
    np.testing.assert_allclose(f[1:], ffi[:-1], rtol=1e-5)
    assert u[1:].min() > 0.6


def test_only_the_ganglion_cells_change():
    uniform, foveated = detector(UNIFORM).circuit, detector(FOVEATED).circuit
    for before, after in zip(uniform.populations, foveated.populations, strict=True):
        assert after.shape == ((before.shape[0], 1, 902) if before.driven else before.shape)
    for before, after in zip(uniform.projections, foveated.projections, strict=True):
        if not uniform[before.pre].driven:
            np.testing.assert_array_equal(before.synapses.weights, after.synapses.weights)


def test_spiking_follows_rate():
    frames = render_scene("approach").source[-20:]
    rate, spiking = (Stream(FOVEATED, b, whole=True).feed(frames, last=True).traces for b in ("rate", "fast"))
    for name, trace in rate.items():
        assert np.corrcoef(trace, spiking[name])[0, 1] > 0.9, name
    for name, rest in ("lgmd", 0.5), ("ffi", 0):
        assert (spiking[name] - rest).mean() == pytest.approx((rate[name] - rest).mean(), rel=0.3), name


@pytest.mark.slow
def test_spiking_follows_rate_on_all_of_lab():
    streams, clips = [Stream(FOVEATED, b, whole=True) for b in ("rate", "fast")], render_set("lab", 101)
    runs = [[stream.feed(clip.source, last=True).traces for clip in clips] for stream in streams]
    for name in runs[0][0]:
        rate, spiking = (np.concatenate([t[name] for t in run]) - 0.5 * (name != "ffi") for run in runs)
        r, error = np.corrcoef(rate, spiking)[0, 1], abs(spiking - rate).sum() / rate.sum()
        print(name, r, error)
        assert r > 0.9 and error < 0.3


def test_the_eye_is_a_setting_of_evolution_and_survives_a_file(tmp_path):
    clips = [render_scene("still"), render_scene("approach")]
    evolve(clips, tmp_path, eye="foveated", size=(40, 32), generations=2, population=4, cores=1)
    assert Agent.load(tmp_path / "best.json").eye == "foveated"
    assert UNIFORM.eye == "uniform"


@pytest.mark.slow
@pytest.mark.parametrize(("one", "other"), [("fast", "brian2"), ("nengo", "brian2"), ("fast-loihi", "loihi")])
def test_back_ends_give_the_same_spikes(one, other):
    cells, runs = detector(FOVEATED), []
    names = [population.name for population in cells.circuit.populations]
    for backend in one, other:
        with simulator(cells.circuit, backend, names) as running:
            runs.append(running.run(cells.eye()(render_scene("approach").source[-10:-2])).spikes)
    mismatches = {name: mismatch(runs[0][name], runs[1][name]) for name in names}
    print(one, other, {name: share for name, share in mismatches.items() if share})
    assert len(runs[0]["lgmd"].cells)
    assert max(mismatches.values()) <= (0 if other == "loihi" else 0.001)


@pytest.mark.slow
def test_nir_has_no_room_for_the_full_size(tmp_path):
    with pytest.raises(InputError, match="NIR has no sparse weights"):
        export(FOVEATED, "nir", out=tmp_path / "agent.nir")


@pytest.mark.slow
@pytest.mark.parametrize(("agent", "target"), [(FOVEATED, "loihi"), (FOVEATED, "nengo"), (SMALL, "nir")])
def test_export(tmp_path, agent, target):
    summary = export(agent, target, out=tmp_path / f"agent.{target}", whole=target == "loihi")
    assert (tmp_path / f"agent.{target}").stat().st_size
    assert target != "loihi" or summary["chips"] == 1


@pytest.mark.slow
@pytest.mark.parametrize(
    "settings", [{"backend": "rate"}, {"backend": "fast", "subsystem": "lgmd", "generations": 15}], ids=str
)
def test_an_evolved_agent_reaches_90_on_lab(settings):
    run = evolve(render_set("lab"), eye="foveated", cores=1, **settings)
    print(settings, run.best_fitness, Judge.of(render_set("lab", 101), run.settings)([run.best]))
    assert run.best_fitness >= 90
