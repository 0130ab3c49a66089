"""`lobula run`."""

import sys
from contextlib import redirect_stdout
from typing import Annotated, Any

from typer import Argument, Exit, Option

from .common import (
    Agent,
    Backend,
    Fps,
    Json,
    Out,
    Overwrite,
    Sensitivity,
    Sensor,
    Whole,
    progress,
    sensor_size,
    show,
    wrote,
)

INPUTS = "A video, a folder of images, a .npy or event file; or a camera, a pipe, or - for standard input."


def run(
    source: Annotated[str, Argument(metavar="INPUT", help=INPUTS)],
    agent: Agent = None,
    sensitivity: Sensitivity = None,
    backend: Backend = "fast",
    whole: Whole = False,
    fps: Fps = None,
    sensor: Sensor = None,
    out: Out = None,
    video: Annotated[bool, Option("--video", help="With --out, write an annotated video too.")] = False,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Alarms for one input; from a camera or a pipe, as they happen."""
    from ...stimuli.errors import InputError
    from ...stimuli.feed import is_feed
    from ..run import FIGURE, JSON, VIDEO, listed, run

    settings: dict[str, Any] = {"backend": backend, "whole": whole, "fps": fps, "sensitivity": sensitivity}
    if is_feed(source):
        if out or video or sensor:
            raise InputError(
                f"{source}: --out, --video and --sensor are for files; a pipe or camera gives video"
            )
        _run_live(source, agent, settings, as_json)
        return
    with progress() as update:
        settings |= {"sensor": sensor_size(sensor), "out": out, "video": video, "overwrite": overwrite}
        result = run(source, agent, progress=update, **settings)
    show(
        result.as_json() if as_json else {},
        as_json,
        *_summary(result, listed(result)),
        result.sensor and f"Events of a {result.sensor[0]}×{result.sensor[1]} sensor",
        wrote(out, [JSON, FIGURE, *[VIDEO] * video]),
    )


def _run_live(source: str, agent: str | None, settings: dict[str, Any], as_json: bool) -> None:
    from ..live import run_live

    alarms_go_to = sys.stderr if as_json else sys.stdout
    with redirect_stdout(sys.stderr):  # as `progress` does, without a bar for alarms to break into
        result = run_live(
            source,
            agent,
            on_alarm=lambda alarm: print(alarm, file=alarms_go_to, flush=True),
            on_notice=lambda notice: print(notice, file=sys.stderr, flush=True),
            **settings,
        )
    show(
        result.as_json() if as_json else {},
        as_json,
        *_summary(result, result.alarms),
        f"Dropped {result.dropped} of the frames" if result.dropped else None,
        f"Skipped {result.damaged} damaged pictures" if result.damaged else None,
    )
    if result.interrupted:
        raise Exit(130)


def _summary(result: Any, alarms: dict[str, list[Any]]) -> list[str]:
    from ...snn.agent import FPS
    from ..run import verdict

    seconds, subsystem = result.seconds, result.agent.genes.subsystem
    own, others = alarms.get(subsystem, []), {name: alarms[name] for name in alarms if name != subsystem}
    return [
        f"{result.name}: {own[0] if own else verdict(None)}" + f", the first of {len(own)}" * (len(own) > 1),
        *(f"  unused {name}: {verdict(some[0].time if some else None)}" for name, some in others.items()),
        f"{result.frames} frames ({result.frames / FPS:.1f} s) through the {subsystem} on {result.backend}: "
        f"built in {seconds['build']:.2f} s, simulated in {seconds['simulate']:.3f} s",
    ]
