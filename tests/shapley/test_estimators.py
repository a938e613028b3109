from dataclasses import dataclass
from itertools import combinations
from math import comb

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import beta as beta_function

from dataworth import InputError
from dataworth.compute.engine import Engine, local_engine, run_shard
from dataworth.shapley.accounts import jackknife_stderr
from dataworth.shapley.exact import enumerate_values
from dataworth.shapley.leave_one_out import leave_one_out
from dataworth.shapley.rounds import sample_values
from dataworth.shapley.sampling import Sampling
from dataworth.shapley.stopping import Stopping
from dataworth.shapley.weights import Banzhaf, Beta, Shapley

ENGINE = local_engine()
seeded = settings(max_examples=10, deadline=None, derandomize=True, database=None)


@dataclass
class Airport:
    """A coalition is worth its largest member, which gives Shapley values a closed form."""

    sizes: np.ndarray
    noise: float = 0.0

    @property
    def n_players(self):
        return len(self.sizes)

    @property
    def ends(self):
        return None if self.noise else (0.0, self.sizes.max())

    def cost(self, depth):
        return 1e-5 * depth

    def worths(self, orders, first, rng):
        worths = np.maximum.accumulate(np.pad(self.sizes[orders], ((0, 0), (1, 0))), axis=1)
        return worths[:, first:] * (1 + self.noise * rng.normal(size=(len(orders), 1)))

    def truth(self):
        order = np.argsort(self.sizes)
        steps = np.diff(self.sizes[order], prepend=0) / np.arange(self.n_players, 0, -1)
        return np.cumsum(steps)[np.argsort(order)]


@dataclass
class Table:
    table: np.ndarray

    @property
    def n_players(self):
        return len(self.table).bit_length() - 1

    @property
    def ends(self):
        return self.table[0], self.table[-1]

    def cost(self, depth):
        return 1e-6 * depth

    def worths(self, orders, first, rng):
        return self.table[np.pad(1 << orders, ((0, 0), (1, 0))).cumsum(axis=1)][:, first:]


def sample(game, seed=0, engine=ENGINE, sampling=None, **stopping):
    sampling = Sampling(seed=seed, ends=game.ends, **(sampling or {}))
    return sample_values(game, sampling, Stopping(**stopping), engine)


def airport(n_players, seed=0, noise=0.0):
    return Airport(np.random.default_rng(seed).random(n_players), noise)


@pytest.mark.parametrize(
    ("weights", "weight_of_size"),
    [
        (Shapley(), lambda k: 1 / (6 * comb(5, k))),
        (Beta(1, 1), lambda k: 1 / (6 * comb(5, k))),
        (Banzhaf(), lambda k: 1 / 32),
        (Beta(4, 1), lambda k: beta_function(k + 1, 5 - k + 4) / beta_function(4, 1)),
    ],
)
def test_weights_match_their_definitions(weights, weight_of_size):
    game = Table(np.random.default_rng(1).random(64))
    truth = np.zeros(6)
    for player in range(6):
        for size in range(6):
            for others in combinations(set(range(6)) - {player}, size):
                bits = sum(1 << other for other in others)
                marginal = game.table[bits | 1 << player] - game.table[bits]
                truth[player] += weight_of_size(size) * marginal
    np.testing.assert_allclose(enumerate_values(game, weights, ENGINE).values, truth)
    for subsets in (False, True):
        sampled = sample(game, sampling={"weights": weights, "subsets": subsets}, precision=0.05)
        assert (np.abs(sampled.values - truth) < 4 * sampled.stderr).all()


@seeded
@given(st.integers(0, 1000), st.integers(3, 60), st.booleans())
def test_efficiency_symmetry_and_null_player(seed, n_players, subsets):
    game = airport(n_players, seed)
    game.sizes[1], game.sizes[2] = game.sizes[0], 0
    estimate = sample(game, seed, sampling={"subsets": subsets}, precision=0.05)
    values, stderr = estimate.values, estimate.stderr
    assert values.sum() == pytest.approx(game.sizes.max(), abs=1e-12)
    assert abs(values[0] - values[1]) <= 4 * (stderr[0] + stderr[1])
    assert abs(values[2]) <= 4.5 * stderr[2]


@seeded
@given(st.integers(0, 1000))
def test_additivity(seed):
    one, other = np.random.default_rng(seed).random((2, 32))
    parts = [
        sample(Table(t), seed + i, precision=0.2) for i, t in enumerate([one, other, one + other])
    ]
    gap = parts[0].values + parts[1].values - parts[2].values
    assert (np.abs(gap) < 4.5 * np.sqrt(sum(part.stderr**2 for part in parts))).all()


@pytest.mark.parametrize(
    ("n_players", "noise", "how"),
    [
        (5, 0, {}),
        (24, 0, {}),
        (80, 0, {}),
        (80, 0.3, {}),
        (24, 0, {"truncation": "none"}),
        (24, 0, {"subsets": True}),
    ],
)
def test_intervals_of_players_and_accounts_cover_the_truth(n_players, noise, how):
    game, accounts = airport(n_players, noise=noise), np.arange(n_players) % 4
    players, totals = [], []
    for seed in range(100):
        estimate = sample(game, seed, sampling={"accounts": accounts, **how})
        error = estimate.values - game.truth()
        players.append(np.abs(error) < 1.96 * estimate.stderr)
        totals.append(
            np.abs(np.bincount(accounts, error)) < 2.04 * jackknife_stderr(estimate.replicates)
        )
    assert 0.92 < np.mean(players) < 0.98
    assert 0.90 < np.mean(totals) < 0.99


@pytest.mark.parametrize(("n_players", "subsets"), [(60, False), (25, True)])
def test_truncation_is_unbiased(n_players, subsets):
    game, how = airport(n_players), {"subsets": subsets}
    runs = np.array([sample(game, seed, sampling=how, precision=0.2).values for seed in range(200)])
    scores = (runs.mean(axis=0) - game.truth()) / (runs.std(axis=0) / np.sqrt(len(runs)))
    assert np.mean(scores**2) < 1.6


class LateAirport(Airport):
    """Scores nothing on fewer than 40 players, as histogram boosting does."""

    def worths(self, orders, first, rng):
        late = np.arange(first, orders.shape[1] + 1) >= 40
        return np.pad(self.sizes[orders], ((0, 0), (1, 0))).cumsum(axis=1)[:, first:] * late


@pytest.mark.parametrize("subsets", [False, True])
def test_a_game_that_starts_late_is_sampled_where_it_starts(subsets):
    game = LateAirport(np.random.default_rng(0).normal(size=100))
    sizes, others = game.sizes, (game.sizes.sum() - game.sizes) / 99
    truth = (61 * sizes + 39 * others) / 100
    sampling = Sampling(ends=(0.0, sizes.sum()), subsets=subsets)
    estimate = sample_values(game, sampling, Stopping(), ENGINE)
    assert estimate.converged
    assert np.linalg.norm(estimate.values - truth) < 0.125 * np.linalg.norm(truth)


class Erratic(Airport):
    """Each coalition has noise of its own, as where one more row rebuilds a tree."""

    def worths(self, orders, first, rng):
        sums = np.pad(self.sizes[orders], ((0, 0), (1, 0))).cumsum(axis=1)[:, first:]
        proper = np.arange(first, orders.shape[1] + 1) % self.n_players > 0
        return sums + 5 * proper * np.sin(1e4 * sums)


def test_subsets_need_far_fewer_fits_where_each_fit_is_noisy():
    game = Erratic(np.random.default_rng(0).normal(size=200))
    prefixes, subsets = (
        sample_values(
            game, Sampling(ends=(0.0, game.sizes.sum()), subsets=flag), Stopping(), ENGINE
        )
        for flag in (False, True)
    )
    assert subsets.n_fits < prefixes.n_fits / 5
    assert 0.9 < np.mean(np.abs(subsets.values - game.sizes) < 1.96 * subsets.stderr) < 0.99


def test_a_tighter_precision_continues_the_same_shards():
    def shards_for(precision):
        seen = []

        def record(job, shards):
            seen.extend(shards)
            return (run_shard(job, shard) for shard in shards)

        sample(airport(100), engine=Engine(record), precision=precision)
        return seen

    loose, tight = shards_for(0.12), shards_for(0.03)
    assert len(tight) > len(loose)
    assert tight[: len(loose)] == loose


def test_stops_when_all_values_are_zero_but_marginals_are_not():
    parity = Table(np.bitwise_count(np.arange(64)) % 2.0)
    estimate = sample(parity, sampling={"truncation": "none"})
    assert estimate.converged
    assert estimate.negligible


def test_does_not_stop_on_the_first_samples_without_variance():
    estimate = sample(Airport(np.zeros(50)))
    assert estimate.negligible
    assert estimate.n_fits >= 32 * 50


@pytest.mark.parametrize("max_fits", [10, 150, 700, 20_000])
def test_max_fits_keeps_results_and_is_not_convergence(max_fits):
    estimate = sample(airport(100), precision=0, max_fits=max_fits)
    assert not estimate.converged
    assert 0 < estimate.n_fits <= max_fits
    assert estimate.values.sum() == pytest.approx(estimate.score)
    assert estimate.precision > 0.8 or max_fits > 700


def test_a_limit_that_affords_no_draw_ends_a_run_that_waits_for_a_condition():
    estimate = sample(airport(10), max_fits=3, until=lambda _: False, waits=False)
    assert not estimate.n_fits and not estimate.converged


def test_a_random_game_has_a_score_under_any_limit():
    estimate = sample(airport(100, noise=0.01), max_fits=10)
    assert estimate.score == pytest.approx(1, abs=0.05)


def test_max_seconds_ends_a_run_that_cannot_converge():
    assert not sample(airport(100), precision=1e-9, max_seconds=0.2).converged


def test_tolerance_truncation_matches_algorithm_one():
    game = Airport(np.array([1.0] * 30 + [1.005]))
    estimate = sample(game, sampling={"truncation": "tolerance"}, precision=0.02)
    # Every prefix is within 1%, so six steps are scored, and the last player's extra is only
    # seen when it is among them.
    assert estimate.converged
    assert estimate.values.sum() == pytest.approx(1 + 0.005 * 6 / 31, abs=3e-4)
    assert estimate.n_fits == 6 * 100 * len(estimate.history)


def test_first_round_says_how_long_is_left():
    rounds = []
    sample(airport(100), engine=Engine(ENGINE.run_shards, rounds.append), precision=0.02)
    assert 0 < rounds[0].seconds_left < np.inf
    assert rounds[-1].seconds_left == 0


def test_leave_one_out():
    game = Airport(np.array([1.0, 5.0, 3.0]))
    np.testing.assert_allclose(leave_one_out(game, game.ends, ENGINE).values, [0, 2, 0])


def test_enumeration_refuses_many_players():
    with pytest.raises(InputError, match="tmc"):
        enumerate_values(airport(21), Shapley(), ENGINE)


@pytest.mark.parametrize("weights", [Shapley(), Banzhaf()], ids=str)
def test_converges_where_only_one_player_matters(weights):
    estimate = sample(Airport(np.eye(400)[0]), sampling={"weights": weights}, precision=0.3)
    assert estimate.converged
    assert estimate.n_fits < 400 * 1500
    assert abs(estimate.values[0] - 1) < 4 * estimate.stderr[0]
