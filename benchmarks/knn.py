"""KNN Shapley values: beside pyDVL on Adult with one core, and on a million rows with two."""

import argparse
import resource

import numpy as np
from sklearn.neighbors import KNeighborsClassifier

import dataworth
from benchmarks.common import adult, named_arrays, run_peer, timed


def knn_values(data, n_jobs=1):
    return dataworth.value(KNeighborsClassifier(), *data, method="knn", n_jobs=n_jobs).values


def beside_pydvl(n_rows):
    data = adult(n_rows, 1000)
    knn_values(adult(100, 100))
    seconds, values = timed(lambda: knn_values(data))
    peer = run_peer("pydvl_knn", named_arrays(data))
    # The two differ where rows tie: pyDVL takes them in one order, dataworth in every order.
    difference = np.linalg.norm(values - peer["values"]) / np.linalg.norm(values)
    print(
        f"Adult, {n_rows:,} + 1,000 rows, one core: {seconds:.2f} s; pyDVL {peer['seconds']:.1f} s"
        f" ({peer['seconds'] / seconds:.0f}x); the values differ by {difference:.2%}"
    )


def at_scale(n_rows):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows + 1000, 20))
    y = X @ rng.normal(size=20) + rng.normal(size=len(X)) > 0
    seconds, _ = timed(lambda: knn_values((X[1000:], y[1000:], X[:1000], y[:1000]), n_jobs=2))
    # The workers are threads, so this process's peak is the whole run's.
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024
    print(f"{n_rows:,} x 20 + 1,000 rows, two cores: {seconds:.1f} s, {peak / 1e9:.2f} GB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--adult-rows", type=int, default=30_000, help="0 skips this part")
    parser.add_argument("--scale-rows", type=int, default=1_000_000, help="0 skips this part")
    arguments = parser.parse_args()
    if arguments.adult_rows:
        beside_pydvl(arguments.adult_rows)
    if arguments.scale_rows:
        at_scale(arguments.scale_rows)
