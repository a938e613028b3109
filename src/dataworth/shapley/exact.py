"""Exact values, by scoring every coalition."""

from dataclasses import dataclass

import numpy as np

from dataworth.base.errors import InputError
from dataworth.compute.engine import Arrays, Engine, count_shards
from dataworth.shapley.estimate import Estimate
from dataworth.shapley.game import Game, replace_failures
from dataworth.shapley.weights import Weights, log_subsets

MAX_ENUMERATED = 20


def check_enumerable(n_players: int) -> None:
    if n_players > MAX_ENUMERATED:
        raise InputError(
            f"Method 'exact' scores every coalition and takes at most {MAX_ENUMERATED} players, "
            f"not {n_players:,}: use 'tmc', or give `groups` (in the pipeline, "
            "valuation.players=providers)."
        )


def _by_size(n_players: int) -> np.ndarray:
    """All coalitions, each numbered by the bits of its members."""
    return np.argsort(np.bitwise_count(np.arange(1 << n_players)), kind="stable")


@dataclass(frozen=True)
class CoalitionShard:
    """A range of the coalitions in order of size, since a game scores one size at a time."""

    start: int
    stop: int

    def run(self, game: Game) -> Arrays:
        members = (
            _by_size(game.n_players)[self.start : self.stop, None] >> np.arange(game.n_players)
        ) & 1
        sizes, worths = members.sum(axis=1), []
        for size in np.unique(sizes):
            chosen = sizes == size
            orders = np.nonzero(members[chosen])[1].reshape(chosen.sum(), size).astype(np.int32)
            worths.append(game.worths(orders, int(size), np.random.default_rng(0))[:, 0])
        return {"worths": np.concatenate(worths)}


def values_from_table(worths: np.ndarray, weights: Weights) -> np.ndarray:
    """Values (..., n) from the worths (..., 2**n) of all coalitions, numbered by their bits."""
    n_players = worths.shape[-1].bit_length() - 1
    by_size = weights.by_position(n_players) / n_players * np.exp(-log_subsets(n_players))
    by_coalition = by_size[np.bitwise_count(np.arange(1 << (n_players - 1)))]
    values = np.empty((*worths.shape[:-1], n_players))
    for player in range(n_players):
        pairs = worths.reshape(*worths.shape[:-1], -1, 2, 1 << player)
        marginals = (pairs[..., 1, :] - pairs[..., 0, :]).reshape(*worths.shape[:-1], -1)
        values[..., player] = marginals @ by_coalition
    return values


def enumerate_values(game: Game, weights: Weights, engine: Engine) -> Estimate:
    """Exact values of a game that is not random."""
    return estimate_from_table(score_coalitions(game, engine), weights)


def score_coalitions(game: Game, engine: Engine) -> np.ndarray:
    """What the game gives for each coalition, numbered by its bits."""
    n_players = game.n_players
    check_enumerable(n_players)
    n_coalitions = 1 << n_players
    n_shards = count_shards(n_coalitions * game.cost(n_players) / n_players)
    size = min(-(-n_coalitions // n_shards), 1 << 16)
    shards = [
        CoalitionShard(at, min(at + size, n_coalitions)) for at in range(0, n_coalitions, size)
    ]
    worths = np.concatenate([result["worths"] for result in engine.run_shards(game, shards)])
    return worths[np.argsort(_by_size(n_players))]


def estimate_from_table(worths: np.ndarray, weights: Weights) -> Estimate:
    worths, n_failures = replace_failures(worths, worths[0])
    values = values_from_table(worths, weights)
    return Estimate(
        values=values,
        stderr=np.zeros(len(values)),
        baseline=float(worths[0]),
        score=float(worths[-1]),
        n_fits=len(worths),
        n_failures=n_failures,
    )
