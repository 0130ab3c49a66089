"""Pictures and events one at a time, and pipes and cameras."""

import json
import os
import pty
import signal
import subprocess
import sys
import threading
from fractions import Fraction

import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from lobula.experiments import Agent, InputError, Stream, live, run, run_live
from lobula.experiments.live import LiveResult
from lobula.experiments.run import Alarm
from lobula.experiments.stream import Reading
from lobula.stimuli import feed, to_events, write_video
from lobula.stimuli.feed import Feed, Pace
from recordings import record, texture

FRAMES = texture(14, 24, 32)
AGENTS = st.sampled_from([("paper", "fast"), ("fly", "rate")])


def same(a, b):
    np.testing.assert_equal(*([r.alarms, r.traces, r.spikes, r.sides] for r in (a, b)))


def readings(stream, *columns):
    parts = []
    for arguments in zip(*columns, strict=True):
        stream.see(*arguments)
        parts.append(stream.reading)
    stream.end()
    return Reading.joined([part for part in (*parts, stream.reading) if part])


@given(AGENTS, st.sampled_from([12.5, 25, 30000 / 1001, 30, 60]), st.sampled_from([None, 0, 1234.5]))
def test_pictures_one_by_one_equal_their_clip(agent, fps, start):
    times = [None if start is None else start + n / fps for n in range(len(FRAMES))]
    with Stream(*agent, fps=fps if start is None else None) as stream:
        same(readings(stream, FRAMES, times), run(FRAMES, *agent, fps=fps))


def test_uneven_pictures_give_the_even_change_of_their_scene():
    milliseconds = [0, 15, 70, 85, 160, 230, 240]
    with Stream("paper", "rate") as stream:
        pictures = [np.full((4, 4), ms, np.uint8) for ms in milliseconds]
        reading = readings(stream, pictures, np.divide(milliseconds, 1000))
    assert reading.traces["ffi"][2:] == pytest.approx([40] * 5)


@given(AGENTS, st.lists(st.floats(0, 1), max_size=12))
def test_packets_cut_anywhere_equal_their_recording(agent, cuts):
    events = np.concatenate(list(to_events(FRAMES, 30)))
    packets = np.split(events, sorted(int(cut * len(events)) for cut in cuts))
    with Stream(*agent, sensor=(32, 24)) as stream:
        same(readings(stream, packets), run(events, *agent, sensor=(32, 24)))


@pytest.mark.parametrize("backend", ["rate", "fast"])
def test_the_default_agent_sees_its_clips_alarms_and_sides(approach_scene, backend):
    pictures = approach_scene.source[20:]
    whole, behind = run(pictures, backend=backend), backend != "rate"
    with Stream(backend=backend) as stream:
        seen = [(stream.see(picture), stream.side) for picture in pictures] + [(stream.end(), stream.side)]
        same(readings(stream, pictures), whole)
    assert whole.alarm.any()
    expected = [
        (alarm, side if alarm else None) for alarm, side in zip(whole.alarm, whole.sides, strict=True)
    ]
    assert seen[behind : behind + len(pictures)] == expected


def test_the_alarm_stands_between_frames_and_a_new_clip_starts_afresh():
    always = Agent.load("paper").with_genes(switch=3.0, dsn_threshold=-5.0)  # from frame 4 on
    with Stream(always, "rate", fps=50) as stream:
        for _ in range(2):
            assert [stream.see(picture) for picture in FRAMES] == [False] * 8 + [True] * 6
            assert stream.end()


@pytest.mark.parametrize(
    ("time", "message"),
    [(5, "comes 0 s after"), (38, "in seconds"), (np.nan, "is nan"), (None, "with every picture")],
)
def test_a_wrong_time_is_refused_and_does_no_harm(time, message):
    with Stream("paper", "rate") as stream:
        stream.see(FRAMES[0], 5)
        with pytest.raises(InputError, match=message):
            stream.see(FRAMES[1], time)
        stream.see(FRAMES[1], 5.04)
        assert len(stream.reading.alarm) == 1


def test_events_and_pictures_are_not_mistaken_for_each_other():
    packet = next(to_events(FRAMES, 25))
    with pytest.raises(InputError, match="sensor="):
        Stream("paper", "rate").see(packet)
    stream = Stream("paper", "rate", sensor=(32, 24))
    with pytest.raises(InputError, match="fields t, x, y and p"):
        stream.see(FRAMES[0])
    with pytest.raises(InputError, match="integer microseconds"):
        stream.see(packet.astype([(name, float) for name in "txyp"]))


@pytest.fixture
def pipe(tmp_path):
    """A named pipe, into which a thread writes these pieces."""

    def make(pieces):
        def write():
            with path.open("wb", buffering=0) as file:
                for piece in pieces:
                    file.write(piece)

        os.mkfifo(path := tmp_path / "a pipe")
        threading.Thread(target=write, daemon=True).start()
        return path

    return make


def y4m(frames):
    yield b"YUV4MPEG2 W%d H%d F25:1 Cmono\n" % frames.shape[:0:-1]
    yield from (b"FRAME\n" + frame.tobytes() for frame in frames)


@pytest.mark.parametrize(
    ("name", "fps", "codec"),
    [
        ("a.mkv", 30, "ffv1"),
        ("a.mkv", Fraction(60000, 1001), "ffv1"),
        ("a.ts", 25, "h264"),
        ("a.mp4", 30, "h264"),
    ],
)
def test_a_poured_file_loses_nothing_however_slow_the_back_end(
    tmp_path, pipe, monkeypatch, approach_scene, name, fps, codec
):
    monkeypatch.setattr(live, "MAX_LAG", 0)
    monkeypatch.setattr(feed, "WAITING_BYTES", 0)
    video = tmp_path / name
    if name == "a.ts":
        record(video, approach_scene.source, codec, "yuv420p")
    else:
        write_video(video, approach_scene.source, fps, lossless=codec == "ffv1")
    piped, whole = run_live(pipe([video.read_bytes()]), "paper"), run(video, "paper")
    same(piped.reading, whole)
    expected = whole.as_json() | {"dropped": 0, "damaged": 0, "interrupted": False}
    assert piped.as_json() | {"input": whole.name, "seconds": whole.seconds} == expected


def test_an_alarm_is_given_while_the_pipe_is_still_open(pipe, approach_scene):
    frame, heard = run(approach_scene.source, "paper").alarm_frame, threading.Event()

    def pieces():  # the circuit answers a frame during the next
        yield from y4m(approach_scene.source[: frame + 2])
        if heard.wait(60):
            yield b"FRAME\n" + approach_scene.source[0].tobytes()

    result = run_live(pipe(pieces()), "paper", on_alarm=lambda _: heard.set())
    assert result.alarms["lgmd"][0].frame == frame and result.frames == frame + 3


@pytest.mark.parametrize(("speed", "is_live"), [(1, True), (1.1, True), (3, False), (0.3, False)])
def test_a_pipe_is_live_if_it_keeps_time(speed, is_live):
    pace = Pace()
    for now in np.arange(0, 3, 0.04):
        pace.waited(100 + now, 20 + speed * now)  # after a burst of 20 s
    assert pace.live == is_live


def test_a_pipe_that_we_hold_back_is_not_live():
    pace = Pace()
    for now in np.arange(0, 3, 0.04):
        pace.waited(now, now)
        pace.held_back()
    assert not pace.live


@pytest.fixture
def camera(tmp_path, monkeypatch):
    """A terminal of our own stands for the device, and FFmpeg is given a file in its place."""
    ends, really_open = pty.openpty(), av.open

    def make(frames):
        write_video(video := tmp_path / "camera.mkv", frames, 25, lossless=True)
        monkeypatch.setattr(av, "open", lambda _, format, **__: format == "v4l2" and really_open(video))
        return os.ttyname(ends[1])

    yield make
    for end in ends:
        os.close(end)


def test_a_cameras_backlog_is_thinned_evenly_and_keeps_its_numbers(camera):
    with Feed(camera(np.arange(12, dtype=np.uint8).repeat(64).reshape(12, 8, 8)), (8, 8), 25) as frames:
        frames._thread.join()
        assert [(number, frame[0, 0]) for number, frame in frames.take(32, 3)] == [(3, 3), (7, 7), (11, 11)]
        assert not frames.take(32, 3)


def test_a_camera_that_outruns_the_back_end_has_its_drops_counted(camera, monkeypatch):
    monkeypatch.setattr(live, "MAX_LAG", 0)
    monkeypatch.setattr(Feed, "__enter__", lambda self: (self._thread.start(), self._thread.join()))
    notices = []
    result = run_live(camera(FRAMES), "paper", "rate", on_notice=notices.append)
    assert (result.frames, result.dropped) == (14, 13) and "dropped 13 of 14" in notices[-1]
    assert "traces" not in result.as_json()


def test_alarms_keep_true_time_across_drops_and_readings():
    result = LiveResult("camera", Agent.load("paper"), "rate", {})

    def add(numbers, *flags):
        return result.add(numbers, Reading(np.array(flags, bool), {"lgmd": np.array(flags, bool)}, {}))

    assert add([0, 3], 0, 1) == [Alarm(3, 4, None)]
    assert add([6, 9, 12], 1, 0, 1) == [Alarm(12, 13, None)]
    assert add([13], 0) == [] and add([20], 1) == [Alarm(20, 21, None)]
    assert result.as_json()["alarms"] == {"lgmd": [[3, 7], [12, 13], [20, 21]]} and result.dropped == 14


def test_a_long_run_keeps_its_alarms_alone(pipe, monkeypatch):
    monkeypatch.setattr(live, "KEPT_FRAMES", 10)
    result = run_live(pipe(y4m(FRAMES)), "paper", "rate")
    assert result.frames == 14 and result.reading is None


def test_a_long_pause_is_dropped_and_not_made_up(tmp_path, pipe):
    write_video(video := tmp_path / "a.mkv", FRAMES[:3], 0.0125, lossless=True)
    result = run_live(pipe([video.read_bytes()]), "paper", "rate")
    assert (result.frames, result.dropped) == (4001, 3998)


@pytest.mark.parametrize("content", [b"", b"0.1 2 3 1\n" * 99, b"YUV4MPEG2 W8 H8 F25:1 Cmono\n"])
def test_a_pipe_without_video_is_refused(lobula, pipe, content):
    assert "Error: a pipe: " in lobula("run", pipe([content]).name, "--backend", "rate", code=2).err


def test_ctrl_c_ends_standard_input_with_the_result_so_far(approach_scene):
    script = (
        "import signal; signal.signal(signal.SIGINT, signal.default_int_handler);"
        "from lobula.experiments.cli import main; main()"
    )
    command = [sys.executable, "-c", script, "run", "-", "--agent", "paper", "--backend", "rate", "--json"]
    with subprocess.Popen(command, stdin=-1, stdout=-1, stderr=-1) as process:
        process.stdin.write(b"".join(y4m(approach_scene.source)))
        process.stdin.flush()
        alarm = next(line.decode() for line in process.stderr if line.startswith(b"alarm"))
        process.send_signal(signal.SIGINT)
        summary = json.loads(process.stdout.read())
        assert process.wait() == 130 and b"Traceback" not in process.stderr.read()
    assert summary["interrupted"] and f"{summary['alarm_time']:.2f} s" in alarm
