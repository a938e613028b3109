from collections import Counter
from itertools import permutations

import numpy as np
import polars as pl
import pytest
from lightgbm import LGBMClassifier, LGBMRegressor
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.metrics import r2_score
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor

import dataworth
from dataworth.games.metrics.resampled import resample
from dataworth.games.preparing import prepare
from dataworth.valuation.redraws import N_RESAMPLES


def draw(n, seed, of_classes=False):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, 3))
    y = X @ [1, -1, 0.5] + rng.normal(size=n)
    return X, (y > 0).astype(int) if of_classes else y


def test_values_beside_owned_rows_are_those_of_enumeration_with_scikit_learn():
    (X, y), valid = draw(12, 0), draw(50, 1)
    owned = np.isin(np.arange(12), [1, 4, 6, 11], invert=True)

    def worth(joined):
        rows = [*np.flatnonzero(owned), *joined]
        fitted = LinearRegression().fit(X[rows], y[rows])
        return max(r2_score(valid[1], fitted.predict(valid[0])), 0)

    expected = dict.fromkeys(np.flatnonzero(~owned), 0.0)
    for order in permutations(expected):
        for at, row in enumerate(order):
            expected[row] += (worth(order[: at + 1]) - worth(order[:at])) / 24
    result = dataworth.value(
        LinearRegression(), X, y, *valid, method="exact", owned=pl.Series(owned)
    )
    assert result.values.to_dict() == pytest.approx(expected)
    assert result.baseline == pytest.approx(worth(()))


def test_sampled_values_beside_owned_rows_agree_with_exact_ones():
    data, owned = (*draw(32, 0, True), *draw(80, 1, True)), np.arange(32) >= 12
    exact, sampled = (
        dataworth.value(LogisticRegression(), *data, method=method, owned=owned)
        for method in ("exact", "tmc")
    )
    assert (abs(sampled.values - exact.values) <= 4 * sampled.stderr).all()
    assert sampled.values.sum() == pytest.approx(exact.score - exact.baseline)


@pytest.mark.parametrize("redraws", [False, True])
def test_owned_rows_that_are_too_few_to_fit_are_worth_what_no_rows_are(redraws):
    (X, y), valid = draw(84, 0), draw(50, 1)
    groups = np.repeat([0, 1, 2], [4, 40, 40])

    def worth(*joined):
        rows = np.isin(groups, [0, *joined])
        return KNeighborsRegressor().fit(X[rows], y[rows]).score(*valid)

    options = {"groups": groups, "accounts": groups, "owned": groups == 0, "redraws": redraws}
    result = dataworth.value(KNeighborsRegressor(), X, y, *valid, **options)
    expected = [(worth(a) + worth(1, 2) - worth(b)) / 2 for a, b in [(1, 2), (2, 1)]]
    assert result.values.tolist() == pytest.approx(expected)
    assert result.baseline == pytest.approx(0)
    assert not redraws or np.isfinite(result.totals.redraws).all()


@pytest.mark.parametrize("metric", ["roc_auc", "neg_log_loss", "matthews_corrcoef"])
def test_redraws_are_what_valuing_on_each_resample_gives(metric):
    (X, y), (X_valid, y_valid) = draw(40, 0, True), draw(60, 1, True)
    groups, model = np.arange(40) % 4, LogisticRegression()
    options = {"method": "exact", "metric": metric, "groups": groups, "accounts": groups}
    result = dataworth.value(model, X, y, X_valid, y_valid, redraws=True, **options)
    problem = prepare(model, X, y, X_valid, y_valid, None, 0)[1]
    draws = resample(metric, problem, N_RESAMPLES, np.random.default_rng(0)).draws[1:4]
    expected = np.array(
        [dataworth.value(model, X, y, X_valid[d], y_valid[d], **options).values for d in draws]
    )
    expected -= result.values.to_numpy()
    error = result.totals.redraws.mean(axis=0)[:3] - expected
    assert np.linalg.norm(error) < 0.1 * np.linalg.norm(expected)


@pytest.mark.parametrize("owned", [None, np.arange(60) == 0], ids=["", "owned"])
@pytest.mark.parametrize(
    ("model", "metric"),
    [
        (LGBMClassifier(n_estimators=3, min_child_samples=3, verbose=-1), "roc_auc"),
        (LGBMRegressor(n_estimators=3, min_child_samples=3, verbose=-1), "r2"),
        # It fails on the small groups alone.
        (KNeighborsClassifier(8), "neg_log_loss"),
    ],
    ids=["classes", "amounts", "failures"],
)
def test_where_every_coalition_is_refitted_redraws_are_exact_and_change_no_value(
    model, metric, owned
):
    (X, y), (X_valid, y_valid) = draw(60, 0, metric != "r2"), draw(50, 1, metric != "r2")
    groups = np.repeat(list("ecdab"), [1, 5, 14, 20, 20])
    options = {"metric": metric, "groups": groups, "accounts": groups > "b", "owned": owned}
    plain = dataworth.value(model, X, y, X_valid, y_valid, **options)
    result = dataworth.value(model, X, y, X_valid, y_valid, redraws=True, **options)
    assert result.values.equals(plain.values) and result.score == plain.score
    assert result.n_failures == plain.n_failures and (plain.n_failures or metric != "neg_log_loss")
    problem = prepare(model, X, y, X_valid, y_valid, None, 0)[1]
    rows = resample(metric, problem, N_RESAMPLES, np.random.default_rng(0)).draws[3]
    redrawn = dataworth.value(model, X, y, X_valid[rows], y_valid[rows], **options)
    expected = redrawn.totals.values - plain.totals.values
    assert expected.abs().min() > 1e-6
    np.testing.assert_allclose(result.totals.redraws[0, 2], expected, atol=1e-12)


def test_the_redraws_of_a_few_groups_fit_no_coalition_again():
    fitted = Counter()

    class Counting(LinearRegression):
        def fit(self, X, y):
            fitted[y.tobytes()] += 1
            return super().fit(X, y)

    groups = np.arange(40) % 4
    dataworth.value(
        Counting(), *draw(40, 0), *draw(50, 1), groups=groups, accounts=groups, redraws=True
    )
    # The fit on all rows is also the check that the model works.
    assert sorted(fitted.values())[:-1] == [1] * 14


def test_a_large_table_that_is_sorted_by_its_labels_is_redrawn(monkeypatch):
    monkeypatch.setattr("dataworth.valuation.refitting.ROWS_TIMED", 20)
    (X, y), valid = draw(60, 0, True), draw(40, 1, True)
    groups = np.arange(60) % 3
    mixed, by_label = (
        dataworth.value(
            "logistic", X[by], y[by], *valid, groups=groups[by], accounts=groups[by], redraws=True
        ).totals.redraws
        for by in (slice(None), np.argsort(y))
    )
    np.testing.assert_allclose(by_label, mixed, atol=1e-6)


def test_redraws_do_not_depend_on_the_order_of_rows():
    (X, y), (X_valid, y_valid) = draw(30, 0), draw(40, 1)
    accounts, options = np.arange(30) % 3, {"precision": 0.5, "redraws": True}
    first, second = (
        dataworth.value(
            "ridge", X[by], y[by], X_valid[by], y_valid[by], accounts=accounts[by], **options
        ).totals.redraws
        for by in (slice(None), slice(None, None, -1))
    )
    np.testing.assert_allclose(first, second, atol=1e-9)
