import json
import math

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from lobula.stimuli import InputError
from lobula.stimuli.dog import TABLE_1, balanced, choose_widths, gaussian, printed
from lobula.stimuli.lighting import Adapting
from lobula.stimuli.mosaic import Geometry, Mosaic
from lobula.stimuli.paper_plane import paper_plane


def test_the_papers_geometry():
    mosaic = Mosaic.grow((256, 256), a=2, k=30)
    assert mosaic.geometry.fovea_radius == 47
    # 2^(r/30) is 2.96 at r = 47, 3.03 at 48, 18.8 at 127 and 19.2 at 128.
    assert mosaic.geometry.diameter(128 - np.array([0, 47, 48, 127, 128]), 128).tolist() == [1, 1, 3, 17, 19]
    assert mosaic.diameter.max() == 19 and mosaic.coverage.min() == 1
    assert (mosaic.coverage[100:156, 100:156] == 1).all()
    assert 9500 < len(mosaic) < 9900 and 0.47 < mosaic.on_centre.mean() < 0.53


@given(st.integers(8, 48), st.integers(8, 48), st.floats(2, 4), st.floats(0.2, 2.5), st.integers(0, 99))
def test_algorithm_2_1_as_written(width, height, a, k, seed):
    free, cells = np.ones((height, width), bool), set()
    for pixel in np.random.default_rng(seed).permutation(width * height).tolist():
        y, x = divmod(pixel, width)
        if free[y, x]:
            wide = min(a ** min(math.hypot(x - width // 2, y - height // 2) / k, 99), 19)
            reach = int((wide - 1) // 2)
            free[max(y - reach, 0) : y + reach + 1, max(x - reach, 0) : x + reach + 1] = False
            cells.add((x, y, 2 * reach + 1))
    mosaic = Mosaic.grow((width, height), a, k, seed)
    assert set(zip(mosaic.x, mosaic.y, mosaic.diameter, strict=True)) == cells
    assert mosaic.coverage.all()
    # Clipped fields too ignore uniform light, and have the same gain.
    np.testing.assert_allclose(mosaic.fields.sum(axis=1), mosaic.diameter == 1, atol=1e-5)
    np.testing.assert_allclose((mosaic.fields**2).sum(axis=1), 1, atol=1e-5)


def test_a_field_lies_on_its_cell():
    mosaic = Mosaic.grow((90, 60))
    for cell in range(0, len(mosaic), 7):
        field = mosaic.fields[[cell]].toarray().reshape(60, 90)
        assert np.unravel_index(field.argmax(), field.shape) == (mosaic.y[cell], mosaic.x[cell])


def test_table_1():
    assert printed(3)[1, 1] == pytest.approx((1 / 0.64 - 1) / (2 * math.pi))
    assert [d for d in TABLE_1 if printed(d)[d // 2, d // 2] < 0] == [9]
    for diameter in TABLE_1:
        on = balanced(np.ones((diameter, diameter)))
        assert on[diameter // 2, diameter // 2] > 0 > on[0, 0]


@pytest.mark.parametrize("diameter", [5, 11, 19])
def test_chosen_widths_meet_both_inequalities(diameter):
    centre, surround = choose_widths(diameter, rim=0.001, imbalance=0.002)
    at_rim = math.exp(-(diameter**2) / (8 * surround**2)) / (2 * math.pi * surround**2)
    assert centre < surround and at_rim == pytest.approx(0.001)
    assert 0.0015 < abs((gaussian(diameter, centre) - gaussian(diameter, surround)).sum()) < 0.002


@pytest.mark.parametrize(
    ("size", "a", "k", "cause"),
    [
        ((256, 256), 1, 30, "above 1"),
        ((256, 256), math.nan, 30, "above 1"),
        ((256, 256), 2, 0, "positive"),
        ((100, 80), 2, 30, "fovea 95 pixels across, larger than the 100×80 image"),
        ((0, 80), 2, None, "each side"),
        ((8000, 8000), 2, None, "limit"),
    ],
)
def test_impossible_geometry_is_refused(size, a, k, cause):
    with pytest.raises(InputError, match=cause):
        Geometry.of(size, a, k)


def test_a_mosaic_survives_a_file(tmp_path):
    mosaic = Mosaic.grow((50, 40), seed=3)
    mosaic.save(tmp_path / "m.json")
    loaded = Mosaic.load(tmp_path / "m.json")
    assert loaded.geometry == mosaic.geometry and (loaded.on_centre == mosaic.on_centre).all()
    assert (loaded.fields != mosaic.fields).nnz == 0


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"format": 2}, "format"),
        ({"a": 0.5}, "above 1"),
        ({"a": "two"}, "not a mosaic"),
        ({"cells": []}, "not a mosaic"),
        ({"cells": [[1, 1, 0]]}, "uncovered"),
        ({"cells": [[50, 1, 0]]}, "outside"),
        ({"cells": [[1.5, 1, 0]]}, "not a mosaic"),
        ({"cells": [[1, 1, 0]] * 1000}, "64 times"),
    ],
)
def test_a_damaged_mosaic_is_refused(tmp_path, change, cause):
    Mosaic.grow((50, 40)).save(path := tmp_path / "m.json")
    path.write_text(json.dumps(json.loads(path.read_text()) | change))
    with pytest.raises(InputError, match=f"m.json: .*{cause}"):
        Mosaic.load(path)


@given(st.floats(0.7, 1.3), st.floats(-20, 20))
def test_gain_control_leaves_only_what_moved(gain, offset):
    before = paper_plane(frames=1, size=(96, 96), length=0, noise=0).frames[0].clip(40, 170).astype(float)
    now, see = gain * before + offset, Adapting()
    now[10:26, 10:26] += 10
    assert not see(before).any()
    np.testing.assert_allclose(see(now), now - gain * before - offset, atol=0.2)


def test_the_plane_is_drawn_in_its_box():
    frames, boxes = paper_plane(2, (320, 200), noise=0)
    empty = paper_plane(2, (320, 200), noise=0, length=0).frames
    for drawn, (left, top, width, height) in zip(frames != empty, boxes, strict=True):
        y, x = np.nonzero(drawn)
        assert len(x) > 40 and abs(x.mean() - left - width / 2) < 5 and abs(y.mean() - top - height / 2) < 5
