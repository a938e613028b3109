"""Each way of drawing is unbiased and covers, above all with a rare class, and keeps to limits."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from dataworth.compute.engine import Engine, local_engine, run_shard
from dataworth.shapley import budget, scoring
from dataworth.shapley.accounts import jackknife_stderr
from dataworth.shapley.exact import enumerate_values
from dataworth.shapley.forecast import expected_work
from dataworth.shapley.rounds import sample_values
from dataworth.shapley.sampling import Job, Sampling
from dataworth.shapley.shard import scheme_of
from dataworth.shapley.stopping import Stopping
from dataworth.shapley.weights import Banzhaf, Beta, Shapley
from tests.shapley.games import SkewedGuesses, Slow, TwoClasses

ENGINE = local_engine()


def sampling_of(game, **how):
    return Sampling(ends=game.ends, classes=game.labels, **how)


def runs(game, n_runs, stopping, **how):
    sampling = sampling_of(game, **how)
    return [
        sample_values(game, replace(sampling, seed=seed), stopping, ENGINE)
        for seed in range(n_runs)
    ]


def errors_and_stderr(estimates, truth):
    return np.array([e.values - truth for e in estimates]), np.array([e.stderr for e in estimates])


@pytest.mark.parametrize("weights", [Shapley(), Banzhaf(), Beta(4, 1)], ids=str)
def test_the_closed_form_matches_enumeration(weights):
    game = TwoClasses.make(9, 3)
    np.testing.assert_allclose(game.truth(weights), enumerate_values(game, weights, ENGINE).values)


@pytest.mark.parametrize(("subsets", "noise"), [(False, 0), (True, 0), (False, 0.05)])
def test_intervals_cover_in_each_class_and_on_each_seed_with_a_rare_class(subsets, noise):
    game = TwoClasses.make(300, 6, noise=noise)
    estimates = runs(game, 20 if subsets else 60, Stopping(), subsets=subsets)
    errors, stderr = errors_and_stderr(estimates, game.truth())
    covered = np.abs(errors) < 1.96 * stderr
    assert 0.92 < covered[:, 6:].mean() < 0.99
    assert covered[:, :6].mean() > 0.9
    assert covered.mean(axis=1).min() > 0.89
    # The intervals are no wider than the errors call for.
    for members in (slice(6), slice(6, None)):
        assert 0.8 < np.linalg.norm(stderr[:, members]) / np.linalg.norm(errors[:, members]) < 1.4
    assert all(e.values.sum() == pytest.approx(e.score - e.baseline, abs=1e-12) for e in estimates)


@pytest.mark.parametrize("weights", [Shapley(), Banzhaf(), Beta(1, 4)], ids=str)
@pytest.mark.parametrize("deep", ["windows", "removals", "subsets"])
def test_deep_draws_are_unbiased(deep, weights):
    game = TwoClasses.make(600, 12, dear=True)
    how = {
        "windows": {"restarts": True},
        "removals": {"restarts": True, "removals": SkewedGuesses(game, 0.5)},
        "subsets": {"subsets": True},
    }[deep] | {"weights": weights}
    kinds = scheme_of(Job(game, sampling_of(game, **how))).kinds
    assert kinds.first[-1] > 400
    assert kinds.removing.any() == (deep == "removals")
    stopping = Stopping(0, max_fits=1500 if deep == "subsets" else 100_000)
    errors, stderr = errors_and_stderr(runs(game, 4, stopping, **how), game.truth(weights))
    # Values that were shrunk or stretched would leave errors that follow the qualities.
    for members in (game.labels == 0, game.labels == 1):
        along = np.sum(errors[:, members] * game.qualities[members])
        assert abs(along) < 4 * np.linalg.norm(stderr[:, members] * game.qualities[members])
    assert 0.7 < np.linalg.norm(stderr) / np.linalg.norm(errors) < 1.5


def test_the_guess_at_subsets_is_added_back_exactly_with_several_classes():
    labels, sizes = np.array([0, 0, 0, 0, 0, 1, 1, 1, 2]), np.arange(10)

    def worths(orders, first, rng):
        n_classes = np.array([len(set(line)) for line in labels[orders].tolist()])
        return (np.sqrt(first) * (n_classes - 1) / 2)[:, None]

    game = SimpleNamespace(n_players=9, cost=float, worths=worths)
    for weights in (Shapley(), Banzhaf()):
        sampling = Sampling(weights=weights, ends=(0, 3), classes=labels, subsets=True)
        scheme = scheme_of(Job(game, sampling))
        design = scheme.design(np.zeros(scheme.lessons_shape))
        known = scheme.known_part(design._replace(guess=tuple(np.sqrt(sizes[1:-1]))))
        np.testing.assert_allclose(known[labels], enumerate_values(game, weights, ENGINE).values)


@pytest.mark.parametrize(("subsets", "max_fits"), [(True, 500), (False, 300)])
def test_precision_does_not_understate_the_error_while_noise_dominates(subsets, max_fits):
    game = TwoClasses.make(400, 200)
    estimates = runs(game, 10, Stopping(0, max_fits), subsets=subsets)
    errors, _ = errors_and_stderr(estimates, game.truth())
    true_error = np.linalg.norm(errors, axis=1).mean() / np.linalg.norm(game.truth())
    assert true_error > 1
    assert 0.9 * true_error < np.median([e.precision for e in estimates]) < 3 * true_error


def test_totals_do_not_wait_for_the_players_and_still_cover():
    game, accounts = TwoClasses.make(400, 100), np.arange(400) % 6
    game.cost = lambda depth: 2e-4 * depth

    def until(estimate):
        return jackknife_stderr(estimate.replicates).max() < 0.03

    estimates = runs(
        game, 8, Stopping(0.03, until=until, waits=False), subsets=True, accounts=accounts
    )
    assert all(e.condition_met and not e.converged and e.precision > 0.15 for e in estimates)
    errors = np.array([np.bincount(accounts, e.values - game.truth()) for e in estimates])
    stderr = np.array([jackknife_stderr(e.replicates) for e in estimates])
    assert 0.7 < np.sqrt(np.mean((errors / stderr) ** 2)) < 1.3


def test_players_are_waited_for_where_that_is_quick():
    game = TwoClasses.make(100, 50)
    stopping = Stopping(until=lambda estimate: True, waits=False)
    assert runs(game, 1, stopping, accounts=game.labels)[0].converged


def test_ten_times_the_players_take_about_ten_times_the_work():
    def work(n_players):
        game = TwoClasses.make(n_players, n_players // 2, dear=True)
        sampling = sampling_of(game, restarts=True, removals=SkewedGuesses(game, 1))
        return expected_work(game, sampling, Stopping())[1]

    assert work(300_000) < 15 * work(30_000) < 15**2 * work(3000)


def test_a_shard_returns_two_numbers_a_player():
    game, sizes = TwoClasses.make(50_000, 25_000, dear=True), []

    def record(job, shards):
        for shard in shards:
            result = run_shard(job, shard)
            sizes.append(sum(part.nbytes for part in result.values()))
            yield result

    sample_values(game, sampling_of(game, restarts=True), Stopping(0, 20_000), Engine(record))
    assert 0 < max(sizes) < 17 * game.n_players


@pytest.mark.parametrize(
    "how", [{"subsets": True}, {}, {"truncation": "none"}, {"truncation": "tolerance"}], ids=str
)
@pytest.mark.parametrize("max_seconds", [3, 40, 700])
def test_max_seconds_holds_to_a_fit_however_wrong_the_estimated_costs(
    monkeypatch, how, max_seconds
):
    game = Slow(TwoClasses.make(200, 100))
    for module in (budget, scoring):
        monkeypatch.setattr(module, "time", SimpleNamespace(time=lambda: game.now))
    stopping = Stopping(1e-3, max_seconds=max_seconds)
    estimate = sample_values(game, sampling_of(game.game, **how), stopping, ENGINE)
    assert max_seconds <= game.now <= max_seconds + 1
    assert not estimate.converged
    if "truncation" not in how:
        assert estimate.values.sum() == pytest.approx(1)


def test_a_limit_on_time_that_is_not_reached_changes_nothing():
    game = TwoClasses.make(100, 30)
    free, limited = (runs(game, 1, Stopping(max_seconds=limit))[0] for limit in (None, 1000))
    assert limited.n_fits == free.n_fits
    np.testing.assert_allclose(limited.values, free.values, atol=1e-12)
