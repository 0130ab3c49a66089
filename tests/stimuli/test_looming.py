import math

import numpy as np
import pytest
from lobula.stimuli import InputError
from lobula.stimuli.looming import BACKGROUND, Loom, Screen, Translation

PITCH = 2 * math.tan(math.radians(50)) / 128


def covered(stimulus):
    return 1 - stimulus.clip().array() / BACKGROUND


@pytest.mark.parametrize(("shape", "area"), [("square", 4), ("disc", math.pi)])
def test_an_approach_covers_the_area_that_geometry_gives(shape, area):
    loom = Loom(20, shape, contrast=0.5)
    frames = covered(loom)
    for frame in 100, 120, 128:
        half = 0.020 / (loom.contact_time - frame / 200) / PITCH
        assert frames[frame].sum() == pytest.approx(0.5 * area * half**2, rel=0.01)
    assert (frames[-1] == 0.5).all()


def test_a_receding_object_starts_by_filling_the_screen():
    areas = covered(Loom(20, receding=True)).sum(axis=(1, 2))
    assert areas[0] == 128**2
    assert areas[40] == pytest.approx(4 * (0.020 / 0.1 / PITCH) ** 2, rel=0.01)
    assert (np.diff(areas) <= 1e-3).all()


def test_a_translating_square_keeps_its_angles():
    row = covered(Translation(10, 40))[:, 64]
    widths = np.diff(np.degrees(np.arctan((np.arange(129) - 64) * PITCH)))
    np.testing.assert_allclose(row @ widths, 10, atol=0.02)
    centres = row @ (widths * (np.cumsum(widths) - widths / 2 - 50)) / 10
    assert centres[220] - centres[20] == pytest.approx(40, abs=0.1)


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda: Loom(0.03), "1 to 500 ms"),
        (lambda: Loom(math.nan), "l_over_v"),
        (lambda: Loom(30, "star").clip(), "square or disc"),
        (lambda: Loom(30, contrast=50).clip(), "contrast"),
        (lambda: Translation(10, 0), "speed"),
        (lambda: Loom(500, screen=Screen((1920, 1080))).clip(), "too long"),
    ],
)
def test_impossible_stimuli_are_refused(make, cause):
    with pytest.raises(InputError, match=cause):
        make()
