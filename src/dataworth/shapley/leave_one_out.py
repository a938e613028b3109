"""Leave-one-out values: what everybody loses without one player."""

from dataclasses import dataclass

import numpy as np

from dataworth.compute.engine import Arrays, Engine, count_shards
from dataworth.shapley.estimate import Estimate
from dataworth.shapley.game import Game, replace_failures

CELLS_A_BATCH = 1 << 22


@dataclass(frozen=True)
class LeaveOneOutShard:
    start: int
    stop: int

    def run(self, game: Game) -> Arrays:
        places = np.arange(game.n_players - 1, dtype=np.int32)
        batch = max(16, CELLS_A_BATCH // game.n_players)
        worths = []
        for at in range(self.start, self.stop, batch):
            absent = np.arange(at, min(at + batch, self.stop))
            orders = places + (places >= absent[:, None])
            worths.append(game.worths(orders, len(places), np.random.default_rng(0))[:, 0])
        return {"worths": np.concatenate(worths)}


def leave_one_out(game: Game, ends: tuple[float, float], engine: Engine) -> Estimate:
    """`ends` are the worths of nobody and of everybody."""
    n_players = game.n_players
    n_shards = count_shards(n_players * (game.cost(n_players) - game.cost(n_players - 1)))
    size = -(-n_players // n_shards)
    shards = [LeaveOneOutShard(at, min(at + size, n_players)) for at in range(0, n_players, size)]
    worths = np.concatenate([result["worths"] for result in engine.run_shards(game, shards)])
    baseline, score = ends
    worths, n_failures = replace_failures(worths, baseline)
    return Estimate(score - worths, np.zeros(n_players), baseline, score, n_players + 1, n_failures)
