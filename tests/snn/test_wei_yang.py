import numpy as np
import pytest
from lobula.experiments.backends import simulator
from lobula.snn import wei_yang_spiking as spiking
from lobula.snn.simulator import mismatch
from lobula.snn.wei_yang import NOBODY, Retina, Thresholds
from lobula.stimuli import InputError
from lobula.stimuli.dog import TABLE_1
from lobula.stimuli.mosaic import Mosaic
from lobula.stimuli.paper_plane import paper_plane
from scipy import ndimage

PAPER, SMALL = Mosaic.grow((256, 256)), Mosaic.grow((96, 64))
CLUTTER = paper_plane(frames=1, length=0, noise=0).frames[0].clip(30, 200).astype(float)
PLAIN = np.full((256, 256), 100.0)


def seen(frames, mosaic=PAPER, **options):
    retina = Retina(mosaic, **options)
    return retina, np.stack([retina.events(frame) for frame in frames])


def with_spots(*spots):
    frame = PLAIN.copy()
    for x, y, contrast in spots:
        frame[y - 4 : y + 5, x - 4 : x + 5] += contrast
    return frame


@pytest.fixture(params=["rate", "fast", "fast-loihi"])
def winners(request):
    def compete(retina, events):
        if request.param == "rate":
            return retina.strongest(events)
        with simulator(spiking.circuit(retina), request.param, ["attention"]) as running:
            return spiking.winners(retina, running, events)

    return compete


@pytest.mark.parametrize("gain_control", [True, False])
@pytest.mark.parametrize(
    "frames", [[PLAIN, PLAIN, 2 * PLAIN, 0 * PLAIN], [CLUTTER, CLUTTER + 40, CLUTTER - 20]]
)
def test_uniform_light_gives_no_peripheral_event(frames, gain_control):
    assert not seen(frames, gain_control=gain_control)[1][:, PAPER.diameter > 1].any()


def test_flicker_needs_the_gain_control():
    frames = [CLUTTER, 1.1 * CLUTTER, 0.9 * CLUTTER]
    assert not seen(frames)[1].any()
    assert seen(frames, gain_control=False)[1][:, PAPER.diameter > 1].any()


def test_events_are_the_papers_four_conditions():
    frames = ndimage.gaussian_filter(np.random.default_rng(0).uniform(0, 255, (2, 256, 256)), (0, 1, 1))
    limits = Thresholds(on=10, on_centre=30, off=20, off_centre=5)
    events = seen(frames, thresholds=limits, gain_control=False, memory=1)[1][1]
    change, outcomes = frames[1] - frames[0], set()
    for x, y, diameter, event in zip(PAPER.x, PAPER.y, PAPER.diameter, events, strict=True):
        reach = diameter // 2
        if diameter > 1 and reach <= min(x, y) and max(x, y) + reach < 256:
            squares = np.sum(np.square(np.mgrid[-reach : reach + 1, -reach : reach + 1]), axis=0)
            narrow, wide = (np.exp(-squares / (2 * width**2)) for width in sorted(TABLE_1[diameter]))
            dog = narrow / narrow.sum() - wide / wide.sum()
            weighted = (
                dog / np.linalg.norm(dog) * change[y - reach : y + reach + 1, x - reach : x + reach + 1]
            )
            whole, centre = weighted.sum(), weighted[dog > 0].sum()
            expected = whole / 10 * (whole > 10 and centre > 30) + whole / 20 * (-whole > 20 and -centre > 5)
            assert event == pytest.approx(expected, abs=1e-3)
            outcomes.add((np.sign(expected), whole > 10))
    assert outcomes == {(1, True), (0, True), (0, False), (-1, False)}


def test_memory_compares_a_frame_with_the_mean_of_those_before():
    frames = [with_spots((128, 128, contrast)) for contrast in (0, 30, 60, 90, 90)]
    middle = np.flatnonzero((PAPER.x == 128) & (PAPER.y == 128))[0]
    events = seen(frames, gain_control=False, memory=3)[1][:, middle]
    np.testing.assert_allclose(events * Thresholds().on, [0, 30, 60 - 10, 90 - 30, 0], rtol=1e-5)


@pytest.mark.parametrize(("strong", "weak"), [((60, 128), (196, 128)), ((196, 128), (60, 128))])
def test_the_stronger_change_wins_and_the_fovea_does_not_compete(winners, strong, weak):
    both = with_spots((*strong, -90), (*weak, 15), (128, 128, 150))
    retina, events = seen([PLAIN, both, both, both - with_spots((*weak, 15)) + PLAIN], memory=1)
    first, second, still, last = winners(retina, events)
    assert first == still == NOBODY
    assert np.hypot(*retina.locate(second, events[1]) - strong) < 5
    assert np.hypot(*retina.locate(last, events[3]) - weak) < 5


def test_lateral_inhibition_silences_the_weaker_place():
    retina, events = seen([PLAIN, with_spots((60, 128, -90), (196, 128, 15))])
    whole, on_the_right = spiking.circuit(retina), []
    for circuit in whole, type(whole)(whole.populations, whole.projections[:1]):
        with simulator(circuit, "fast", ["attention"]) as running:
            cells = running.run(spiking.currents(retina, events)).spikes["attention"].cells
        on_the_right.append((cells % retina.grid[1] > 8).any())
    assert on_the_right == [False, True]


def test_a_shift_of_gaze_is_no_event():
    retina = Retina(Mosaic.grow((512, 512), k=30), gain_control=False)
    for step, retina.gaze in enumerate([(128, 128), (0, 0), (255, 30), (70, 255)]):
        assert not retina.events(CLUTTER + 5 * step)[retina.mosaic.diameter > 1].any()
    events = retina.events(CLUTTER + 15 + with_spots((110, 180, 60)) - PLAIN)
    assert np.hypot(*retina.locate(retina.strongest(events[None])[0], events) - (110, 180)) < 5


@pytest.mark.parametrize("options", [{"thresholds": Thresholds(on=0)}, {"memory": 0}, {"memory": 99}])
def test_impossible_settings_are_refused(options):
    with pytest.raises(InputError, match="must be"):
        Retina(SMALL, **options)


def activity(backend, retina, events):
    circuit = spiking.circuit(retina)
    with simulator(circuit, backend, [p.name for p in circuit.populations]) as running:
        return running.run(spiking.currents(retina, events))


@pytest.mark.parametrize(
    ("mosaic", "frames", "one", "other"),
    [
        (SMALL, 5, "fast", "nengo"),
        (SMALL, 5, "fast-loihi", "loihi"),
        *(
            pytest.param(PAPER, 40, *pair, marks=pytest.mark.slow)
            for pair in [
                *[(name, "brian2") for name in ("fast", "nengo", "brian2-cpp")],
                ("fast-loihi", "loihi"),
            ]
        ),
    ],
)
def test_back_ends_give_the_same_spikes(mosaic, frames, one, other):
    retina, events = seen(
        paper_plane(7, mosaic.geometry.size, frames).frames, mosaic, pursuit=mosaic is SMALL
    )
    ours, theirs = (activity(backend, retina, events).spikes for backend in (one, other))
    worst = max(mismatch(ours[name], theirs[name]) for name in ours)
    print(one, other, worst)
    assert len(ours["attention"].cells) > frames
    assert worst <= (0 if other == "loihi" else 0.001)


@pytest.mark.parametrize("pursuit", [False, True])
def test_every_cell_at_full_rate_overflows_nothing(pursuit):
    retina = Retina(PAPER, pursuit=pursuit)
    events = np.repeat([[0], [1e3], [1e3], [0], [-1e3]], len(PAPER), axis=1)
    assert activity("fast-loihi", retina, events).counts["attention"].any()


@pytest.mark.slow
@pytest.mark.parametrize("size", [(256, 256), (910, 512)], ids=["the paper's", "following at 16:9"])
def test_the_attention_circuit_fits_one_chip(size):
    from lobula.export.budget import budget

    used = budget(spiking.circuit(Retina(Mosaic.grow(size, k=30), pursuit=size[0] > 256)))
    print(used["cores"])
    assert used["chips"] == 1
