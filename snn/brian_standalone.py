"""Brian2 as a standalone C++ program, compiled once for each wiring and kept in the user's cache."""

import hashlib
import os
import shlex
import shutil
import subprocess
import time
from collections.abc import Callable, Collection, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from ..stimuli.errors import InputError
from ..stimuli.source import naming
from .brian import EXACT_FLAGS, cache, network, session
from .brian_model import DECLARATIONS, HAIR, MILLI, Model
from .circuit import Circuit
from .simulator import Activity, Currents, Simulator

FLAGS = {
    "double": EXACT_FLAGS,
    "single": ["-w", "-O3", "-std=c++11", "-ffast-math", "-fno-finite-math-only"],  # Brian2's own
}
TUNING = ["-march=native", "-funroll-loops"]  # unrolling speeds up the search for spikes, a third of the work
KEPT_PROJECTS, KEPT_SECONDS = 16, 86400  # the cache keeps the last used, and all that may still be in use

# These wrap Brian2's run of one frame in a loop over the input, so that the program takes clips of any
# length, which a TimedArray cannot. Time is set afresh for each frame, or its rounding would add up.
BEFORE_FRAME = """
std::ifstream input(results_dir + "currents", std::ios::binary);
std::vector<float> currents({cells});
double seconds = 0;
for (long frame = 0; input.read((char*)currents.data(), currents.size() * sizeof(float)); frame++) {{
    {copies}
    circuit.t = frame * {duration!r};
"""
AFTER_FRAME = """
    seconds += Network::_last_run_time;
}
Network::_last_run_time = seconds;
"""


class Brian2Cpp(Simulator):
    """With `precision` "single", float32 and Brian2's own fast-math flags: Brian2 at its quickest."""

    streams = False

    def __init__(self, circuit: Circuit, record: Collection[str] = (), precision: str = "double") -> None:
        super().__init__(circuit, record)
        if precision not in HAIR:
            raise InputError(f"{precision}: no such precision; choose {' or '.join(HAIR)}")
        self.precision = precision
        self._float = np.float32 if precision == "single" else np.float64
        self.reset(circuit)

    def reset(self, circuit: Circuit | None = None) -> None:
        if circuit is None:
            return
        super().__init__(circuit, self.record)
        self._model = Model(circuit, specialise=True, precision=self.precision)
        self._driven = [p for p in circuit.populations if p.driven]
        self.project = compiled(self._generate, [*FLAGS[self.precision], *TUNING], self._identity())

    def _identity(self) -> Iterator[bytes]:
        """The model, but for its numbers."""
        model = self._model
        inputs = (self.circuit.frame_steps, [p.name for p in self._driven], self.record, model.places)
        yield repr((self.precision, inputs, model.newer)).encode()
        for part in (*model.groups.values(), *model.bundles):
            for field in vars(replace(part, numbers={})).values():
                yield field.tobytes() if isinstance(field, np.ndarray) else repr(field).encode()

    def _generate(self, folder: Path) -> None:
        preferences = {
            "core.default_float_dtype": self._float,
            "codegen.cpp.extra_compile_args": FLAGS[self.precision],
            "devices.cpp_standalone.openmp_threads": 0,
        }
        with session(preferences, standalone=True) as b2:
            device, net = b2.get_device(), network(b2, self._model, self.record)
            copies, cells = [], 0
            for p in self._driven:
                place = self._model.places[p.name]
                drive = device.get_array_name(net[place.group].variables["drive"])
                copies.append(f"std::copy_n(&currents[{cells}], {p.size}, {drive} + {place.cells.start});")
                cells += p.size
            duration = self.circuit.frame_steps * MILLI
            before = BEFORE_FRAME.format(cells=cells, copies="\n".join(copies), duration=duration)
            device.apply_run_args()
            device.insert_code("before_network_run", before)
            device.insert_code("after_network_run", AFTER_FRAME)
            net.run(duration * b2.second, namespace={})
            device.build(str(folder), compile=False, run=False)

    def _run(self, currents: Currents, frames: int) -> Activity:
        model = self._model
        with TemporaryDirectory(prefix="lobula-") as scratch:
            folder = Path(scratch)
            with (folder / "currents").open("wb") as file:
                file.writelines(currents[p.name][frame] for frame in range(frames) for p in self._driven)
            command = [str(self.project / "main"), "--results_dir", f"{folder}{os.sep}"]
            for part in (*model.groups.values(), *model.bundles):
                for variable, values in part.numbers.items():
                    path = folder / f"{part.name}.{variable}"
                    values.astype(
                        np.int32 if DECLARATIONS.get(variable) == "integer" else self._float
                    ).tofile(path)
                    command.append(f"{path.name}={path}")
            _mark_used(self.project)
            call(command, self.project)

            def result(monitor: str, variable: str, dtype: type) -> np.ndarray:
                (path,) = folder.glob(f"_dynamic_array_{monitor}_{variable}_*")
                return np.fromfile(path, dtype)

            tallies = result("counts", "spikes", np.int32).reshape(frames * self.circuit.frame_steps, -1)
            spikes = {
                name: (result(f"raster_{n}", "t", np.float64), result(f"raster_{n}", "i", np.int32))
                for n, name in enumerate(self.record)
            }
            seconds = float((folder / "last_run_info.txt").read_text().split()[0])
        return model.activity(tallies, spikes, seconds)


def compiled(generate: Callable[[Path], None], flags: list[str], identity: Iterable[bytes]) -> Path:
    """The folder of the project that `generate` writes, with its program `main`.

    It is compiled once for each `identity`, set of tools and processor.
    """
    command = [*_compiler(), *flags]
    machine = call([*command, "-dM", "-E", "-x", "c++", os.devnull])
    code = [path.read_text("utf-8") for path in sorted(Path(__file__).parent.glob("brian*.py"))]
    digest = hashlib.sha256(repr((machine, version("brian2"), code)).encode())
    for part in identity:
        digest.update(part)
    project = cache() / "standalone" / digest.hexdigest()[:24]
    _mark_used(project)
    if (project / "main").exists():
        return project
    with naming(str(cache()), cause="cannot keep compiled code; set XDG_CACHE_HOME to a writable folder"):
        project.parent.mkdir(parents=True, exist_ok=True)
        _prune(project.parent)
        # Built aside and then renamed, so that two runs at once never see half a program.
        with TemporaryDirectory(prefix=".partial-", dir=project.parent) as scratch:
            folder = Path(scratch) / "project"
            generate(folder)
            _make(folder, command)
            try:
                folder.rename(project)
            except OSError:
                if not (project / "main").exists():
                    raise
    return project


def _mark_used(project: Path) -> None:
    with suppress(OSError):  # not there yet, or read-only
        os.utime(project)


def _prune(folder: Path) -> None:
    with suppress(FileNotFoundError):  # another run is pruning too
        projects = sorted(((path.stat().st_mtime, path) for path in folder.iterdir()), reverse=True)
        for used, path in projects[KEPT_PROJECTS:]:
            if used < time.time() - KEPT_SECONDS:
                (path / "main").unlink(missing_ok=True)  # first, so that the rest never looks compiled
                shutil.rmtree(path, ignore_errors=True)


def _make(folder: Path, compiler: list[str]) -> None:
    """Compile as two units, since Brian2's makefile spends most of its time on each file's headers."""
    setup = [folder / name for name in ("main.cpp", "objects.cpp", "run.cpp")]
    loop = [path for path in sorted(folder.rglob("*.cpp")) if path not in setup]
    for unit, paths, flags in (("loop", loop, []), ("setup", setup, ["-O0"])):
        sources = [path.read_text("utf-8") for path in paths]
        for n, source in enumerate(sources):
            if "namespace {" in source:  # each file has its own copy of Brian2's helper functions
                source = source.replace("namespace {", f"namespace helpers_{n} {{")
                sources[n] = source.replace(
                    "namespace brian;", f"namespace brian; using namespace helpers_{n};"
                )
        (folder / f"{unit}.cc").write_text("\n".join(sources), "utf-8")
        call([*compiler, *flags, "-I.", "-c", f"{unit}.cc"], folder)
    # At link time -ffast-math only flushes subnormal numbers to zero. Leaks reach them, and they are slow.
    call([*_compiler(), "-ffast-math", "loop.o", "setup.o", "-o", "main"], folder)


def _compiler() -> list[str]:
    return shlex.split(os.environ.get("CXX", "g++"))


def call(command: list[str], folder: Path | None = None) -> str:
    try:
        return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True).stdout
    except (OSError, subprocess.CalledProcessError) as error:
        cause = (getattr(error, "stderr", "") or str(error)).strip().splitlines()[0]
        raise InputError(
            f"brian2-cpp: {command[0]} failed ({cause}); the brian2 back end needs no compiler"
        ) from error
