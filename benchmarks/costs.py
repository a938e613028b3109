"""The cost model against the processor's clock: `python -m benchmarks.pooled costs`.

Each figure is real seconds over estimated seconds, and the target is 0.5 to 2. The first table
is of one worth and of one pooled fit, which also reads all training rows. The second is of whole
runs, against their forecasts.
"""

import logging
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from catboost import CatBoostClassifier
from lightgbm import LGBMClassifier
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler
from xgboost import XGBClassifier

import dataworth
from benchmarks.common import adult_frames
from benchmarks.shapes import generate
from dataworth.compute.engine import one_thread
from dataworth.games.learners.choose import row_game
from dataworth.games.learners.predicting import predictor_for
from dataworth.games.learners.refit import plain_learner
from dataworth.games.metrics.metric import make_metric
from dataworth.games.preparing import prepare
from dataworth.shapley.sampling import Sampling
from dataworth.shapley.stopping import Stopping
from dataworth.valuation.plan import Plan
from dataworth.valuation.recipe import recipe_for

N_ROWS, N_VALID, SIZES = 20_000, 8000, (30, 200, 1500, 10_000)
COLUMNS = make_column_transformer(
    (OneHotEncoder(handle_unknown="ignore"), make_column_selector(dtype_exclude="number")),
    remainder=StandardScaler(),
)
MODELS = {
    **{name: name for name in ("lightgbm", "xgboost", "forest", "boosting", "tree", "knn")},
    "catboost, 100 trees": CatBoostClassifier(100),
    "pipeline": make_pipeline(COLUMNS, LogisticRegression()),
    "logistic": "logistic",
}
SMALL_MODELS = {
    "lightgbm, 20 trees": LGBMClassifier(n_estimators=20),
    "xgboost, 20 trees": XGBClassifier(n_estimators=20),
    "forest, 20 trees": RandomForestClassifier(20),
}
# The model, the method, Adult's training and validation rows or another table, and the limits.
RUNS: list[tuple[str, str, Any, dict[str, Any]]] = [
    ("logistic", "tmc", (1000, 1000), {}),
    ("logistic", "tmc", (300, 16_000), {}),
    ("logistic", "pooled", (10_000, 8000), {"max_fits": 900}),
    ("knn", "tmc", (300, 8000), {"max_fits": 200}),
    ("knn", "pooled", (2000, 1000), {"max_fits": 250}),
    ("tree", "tmc", (60, 1000), {"precision": 0.4}),
    ("pipeline", "pooled", (2000, 1000), {"max_fits": 150}),
    ("lightgbm", "tmc", (1000, 1000), {"max_fits": 200}),
    ("xgboost", "tmc", (1000, 1000), {"max_fits": 200}),
    ("xgboost", "pooled", (2000, 1000), {"max_fits": 300}),
    *(
        (model, "pooled", table, {"max_fits": 1000 if model == "logistic" else 200})
        for table in ("occupations", "many classes", "sparse")
        for model in ("logistic", *SMALL_MODELS)
        if (model, table) != ("forest, 20 trees", "occupations")
    ),
]


def processor_seconds(work: Callable[[], Any]) -> float:
    started = time.process_time()
    work()
    return time.process_time() - started


def check_costs(models: dict[str, Any] = MODELS, data: Any = None) -> None:
    print(f"| model | {' | '.join(f'{size:,} rows' for size in SIZES)} |")
    for name, model in models.items():
        estimator, problem = prepare(model, *(data or adult_frames(N_ROWS, N_VALID)), None, 0)
        plain = plain_learner(estimator, make_metric(None, problem), 0)
        with one_thread():
            game = row_game(plain, plain.check_fit(300))
            predictor_for(game).fit(np.arange(60, dtype=np.int32)[None], lambda: False)
            print(f"| {name} | {' | '.join(ratios(game, size) for size in SIZES)} |", flush=True)


def ratios(game: Any, size: int) -> str:
    predictor, n_subsets = predictor_for(game), 8 if game.carries_fit else 1
    subsets = (np.arange(size) + 1000 * np.arange(n_subsets)[:, None]).astype(np.int32)
    pooled = processor_seconds(partial(predictor.fit, subsets, lambda: False)) / n_subsets
    if game.carries_fit:
        return f"{pooled / predictor.seconds(size):.1f}"
    worth = processor_seconds(partial(game.worth_of_first, size))
    worth /= game.cost(size) - game.cost(size - 1)
    return f"{worth:.1f}, {pooled / predictor.seconds(size):.1f}"


def table_named(name: Any) -> tuple[Any, Any, Any, Any]:
    """For "occupations", Adult's 15 occupations are the classes."""
    if isinstance(name, tuple):
        return adult_frames(*name)
    if name != "occupations":
        return generate(name, 2000)
    X, _, X_valid, _ = adult_frames(2000, 1000)
    y, y_valid = (rows.pop("occupation").fillna("unknown") for rows in (X, X_valid))
    return X, y, X_valid, y_valid


def check_forecasts(runs: list = RUNS) -> None:
    logging.disable()
    for name, method, table, limits in runs:
        model, data = (MODELS | SMALL_MODELS)[name], table_named(table)
        estimator, problem = prepare(model, *data, None, 0)
        recipe, plan = recipe_for(method), Plan(method, Sampling(), Stopping(**limits))
        setup = recipe.game.make(estimator, make_metric(None, problem), plan)
        run = partial(dataworth.value, model, *data, method=method)
        # So that nothing is left to compile.
        run(max_fits=2000 if setup.game.carries_fit and method == "tmc" else 24)
        seconds = processor_seconds(partial(run, **limits))
        ratio = seconds / recipe.sampler.forecast(setup, plan)
        print(f"| {name} | {method} | {table} | {seconds:.1f} s | {ratio:.1f} |", flush=True)
