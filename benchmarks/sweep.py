"""Every feature of the library on every shape of data, beside its peer. One warm core."""

import argparse
import logging
import multiprocessing
import resource
import warnings
from collections import defaultdict
from functools import partial

import numpy as np
import pandas as pd
import shap
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.base import clone
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

import dataworth
from benchmarks.common import describe_model, fits_to_match, named_arrays, run_peer, timed
from benchmarks.shapes import (
    N_PROVIDERS,
    PRECISION,
    SHAPES,
    SIZES,
    TOLERANCE,
    generate,
    print_table,
    providers_of,
)
from dataworth.compute.engine import local_engine
from dataworth.qii.building import build_system
from dataworth.qii.reasons import principal_reasons

ROWS_A_PERSON, N_DONORS = 20, 100
SUBSETS_TIMED, PEOPLE_TIMED = 40, 10
# Whole permutations are run this far, for the variance that the peer's time follows from.
WHOLE_FITS = 20_000
POOLED_FITS, N_TREES, ROWS_QUOTED = 400, 20, 50


class Case:
    """One table. Each peer is a method that is given our result, and returns its own seconds."""

    def __init__(self, shape, n_rows):
        self.shape, self.data = shape, generate(shape, n_rows)
        self.model = Ridge() if shape == "regression" else LogisticRegression(max_iter=1000)
        self.fitted = clone(self.model).fit(*self.data[:2])
        self.value = partial(dataworth.value, self.model, *self.data, precision=PRECISION)
        self.a_refit = None
        trees = LGBMRegressor if shape == "regression" else LGBMClassifier
        self.trees = trees(n_estimators=N_TREES, n_jobs=1, verbose=-1)
        self.pipeline = make_pipeline(StandardScaler(with_mean=shape != "sparse"), self.model)

    def features(self):
        """By name: the call, and its peer if there is one."""
        X, y, X_valid, y_valid = data = self.data
        providers, ranking = providers_of(len(y)), np.random.default_rng(0).normal(size=len(y))
        paying = {"budget": "100", "precision": PRECISION, "tolerance": TOLERANCE}
        delivery = X[:ROWS_QUOTED], y[:ROWS_QUOTED]
        owned = X[ROWS_QUOTED:], y[ROWS_QUOTED:], X_valid, y_valid
        pooled = partial(dataworth.value, method="pooled", max_fits=POOLED_FITS)
        found = {
            "tmc": (self.value, partial(self.whole_permutations, "tmc")),
            "beta": (partial(self.value, method="beta"), partial(self.whole_permutations, "beta")),
            "loo": (partial(self.value, method="loo"), partial(self.refits, "all but one")),
            "exact, 8 groups": (
                partial(self.value, method="exact", groups=providers),
                partial(self.refits, "groups"),
            ),
            "pooled, boosted trees": (
                partial(pooled, self.trees, *data),
                None,
            ),
            "pooled, a Pipeline": (partial(pooled, self.pipeline, *data), None),
            "trace, boosted trees": (
                partial(
                    dataworth.trace,
                    self.trees,
                    X,
                    y,
                    X_valid[:1],
                    y_valid[:1],
                    max_fits=POOLED_FITS,
                ),
                None,
            ),
            "reasons, boosted trees": (partial(self.reasons, clone(self.trees).fit(X, y)), None),
            "gradient": (partial(self.value, method="gradient"), None),
            "knn": (
                partial(dataworth.value, KNeighborsClassifier(), *data, method="knn"),
                self.pydvl_knn,
            ),
            "influence": (self.influence, self.shap),
            "suspects": (partial(dataworth.find_suspects, *data), None),
            "payout": (
                partial(dataworth.payout, self.model, *data, providers=providers, **paying),
                None,
            ),
            "quote": (
                partial(
                    dataworth.quote,
                    *(self.model, *owned, *delivery),
                    providers=providers[ROWS_QUOTED:],
                    **paying,
                ),
                None,
            ),
            "curves": (partial(dataworth.value_curves, self.model, *data, {"a": ranking}), None),
            "cut": (partial(dataworth.choose_cut, self.model, *data, values=ranking), None),
            "candidates": (
                partial(dataworth.rank_candidates, X, ranking, X_valid, y=y, y_candidates=y_valid),
                None,
            ),
            "segments": (partial(dataworth.value_segments, X, ranking), None),
        }
        unsuited = {
            "regression": ["knn", "reasons, boosted trees"],
            "sparse": [
                *("influence", "reasons, boosted trees", "suspects", "payout", "quote"),
                *("candidates", "segments"),
            ],
        }
        return {name: found[name] for name in found if name not in unsuited.get(self.shape, [])}

    def refits(self, kind, result):
        if self.a_refit is None:
            rng, n_rows = np.random.default_rng(0), len(self.data[1])
            places = rng.permuted(np.tile(np.arange(n_rows), (SUBSETS_TIMED, 1)), axis=1)
            subsets = {
                "prefixes": places < np.linspace(1, n_rows, SUBSETS_TIMED)[:, None],
                "all but one": places > 0,
                "groups": (rng.random((SUBSETS_TIMED, N_PROVIDERS)) < 0.5)[:, providers_of(n_rows)],
            }
            metric = {"regression": "r2", "many classes": "roc_auc_ovr"}.get(self.shape, "roc_auc")
            arrays = named_arrays(self.data) | subsets
            self.a_refit = run_peer("refits", arrays, *describe_model(self.model), metric)
        return self.a_refit[kind] * result.n_fits

    def whole_permutations(self, method, result):
        """Extrapolated to the variance that we reached."""
        whole = self.value(method=method, truncation="none", precision=0, max_fits=WHOLE_FITS)
        return self.refits("prefixes", whole) / whole.n_fits * fits_to_match(whole, result)

    def pydvl_knn(self, result):
        return run_peer("pydvl_knn", named_arrays(self.data))["seconds"]

    def influence(self):
        """Exact, but for the wide table."""
        X, _, X_valid, _ = self.data
        return dataworth.influence(
            self.fitted,
            X[:N_DONORS],
            rows=X_valid[: len(X) // ROWS_A_PERSON],
            favourable="high" if self.shape == "regression" else 1,
            precision=0.02 if self.shape == "wide" else 0,
        )

    def reasons(self, fitted):
        """The principal reasons for every denial among the training rows."""
        X = self.data[0]
        system = build_system(fitted, pd.DataFrame(X), len(X), named=False, favourable=1)
        return principal_reasons(system, np.flatnonzero(fitted.predict(X) != 1), local_engine())

    def shap(self, result):
        """Its closed form, its enumeration, or for the wide table a single permutation."""
        X, _, X_valid, _ = self.data
        donors, people = (
            shap.maskers.Independent(X[:N_DONORS], N_DONORS),
            X_valid[: len(result.values)],
        )

        def explain(rows):
            if self.shape == "regression":
                return shap.LinearExplainer(self.fitted, donors)(rows)
            kind = shap.PermutationExplainer if self.shape == "wide" else shap.ExactExplainer
            budget = 2 * X.shape[1] + 1 if self.shape == "wide" else 2 ** X.shape[1]
            return kind(self.fitted.predict, donors)(rows, max_evals=budget, silent=True)

        explain(people[:1])
        some = people if self.shape == "regression" else people[:PEOPLE_TIMED]
        return timed(lambda: explain(some))[0] * len(people) / len(some)


def measure(call):
    """Seconds, gigabytes and the result, from a fork, so that no earlier call's peak counts."""

    def run():
        seconds, result = timed(call)
        if seconds < 1:  # A fork's first writes copy pages, which outlasts a short call.
            seconds, result = timed(call)
        theirs.send((seconds, resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6, result))

    ours, theirs = multiprocessing.Pipe()
    child = multiprocessing.get_context("fork").Process(target=run)
    child.start()
    theirs.close()
    measured = ours.recv()
    child.join()
    return measured


def main(shapes, features):
    times, ratios, peaks = defaultdict(dict), defaultdict(dict), defaultdict(dict)
    for shape in shapes:
        by_size = [Case(shape, n_rows).features() for n_rows in SIZES]
        for name, (warm_up, peer) in by_size[0].items():
            if features and name.split(",")[0] not in features:
                continue
            warm_up()
            seconds, gigabytes, results = zip(
                *(measure(one[name][0]) for one in by_size), strict=True
            )
            times[name][shape] = " / ".join(f"{one:.2f}" for one in seconds)
            peaks[name][shape] = " / ".join(f"{one:.2f}" for one in gigabytes)
            theirs = [
                peer and one[name][1](result) for one, result in zip(by_size, results, strict=True)
            ]
            if all(theirs):
                ratios[name][shape] = " / ".join(
                    f"{ratio:,.{int(ratio < 10)}f}×" for ratio in np.divide(theirs, seconds)
                )
            print(
                f"{shape}, {name}: {times[name][shape]} s {ratios.get(name, {}).get(shape, '')}",
                flush=True,
            )
    print_table("seconds", shapes, times)
    print_table("over the peer", shapes, ratios)
    print_table("gigabytes", shapes, peaks)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--shapes", nargs="+", default=list(SHAPES), choices=SHAPES)
    parser.add_argument("--features", nargs="+", help="such as pooled or quote; by default all")
    warnings.simplefilter("ignore")
    logging.disable()
    with threadpool_limits(1):
        main(**vars(parser.parse_args()))
