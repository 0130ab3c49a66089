"""An agent, or any circuit, for another platform."""

from pathlib import Path
from typing import Any

from ..snn.agent import AnyAgent
from ..snn.circuit import Circuit
from ..stimuli.errors import InputError
from ..stimuli.files import together, writing
from .outputs import claim

SUFFIXES = {"loihi": ".loihi.json", "nengo": "_nengo.py", "nir": ".nir"}


def export(
    agent: AnyAgent | Circuit | str | Path,
    to: str,
    out: str | Path | None = None,
    whole: bool = False,
    *,
    sensitivity: float | None = None,
    overwrite: bool = False,
    chips: int = 1,
    delay_nodes: bool = False,
) -> dict[str, Any]:
    """Write `out`, a file or a folder for one, and report on it.

    Without `out`, `loihi` only reports its budget, and the others write into the current folder.
    """
    if to not in SUFFIXES:
        raise InputError(f"{to}: no such target; choose {', '.join(SUFFIXES)}")
    if isinstance(agent, Circuit):
        if to == "nengo":
            raise InputError(
                "nengo: its script needs an agent; for a circuit, use simulator(circuit, 'nengo')"
            )
        stem, loaded, circuit = "circuit", None, agent
    else:
        stem = "agent" if isinstance(agent, AnyAgent) else Path(agent).stem
        circuit = (loaded := AnyAgent.load(agent, sensitivity=sensitivity)).detector(whole).circuit
    name = stem + SUFFIXES[to]
    path = Path(out or name)
    if to == "loihi" and out is None:
        from ..export.budget import budget
        from ..export.quantise import report as rounding

        return {"to": to, "path": None, **budget(circuit, chips), "quantising": rounding(circuit)}
    with writing(path):
        if path.is_dir() or str(out).endswith("/"):
            path /= name
    file = agent if isinstance(agent, str | Path) and Path(agent).is_file() else None  # not a built-in name
    claim(path.parent, path.name, overwrite=overwrite, source=file)
    with together(path.parent, path.name, overwrite=overwrite) as scratch:
        if to == "loihi":
            from ..export.budget import export_loihi

            report = export_loihi(circuit, scratch / path.name, chips)
        elif to == "nir":
            from ..export.nir_graph import export_nir

            report = export_nir(circuit, scratch / path.name, delay_nodes)
        else:
            from ..export.nengo_script import export_nengo

            assert loaded is not None
            export_nengo(loaded, scratch / path.name, whole)
            report = {"populations": {p.name: {"cells": p.size} for p in circuit.populations}}
    return {"to": to, "path": str(path), **report}
