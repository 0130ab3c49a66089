from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from lobula.experiments.scoring import Score
from lobula.snn.agent import Agent
from lobula.snn.rate import RateModel
from lobula.stimuli.driving import BONNET
from lobula.stimuli.errors import InputError
from lobula.stimuli.render import render
from lobula.stimuli.scenes import SCENES, scene, scenes_of
from lobula.stimuli.sets import render_scene, render_set

seeds = st.integers(0, 10**6)


def position(path, times):
    pose = path(np.asarray(times)) if callable(path) else path
    return np.stack(np.broadcast_arrays(*pose[:3], times)[:3], -1)


def gap(one, times):
    """From the lens to the surface of the ball, which is the last body."""
    return (
        np.linalg.norm(position(one.bodies[-1].path, times) - position(one.camera, times), axis=-1) - 0.0475
    )


def silhouette(one):
    alone = replace(one.bodies[-1], paint=255)
    return render(replace(one, bodies=[alone], sky=0, noise=0, shake=0, light=(0, 0, 0), exposure=1)) / 255


@pytest.mark.parametrize(
    ("name", "count", "collisions"),
    [
        ("lab", 14, [11, 12, 13, 14]),
        ("lab-test", 7, [1, 2]),
        ("driving", 10, [1, 2]),
        ("looms", 4, [1, 2, 3, 4]),
    ],
)
def test_sets_follow_the_captions(name, count, collisions):
    clips = render_set(name)
    assert len(clips) == count
    assert [number for number, clip in enumerate(clips, 1) if clip.is_collision] == collisions
    for clip in clips:
        assert (clip.source.shape, clip.source.dtype) == ((60, 80, 100), np.uint8)
        assert (np.ptp(clip.source, axis=0) > 30).sum() > 200, f"nothing moves in {clip.name}"
        assert not clip.is_collision or clip.contact_time <= 59 / 25


@given(seeds)
def test_lab_balls_touch_the_lens_at_the_contact_time_and_no_others_come_near(seed):
    for name, one in (scenes_of("lab", seed) | scenes_of("lab-test", seed)).items():
        if one.contact_time is not None:
            second_before, touching = gap(one, [one.contact_time - 1, one.contact_time])
            assert touching == pytest.approx(0, abs=1e-12)
            assert 0.395 < second_before < 0.5
        elif one.bodies[-1].shape == "ball":
            closest = gap(one, np.linspace(0, 2.4, 500)).min()
            assert 0.03 < closest < (0.075 if "near-miss" in name else 1)


@given(seeds)
def test_the_bumper_meets_the_car_at_the_contact_time(seed):
    for one in list(scenes_of("driving", seed).values())[:2]:
        car = next(body for body in one.bodies if body.size == (1.75, 0.65, 4.2))
        x, _, z = position(car.path, one.contact_time) - position(one.camera, one.contact_time)
        assert abs(x) < 0.5
        assert z - 2.1 == pytest.approx(BONNET)


@pytest.mark.parametrize("seed", range(3))
def test_crossings_take_19_and_20_frames_from_left_to_right(seed):
    lab = scenes_of("lab", seed)
    for name, frames in (("01-crossing-1", 19), ("02-crossing-2", 20)):
        showing = [frame for frame in silhouette(lab[name]) if frame.any()]
        assert len(showing) == frames
        assert showing[0][:, 0].any()
        assert showing[-1][:, -1].any()


@given(seeds)
def test_the_robot_turns_at_about_50_degrees_a_second_and_drives_at_32_mm(seed):
    for one, clockwise in zip(list(scenes_of("lab", seed).values())[2:6], (-1, -1, 1, 1), strict=True):
        yaw = one.camera(np.array(1.0)).yaw
        velocity = np.diff(position(one.camera, [1, 1.001]), axis=0)[0] / 0.001
        assert yaw == pytest.approx(50 * clockwise, abs=5)
        ahead = np.array([np.sin(np.radians(yaw)), 0, np.cos(np.radians(yaw))])
        assert velocity == pytest.approx(0.032 * ahead, abs=1e-4)


def test_a_bouncing_ball_falls_under_gravity_and_stays_above_the_floor():
    height = position(scene("bounce").bodies[-1].path, np.arange(2400) / 1000)[:, 1]
    assert height.min() == pytest.approx(0.0475, abs=1e-3)
    assert np.median(np.diff(height, 2)) * 1e6 == pytest.approx(-9.81)
    assert np.abs(np.diff(height)).max() < 0.003


def test_each_loom_keeps_one_edge_still():
    for name, one in scenes_of("looms").items():
        edges = []
        for frame in silhouette(one)[[0, 45]]:
            rows, columns = np.nonzero(frame)
            edges.append(
                {"top": rows.min(), "bottom": rows.max(), "left": columns.min(), "right": columns.max()}
            )
        assert [f"{edge}-edge-still" for edge in edges[0] if edges[0][edge] == edges[1][edge]] == [name[3:]]


def test_an_approach_grows_until_it_fills_the_view_and_a_recession_shrinks():
    growing, shrinking = (silhouette(scene(name)).mean(axis=(1, 2))[::-4] for name in ("approach", "recede"))
    assert growing[0] == 1
    assert (np.diff(growing[1:]) < 0).all()
    assert (np.diff(shrinking) > 0).all()


def test_a_still_scene_changes_only_by_noise():
    assert render_scene("still").source.std(axis=0).mean() == pytest.approx(1, abs=0.06)


@pytest.mark.parametrize("name", SCENES)
def test_a_seed_gives_one_clip_and_another_seed_another_room(name):
    first, again, other = (render_scene(name, seed, (50, 40), 10).source for seed in (3, 3, 4))
    assert first.shape == (24, 40, 50)
    assert (first == again).all()
    assert np.abs(first.astype(int) - other).mean() > 5


def test_no_two_clips_share_their_random_numbers():
    ones = [one for name in ("lab", "lab-test") for seed in (0, 1) for one in scenes_of(name, seed).values()]
    assert len({one.seed for one in ones}) == 42


def test_unknown_names_and_negative_seeds_are_refused():
    with pytest.raises(InputError, match=r"'labs'.*lab, lab-test"):
        render_set("labs")
    with pytest.raises(InputError, match=r"'loop'.*approach"):
        render_scene("loop")
    with pytest.raises(InputError, match="seed"):
        render_set("lab", -1)


@pytest.mark.slow
def test_the_papers_agent_behaves_here_much_as_in_the_paper():
    """Prints the table in docs/sets.md."""
    agent, right = Agent.load("paper"), Counter()
    for name in ("lab", "lab-test", "driving", "looms"):
        scores = []
        for seed in range(20):
            clips = render_set(name, seed)
            score = Score.of(clips, [RateModel(agent).run(clip.source)[1]["lgmd"] for clip in clips])
            right.update({f"{name}/{clip.path}": int(clip.correct) for clip in score.clips})
            scores.append(score.balanced_accuracy)
        print(f"{name}: mean {np.mean(scores):.3f}, seed 0 {scores[0]:.3f}")
    print(right)
    # Figure 9: right on every test scene but the near miss.
    assert right.pop("lab-test/07-near-miss") <= 2
    assert min(count for name, count in right.items() if name.startswith("lab-test")) >= 18
