import numpy as np
import pytest
from lobula.experiments import evaluate
from lobula.experiments.evaluate import SpikingAlarms
from lobula.snn.agent import Agent
from lobula.stimuli import render_scene

SIZE = (50, 40)


@pytest.fixture(scope="module")
def clips():
    return [render_scene(name, size=SIZE).source[20:] for name in ("approach", "turn", "crossing")]


def relatives():
    """Each differs from an earlier one in one thing, which a cache could overlook."""
    first = Agent.load("paper").model_copy(update={"size": SIZE}).with_genes(ffi_threshold=12.0)
    dsn = first.with_genes(switch=3.0, fusion=[[1.0] * 4] * 4, dsn_weights=[0.25] * 4, dsn_threshold=2.2)
    return [
        first,
        first.with_genes(lgmd_threshold=0.95),
        first.with_genes(inhibition_weight=2.0),
        first.with_genes(ffi_threshold=4.0),
        first.model_copy(update={"persistence": (0.5,)}),
        dsn,
        dsn.with_genes(fusion=[[1.2] * 4] * 4),
        dsn.with_genes(switch=2.0, hybrid_threshold=3.9),
        dsn.with_genes(switch=2.0, hybrid_threshold=3.9, inhibition_weight=0.5),
    ]


@pytest.mark.parametrize("backend", ["fast", "fast-loihi"])
@pytest.mark.parametrize("room", [1 << 30, 0])
def test_the_cache_changes_no_alarm(clips, backend, room, monkeypatch):
    monkeypatch.setattr(evaluate, "TAPE_BYTES", room)
    monkeypatch.setattr(evaluate, "COUNT_BYTES", room)
    cached, plain = SpikingAlarms(clips, backend), SpikingAlarms(clips, backend, cache=False)
    expected = [np.concatenate(plain(agent)).tolist() for agent in relatives()]
    assert len({tuple(alarms) for alarms in expected}) == len(expected)
    for _ in range(2):
        assert [np.concatenate(cached(agent)).tolist() for agent in relatives()] == expected
