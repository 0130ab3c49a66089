"""What the default agents must do. The full-size checks print the figures of docs/detector.md."""

from collections import defaultdict
from functools import cache

import numpy as np
import pytest
from lobula.experiments import Stream, run, score
from lobula.experiments.agreement import same_outcome
from lobula.stimuli import Labelled, read_set, render_scene, render_set, to_events
from lobula.stimuli.render import render
from lobula.stimuli.scenes import scenes_of
from lobula.stimuli.sets import load_frames
from lobula.stimuli.wild import shoot

SEEDS = range(100, 110)  # neither training nor tuning draws on these


def short(name, figure):
    """A target that is not met yet."""
    return pytest.param(name, marks=pytest.mark.xfail(reason=f"reaches {figure}", strict=True))


@cache
def held_out(name):
    if name == "wild":
        return render_set("wild", SEEDS[0], 500)
    return [clip for seed in SEEDS for clip in render_set(name, seed)]


def as_events(frames):
    return np.concatenate(list(to_events(frames, 25)))


def report(title, result):
    print(title, {key: value for key, value in result.as_json().items() if key != "clips"})
    return result


def test_it_warns_of_an_approach_and_of_nothing_else():
    names = "approach", "crossing", "turn", "recede", "bounce"
    assert score([render_scene(name, 7) for name in names]).balanced_accuracy == 1


def test_it_names_the_side_of_the_threat():
    scenes = scenes_of("lab", 7)
    sides = [run(render(scenes[name]), backend="rate").side for name in list(scenes)[-4:]]
    assert sides == ["right", "centre", "centre", "left"]


def test_events_of_an_approach_raise_the_videos_alarm():
    frames = render_scene("approach", 7).source
    video, events = run(frames), run(as_events(frames), sensor=(100, 80))
    assert video.alarm_frame and same_outcome(video.alarm_frame, events.alarm_frame)


def test_a_cut_a_flash_and_darkness_raise_no_alarm():
    first, second = (render_scene("turn", seed).source[:20] for seed in (1, 2))
    assert run(np.concatenate([first, second, 0 * first[:5], 0 * first[:2] + 255, first])).alarm_frame is None


@pytest.mark.slow
def test_real_footage(data):
    clips = read_set(data / "footage")
    spiking, quantised = (
        report(backend, score(clips, backend=backend)) for backend in ("fast", "fast-loihi")
    )
    for agent in "fly", "flow", "paper":
        report(agent, score(clips, agent, "fast" if agent == "paper" else "rate"))
    recordings = [Labelled(clip.name, as_events(load_frames(clip)), clip.contact_time) for clip in clips]
    report("as events", score(recordings, sensor=(100, 80)))
    print([(clip.path, clip.alarm_time) for clip in spiking.clips if not clip.correct])
    assert spiking.balanced_accuracy >= 0.85
    assert sum(a.correct and not b.correct for a, b in zip(spiking.clips, quantised.clips, strict=True)) <= 1


@pytest.mark.slow
@pytest.mark.parametrize("name", ["lab", "lab-test", "driving", "looms", short("wild", 0.90)])
def test_held_out_rendered_clips(name):
    result, kinds = report(name, score(held_out(name))), defaultdict(list)
    report("flow", score(held_out(name), "flow"))
    for clip in result.clips:
        kinds[clip.path.partition("-")[2], clip.contact_time is not None].append(clip.correct)
    print({kind: f"{sum(right)}/{len(right)}" for kind, right in kinds.items() if not all(right)})
    assert result.balanced_accuracy >= 0.95


@pytest.mark.slow
@pytest.mark.parametrize("name", ["lab", "lab-test", short("driving", 0.88), short("wild", 0.83)])
def test_events_give_the_videos_outcome(name):
    clips = held_out(name)[:200]
    recordings = [Labelled(clip.name, as_events(clip.source), clip.contact_time) for clip in clips]
    video, events = score(clips), report(f"{name} as events", score(recordings, sensor=(100, 80)))
    frames = (
        [None if c.alarm_time is None else round(25 * c.alarm_time) for c in s.clips] for s in (video, events)
    )
    print("the same outcome:", share := np.mean(list(map(same_outcome, *frames))))
    assert share >= 0.9


@pytest.mark.slow
def test_the_frame_rate_and_repeated_pictures_hardly_move_the_alarm():
    scenes = [s for name in ("lab", "driving") for seed in SEEDS[:5] for s in scenes_of(name, seed).values()]
    gaps = []
    for scene in (scene for scene in scenes if scene.contact_time):
        films = {fps: render(scene, fps=fps) for fps in (25, 30, 60)}
        # As a change of rate leaves them: 25 pictures a second shown at 30, and 15 at 30.
        repeated = films[25][np.arange(len(films[30])) * 5 // 6], films[30][::2].repeat(2, axis=0)
        shown = [*films.items(), *((30, frames) for frames in repeated)]
        times = [run(frames, fps=fps).alarm_time for fps, frames in shown]
        assert None not in times
        gaps.append(np.subtract(times[1:], times[0]))
    print(len(gaps), "collisions; the largest gaps:", np.abs(gaps).max(axis=0))
    assert np.abs(gaps).max() <= 0.12 + 1e-9


@pytest.mark.slow
def test_the_side_of_wild_threats():
    shots = [shot for n in range(300) if (shot := shoot("sides", 0, n, 1.6)).contact_time]
    named = defaultdict(list)
    with Stream() as stream:
        for shot in shots:
            reading = stream.feed(shot.frames, last=True)
            if reading.alarm.any() and not 0.15 < abs(shot.bearing) < 0.35:  # not at the border between two
                side = "centre" if abs(shot.bearing) <= 0.15 else "left" if shot.bearing < 0 else "right"
                named[side].append(reading.sides[reading.alarm.argmax()] == side)
    print({side: f"{sum(right)}/{len(right)}" for side, right in named.items()})
    assert np.mean([np.mean(right) for right in named.values()]) > 0.8
