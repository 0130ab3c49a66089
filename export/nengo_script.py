"""The `nengo` export: a short script that builds an agent's network and runs it."""

from pathlib import Path
from pprint import pformat

from ..snn.agent import AnyAgent
from ..stimuli.files import atomic

# Only literals are filled in, so nothing in an agent can become code.
SCRIPT = '''\
"""A lobula agent as a Nengo network. Run it on a video, or with no argument on a rendered approach."""

import sys

from lobula.export.nengo_graph import Nengo
from {module} import {kind}
from lobula.snn.simulator import Activity
from lobula.stimuli.clip import read
from lobula.stimuli.sets import render_scene

agent = {kind}.model_validate(
{agent}
)
subsystem = agent.genes.subsystem
cells = agent.detector(whole={whole})

backend = Nengo(cells.circuit)
model = backend.network  # an ordinary nengo.Network: add your probes, nodes and ensembles here
ensembles = backend.ensembles  # by population

if __name__ == "__main__":
    source = sys.argv[1] if sys.argv[1:] else render_scene("approach", size=agent.size).source
    eye = cells.eye()
    with backend:
        parts = []
        for frames in read(source, size=agent.size).chunks():
            parts.append(backend.run(eye(frames)))
        parts.append(backend.run(eye(frames[-1:])))  # a still frame lets the last spikes through
    counts = Activity.joined(parts).counts
    for name, spikes in counts.items():
        print(f"{{name}}: {{spikes.sum()}} spikes")
    alarm = cells.alarms[subsystem]
    alarms = alarm(counts[alarm.population], cells.circuit.frame_steps).nonzero()[0]
    print(f"alarm in frame {{alarms[0]}}" if len(alarms) else "no alarm")
'''


def export_nengo(agent: AnyAgent, path: Path, every_subsystem: bool = False) -> None:
    literal = pformat(agent.model_dump(), sort_dicts=False, compact=True, width=106)
    script = SCRIPT.format(
        agent="\n".join(f"    {line}" for line in literal.splitlines()),
        module=type(agent).__module__,
        kind=type(agent).__name__,
        whole=bool(every_subsystem),
    )
    with atomic(path) as scratch:
        scratch.write_text(script, encoding="utf-8")
