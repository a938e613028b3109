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
    spread = 0.0
    for subset, fitted, real in _references(plain, whole):
        found = predictions_of(subset)
        # The model of a small subset may be constant, so the whole's spread is the least taken.
        spread = max(spread, _spread(real)) or _spread(found) or _length(real) or 1
        gap = _length(found - real) / spread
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


def _length(predictions: np.ndarray) -> float:
    return float(np.linalg.norm(predictions))


def _spread(predictions: np.ndarray) -> float:
    """0 for a constant, whatever its mean rounds to."""
    return _length(predictions - predictions.mean(axis=0)) * bool(np.ptp(predictions, axis=0).any())


def _references(plain: RefitLearner, whole: Reference) -> Iterator[tuple[Any, Any, np.ndarray]]:
    """Subsets, with the user's model of each and its predictions."""
    yield *whole, plain.predictions(whole.fitted)
    problem, rng = plain.metric.problem, np.random.default_rng(0)
    for size in SIZES_TRIED:
        if 2 * size > len(whole.rows):
            return
        subset = np.sort(rng.choice(whole.rows, size, replace=False))
        if problem.is_constant(subset):
            continue
        try:
            fitted = plain.fit(subset)
            real = plain.predictions(fitted)
        except Exception:
            # Sampling says whether such a failure is excused.
            continue
        if np.isfinite(real).all():
            yield subset, fitted, real


def _stopped_short(fitted: Any) -> bool:
    steps, limit = getattr(fitted, "n_iter_", None), getattr(fitted, "max_iter", None)
    return steps is not None and limit is not None and bool(np.max(steps) >= limit)
