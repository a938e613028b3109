import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse
from scipy.optimize import approx_fprime, minimize
from scipy.special import expit
from sklearn.datasets import load_breast_cancer, load_digits, make_classification
from sklearn.linear_model import Ridge
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import LeaveOneOut, cross_val_predict

from dataworth.base.errors import InputError
from dataworth.cleaning import noise, suspects
from dataworth.cleaning.judges import LARGE_FOREST
from dataworth.cleaning.kernels.chances import UNCHECKED
from dataworth.cleaning.likelihood import ClassNoise, Labelling, in_runs, merged
from dataworth.cleaning.ridge import PENALTIES, BlindRidge
from dataworth.cleaning.suspects import find_suspects


def test_closed_form_leave_one_out_equals_refitting():
    rng = np.random.default_rng(0)
    X, targets = rng.normal(size=(30, 4)), rng.normal(size=(30, 2))
    refitted = cross_val_predict(Ridge(0.5 * X.var(axis=0).sum()), X, targets, cv=LeaveOneOut())
    np.testing.assert_allclose(BlindRidge(X.copy(), np.array([0.5])).predict(targets), refitted)


@pytest.mark.parametrize("signal", [0.0, 0.2, 30.0])
def test_the_ridge_finds_its_best_penalty_among_copies_of_columns(signal):
    rng = np.random.default_rng(0)
    X = np.tile(rng.normal(size=(400, 40)) * np.logspace(0, -1, 40), 3).astype(np.float32)
    targets = signal * X.sum(axis=1, keepdims=True) / 3 + rng.normal(size=(400, 1))
    choices = [PENALTIES, *PENALTIES[:, None]]
    found, *each = (np.var(BlindRidge(X, some).predict(targets) - targets) for some in choices)
    assert found < 1.01 * min(each) < 0.98 * max(each)


@pytest.mark.parametrize("theory", [noise.EVEN, noise.TRAINING_ONLY, noise.ONE_WAY])
def test_the_noise_model_has_the_gradient_of_its_loss_and_descends_as_far_as_scipy(theory):
    rng = np.random.default_rng(0)
    true = np.where(rng.random(200) < 0.1, rng.integers(3, size=200), UNCHECKED)
    y, source = rng.integers(3, size=200), rng.integers(4, size=200)
    votes = rng.random((3, 200, 3)) + np.multiply.outer([0.4, 0.2, -0.3], np.eye(3)[y])
    rows, _ = in_runs(votes, Labelling(y, source, true))
    model = ClassNoise(rows, rng.random(4), theory)

    def weighed(point):
        loss, room = model.weigh(point, rows)
        return loss, room.gradient

    point = model.parameters.start + rng.random(model.parameters.start.size)
    numeric = approx_fprime(point, lambda at: weighed(at)[0], 1e-7)
    np.testing.assert_allclose(weighed(point)[1], numeric, atol=1e-4)
    bounds = [(0 if at < 3 else None, None) for at in range(len(point))]
    lowest = minimize(weighed, model.parameters.start, jac=True, bounds=bounds)
    assert lowest.x[2] == 0
    assert theory.credit - model.fit(rows).support == pytest.approx(lowest.fun, abs=0.05)


def test_on_many_rows_a_misfit_of_the_votes_is_not_taken_for_errors_in_trusted_labels():
    rng = np.random.default_rng(0)
    chances = expit(rng.normal(-2, 4, 2000))
    y = (rng.random(2000) < np.minimum(chances, 0.96)).astype(int)
    votes = np.tile(np.column_stack([1 - chances, chances]), (3, 1, 1))
    rows, _ = in_runs(votes, Labelling(y, np.arange(2000) % 2, np.full(2000, UNCHECKED)))
    rows.counts[:] *= 100
    assert ClassNoise(rows, np.zeros(2), noise.TRAINING_ONLY).fit(rows).rates.max() < 0.005


@pytest.mark.parametrize("n_classes", [2, 4])
def test_merged_rows_give_the_fit_of_all_rows(n_classes):
    rng = np.random.default_rng(0)
    scores = rng.dirichlet([0.3] * n_classes, 4000)
    y = (scores.cumsum(axis=1) < rng.random((4000, 1))).sum(axis=1)
    source = np.arange(4000) % 2
    y = np.where(source * rng.random(4000) > 0.85, (y + 1) % n_classes, y)
    votes = scores + rng.normal(scale=0.03, size=(3, 4000, n_classes))
    rows, _ = in_runs(votes, Labelling(y, source, np.full(4000, UNCHECKED)))
    few = merged(rows)
    quick, whole = (ClassNoise(one, np.zeros(2), noise.EVEN).fit(rows) for one in (few, rows))
    assert few.counts.sum() == 4000 > 1.5 * len(few.y)
    assert quick.support == pytest.approx(whole.support, abs=1.5)
    assert np.abs(quick.posterior - whole.posterior).mean() < 0.005


def test_the_forest_learns_an_interaction_and_never_a_rows_own_label():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1000, 11))
    crossed, at_random = (X[:, 0] * X[:, 1] > 0), rng.random(1000) < 0.5
    learnt, blind = (LARGE_FOREST.votes(X, 1.0 * y[:, None], rng) for y in (crossed, at_random))
    assert roc_auc_score(crossed, learnt) > 0.95
    assert roc_auc_score(at_random, blind) == pytest.approx(0.5, abs=0.06)


def test_wild_rare_and_constant_columns_do_not_blind_the_judges(blobs):
    X = np.c_[blobs.X, np.full(200, 0.1), np.arange(200) == 7, np.full(200, np.nan)]
    X[0, 0], X[1, 1], X[2, 2] = 1e300, -1e9, np.inf
    given = X.copy()
    found = find_suspects(X, blobs.y).sort_index()
    plain = find_suspects(blobs.X, blobs.y).sort_index()
    found, plain = (roc_auc_score(blobs.wrong, one["chance_wrong"]) for one in (found, plain))
    assert found > plain - 0.02
    np.testing.assert_array_equal(X, given)


def test_a_fifth_of_adults_labels_flipped_are_found_with_honest_chances(adult):
    draws = []
    for seed in range(4):
        rows = adult(seed)
        wrong = np.random.default_rng(seed).permutation(1000) < 200
        found = find_suspects(rows.X, rows.y ^ wrong, *rows.valid)
        assert found["chance_wrong"].is_monotonic_decreasing
        draws.append(found.loc[rows.X.index].assign(wrong=wrong))
    assert np.mean([roc_auc_score(one["wrong"], one["chance_wrong"]) for one in draws]) >= 0.92
    found = pd.concat(draws)
    # Listing the minority class would score one half within each label.
    for _, alike in found.groupby("label"):
        assert roc_auc_score(alike["wrong"], alike["chance_wrong"]) > 0.85
    for _, alike in found.groupby("flagged"):
        assert alike["chance_wrong"].mean() == pytest.approx(alike["wrong"].mean(), abs=0.05)


@pytest.mark.parametrize("hit", [True, False])
def test_flips_of_one_class_leave_the_other_label_alone(adult, hit):
    rows = adult(10)
    wrong = (rows.y == hit) & (np.random.default_rng(0).random(1000) < 0.3)
    found = find_suspects(rows.X, rows.y ^ wrong, *rows.valid).loc[rows.X.index]
    assert roc_auc_score(wrong, found["chance_wrong"]) > 0.88
    assert found["flagged"][found["label"] == hit].mean() < 0.02


@pytest.mark.parametrize("with_validation", [True, False])
def test_clean_data_has_few_flags(adult, with_validation):
    rows = adult(11)
    found = find_suspects(rows.X, rows.y, *(rows.valid if with_validation else ()))
    assert found["flagged"].mean() <= 0.01


UNCERTAIN = {
    "rare": lambda a, b: expit(2.5 * a + 1.5 * b - 6.5),
    "never above 60%": lambda a, b: 0.6 * expit(3 * a + 2 * b - 3),
    "a coin in one segment": lambda a, b: 0.55 * (a > 0.8),
}


def uncertain_outcomes(kind, rng):
    X = rng.normal(size=(2000, 4))
    return X, rng.random(2000) < UNCERTAIN[kind](X[:, 0], X[:, 1])


@pytest.mark.parametrize("n_valid", [0, 400])
@pytest.mark.parametrize("kind", UNCERTAIN)
def test_an_uncertain_outcome_is_not_a_wrong_label(kind, n_valid):
    X, y = uncertain_outcomes(kind, np.random.default_rng(1))
    valid = (X[:n_valid], y[:n_valid]) if n_valid else ()
    found = find_suspects(X[n_valid:], y[n_valid:], *valid)
    assert found["flagged"].mean() <= 0.003
    assert found["chance_wrong"].mean() < 0.015


def test_flips_among_uncertain_outcomes_get_honest_chances():
    rng = np.random.default_rng(2)
    X, y = uncertain_outcomes("never above 60%", rng)
    wrong = rng.random(1200) < 0.1
    found = find_suspects(X[:1200], y[:1200] ^ wrong, X[1200:], y[1200:]).sort_index()
    flagged = found["flagged"].to_numpy()
    assert flagged[wrong].mean() > 0.6
    assert found["chance_wrong"][flagged].mean() == pytest.approx(wrong[flagged].mean(), abs=0.08)
    assert found["chance_wrong"].mean() == pytest.approx(wrong.mean(), abs=0.03)


def test_later_validation_rows_with_more_positives_accuse_no_training_label():
    rng = np.random.default_rng(0)
    X, later = rng.normal(size=(2000, 4)), np.arange(2000) >= 1400
    y = rng.random(2000) < expit(2 * X[:, 0] - 3 + 2 * later)
    X[:, 1] += 1.5 * later
    assert find_suspects(X[~later], y[~later], X[later], y[later])["flagged"].mean() <= 0.003


def test_flips_of_one_clear_cut_class_are_found_without_validation_rows():
    X, y = load_breast_cancer(return_X_y=True)
    wrong = (y == 1) & (np.random.default_rng(0).random(len(y)) < 0.25)
    flagged = find_suspects(X, y ^ wrong).sort_index()["flagged"]
    assert flagged[wrong].mean() > 0.8
    assert flagged[~wrong].mean() < 0.04


def test_a_few_glaring_flips_are_flagged():
    X, y = load_breast_cancer(return_X_y=True)
    draws = [np.random.default_rng(seed).permutation(len(y)) < 8 for seed in range(4)]
    flagged = [find_suspects(X, y ^ wrong).sort_index()["flagged"] for wrong in draws]
    assert np.array(flagged)[np.array(draws)].mean() > 0.6
    assert np.array(flagged)[~np.array(draws)].mean() < 0.005


def test_tables_are_matched_by_name_and_labels_keep_their_type(blobs):
    X, X_valid = (
        pd.DataFrame(rows, columns=list("abcdefgh")) for rows in (blobs.X, blobs.valid[0])
    )
    plain = find_suspects(X, blobs.y, X_valid, blobs.valid[1])
    days = pd.to_datetime(["2020-01-01", "2021-01-01"])
    backwards = pl.from_pandas(X_valid.iloc[:, ::-1]).to_arrow()
    dated = find_suspects(pl.from_pandas(X), days[blobs.y], backwards, days[blobs.valid[1]])
    pd.testing.assert_series_equal(dated["chance_wrong"], plain["chance_wrong"])
    assert dated["suggested_label"].tolist() == days[plain["suggested_label"]].tolist()
    shuffled = pd.Series(blobs.y).sample(frac=1, random_state=0)
    pd.testing.assert_frame_equal(find_suspects(X, shuffled, X_valid, blobs.valid[1]), plain)


def test_a_rare_class_that_nothing_predicts_is_not_called_wrong():
    rng = np.random.default_rng(0)
    found = find_suspects(rng.normal(size=(600, 4)), rng.random(600) < 0.02)
    assert not found["flagged"].any()


def test_validation_labels_may_be_as_noisy_as_the_rest(adult):
    rows = adult(12)
    wrong, also_wrong = np.random.default_rng(0).random((2, 1000)) < 0.2
    found = find_suspects(rows.X, rows.y ^ wrong, rows.valid[0], rows.valid[1] ^ also_wrong)
    assert roc_auc_score(wrong, found["chance_wrong"][rows.X.index]) > 0.89


def test_knowing_the_providers_sharpens_the_ranking(adult):
    rows, providers = adult(13), np.arange(1000) % 5
    wrong = (providers == 3) & (np.random.default_rng(0).random(1000) < 0.3)
    blind, informed = (
        find_suspects(rows.X, rows.y ^ wrong, *rows.valid, providers=names).loc[rows.X.index]
        for names in (None, providers)
    )
    assert roc_auc_score(wrong, informed["chance_wrong"]) > roc_auc_score(
        wrong, blind["chance_wrong"]
    )
    assert informed["flagged"][providers != 3].mean() < 0.01


def test_many_small_providers_are_judged_as_one(blobs):
    together, apart = (
        find_suspects(blobs.X, blobs.y, providers=names) for names in (None, np.arange(200) % 50)
    )
    pd.testing.assert_frame_equal(together, apart)


def test_among_ten_classes_the_suggestion_is_the_true_label():
    X, y = load_digits(return_X_y=True)
    names, rng = np.array(list("abcdefghij")), np.random.default_rng(0)
    noisy = y[:600].copy()
    wrong = rng.permutation(600)[:60]
    noisy[wrong] = (noisy[wrong] + rng.integers(1, 10, 60)) % 10
    flagged = find_suspects(X[:600], names[noisy]).query("flagged")
    assert 55 <= len(flagged) <= 65
    assert (flagged["suggested_label"] == names[y[flagged.index]]).mean() > 0.93


def test_slipped_decimal_points_top_a_regressions_list():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(500, 3))
    y = 50 + 8 * X[:, 0] + 3 * X[:, 1] ** 2 + rng.normal(size=500)
    assert find_suspects(X, y)["flagged"].mean() <= 0.01
    top = find_suspects(X, y * np.where(np.arange(500) < 15, 10, 1)).head(15).sort_index()
    assert top.index.tolist() == list(range(15))
    assert top["flagged"].all()
    np.testing.assert_allclose(top["suggested_label"], y[:15], rtol=0.3)


UNEVEN = {
    "mostly zero": lambda a, b, noise: np.maximum(a + 0.3 * noise - 1, 0),
    "rare claims": lambda a, b, noise: (b > 1.3) * np.exp(5 + noise),
    "capped": lambda a, b, noise: np.clip(3 * a + noise, -1, 1),
    "precise for most rows": lambda a, b, noise: 5 + a + noise * np.where(b > 0.5, 1, 0.05),
}


@pytest.mark.parametrize("kind", UNEVEN)
def test_amounts_are_not_wrong_because_others_are_easy_to_foresee(kind):
    X = np.random.default_rng(0).normal(size=(1000, 3))
    y = UNEVEN[kind](*X.T)
    assert find_suspects(X[:, :2], y)["flagged"].mean() <= 0.003
    slipped = np.flatnonzero(np.abs(y) > 0.3)[:10]
    y[slipped] *= 1000
    assert set(find_suspects(X[:, :2], y).index[:10]) == set(slipped)


def test_swapped_numbers_are_told_from_uneven_noise():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(1600, 3))
    y = X[:, 0] + 0.25 * np.exp(X[:, 1] / 2) * rng.normal(size=1600)
    assert find_suspects(X[:800], y[:800], X[800:], y[800:])["flagged"].mean() <= 0.01
    swapped = np.where(np.arange(800) < 160, y[:800][::-1], y[:800])
    flagged = find_suspects(X[:800], swapped, X[800:], y[800:]).query("flagged").index
    assert len(flagged) > 60
    assert (flagged < 160).mean() > 0.7


def test_a_table_of_several_blocks_is_put_back_in_order(blobs, monkeypatch):
    monkeypatch.setattr(suspects, "ROWS_A_BLOCK", 250)
    found = find_suspects(blobs.X, blobs.y, *blobs.valid).sort_index()
    assert found["label"].tolist() == blobs.y.tolist()
    assert roc_auc_score(blobs.wrong, found["chance_wrong"]) > 0.88


def test_more_columns_than_rows():
    rng = np.random.default_rng(0)
    y = np.arange(120) % 2
    X = rng.normal(size=(120, 1100)) + 0.3 * y[:, None]
    y[:6] ^= 1
    assert sorted(find_suspects(X, y).index[:6]) == list(range(6))


@pytest.mark.parametrize(
    ("X", "y", "message"),
    [
        (np.eye(5), [0, 1, 0, 1, 0], "20 rows"),
        (np.eye(30), np.zeros(30), "two labels"),
        (np.eye(30), [0, 1], "2 labels for 30 rows"),
        (np.eye(30), [np.nan] + [0, 1] * 14 + [0], "lacks a label"),
        (pd.DataFrame(np.eye(30), index=[0] * 30), [0, 1] * 15, "index of X repeats"),
        (pd.DataFrame(np.eye(30), columns=[0] * 30), [0, 1] * 15, "more than one column named"),
        (np.zeros((30, 2, 2)), [0, 1] * 15, "rows and columns"),
        (sparse.eye_array(30), [0, 1] * 15, "sparse"),
        (np.eye(30), [np.inf, *range(29)], "finite numbers"),
    ],
)
def test_bad_input_is_named(X, y, message):
    with pytest.raises(InputError, match=message):
        find_suspects(X, y)


def test_a_misspelt_task_and_labels_of_two_kinds_are_refused(blobs):
    with pytest.raises(InputError, match="Unknown task"):
        find_suspects(blobs.X, blobs.y, task="regresion")
    with pytest.raises(InputError, match="without X_valid"):
        find_suspects(blobs.X, blobs.y, y_valid=blobs.y)
    with pytest.raises(InputError, match="spell them alike"):
        find_suspects(blobs.X, blobs.y, blobs.X, blobs.y.astype(str))


def test_grades_that_the_inputs_cannot_tell_apart_are_not_each_others_errors():
    rng = np.random.default_rng(6)
    X = rng.normal(size=(740, 6))
    sick, mild = rng.random(740) < expit(3 * X[:, 0]), X[:, 1] + rng.normal(size=740) < 0
    y = sick * np.where(mild, 1, rng.choice([2, 3, 4], 740, p=[0.45, 0.45, 0.1]))
    assert find_suspects(X[:550], y[:550], X[550:], y[550:])["flagged"].mean() <= 0.01


def test_verdicts_teach_a_providers_rate_and_checked_rows_are_not_flagged(blobs):
    first = find_suspects(blobs.X, blobs.y, *blobs.valid)
    top, given = first.index[:25], pd.Series(blobs.y)
    rest = {}
    for verdict, labels in (("right", given[top]), ("wrong", 1 - given[top])):
        found = find_suspects(blobs.X, blobs.y, *blobs.valid, checked=labels)
        assert found.label[top].equals(labels) and not found.chance_wrong[top].any()
        rest[verdict] = found.chance_wrong.drop(top).sum()
    assert rest["right"] < 0.5 * rest["wrong"]
    with pytest.raises(InputError, match="'900', which X lacks"):
        find_suspects(blobs.X, blobs.y, checked={900: 1})


def test_a_checked_amount_is_not_flagged_however_far_out():
    X = np.random.default_rng(0).normal(size=(300, 3))
    y = X.sum(axis=1) + 500 * (np.arange(300) < 3)
    found = find_suspects(X, y, checked={0: y[0], 1: y[1] - 500})
    assert found.index[found.flagged].tolist() == [2] and found.label[1] == y[1] - 500


@pytest.mark.parametrize("n_valid", [0, 200])
@pytest.mark.parametrize(("n_columns", "share"), [(5, 0.5), (300, 0.5), (300, 0.1)])
def test_no_label_is_flagged_where_the_inputs_predict_nothing(n_columns, share, n_valid):
    for seed in range(8):
        rng, shape = np.random.default_rng(seed), (200 + n_valid, n_columns)
        X = rng.normal(size=shape) if seed % 2 else 1.0 * (rng.random(shape) < 0.02)
        y = rng.random(len(X)) < share
        valid = (X[200:], y[200:]) if n_valid else ()
        assert not find_suspects(X[:200], y[:200], *valid).flagged.any()


@pytest.mark.parametrize(("n_classes", "effect"), [(2, 0.15), (3, 0.3), (8, 0.6)])
def test_a_weak_rule_on_many_rows_does_not_pass_for_wrong_labels(n_classes, effect):
    for seed in range(3):
        rng = np.random.default_rng([seed, 4000, n_classes])
        X = rng.normal(size=(6000, 8))
        logits = np.pad(effect * X[:, :2], ((0, 0), (0, n_classes - 2)))
        y = (logits + rng.gumbel(size=logits.shape)).argmax(axis=1)
        assert find_suspects(X[:4000], y[:4000], X[4000:], y[4000:]).flagged.mean() < 0.01


def test_idle_columns_do_not_hide_flipped_labels():
    X, y = make_classification(600, 500, n_informative=8, n_clusters_per_class=1, random_state=0)
    wrong = np.random.default_rng(0).random(300) < 0.2
    found = find_suspects(X[:300], y[:300] ^ wrong, X[300:], y[300:]).sort_index()
    assert roc_auc_score(wrong, found.chance_wrong) > 0.95


def test_idle_columns_do_not_hide_wrong_amounts():
    rng = np.random.default_rng(0)
    X, wrong = rng.normal(size=(800, 400)), rng.random(800) < 0.05
    y = 2 * X[:, 0] + 3 * np.abs(X[:, 1]) + rng.normal(0, 0.5, 800)
    found = find_suspects(X, y + wrong * rng.choice([-5, 5], 800)).sort_index()
    assert roc_auc_score(wrong, found.chance_wrong) > 0.99
