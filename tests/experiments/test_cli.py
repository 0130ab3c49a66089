import errno
import json
import os
import pty
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from lobula.experiments import Agent, outputs
from lobula.experiments.cli import COMMANDS
from lobula.stimuli import read_set
from PIL import Image
from recordings import record, texture

PROGRAM = [sys.executable, "-c", "from lobula.experiments.cli import main; main()"]


@pytest.fixture
def video(small_set):
    return small_set / "approach.mkv"


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def test_every_command_has_help_and_json(lobula):
    for command in COMMANDS:
        assert command.__name__ in lobula("--help").out
        assert "--json" in lobula(command.__name__, "--help").out


def test_run_keeps_its_contract(lobula, video):
    printed = lobula("run", video, "--agent", "paper", "--all", "--json")
    result = printed.json
    assert (result["fps"], result["frames"]) == (25, 60) and "60 of 60" in printed.err
    assert result["alarm_time"] == result["alarm_frame"] / 25
    assert result["seconds"]["build"] > 0 and result["seconds"]["simulate"] > 0
    assert set(result["traces"]) == {"lgmd", "ffi", "left", "right", "up", "down"}
    assert {len(values) for values in (*result["traces"].values(), *result["spikes"].values())} == {60}
    assert f"alarm at {result['alarm_time']:.2f} s" in lobula("run", video, "--agent", "paper").out
    assert not contents(".")


def test_no_alarm_is_null_and_success_and_fps_is_the_inputs_rate(lobula):
    np.save("still.npy", np.zeros((51, 8, 8), np.uint8))
    result = lobula("run", "still.npy", "--backend", "rate", "--fps", 50, "--json").json
    assert result["alarm_frame"] is result["alarm_time"] is None
    assert result["frames"] == 26 and "spikes" not in result


def cut(path):
    Path(path).write_bytes(Path(path).read_bytes()[: Path(path).stat().st_size // 2])


def damage(path):
    data = bytearray(Path(path).read_bytes())
    data[len(data) * 7 // 8 : len(data) * 7 // 8 + 4000] = bytes(4000)
    Path(path).write_bytes(data)


BAD_INPUTS = {
    "missing.mp4": (lambda path: None, "no such file"),
    "empty.mp4": (lambda path: Path(path).touch(), "is empty"),
    "audio.mp4": (lambda path: record(path, [], audio=1), "only audio"),
    "single.mkv": (lambda path: record(path, texture(1)), "only one frame"),
    "nan.npy": (lambda path: np.save(path, np.full((3, 8, 8), np.nan)), "NaN"),
    "text.mp4": (lambda path: Path(path).write_text("not a film"), "is not a video"),
    "cut.mkv": (lambda path: cut(record(path, texture())), "cut short"),
    "damaged.mkv": (lambda path: damage(record(path, texture(100))), "damaged"),
    "no-images": (lambda path: Path(path).mkdir(), "no "),
    "n" * 300: (lambda path: None, "too long"),
}


@pytest.mark.parametrize("command", ["run", "compare"])
@pytest.mark.parametrize("name", BAD_INPUTS, ids=lambda name: name[:12])
def test_bad_input_is_named_with_its_cause_and_nothing_is_written(lobula, command, name):
    make, cause = BAD_INPUTS[name]
    make(name)
    (message,) = lobula(command, name, "--out", "out", "--json", code=2).err.splitlines()
    assert message.startswith(f"Error: {name}: ") and cause in message
    assert not Path("out").exists()


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("{", "is JSON, and this is not"),
        ("{}", "genes: Field required"),
        (Agent.load("paper").model_dump_json().replace("0.6295", '"high"'), "genes.lgmd_threshold"),
        (Agent.load("paper").model_dump_json().replace("0.6295", "NaN"), "genes.lgmd_threshold"),
        (Agent.load("paper").model_dump_json().replace('"format":1', '"format":2'), "format"),
    ],
    ids=["syntax", "empty", "word", "nan", "version"],
)
def test_a_malformed_agent_is_refused_by_every_command(lobula, video, small_set, text, cause):
    Path("agent.json").write_text(text)
    for arguments in (
        ("run", video, "--agent"),
        ("compare", video, "--agent"),
        ("score", small_set, "--agent"),
        ("export", "--to", "nir"),
    ):
        message = lobula(*arguments, "agent.json", code=2).err
        assert "agent.json" in message and cause in message


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("run", "Missing argument"),
        ("run VIDEO --backend neuron", "neuron: no such back end; choose rate, fast"),
        ("run VIDEO --agent nobody", "nobody: no such agent file"),
        ("run VIDEO --fps 0", "frame rate"),
        ("run VIDEO --fps nan", "frame rate"),
        ("run VIDEO --video", "--out"),
        ("compare VIDEO --backends fast,neuron", "neuron: no such back end"),
        ("compare VIDEO --backends rate", "name a spiking back end"),
        ("demo --backends neuron", "neuron: no such back end"),
        ("score SET --rule lax", "'lax'"),
        ("score .", "clips.csv"),
        ("stimuli zoo --out out", "'zoo'"),
        ("evolve SET --out out --generations 0", "generations"),
        ("evolve SET --out out --set cores=1", "cores=1"),
        ("evolve SET --out out --set mutation=2", "mutation"),
        ("export paper --to spinnaker", "spinnaker: no such target"),
        ("reproduce nothing --out out", "competition"),
    ],
)
def test_bad_usage_is_refused(lobula, video, small_set, arguments, cause):
    words = [{"VIDEO": video, "SET": small_set}.get(word, word) for word in arguments.split()]
    assert cause in lobula(*words, code=2).err
    assert not list(Path().iterdir())


def test_results_are_written_whatever_the_names_and_never_replaced_unasked(lobula):
    name, out = r"été [red] $\bad{$ 蝗.npy", Path("ré sultats [b]")
    np.save(name, texture(6))
    assert name in lobula("run", name, "--out", out, "--video").out
    before = contents(out)
    assert {path.name for path in before} == {"result.json", "figure.png", "annotated.mp4"}
    assert "--overwrite" in lobula("run", name, "--out", out, code=2).err
    lobula("run", "missing.mp4", "--out", out, "--overwrite", code=2)
    assert contents(out) == before
    printed = lobula("run", name, "--backend", "rate", "--out", out, "--overwrite", "--json").json
    assert json.loads((out / "result.json").read_text()) == printed
    assert {path.name for path in out.iterdir()} == {"result.json", "figure.png"}


def test_results_never_land_on_the_input(lobula):
    Path("frames").mkdir()
    for n, frame in enumerate(texture(3)):
        Image.fromarray(frame).save(f"frames/{n}.png")
    record("annotated.mp4", texture(3), "h264", "yuv420p")
    assert "is the input" in lobula("run", "frames", "--out", "frames", code=2).err
    assert "is the input" in lobula("run", "annotated.mp4", "--out", ".", "--overwrite", code=2).err


@pytest.mark.parametrize(
    "command",
    ["run x", "compare x", "demo", "stimuli lab", "evolve x", "reproduce looms", "export paper --to nir"],
)
def test_an_out_that_cannot_be_written_is_refused_before_the_input_is_read(lobula, monkeypatch, command):
    Path("file").touch()
    assert "cannot be written" in lobula(*command.split(), "--out", "file/out", code=2).err

    def read_only(**_):  # permissions would not stop root
        raise OSError(errno.EROFS, os.strerror(errno.EROFS))

    monkeypatch.setattr(outputs, "TemporaryFile", read_only)
    assert "Read-only" in lobula(*command.split(), "--out", "out", code=2).err


def test_a_full_disk_leaves_earlier_results_whole(lobula, video, monkeypatch):
    lobula("run", video, "--out", "out")
    before = contents("out")

    def full(path, *_, **__):
        Path(path).touch()
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(Path, "write_text", full)
    assert "No space" in lobula("run", video, "--backend", "rate", "--out", "out", "--overwrite", code=2).err
    assert contents("out") == before


def test_ctrl_c_on_a_terminal_stops_at_once_and_writes_nothing(tmp_path):
    np.save(tmp_path / "[red]long.npy", np.zeros((20_000, 4, 8), np.uint8))
    screen, terminal = pty.openpty()
    arguments = [*PROGRAM, "run", "[red]long.npy", "--fps", "1", "--out", "out"]
    with subprocess.Popen(
        arguments,
        cwd=tmp_path,
        stdout=subprocess.PIPE,
        stderr=terminal,
        env=os.environ | {"TERM": "xterm", "COLUMNS": "120"},
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job ignores it
    ) as process:
        os.close(terminal)
        shown = b""
        while b"[red]long.npy on fast" not in shown:
            shown += os.read(screen, 4096)
        process.send_signal(signal.SIGINT)
        assert process.communicate(timeout=60)[0] == b"" and process.returncode == 130
    os.close(screen)
    assert not (tmp_path / "out").exists()


def test_compare_takes_a_set(lobula, small_set):
    result = lobula("compare", small_set, "--agent=paper", "--backends=fast", "--out=out", "--json").json
    assert [row["backend"] for row in result["backends"]] == ["rate", "fast"]
    assert result["backends"][1]["same_outcome"] == 1 and result["backends"][1]["correlation"]["lgmd"] > 0.97
    assert [clip["alarm_times"]["fast"] is not None for clip in result["clips"]] == [False, True, False]
    assert {path.name for path in contents("out")} == {"comparison.json", "comparison.png"}
    assert "estimate" in lobula("compare", small_set / "still.mkv").out


def test_stimuli_and_score(lobula, small_set):
    assert len(lobula("stimuli", "looms", "--seed", 3, "--out", "looms", "--json").json["clips"]) == 4
    assert len(read_set("looms")) == 4
    assert "already exists" in lobula("stimuli", "looms", "--out", "looms", code=2).err
    result = lobula("score", small_set, "--agent", "paper", "--rule", "paper", "--json").json
    assert result["balanced_accuracy"] == 1 and result["rule"] == "paper"
    assert [(clip["path"], clip["alarm_time"] is None, clip["correct"]) for clip in result["clips"]] == [
        ("still.mkv", True, True),
        ("approach.mkv", False, True),
        ("turn.mkv", True, True),
    ]
    assert "Hits: 1 of 1" in lobula("score", small_set, "--backend", "rate").out


def test_evolve_writes_an_agent_and_resumes(lobula, small_set):
    arguments = ["evolve", small_set, "--out", "out", "--backend", "rate", "--set", "ranges.switch=[0.5,1.4]"]
    assert "best.json" in lobula(*arguments, "--generations", 2).out
    assert "--resume" in lobula(*arguments, code=2).err
    result = lobula(*arguments, "--generations", 3, "--resume", "--json").json
    assert [(row["lgmd"], row["hybrid"], row["dsn"]) for row in result["generations"]] == [(60, 0, 0)] * 3
    assert result["generations"][-1]["mean"] <= result["generations"][-1]["best"] == result["best_fitness"]
    scored = lobula("score", small_set, "--agent", "out/best.json", "--backend", "rate", "--json").json
    assert 100 * scored["balanced_accuracy"] == result["best_fitness"]


def test_export(lobula, tiny_agent):
    budget = lobula("export", tiny_agent, "--to", "loihi", "--json").json
    assert budget["chips"] == 1 and budget["cores"] == sum(p["cores"] for p in budget["populations"].values())
    assert not contents(".")
    assert "cores, on 1 chip" in lobula("export", tiny_agent, "--to", "loihi", "--out", "chip.json").out
    assert "Not expressed" in lobula("export", tiny_agent, "--to", "nir").out
    assert "left_s" in lobula("export", tiny_agent, "--to", "nengo", "--all", "--out", "scripts/").out
    assert set(map(str, contents("."))) == {"chip.json", "tiny.nir", "scripts/tiny_nengo.py"}
    assert "already exists" in lobula("export", tiny_agent, "--to", "nir", code=2).err
    again = "--out", "own.json", "--overwrite"
    Path("own.json").write_bytes(tiny_agent.read_bytes())
    assert "is the input" in lobula("export", "own.json", "--to", "nengo", *again, code=2).err
    assert "paper/paper_nengo.py" in lobula("export", "paper", "--to", "nengo", "--out", "paper/").out


@pytest.mark.parametrize("command", ["watch", "record"])
def test_a_command_that_asks_for_the_sensor_takes_it(lobula, command):
    Path("a.txt").write_text("0.01 1 2 1\n0.09 30 3 0\n")
    assert "--sensor" in lobula(command, "a.txt", code=2).err
    assert (
        "x = 30, not a pixel of a 20×16 sensor" in lobula(command, "a.txt", "--sensor", "20x16", code=2).err
    )


def test_reproduce(lobula):
    result = lobula("reproduce", "looms", "--out", "out", "--json").json
    assert len(result["table"]) == 4 and set(result["files"]) == set(map(str, contents("out")))


def test_a_second_tour_goes_beside_the_first(lobula):
    Path("lobula-demo").mkdir()
    Path("lobula-demo/comparison.png").write_text("earlier")
    tour = lobula("demo", "--backends", "fast", "--json").json
    assert tour["out"] == "lobula-demo/2" and set(tour["files"]) == set(map(str, contents(tour["out"])))
    assert tour["approach"]["alarm_time"] < tour["approach"]["contact_time"]
    assert Path("lobula-demo/comparison.png").read_text() == "earlier"


@pytest.mark.slow
def test_the_whole_tour_twice_with_no_warning(tmp_path):
    for folder in ("lobula-demo", "lobula-demo/2"):
        before = contents(tmp_path)
        done = subprocess.run([*PROGRAM, "demo"], cwd=tmp_path, capture_output=True, text=True, check=True)
        rows = json.loads((tmp_path / folder / "comparison.json").read_text())["backends"]
        assert [row["backend"] for row in rows] == ["rate", "brian2", "nengo", "loihi"]
        assert all(row["same_outcome"] == row["clips_with_alarm"] == 1 for row in rows)
        assert rows[2]["mismatch"]["same_spikes"] and "warn" not in (done.stdout + done.stderr).lower()
        assert before.items() <= contents(tmp_path).items()
