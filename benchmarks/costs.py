"""The cost model against the processor's clock: `python -m benchmarks.pooled costs`.

Each figure is real seconds over estimated seconds, first for a worth and then for a pooled fit,
which also reads all training rows. The target is 0.5 to 2.
"""

import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
from catboost import CatBoostClassifier
from sklearn.compose import make_column_selector, make_column_transformer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler

from benchmarks.common import adult_frames
from dataworth.compute.engine import one_thread
from dataworth.games.learners.choose import row_game
from dataworth.games.learners.predicting import predictor_for
from dataworth.games.learners.refit import plain_learner
from dataworth.games.metrics.metric import make_metric
from dataworth.games.preparing import prepare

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
