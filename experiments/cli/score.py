"""`lobula score`."""

from typing import Any, cast

from .common import Agent, Backend, Cores, Fps, Json, Rule, Set, progress, show, table


def score(
    clips: Set,
    agent: Agent = "paper",
    backend: Backend = "fast",
    rule: Rule = "strict",
    fps: Fps = None,
    cores: Cores = None,
    as_json: Json = False,
) -> None:
    """Hits, false alarms and lead times on a labelled set."""
    from ..score import score

    with progress() as update:
        content = score(clips, agent, backend, cast(Any, rule), fps, update, cores=cores).as_json()
    columns = ("path", "contact_time", "alarm_time", "lead_time", "correct")
    low, high = content["balanced_accuracy_interval"]
    lead = content["median_lead_time"]
    show(
        content,
        as_json,
        table({name: clip[name] for name in columns} for clip in content["clips"]),
        f"\nHits: {content['hits']} of {content['collisions']} collisions, by the {rule} rule"
        + ("" if lead is None else f", with a median warning of {lead:.2f} s"),
        f"False alarms: {content['false_alarms']} of {content['non_collisions']} other clips",
        f"Balanced accuracy: {content['balanced_accuracy']:.2f} (95% interval {low:.2f} to {high:.2f})",
    )
