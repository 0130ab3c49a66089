"""Size, rate and grey levels, on arrays and images."""

import subprocess
import sys
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from lobula.stimuli import InputError, read
from PIL import Image
from recordings import texture

sides = st.integers(5, 40)


def own(source, **options):
    return read(source, size=None, fps=None, **options).array()


def flat(*levels, dtype=None):
    return np.array(levels, dtype)[:, None, None] * np.ones((2, 2), dtype)


def save_images(folder, frames, suffix=".png", **options):
    for index, frame in enumerate(frames):
        Image.fromarray(frame).save(folder / f"frame_{index}{suffix}", **options)
    return folder


@pytest.mark.parametrize("dtype", [np.uint8, np.float32])
def test_grey_at_the_models_size_and_rate_is_untouched(dtype):
    frames = (np.random.default_rng(0).random((70, 80, 100)) * 255).astype(dtype)
    clip = read(frames)
    assert [len(chunk) for chunk in clip.chunks()] == [32, 32, 6]
    assert (clip.fps, clip.size, clip.source_size, clip.expected_frames) == (25, (100, 80), (100, 80), 70)
    assert clip.array().dtype == np.float32
    np.testing.assert_array_equal(clip.array(), frames)


@given(sides, sides, st.data())
def test_shrinking_averages_areas(width, height, data):
    size = data.draw(st.integers(1, width)), data.draw(st.integers(1, height))
    frames = np.random.default_rng(0).integers(0, 256, (2, height, width), np.uint8)
    fine = frames.repeat(size[1], 1).repeat(size[0], 2)
    expected = fine.reshape(2, size[1], height, size[0], width).mean((2, 4))
    np.testing.assert_array_equal(read(frames, size=size).array(), expected.astype(np.float32))


def test_enlarging_is_linear_between_pixel_centres():
    frames = np.array([[[0, 100]]] * 2, np.uint8)
    assert read(frames, size=(4, 2)).array()[0].tolist() == [[0, 25, 75, 100]] * 2


def test_views_read_as_their_copies():
    frames = texture(4, channels=(3,))
    for view in (
        frames[:, ::-1],
        frames[:, :, ::-1],
        frames[:, 3:30, 5:40],
        frames[..., 1],
        frames[..., ::-1],
    ):
        np.testing.assert_array_equal(read(view).array(), read(view.copy()).array())


def test_colour_is_weighted_as_luma_and_alpha_is_ignored():
    frames = np.array([[[[255, 0, 0, 9], [0, 255, 0, 0], [0, 0, 255, 255]]]] * 2, np.uint8)
    np.testing.assert_allclose(own(frames)[0, 0], [76.245, 149.685, 29.07], rtol=1e-6)


def test_a_slower_source_is_interpolated():
    assert read(flat(0, 100, 50), source_fps=10).array()[:, 0, 0].tolist() == [0, 40, 80, 90, 70, 50]


@given(st.sampled_from([7.5, 12.5, 24, 29.97, 30, 50, 60, 240]), st.sampled_from([10, 25, 30]))
def test_steady_motion_gives_an_even_frame_difference(source_fps, fps):
    edge = (np.arange(200) < 2 * np.arange(90)[:, None, None]).astype(np.uint8) * 255
    frames = read(edge, size=None, fps=fps, source_fps=source_fps).array()
    assert len(frames) == int(89 * fps / Fraction(source_fps)) + 1
    np.testing.assert_allclose(abs(np.diff(frames, axis=0)).sum((1, 2)), 510 * source_fps / fps, rtol=1e-5)


def test_a_still_scene_stays_exactly_still():
    frames = read(texture(1).repeat(30, 0), source_fps=29.97).array()
    assert not np.diff(frames, axis=0).any()


def test_a_clip_is_read_again_from_its_source():
    frames = texture()
    small = read(frames, size=(8, 6), fps=10, source_fps=30)
    np.testing.assert_array_equal(own(small), small.array())
    np.testing.assert_array_equal(read(small).array(), read(frames, source_fps=30).array())


@pytest.mark.parametrize(
    ("frames", "expected"),
    [
        (flat(0, 1, dtype=bool), [0, 255]),
        (flat(0.2, 1.0), [51, 255]),
        (flat(-0.02, 0.2, 1.03), [0, 51, 255]),
        (flat(*[0.5] * 40, 200), [0.5] * 40 + [200]),  # a dark start does not decide the scale
        (flat(0.5, 1, dtype=np.float16), [127.5, 255]),
        (flat(0, 1, dtype=np.uint8), [0, 1]),
        (flat(7, 200, dtype=np.int64), [7, 200]),
        (flat(257, 65535, dtype=np.uint16), [1, 255]),
        (flat(514, 65535).astype(">u2"), [2, 255]),
        (flat(7, 200, dtype=np.uint16), [7, 200]),
    ],
)
def test_scales(frames, expected):
    np.testing.assert_allclose(own(frames)[:, 0, 0], expected, rtol=1e-6)


@pytest.mark.parametrize(
    ("frames", "options", "cause"),
    [
        (flat(0, 1, np.nan), {}, "frame 2 has NaN"),
        (flat(0, -np.inf), {}, "frame 1 has infinite"),
        (flat(-1.0, 1.0), {}, "from -1 to 1"),
        (flat(0, 4095), {}, "from 0 to 4095"),
        (flat(1), {}, "only one frame"),
        (np.zeros((80, 100, 3)), {}, "only one frame"),
        (np.zeros((0, 8, 8)), {}, "no frames"),
        (np.zeros((8, 8)), {}, "shape"),
        (np.zeros((5, 3, 8, 8)), {}, "shape"),
        ([np.zeros((8, 8)), np.zeros((8, 9))], {}, "not an array"),
        (flat(1j, 2j), {}, "complex"),
        (np.zeros(5, [("t", int), ("x", int)]), {}, "event"),
        (np.zeros((2, 0, 8)), {}, "each side"),
        (np.zeros((2, 1, 9000)), {}, "each side"),
        (flat(0, 9), {"size": (0, 80)}, "each side"),
        (flat(0, 9), {"size": (10.5, 80)}, "each side"),
        (flat(0, 9), {"fps": 0}, "frame rate"),
        (flat(0, 9), {"source_fps": float("nan")}, "frame rate"),
        (flat(0, 9), {"source_fps": 1000}, "at 25 frames/s: has only one frame"),
        (np.broadcast_to(0.0, (10**9, 8, 8)), {}, "hours"),
        (np.broadcast_to(np.uint8(0), (10**6, 8, 8)), {}, "use chunks"),
    ],
)
def test_refusals(frames, options, cause):
    with pytest.raises(InputError, match=cause):
        read(frames, **options).array()


@pytest.mark.parametrize("order", "CF")
def test_npy_equals_its_array(tmp_path, order, monkeypatch):
    monkeypatch.setattr("lobula.stimuli.arrays.BLOCK_BYTES", 20_000)
    frames = texture(channels=(3,))
    np.save(tmp_path / "clip.npy", np.asarray(frames, order=order))
    np.testing.assert_array_equal(read(tmp_path / "clip.npy").array(), read(frames).array())


def test_broken_and_pickled_npy_are_refused(tmp_path):
    path = tmp_path / "clip.npy"
    np.save(path, texture())
    whole = path.read_bytes()
    np.save(path, np.empty((2, 8, 8), object))
    for content in (path.read_bytes(), whole[:-1], whole[:40], whole[:3], b"some text"):
        path.write_bytes(content)
        with pytest.raises(InputError, match=r"clip\.npy: is not a whole"):
            read(path)


def test_images_in_natural_order_among_other_files(tmp_path):
    frames = texture(12)
    save_images(tmp_path, frames)
    (tmp_path / "frame_3.png").rename(tmp_path / "FRAME_03.PNG")
    (tmp_path / "._frame_1.png").write_text("resource fork")
    (tmp_path / "labels.txt").write_text("notes")
    (tmp_path / "old.png").mkdir()
    np.testing.assert_array_equal(own(tmp_path), frames)


@pytest.mark.parametrize(
    ("suffix", "convert"),
    [
        (".png", lambda frame: frame.astype(np.uint16) * 257),
        (".pgm", lambda frame: frame.astype(np.uint16) * 257),
        (".tif", lambda frame: (frame.astype(np.uint16) * 257).astype(">u2")),
        (".tif", lambda frame: frame.astype(np.float32)),
        (".png", lambda frame: np.dstack([frame, 255 - frame])),
        (".png", lambda frame: np.dstack([frame] * 4)),
        (".bmp", lambda frame: np.dstack([frame] * 3)),
        (".gif", lambda frame: np.dstack([frame] * 3)),  # a palette
    ],
)
def test_kinds_of_image_give_the_same_frames(tmp_path, suffix, convert):
    frames = texture(3)
    save_images(tmp_path, map(convert, frames), suffix)
    np.testing.assert_array_equal(read(tmp_path, size=(20, 17)).array(), read(frames, size=(20, 17)).array())


@pytest.mark.parametrize("suffix", [".png", ".tif"])
def test_exif_orientation(tmp_path, suffix):
    frames, exif = texture(3), Image.Exif()
    exif[0x0112] = 6  # turn clockwise to display
    save_images(tmp_path, np.rot90(frames, 1, (1, 2)), suffix, exif=exif)
    np.testing.assert_array_equal(own(tmp_path), frames)


@pytest.mark.filterwarnings("ignore::UserWarning")
def test_tiff_stack(tmp_path):
    frames, path = texture(5), tmp_path / "stack.tif"
    first, *rest = map(Image.fromarray, frames)
    first.save(path, save_all=True, append_images=rest)
    np.testing.assert_array_equal(own(path), frames)
    whole = path.read_bytes()
    for length in range(100, len(whole) - 100, 397):
        path.write_bytes(whole[:length])
        with pytest.raises(InputError, match=r"stack\.tif"):
            own(path)


@pytest.mark.parametrize("suffix", [".png", ".jpg", ".pgm", ".bmp", ".tif", ".webp"])
def test_a_truncated_image_is_named(tmp_path, suffix):
    path = save_images(tmp_path, texture(4), suffix) / f"frame_2{suffix}"
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(InputError, match=f"frame_2{suffix}: cannot be read as a whole image"):
        own(tmp_path)


def test_folders_that_are_not_clips(tmp_path):
    with pytest.raises(InputError, match="no images"):
        read(tmp_path)
    with pytest.raises(InputError, match="only one frame"):
        read(save_images(tmp_path, texture(1)))
    with pytest.raises(InputError, match=r"frame_1\.png: 9×8 pixels, but the first image has 8×8"):
        own(save_images(tmp_path, [np.zeros((8, 8), np.uint8), np.zeros((8, 9), np.uint8)]))


def test_importing_loads_no_heavy_library():
    code = "import sys, lobula.stimuli; print(*{'av', 'numba', 'PIL', 'skvideo'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == []
