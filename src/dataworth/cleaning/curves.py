"""Removal and addition curves: the test of a ranking of rows in Ghorbani and Zou (2019)."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from dataworth.base.checks import check_number
from dataworth.base.errors import InputError
from dataworth.cleaning.inputs import numbers_of
from dataworth.cleaning.refits import Fitting, best_first, fit_seconds, make_learner
from dataworth.compute.engine import Arrays, Engine, count_shards, local_engine
from dataworth.games.learner import RowGame
from dataworth.games.learners.choose import row_game

RANDOM = "Random"
RANDOM_ORDERS = 3
MOST_REMOVED = 0.5
STARTING_SHARE = 0.1


@dataclass(frozen=True)
class CurveShard:
    """The worth of the first `sizes[i, j]` rows of `orders[i]`."""

    orders: np.ndarray
    sizes: np.ndarray

    def run(self, game: RowGame) -> Arrays:
        return {"scores": game.worths_of(self.orders, self.sizes)}


def value_curves(
    model: Any,
    X: Any,
    y: Any,
    X_test: Any,
    y_test: Any,
    values: Mapping[str, Any],
    *,
    metric: Any = None,
    steps: int = 10,
    task: str | None = None,
    sample_weight: Any = None,
    fit_params: dict[str, Any] | None = None,
    seed: int = 0,
    n_jobs: int | None = None,
    engine: Engine | None = None,
) -> pd.DataFrame:
    """Refit the model as rows leave or join in order of value, and score it on test rows.

    Parameters
    ----------
    model : estimator or str
        As in `value`.
    X, y : table and array-like
        The training rows and their labels.
    X_test, y_test : table and array-like
        Rows that played no part in the values.
    values : mapping
        For each name, one value a row of `X`, higher being better. The mean of three random
        orders is added as "Random".
    metric : str or callable, optional
        As in `value`.
    steps : int, default 10
        How many steps each curve has.
    task, sample_weight, fit_params, seed, n_jobs, engine : optional
        As in `value`.

    Returns
    -------
    pandas.DataFrame
        `curve`, `order`, `share`, `rows` (in the fit) and `score`. On the curves "remove_worst"
        and "remove_best", `share` is the part removed, up to half. On "add_best" it is the part
        in use: the rows join a random tenth, the best first. A score is NaN where the rows were
        too few for the model.

    Examples
    --------
    >>> import dataworth
    >>> from sklearn.datasets import load_breast_cancer
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> mine = {"Small first": -X[::2, 0]}
    >>> curves = dataworth.value_curves("tree", X[::2], y[::2], X[1::2], y[1::2], mine, steps=2)
    >>> curves.pivot_table("score", ["curve", "share"], "order").shape
    (9, 2)
    """
    if not isinstance(values, Mapping) or RANDOM in values:
        raise InputError('Give values as {"name": values}, with none named "Random".')
    check_number("steps", steps, whole=True)
    fitting = Fitting(metric, task, seed, sample_weight, fit_params)
    learner = make_learner(model, X, y, X_test, y_test, fitting, "test")
    game = row_game(learner)
    n_rows, rng = game.n_players, np.random.default_rng(seed)
    rankings = [
        (name, best_first(numbers_of(given, X, name), rng)) for name, given in values.items()
    ]
    rankings += [(RANDOM, rng.permutation(n_rows).astype(np.int32)) for _ in range(RANDOM_ORDERS)]
    starts = rng.permutation(n_rows) < round(STARTING_SHARE * n_rows)
    kept = np.linspace(1 - MOST_REMOVED, 1, steps + 1)
    added = np.linspace(STARTING_SHARE, 1, steps + 1)

    # Every point is a prefix of an order, which the kernels score from the one before.
    curves = []
    for name, order in rankings:
        joining = order[np.argsort(~starts[order], kind="stable")]
        curves += [("remove_worst", name, order, kept), ("add_best", name, joining, added)]
        if name != RANDOM:
            curves.append(("remove_best", name, order[::-1], kept))
    kinds, names, orders, shares = (np.array(part) for part in zip(*curves, strict=True))
    sizes = np.round(shares * n_rows).astype(np.int64)
    n_shards = min(count_shards(sizes.size * fit_seconds(learner)), len(curves))
    shards = list(
        map(CurveShard, np.array_split(orders, n_shards), np.array_split(sizes, n_shards))
    )
    results = (engine or local_engine(n_jobs)).run_shards(game, shards)
    scores = np.concatenate([result["scores"] for result in results])

    points = pd.DataFrame(
        {
            "curve": kinds.repeat(steps + 1),
            "order": names.repeat(steps + 1),
            "share": np.where(kinds[:, None] == "add_best", shares, 1 - shares).round(9).ravel(),
            "rows": sizes.ravel(),
            "score": scores.ravel(),
        }
    )
    at_random = points[(points["curve"] == "remove_worst") & (points["order"] == RANDOM)]
    points = pd.concat([points, at_random.assign(curve="remove_best")])
    keys = ["curve", "order", "share", "rows"]
    return points.groupby(keys, sort=False, as_index=False)["score"].mean()


def count_curves(n_rankings: int) -> int:
    return 3 * n_rankings + 2 * RANDOM_ORDERS
