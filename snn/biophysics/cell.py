"""Runs trials in Brian2. As standalone C++, one program serves every stimulus, seed and parameter."""

from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np

from ...stimuli.errors import InputError
from ..brian import EXACT_FLAGS, cache, session
from ..brian_standalone import call, compiled
from .equations import INPUTS, MONITORS, network, start
from .parameters import Parameters

BACKENDS = ("brian2-cpp", "brian2")
FLAGS = [*EXACT_FLAGS, "-fno-math-errno"]

# These wrap Brian2's run of 1 ms in a loop over the input. Monitors are emptied into files as it goes.
BEFORE_MS = """
{dt}[0] = {time_step}[0];
std::ifstream input(results_dir + "drive", std::ios::binary);
std::ofstream fast(results_dir + "fast", std::ios::binary), slow(results_dir + "slow", std::ios::binary);
double row[{inputs}];
for (long ms = 0; input.read((char*)row, sizeof(row)); ms++) {{
    {copies}
    lgmd.t = ms * 1e-3;
"""
FLUSH = """
    for (size_t k = 0; k < {times}.size(); k++) {{
        float sample[] = {{{values}}};
        {name}.write((char*)sample, sizeof(sample));
    }}
    {times}.clear();
"""


@dataclass(frozen=True)
class Trial:
    """In SI units. `equations.MONITORS` gives each trace's interval."""

    spike_times: np.ndarray
    traces: dict[str, np.ndarray]

    @property
    def duration(self) -> float:
        return len(self.traces["calcium"]) / 1000


class Cell:
    """The biophysical LGMD on `brian2-cpp`, or in runtime mode on `brian2`, which needs no compiler."""

    def __init__(self, backend: str = BACKENDS[0]) -> None:
        if backend not in BACKENDS:
            raise InputError(_refusal(backend))
        self.backend = backend
        if backend == "brian2-cpp":
            sources = map(Path.read_bytes, sorted(Path(__file__).parent.glob("*.py")))
            self.project = compiled(_generate, FLAGS, sources)

    def run(self, drive: np.ndarray, p: Parameters) -> Trial:
        """One trial, from rest."""
        trial = self._standalone(drive, p) if self.backend == "brian2-cpp" else _runtime(drive, p)
        if not all(np.isfinite(trace).all() for trace in trial.traces.values()):
            suspects = [name for name, value in p if value != type(p).model_fields[name].default]
            raise InputError(f"the cell became unstable; check {', '.join(suspects) or 'time_step'}")
        return trial

    def _standalone(self, drive: np.ndarray, p: Parameters) -> Trial:
        with TemporaryDirectory(prefix="lobula-") as scratch:
            folder = Path(scratch)
            drive.astype(np.float64).tofile(folder / "drive")
            numbers = [f"cell.{name}={value!r}" for name, value in start(p).items()]
            call([str(self.project / "main"), "--results_dir", f"{folder}/", *numbers], self.project)
            traces = {}
            for name, (_, variables) in MONITORS.items():
                samples = np.fromfile(folder / name, np.float32).reshape(-1, len(variables))
                traces |= zip(variables, samples.T, strict=True)
            (spikes,) = folder.glob("_dynamic_array_spikes_t_*")
            return Trial(np.fromfile(spikes), traces)


def live_network(drive: np.ndarray, p: Parameters) -> Any:
    """A `brian2.Network` to extend and run. Its parts are named `cell`, `spikes`, `fast` and `slow`."""
    with session({}) as b2:
        net = network(b2, p)
        cell = net["cell"]
        cell.set_states(start(p), units=False)
        inputs = [cell.variables[name].get_value() for name in INPUTS]
        now = net["slow"].clock.variables["timestep"].get_value()

        def feed() -> None:  # not a TimedArray, which Cython would compile again for every length
            for variable, value in zip(inputs, drive[min(now[0], len(drive) - 1)], strict=True):
                variable[0] = value

        net.add(b2.NetworkOperation(feed, clock=net["slow"].clock, when="before_start", name="feed"))
        return net


def _runtime(drive: np.ndarray, p: Parameters) -> Trial:
    preferences = {"codegen.cpp.extra_compile_args": FLAGS}
    with session(preferences | {"codegen.runtime.cython.cache_dir": str(cache() / "cython")}) as b2:
        net = live_network(drive, p)
        net.run(len(drive) * b2.ms, namespace={})
        traces = {
            v: getattr(net[name], f"{v}_")[0].astype("f4") for name in MONITORS for v in MONITORS[name][1]
        }
        return Trial(np.array(net["spikes"].t_), traces)


def _generate(folder: Path) -> None:
    with session({"devices.cpp_standalone.openmp_threads": 0}, standalone=True) as b2:
        device, net = b2.get_device(), network(b2, Parameters())

        def array(owner: str, variable: str, data: bool = True) -> str:
            return device.get_array_name(net[owner].variables[variable], access_data=data)

        copies = "\n".join(f"{array('cell', name)}[0] = row[{n}];" for n, name in enumerate(INPUTS))
        step = {name: array("cell", name) for name in ("dt", "time_step")}
        device.apply_run_args()
        device.insert_code("before_network_run", BEFORE_MS.format(inputs=len(INPUTS), copies=copies, **step))
        for name, (_, variables) in MONITORS.items():
            values = ", ".join(f"(float){array(name, variable, False)}(k, 0)" for variable in variables)
            flush = FLUSH.format(name=name, times=array(name, "t", False), values=values)
            device.insert_code("after_network_run", flush)
        device.insert_code("after_network_run", "}")
        net.run(b2.ms, namespace={})
        device.build(str(folder), compile=False, run=False)
    # Brian2 asks the system for the time at every step, which takes as long as this cell's step does.
    loop = folder / "network.cpp"
    loop.write_text(loop.read_text("utf-8").replace("current = std::clock();", "current = start;"), "utf-8")


def _refusal(backend: str) -> str:
    if backend in ("loihi", "fast-loihi", "nengo", "nir", "fast", "rate"):
        return (
            f"{backend}: cannot run the biophysical LGMD, whose conductance-based synapses, voltage-gated "
            "channels and coupled compartments need steps of microseconds. Loihi and the other targets have "
            f"current-based point neurons and a 1 ms step. Choose {' or '.join(BACKENDS)}"
        )
    return f"{backend}: no such back end; choose {' or '.join(BACKENDS)}"
