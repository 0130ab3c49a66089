"""An agent for another platform."""

from pathlib import Path
from typing import Any

from ..snn.agent import Agent
from ..stimuli.errors import InputError
from .outputs import claim, writing
from .stream import cells

SUFFIXES = {"loihi": ".loihi.json", "nengo": "_nengo.py", "nir": ".nir"}


def export(
    agent: Agent | str | Path,
    to: str,
    out: str | Path | None = None,
    whole: bool = False,
    *,
    overwrite: bool = False,
    chips: int = 1,
    delay_nodes: bool = False,
) -> dict[str, Any]:
    """Write `out`, a file or a folder for one, and report on it.

    Without `out`, `loihi` only reports its budget, and the others write into the current folder.
    """
    if to not in SUFFIXES:
        raise InputError(f"{to}: no such target; choose {', '.join(SUFFIXES)}")
    name = ("agent" if isinstance(agent, Agent) else Path(agent).stem) + SUFFIXES[to]
    source, agent, path = agent, Agent.load(agent), Path(out or name)
    circuit = cells(agent, whole).circuit
    if to == "loihi" and out is None:
        from ..export.budget import budget
        from ..export.quantise import report as rounding

        return {"to": to, "path": None, **budget(circuit, chips), "quantising": rounding(circuit)}
    with writing(path):
        if path.is_dir() or str(out).endswith("/"):
            path /= name
        claim(path.parent, path.name, overwrite=overwrite, source=source)
        if to == "loihi":
            from ..export.budget import export_loihi

            report = export_loihi(circuit, path, chips)
        elif to == "nir":
            from ..export.nir_graph import export_nir

            report = export_nir(circuit, path, delay_nodes)
        else:
            from ..export.nengo_script import export_nengo

            export_nengo(agent, path, whole)
            report = {"populations": {p.name: {"cells": p.size} for p in circuit.populations}}
    return {"to": to, "path": str(path), **report}
