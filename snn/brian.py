"""The reference simulator: Brian2 in runtime mode."""

import io
import logging
import os
import sys
import warnings
from collections.abc import Collection, Generator, Sequence
from contextlib import contextmanager, redirect_stderr, redirect_stdout
from pathlib import Path
from typing import Any

import numpy as np

from ..stimuli.errors import InputError
from .brian_model import DECLARATIONS, Model
from .circuit import Circuit
from .simulator import Activity, Currents, Simulator

# Brian2's own flags include -ffast-math, which lets the compiler reorder arithmetic.
EXACT_FLAGS = ["-w", "-O3", "-g0", "-std=c++11", "-ffp-contract=off", "-fno-trapping-math"]
PREFERENCES = {
    "core.default_float_dtype": np.float64,
    "core.stop_on_keyboard_interrupt": False,  # or Ctrl-C would pass half a run off as whole
}


class Brian2(Simulator):
    """Runs on `target` "cython" or "numpy"; by default Cython, if it compiles.

    `network` is the live `brian2.Network`, and what is added to it runs along until the next reset:

        monitor = brian2.StateMonitor(simulator.group("lgmd_s"), "v", record=[0], when="thresholds")
        simulator.network.add(monitor)
    """

    def __init__(self, circuit: Circuit, record: Collection[str] = (), target: str = "auto") -> None:
        super().__init__(circuit, record)
        if target not in ("auto", "cython", "numpy"):
            raise InputError(f"{target}: no such Brian2 target; choose auto, cython or numpy")
        self.target = "cython" if target == "auto" else target
        self._build(circuit)
        if self.target == "cython" and (failure := self._compile()):
            if target == "cython":
                raise InputError(f"brian2: cannot compile ({failure}); the numpy target needs no compiler")
            self.target = "numpy"
            self._build(circuit)

    def group(self, name: str) -> Any:
        """A population's cells, as a `brian2.Subgroup` of the network."""
        place = self._model.places[self.circuit[name].name]
        with self._session():
            return self.network[place.group][place.cells]

    def reset(self, circuit: Circuit | None = None) -> None:
        if self.network.t_ or circuit not in (None, self.circuit):
            self._build(circuit or self.circuit)

    def _session(self) -> Any:
        # Each Cython module takes seconds to compile, so only the loops over cells and synapses get one.
        preferences = {"codegen.target": "numpy", "codegen.runtime.cython.cache_dir": str(cache() / "cython")}
        return session(preferences | {"codegen.cpp.extra_compile_args": EXACT_FLAGS})

    def _build(self, circuit: Circuit) -> None:
        super().__init__(circuit, self.record)
        self._model = model = Model(circuit)
        with self._session() as b2:
            self.network = network(b2, model, self.record)
            for part in (*model.groups.values(), *model.bundles):
                for variable, values in part.numbers.items():
                    self.network[part.name].variables[variable].set_value(values)
            if self.target == "cython":
                for name in ("cells", *(bundle.name for bundle in model.bundles if bundle.pre)):
                    self.network[name].codeobj_class = b2.CythonCodeObject

    def _compile(self) -> BaseException | None:
        """The compiler's failure, if any."""
        with self._session() as b2, redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
            try:
                self.network.run(0 * b2.ms, namespace={})
            except b2.BrianObjectException as error:
                return error.__cause__
        return None

    def _run(self, currents: Currents, frames: int) -> Activity:
        net, frame_steps, elapsed = self.network, self.circuit.frame_steps, []
        steps = iter(range(frames * frame_steps))

        def feed() -> None:
            frame, late = divmod(next(steps), frame_steps)
            if not late:
                drive = net["cells"].variables["drive"].get_value()
                for name, values in currents.items():
                    drive[self._model.places[name].cells] = values[frame].ravel()

        rasters = {name: net[f"raster_{n}"] for n, name in enumerate(self.record)}
        with self._session() as b2:
            for monitor in (net["counts"], *rasters.values()):  # they hold one chunk, never the whole clip
                monitor.resize(0)
                monitor.variables["N"].set_value(0)
            feeder = b2.NetworkOperation(feed, clock=net["cells"].clock, name="feeder")
            net.add(feeder)
            try:
                duration = frames * frame_steps * b2.ms
                net.run(duration, report=lambda seconds, *_: elapsed.append(float(seconds)), namespace={})
            finally:
                net.remove(feeder)
        spikes = {name: (_values(raster, "t"), _values(raster, "i")) for name, raster in rasters.items()}
        return self._model.activity(_values(net["counts"], "spikes"), spikes, elapsed[-1])


def network(b2: Any, model: Model, record: Sequence[str]) -> Any:
    """The model's Brian2 objects, still without its numbers. Fixed names keep the generated code the same."""
    clock = b2.Clock(b2.ms, name="steps")
    net = b2.Network(name="circuit")
    net.schedule = ["start", "groups", "thresholds", "resets", "synapses", "end"]

    equations = "spikes : integer\nheld : integer\nnewer : integer (linked)"
    tallies = b2.NeuronGroup(len(model.newer), equations, clock=clock, name="tallies")
    tallies.newer = b2.linked_var(tallies, "held", index=np.array(model.newer))
    tallies.run_regularly("spikes = newer", when="start", name="tallies_pass")
    tallies.run_regularly("held = spikes", when="end", name="tallies_hold")
    counts = b2.StateMonitor(tallies, "spikes", np.arange(1 + model.channels), when="end", name="counts")
    net.add(tallies, counts)

    for cells in model.groups.values():
        group = b2.NeuronGroup(
            cells.size,
            cells.equations,
            threshold="v > v_threshold",
            reset=cells.reset,
            clock=clock,
            name=cells.name,
        )
        # Linked in the reset alone, since a group with an indexed link can have no subgroups.
        resetter = group.resetter["spike"]
        resetter.variables = b2.core.variables.Variables(resetter)
        resetter.variables.add_reference("tally", tallies, "spikes", index="channel")
        group.run_regularly(cells.update, when=cells.when, name=f"{cells.name}_update")
        net.add(group)

    for bundle in model.bundles:
        post = net[bundle.post]
        options = {"model": f"w : {DECLARATIONS[model.groups[bundle.post].inlet]}", "name": bundle.name}
        if bundle.pre:
            delay = bundle.delays[0] * b2.second if len(bundle.delays) == 1 else None
            synapses = b2.Synapses(
                net[bundle.pre], post, on_pre=bundle.code, delay=delay, clock=clock, **options
            )
        else:
            synapses = b2.Synapses(tallies, post, clock=clock, **options)
            synapses.run_regularly(bundle.code, when="synapses", name=f"{bundle.name}_pool")
        synapses.connect(i=bundle.sources, j=bundle.targets, namespace={})
        if len(bundle.delays) > 1:
            synapses.pre.variables["delay"].set_value(bundle.delays)
        net.add(synapses)

    for n, name in enumerate(record):
        place = model.places[name]
        net.add(b2.SpikeMonitor(net[place.group][place.cells], name=f"raster_{n}"))
    for part in net.sorted_objects:
        part._network = net.id  # or Brian2 warns of each one that is dropped before it has run
    return net


@contextmanager
def session(preferences: dict[str, Any], standalone: bool = False) -> Generator[Any]:
    """Brian2, with a device and preferences of our own. Both are global, so the caller's are put back."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module=r"brian2\.|pyparsing", category=DeprecationWarning)
        b2 = brian2()
        preferences = PREFERENCES | preferences
        before = {name: b2.prefs[name] for name in preferences}
        device = b2.devices.cpp_standalone.device.CPPStandaloneDevice() if standalone else "runtime"
        b2.set_device(device, build_on_run=False)
        try:
            b2.prefs.update(preferences)
            yield b2
        finally:
            b2.prefs.update(before)
            b2.devices.reset_device()


def cache() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").absolute() / "lobula" / "brian2"


def brian2() -> Any:
    if "brian2" not in sys.modules:
        # Importing it takes over the reporting of all the program's errors and warnings.
        excepthook = sys.excepthook
        __import__("brian2")
        sys.excepthook = excepthook
        logging.captureWarnings(False)
    return sys.modules["brian2"]


def _values(monitor: Any, variable: str) -> np.ndarray:
    return monitor.variables[variable].get_value()
