"""How far the accounts' totals would move with other validation rows.

A few thousand subsets are fitted, and each is scored on resamples of the validation rows. What a
resample changes in a subset's worth varies far less than the worth itself, so few subsets show what
it changes in a total. They are dealt into independent parts, whose agreement tells that change from
the noise of having so few. Where the valuation refits every coalition anyway, its own fits serve.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from dataworth.compute.engine import Arrays, Engine, one_thread
from dataworth.games.metrics.resampled import Resampled, resample
from dataworth.games.owned import OwnedGame
from dataworth.games.problem import Problem
from dataworth.shapley.estimate import Estimate
from dataworth.shapley.exact import estimate_from_table, score_coalitions, values_from_table
from dataworth.shapley.game import replace_failures
from dataworth.valuation.owning import beside_owned
from dataworth.valuation.plan import Plan
from dataworth.valuation.recipe import Setup, recipe_for
from dataworth.valuation.refitting import REFITTING
from dataworth.valuation.samplers import enumerates

N_RESAMPLES, N_PARTS = 20, 4
_FEWEST_SUBSETS, _MOST_SUBSETS = 400, 20_000
# The valuation's fits for each subset here. A fit that is carried along is much the cheaper.
_FITS_A_SUBSET, _CARRIED_FITS_A_SUBSET = 4, 70
_ROWS_A_CARRIED_FIT = 100  # a subset is fitted from nothing, in a time that grows with the rows
_GROWTH, _FEWEST_BANDS = 1.5, 6
_DRAWS_OF_FEW = 750  # these repeat a few coalitions, which are fitted once
_PLAYERS_A_BATCH = 1 << 22


@dataclass(frozen=True)
class Redrawing:
    """`game` is played by `resampled.as_metric()`.

    Subsets hold places in `players`, which is in the order of their identities, so that the order
    of the rows decides no draw. `accounts` has a code for each place. `notes` are the setup's.
    """

    game: Any
    resampled: Resampled
    players: np.ndarray
    accounts: np.ndarray
    seed: int
    notes: tuple[str, ...]

    def changes(self, subsets: np.ndarray) -> np.ndarray:
        """In the worth of each subset, by each resample. NaN if the game scores by other means."""
        distinct, which = np.unique(subsets, axis=0, return_inverse=True)
        lines = np.full(1, np.nan)
        with self.resampled.taping() as tape:
            if subsets.shape[1] or isinstance(self.game, OwnedGame):
                rng = np.random.default_rng(self.seed)
                lines = self.game.worths(self.players[distinct], subsets.shape[1], rng)[:, 0]
        if (lines >= len(tape)).any() or (lines % 1 > 0).any():
            return np.full((len(subsets), N_RESAMPLES), np.nan)
        worths = self.resampled.worths(lines, tape)[which.ravel()]
        return worths[:, 1:] - worths[:, :1]


@dataclass(frozen=True)
class BandShard:
    """`count` subsets a part, of one `size`, which stands for `width` sizes."""

    size: int
    width: int
    count: int

    def run(self, job: Redrawing) -> Arrays:
        n, n_accounts = job.game.n_players, job.accounts.max() + 1
        rng, total = np.random.default_rng([job.seed, self.size]), N_PARTS * self.count
        batch, changes, held = max(1, _PLAYERS_A_BATCH // self.size), [], []
        for at in range(0, total, batch):
            subsets = np.array([self._draw(n, rng) for _ in range(min(batch, total - at))])
            changes.append(job.changes(subsets))
            places = np.repeat(np.arange(len(subsets)), self.size), job.accounts[subsets].ravel()
            held.append(
                sparse.csr_array((np.ones(subsets.size), places), (len(subsets), n_accounts))
            )
        counts, by_part = sparse.vstack(held).tocsr(), np.split(np.vstack(changes), N_PARTS)
        # A player's effect at one size is the covariance of its presence with the worth, scaled.
        scale = self.width * n / (self.size * (n - self.size)) / (self.count - 1)
        moves = [
            counts[at * self.count : (at + 1) * self.count].T @ (part - part.mean(axis=0))
            for at, part in enumerate(by_part)
        ]
        return {"moves": scale * np.swapaxes(moves, 1, 2)}

    def _draw(self, n: int, rng: np.random.Generator) -> np.ndarray:
        players = rng.choice(n, self.size, replace=False)
        # Few players have few coalitions, and sorted ones are each fitted once.
        return np.sort(players) if n <= 16 else players


@dataclass(frozen=True)
class OnEveryResample:
    """A game whose worths have a last axis: the validation rows, and then each resample."""

    game: Any
    resampled: Resampled

    @property
    def n_players(self) -> int:
        return self.game.n_players

    def cost(self, depth: int) -> float:
        return self.game.cost(depth)

    def worths(self, orders: np.ndarray, first: int, rng: np.random.Generator) -> np.ndarray:
        with self.resampled.taping() as tape:
            lines = self.game.worths(orders, first, rng)
        return np.where(np.isnan(lines)[..., None], np.nan, self.resampled.worths(lines, tape))


def estimate_and_redraw(
    setup: Setup, plan: Plan, engine: Engine, make: Callable[[], Redrawing]
) -> tuple[Estimate, np.ndarray | None]:
    """The values, and the changes from `_redraw_totals`, or None if the totals are not settled."""
    sampler, job = recipe_for(plan.method).sampler, None
    # A kernel's fits cost little, and its scores would differ in their last digits.
    if enumerates(sampler, setup, plan) and not setup.game.carries_fit:
        job = make()
        # Only then is it the valuation's own game, on the same fast path or on none.
        if job.resampled.metrics[0].formula is not None and job.notes == setup.notes:
            return _enumerate_both(job, plan, engine)
    estimate = sampler.estimate(setup, plan, engine)
    if not (estimate.converged or estimate.condition_met):
        return estimate, None
    return estimate, _redraw_totals(job or make(), estimate.n_fits, engine)


def _enumerate_both(job: Redrawing, plan: Plan, engine: Engine) -> tuple[Estimate, np.ndarray]:
    weights = plan.sampling.weights
    table = score_coalitions(OnEveryResample(job.game, job.resampled), engine)
    worths = replace_failures(table, table[0])[0].T
    changes = values_from_table(worths[1:] - worths[0], weights)[:, job.players]
    moves = [np.bincount(job.accounts, change) for change in changes]
    return estimate_from_table(table[:, 0], weights), np.tile(moves, (N_PARTS, 1, 1))


def make_redrawing(
    estimator: Any, metric: Any, problem: Problem, plan: Plan, free: np.ndarray | None
) -> Redrawing:
    """`metric` is as the user gave it, and `free` is a result of `free_players`."""
    seed, accounts, ids = plan.sampling.seed, plan.sampling.accounts, plan.sampling.identities
    assert accounts is not None and ids is not None
    players = np.argsort(ids).astype(np.int32)
    resampled = resample(metric, problem, N_RESAMPLES, np.random.default_rng(seed))
    maker = recipe_for(plan.method).game
    # A sketch of the refitting game is the game itself, without a further fit on all rows.
    setup = (maker.sketch if maker is REFITTING else maker.make)(
        estimator, resampled.as_metric(), plan
    )
    game = beside_owned(setup, free).game
    return Redrawing(game, resampled, players, accounts[players], seed, setup.notes)


def _redraw_totals(job: Redrawing, n_fits: int, engine: Engine) -> np.ndarray | None:
    """Estimates of the change in each total, of shape (parts, resamples, accounts).

    `n_fits` is what the valuation took, of which this takes a small part.
    """
    n = job.game.n_players
    with one_thread():
        gain = job.changes(np.arange(n)[None])[0] - job.changes(np.zeros((1, 0), int))[0]
    if np.isnan(gain).any():
        return None
    moves = np.tile(np.outer(gain, np.bincount(job.accounts) / n), (N_PARTS, 1, 1))
    for result in engine.run_shards(job, shards) if (shards := _plan(job, n_fits)) else ():
        moves += result["moves"]
    return moves


def _plan(job: Redrawing, n_fits: int) -> list[BandShard]:
    game, n = job.game, job.game.n_players
    # Rows matter less the more there are already, and those that are owned count too.
    before = len(game.owned) if isinstance(game, OwnedGame) else 0
    n_bands = max(_FEWEST_BANDS, round(np.log((n + before) / (1 + before)) / np.log(_GROWTH)))
    edges = np.unique(
        (np.geomspace(1 + before, n + before, n_bands + 1) - before).round().astype(int)
    )
    if n <= 16:
        edges = np.arange(1, n + 1)
    if len(edges) < 2:
        return []
    sizes = np.sqrt((edges[:-1] + before) * (edges[1:] - 1 + before)).round().astype(int) - before
    is_carried = game.carries_fit and job.resampled.metrics[0].formula is not None
    price = (
        _CARRIED_FITS_A_SUBSET + (n + before) // _ROWS_A_CARRIED_FIT
        if is_carried
        else _FITS_A_SUBSET
    )
    if job.resampled.metrics[0].formula is None:
        price *= N_RESAMPLES
    total = np.clip(n_fits // price, _FEWEST_SUBSETS, _MOST_SUBSETS)
    # Bands of equal ratio are about equally noisy.
    counts = np.full(len(sizes), total / N_PARTS / len(sizes))
    if n <= 10:
        counts[:] = _DRAWS_OF_FEW
    return [
        BandShard(int(size), int(width), max(3, round(count)))
        for size, width, count in zip(sizes, np.diff(edges), counts, strict=True)
    ]
