import numpy as np
import pytest
from lobula.experiments import bench_commands
from lobula.stimuli import read


def test_a_repeated_video_plays_on_without_a_gap(tmp_path, monkeypatch):
    monkeypatch.setattr(bench_commands, "MINUTES", 0.02)
    levels = np.arange(20, 220, 20, dtype=np.uint8)
    bench_commands._write_repeated(tmp_path / "v.mp4", (np.full((16, 16), level) for level in levels))
    np.testing.assert_allclose(read(tmp_path / "v.mp4").array().mean(axis=(1, 2)), np.tile(levels, 3), atol=2)


def test_a_command_that_fails_is_not_timed():
    with pytest.raises(ChildProcessError, match="no such file"):
        bench_commands._output("-c", bench_commands.MEASURE, "run nothing.mp4")


@pytest.mark.slow
def test_no_commands_memory_grows_faster_than_its_job():
    races = list(bench_commands.scaling(None))
    assert len(races) == len(bench_commands.GROWTH)
    assert all(race.megabytes is None or race.megabytes < 10 * race.baseline_megabytes for race in races)
