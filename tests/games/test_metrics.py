import numpy as np
import pytest
from scipy.special import softmax
from sklearn import metrics

from dataworth import GroupGap, InputError
from dataworth.games.metrics.linear import LinearScorer
from dataworth.games.metrics.metric import make_metric
from dataworth.games.problem import make_problem


def problem_of(n_rows, n_classes, seed=0):
    rng = np.random.default_rng(seed)
    X = rng.integers(0, 3, (n_rows, 3)).astype(float)
    if not n_classes:
        y = rng.normal(size=n_rows)
        return make_problem(X, y, X, y, "regression")
    y = rng.permutation(np.arange(n_rows) % (n_classes + 1) % n_classes)
    return make_problem(X, y, X, y, "classification")


def one_against_rest(y, chances):
    return np.mean([metrics.roc_auc_score(y == label, chances[:, label]) for label in np.unique(y)])


TRUTHS = {
    "roc_auc": one_against_rest,
    "accuracy": lambda y, p: metrics.accuracy_score(y, p.argmax(1)),
    "balanced_accuracy": lambda y, p: metrics.balanced_accuracy_score(y, p.argmax(1)),
    "f1_macro": lambda y, p: metrics.f1_score(y, p.argmax(1), average="macro"),
    "precision_macro": lambda y, p: metrics.precision_score(
        y, p.argmax(1), average="macro", zero_division=0
    ),
    "recall_macro": lambda y, p: metrics.recall_score(y, p.argmax(1), average="macro"),
    "jaccard_macro": lambda y, p: metrics.jaccard_score(y, p.argmax(1), average="macro"),
    "neg_log_loss": lambda y, p: -metrics.log_loss(y, p),
    "neg_brier_score": lambda y, p: -metrics.brier_score_loss(y, p),
    "matthews_corrcoef": lambda y, p: metrics.matthews_corrcoef(y, p.argmax(1)),
}


@pytest.mark.parametrize("name", TRUTHS)
@pytest.mark.parametrize(("n_classes", "width"), [(2, 1), (2, 2), (4, 4)])
def test_linear_models_score_as_in_scikit_learn(name, n_classes, width):
    problem = problem_of(150, n_classes)
    weights = np.random.default_rng(1).normal(size=(11, width, 4))
    logits = problem.X @ weights[..., :3].transpose(0, 2, 1) + weights[:, None, :, 3]
    chances = softmax(np.pad(logits, ((0, 0), (0, 0), (n_classes - width, 0))), axis=2)
    truth = [TRUTHS[name](problem.y_valid, one) for one in chances]
    metric = make_metric(name, problem)
    np.testing.assert_allclose(
        LinearScorer(problem.X, metric, weights.shape[1]).score(weights), truth, atol=1e-12
    )
    np.testing.assert_allclose(metric.score_logits(logits), truth, atol=1e-12)


@pytest.mark.parametrize("n_rows", [2, 3, 8, 9, 31, 64, 65, 129, 300, 1000, 2049, 5000])
def test_areas_with_ties_and_zeros_of_either_sign(n_rows):
    problem = problem_of(n_rows, 2)
    scores = np.random.default_rng(n_rows).normal(size=(3, n_rows, 1))
    scores[1], scores[2] = scores[1].round(), scores[2].round(1)
    truth = [metrics.roc_auc_score(problem.y_valid, one[:, 0]) for one in scores]
    np.testing.assert_allclose(make_metric(None, problem).score_logits(scores), truth, atol=1e-14)
    truth = [metrics.average_precision_score(problem.y_valid, one[:, 0]) for one in scores]
    found = make_metric("average_precision", problem).score_logits(scores)
    np.testing.assert_allclose(found, truth, atol=1e-13)


@pytest.mark.parametrize(
    ("name", "n_classes", "truth", "floored"),
    [
        ("roc_auc", 4, lambda y: 0.5, False),
        ("accuracy", 4, lambda y: np.bincount(y).max() / len(y), False),
        ("f1", 2, lambda y: 2 * y.mean() / (1 + y.mean()), False),
        ("neg_brier_score", 2, lambda y: -y.var(), False),
        ("neg_log_loss", 2, lambda y: -metrics.log_loss(y, np.full(len(y), y.mean())), True),
        ("r2", 0, lambda y: 0, True),
        ("neg_mean_squared_error", 0, lambda y: -y.var(), True),
        ("neg_mean_absolute_error", 0, lambda y: -np.abs(y - np.median(y)).mean(), True),
    ],
)
def test_baseline_is_the_best_constant(name, n_classes, truth, floored):
    problem = problem_of(100, n_classes)
    metric = make_metric(name, problem)
    assert metric.baseline == pytest.approx(truth(problem.y_valid), abs=1e-12)
    assert metric.floored == floored


def test_group_gap_is_a_signed_difference_of_rates():
    problem = problem_of(100, 2)
    inside = problem.X[:, 0] > 0
    logits = np.random.default_rng(0).normal(size=(1, 100, 1))
    refused = logits[0, :, 0] <= 0
    metric = make_metric(GroupGap(inside, favourable=0), problem)
    assert metric.baseline == 0
    assert metric.score_logits(logits)[0] == pytest.approx(
        refused[inside].mean() - refused[~inside].mean()
    )


@pytest.mark.parametrize(
    ("name", "n_classes", "advice"),
    [
        ("roc_auc", 0, "r2"),
        ("r2", 2, "roc_auc"),
        ("f1", 4, "f1_macro"),
        ("log_loss", 2, "neg_log_loss"),
    ],
)
def test_a_metric_that_does_not_fit_is_refused_with_one_that_does(name, n_classes, advice):
    with pytest.raises(InputError, match=advice):
        make_metric(name, problem_of(100, n_classes))
