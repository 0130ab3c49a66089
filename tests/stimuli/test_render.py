import doctest
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from lobula.stimuli import render as module
from lobula.stimuli.errors import InputError
from lobula.stimuli.render import Body, Pose, Scene, film, render
from lobula.stimuli.textures import mottled

FOCAL = 50 * 3**0.5  # 100 pixels over 60°


def cover(*bodies, size=(100, 80), **settings):
    """How much of each pixel white bodies cover, on black."""
    scene = Scene([replace(body, paint=255) for body in bodies], 0.04, sky=0, noise=0, **settings)
    return render(scene, size)[0] / 255


def plate(width, height, pose, **settings):
    return Body("box", (width, height, 1e-6), pose, **settings)


def centre(image):
    rows, columns = np.indices(image.shape) + 0.5
    return np.average(columns, weights=image), np.average(rows, weights=image)


def test_the_example_runs():
    assert doctest.testmod(module) == (0, 2)


@given(st.floats(0.2, 1.0), st.floats(40, 100), st.sampled_from([(100, 80), (160, 120), (91, 91)]))
def test_a_ball_covers_the_area_of_its_tangent_cone(distance, fov, size):
    focal = size[0] / 2 / np.tan(np.radians(fov / 2))
    radius = focal * np.tan(np.arcsin(0.05 / distance))
    image = cover(Body("ball", 0.1, Pose(z=distance)), size=size, fov=fov)
    assert image.shape == size[::-1]
    assert image.sum() == pytest.approx(np.pi * radius**2, rel=0.01, abs=1)


@given(st.floats(-0.3, 0.3), st.floats(-0.2, 0.2))
def test_x_is_right_and_y_is_up_to_a_fraction_of_a_pixel(x, y):
    image = cover(plate(0.2, 0.1, Pose(x, y, 1)))
    assert centre(image) == pytest.approx((50 + FOCAL * x, 40 - FOCAL * y), abs=0.04)


@pytest.mark.parametrize(
    ("camera", "expected"),
    [
        (Pose(x=0.2, yaw=10), (50 - FOCAL * np.tan(np.radians(10)), 40)),
        (Pose(x=0.2, pitch=10), (50, 40 - FOCAL * np.tan(np.radians(10)))),
        (Pose(roll=90), (50, 40 + FOCAL * 0.2)),
        (Pose(z=-1), (50 + FOCAL * 0.1, 40)),
    ],
)
def test_the_camera_moves_as_pose_says(camera, expected):
    assert centre(cover(plate(0.05, 0.05, Pose(0.2, 0, 1)), camera=camera)) == pytest.approx(
        expected, abs=0.06
    )


@given(st.floats(0, 0.1))
def test_a_wire_thinner_than_a_pixel_keeps_its_weight(x):
    assert cover(plate(0.25 / FOCAL, 5, Pose(x, 0, 1))).sum() == pytest.approx(0.25 * 80, abs=0.2)


@pytest.mark.parametrize("seed", range(4))
def test_turned_bodies_match_marching_along_each_ray(seed):
    rng = np.random.default_rng(seed)
    size, place = rng.uniform(0.2, 0.6, 3), rng.uniform((-0.2, -0.2, 1), (0.2, 0.2, 1.2))
    yaw = rng.uniform(0, np.pi)
    rows, columns = np.indices((80, 100)) + 0.5
    points = np.stack([columns - 50, 40 - rows, np.full_like(rows, FOCAL)], -1) / FOCAL
    x, y, z = np.moveaxis(points * np.linspace(0.5, 1.7, 200)[:, None, None, None] - place, -1, 0)
    local = np.stack([x * np.cos(yaw) - z * np.sin(yaw), y, x * np.sin(yaw) + z * np.cos(yaw)], -1) / size * 2
    for shape, order in (("box", np.inf), ("ball", 2)):
        inside = (np.linalg.norm(local, order, axis=-1) <= 1).any(axis=0)
        image = cover(Body(shape, tuple(size), Pose(*place, yaw=np.degrees(yaw))))
        assert inside.sum() > 100
        assert np.abs(image - inside).max() < 0.85
        assert image.sum() == pytest.approx(inside.sum(), rel=0.03)


def test_nearer_bodies_hide_farther_ones_and_none_shows_from_behind():
    bodies = [
        plate(9, 9, Pose(z=2), paint=90),
        Body("ball", 0.2, Pose(z=1), 30),
        Body("ball", 1, Pose(z=-1), 0),
    ]
    for order in (bodies, bodies[::-1]):
        frame = render(Scene(order, 0.04, noise=0))[0]
        assert (frame[40, 50], frame[0, 0]) == (30, 90)


def test_a_floor_that_runs_behind_the_camera_reaches_the_horizon():
    image = cover(Body("box", (1e5, 1, 1e5), Pose(y=-1.5)))
    assert (image[:40] == 0).all()
    assert (image[40:] == 1).all()


@pytest.mark.parametrize(("light", "grey"), [((0, 0, -0.5), 200), ((0.5, 0, 0), 150), ((0, 0, 0.5), 100)])
def test_faces_darken_as_they_turn_from_the_light(light, grey):
    assert (render(Scene([plate(9, 9, Pose(z=1), paint=200)], 0.04, light=light, noise=0)) == grey).all()


def test_a_texture_moves_with_its_body():
    paint = mottled(np.random.default_rng(0), 128, 30)
    wall = plate(9, 9, lambda t: Pose(x=t * 25 * 3 / FOCAL, z=1), paint=paint, tile=2)
    first, second = render(Scene([wall], 0.08, noise=0)).astype(int)
    assert first.std() > 15
    assert np.abs(second[:, 3:] - first[:, :-3]).max() <= 1


def test_a_texture_too_fine_to_see_turns_grey_and_does_not_flicker():
    wall = plate(99, 99, lambda t: Pose(x=t, z=10), paint=np.array([[0, 200], [200, 0]]), tile=0.03)
    assert (render(Scene([wall], 0.2, noise=0)) == 100).all()


def test_noise_has_the_stated_size_and_follows_the_seed():
    scene = Scene([], 1.0, sky=100, exposure=1.2, noise=2)
    frames = render(scene)
    assert frames.mean() == pytest.approx(120, abs=0.05)
    assert frames.std(axis=0, ddof=1).mean() == pytest.approx(2, rel=0.03)
    assert (frames == render(scene)).all()
    assert (frames != render(replace(scene, seed=1))).any()


def test_shake_has_the_stated_size():
    frames = render(Scene([plate(0.1, 0.1, Pose(z=1), paint=255)], 20.0, sky=0, noise=0, shake=1.0))
    assert np.std([centre(frame) for frame in frames], axis=0) == pytest.approx(np.radians(FOCAL), rel=0.2)


def test_every_frame_rate_films_the_same_scene():
    scene = Scene([Body("ball", 0.1, lambda t: Pose(z=1.3 - t), 20)], 1.2, noise=0, shake=0.5)
    assert [len(render(scene, fps=fps)) for fps in (25, 30, 29.97)] == [30, 36, 36]
    assert len(list(film(scene, fps=250))) > 1
    assert (render(scene, fps=250)[::10] == render(scene)).all()


@pytest.mark.parametrize(
    ("attempt", "cause"),
    [
        (lambda: render(Scene([], 1), size=(0, 80)), "0×80"),
        (lambda: render(Scene([], 1), fps=0), "frame rate"),
        (lambda: render(Scene([], 0)), "lasts 0"),
        (lambda: render(Scene([], 1, fov=180)), "field of view"),
        (lambda: render(Scene([], 1000), size=(4000, 4000)), "400 GB"),
        (lambda: Body("cone", 1, Pose()), "cone"),
        (lambda: Body("box", (1, 1, 0), Pose()), "positive"),
        (lambda: render(Scene([Body("box", 1, Pose(z=np.nan))], 1)), "not finite"),
        (lambda: render(Scene([Body("box", 1, Pose(), np.ones((3, 3)))], 1)), "power of two"),
    ],
)
def test_impossible_scenes_are_refused(attempt, cause):
    with pytest.raises(InputError, match=cause):
        attempt()
