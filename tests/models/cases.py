"""Small tables, each library's estimators, and Shapley values by that library alone."""

from itertools import permutations

import numpy as np
import pandas as pd
from catboost import CatBoostClassifier, CatBoostRegressor
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.base import is_classifier
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.metrics import get_scorer, r2_score, roc_auc_score
from xgboost import XGBClassifier, XGBRegressor

N_ROWS = 240
TASKS = {"two classes": 2, "many classes": 3, "regression": 0}
QUIET = {"verbose": 0, "thread_count": 1, "allow_writing_files": False}
LIBRARIES = {
    "scikit-learn": (
        HistGradientBoostingClassifier,
        HistGradientBoostingRegressor,
        {"max_iter": 4, "learning_rate": 0.4, "min_samples_leaf": 5},
    ),
    "xgboost": (
        XGBClassifier,
        XGBRegressor,
        {"n_estimators": 4, "n_jobs": 1, "enable_categorical": True},
    ),
    "lightgbm": (
        LGBMClassifier,
        LGBMRegressor,
        {"n_estimators": 4, "learning_rate": 0.4, "n_jobs": 1, "verbose": -1}
        | {"min_child_samples": 5, "min_data_per_group": 5},
    ),
    "catboost": (CatBoostClassifier, CatBoostRegressor, {"iterations": 4, "depth": 3} | QUIET),
}


def estimator(library, n_classes, X=None, **settings):
    classifier, regressor, usual = LIBRARIES[library]
    if library == "catboost" and "region" in getattr(X, "columns", ()):
        settings = {"cat_features": ["region"]} | settings
    return (classifier if n_classes else regressor)(**usual | {"random_state": 0} | settings)


def table(n_classes):
    """Rows with a category and missing cells, and three providers.

    With three classes, the first two providers lack the middle one.
    """
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(N_ROWS + 120, 3)), columns=["income", "age", "noise"])
    X["region"] = pd.Categorical(rng.choice(["east", "north", "south", "west"], len(X)))
    y = (X.income + 1.0 * (X.region == "north") + 0.4 * rng.normal(size=len(X))).to_numpy()
    X.loc[rng.random(len(X)) < 0.1, "age"] = np.nan
    providers = np.arange(N_ROWS) % 3
    if n_classes:
        y = np.digitize(y, [0.2] if n_classes == 2 else [-0.2, 0.7])
        providers[(y[:N_ROWS] == 1) & (n_classes > 2)] = 2
    return X[:N_ROWS], y[:N_ROWS], X[N_ROWS:], y[N_ROWS:], providers


def score(model, seen, X_valid, y_valid):
    if not is_classifier(model):
        return max(0, r2_score(y_valid, model.predict(X_valid)))
    if y_valid.max() == 1:
        return get_scorer("roc_auc")(model, X_valid, y_valid)
    chances = np.zeros((len(y_valid), y_valid.max() + 1))
    chances[:, seen] = model.predict_proba(X_valid)
    return np.mean([roc_auc_score(y_valid == k, chances[:, k]) for k in np.unique(y_valid)])


def brute_force(make, X, y, X_valid, y_valid, providers, arguments=lambda rows, seen: {}):
    """`make(seen)` gives the estimator for a subset that holds those classes."""
    classifies = y.dtype.kind == "i"
    worths = {(): 0.5 * classifies}

    def worth(members):
        if members not in worths:
            rows = np.isin(providers, members)
            seen, codes = np.unique(y[rows], return_inverse=True)
            model = make(seen)
            model.fit(X[rows], codes if classifies else y[rows], **arguments(rows, seen))
            worths[members] = score(model, seen, X_valid, y_valid)
        return worths[members]

    values = np.zeros(3)
    for order in permutations(range(3)):
        for at, one in enumerate(order):
            before, after = (tuple(sorted(order[:size])) for size in (at, at + 1))
            values[one] += (worth(after) - worth(before)) / 6
    return values
