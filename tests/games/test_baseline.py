"""The empty coalition is worth the best constant, for any metric."""

import numpy as np
import pytest
from sklearn import metrics
from sklearn.metrics import make_scorer
from sklearn.utils.class_weight import compute_sample_weight

from dataworth.games.metrics.metric import make_metric
from dataworth.games.problem import make_problem

rng = np.random.default_rng(0)
X, AMOUNTS = np.zeros((80, 1)), rng.lognormal(size=80)


def baseline(metric, y, task):
    return make_metric(metric, make_problem(X, y, X, y, task)).baseline


@pytest.mark.parametrize(
    ("scorer", "loss"),
    [
        (
            make_scorer(metrics.mean_pinball_loss, alpha=0.9, greater_is_better=False),
            lambda errors: np.maximum(0.9 * errors, -0.1 * errors).mean(axis=1),
        ),
        ("neg_mean_absolute_percentage_error", lambda errors: (abs(errors) / AMOUNTS).mean(axis=1)),
        ("neg_max_error", lambda errors: abs(errors).max(axis=1)),
        (
            "neg_mean_squared_log_error",
            lambda errors: ((np.log1p(AMOUNTS) - np.log1p(AMOUNTS - errors)) ** 2).mean(axis=1),
        ),
    ],
    ids=["pinball", "percentage", "largest", "logarithm"],
)
def test_no_number_beats_the_baseline(scorer, loss):
    middle = (AMOUNTS.min() + AMOUNTS.max()) / 2
    numbers = np.r_[AMOUNTS, middle, np.linspace(0, AMOUNTS.max(), 20_000)]
    best = -loss(AMOUNTS - numbers[:, None]).min()
    assert baseline(scorer, AMOUNTS, "regression") == pytest.approx(best, abs=1e-6)


def test_a_deviance_of_mostly_zeros_has_a_baseline():
    counts = (AMOUNTS > 2) * 3.0
    best = -metrics.mean_poisson_deviance(counts, np.full(80, counts.mean()))
    assert baseline("neg_mean_poisson_deviance", counts, "regression") == pytest.approx(best)


def test_a_weighted_log_loss_is_best_away_from_the_shares():
    y = (AMOUNTS > 2).astype(int)
    weights = compute_sample_weight("balanced", y) * np.where(y, 3, 1)

    def scorer(model, X, y):
        return -metrics.log_loss(y, model.predict_proba(X), sample_weight=weights)

    best = 0.75 * np.log(0.75) + 0.25 * np.log(0.25)
    assert baseline(scorer, y, "classification") == pytest.approx(best, abs=1e-6)
