import tracemalloc
from itertools import combinations, permutations
from math import comb

import numpy as np
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist
from sklearn.ensemble import RandomForestClassifier
from sklearn.neighbors import KNeighborsClassifier

from dataworth.base.errors import InputError
from dataworth.compute.engine import local_engine
from dataworth.games.problem import Problem
from dataworth.valuation import knn


def knn_values(model, problem, engine):
    return knn.knn_values(knn.checked_neighbours(model, problem), engine)


def random_problem(n_rows, n_valid=6, seed=0, convert=np.asarray):
    rng = np.random.default_rng(seed)
    X, X_valid = (convert(rng.normal(size=(n, 3))) for n in (n_rows, n_valid))
    y, y_valid = (rng.integers(3, size=n) for n in (n_rows, n_valid))
    return Problem(X, y, X_valid, y_valid, np.arange(3))


def brute_force(distances, y, y_valid, k):
    """Shapley's formula over all subsets; ties go to the earlier row."""
    n = len(y)

    def worth(rows):
        rows = np.array(sorted(rows), int)
        nearest = rows[np.argsort(distances[:, rows], axis=1, kind="stable")[:, :k]]
        return (y[nearest] == y_valid[:, None]).sum(axis=1).mean() / k

    values = np.zeros(n)
    for row in range(n):
        for size in range(n):
            for others in combinations(set(range(n)) - {row}, size):
                values[row] += (worth((*others, row)) - worth(others)) / (n * comb(n - 1, size))
    return values


@pytest.mark.parametrize(("n_rows", "k"), [(7, 1), (7, 3), (7, 7), (3, 5), (1, 2)])
@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_array, sparse.coo_matrix])
def test_values_match_brute_force(n_rows, k, convert):
    dense = random_problem(n_rows)
    expected = brute_force(cdist(dense.X_valid, dense.X), dense.y, dense.y_valid, k)
    problem = random_problem(n_rows, convert=convert)
    values, score = knn_values(KNeighborsClassifier(k), problem, local_engine())
    np.testing.assert_allclose(values, expected, atol=1e-12)
    assert score == pytest.approx(expected.sum())


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"p": 1},
        {"p": 3},
        {"metric": "cosine"},
        {"metric_params": {"w": np.array([9.0, 1, 0.1])}},
        {"metric": "seuclidean", "metric_params": {"V": np.array([9.0, 1, 0.1])}},
    ],
)
def test_score_is_the_models_mean_chance_of_the_right_label(settings):
    problem, model = random_problem(200, 50), KNeighborsClassifier(**settings)
    _, score = knn_values(model, problem, local_engine())
    chances = model.fit(problem.X, problem.y).predict_proba(problem.X_valid)
    assert score == pytest.approx(chances[np.arange(50), problem.y_valid].mean())


@pytest.mark.parametrize("k", [1, 2, 4])
def test_ties_are_averaged_over_every_way_to_break_them(k):
    X, y = np.array([[0.0], [2], [2], [0], [3]]), np.array([0, 1, 0, 0, 1])
    X_valid, y_valid = np.array([[1.0], [3], [0]]), np.array([0, 1, 1])
    expected = np.zeros(5)
    for order in map(list, permutations(range(5))):
        expected[order] += brute_force(cdist(X_valid, X[order]), y[order], y_valid, k) / 120
    problem = Problem(X, y, X_valid, y_valid, np.arange(2))
    values, _ = knn_values(KNeighborsClassifier(k), problem, local_engine())
    np.testing.assert_allclose(values, expected, atol=1e-12)
    assert values[0] == values[3]


def test_rows_far_from_the_origin_keep_their_neighbours():
    near, far = random_problem(50), random_problem(50, convert=lambda X: X + 1e9)
    values = [knn_values(KNeighborsClassifier(), p, local_engine())[0] for p in (near, far)]
    np.testing.assert_allclose(*values, atol=1e-12)


def test_shards_and_workers_change_nothing(monkeypatch):
    problem = random_problem(300, 37)
    whole, _ = knn_values(KNeighborsClassifier(), problem, local_engine())
    monkeypatch.setattr(knn, "DISTANCES_PER_SHARD", 1000)
    one, _ = knn_values(KNeighborsClassifier(), problem, local_engine(1))
    two, _ = knn_values(KNeighborsClassifier(), problem, local_engine(2, threads=True))
    np.testing.assert_array_equal(one, two)
    np.testing.assert_allclose(one, whole, atol=1e-15)


def test_memory_does_not_grow_with_training_times_validation_rows():
    knn_values(KNeighborsClassifier(), random_problem(5), local_engine())
    problem = random_problem(3000, 1000)
    tracemalloc.start()
    knn_values(KNeighborsClassifier(), problem, local_engine())
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 3000 * 1000


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (RandomForestClassifier(), "KNeighborsClassifier.*'tmc'"),
        (KNeighborsClassifier(weights="distance"), "uniform"),
        (KNeighborsClassifier(metric="precomputed"), "precomputed"),
        (KNeighborsClassifier(0), "n_neighbors"),
        (KNeighborsClassifier(None), "n_neighbors"),
        (KNeighborsClassifier(metric="mahalanobis"), "VI"),
    ],
)
def test_other_models_are_refused(model, message):
    with pytest.raises(InputError, match=message):
        knn_values(model, random_problem(5), local_engine())


def test_regression_and_missing_values_are_refused():
    problem = random_problem(5)
    regression = Problem(problem.X, problem.y * 1.5, problem.X_valid, problem.y_valid * 1.5, None)
    with pytest.raises(InputError, match="classification only"):
        knn_values(KNeighborsClassifier(), regression, local_engine())
    problem.X[2, 1] = np.nan
    with pytest.raises(InputError, match="NaN"):
        knn_values(KNeighborsClassifier(), problem, local_engine())
