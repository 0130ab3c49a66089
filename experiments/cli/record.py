"""`lobula record`, and the experiments of `lobula reproduce` that use the same cell."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, BadParameter, Option

from .common import Fps, Json, Out, Overwrite, Seed, Sensor, progress, sensor_size, show, table, wrote

if TYPE_CHECKING:
    from ...snn.biophysics.parameters import Parameters

LOCUST = ("peak-time", "adaptation")


def record(
    source: Annotated[
        str,
        Argument(
            metavar="INPUT",
            help="A video, a folder of images, a .npy or event file; or a protocol: loom:30, disc:30 or "
            "recede:30 (l/|v| in ms), translate:10:40 (size in degrees, degrees/s), step:4 (nA).",
        ),
    ],
    fps: Fps = None,
    sensor: Sensor = None,
    fov: Annotated[
        float | None, Option("--fov", metavar="DEGREES", help="The camera's horizontal field.  [default: 60]")
    ] = None,
    seed: Seed = 0,
    trials: Annotated[int, Option("--trials", metavar="N", help="Repeats, each with its own noise.")] = 1,
    block: Annotated[
        list[str] | None,
        Option(
            "--block",
            metavar="NAME",
            help="sodium, potassium, calcium, adaptation, excitation, inhibition or lateral-inhibition.",
        ),
    ] = None,
    parameters: Annotated[
        Path | None, Option("--parameters", metavar="FILE", help="JSON with the parameters to change.")
    ] = None,
    changes: Annotated[
        list[str] | None, Option("--set", metavar="NAME=VALUE", help="A parameter: g_kca=0.04S/cm2.")
    ] = None,
    backend: Annotated[str, Option("--backend", metavar="B", help="brian2-cpp or brian2.")] = "brian2-cpp",
    out: Out = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Voltages and spikes of the biophysical LGMD."""
    from ..record import FILES, record

    with progress() as update:
        recording = record(
            source,
            fps,
            fov,
            seed,
            sensor=sensor_size(sensor),
            trials=trials,
            block=block or (),
            parameters=_parameters(parameters, _pairs(changes)),
            backend=backend,
            out=out,
            overwrite=overwrite,
            progress=update,
        )
    counts = ", ".join(str(len(trial.spike_times)) for trial in recording.trials)
    show(
        recording.as_json(),
        as_json,
        f"{recording.name}: {counts} spikes in {recording.duration:.2f} s",
        wrote(out, FILES) or "Pass --out DIR for the traces and a figure.",
    )


def locust(
    name: str,
    out: Path,
    backend: str | None,
    trials: int | None,
    seed: int,
    settings: list[str] | None,
    overwrite: bool,
    as_json: bool,
) -> None:
    """A setting is a parameter, `parameters=FILE`, or for peak-time `spikes=PATH`."""
    from ..reproduce_gabbiani import EXPERIMENTS

    pairs = _pairs(settings)
    spikes = [value for key, value in pairs if key == "spikes" and name == "peak-time"]
    changes = [(key, value) for key, value in pairs if key != "parameters" and value not in spikes]
    given = {"spikes": spikes or None, "backend": backend, "trials": trials, "seed": seed}
    with progress() as update:
        content = EXPERIMENTS[name](
            out,
            parameters=_parameters(dict(pairs).get("parameters"), changes),
            overwrite=overwrite,
            progress=update,
            **{key: value for key, value in given.items() if value is not None},
        )
    show(content, as_json, table(content["table"]), f"\nWrote {', '.join(content['files'])}")


def _pairs(assignments: list[str] | None) -> list[tuple[str, str]]:
    for assignment in assignments or ():
        if "=" not in assignment:
            raise BadParameter(f"{assignment} is not NAME=VALUE", param_hint="--set")
    return [(name, value) for name, _, value in (each.partition("=") for each in assignments or ())]


def _parameters(file: Path | str | None, changes: list[tuple[str, str]]) -> Parameters:
    from ...snn.biophysics.parameters import Parameters

    return Parameters.load(file).changed(**dict(changes))
