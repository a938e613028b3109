"""How much work a sampled estimate will take, before anything is known of the game."""

import numpy as np

from dataworth.shapley.game import Game
from dataworth.shapley.sampling import Job, Sampling
from dataworth.shapley.shard import scheme_of
from dataworth.shapley.stopping import Stopping

# About what a player takes to reach precision 0.1.
FITS_A_PLAYER = 400


def usual_fits(job: Job, precision: float) -> float:
    return FITS_A_PLAYER * job.game.n_players * (0.1 / max(precision, 1e-9)) ** 2


def expected_work(game: Game, sampling: Sampling, stopping: Stopping) -> tuple[float, float]:
    """The fits that `sample_values` will make, and their estimated seconds on one core."""
    job = Job(game, sampling)
    scheme = scheme_of(job)
    kinds = scheme.kinds
    chances = kinds.chances(np.array(scheme.design(np.zeros(scheme.lessons_shape)).rates))
    n_fits = min(usual_fits(job, stopping.precision), stopping.fit_limit(game.n_players))
    return n_fits, float(n_fits * (chances @ kinds.seconds) / (chances @ kinds.fits))
