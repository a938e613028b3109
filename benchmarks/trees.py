"""Influence for boosted trees, forests and linear models beside shap, with the same 100 donors.

python -m benchmarks.trees [score] [decision] [reasons] [regression] [--data DIR]

Everything is on one warm core, except `reasons`, which takes two. Our times are whole calls, with
the model's conversion and its check; shap's explainers are built beforehand, except the linear one.
With the folder that holds heart/, two models are explained on it, and only the parts that are named
run as well.
"""

import time
from functools import partial

import numpy as np
import pandas as pd
import shap
from catboost import CatBoostClassifier
from lightgbm import LGBMClassifier
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.preprocessing import StandardScaler
from xgboost import XGBClassifier

import dataworth
from benchmarks.common import adult_frames, timed
from benchmarks.influence import N_DONORS, as_numbers, compare, exact, run_parts, shap_exact
from dataworth.compute.engine import local_engine
from dataworth.qii.building import build_system
from dataworth.qii.reasons import principal_reasons

N_TRAINED, N_DENIALS, N_CHECKED = 10_000, 10_000, 200


def boosted_models():
    """Each library's defaults, on Adult with one number an input."""
    frame, y, _, _ = adult_frames(N_TRAINED, 1)
    # shap compares in single precision, so values that lie on a threshold would go astray.
    X = as_numbers(frame).astype(np.float32).astype(float)
    models = {
        "LightGBM": LGBMClassifier(n_jobs=1, verbose=-1),
        "XGBoost": XGBClassifier(n_jobs=1),
        "CatBoost": CatBoostClassifier(thread_count=1, verbose=0, allow_writing_files=False),
        "scikit-learn": HistGradientBoostingClassifier(random_state=0),
    }
    for name, model in models.items():
        yield name, model.fit(X, y), X[:N_DONORS], X[N_DONORS:]


def score():
    for name, model, donors, people in boosted_models():
        trees = shap.TreeExplainer(model, donors, feature_perturbation="interventional")
        peer = partial(trees.shap_values, check_additivity=False)
        compare(f"{name}, score", exact(model, donors, output="score"), peer, people[:500], 40)


def decision():
    for name, model, donors, people in boosted_models():
        options = {"thread_count": 1} if name == "CatBoost" else {}
        peer = shap_exact(partial(model.predict, **options), donors)
        compare(f"{name}, decision", exact(model, donors), peer, people[:100], 10)


def reasons():
    X, y, _, _ = adult_frames(32_561, 1)
    X = X.astype(dict.fromkeys(X.select_dtypes(exclude="number"), "category"))
    model = LGBMClassifier(n_jobs=1, verbose=-1).fit(X, y)
    denied, engine = (
        np.flatnonzero(model.predict(X) == 0)[:N_DENIALS],
        local_engine(2, threads=True),
    )
    principal_reasons(build_system(model, X[:300], 300), np.arange(20), engine)
    started = time.process_time()
    seconds, found = timed(
        lambda: principal_reasons(build_system(model, X, len(X)), denied, engine)
    )
    print(
        f"Reasons for {len(denied):,} denials among {len(X):,} people: {seconds:.1f} s "
        f"({time.process_time() - started:.0f} s of CPU), {found.n_pairs.mean():,.0f} donors each, "
        f"{found.settled.mean():.1%} settled"
    )
    truth = exact(model, X, n_jobs=2)(X.iloc[denied[:N_CHECKED]]).values.to_numpy()
    order = found.order[:N_CHECKED]
    given = np.take_along_axis(truth, order, axis=1)
    shortfall = np.abs(given - np.sort(truth, axis=1)[:, : order.shape[1]]) * (order >= 0)
    right = shortfall == 0
    print(
        f"Against every donor, for {N_CHECKED}: the first reason is right for "
        f"{right[:, 0].mean():.1%} and all four for {right.all(axis=1).mean():.1%}; "
        f"two that are swapped differ by at most {shortfall.max():.4f}"
    )


def heart(data):
    files = sorted((data / "heart").glob("processed.*.data"))
    table = pd.concat([pd.read_csv(path, header=None, na_values="?") for path in files])
    table = table.fillna(table.median()).sample(frac=1, random_state=0)
    X, y = StandardScaler().fit_transform(table.iloc[:, :-1]), table.iloc[:, -1] > 0
    donors, people = X[:N_DONORS], X[N_DONORS:]
    for title, model, n_people in [
        ("a linear model's decision", LogisticRegression(), 500),
        ("the decision of a forest of 40 trees", RandomForestClassifier(40, random_state=0), 30),
    ]:
        peer = shap_exact(model.fit(X, y).predict, donors)
        compare(f"Heart, {title}", exact(model, donors), peer, people[:n_people], 15)


def regression():
    """The best of 20 calls each, since one takes too little time to measure."""
    X = np.random.default_rng(0).normal(size=(N_DONORS + 1000, 12))
    model, donors = Ridge().fit(X, X.sum(axis=1)), X[:N_DONORS]
    for n_people in (10, 100, 1000):
        people = X[N_DONORS : N_DONORS + n_people]
        calls = [
            partial(dataworth.influence, model, donors, rows=people),
            lambda people=people: shap.LinearExplainer(model, donors)(people),
            lambda people=people: shap.LinearExplainer(model, donors).shap_values(people),
        ]
        ours, peer, bare = (1e6 * min(timed(call)[0] for _ in range(20)) for call in calls)
        print(
            f"Linear regression, {n_people:,} people: {ours:.0f} µs, shap {peer:.0f} µs, "
            f"{peer / ours:.1f}x; its shap_values, which returns a bare array, {bare:.0f} µs"
        )


if __name__ == "__main__":
    run_parts(__doc__, score, decision, reasons, regression, on_data=heart)
