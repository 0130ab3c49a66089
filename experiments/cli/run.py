"""`lobula run`."""

from typing import Annotated

from typer import Option

from .common import Agent, Backend, Fps, Input, Json, Out, Overwrite, Whole, progress, show, wrote


def run(
    source: Input,
    agent: Agent = "paper",
    backend: Backend = "fast",
    whole: Whole = False,
    fps: Fps = None,
    out: Out = None,
    video: Annotated[bool, Option("--video", help="With --out, write an annotated video too.")] = False,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Alarms for one input."""
    from ..run import FIGURE, JSON, VIDEO, first, run, spells, verdict

    with progress() as update:
        result = run(
            source, agent, backend, whole, fps, (), update, out=out, video=video, overwrite=overwrite
        )
    seconds, subsystem = result.seconds, result.agent.genes.subsystem
    times = len(spells(result.alarm))
    others = {name: first(flags) for name, flags in result.alarms.items() if name != subsystem}
    show(
        result.as_json() if as_json else {},
        as_json,
        f"{result.name}: {verdict(result.alarm_time)}"
        + (f" (frame {result.alarm_frame})" if times else "")
        + (f", the first of {times}" if times > 1 else ""),
        *(f"  unused {name}: {verdict(frame and frame / result.fps)}" for name, frame in others.items()),
        f"{result.frames} frames ({result.frames / result.fps:.1f} s) through the {subsystem} on {backend}: "
        f"built in {seconds['build']:.2f} s, simulated in {seconds['simulate']:.3f} s",
        wrote(out, [JSON, FIGURE, *[VIDEO] * video]),
    )
