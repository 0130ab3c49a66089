from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from lobula.experiments.evolution import Settings
from lobula.experiments.evolution.genetic import UniversalSampling, generations, winner
from lobula.experiments.evolution.history import Generation
from lobula.snn.agent import Agent
from lobula.stimuli import InputError


def flat(agents):
    return np.full(len(agents), 75.0)


def by_threshold(agents):
    return np.array([100 * agent.genes.lgmd_threshold for agent in agents])


def bits(codes):
    return np.array([[bit == "1" for code in codes for bit in f"{code:010b}"]])


def test_the_appendixs_agent_lies_on_the_grid():
    settings, paper = Settings(), Agent.load("paper").genes.vector()
    low, high = (settings.decode(bits([code] * 32))[0] for code in (0, 1023))
    codes = np.rint((paper - low) / (high - low) * 1023).astype(int)
    assert codes[[0, 20, 21, 22, 23]].tolist() == [10, 685, 264, 265, 110]
    assert settings.decode(bits(codes))[0] == pytest.approx(paper, abs=5.1e-5)


def test_dummy_genes_follow_the_lgmds_and_change_nothing():
    codes = list(range(100, 132))
    padded = bits([*codes[:24], *[999] * 18, *codes[24:]])
    np.testing.assert_array_equal(Settings(dummy_genes=18).decode(padded), Settings().decode(bits(codes)))


def test_ranges_and_bits_are_settings():
    settings = Settings.of(bits=2, ranges={"dsn_threshold": (-3, 3), "ffi_threshold": (7, 7)})
    (agent,) = settings.agents(np.array([[True, False] * 32]))
    assert (agent.genes.dsn_threshold, agent.genes.ffi_threshold) == (1, 7)


@given(st.integers(0, 99), st.integers(2, 40))
def test_universal_sampling_gives_each_rank_its_share_to_within_one(seed, size):
    rng = np.random.default_rng(seed)
    drawn = UniversalSampling().do(None, range(size), 30, 2, to_pop=False, random_state=rng)
    expected = 60 * np.arange(size)[::-1] / (size * (size - 1) / 2)
    assert np.abs(np.bincount(drawn.ravel(), minlength=size) - expected).max() < 1


def test_the_worst_fifth_is_replaced_whatever_the_newborn_are_worth():
    settings = Settings(generations=30)
    history = list(generations(settings, by_threshold))
    for before, after in pairwise(history):
        assert after.fitness[:48].tolist() == sorted(before.fitness, reverse=True)[:48]
        np.testing.assert_array_equal(
            after.fitness, by_threshold(settings.agents(after.chromosomes(settings)))
        )
    assert any(after.fitness.min() < before.fitness.min() for before, after in pairwise(history))
    assert history[-1].fitness.mean() > history[0].fitness.mean() + 15


def newborn(parents, **settings):
    """One generation's, from a population of these chromosomes."""
    chosen = Settings(population=len(parents), generations=2, **settings)
    first = Generation.of(1, parents, np.zeros(len(parents)), np.full(len(parents), "lgmd"))
    (second,) = generations(chosen, flat, first)
    return second.chromosomes(chosen)[-chosen.offspring :]


@pytest.mark.parametrize("rate", [0, 0.1, 0.8])
def test_mutation_is_per_bit(rate):
    assert newborn(np.zeros((500, 320), bool), mutation=rate).mean() == pytest.approx(rate, abs=0.01)


def test_three_pairs_in_four_cross_at_one_point():
    children = newborn(np.arange(2000)[:, None] % 2 == np.zeros(320), mutation=0, replaced=0.9)
    cuts = np.diff(children, axis=1).sum(axis=1)
    assert cuts.max() == 1
    assert cuts.mean() == pytest.approx(0.75 / 2, abs=0.05)  # half the pairs are alike


def test_ties_favour_no_subsystem_and_no_position():
    runs = [list(generations(Settings(seed=seed, generations=6), flat)) for seed in range(40)]
    shares = np.mean([list(run[-1].counts.values()) for run in runs], axis=0)
    assert shares == pytest.approx([20, 20, 20], abs=2.5)
    lives = np.mean(
        [[row in run[1].packed.tolist() for row in run[0].packed.tolist()] for run in runs], axis=0
    )
    assert lives.reshape(5, 12).mean(axis=1) == pytest.approx([0.8] * 5, abs=0.06)


@pytest.mark.parametrize("subsystem", ["lgmd", "hybrid", "dsn"])
def test_a_locked_switch_stays_locked(subsystem):
    history = generations(Settings(subsystem=subsystem, generations=5), flat)
    assert [generation.counts[subsystem] for generation in history] == [60] * 5


def test_disabling_silences_the_commonest_subsystem_for_good():
    def dsn_is_best(agents):
        return np.array([{"dsn": 100.0, "hybrid": 70.0, "lgmd": 0.0}[a.genes.subsystem] for a in agents])

    rows = [one.summary() for one in generations(Settings(disable_at=20, generations=60), dsn_is_best)]
    assert rows[18]["dsn"] >= 48
    assert {row["dsn_best"] for row in rows[19:]} <= {50, None}
    assert rows[-1]["hybrid"] >= 48


def test_of_equally_fit_agents_the_one_with_room_to_spare_wins():
    def within(agents):
        return np.array([100.0 * (0.6 < agent.genes.lgmd_threshold < 0.7) for agent in agents])

    settings = Settings(subsystem="lgmd", generations=1, population=200)
    (last,) = generations(settings, within)
    assert (last.fitness == 100).sum() > 8
    assert winner(settings, within, last).genes.lgmd_threshold == pytest.approx(0.65, abs=0.01)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"generations": 0}, "generations"),
        ({"seed": -1}, "seed"),
        ({"mutation": 1.5}, "mutation"),
        ({"mutaton": 0.1}, "mutaton"),
        ({"rule": "lenient"}, "rule"),
        ({"backend": "gpu"}, "gpu: no such back end"),
        ({"population": 10_000, "generations": 10_000}, "at most"),
        ({"ranges": {"switch": (3, 1)}}, "ranges.switch: the low end"),
        ({"ranges": {"inhibition_weight": (-1, 1)}}, "inhibition_weight"),
        ({"persistence": [2]}, "persistence"),
        ({"fusion_input": "mean", "backend": "fast"}, "rate back end only"),
    ],
)
def test_a_bad_setting_is_refused_by_name(settings, cause):
    with pytest.raises(InputError, match=cause):
        Settings.of(**settings)
