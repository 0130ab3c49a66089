"""Video files: containers, tags, timestamps, damage, and writing."""

import os
import subprocess
import sys
from fractions import Fraction

import av
import numpy as np
import pytest
from lobula.stimuli import InputError, read, sample_footage, write_video
from PIL import Image
from recordings import record, texture

H264 = "h264", "yuv420p"


def own(source):
    return read(source, size=None, fps=None).array()


def remux(source, target, shift=0, skip=0):
    """Copy the packets after the first `skip`, `shift` frames earlier."""
    with av.open(source) as old, av.open(target, "w") as new:
        stream = new.add_stream_from_template(old.streams.video[0])
        for packet in [p for p in old.demux(video=0) if p.size][skip:]:
            packet.pts -= shift * packet.duration
            packet.dts = None if packet.dts is None else packet.dts - shift * packet.duration
            packet.stream = stream
            new.mux(packet)
    return target


@pytest.mark.parametrize("rate", [25, 30, Fraction(30000, 1001), Fraction(60000, 1001), Fraction(25, 2), 240])
def test_lossless_copies_give_the_same_frames(tmp_path, rate):
    frames = texture(130, 18, 24, (3,))
    expected = read(frames, size=(10, 7), source_fps=round(float(rate), 2)).array()
    copies = [
        record(tmp_path / name, frames, "ffv1", "bgr0", rate=rate) for name in ("a.mkv", "a.avi", "a.nut")
    ]
    copies += [record(tmp_path / "a.mov", frames, "png", "rgb24", rate=rate)]
    copies += [record(tmp_path / "raw.avi", frames, "rawvideo", "bgr24", rate=rate)]
    copies += [
        record(tmp_path / name, frames, "libx264rgb", "rgb24", rate=rate, setup=exact)
        for name in ("a.ts", "a.mp4")
    ]
    copies += [remux(copies[0], tmp_path / "from-milliseconds.mp4")]
    for path in copies:
        np.testing.assert_array_equal(read(path, size=(10, 7)).array(), expected, path.name)


def exact(stream):
    stream.codec_context.options = {"qp": "0"}


def test_timestamps_outrank_a_wrong_declared_rate(tmp_path):
    frames = texture()
    path = record(tmp_path / "a.mkv", frames, rate=24, stamps=[round(n * 1000 / 30) for n in range(40)])
    np.testing.assert_array_equal(read(path).array(), read(frames, source_fps=30).array())


@pytest.mark.parametrize("name", ["a.avi", "a.h264", "a.ts", "a.flv"])
def test_reordered_frames_keep_their_times(tmp_path, name):
    reference = own(record(tmp_path / "a.mp4", texture(), *H264))
    np.testing.assert_array_equal(own(record(tmp_path / name, texture(), *H264)), reference)


@pytest.mark.parametrize("turns", range(4))
@pytest.mark.parametrize("mirrored", [False, True])
def test_rotation_and_mirroring(tmp_path, turns, mirrored):
    frames = texture(3)
    stored = np.rot90(frames[:, :, ::-1] if mirrored else frames, -turns, (1, 2)).copy()

    def tag(stream):
        stream.set_display_rotation(90 * turns, hflip=mirrored)  # anticlockwise, then mirrored

    clip = read(record(tmp_path / "a.mov", stored, "png", setup=tag), size=(23, 17))
    assert clip.source_size == (64, 48)
    np.testing.assert_array_equal(clip.array(), read(frames, size=(23, 17)).array())


def test_pixel_aspect_applies_before_rotation(tmp_path):
    def tag(stream):
        stream.codec_context.sample_aspect_ratio = Fraction(2)
        stream.set_display_rotation(90)

    assert own(record(tmp_path / "a.mp4", texture(3), *H264, setup=tag)).shape == (3, 128, 48)


def test_variable_rate_follows_the_timestamps(tmp_path):
    stamps = np.array([0, 12, 52, 60, 200, 232, 400])
    frames = (stamps[:, None, None] // 2 * np.ones((8, 8))).astype(np.uint8)
    clip = read(record(tmp_path / "a.mkv", frames, stamps=(stamps + 5000).tolist()))
    np.testing.assert_allclose(clip.array()[:, 0, 0], np.arange(0, 201, 20), atol=1e-4)


def test_dropped_frames_are_interpolated(tmp_path):
    frames = (np.array([0, 10, 40, 50])[:, None, None] * np.ones((8, 8))).astype(np.uint8)
    with av.open(tmp_path / "a.avi", "w") as container:
        stream = container.add_stream("ffv1", 25, width=8, height=8, pix_fmt="gray")
        for picture in frames:
            frame = av.VideoFrame.from_ndarray(picture, "gray")
            frame.pts = picture[0, 0] // 10
            container.mux(stream.encode(frame))
    np.testing.assert_allclose(read(tmp_path / "a.avi").array()[:, 0, 0], range(0, 60, 10), atol=1e-4)


@pytest.mark.parametrize(
    ("name", "codec", "pixels"),
    [
        ("a.mkv", "ffv1", "yuv420p"),
        ("a.mkv", "ffv1", "yuv444p10le"),
        ("a.mkv", "ffv1", "yuva420p"),
        ("a.mkv", "ffv1", "gray16le"),
        ("a.mkv", "ffv1", "gbrp12le"),
        ("a.mov", "png", "gray16be"),
        ("a.mov", "png", "ya8"),
        ("a.avi", "mjpeg", "yuvj420p"),
        ("a.avi", "rawvideo", "yuyv422"),
    ],
)
def test_bit_depth_and_range(tmp_path, name, codec, pixels):
    frames = (np.array([0, 60, 255])[:, None, None] * np.ones((16, 18))).astype(np.uint8)
    np.testing.assert_allclose(own(record(tmp_path / name, frames, codec, pixels)), frames, atol=1.01)


@pytest.mark.parametrize(("tag", "expected"), [(1, [0, 0, 85, 255]), (2, [5, 16, 89, 235])])
def test_the_range_tag_decides_black_and_white(tmp_path, tag, expected):
    planes = (np.array([5, 16, 89, 235])[:, None, None] * np.ones((24, 16))).astype(np.uint8)
    frames = [av.VideoFrame.from_ndarray(plane, "yuv420p") for plane in planes]
    with av.open(tmp_path / "a.mkv", "w") as container:
        stream = container.add_stream("ffv1", 25, width=16, height=16, pix_fmt="yuv420p")
        stream.codec_context.color_range = tag
        for frame in [*frames, None]:
            container.mux(stream.encode(frame))
    assert own(tmp_path / "a.mkv")[:, 0, 0].tolist() == expected


CONTAINERS = [
    ("a.mp4", *H264, {"movflags": "faststart"}),
    ("index-last.mp4", *H264, {}),
    ("fragments.mp4", *H264, {"movflags": "frag_keyframe+empty_moov"}),
    ("a.mkv", "ffv1", "gray", {}),
    ("live.mkv", *H264, {"live": "1"}),
    ("a.avi", "mjpeg", "yuvj420p", {}),
    ("a.ts", *H264, {}),
    ("a.m2ts", *H264, {}),
    ("a.gif", "gif", "gray", {}),
    ("a.flv", "flv", "yuv420p", {}),
    ("a.wmv", "wmv2", "yuv420p", {}),
    ("a.ogv", "libvpx", "yuv420p", {}),
    ("a.nut", "ffv1", "gray", {}),
    ("a.y4m", "rawvideo", "yuv420p", {}),
    ("a.mjpeg", "mjpeg", "yuvj420p", {}),
]


@pytest.mark.parametrize(("name", "codec", "pixels", "muxer"), CONTAINERS)
def test_a_file_cut_short_is_refused(tmp_path, name, codec, pixels, muxer):
    path = record(tmp_path / name, texture(), codec, pixels, **muxer)
    assert len(own(path)) == 40
    whole = path.read_bytes()
    for share in (0.01, 0.3, 0.52, 0.77, 0.9):
        path.write_bytes(whole[: int(share * len(whole)) | 1])
        with pytest.raises(InputError, match=name):
            own(path)


@pytest.mark.parametrize(("name", "codec", "pixels", "muxer"), CONTAINERS[:6])
def test_a_cut_between_two_frames_is_refused(tmp_path, name, codec, pixels, muxer):
    path = record(tmp_path / name, texture(), codec, pixels, **muxer)
    with av.open(path) as container:
        position = [packet.pos for packet in container.demux()][20]
    os.truncate(path, position)
    with pytest.raises(InputError, match="cut short"):
        read(path)


@pytest.mark.parametrize(("name", "codec", "pixels", "muxer"), CONTAINERS[:9])
def test_a_hole_in_the_middle_is_refused(tmp_path, name, codec, pixels, muxer):
    path = record(tmp_path / name, texture(), codec, pixels, **muxer)
    content = bytearray(path.read_bytes())
    tenth = len(content) // 10
    content[5 * tenth : 6 * tenth] = bytes(tenth)
    path.write_bytes(content)
    with pytest.raises(InputError, match=r"damaged|cut short"):
        own(path)


@pytest.mark.parametrize(
    ("codec", "options"),
    [
        ("h264", {}),
        ("h264", {"coder": "cavlc"}),
        ("libx265", {"x265-params": "log-level=none"}),
        ("mpeg2video", {}),
    ],
)
def test_a_transport_stream_cut_between_packets_inside_a_frame(tmp_path, monkeypatch, codec, options):
    def setup(stream):
        stream.codec_context.options = options

    noise = np.random.default_rng(0).integers(0, 256, (8, 64, 96), np.uint8)
    path = record(tmp_path / "a.ts", noise, codec, "yuv420p", setup=setup)
    with monkeypatch.context() as patch:  # as when a whole file's last frame happens to fill its packet
        patch.setattr("lobula.stimuli.decode.ends_unpadded", lambda *_: True)
        assert len(own(path)) == 8
    with av.open(path) as container:
        starts = [packet.pos for packet in container.demux() if packet.size]
    for start in starts[:2:-1]:
        os.truncate(path, start + 2 * 188)
        with pytest.raises(InputError, match="cut short"):
            own(path)


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.ts"])
def test_longer_audio_is_no_sign_of_damage(tmp_path, name):
    assert len(own(record(tmp_path / name, texture(), *H264, audio=6))) == 40


def test_an_edit_list_hides_the_frames_it_trims(tmp_path):
    path = record(tmp_path / "a.mp4", texture(), *H264)
    np.testing.assert_array_equal(own(remux(path, tmp_path / "start.mp4", shift=7)), own(path)[7:])
    content = bytearray(path.read_bytes())
    duration = content.index(b"elst") + 12
    content[duration : duration + 4] = (int.from_bytes(content[duration : duration + 4]) // 2).to_bytes(4)
    (tmp_path / "end.mp4").write_bytes(content)
    np.testing.assert_array_equal(own(tmp_path / "end.mp4"), own(path)[:20])


@pytest.mark.parametrize("count", [0, 10, 90])
def test_a_wrong_frame_count_is_no_sign_of_damage(tmp_path, count):
    path = record(tmp_path / "a.avi", texture())
    content = bytearray(path.read_bytes())
    for position in (content.index(b"avih") + 24, content.index(b"strh") + 40):
        content[position : position + 4] = count.to_bytes(4, "little")
    path.write_bytes(content)
    np.testing.assert_array_equal(own(path), texture())


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv", "a.avi"])
def test_a_cameras_trailer_is_no_sign_of_damage(tmp_path, name):
    path = record(tmp_path / name, texture(), *H264)
    path.write_bytes(path.read_bytes() + b"GPS 51.5N 0.1W " * 9)
    assert len(own(path)) == 40


def test_a_broadcast_joined_between_key_frames_starts_at_the_next(tmp_path):
    def keys(stream):
        stream.codec_context.options = {"g": "10", "bf": "0", "sc_threshold": "0"}

    path = record(tmp_path / "a.ts", texture(), *H264, setup=keys)
    np.testing.assert_array_equal(own(remux(path, tmp_path / "late.ts", skip=3)), own(path)[10:])


def test_joined_recordings_play_one_after_the_other(tmp_path):
    path = record(tmp_path / "a.ts", texture(), *H264)
    once = own(path)
    path.write_bytes(path.read_bytes() * 2)
    np.testing.assert_array_equal(own(path), np.concatenate([once, once]))


@pytest.mark.parametrize(
    ("name", "make", "cause"),
    [
        ("a.mp4", lambda path: None, "no such file"),
        ("a.mp4", lambda path: path.touch(), "is empty"),
        ("a.mp4", lambda path: path.write_text("<html>Not found</html>"), "not a video"),
        ("a.nfo", lambda path: path.write_text("Some notes.\n" * 999), "not a video"),
        ("a.mp4", lambda path: record(path, [], audio=1), "only audio"),
        ("a.mkv", lambda path: record(path, texture(1)), "only one frame"),
        ("a.png", lambda path: Image.new("L", (8, 8)).save(path), "only one frame"),
        ("a.jpg", lambda path: Image.new("L", (8, 8)).save(path), "only one frame"),
        ("a.aedat4", lambda path: path.write_text("#!AER-DAT4.0"), "event recording|needs faery"),
        ("a.mkv", lambda path: record(path, np.zeros((2, 8, 8200), np.uint8)), "each side"),
        ("a.mkv", lambda path: record(path, texture(3), stamps=[0, 40, 10**8]), "hours|frame rate"),
        ("a.mp4", os.mkfifo, "pipe"),
    ],
)
def test_refusals_name_the_file_and_the_cause(tmp_path, name, make, cause):
    make(tmp_path / name)
    with pytest.raises(InputError, match=f"{name}: .*({cause})"):
        read(tmp_path / name)


@pytest.mark.parametrize("name", ["concat:a.mkv", "12:30 café %03d.mkv", "-a?.mkv"])
def test_a_name_is_only_a_name(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    write_video(name, texture(3), 25, lossless=True)
    assert [path.name for path in tmp_path.iterdir()] == [name]
    np.testing.assert_array_equal(own(name), texture(3))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("list.m3u8", "#EXTM3U\n#EXT-X-TARGETDURATION:2\n#EXTINF:2,\na.ts\n#EXT-X-ENDLIST\n"),
        ("list.mp4", "ffconcat version 1.0\nfile a.ts\n"),
    ],
)
def test_playlists_are_not_followed(tmp_path, name, text):
    record(tmp_path / "a.ts", texture(), *H264)
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match="not a video"):
        read(tmp_path / name)


@pytest.mark.parametrize("channels", [(), (3,)])
def test_lossless_writing_keeps_every_bit(tmp_path, channels):
    frames = texture(5, 15, 21, channels)
    write_video(tmp_path / "a.mkv", iter(frames), 29.97, lossless=True)
    with av.open(tmp_path / "a.mkv") as container:
        decoded = [f.to_ndarray(format="rgb24" if channels else "gray") for f in container.decode(video=0)]
    np.testing.assert_array_equal(decoded, frames)
    assert read(tmp_path / "a.mkv", fps=None).fps == 30000 / 1001


@pytest.mark.parametrize("colour", [(20,), (240,), (200, 30, 90)])
def test_mp4_suits_players_and_keeps_its_colours(tmp_path, colour):
    frames = np.full((5, 15, 21, len(colour)), colour, np.uint8).squeeze()
    write_video(tmp_path / "a.mp4", frames, 30, lossless=False)
    with av.open(tmp_path / "a.mp4") as container:
        stream = container.streams.video[0]
        assert (stream.codec.name, stream.pix_fmt, stream.average_rate) == (*H264, 30)
        decoded = np.stack([frame.to_ndarray(format="rgb24") for frame in container.decode(stream)])
    np.testing.assert_allclose(decoded, np.full((5, 16, 22, 3), colour), atol=3)


def test_a_failed_write_leaves_the_earlier_file(tmp_path):
    path = tmp_path / "a.mp4"
    path.write_text("earlier")
    with pytest.raises(InputError, match="frame 40 is float64"):
        write_video(path, [*texture(), np.zeros((48, 64))], 25, lossless=False)
    assert (list(tmp_path.iterdir()), path.read_text()) == ([path], "earlier")


def test_sample_footage_matches_ffmpegs_own_grey():
    with av.open(sample_footage()) as container:
        frames = [f.to_ndarray(format="gray") for f in container.decode(video=0)]
    expected = np.reshape(frames, (250, 34, 8, 80, 8)).mean((2, 4))
    np.testing.assert_allclose(read(sample_footage(), size=(80, 34)).array(), expected, atol=0.6)


@pytest.mark.parametrize(
    ("name", "size", "frames"),
    [
        ("FULL-RANGE.AVI", (320, 240), 67),
        ("ten-bit.mp4", (200, 200), 25),
        ("uneven-delays.gif", (200, 150), 21),
        ("unpadded-frames", (324, 244), 32),
        ("variable-rate.mp4", (3026, 1386), 179),
        ("wide-pixels.mp4", (1280, 360), 125),
    ],
)
def test_real_formats(data, name, size, frames):
    clip = read(data / "formats" / name)
    assert (clip.source_size, len(clip.array())) == (size, frames)


@pytest.mark.slow
def test_all_real_footage_reads_to_its_end(data):
    paths = [path for path in (data / "footage").iterdir() if path.suffix != ".csv"]
    assert paths
    for clip in map(read, paths):
        assert abs(len(clip.array()) - clip.expected_frames) <= 2, clip.name


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="reads the peak memory from /proc")
@pytest.mark.parametrize("suffix", [".npy", ".mp4"])
def test_memory_does_not_grow_with_length(tmp_path, suffix):
    code = (
        "import sys, lobula.stimuli as s; sum(map(len, s.read(sys.argv[1]).chunks()));"
        "print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
    )
    peaks = []
    for repeats in (1, 10, 100):  # the first fills the compile cache
        path, frames = tmp_path / f"{repeats}{suffix}", np.tile(texture(50, 120, 160), (repeats, 1, 1))
        np.save(path, frames) if suffix == ".npy" else write_video(path, frames, 25, lossless=False)
        peaks.append(int(subprocess.check_output([sys.executable, "-c", code, path])))
    assert peaks[2] < 1.05 * peaks[1]
