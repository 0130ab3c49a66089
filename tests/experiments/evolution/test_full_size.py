"""Whole evolutions on the laboratory set."""

import gc
import subprocess
import sys
import tracemalloc

import numpy as np
import pytest
from lobula.experiments.evolution import Settings, evolve, evolve_many
from lobula.experiments.evolution.judge import Judge
from lobula.experiments.scoring import Score
from lobula.snn.agent import SUBSYSTEMS, Agent
from lobula.stimuli.sets import load_frames, read_set, render_set, write_set

pytestmark = pytest.mark.slow


def outcomes(clips, agent, backend):
    from lobula.experiments.evaluate import SpikingAlarms

    return Score.of(clips, SpikingAlarms([load_frames(clip) for clip in clips], backend, cache=False)(agent))


@pytest.mark.parametrize("backend", ["rate", "fast", "fast-loihi"])
def test_nine_seeds_in_ten_reach_90(lab, backend):
    assert sum(run.best_fitness >= 90 for run in evolve_many(lab, range(10), backend=backend)) >= 9


@pytest.mark.parametrize(("backend", "reference"), [("fast", "brian2-cpp"), ("fast-loihi", "loihi")])
def test_a_winner_keeps_its_outcomes_on_the_reference(lab, backend, reference):
    best = evolve(lab, backend=backend).best
    own, other = ([clip.alarm_time for clip in outcomes(lab, best, b).clips] for b in (backend, reference))
    assert other == pytest.approx(own, abs=2 / 25 + 1e-9)


@pytest.mark.parametrize("backend", ["fast", "fast-loihi"])
def test_cached_fitness_is_uncached_fitness(lab, backend):
    run = evolve(lab, backend=backend, generations=4)
    last = run.generations[-1]
    agents = run.settings.agents(last.chromosomes(run.settings))
    for index in [*range(6), *range(54, 60)]:
        assert last.fitness[index] == pytest.approx(
            100 * outcomes(lab, agents[index], backend).balanced_accuracy
        )


def test_a_spiking_history_is_the_same_on_one_core_and_two(lab):
    one, two = (evolve(lab, generations=5, cores=cores) for cores in (1, 2))
    assert (one.as_json(), one.best) == (two.as_json(), two.best)


def test_a_set_evolves_alike_from_its_files(lab, tmp_path):
    write_set(lab, tmp_path)
    assert evolve(read_set(tmp_path), backend="rate").as_json() == evolve(lab, backend="rate").as_json()


def test_memory_is_flat_once_the_cache_is_full(lab):
    held = {}

    def measure(row):
        if row["generation"] in (300, 1000):
            gc.collect()
            held[row["generation"]] = tracemalloc.get_traced_memory()[0]

    tracemalloc.start()
    try:
        evolve(lab, backend="rate", generations=1000, progress=measure)
    finally:
        tracemalloc.stop()
    assert held[1000] < 1.2 * held[300]


@pytest.mark.skipif(sys.platform != "linux", reason="reads Linux's count of peak memory")
def test_a_spiking_evolution_stays_under_2_gb_and_flat():
    code = """
from lobula.experiments.evolution import evolve
from lobula.stimuli.sets import render_set
peak = lambda row: print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
evolve(render_set("lab"), progress=peak)
"""
    peaks = np.array(subprocess.check_output([sys.executable, "-c", code]).split(), int)
    assert peaks[-1] < min(2e6, 1.2 * peaks[19])


@pytest.mark.parametrize("backend", ["rate", "fast"])
def test_built_in_agents_are_good_on_unseen_clips(backend):
    agents = [Agent.load(name) for name in SUBSYSTEMS]
    assert tuple(agent.genes.subsystem for agent in agents) == SUBSYSTEMS
    unseen = [clip for seed in (201, 202, 203) for clip in render_set("lab", seed)]
    assert Judge.of(unseen, Settings(backend=backend))(agents).min() >= 85
