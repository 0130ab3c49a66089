import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from lobula.stimuli.contrast import Contrast
from scipy.ndimage import correlate1d

CENTRE, SURROUND = [0.02, 0.23, 0.5, 0.23, 0.02], np.array([1, 0, 4, 0, 6, 0, 4, 0, 1]) / 16


def blurred(image, taps):
    return correlate1d(correlate1d(image, taps, 0, mode="nearest"), taps, 1, mode="nearest")


def pictures(seed, count=6):
    return np.random.default_rng(seed).uniform(0, 255, (count, 80, 100)).astype(np.float32)


@given(st.integers(0, 99))
def test_it_follows_its_formulas_in_scipy(seed):
    frames = pictures(seed)
    light, scales = np.log(frames + 16.0), Contrast()(frames)
    mean = light[0].astype(float)
    for number, frame in enumerate(light):
        image = frame - mean
        mean += image / 5
        for scale in scales:
            band = blurred(image, CENTRE) - blurred(blurred(image, CENTRE), SURROUND)
            exact = (6 * band / (blurred(abs(band), SURROUND) + 0.012)).clip(-15, 15)
            assert abs(scale[number] - exact).max() <= 0.501
            image = (image[:-1:2, :-1:2] + image[1::2, :-1:2] + image[:-1:2, 1::2] + image[1::2, 1::2]) / 4


def test_what_stops_moving_fades_within_three_seconds():
    first, second = pictures(0, 2)
    for scale in Contrast()(np.array([first] + [second] * 75)):
        assert not scale[0].any() and scale[1].any() and not scale[-1].any()


def test_a_change_of_lighting_is_not_contrast():
    scene = pictures(0, 1)[0]
    flicker = np.array([(scene + 16) * gain - 16 for gain in (1, 1.5, 1.1, 3)])
    assert not any(scale.any() for scale in Contrast()(flicker))
