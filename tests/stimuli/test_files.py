from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from lobula.stimuli import InputError, write_video
from lobula.stimuli.files import locked, together, write_json

NAMES = "video", "figure", "marker"


def contents(folder):
    return {path.name: path.read_text() for path in folder.iterdir()}


def write(folder, text, names=NAMES, overwrite=True):
    with together(folder, *NAMES, overwrite=overwrite) as scratch:
        for name in names:
            (scratch / name).write_text(text)


@given(st.integers(0, 3), st.booleans(), st.booleans(), st.sampled_from([KeyboardInterrupt, SystemExit]))
def test_the_marker_is_never_beside_a_mixture_and_a_stop_while_moving_finishes_it(
    tmp_path_factory, step, after, with_video, stop
):
    folder, calls = tmp_path_factory.mktemp("out"), []
    write(folder, "old")
    names = NAMES if with_video else NAMES[1:]

    def stopping(real):
        def call(*arguments, **options):
            calls.append(real)
            due = len(calls) == step + 1
            if due and not after:
                raise stop
            real(*arguments, **options)
            texts = {(folder / name).read_text() for name in NAMES if (folder / name).exists()}
            assert len(texts) == 1 or not (folder / "marker").exists()  # what a kill here would leave
            if due:
                raise stop

        return call

    with pytest.MonkeyPatch.context() as patch, pytest.raises(stop):
        patch.setattr(Path, "unlink", stopping(Path.unlink))
        patch.setattr(Path, "replace", stopping(Path.replace))
        write(folder, "new", names)
    assert contents(folder) == dict.fromkeys(names, "new")


def test_of_two_runs_at_once_the_second_to_finish_replaces_nothing(tmp_path):
    slow = together(tmp_path, *NAMES, overwrite=False)
    with pytest.raises(InputError, match="already exists"), slow as scratch:
        (scratch / "marker").write_text("slow")
        write(tmp_path, "quick", overwrite=False)
    assert contents(tmp_path) == dict.fromkeys(NAMES, "quick")


def test_a_locked_folder_refuses_another_run_until_it_is_let_go(tmp_path):
    with locked(tmp_path), pytest.raises(InputError, match="another run"), locked(tmp_path):
        pass
    with locked(tmp_path):
        assert not contents(tmp_path)


def test_an_error_names_the_file_and_not_its_scratch_copy(tmp_path):
    with pytest.raises(InputError) as caught, together(tmp_path, "a.mp4", overwrite=False) as scratch:
        write_video(scratch / "a.mp4", [], 25)
    assert str(caught.value).startswith(f"{tmp_path / 'a.mp4'}: ")


def test_a_name_may_be_as_long_as_the_system_allows(tmp_path):
    write_json(tmp_path / ("n" * 255), 1)
    assert contents(tmp_path) == {"n" * 255: "1\n"}
