"""Orderings are uniform and independent enough, and keep their order as players come and go."""

from collections import Counter
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.stats import chisquare

from dataworth.compute.engine import local_engine
from dataworth.shapley.accounts import jackknife_stderr
from dataworth.shapley.draws import Picks, Stream
from dataworth.shapley.rounds import sample_values
from dataworth.shapley.sampling import Job, Sampling
from dataworth.shapley.shuffling import Shuffler
from dataworth.shapley.stopping import Stopping
from tests.shapley.games import SkewedGuesses, TwoClasses


def orders(identities, n_draws, first, last, **how):
    identities = np.array(identities, np.uint64)
    job = Job(SimpleNamespace(n_players=len(identities)), Sampling(identities=identities, **how))
    zeros = np.zeros(n_draws, np.int64)
    found = Shuffler(job).orders(
        Picks(zeros, zeros, np.arange(n_draws)), zeros + first, zeros + last
    )
    return identities[found.reshape(-1, last)]


@pytest.mark.parametrize("first", [0, 2, 3])
def test_every_ordering_is_as_likely_as_any_other(first):
    counts = Counter(map(tuple, orders(range(5), 3000, first, 3).tolist()))
    assert len(counts) == 5 * 4 * 3
    assert chisquare(list(counts.values())).pvalue > 0.001


def test_players_that_share_cells_are_drawn_as_evenly_as_by_independent_shuffles():
    drawn = orders(range(60_000), 4000, 0, 50).astype(int)
    assert all(len(set(line)) == 50 for line in drawn.tolist())
    counts = np.bincount(drawn.ravel(), minlength=60_000)
    assert counts.var() == pytest.approx(counts.mean(), rel=0.05)


def test_a_long_ordering_that_skips_empty_cells_starts_as_a_short_one_that_visits_them():
    short, long = (orders(range(300), 1000, 0, last) for last in (10, 300))
    assert (np.sort(long) == np.arange(300)).all()
    # The favoured player alone may stand elsewhere.
    assert min(np.isin(one, other[:10]).sum() for one, other in zip(short, long, strict=True)) == 9


def test_a_deep_window_scores_nearly_the_same_players_among_more():
    before, after = (orders(range(n), 20, 20_000, 20_100)[:, 20_000:] for n in (30_000, 30_300))
    assert np.mean([np.isin(*pair) for pair in zip(before, after, strict=True)]) > 0.97


def test_a_draw_keeps_its_kind_however_the_rounds_are_cut():
    series, chances = np.array([0, 0, 0, 1, 2, 2]), np.array([0.3, 0.2, 0.1, 0.1, 0.2, 0.1])
    first = Stream(0, 0, series, chances, (0, 0, 0))
    second = Stream(0, 1, series, chances, first.after(300).done)

    def drawn(*parts):
        return {draw for picks in parts for draw in zip(*picks, strict=True)}

    assert drawn(first.peek(1000)) == drawn(first.peek(300), first.after(300).peek(700))
    assert len(drawn(first.peek(1000)) & drawn(first.peek(300), second.peek(700))) > 990


@pytest.mark.parametrize("deep", ["windows", "removals", "subsets"])
def test_a_percent_more_players_leave_most_of_the_noise_as_it_was(deep):
    whole = TwoClasses.make(606, 200, dear=True)

    def errors(kept):
        game = TwoClasses(whole.labels[kept], whole.qualities[kept], dear=True)
        how = {
            "windows": {"restarts": True},
            "removals": {"restarts": True, "removals": SkewedGuesses(game, 0.5)},
            "subsets": {"subsets": True},
        }[deep]
        sampling = Sampling(ends=game.ends, classes=game.labels, identities=kept, **how)
        stopping = Stopping(0, 5000 if deep == "subsets" else 100_000)
        found = sample_values(game, sampling, stopping, local_engine()).values - game.truth()
        return found[kept % 101 > 0]

    everybody = np.arange(606, dtype=np.uint64)
    before, after = errors(everybody[everybody % 101 > 0]), errors(everybody)
    assert np.corrcoef(before, after)[0, 1] > 0.85


def test_each_subset_of_a_mirrored_pair_is_as_likely_as_any_other():
    accounts = np.array([0, 0, 0, 1, 1, 2, 0])
    subsets = np.sort(orders(range(7), 1500, 3, 3, accounts=accounts, mirrored=True), axis=1)
    for side in (subsets[::2], subsets[1::2]):
        counts = Counter(map(tuple, side.tolist()))
        assert len(counts) == 35
        assert chisquare(list(counts.values())).pvalue > 0.001


def test_mirrored_pairs_give_totals_in_fewer_fits_and_all_errors_hold():
    game, accounts = TwoClasses.make(400, 100), np.arange(400) % 4
    accounts[np.argsort(game.qualities)[:40]] = 4

    def run(seed, mirrored=True):
        how = {"accounts": accounts, "subsets": True, "mirrored": mirrored}
        sampling = Sampling(seed, ends=game.ends, classes=game.labels, **how)
        return sample_values(game, sampling, Stopping(0, 1500), local_engine())

    estimates = [run(seed) for seed in range(8)]
    errors = np.array([one.values - game.truth() for one in estimates])
    assert 0.8 < np.linalg.norm([one.stderr for one in estimates]) / np.linalg.norm(errors) < 1.3
    stderr = np.array([jackknife_stderr(one.replicates) for one in estimates])
    scores = np.array([np.bincount(accounts, error) for error in errors]) / stderr
    assert 0.7 < np.sqrt(np.mean(scores**2)) < 1.3
    assert all(one.values.sum() == pytest.approx(1) and one.n_fits <= 1500 for one in estimates)
    apart = [jackknife_stderr(run(seed, False).replicates) for seed in range(4)]
    assert np.mean(stderr**2) < np.mean(np.square(apart))
