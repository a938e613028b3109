"""Holds a fast path against the user's own model, on the user's own rows, before it is used."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from dataworth.games.learners.refit import Reference, RefitLearner
from dataworth.models.known import Unsupported

# Beside the fit on all rows. Most of a value comes from subsets about this small.
SIZES_TRIED = (50, 200)


class Tolerance(NamedTuple):
    """How far predictions may be from the model's, as a share of their spread over the rows."""

    converged: float
    stopped_short: float


# A kernel reaches the optimum, where a solver stops within its `tol` of it.
TO_THE_OPTIMUM = Tolerance(0.1, 0.03)
TO_ROUNDING = Tolerance(1e-5, 1e-5)


def check_against_model(
    predictions_of: Callable[[np.ndarray], np.ndarray],
    plain: RefitLearner,
    whole: Reference,
    tolerance: Tolerance,
) -> None:
    """Decline a fast path whose predictions for the validation rows are not the model's.

    `predictions_of` fits on a subset. It gives NaN for one that it would leave to `plain`.
    """
    for subset, fitted in _references(plain, whole):
        real = plain.predictions(fitted)
        spread = np.linalg.norm(real - real.mean(axis=0)) + 1e-7 * np.linalg.norm(real)
        gap = np.linalg.norm(predictions_of(subset) - real) / (spread or 1)
        short = _stopped_short(fitted)
        if gap > (tolerance.stopped_short if short else tolerance.converged):
            differ = (
                f"on {len(subset):,} rows its predictions are {gap:.1%} of their spread away from "
                "the fast path's"
            )
            if tolerance is TO_ROUNDING:
                raise Unsupported(differ, "try its default settings")
            remedy = "raise max_iter" if short else "lower tol"
            raise Unsupported(
                f"its solver stops short of the optimum ({differ})",
                f"scale the columns, {remedy}, or name the preset, which scales them",
            )


def _references(plain: RefitLearner, whole: Reference) -> Iterator[Reference]:
    yield whole
    problem, rng = plain.metric.problem, np.random.default_rng(0)
    for size in SIZES_TRIED:
        if 2 * size > len(whole.rows):
            return
        subset = np.sort(rng.choice(whole.rows, size, replace=False))
        if problem.is_constant(subset):
            continue
        try:
            fitted = plain.fit(subset)
            finite = np.isfinite(plain.predictions(fitted)).all()
        except Exception:
            # Sampling says whether such a failure is excused.
            continue
        if finite:
            yield Reference(subset, fitted)


def _stopped_short(fitted: Any) -> bool:
    steps, limit = getattr(fitted, "n_iter_", None), getattr(fitted, "max_iter", None)
    return steps is not None and limit is not None and bool(np.max(steps) >= limit)
