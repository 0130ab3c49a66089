"""`lobula export`."""

from typing import Annotated

from typer import Argument, Option

from .common import Json, Overwrite, Sensitivity, Whole, progress, show, table, wrote


def export(
    agent: Annotated[str, Argument(metavar="A", help="An agent file, or a built-in agent's name.")],
    to: Annotated[str, Option("--to", metavar="TARGET", help="loihi, nengo or nir.")],
    sensitivity: Sensitivity = None,
    whole: Whole = False,
    out: Annotated[
        str | None, Option("--out", metavar="PATH", help="The file to write, or a folder for it.")
    ] = None,
    chips: Annotated[int, Option("--chips", metavar="N", min=1, max=768, help="Loihi chips to fit on.")] = 1,
    delay_nodes: Annotated[
        bool, Option("--delay-nodes", help="In NIR, use Delay nodes instead of a delayed input.")
    ] = False,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """Export an agent to Loihi, Nengo or NIR."""
    from ..export import export

    with progress() as update:
        update(f"exporting to {to}", 0, None)
        report = export(
            agent,
            to,
            out,
            whole,
            sensitivity=sensitivity,
            overwrite=overwrite,
            chips=chips,
            delay_nodes=delay_nodes,
        )
    lines = [table({"population": name} | row for name, row in report["populations"].items()) + "\n"]
    if to == "loihi":
        lines.append(f"{report['cores']} cores, on {report['chips']} chip{'s' * (report['chips'] > 1)}")
        lines.append(f"On the host, with their delay lines: {', '.join(report['host'])}")
    lines += [f"Not expressed: {limit}" for limit in report.get("not_expressed", ())]
    show(report, as_json, *lines, wrote(report["path"]) or "Pass --out PATH to write the quantised circuit.")
