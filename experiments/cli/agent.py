"""The options that choose an agent."""

from typing import Annotated

from typer import Option

AGENTS = "An agent file, or a built-in agent's name.  [default: fly, or events for events]"

Agent = Annotated[str | None, Option("--agent", metavar="A", help=AGENTS)]
Sensitivity = Annotated[
    float | None,
    Option("--sensitivity", metavar="X", help="Above 1 alarms sooner and more often.  [default: 1]"),
]
