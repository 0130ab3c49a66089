import numpy as np
import pytest
from lobula.stimuli import InputError, render_set, write_video
from lobula.stimuli.render import Body, Pose, Scene, render, rotations, sample
from lobula.stimuli.wild import KINDS, shoot
from lobula.stimuli.wild.camera import clear_case
from lobula.stimuli.wild.paints import Dice
from lobula.stimuli.wild.rooms import encounter
from lobula.stimuli.wild.traffic import drive


def scenes(recipe, collides, count=12):
    dice = Dice(np.random.PCG64(5))
    return [next(filter(None, (recipe(dice, 2.0, collides) for _ in range(999)))) for _ in range(count)]


def distances(scene, times):
    """From the camera to the surface of the last body's box, along the ground."""
    body = scene.bodies[-1]
    camera, pose = sample(scene.camera, times), sample(body.path, times)
    local = np.einsum("tji,tj->ti", rotations(pose[:, 3:]), camera[:, :3] - pose[:, :3])
    return np.hypot(*(abs(local) - np.broadcast_to(body.size, 3) / 2).clip(0).T[::2])


def test_labelled_crashes_reach_the_bonnet_and_the_rest_stay_clear():
    for scene in scenes(drive, True):
        before, at = distances(scene, scene.contact_time - np.array([0.25, 0]))
        assert at < 3 and at < before  # a scooter's wheel is 0.7 m from its rider
    for scene in scenes(drive, False):
        assert scene.contact_time is None
        assert distances(scene, np.arange(0, 4, 0.01)).min() > 0.45


def test_things_that_hit_touch_the_lens():
    for scene in scenes(encounter, True):
        camera, thing = (
            sample(p, np.array([scene.contact_time])) for p in (scene.camera, scene.bodies[-1].path)
        )
        assert np.hypot(*(thing - camera)[0, :3:2]) < 1.35


def test_a_threat_that_does_not_show_is_no_case():
    def ball(paint, size):
        return Scene([Body("ball", size, Pose(z=2), paint)], 1.0, contact_time=1.0, sky=100)

    assert clear_case(ball(30, 1), 1)
    assert not clear_case(ball(105, 1), 1)
    assert not clear_case(ball(30, 0.1), 1)


def test_a_wide_field_is_squeezed_into_the_picture():
    square = Body("box", (1, 1, 1e-6), Pose(z=2), 255)
    (frame,) = render(Scene([square], 0.04, fov=90, aspect=2.0, sky=0, noise=0)) / 255
    assert (frame[40].sum(), frame[:, 50].sum()) == pytest.approx((25, 40), abs=0.1)


@pytest.mark.parametrize(("paint", "grey"), [(100, 100 * (0.1 + 0.2)), (355, 255 * 0.3 + 100)])
def test_at_night_only_lamps_and_what_is_near_are_bright(paint, grey):
    plate = Body("box", (9, 9, 1e-6), Pose(z=4), paint)
    assert abs(render(Scene([plate], 0.04, ambient=0.1, beam=2, noise=0)) - grey).max() <= 0.51


def test_a_clip_depends_on_its_stream_seed_and_number_alone():
    same = [shoot("a", 1, 2, 1.0).frames for _ in range(2)]
    assert same[0].shape == (25, 80, 100) and np.array_equal(*same)
    for other in ("b", 1, 2), ("a", 2, 2), ("a", 1, 3):
        assert not np.array_equal(shoot(*other, 1.0).frames, same[0])


def test_things_are_drawn_over_a_users_video(tmp_path, monkeypatch):
    for kind in KINDS:
        monkeypatch.setitem(KINDS, kind, kind == "backdrop")
    for name, grey in ("dark", 20), ("bright", 230):
        write_video(tmp_path / f"{name}.mkv", np.full((5, 48, 64), grey, np.uint8), 25, lossless=True)
    dark, bright = (render_set("wild", 0, 2, [tmp_path / f"{name}.mkv"]) for name in ("dark", "bright"))
    assert all(np.median(a.source) * 2 < np.median(b.source) for a, b in zip(dark, bright, strict=True))


@pytest.mark.parametrize(("name", "clips"), [("wild", 0), ("wild", 10**6), ("lab", 5)])
def test_impossible_numbers_of_clips_are_refused(name, clips):
    with pytest.raises(InputError, match=name):
        render_set(name, 0, clips)


@pytest.mark.slow
def test_every_kind_comes_up_and_collisions_end_their_clips():
    clips = render_set("wild", 9, 300)
    assert {clip.name.split("-")[1] for clip in clips} == set(KINDS)
    assert 0.25 < np.mean([clip.is_collision for clip in clips]) < 0.5
    assert all(2.9 <= clip.contact_time <= 3.2 for clip in clips if clip.is_collision)
