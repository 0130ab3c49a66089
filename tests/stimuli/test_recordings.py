"""Event files, as cameras and people save them."""

import sys
import tracemalloc

import numpy as np
import pytest
from lobula.experiments import events
from lobula.stimuli import InputError, read, read_set, through_events
from lobula.stimuli.packets import EVENT
from lobula.stimuli.sets import load, load_frames
from recordings import texture

rng = np.random.default_rng(0)
T = np.sort(rng.integers(1000, 300_000, 400))
X, Y, P = rng.integers(0, 20, 400), rng.integers(0, 16, 400), rng.integers(0, 2, 400)
SENSOR = (20, 16)


def array(t=T, x=X, y=Y, p=P, names="t,x,y,p"):
    return np.rec.fromarrays([t, x, y, p], names=names)


def frames(source, sensor=SENSOR):
    return read(source, size=None, sensor=sensor).array()


def text(line, head=""):
    rows = zip(T.tolist(), X, Y, P, strict=True)
    return head + "".join(
        line.format(t=t, s=t / 1e6, ms=t / 1e3, ns=t * 1000, x=x, y=y, p=p, sign=2 * p - 1, on=bool(p), n=n)
        for n, (t, x, y, p) in enumerate(rows)
    )


@pytest.mark.parametrize(
    "content",
    [
        text("{s:.9f} {x} {y} {p}\n"),
        text("{t}\t{x}\t{y}\t{sign}\r\n", "\ufeff"),
        text("{s:.18e} {x:.18e} {y:.18e} {p:.18e}\n", "# saved by NumPy\n"),
        text("{t}, {x}, {y}, {on}\n,,,\n", "Trial 3 of 12, 2024\n\n"),
        text("{s};{x};{y};{p}\n", "T;X;Y;P\n").replace(".", ","),
        text("{s};{x};{y};{p}\n", "t;x;y;p\n0.0;0;0;1\n0.0;0;0;0\n").replace(".", ","),
        text('"{ms:.4f}",{x},{y},{p}\n', "t_ms,x,y,p\n").replace(".", ","),
        text('"{s}","{x}","{y}","{p}"\n', '"time","x","y","polarity"\n'),
        text("{x},{y},{p},{t}\n"),
        text("{x} {y} {t} {p}\n"),
        text("{y} {x} {sign} {ms}\n", "# y x Polarity timestamp (ms)\n"),
        text("{n},{ns},{x},{y},{p}\n", ",t_ns,x,y,p\n"),
        text("{t},{x},{y},{p},left\n", "ts,x,y,pol,camera\n"),
    ],
    ids=lambda content: content[:30],
)
def test_text_as_people_save_it(tmp_path, content):
    (path := tmp_path / "événements.CSV").write_bytes(content.encode())
    assert np.array_equal(frames(path), frames(array()))


@pytest.mark.parametrize(
    "head", ["21 17\n", "%geometry:21,17\n", "# width: 21, height: 17\n", "t,x@21,y@17,on\n"]
)
def test_text_may_give_its_sensor(tmp_path, head):
    (path := tmp_path / "a.txt").write_text(text("{t},{x},{y},{p}\n", head))
    assert read(path).source_size == (21, 17)
    with pytest.raises(InputError, match="21×17, not 20×16"):
        frames(path)


@pytest.mark.parametrize(
    "stored",
    [
        array(X.astype("<i2"), Y.astype(">u2"), T, P.astype(bool), "x,y,t,p"),
        array(T / 1e6, X.astype(float), Y, 2 * P - 1, "timestamp,X,Y,polarity"),
        array(T / 1e3, names="t_ms,x,y,p"),
        np.column_stack([T, X, Y, P]),
        np.column_stack([X, Y, T / 1e6, P]),
    ],
)
def test_arrays_and_their_files(tmp_path, stored):
    np.save(tmp_path / "a.npy", stored)
    assert np.array_equal(frames(stored), frames(array()))
    assert np.array_equal(frames(tmp_path / "a.npy"), frames(array()))


def test_clocks_that_count_from_1970():
    since = T + 1_600_000_000 * 10**6
    for t in (since / 1e6, since * 1000):
        assert np.array_equal(frames(array(t)), frames(array(since)))


def test_a_known_sensor_is_recognised_only_if_events_reach_its_edges():
    assert read(array(x=X + 220, y=Y + 164)).source_size == (240, 180)
    with pytest.raises(InputError, match=r"span 239×180 pixels.*--sensor 240x180"):
        read(array(x=X + 219, y=Y + 164))


def changed(values, value):
    return np.where(np.arange(len(values)) == 9, value, values)


@pytest.mark.parametrize(
    ("stored", "message"),
    [
        (array(changed(T, 10**10)), "event 10 is 9999.* s after"),
        (array(changed(T, 10**7)), "event 11 is .* before an earlier one"),
        (array(changed(T, np.nan)), "event 10 has the time nan"),
        (array(x=changed(X, 20)), "event 10 has x = 20, not a pixel of a 20×16"),
        (array(x=changed(X, 65536)), "x = 65536"),
        (array(y=changed(Y, -1)), "y = -1"),
        (array(y=changed(Y, 0.5)), "y = 0.5"),
        (array(p=changed(P, 255)), "polarity 255"),
        (array(p=P.astype(str)), "p holds"),
        (array(T // 1000).repeat(3), "unlikely; name the unit"),
        (array(T * 10_000), "unlikely; name the unit"),
        (array(T * 0), "one time only"),
        (array()[:0], "no events"),
        (array(names="a,b,c,d"), "fields t, x, y and p"),
    ],
)
def test_wrong_events_are_refused_at_once(stored, message):
    with pytest.raises(InputError, match=message):
        read(stored, sensor=SENSOR)


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("a.txt", text("{t} {x} {y} {p}\n", "t x y p\n") + "300001 4", "line 402: '300001 4'"),
        ("a.txt", text("{t} {x} {y} {p}\n", "t x y p\n? 1 2 0\n"), "line 2: "),
        ("a.csv", 't,x,y,p\n"1,234",1,2,0\n"5,678",1,2,0\n', "line 2: "),
        ("a.txt", text("{n} {t} {x} {y} {p}\n"), "5 columns"),
        ("a.csv", "path,label,contact_time\na.mp4,collision,2\n", "found no events"),
        ("a.raw", "pixels" * 99, "no header line"),
        ("a.aedat", "#!AER-DAT2.0\r\n", "convert it to AEDAT 4"),
        ("a.h5", "HDF", "as an array"),
    ],
    ids=range(8),
)
def test_wrong_files_are_refused(tmp_path, name, content, message):
    (tmp_path / name).write_text(content)
    with pytest.raises(InputError, match=f"{name}.*{message}"):
        read(tmp_path / name, sensor=SENSOR)


@pytest.mark.parametrize("suffix", [".txt", ".csv", ".aedat4", ".raw", ".dat", ".ES"])
def test_a_video_written_as_events_reads_back_with_its_size_and_length(tmp_path, suffix):
    if suffix not in (".txt", ".csv"):
        pytest.importorskip("faery")
    video, path = texture(9, 16, 20), tmp_path / f"a{suffix}"
    video[:3], video[-3:] = video[3], video[-4]
    report = events(video, path, noise=0.01)
    assert report["sensor"] == [20, 16] and report["duration"] == 0.32
    assert np.array_equal(frames(path, None), through_events(video, noise=0.01))
    with pytest.raises(InputError, match="already exists"):
        events(video, path)
    assert list(tmp_path.iterdir()) == [path]


def test_events_are_copied_with_the_sensor_that_they_lacked(tmp_path):
    events(array(), tmp_path / "a.txt", sensor=(30, 20))
    assert np.array_equal(frames(tmp_path / "a.txt", None), frames(array(), (30, 20)))


@pytest.mark.parametrize("suffix", [".aedat4", ".raw", ".dat", ".es"])
def test_a_late_clock_and_late_events_are_copied_to_a_small_file_with_the_same_frames(tmp_path, suffix):
    pytest.importorskip("faery")
    stored = array(T + 10**8 - 20_000 * (np.arange(len(T)) % 50 == 49))
    events(stored, path := tmp_path / f"a{suffix}", sensor=SENSOR)
    assert path.stat().st_size < 20_000 and np.array_equal(frames(path), frames(stored))


def test_a_tsv_is_written_with_tabs(tmp_path):
    events(array(), path := tmp_path / "a.tsv", sensor=SENSOR)
    assert path.read_text().startswith("20\t16\nt_s\tx\ty\tp\n") and " " not in path.read_text()


def test_a_camera_file_without_a_size_is_not_taken_for_1280_by_720(tmp_path):
    pytest.importorskip("faery")
    words = [8 << 28, 1 << 28 | 5 << 22 | 3 << 11 | 2, 8 << 28 | 1000, 7 << 11 | 4]  # EVT2, from its layout
    (path := tmp_path / "a.raw").write_bytes(b"% evt 2.0\n" + np.array(words, "<u4").tobytes())
    with pytest.raises(InputError, match="span 8×5 pixels"):
        read(path)
    assert np.array_equal(frames(path), frames(np.array([(5, 3, 2, 1), (64_000, 7, 4, 0)], EVENT)))


@pytest.mark.parametrize(
    "harm",
    [
        lambda b: b[: len(b) // 2],
        lambda b: b[:19] + b"\x7f" + b[20:],
        lambda b: b.replace(b"version", b"versi\xcan"),
    ],
)
def test_a_damaged_file_is_refused(tmp_path, harm):
    pytest.importorskip("faery")
    events(texture(9, 16, 20), path := tmp_path / "a.aedat4")
    path.write_bytes(harm(path.read_bytes()))
    with pytest.raises(InputError, match="cut short"):
        read(path)


def test_without_faery_the_message_says_how_to_get_it(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "faery", None)
    (tmp_path / "a.es").write_text("Event Stream")
    with pytest.raises(InputError, match=r"pip install 'lobula\[events\]'"):
        read(tmp_path / "a.es")


def test_memory_does_not_grow_with_the_length(tmp_path, monkeypatch):
    monkeypatch.setattr("lobula.stimuli.event_tables.BLOCK_CHARACTERS", 2**13)
    peaks = []
    for count in (3000, 3000, 30_000):  # the first loads the compiled code
        (path := tmp_path / "a.txt").write_text("".join(f"{n}000 1 1 1\n" for n in range(count)))
        tracemalloc.start()
        assert sum(map(len, read(path, sensor=SENSOR).chunks())) == count // 40 + 1
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] < 1.3 * peaks[1]


@pytest.mark.parametrize(
    ("name", "given", "sensor", "seconds"),
    [
        ("person.aedat4", None, (320, 240), 0.590),
        ("events-t-x-y-p.txt", None, (240, 180), 0.174),
        ("evt3.raw", None, (1280, 720), 0.009),
        ("evt2-no-geometry.raw", (640, 480), (640, 480), 0.050),
    ],
)
def test_real_recordings(data, name, given, sensor, seconds):
    pytest.importorskip("faery")
    if given:
        with pytest.raises(InputError, match="--sensor 640x480"):
            read(data / "formats" / name)
    clip = read(data / "formats" / name, sensor=given)
    assert clip.source_size == sensor and float(clip.source.span) == pytest.approx(seconds, abs=0.001)
    assert len(clip.array()) == np.ceil(seconds * 25) + 1 and np.ptp(clip.array()) > 10


def test_a_set_may_list_event_files(tmp_path):
    events(texture(26, 16, 20), tmp_path / "a.csv")
    (tmp_path / "clips.csv").write_text("path,label,contact_time\na.csv,collision,1.0\n")
    (clip,) = read_set(tmp_path)
    assert load(clip).is_events and load_frames(clip).shape == (26, 80, 100)
