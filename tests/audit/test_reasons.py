"""Principal reasons, against the exact influences."""

import lightgbm
import numpy as np
import pandas as pd
import pytest
from sklearn.base import clone

from dataworth import InputError, influence
from dataworth.compute.engine import local_engine
from dataworth.qii.building import build_system
from dataworth.qii.reasons import MIN_REASON, TIE, principal_reasons

COLUMNS = ["age", "education_num", "marital_status", "occupation", "capital_gain", "hours_per_week"]


@pytest.fixture(scope="module")
def lender(adult):
    X = adult[0][COLUMNS][:3000].astype({"marital_status": "category", "occupation": "category"})
    model = lightgbm.LGBMClassifier(n_estimators=20, num_leaves=12, n_jobs=1, verbose=-1)
    model.fit(X, adult[1][:3000])
    return model, X, influence(model, X, rows=X[:100], precision=0).values.to_numpy()


def reasons_of(model, X, people, engine=None, **options):
    return principal_reasons(
        build_system(model, X, len(X)), people, engine or local_engine(), **options
    )


def assert_right_but_for_ties(found, exact):
    pushes = np.sign(exact.sum(axis=1, keepdims=True)) * exact
    truth = np.maximum(np.sort(pushes, axis=1)[:, :-5:-1], MIN_REASON)
    given = np.where(found.order < 0, MIN_REASON, np.take_along_axis(pushes, found.order, axis=1))
    assert np.abs(given - truth)[found.settled].max() <= 1.5 * TIE
    sampled = found.stderr > 0
    assert (np.abs(found.values - exact) <= 1.96 * found.stderr)[sampled].mean() > 0.92
    np.testing.assert_allclose(found.values.sum(axis=1), exact.sum(axis=1), atol=1e-9)


def test_reasons_are_in_the_exact_order_with_few_of_the_donors(lender):
    model, X, exact = lender
    found = reasons_of(model, X, np.arange(100))
    assert found.settled.all() and found.n_pairs.mean() < len(X) / 2
    assert_right_but_for_ties(found, exact)


def test_a_black_box_is_sampled_by_orderings_and_says_where_work_ran_out(lender):
    model, X, exact = lender
    found = reasons_of(lambda rows: model.predict(rows), X, np.arange(20), seconds_each=0.04)
    assert found.settled.any() and not found.settled.all() and not found.exact.any()
    assert_right_but_for_ties(found, exact[:20])


def test_trees_that_read_few_of_many_inputs_give_the_reasons_of_those_few(lender, adult):
    model, X, exact = lender
    names = [f"constant {number}" for number in range(20)]
    wide = X.assign(**dict.fromkeys(names, 0))[[*names[:9], *COLUMNS, *names[9:]]]
    model = clone(model).fit(wide, adult[1][:3000])
    found = reasons_of(model, wide, np.arange(20), seconds_each=0.02)
    assert found.settled.any() and not found.exact.any()
    assert_right_but_for_ties(found, np.pad(exact[:20], [(0, 0), (9, 11)]))


def test_reasons_depend_on_neither_the_order_of_rows_nor_the_company_nor_the_workers(lender):
    model, X, _ = lender
    together = reasons_of(model, X, np.arange(200), local_engine(2, threads=True))
    alone = reasons_of(model, X[::-1], len(X) - 1 - np.array([7, 3]))
    np.testing.assert_allclose(alone.values, together.values[[7, 3]], atol=1e-12)
    np.testing.assert_array_equal(alone.order, together.order[[7, 3]])


def test_true_ties_go_by_name_and_an_unused_input_is_no_reason():
    X = pd.DataFrame(np.arange(16)[:, None] >> np.arange(4) & 1, columns=["c", "a", "unused", "b"])
    found = reasons_of(lambda rows: rows.a + rows.b + rows.c == 3, X, [0])
    assert found.exact.all() and found.order.tolist() == [[1, 3, 0, -1]]
    assert reasons_of(lambda rows: rows.a > 0, X, []).order.shape == (0, 4)
    with pytest.raises(InputError, match="threshold"):
        reasons_of(lambda rows: rows.a * 2.0, X, [0])
