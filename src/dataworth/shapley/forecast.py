"""How much work a sampled estimate will take, before anything is known of the game."""

import numpy as np

from dataworth.shapley.game import Game
from dataworth.shapley.sampling import Job, Sampling
from dataworth.shapley.shard import scheme_of
from dataworth.shapley.stopping import Stopping
from dataworth.shapley.summary import FITS_A_TERM
from dataworth.shapley.trust import MIN_DRAWS, MIN_TERMS, ROUGH, STRICTER

# About what a player takes to reach precision 0.1.
FITS_A_PLAYER = 500
# What it takes along prefixes to have error bars, times the root of the rarest class's share.
FEWEST_A_PLAYER = 28
# Whole permutations spend most of their fits where little is to be learnt.
WHOLE_A_PLAYER = 8
# About what it takes to know a share p of the gain to within 0.01, divided by p (1 − p).
FITS_FOR_TOTALS = 900_000
# Mirrored subsets take this many times fewer, but blur the values of single players. So they are
# used where those would be less precise than this anyway.
MIRRORS_GAIN, ROUGH_PLAYERS = 2, 0.4


def usual_fits(job: Job, precision: float) -> float:
    """The fits that bring the players' values to this precision."""
    sampling, n_players = job.sampling, job.game.n_players
    rarest = min(np.bincount(job.classes()).min() / n_players, 0.3)
    fewest = min(FEWEST_A_PLAYER / np.sqrt(rarest), MIN_TERMS * FITS_A_TERM)
    fewest *= 0 if sampling.subsets else STRICTER if precision < ROUGH else 1
    a_player = FITS_A_PLAYER
    if sampling.truncation == "none":
        a_player, fewest = max(a_player, WHOLE_A_PLAYER * n_players), MIN_DRAWS
    return n_players * max(a_player * (0.1 / max(precision, 1e-9)) ** 2, fewest)


def expected_work(game: Game, sampling: Sampling, stopping: Stopping) -> tuple[float, float]:
    """The fits that `sample_values` will make, and their estimated seconds on one core."""
    job = Job(game, sampling)
    scheme = scheme_of(job)
    kinds = scheme.kinds
    chances = kinds.chances(np.array(scheme.design(np.zeros(scheme.lessons_shape)).rates))
    a_fit = float((chances @ kinds.seconds) / (chances @ kinds.fits))
    n_fits = usual_fits(job, stopping.precision)
    if not stopping.waits and stopping.precision:
        for_totals = fits_for_totals(job)
        quick = (n_fits - for_totals) * a_fit <= stopping.patience(sampling.subsets)
        n_fits = max(n_fits, for_totals) if quick else for_totals
    n_fits = min(n_fits, stopping.fit_limit(game.n_players))
    return n_fits, n_fits * a_fit


def fits_for_totals(job: Job) -> float:
    """The fits that a payout takes at its usual tolerance."""
    accounts = job.sampling.accounts
    shares = np.array([0.1]) if accounts is None else np.bincount(accounts) / len(accounts)
    n_fits = FITS_FOR_TOTALS * (shares * (1 - shares)).max()
    return max(n_fits / (MIRRORS_GAIN if job.sampling.mirrored else 1), usual_fits(job, np.inf))


def only_totals_can_be_had(job: Job, stopping: Stopping) -> bool:
    """Whether the run will stop for its totals while the players' values are still rough."""
    accounts = job.sampling.accounts
    if stopping.waits or accounts is None or not accounts.any():
        return False
    return fits_for_totals(job) < usual_fits(job, ROUGH_PLAYERS)
