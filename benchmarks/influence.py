"""QII beside shap, on one warm core, with the same people and the same 100 donors.

python -m benchmarks.influence [linear] [forest] [black_box] [audit] [--data DIR]

With the folder that holds nlsy97/, the four models of the QII paper are audited on it, and only
the parts that are named run as well.
"""

import argparse
import resource
import sys
import warnings
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import shap
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import dataworth
from benchmarks.common import ROOT, adult_frames, timed
from dataworth.audit.run import run_audit
from dataworth.compute.engine import local_engine, one_thread
from dataworth.models.presets import make_model
from dataworth.settings.audit import AuditSettings
from dataworth.settings.data import DataSettings
from dataworth.tables.dataset import load_dataset
from dataworth.tables.encoder import TableEncoder

N_DONORS = 100


def as_numbers(frame: pd.DataFrame) -> np.ndarray:
    """One number an input, which is the form that shap is quickest on."""
    text = frame.select_dtypes(exclude="number").columns
    codes = frame.assign(**{name: pd.factorize(frame[name], sort=True)[0] for name in text})
    return StandardScaler().fit_transform(codes)


def compare(
    title: str, ours: Callable[[Any], Any], peer: Callable[[Any], Any], people: Any, n_peer: int
) -> None:
    """The peer is too slow for all the people, so it is timed on the first `n_peer` of them."""
    ours(people[:2]), peer(people[:1])
    our_seconds, result = timed(lambda: ours(people))
    peer_seconds, expected = timed(lambda: peer(people[:n_peer]))
    ours_each, peer_each = 1e3 * our_seconds / len(people), 1e3 * peer_seconds / n_peer
    gap = np.abs(result.values.to_numpy()[:n_peer] - expected).max()
    print(
        f"{title}: {ours_each:.3f} ms a person, shap {peer_each:.1f} ms, "
        f"{peer_each / ours_each:,.1f}x; largest difference {gap:.0e}"
    )


def exact(model: Any, donors: Any, **options: Any) -> Callable[[Any], Any]:
    return lambda people: dataworth.influence(model, donors, rows=people, precision=0, **options)


def shap_exact(predict: Callable[[Any], Any], donors: np.ndarray) -> Callable[[Any], Any]:
    explainer = shap.ExactExplainer(predict, shap.maskers.Independent(donors, len(donors)))
    return lambda people: explainer(people, silent=True).values


def linear() -> None:
    frame, y, _, _ = adult_frames(32_561, 1)
    X, people = as_numbers(frame), slice(N_DONORS, N_DONORS + 1000)
    model = LogisticRegression().fit(X, y)
    peer = shap_exact(model.predict, X[:N_DONORS])
    compare("Linear decision", exact(model, X[:N_DONORS]), peer, X[people], 20)

    pipeline = make_pipeline(TableEncoder(), LogisticRegression(max_iter=1000)).fit(frame, y)
    explain = partial(exact(pipeline, frame[:N_DONORS]), frame[people])
    explain()
    print(f"The same through the table encoder: {timed(explain)[0]:.3f} ms a person")


def forest() -> None:
    frame, y, _, _ = adult_frames(32_561, 1)
    X = as_numbers(frame).astype(np.float32).astype(float)
    donors, people = X[:N_DONORS], X[N_DONORS : N_DONORS + 100]
    for depth in (10, None):
        model = RandomForestClassifier(max_depth=depth, random_state=0).fit(X, y)
        title = f"Forest of 100 trees, depth {depth or 'unlimited'}"
        peer = shap_exact(model.predict, donors)
        compare(f"{title}, decision", exact(model, donors), peer, people[:20], 20)
        # TreeSHAP differs a little: its values do not quite add up to the forest's probability.
        trees = shap.TreeExplainer(model, donors, feature_perturbation="interventional")
        compare(
            f"{title}, probability",
            exact(model, donors, output="probability"),
            lambda rows, trees=trees: trees.shap_values(rows, check_additivity=False)[..., 1],
            people,
            40,
        )


def black_box() -> None:
    rng = np.random.default_rng(0)
    X = rng.normal(size=(4000, 50))
    score = X @ (rng.normal(size=50) * 0.95 ** np.arange(50)) + 2 * X[:, 0] * X[:, 1] - X[:, 2] ** 2
    network = MLPClassifier((64,), max_iter=60, random_state=0).fit(X, score > -1)
    donors, people = X[:N_DONORS], X[N_DONORS : N_DONORS + 10]
    time_to_equal_error("decision", lambda rows: network.predict(rows) * 1.0, donors, people)
    time_to_equal_error(
        "probability", lambda rows: network.predict_proba(rows)[:, 1], donors, people
    )


def time_to_equal_error(output: str, function: Any, donors: Any, people: Any) -> None:
    """Each explainer runs at three budgets, and times at equal error are read off those curves."""

    def ours(precision: float, seed: int = 1) -> np.ndarray:
        options = {"output": output, "precision": precision, "seed": seed}
        return dataworth.influence(function, donors, rows=people, **options).values.to_numpy()

    permutation = shap.PermutationExplainer(
        function, shap.maskers.Independent(donors, N_DONORS), seed=0
    )
    kernel = shap.KernelExplainer(function, donors)
    explainers = {
        "dataworth": (ours, (0.03, 0.01, 0.006)),
        "shap permutation": (
            lambda budget: permutation(people, max_evals=budget, silent=True).values,
            (505, 2020, 6060),
        ),
        "shap kernel": (
            lambda budget: kernel.shap_values(people, nsamples=budget, l1_reg=0, silent=True),
            (300, 1000, 3000),
        ),
    }
    # The reference's own error is added to everyone's, which narrows the differences.
    reference = ours(0.0015, seed=0)
    curves = {}
    for name, (explain, budgets) in explainers.items():
        explain(budgets[0])
        runs = [timed(partial(explain, budget)) for budget in budgets]
        errors = [np.sqrt(np.mean((found - reference) ** 2)) for _, found in runs]
        curves[name] = np.column_stack(
            [errors, [1e3 * seconds / len(people) for seconds, _ in runs]]
        )
        points = ", ".join(f"{error:.4f} in {ms:.0f} ms" for error, ms in curves[name])
        print(f"Black box {output}, {name}: RMS error {points} a person")
    # The least error that every explainer reached, so that no curve is extrapolated.
    error = max(curve[:, 0].min() for curve in curves.values())
    ours_ms, *peers_ms = (
        np.exp(np.interp(np.log(error), *np.log(curve[::-1]).T)) for curve in curves.values()
    )
    print(f"  to an error of {error:.4f}: {min(peers_ms) / ours_ms:.1f}x the faster of shap's")


def audit() -> None:
    path = ROOT / "data" / "adult" / "train.csv.gz"
    dataset = load_dataset(DataSettings(train=path, target="income", id="id"), seed=0)
    model = make_pipeline(TableEncoder(), RandomForestClassifier(random_state=0))
    model.fit(dataset.train.features, dataset.train.labels)
    settings = AuditSettings(protected=["sex", "race"], explain=20, reasons_seconds=0)
    engine = local_engine(2, threads=True)
    seconds, found = timed(lambda: run_audit(model, dataset, settings, engine))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (
        1 if sys.platform == "darwin" else 1024
    )
    print(f"Forest audit of {found.record.rows:,} rows: {seconds:.1f} s, {peak / 1e9:.2f} GB")


def arrests(data: Path) -> None:
    """The paper's four models on its arrests data, where not being arrested is favourable."""
    columns = ["id", "sex", "born", "region", "race", "arrests", "drugs", "smoked"]
    path = data / "nlsy97" / "processed_output.csv"
    settings = DataSettings(train=path, columns=columns, id="id", target="arrests", target_above=0)
    dataset = load_dataset(settings, seed=0)
    policy = AuditSettings(protected=["sex", "race"], favourable=0, reasons_seconds=0)
    for name in ("logistic", "svm", "tree", "forest"):
        model = make_model(name, dataset.task, {}, dataset.valid.features)
        model.fit(dataset.train.features, dataset.train.labels)
        seconds, found = timed(partial(run_audit, model, dataset, policy, local_engine()))
        unary = ", ".join(
            f"{each.input} {each.value:.3f}" for each in found.record.influences.unary
        )
        print(f"Arrests, {name}: {seconds:.1f} s; {unary}")


def run_parts(description: str | None, *parts: Callable[[], None], on_data: Callable) -> None:
    """The parts that the command line names, and `on_data` if it gives a folder of data."""
    by_name = {part.__name__: part for part in parts}
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument("parts", nargs="*", metavar="|".join(by_name))
    parser.add_argument("--data", type=Path)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    with one_thread():
        for name in arguments.parts or ([] if arguments.data else by_name):
            by_name[name]()
        if arguments.data:
            on_data(arguments.data)


if __name__ == "__main__":
    run_parts(__doc__, audit, linear, forest, black_box, on_data=arrests)
