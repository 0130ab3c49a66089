"""`lobula score`."""

from typing import Annotated, Any, cast

from typer import Option

from .common import (
    Agent,
    Backend,
    Cores,
    Fps,
    Json,
    Rule,
    Sensitivity,
    Sensor,
    Set,
    progress,
    sensor_size,
    show,
    table,
)


def score(
    clips: Set,
    agent: Agent = None,
    sensitivity: Sensitivity = None,
    baseline: Annotated[
        bool, Option("--baseline", help="Score optical flow too; `--agent flow` scores it alone.")
    ] = False,
    backend: Backend = "fast",
    rule: Rule = "strict",
    fps: Fps = None,
    sensor: Sensor = None,
    cores: Cores = None,
    as_json: Json = False,
) -> None:
    """Hits, false alarms and lead times on a labelled set."""
    from ...snn.agent import AnyAgent
    from ..score import score

    with progress() as update:
        shared = backend, cast(Any, rule), fps, update
        options: dict[str, Any] = {"sensor": sensor_size(sensor), "cores": cores}
        # Loaded first, so that a fault in either detector shows before the long wait.
        loaded = AnyAgent.load(agent, sensitivity=sensitivity)
        flow = score(clips, "flow", *shared, **options).as_json() if baseline else None
        content = score(clips, agent and loaded, *shared, sensitivity=sensitivity, **options).as_json()
    columns = ["path", "contact_time", "alarm_time", "lead_time", "side", "correct"]
    if not any(clip["side"] for clip in content["clips"]):
        columns.remove("side")
    rows = [{name: clip[name] for name in columns} for clip in content["clips"]]
    for row, clip in zip(rows, flow["clips"] if flow else (), strict=False):
        row |= {"flow_alarm_time": clip["alarm_time"], "flow_correct": clip["correct"]}
    show(
        content | ({"baseline": flow} if flow else {}),
        as_json,
        table(rows),
        "\n" + _summary(content),
        "\nThe optical-flow baseline\n" + _summary(flow) if flow else None,
    )


def _summary(content: dict[str, Any]) -> str:
    def figure(name: str, unit: str = "") -> str:
        low, high = content[f"{name}_interval"]
        return f"{content[name]:.2f}{unit} (95% interval {low:.2f} to {high:.2f})"

    lead, others = content["median_lead_time"], content["non_collisions"]
    return (
        f"Hits: {content['hits']} of {content['collisions']} collisions, by the {content['rule']} rule"
        + ("" if lead is None else f", with a median warning of {lead:.2f} s")
        + f"\nFalse alarms: {content['false_alarms']} of {others} other clips"
        + (f"; {figure('false_alarms_per_minute', ' a minute')}" if others else "")
        + f"\nBalanced accuracy: {figure('balanced_accuracy')}"
    )
