"""Each kernel against tightly converged scikit-learn, on every prefix."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import load_breast_cancer, load_wine, make_classification, make_regression
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import brier_score_loss, get_scorer, log_loss, roc_auc_score
from sklearn.naive_bayes import GaussianNB, MultinomialNB

from dataworth.games.learner import RowGame
from dataworth.games.learners import refit
from dataworth.games.learners.choose import KERNELS, linear_learner, row_game
from dataworth.games.learners.kernels import linear
from dataworth.games.learners.kernels.ridge.conjugate import solve_together
from dataworth.games.learners.kernels.ridge.direct import solve
from dataworth.games.learners.kernels.ridge.parts import find_parts, solve_by_parts
from dataworth.games.learners.refit import RefitLearner
from dataworth.games.metrics.metric import make_metric
from dataworth.games.problem import make_problem

pytestmark = [pytest.mark.filterwarnings("ignore"), pytest.mark.usefixtures("on_one_thread")]
N_ROWS = 60


def classes(n_classes=2, **options):
    options = {"n_features": 8, "n_informative": 5, "random_state": 0} | options
    return make_classification(260, n_classes=n_classes, **options)


def shuffled(X, y):
    order = np.random.default_rng(0).permutation(len(y))
    return X[order], y[order]


def with_constant_columns():
    X, y = classes()
    return np.column_stack([X, np.zeros(len(y)), np.full(len(y), 3.0)]), y


def with_tied_rows():
    X, y = classes()
    rng = np.random.default_rng(0)
    return X[rng.integers(0, 12, len(y))], y


def counts(n_classes, n_columns=300):
    rng = np.random.default_rng(0)
    y = rng.integers(0, n_classes, 260)
    rates = rng.gamma(0.3, 0.2, (n_classes, n_columns))
    X = rng.poisson(rates[y]) * rng.uniform(0.5, 1.5, (len(y), n_columns))
    return sparse.csr_matrix(X), y


def regression(n_columns, scale=1.0):
    X, y = make_regression(260, n_columns, noise=20, bias=500, random_state=0)
    return X * scale + scale, y


DATA = {
    "plain": classes,
    "separable": lambda: classes(class_sep=8, flip_y=0, n_clusters_per_class=1),
    "constant columns": with_constant_columns,
    "ties": with_tied_rows,
    "rare class": lambda: classes(weights=[0.9]),
    "unscaled": lambda: shuffled(*load_breast_cancer(return_X_y=True)),
    "wide": lambda: classes(n_features=150),
    "wide with copies": lambda: (lambda X, y: (X[np.arange(260) % 45], y))(
        *classes(3, n_features=150)
    ),
    "sparse": lambda: counts(2),
    "four classes": lambda: classes(4),
    "unscaled classes": lambda: shuffled(*load_wine(return_X_y=True)),
    "sparse classes": lambda: counts(3, 80),
    "sparse regression": lambda: (lambda X, y: (X, y + X @ np.arange(300) / 300))(*counts(2)),
    "narrow sparse regression": lambda: (lambda X, y: (X, X @ np.arange(20) + y))(*counts(2, 20)),
    "regression": lambda: regression(6),
    "unscaled regression": lambda: regression(6, 1e4),
    "wide regression": lambda: (lambda X, y: (np.hstack([X] * 25), y))(*regression(6)),
}


def plain_learner(estimator, data, metric):
    X, y = DATA[data]()
    task = "regression" if "regression" in data else "classification"
    problem = make_problem(X[:N_ROWS], y[:N_ROWS], X[N_ROWS:], y[N_ROWS:], task)
    return refit.plain_learner(estimator, make_metric(metric, problem), seed=0)


def scikit_learn_worth(estimator, metric, rows):
    problem = metric.problem
    X, y, X_valid, y_valid = problem.X[rows], problem.y[rows], problem.X_valid, problem.y_valid
    weights = problem.weights_of(rows)
    counted = y if weights is None else y[weights > 0]
    if len(set(counted)) < (2 if problem.n_classes else 1):
        return metric.baseline
    model = clone(estimator)
    if isinstance(model, LogisticRegression):
        model.set_params(
            solver="newton-cholesky" if X.shape[1] < 50 else "newton-cg", tol=1e-12, max_iter=1000
        )
    if isinstance(model, Ridge):
        model.set_params(tol=1e-14)
    model.fit(X, y, sample_weight=weights)
    if metric.name not in ("neg_log_loss", "neg_brier_score", "roc_auc"):
        score = get_scorer(metric.name)(model, X_valid, y_valid)
        return score if problem.n_classes else max(score, metric.baseline)
    chances = np.zeros((len(y_valid), problem.n_classes))
    chances[:, model.classes_] = model.predict_proba(X_valid)
    if metric.name == "neg_log_loss":
        return max(metric.baseline, -log_loss(y_valid, chances))
    if metric.name == "neg_brier_score":
        return -brier_score_loss(y_valid, chances)
    if problem.n_classes > 2:
        return roc_auc_score(y_valid, chances, multi_class="ovr")
    ranking = (
        model.decision_function(X_valid) if hasattr(model, "decision_function") else chances[:, 1]
    )
    return roc_auc_score(y_valid, ranking)


class NeverCalled(RefitLearner):
    def scores(self, rows, sizes):
        pytest.fail("the kernel left a subset to the generic path")


CASES = [
    *[
        (LogisticRegression(), data, "roc_auc")
        for data in [
            "plain",
            "separable",
            "constant columns",
            "unscaled",
            "wide",
            "sparse",
            "four classes",
        ]
    ],
    (LogisticRegression(C=0.1), "wide with copies", "neg_brier_score"),
    (LogisticRegression(fit_intercept=False), "wide", "roc_auc"),
    (LogisticRegression(), "ties", "roc_auc"),
    (LogisticRegression(), "plain", "accuracy"),
    (LogisticRegression(), "unscaled classes", "neg_log_loss"),
    (LogisticRegression(), "sparse classes", "neg_log_loss"),
    (LogisticRegression(C=1e-4), "plain", "roc_auc"),
    (LogisticRegression(C=1e4), "separable", "neg_log_loss"),
    (LogisticRegression(fit_intercept=False), "plain", "neg_log_loss"),
    (LogisticRegression(class_weight="balanced"), "rare class", "neg_log_loss"),
    (LogisticRegression(class_weight={1: 7}), "rare class", "neg_log_loss"),
    (LogisticRegression(class_weight="balanced"), "four classes", "neg_log_loss"),
    *[(Ridge(), data, "r2") for data in ["regression", "unscaled regression", "wide regression"]],
    (Ridge(alpha=9, fit_intercept=False), "unscaled regression", "r2"),
    (Ridge(alpha=9, fit_intercept=False), "wide regression", "r2"),
    (Ridge(), "sparse regression", "r2"),
    (Ridge(), "narrow sparse regression", "neg_mean_absolute_error"),
    (Ridge(), "regression", "neg_root_mean_squared_error"),
    (Ridge(), "regression", "explained_variance"),
    (LogisticRegression(), "rare class", "average_precision"),
    (LogisticRegression(), "four classes", "matthews_corrcoef"),
    (GaussianNB(), "constant columns", "accuracy"),
    (GaussianNB(), "unscaled classes", "accuracy"),
    (GaussianNB(var_smoothing=0.1), "plain", "roc_auc"),
    (GaussianNB(var_smoothing=0.1), "four classes", "neg_log_loss"),
    (MultinomialNB(), "sparse", "neg_log_loss"),
    (MultinomialNB(alpha=0.1, fit_prior=False), "sparse classes", "neg_log_loss"),
]


def unchecked_game(plain):
    """The kernel, whether or not the estimator's own solver would reach the optimum."""
    kernel, features = KERNELS[type(plain.estimator)](plain.estimator, plain.metric.problem)
    return RowGame(linear_learner(kernel, features, plain), plain.metric)


def kernel_game(estimator, data, metric):
    plain = plain_learner(estimator, data, metric)
    return unchecked_game(NeverCalled(**vars(plain)))


@pytest.mark.parametrize(("estimator", "data", "metric"), CASES, ids=str)
def test_every_prefix_scores_as_in_scikit_learn(estimator, data, metric):
    game = kernel_game(estimator, data, metric)
    orders = np.array([np.arange(N_ROWS), np.arange(N_ROWS)[::-1]], np.int32)
    truth = [
        scikit_learn_worth(estimator, game.metric, orders[1, :size]) for size in range(N_ROWS + 1)
    ]
    # One pair of validation rows is worth 1e-4 of an AUC, and a third of that with four classes,
    # where one pair lies closer than the solver's tolerance.
    np.testing.assert_allclose(game.worths(orders, 0, None)[1], truth, atol=4e-5, rtol=0)
    assert game.worths(orders, N_ROWS, None)[1, 0] == pytest.approx(truth[-1], abs=1e-7)


@pytest.mark.parametrize("size", [6, 40, N_ROWS - 1])
@pytest.mark.parametrize(("estimator", "data", "metric"), CASES, ids=str)
def test_lone_subsets_score_as_in_scikit_learn(estimator, data, metric, size):
    """As for exact and leave-one-out values, where kernels share work among unrelated subsets."""
    game, rng = kernel_game(estimator, data, metric), np.random.default_rng(size)
    pool = min(N_ROWS, 2 * size)
    orders = np.array([rng.permutation(pool)[:size] for _ in range(11)], np.int32)
    truth = [scikit_learn_worth(estimator, game.metric, order) for order in orders]
    np.testing.assert_allclose(game.worths(orders, size, None)[:, 0], truth, atol=1e-7, rtol=1e-9)


WEIGHTED = [
    (LogisticRegression(), "plain", "neg_log_loss"),
    (LogisticRegression(), "wide", "roc_auc"),
    (LogisticRegression(class_weight="balanced"), "sparse", "neg_log_loss"),
    (LogisticRegression(class_weight={1: 3}), "four classes", "neg_brier_score"),
    *[(Ridge(), data, "r2") for data in DATA if "regression" in data and "unscaled" not in data],
    (Ridge(fit_intercept=False), "narrow sparse regression", "r2"),
    (GaussianNB(var_smoothing=0.1), "plain", "neg_brier_score"),
    (MultinomialNB(), "sparse classes", "neg_brier_score"),
    (MultinomialNB(fit_prior=False), "sparse classes", "neg_brier_score"),
]


@pytest.mark.parametrize(("estimator", "data", "metric"), WEIGHTED, ids=str)
def test_weighted_rows_score_as_in_scikit_learn(estimator, data, metric):
    rng, plain = np.random.default_rng(0), plain_learner(estimator, data, metric)
    bound = plain.metric
    weights = rng.lognormal(size=N_ROWS) * (np.arange(N_ROWS) % 5 > 0)
    bound = replace(bound, problem=replace(bound.problem, weights=weights))
    game = unchecked_game(NeverCalled(**vars(replace(plain, metric=bound))))
    order = np.arange(N_ROWS, dtype="i4")
    sizes = [*range(8), 20, 41, N_ROWS]
    truth = [scikit_learn_worth(estimator, bound, order[:size]) for size in sizes]
    np.testing.assert_allclose(game.worths(order[None], 0, None)[0, sizes], truth, atol=2e-5)
    for size in (30, N_ROWS - 1):
        lone = np.array([rng.permutation(N_ROWS)[:size] for _ in range(3)], np.int32)
        truth = [scikit_learn_worth(estimator, bound, rows) for rows in lone]
        np.testing.assert_allclose(game.worths(lone, size, None)[:, 0], truth, atol=1e-7)


@pytest.mark.parametrize("centre", [True, False])
@pytest.mark.parametrize("data", [name for name in DATA if "regression" in name])
def test_ridge_from_the_normal_equations_is_scikit_learns(data, centre):
    X, y = (part[:N_ROWS] for part in DATA[data]())
    X = sparse.csr_array(X) if sparse.issparse(X) else X
    truth = Ridge(3, fit_intercept=centre, solver="svd").fit(sparse.csr_array(X).toarray(), y)
    expected = np.append(truth.coef_, truth.intercept_)
    np.testing.assert_allclose(
        solve(X, y[:, None], 3, centre)[0][0], expected, rtol=1e-7, atol=1e-9
    )


def without_each(estimator, X, y, n_rows, metric):
    task = "regression" if metric == "r2" else "classification"
    bound = make_metric(metric, make_problem(X[:n_rows], y[:n_rows], X[n_rows:], y[n_rows:], task))
    orders = np.array([np.delete(np.arange(n_rows), row) for row in range(n_rows)], np.int32)
    return unchecked_game(
        NeverCalled(**vars(refit.plain_learner(estimator, bound, seed=0)))
    ), orders


@pytest.mark.parametrize("stored", [np.array, sparse.csr_array])
@pytest.mark.parametrize(("n_rows", "n_columns"), [(30, 40), (12, 20), (200, 6)])
def test_ridge_without_each_row_survives_timestamps(n_rows, n_columns, stored):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(n_rows + 200, n_columns))
    y = 3 * X[:, 0] + X[:, 1] + X[:, 2]
    X[:, 0] = 1.7e9 + 1e7 * X[:, 0]
    X[:, 1] += X[:, 0]
    game, orders = without_each(Ridge(), stored(X), y, n_rows, "r2")
    truth = [
        Ridge(solver="svd").fit(X[rows], y[rows]).score(X[n_rows:], y[n_rows:]) for rows in orders
    ]
    np.testing.assert_allclose(game.worths(orders, n_rows - 1, None)[:, 0], truth, atol=1e-6)


def test_lone_subsets_too_hard_to_share_a_preconditioner_are_fitted_apart():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(264, 15))
    y = np.argmax(X[:, :3] + 0.7 * rng.normal(size=(264, 3)), axis=1)
    game, orders = without_each(LogisticRegression(), 1000 * X, y, 64, "neg_brier_score")
    apart = [game.worths(order[None], 63, None)[0] for order in orders]
    np.testing.assert_allclose(game.worths(orders, 63, None), apart, atol=1e-6)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("centre", [True, False])
def test_conjugate_gradients_find_scikit_learns_ridge(centre, weighted):
    rng = np.random.default_rng(0)
    X = sparse.csr_array(rng.poisson(3 / np.arange(2, 202), size=(120, 200)).astype(float))
    y = 50 + X @ rng.normal(size=200) + rng.normal(size=120)
    shares = (rng.random((120, 8)) < 0.6) * (rng.lognormal(size=(120, 1)) if weighted else 1.0)
    for found, own in zip(solve_together(X, y, shares, 2, centre, 500), shares.T, strict=True):
        real = Ridge(2, fit_intercept=centre, solver="svd").fit(X.toarray(), y, sample_weight=own)
        np.testing.assert_allclose(found, [*real.coef_, real.intercept_], atol=1e-6)
    assert np.isnan(solve_together(X, y, shares, 2, centre, 5)[:, -1]).all()


@pytest.mark.parametrize("timestamps", [False, True])
def test_large_sparse_subsets_score_as_in_scikit_learn(timestamps):
    """Conjugate gradients fit them, unless a column's scale leaves that to the equations."""
    rng = np.random.default_rng(0)
    X = rng.poisson(3 / np.arange(2, 902), size=(900, 900)).astype(float)
    y = X @ rng.normal(size=900) + rng.normal(size=900)
    X[:, 0] += timestamps * rng.uniform(1e4, 2e4, 900)
    rows = sparse.csr_array(X)
    problem = make_problem(rows[:800], y[:800], rows[800:], y[800:], "regression")
    kernel, _ = KERNELS[Ridge](Ridge(), problem)
    orders = np.array([rng.permutation(800)[:600] for _ in range(9)], np.int32)
    weights = np.zeros((9, *kernel.shape))
    kernel.fit(orders, np.full((9, 1), 600), weights)
    for at in (0, 8):
        real = Ridge().fit(X[orders[at]], y[orders[at]])
        found = X[800:] @ weights[at, 0, :-1] + weights[at, 0, -1]
        np.testing.assert_allclose(found, real.predict(X[800:]), atol=1e-4 if timestamps else 1e-6)


def test_an_ordering_cut_into_pieces_scores_the_same(monkeypatch):
    plain = plain_learner(Ridge(), "regression", "r2")
    game = row_game(plain)
    orders = np.array([np.arange(N_ROWS), np.arange(N_ROWS)[::-1]], np.int32)
    whole = game.worths(orders, 0, None)
    monkeypatch.setattr(linear, "WEIGHTS_A_PIECE", 100)
    monkeypatch.setattr(linear, "WEIGHTS_A_BATCH", 50)
    np.testing.assert_array_equal(game.worths(orders, 0, None), whole)


@pytest.mark.parametrize(
    "estimator",
    [
        LogisticRegression(l1_ratio=1, solver="saga"),
        LogisticRegression(solver="liblinear"),
        LogisticRegression(C=np.inf),
        LogisticRegression(max_iter=3),
        Ridge(positive=True),
        Ridge(alpha=0),
        GaussianNB(priors=[0.5, 0.5]),
        MultinomialNB(class_prior=[0.5, 0.5]),
        type("Subclass", (LogisticRegression,), {})(),
    ],
    ids=str,
)
def test_a_setting_that_no_kernel_implements_takes_the_generic_path(estimator):
    plain = plain_learner(estimator, "plain", "accuracy")
    assert row_game(plain).learner is plain


@pytest.mark.parametrize("level", [0.0, 1.0])
def test_a_column_that_a_subset_holds_constant_breaks_no_tie(level):
    """Its weight is zero at the optimum, and AUC would read any rounding left in it as a rank."""
    rng = np.random.default_rng(0)
    X_valid = rng.integers(0, 2, (90, 2)).astype(float)
    y_valid = (X_valid.sum(axis=1) + rng.normal(size=90) > 1).astype(int)
    X = np.column_stack([rng.integers(0, 2, 24), np.r_[np.full(20, level), 1 - level, 1, 0, 1]])
    y = np.r_[0, 1, rng.integers(0, 2, 22)]
    metric = make_metric("roc_auc", make_problem(X, y, X_valid, y_valid, "classification"))
    game = row_game(refit.plain_learner(LogisticRegression(), metric, seed=0))
    found = game.worths(np.arange(24, dtype=np.int32)[None], 2, rng)[0]
    slopes = np.array([np.cov(X[:size, 0], y[:size])[0, 1] for size in range(2, 21)])
    clear = np.flatnonzero(np.abs(slopes) > 1e-9)
    expected = [roc_auc_score(y_valid, slope * X_valid[:, 0]) for slope in slopes[clear]]
    np.testing.assert_allclose(found[clear], expected)
    lone = np.array([np.delete(np.arange(21), row) for row in range(21)], np.int32)
    without_row_20 = game.worths(lone, 20, rng)[20, 0]
    assert without_row_20 == pytest.approx(expected[-1])


@pytest.mark.parametrize("centre", [True, False])
@pytest.mark.parametrize("data", [name for name in DATA if "regression" in name])
def test_ridge_from_sums_over_groups_is_scikit_learns(data, centre):
    (X, y), rng = DATA[data](), np.random.default_rng(0)
    groups, row_weights = rng.integers(0, 4, len(y)), rng.lognormal(size=len(y))
    holds = np.array([np.isin(groups, chosen) for chosen in ([0], [1, 3], [0, 1, 2], range(4))])
    parts, held = find_parts(holds)
    assert sorted(groups[part][0] for part in parts) == [0, 1, 2, 3]
    tables = [(X[part], y[part], row_weights[part]) for part in parts]
    dense = X.toarray() if sparse.issparse(X) else X
    for model, rows in zip(solve_by_parts(tables, held, 2.0, centre), holds, strict=True):
        truth = Ridge(2.0, fit_intercept=centre, solver="svd")
        truth.fit(dense[rows], y[rows], row_weights[rows])
        np.testing.assert_allclose(dense @ model[:-1] + model[-1], truth.predict(dense), atol=1e-7)


def test_a_fit_of_many_weights_stops_near_enough_to_tell_each_rows_effect():
    X, y = make_classification(400, 40, n_informative=20, n_classes=8, random_state=0)
    estimator = LogisticRegression()
    problem = make_problem(X[:200], y[:200], X[200:], y[200:], "classification")
    metric = make_metric("neg_brier_score", problem)
    game, order = unchecked_game(refit.plain_learner(estimator, metric, 0)), np.arange(200)
    found = np.diff(game.worths(order[None], 0, None)[0, 180:])
    truth = np.diff([scikit_learn_worth(estimator, metric, order[:n]) for n in range(180, 201)])
    assert np.linalg.norm(found - truth) < 0.002 * np.linalg.norm(truth)


def test_large_subsets_far_apart_stop_near_enough_to_tell_them_apart():
    X, y = make_classification(1500, 300, n_informative=8, random_state=0)
    estimator = LogisticRegression()
    problem = make_problem(X[:1000], y[:1000], X[1000:], y[1000:], "classification")
    metric, rng = make_metric("neg_brier_score", problem), np.random.default_rng(0)
    orders = np.array([rng.permutation(1000)[:600] for _ in range(8)], np.int32)
    found = unchecked_game(refit.plain_learner(estimator, metric, 0)).worths(orders, 600, None)
    truth = [scikit_learn_worth(estimator, metric, order) for order in orders]
    np.testing.assert_allclose(found[:, 0], truth, atol=0.005 * np.std(truth))
