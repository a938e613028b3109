"""A metric that scores each model on many resamples of the validation rows.

A game hands back one number for each coalition. So while a tape is open, this metric writes a
model's scores on it, and gives the game their line number in place of a score.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from dataworth.games.identities import content_ids
from dataworth.games.metrics.metric import Metric, make_metric
from dataworth.games.problem import Problem
from dataworth.tables.alignment import take_rows

# The line number of a model that is no better than a constant.
_CONSTANT = -1.0
_tape: ContextVar[list[np.ndarray] | None] = ContextVar("tape", default=None)


@dataclass(frozen=True)
class Resampled:
    """Each of `metrics` is bound to the validation rows in `draws`. The first has all of them."""

    metrics: tuple[Metric, ...]
    draws: np.ndarray

    def as_metric(self) -> Metric:
        usual = replace(self.metrics[0], name="resampled", baseline=_CONSTANT, floored=False)
        if usual.formula is None:
            return replace(usual, scorer=self._ask_scorers, needs_model=True)
        return replace(usual, formula=usual.formula._replace(compute=self._compute))

    @contextmanager
    def taping(self) -> Iterator[list[np.ndarray]]:
        token = _tape.set(tape := list[np.ndarray]())
        try:
            yield tape
        finally:
            _tape.reset(token)

    def worths(self, lines: np.ndarray, tape: list[np.ndarray]) -> np.ndarray:
        """Of shape (coalitions, resamples), from what the game gave for the coalitions."""
        baselines = np.array([metric.baseline for metric in self.metrics])
        lines = np.nan_to_num(lines, nan=_CONSTANT).astype(int)
        worths = np.array([*tape, baselines])[lines]
        worths = np.where(np.isfinite(worths), worths, baselines)
        return np.maximum(worths, baselines) if self.metrics[0].floored else worths

    def _compute(self, outputs: np.ndarray) -> np.ndarray:
        formulas = [metric.formula for metric in self._in_use() if metric.formula]
        drawn = zip(formulas, self.draws, strict=False)
        return self._write([one.compute(np.take(outputs, rows, axis=1)) for one, rows in drawn])

    def _ask_scorers(self, fitted: Any, X: Any, y: np.ndarray) -> float:
        scorers = [metric.scorer for metric in self._in_use() if metric.scorer]
        drawn = zip(scorers, self.draws, strict=False)
        return self._write([[one(fitted, take_rows(X, rows), y[rows])] for one, rows in drawn])[0]

    def _in_use(self) -> tuple[Metric, ...]:
        return self.metrics[:1] if _tape.get() is None else self.metrics

    def _write(self, scores: list[Any]) -> np.ndarray:
        by_model, tape = np.array(scores, np.float64).T, _tape.get()
        if tape is None:
            return by_model[:, 0]
        tape.extend(by_model)
        lines = np.arange(len(tape) - len(by_model), len(tape))
        return np.where(np.isfinite(by_model[:, 0]), lines, np.nan)


def resample(metric: Any, problem: Problem, count: int, rng: np.random.Generator) -> Resampled:
    """`metric` is as the user gave it. Every resample keeps a row of each class."""
    y, n = problem.y_valid, len(problem.y_valid)
    # Drawn among the rows in the order of their content, so that the given order decides nothing.
    order = np.lexsort([y, content_ids(problem.X_valid)])
    draws = rng.integers(n, size=(count, n))
    kinds = (y if problem.n_classes else y == y.max())[order]
    for kind in np.unique(kinds):
        rows = np.flatnonzero(kinds == kind)
        draws[:, rows[0]] = rng.choice(rows, count)
    draws = np.vstack([np.arange(n), np.sort(order[draws])])
    metrics = []
    for rows in draws:
        drawn = replace(problem, X_valid=take_rows(problem.X_valid, rows), y_valid=y[rows])
        # Only its formula and its baseline are used, so it need not keep a table of its own.
        metrics.append(replace(make_metric(metric, drawn), problem=problem))
    return Resampled(tuple(metrics), draws)
