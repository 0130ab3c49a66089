import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from lobula.stimuli.errors import InputError
from lobula.stimuli.labels import read_labels, write_labels
from lobula.stimuli.sets import (
    Labelled,
    load,
    load_frames,
    read_set,
    render_scene,
    require_both_classes,
    write_set,
)

HEADER = "path,label,contact_time\n"
CLEAN = HEADER + "a.npy,collision,1.125\nsub/é b.npy,non-collision,\n"
FRAMES = np.random.default_rng(0).integers(0, 256, (50, 80, 100), dtype=np.uint8)


@pytest.fixture
def listed(tmp_path):
    """Reads a set of two 2-second clips, given the text of its clips.csv."""
    (tmp_path / "sub").mkdir()
    for name in ("a.npy", "sub/é b.npy"):
        np.save(tmp_path / name, FRAMES)

    def read(text, encoding="utf-8", name="clips.csv"):
        (tmp_path / name).write_bytes(text.encode(encoding))
        return read_set(tmp_path)

    return read


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN.rstrip(),
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", " , "),
        CLEAN.replace("/", "\\"),
        CLEAN.replace("1.125", '"1,125"'),
        CLEAN.replace("1.125", "1.125 s"),
        CLEAN.replace("1.125", "1.125E+00"),
        CLEAN.replace("collision,\n", "collision\n"),
        CLEAN.replace("collision,\n", "collision,N/A\n"),
        CLEAN.replace("\n", ",,\n\n,,,\n"),
        "sep=;\n" + CLEAN.replace(",", ";").replace("1.125", "1,125"),
        "Trial 3; balls, mostly\n\n" + CLEAN + "# end\n",
        '"Path";"LABEL";"Contact Time (s)"\n"a.npy";"Collision";"1,125"\n"sub/é b.npy";"Non Collision";""\n',
        'contact_time,take,label,path,note\n1.125,1,collision,a.npy,"x,\ny"\n,2,NON_COLLISION,sub/é b.npy,\n',
    ],
)
def test_a_list_reads_the_same_however_it_was_saved(listed, tmp_path, text):
    assert [(clip.source, clip.contact_time) for clip in listed(text)] == [
        (tmp_path / "a.npy", 1.125),
        (tmp_path / "sub/é b.npy", None),
    ]


def test_names_are_the_paths_as_listed_and_the_list_may_be_named(listed, tmp_path):
    assert [clip.name for clip in listed(CLEAN, name="Clips.CSV")] == ["a.npy", "sub/é b.npy"]
    assert read_set(str(tmp_path / "Clips.CSV")) == read_set(tmp_path)


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("gone.mp4,collision,1", "gone.mp4 is missing"),
        ("x" * 300 + ",collision,1", "is missing"),
        (",collision,1", "no path"),
        ("a.npy,crash,1", "unknown label 'crash'"),
        ("a.npy,collision?,1", "unknown label"),
        ("a.npy,collision,", "needs a contact_time"),
        ("a.npy,collision,nan", "needs a contact_time"),
        ("a.npy,collision,-1", "negative"),
        ("a.npy,collision,inf", "not a number"),
        ("a.npy,collision,0:02", "not a number"),
        ("a.npy,collision,1,5", "decimal point"),
        ('a.npy,collision,"1,125"\nb.npy,collision,2.5', "ambiguous"),
        ('a.npy,collision,1,"dark\nb.npy,collision,2', "never closed"),
        ("a.npy,non-collision,1", "has no contact_time"),
        ("./sub/é b.npy,non-collision,", "listed already.*row 2"),
    ],
)
def test_a_bad_row_is_named(listed, row, cause):
    with pytest.raises(InputError, match=f"clips.csv, row 4: .*{cause}"):
        listed(f"{HEADER}sub/é b.npy,non-collision,\n\n{row}\n")


@pytest.mark.parametrize(
    ("text", "encoding", "cause"),
    [
        ("", "utf-8", "no header"),
        (HEADER, "utf-8", "lists no clips"),
        ("path,label\na.npy,collision\n", "utf-8", "no header"),
        ("path,label,label,contact_time\n", "utf-8", "more than one label"),
        (CLEAN, "utf-16", "CSV UTF-8"),
    ],
)
def test_a_bad_list_is_named(listed, text, encoding, cause):
    with pytest.raises(InputError, match=f"clips.csv: .*{cause}"):
        listed(text, encoding)


def test_a_folder_without_a_list_is_named(tmp_path):
    with pytest.raises(InputError, match=r"clips\.csv: .*No such file"):
        read_set(tmp_path)


def test_a_contact_outside_its_clip_names_the_row(listed):
    assert (load_frames(listed(HEADER + "a.npy,collision,2")[0]) == FRAMES).all()
    (late,) = listed(HEADER + "a.npy,collision,2.1")
    with pytest.raises(InputError, match=r"row 2: contact_time 2.1 is outside a.npy, which lasts 2 s"):
        load_frames(late)
    assert len(load_frames(late, source_fps=12.5)) == 99


def test_a_missing_class_is_named(listed):
    collision, other = listed(CLEAN)
    require_both_classes([collision, other])
    with pytest.raises(InputError, match="mine: has no non-collision clip"):
        require_both_classes([collision], "mine")
    with pytest.raises(InputError, match="has no collision clip"):
        require_both_classes([other])


def test_a_scene_keeps_its_own_frame_rate():
    clip = render_scene("approach", fps=50)
    assert (load(clip).array() == clip.source[::2]).all()


def test_a_written_set_reads_back_exactly_and_names_stay_text(tmp_path):
    clips = [Labelled("a, b", FRAMES, 1 / 3), Labelled("=1+1", FRAMES[::-1], None)]
    write_set(clips, tmp_path / "new")
    assert (tmp_path / "new/clips.csv").read_text().splitlines()[2] == "./=1+1.mkv,non-collision,"
    for written, back in zip(clips, read_set(tmp_path / "new"), strict=True):
        assert back.contact_time == written.contact_time
        assert (load_frames(back) == written.source).all()


@given(st.lists(st.none() | st.floats(1e-9, 1e5), min_size=1))
def test_any_contact_time_survives_the_list(tmp_path_factory, times):
    file = tmp_path_factory.mktemp("set") / "clips.csv"
    write_labels(file, [("a.mkv", time) for time in times])
    assert [label.contact_time for label in read_labels(file)] == times


def test_nothing_is_replaced_unasked(tmp_path):
    (tmp_path / "b.mkv").write_text("mine")
    clips = [Labelled(name, FRAMES[:2], None) for name in "ab"]
    with pytest.raises(InputError, match=r"b\.mkv: already exists"):
        write_set(clips, tmp_path)
    assert [file.read_text() for file in tmp_path.iterdir()] == ["mine"]
    write_set(clips, tmp_path, overwrite=True)
    assert len(read_set(tmp_path)) == 2


def test_a_set_that_breaks_off_leaves_the_earlier_one_whole(tmp_path):
    write_set([Labelled("a", FRAMES, 1.0)], tmp_path)
    with pytest.raises(InputError, match="no frames"):
        write_set([Labelled("a", FRAMES, None), Labelled("b", FRAMES[:0], None)], tmp_path, overwrite=True)
    assert [(clip.name, clip.contact_time) for clip in read_set(tmp_path)] == [("a.mkv", 1.0)]


@pytest.mark.parametrize("names", [["a", "a"], ["../a"], [""]])
def test_clips_need_plain_distinct_names(tmp_path, names):
    with pytest.raises(InputError, match="name of its own"):
        write_set([Labelled(name, FRAMES, None) for name in names], tmp_path)


def test_real_footage_is_a_set(data):
    clips = read_set(data / "footage")
    assert (len(clips), sum(clip.is_collision for clip in clips)) == (26, 9)
