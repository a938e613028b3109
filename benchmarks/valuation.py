"""Fits a second and time to 10% error, beside pyDVL and a plain scikit-learn loop. One core."""

import argparse
import logging
import resource
import warnings
from functools import partial

import numpy as np
from sklearn.base import clone
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import get_scorer, roc_auc_score
from sklearn.naive_bayes import GaussianNB, MultinomialNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import scale
from sklearn.tree import DecisionTreeClassifier
from threadpoolctl import threadpool_limits

import dataworth
from benchmarks.common import adult, describe_model, fits_to_match, named_arrays, run_peer, timed

ERROR = 0.1


def pydvl(model, data, metric, baseline, sampler, seconds):
    settings = *describe_model(model), metric, baseline, sampler, seconds
    return run_peer("pydvl_rates", named_arrays(data), *settings)


def plain_loop(model, data, metric):
    """Seconds a fit, over every tenth prefix of a permutation."""
    X, y, X_valid, y_valid = data
    order, scorer = np.random.default_rng(0).permutation(len(y)), get_scorer(metric)
    subsets = [order[:size] for size in range(5, len(y), 10)]
    subsets = [rows for rows in subsets if metric == "r2" or set(y[rows]) == set(y)]
    seconds, _ = timed(
        lambda: [scorer(clone(model).fit(X[rows], y[rows]), X_valid, y_valid) for rows in subsets]
    )
    return seconds / len(subsets)


def rate(title, model, data, metric, max_fits):
    """Prints seconds a fit in whole permutations, and returns pyDVL's."""
    options = {"metric": metric, "truncation": "none", "precision": 0}
    dataworth.value(model, *data, max_fits=len(data[1]), **options)
    seconds, result = timed(lambda: dataworth.value(model, *data, max_fits=max_fits, **options))
    peer = pydvl(model, data, metric, result.baseline, "permutations", seconds=2)
    ours, theirs = seconds / result.n_fits, peer["seconds"] / peer["n_fits"]
    plain = plain_loop(model, data, metric)
    print(
        f"{title}, {metric}: {ours * 1e6:.1f} µs a fit; pyDVL {theirs * 1e3:.2f} ms "
        f"({theirs / ours:.0f}×); scikit-learn {plain * 1e3:.2f} ms ({plain / ours:.0f}×)"
    )
    return theirs


def error_of(values, truth):
    """‖estimate − truth‖ / ‖truth‖, with the truth's own sampling noise taken out."""
    noise = np.sum(truth.stderr**2)
    return np.sqrt(
        (np.sum((values - truth.values) ** 2) - noise) / (np.sum(truth.values**2) - noise)
    )


def cover_by_class(results, truth, y):
    covered = [
        np.abs(result.values - truth.values) <= 1.96 * np.hypot(result.stderr, truth.stderr)
        for result in results
    ]
    return [round(float(np.array(covered)[:, y == label].mean()), 3) for label in (0, 1)]


def fits_for_error(whole):
    """How many fits whole permutations need, from the variance that a run of them shows."""
    noise = np.sum(whole.stderr**2)
    return whole.n_fits * noise / (np.sum(whole.values**2) - noise) / ERROR**2


def headline(arguments):
    model, data = LogisticRegression(), adult()
    a_fit = rate("logistic on Adult", model, data, "roc_auc", 200_000)
    options = {"truncation": "none", "precision": 0, "seed": 1000, "n_jobs": -1}
    truth = dataworth.value(model, *data, max_fits=arguments.truth * 1000, **options)
    print(f"truth: precision {truth.precision:.3f}; 10% takes {fits_for_error(truth):,.0f} fits")
    runs = [timed(lambda seed=seed: dataworth.value(model, *data, seed=seed)) for seed in range(5)]
    seconds = np.mean([seconds for seconds, _ in runs])
    results = [result for _, result in runs]
    print(
        f"default: {seconds:.2f} s; fits {[result.n_fits for result in results]}; "
        f"errors {[round(float(error_of(result.values, truth)), 3) for result in results]}"
    )
    print("cover by class:", cover_by_class(results, truth, data[1]))
    for n_fits in (11_750_000, fits_for_error(truth)):
        hours, ratio = n_fits * a_fit / 3600, n_fits * a_fit / seconds
        print(f"pyDVL, {n_fits:,.0f} fits: {hours:.1f} h, extrapolated ({ratio:,.0f}×)")
    peer = pydvl(model, data, "roc_auc", 0.5, "stratified", arguments.peer_seconds)
    error = error_of(np.array(peer["values"]), truth)
    needed = peer["seconds"] * (error / ERROR) ** 2
    print(
        f"pyDVL, stratified: error {error:.2f} in {peer['seconds']:.0f} s; "
        f"{needed / 3600:.1f} h, extrapolated ({needed / seconds:,.0f}×)"
    )


def kernels(arguments):
    X, y, X_valid, y_valid = data = adult()
    rate("ridge on Adult", Ridge(), (X, y * 1.0, X_valid, y_valid * 1.0), "r2", 300_000)
    rate("Gaussian naive Bayes on Adult", GaussianNB(), data, "roc_auc", 100_000)
    counts = np.abs(X), y, np.abs(X_valid), y_valid
    rate("multinomial naive Bayes on Adult", MultinomialNB(), counts, "roc_auc", 100_000)


def digits(arguments):
    X, y = load_digits(return_X_y=True)
    train, valid = np.split(np.random.default_rng(0).permutation(len(y)), [1000])
    for title, pixels in [("0 to 1", X / 16), ("standardised", scale(X)), ("0 to 16", X)]:
        data = pixels[train], y[train], pixels[valid], y[valid]
        rate(
            f"logistic on digits, {title}",
            LogisticRegression(max_iter=1000),
            data,
            "roc_auc_ovr",
            5000,
        )


def generic(arguments):
    """Models without a kernel. Whole permutations are extrapolated to the variance we reach."""
    data, tree = adult(), DecisionTreeClassifier(max_depth=6, random_state=0)
    a_fit = rate("tree on Adult", tree, data, "roc_auc", 3000)
    seconds, ours = timed(lambda: dataworth.value(tree, *data, precision=0.3))
    whole = dataworth.value(tree, *data, truncation="none", precision=0, max_fits=20_000, seed=1)
    theirs = a_fit * fits_to_match(whole, ours)
    print(
        f"tree to precision {ours.precision:.2f}: {seconds:.0f} s, {ours.n_fits:,} fits; "
        f"pyDVL {theirs:.0f} s, extrapolated ({theirs / seconds:.0f}×)"
    )
    # A subclass takes the generic path, and the kernel gives the truth.
    refitted = type("Refitted", (LogisticRegression,), {})()
    truth = dataworth.value(LogisticRegression(), *data, precision=0.04, seed=1, n_jobs=2)
    found = dataworth.value(refitted, *data, n_jobs=2)
    print(
        f"logistic, refitted: {found.n_fits:,} fits; error {error_of(found.values, truth):.3f}; "
        f"cover by class {cover_by_class([found], truth, data[1])}"
    )


def methods(arguments):
    """Cost and agreement on Adult with a fifth of the labels flipped."""
    X, y, X_valid, y_valid = adult()
    flipped = np.random.default_rng(0).random(len(y)) < 0.2
    data, reference = (X, y ^ flipped, X_valid, y_valid), None
    for method in ("tmc", "beta", "gradient", "knn", "loo"):
        model = KNeighborsClassifier() if method == "knn" else LogisticRegression()
        run = partial(dataworth.value, model, *data, method=method)
        run(max_fits=2000)
        seconds, result = timed(run)
        reference = run(seed=1).values if reference is None else reference
        print(
            f"{method}: {seconds:.2f} s, {result.n_fits:,} fits; rank correlation with another "
            f"run of tmc {result.values.corr(reference, method='spearman'):.2f}; "
            f"AUROC for flipped labels {roc_auc_score(flipped, -result.values):.2f}"
        )


def all_rows(arguments):
    data = adult(n_train=32_561)
    seconds, result = timed(lambda: dataworth.value(LogisticRegression(), *data, n_jobs=2))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    print(f"all of Adult, two cores: {seconds:.0f} s, {peak:.2f} GB; {result!r}")


if __name__ == "__main__":
    parts = {
        part.__name__: part for part in (headline, kernels, digits, generic, methods, all_rows)
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts), help=", ".join(parts))
    parser.add_argument("--truth", type=int, default=20_000, help="whole permutations")
    parser.add_argument("--peer-seconds", type=float, default=40)
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    logging.disable()
    with threadpool_limits(1):
        for name in arguments.parts:
            parts[name](arguments)
