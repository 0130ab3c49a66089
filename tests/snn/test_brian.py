"""What is particular to the Brian2 back ends; their spikes are checked in test_simulators.py."""

import gc
import logging
import os
import signal
import subprocess
import sys
import tracemalloc
import weakref
from pathlib import Path

import numpy as np
import pytest
from circuits import assert_fired, oracle
from hand_cases import BY_HAND
from lobula.snn import brian_model, brian_standalone
from lobula.snn.agent import Agent
from lobula.snn.brian import Brian2, session
from lobula.snn.brian_model import Model
from lobula.snn.brian_standalone import Brian2Cpp
from lobula.snn.circuit import Circuit, Pool, Population, Projection
from lobula.snn.simulator import mismatch
from lobula.snn.yue_rind import detector
from lobula.stimuli import InputError, read
from random_circuits import random_scenario

RELAY = BY_HAND["a spike arrives in the next step"]
BUSY = Circuit((Population("a", (1, 1, 500), refractory=2, driven=True),), frame_steps=7)


@pytest.fixture(scope="module", autouse=True)
def cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(folder := tmp_path_factory.mktemp("cache")))
        yield folder


@pytest.fixture
def b2():
    with session({}) as brian2:
        pass
    return brian2


@pytest.fixture
def no_compiler(monkeypatch):
    monkeypatch.setenv("CC", "no-such-compiler")
    monkeypatch.setenv("CXX", "no-such-compiler")


@pytest.fixture
def all_large(monkeypatch):
    """Small populations get the specialised groups that only large ones would."""
    monkeypatch.setattr(brian_model, "LARGE", 1)


def steady(frames):
    return {"a": np.full((frames, *BUSY["a"].shape), 2, np.float32)}


def files(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*") if path.is_file()}


def paper():
    return detector(Agent.load("paper"))


def python(code, folder):
    """A fresh process that can import `circuits`."""
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[1])}
    command = [sys.executable, "-c", code]
    return subprocess.Popen(
        command, cwd=folder, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    )


# The model


def test_the_whole_agent_is_few_objects_and_pools_are_few_synapses():
    circuit = paper().circuit
    model = Model(circuit)
    assert (len(model.groups), len(model.bundles)) == (1, 2)
    pools = [p for p in circuit.projections if isinstance(p.synapses, Pool)]
    (pooled,) = (bundle for bundle in model.bundles if bundle.pre is None)
    assert len(pooled.sources) == sum(circuit[p.pre].shape[0] * circuit[p.post].size for p in pools)


def test_large_populations_pay_only_for_what_they_use():
    shape = (1, 40, 50)
    populations = Population("a", shape, driven=True), Population("b", shape, tau_membrane=5)
    small = Population("c", refractory=1, tau_synapse=3, floor=0)
    groups = Model(Circuit((*populations, small)), specialise=True).groups.values()
    a, b, _ = groups
    assert (a.update, b.update) == ("v = v + (drive)*ms", "v = v*membrane_decay")
    assert b.numbers["membrane_decay"].shape == b.numbers["v_threshold"].shape == (1,)


def test_whole_millivolts_that_reach_a_threshold_do_not_pass_it():
    """In volts, 0.001 added n times can round to more than 0.001·n."""
    cells = [Population(f"a{n}", threshold=n, driven=True) for n in range(1, 30)]
    circuit, currents = Circuit(tuple(cells), frame_steps=31), {p.name: np.ones((1, 1, 1, 1)) for p in cells}
    counts = Brian2(circuit, target="numpy").run(currents).counts
    assert [counts[p.name].argmax() for p in cells] == list(range(1, 30))


# Runtime mode


def test_users_can_add_monitors_and_read_voltages_with_units(b2):
    cells = Population("a", driven=True), Population("b", (1, 1, 2), threshold=10, bias=np.array([0, 0.5]))
    sim = Brian2(Circuit(cells, (Projection("a", "b", Pool(np.array([[3.0]]))),), 1), target="numpy")
    monitor = b2.StateMonitor(sim.group("b"), "v", record=True, when="thresholds")
    sim.network.add(monitor)
    sim.reset()  # nothing has run, so the monitor stays
    sim.run(RELAY.currents)
    np.testing.assert_allclose(monitor.v / b2.mV, [[0, 3, 3], [0.5, 4, 4.5]])


def test_the_callers_device_and_preferences_neither_change_nor_matter(b2, monkeypatch):
    monkeypatch.setitem(b2.prefs, "core.default_float_dtype", np.float32)
    device = b2.devices.cpp_standalone.device.CPPStandaloneDevice()
    b2.set_device(device, directory="theirs")
    try:
        preferences = dict(b2.prefs)
        sim = Brian2(RELAY.circuit, RELAY.names, target="numpy")
        assert_fired(sim.run(RELAY.currents), RELAY.fired)
        assert sim.network["cells"].variables["v"].dtype == np.float64
        assert b2.get_device() is device
        assert (device.build_on_run, device.build_options) == (True, {"directory": "theirs"})
        assert not device.code_objects
        assert dict(b2.prefs) == preferences
    finally:
        b2.devices.reset_device()


def test_refractory_time_is_the_same_late_in_a_run():
    sim = Brian2(BUSY, ["a"], target="numpy")
    sim.network.t_ = 1e6  # seconds
    activity = sim.run(steady(6))
    assert np.unique(activity.spikes["a"].steps).tolist() == list(range(10**9, 10**9 + 42, 3))
    assert activity.counts["a"].tolist() == [500, 0, 0] * 14


def test_ctrl_c_interrupts_instead_of_cutting_the_run_short(b2):
    sim = Brian2(BUSY, target="numpy")
    sim.network.add(b2.NetworkOperation(lambda: signal.raise_signal(signal.SIGINT), dt=b2.second))
    with pytest.raises(KeyboardInterrupt):
        sim.run(steady(2))


def growth(action, times):
    """Bytes still held after the action is repeated, once it has warmed up."""
    action()
    logging.disable()  # pytest would keep Brian2's debugging messages
    tracemalloc.start()
    try:
        held = []
        for repeats in (1, times):
            for _ in range(repeats):
                action()
            gc.collect()
            held.append(tracemalloc.get_traced_memory()[0])
    finally:
        tracemalloc.stop()
        logging.disable(logging.NOTSET)
    return held[1] - held[0]


def test_streaming_holds_no_earlier_chunks():
    sim, chunk = Brian2(BUSY, ["a"], target="numpy"), steady(30)  # 420 kB of spikes
    assert growth(lambda: sim.run(chunk), 3) < 100_000


def test_a_reset_lets_go_of_the_old_network():
    circuit = Circuit((Population("a", (1, 100, 500), driven=True),), frame_steps=1)  # 400 kB an array
    sim = Brian2(circuit, ["a"], target="numpy")
    first = weakref.ref(sim.network["cells"])

    def again():
        sim.run({"a": np.ones((1, 1, 100, 500))})
        sim.reset()

    assert growth(again, 2) < 200_000
    assert first() is None


def test_without_a_compiler_it_runs_on_numpy_and_says_nothing(no_compiler, capfd):
    sim = Brian2(RELAY.circuit, RELAY.names)
    assert sim.target == "numpy"
    assert_fired(sim.run(RELAY.currents), RELAY.fired)
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("backend", "options", "cause"),
    [
        (Brian2, {"target": "weave"}, "weave: no such Brian2 target"),
        pytest.param(Brian2, {"target": "cython"}, "cannot compile", marks=pytest.mark.slow),
        (Brian2Cpp, {"precision": "half"}, "half: no such precision"),
        (Brian2Cpp, {}, "no-such-compiler failed"),
    ],
)
def test_what_cannot_be_had_is_refused(no_compiler, backend, options, cause):
    with pytest.raises(InputError, match=cause):
        backend(RELAY.circuit, **options)


@pytest.mark.slow
def test_cython_compiles_once_for_all_numbers(cache):
    first, second = random_scenario(0), random_scenario(0, variant=1)
    sim = Brian2(first.circuit, first.names, target="cython")
    assert_fired(sim.run(first.currents), first.fired)
    modules = set(cache.rglob("*.so"))
    assert 0 < len(modules) <= 5
    sim.reset(second.circuit)
    assert_fired(sim.run(second.currents), second.fired)
    assert set(cache.rglob("*.so")) == modules


# Standalone


def test_one_program_serves_all_numbers_and_lengths_and_leaves_nothing(
    b2, cache, all_large, tmp_path, monkeypatch, capfd
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    first, second = random_scenario(3), random_scenario(3, variant=1)
    before = b2.get_device(), dict(b2.prefs)
    sim = Brian2Cpp(first.circuit, first.names, precision="single")
    assert (b2.get_device(), dict(b2.prefs)) == before
    compiled = files(cache)
    assert_fired(sim.run(first.currents), first.fired)

    sim = Brian2Cpp(second.circuit, second.names, precision="single")
    longer = {name: np.concatenate([frames, frames[:1]]) for name, frames in second.currents.items()}
    assert_fired(sim.run(longer), oracle(second.circuit, longer).fired)
    assert_fired(sim.run(second.currents), second.fired)
    assert files(cache) == compiled
    assert not list(tmp_path.iterdir())
    assert capfd.readouterr() == ("", "")


def test_the_cache_keeps_the_programs_that_were_last_used(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    monkeypatch.setattr(brian_standalone, "KEPT_PROJECTS", 2)
    monkeypatch.setattr(brian_standalone, "_make", lambda folder, _: (folder / "main").touch())

    def project(n):
        return brian_standalone.compiled(Path.mkdir, [], [bytes([n])])

    projects = [project(n) for n in range(4)]
    assert all(path.exists() for path in projects)  # too new to go
    for age, path in enumerate(projects):
        os.utime(path, (age, age))
    project(0)
    project(4)
    assert [path.exists() for path in projects] == [True, False, False, True]


def test_with_nowhere_to_cache_runtime_mode_runs_and_standalone_says_why_not(tmp_path, monkeypatch):
    (tmp_path / "file").touch()  # permissions would not stop root
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "file"))
    assert_fired(Brian2(RELAY.circuit, RELAY.names).run(RELAY.currents), RELAY.fired)
    with pytest.raises(InputError, match="set XDG_CACHE_HOME"):
        Brian2Cpp(RELAY.circuit)


def test_only_single_precision_is_compiled_with_fast_math(monkeypatch):
    commands = []
    monkeypatch.setattr(Brian2Cpp, "_generate", lambda _, folder: folder.mkdir())
    monkeypatch.setattr(brian_standalone, "_make", lambda _, command: commands.append(command))
    projects = {Brian2Cpp(BUSY, precision=precision).project for precision in ("double", "single")}
    assert ["-ffast-math" in command for command in commands] == [False, True]
    assert len(projects) == 2
    for project in projects:
        project.rmdir()


@pytest.mark.slow
@pytest.mark.parametrize("precision", ["double", "single"])
@pytest.mark.parametrize("seed", range(8))
def test_specialised_groups_give_the_oracles_spikes(all_large, seed, precision):
    scenario = random_scenario(seed)
    assert_fired(
        Brian2Cpp(scenario.circuit, scenario.names, precision).run(scenario.currents), scenario.fired
    )


@pytest.mark.slow
@pytest.mark.parametrize("rule", [rule for rule, case in BY_HAND.items() if "b" in case.circuit])
def test_specialised_groups_by_hand(all_large, rule):
    case = BY_HAND[rule]
    assert_fired(Brian2Cpp(case.circuit, case.names).run(case.currents), case.fired)


@pytest.mark.slow
def test_no_step_is_lost_or_gained_in_an_hour():
    circuit = Circuit((Population("a", refractory=2, driven=True),))
    activity = Brian2Cpp(circuit, ["a"], "single").run({"a": np.full((90_000, 1, 1, 1), 2)})
    np.testing.assert_array_equal(activity.spikes["a"].steps, np.arange(0, 3_600_000, 3))


@pytest.mark.slow
@pytest.mark.parametrize("backend", ["brian2", "brian2-cpp"])
def test_two_processes_share_a_cold_cache_in_silence(backend, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    (work := tmp_path / "work").mkdir()
    code = f"""
import sys
from circuits import assert_fired
from random_circuits import random_scenario
from lobula.experiments.backends import simulator
scenario = random_scenario(1)
simulator(scenario.circuit, "{backend}", scenario.names)  # dropped without having run
assert_fired(simulator(scenario.circuit, "{backend}", scenario.names).run(scenario.currents), scenario.fired)
if "{backend}" == "brian2":
    simulator(scenario.circuit, "brian2").group("p1")
assert sys.excepthook is sys.__excepthook__
"""

    def run(count):
        for process in [python(code, work) for _ in range(count)]:
            assert (process.communicate()[0], process.returncode) == ("", 0)
        return {path: time for path, time in files(tmp_path).items() if path.suffix != ".lock"}

    assert run(2) == run(1) != {}
    assert not list(work.iterdir()) and not list(tmp_path.rglob(".partial-*"))


@pytest.mark.slow
def test_the_whole_agent_gives_the_same_spikes_in_every_mode_on_real_footage(data):
    agent = paper()
    currents = agent.eye()(read(data / "footage" / "dashcam-13.mp4").array()[:30])
    names = [p.name for p in agent.circuit.populations]
    reference = Brian2(agent.circuit, names).run(currents).spikes
    assert len(reference["lgmd"].steps)
    for precision in ("double", "single"):
        spikes = Brian2Cpp(agent.circuit, names, precision).run(currents).spikes
        assert max(mismatch(reference[name], spikes[name]) for name in names) <= 0.001
