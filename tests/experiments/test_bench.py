import json

import numpy as np
import pytest
from lobula.experiments import InputError, bench
from lobula.experiments.cli import main


def test_a_benchmark_reports_both_times_for_each_input(tmp_path, capsys):
    np.save(tmp_path / "noise.npy", np.random.default_rng(0).integers(0, 256, (4, 80, 100), np.uint8))
    with pytest.raises(SystemExit, match="0"):
        main(["bench", "rate", "--input", str(tmp_path / "noise.npy"), "--json"])
    (row,) = json.loads(capsys.readouterr().out)["benchmarks"]
    assert (row["what"], row["case"]) == ("rate", "noise.npy")
    assert row["ratio"] == row["baseline_seconds"] / row["seconds"]


def test_the_default_agent_is_timed_against_the_clock_and_optical_flow(tmp_path):
    pytest.importorskip("cv2", reason="OpenCV is an extra")
    np.save(tmp_path / "noise.npy", np.random.default_rng(0).integers(0, 256, (4, 80, 100), np.uint8))
    clock, frame, *flows = bench(["real-time", "latency", "flow"], [tmp_path / "noise.npy"])
    assert (clock.baseline_seconds, frame.baseline_seconds) == (0.16, 0.04)
    assert [flow.baseline.split()[-1] for flow in flows] == ["ultrafast", "fast", "medium"]


def test_an_unknown_benchmark_is_refused_with_the_choices():
    with pytest.raises(InputError, match=r"engin: .* engine, threads"):
        bench(["engin"])
