import copy
import pickle
import subprocess
import sys
from dataclasses import replace
from functools import partial

import joblib
import numpy as np
import pytest
import torch
from scipy import sparse, stats
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from torch import nn

import dataworth
from dataworth.base.errors import InputError
from dataworth.compute.engine import local_engine
from dataworth.games.gradient.game import RATES, gradient_game
from dataworth.games.gradient.modules import Resetter
from dataworth.games.gradient.network import Network
from dataworth.games.metrics.metric import make_metric
from dataworth.shapley.rounds import sample_values
from dataworth.shapley.sampling import Sampling
from dataworth.shapley.stopping import Stopping


def game_of(model, problem, rate=0.05, metric=None):
    return gradient_game(model, make_metric(metric, problem), rate, 0)


def whole_passes(game, count=4):
    rng = np.random.default_rng(0)
    orders = np.array([rng.permutation(game.n_players) for _ in range(count)], np.int32)
    return game.worths(orders, 0, rng)


def tanh_module(dropout=0.0):
    return nn.Sequential(nn.Linear(4, 5), nn.Tanh(), nn.Dropout(dropout), nn.Linear(5, 1))


def test_flipped_labels_get_the_lowest_values(problem_of):
    problem = problem_of(2, 100, 200)
    problem.y[:10] ^= 1
    game = game_of(LogisticRegression(), problem, rate=None)
    values = sample_values(game, Sampling(), Stopping(0.1), local_engine()).values
    assert values[:10].mean() < 0 < values[10:].mean()
    assert np.count_nonzero(values.argsort()[:15] < 10) >= 7


@pytest.mark.parametrize("model", [LogisticRegression(), tanh_module(), tanh_module(0.5)])
def test_threads_change_nothing(problem_of, model):
    game = game_of(model, problem_of(2))
    copies = [game, game, pickle.loads(pickle.dumps(game))]
    found = joblib.Parallel(3, prefer="threads")(map(joblib.delayed(whole_passes), copies))
    np.testing.assert_array_equal(found, [whole_passes(game)] * 3)


def test_the_module_and_global_state_are_left_alone(problem_of):
    module = nn.Sequential(nn.Linear(4, 5), nn.BatchNorm1d(5), nn.Dropout(), nn.Linear(5, 2))
    before, random_state = copy.deepcopy(module.state_dict()), torch.get_rng_state()
    n_threads = torch.get_num_threads()
    with torch.no_grad():
        game = game_of(module, problem_of(2), rate=None)
        worths = whole_passes(game)
    assert worths[:, -1].mean() > worths[:, 0].mean()
    assert "BatchNorm1d cannot normalise a single row" in game.notes[0]
    assert all(torch.equal(value, before[name]) for name, value in module.state_dict().items())
    assert all(part.training for part in module.modules())
    assert all(parameter.grad is None for parameter in module.parameters())
    assert torch.equal(torch.get_rng_state(), random_state)
    assert torch.get_num_threads() == n_threads


def test_a_callers_torch_settings_change_nothing(problem_of, request):
    module = nn.Sequential(nn.LazyLinear(64), nn.LazyBatchNorm1d(), nn.LazyLinear(1))
    problem = problem_of(2, shape=(64,))
    expected = whole_passes(game_of(module, problem, metric="neg_brier_score"))
    for part, given in (torch.backends.cudnn.conv, "ieee"), (torch.backends.mkldnn.matmul, "bf16"):
        request.addfinalizer(partial(setattr, part, "fp32_precision", part.fp32_precision))
        part.fp32_precision = given
    with torch.inference_mode():
        found = whole_passes(game_of(module, problem, metric="neg_brier_score"))
    np.testing.assert_array_equal(found, expected)
    assert torch.backends.mkldnn.matmul.fp32_precision == "bf16"


@pytest.mark.parametrize("make", [LogisticRegression, lambda: MLPClassifier((3, 3)), tanh_module])
def test_the_hash_follows_what_decides_the_worths(problem_of, make):
    game = game_of(make(), problem_of(2))
    digest = joblib.hash(game)
    whole_passes(game)
    assert joblib.hash(game) == joblib.hash(game_of(make(), problem_of(2))) == digest
    assert joblib.hash(game_of(make(), problem_of(2), rate=0.04)) != digest
    assert joblib.hash(game_of(make(), problem_of(2, convert=np.negative))) != digest


def test_fresh_parameters_are_independent_and_uniform():
    first, second = Network((16, 4, 1)).fresh_layers(np.arange(2000))
    draws = np.hstack([4 * first.reshape(2000, -1), 2 * second.reshape(2000, -1)])
    assert stats.kstest(draws.ravel(), stats.uniform(-1, 2).cdf).pvalue > 0.01
    assert np.abs(np.triu(np.corrcoef(draws.T), 1)).max() < 0.1


class Bare(nn.Module):
    def __init__(self):
        super().__init__()
        self.backbone = nn.Linear(4, 6).requires_grad_(False)
        self.weight = nn.Parameter(torch.linspace(-1, 1, 6))
        self.unused = nn.Linear(1, 1)

    def forward(self, X):
        return self.backbone(X) @ self.weight


def test_frozen_parameters_stay_and_bare_ones_are_shuffled(problem_of):
    module = Bare()
    fresh = copy.deepcopy(module)
    Resetter(fresh)(3)
    assert torch.equal(fresh.backbone.weight, module.backbone.weight)
    assert not torch.equal(fresh.weight, module.weight)
    assert torch.equal(fresh.weight.sort().values, module.weight)
    game = game_of(module, problem_of(2))
    assert "covers weight," in game.notes[0]
    assert len(set(whole_passes(game)[:, 0])) == 4


def test_whole_numbers_index_an_embedding_and_doubles_stay_doubles(problem_of):
    problem = problem_of(2, 60, convert=lambda X: np.uint8(np.sign(X) + np.arange(1, 12, 3)))
    embedding = nn.Sequential(nn.Embedding(12, 3), nn.Flatten(), nn.Linear(12, 1))
    assert whole_passes(game_of(embedding, problem))[:, -1].mean() > 0.7
    assert whole_passes(game_of(tanh_module().double(), problem_of(2, 60)))[:, -1].mean() > 0.7


def test_wide_sparse_rows_stay_sparse(problem_of):
    def widen(X):
        return sparse.hstack([sparse.csr_array(X), sparse.csr_array((len(X), 200_000))]).tocsr()

    game = game_of(LogisticRegression(), problem_of(2, 200, 200, convert=widen))
    assert whole_passes(game)[:, -1].min() > 0.9
    assert len(pickle.dumps(game)) < 2_000_000


def test_the_search_picks_the_best_of_the_papers_rates(problem_of):
    problem = problem_of(0, 300, 100)
    game = game_of(Ridge(), problem, rate=None)
    finals = [whole_passes(replace(game, learning_rate=rate), 50)[:, -1] for rate in RATES]
    chosen = finals[np.isclose(RATES, game.learning_rate, rtol=0.01).argmax()]
    assert chosen.mean() > max(scores.mean() for scores in finals) - 0.005
    assert chosen.mean() > 0.9
    assert f"{game.learning_rate:g}" in game.notes[-1]


def test_the_search_goes_lower_for_unscaled_features(problem_of):
    game = game_of(Ridge(), problem_of(0, 300, convert=lambda X: 1000 * X), rate=None)
    assert game.learning_rate < RATES[-1]
    assert "scale the features" in game.notes[-1]
    assert whole_passes(game)[:, -1].min() > 0.7  # so small a rate leaves the intercept behind


@pytest.mark.parametrize("metric", ["r2", "neg_mean_absolute_error"])
@pytest.mark.parametrize("model", [Ridge(), tanh_module()])
def test_divergence_names_the_rate(problem_of, model, metric):
    with pytest.raises(InputError, match=r"diverged at learning_rate=50\b"):
        whole_passes(game_of(model, problem_of(0), 50, metric))


def test_a_scorer_that_gives_nan_is_not_taken_for_divergence(problem_of):
    with pytest.raises(InputError, match="metric cannot score"):
        whole_passes(game_of(LogisticRegression(), problem_of(2), metric=lambda *_: np.nan))


def test_a_module_that_never_trains_is_refused_by_the_search(problem_of):
    module = nn.Sequential(nn.Linear(4, 1), nn.Threshold(np.inf, np.nan))
    with pytest.raises(InputError, match="every learning_rate"):
        game_of(module, problem_of(2), rate=None)


@pytest.mark.parametrize(
    ("model", "options", "rate", "message"),
    [
        (RandomForestClassifier(), {}, 0.1, "RandomForestClassifier.*'logistic'.*'tmc'"),
        (make_pipeline(StandardScaler(), LogisticRegression()), {}, 0.1, "FrozenEstimator"),
        (LogisticRegression(), {"shape": (2, 2)}, 0.1, "needs a table"),
        (LogisticRegression(), {"convert": lambda X: np.where(X, X, np.nan)}, 0.1, "missing"),
        (LogisticRegression(), {"convert": lambda X: np.where(X, "a", "b")}, 0.1, "numeric"),
        (MLPClassifier((0,)), {}, 0.1, "hidden_layer_sizes"),
        (MLPClassifier(activation="gelu"), {}, 0.1, "activation"),
        (nn.Linear(5, 1), {}, 0.1, r"fails on a batch shaped \(1, 4\)"),
        (nn.Linear(4, 3), {}, 0.1, "1 or 2 logits a row, not 3"),
        (nn.Flatten(), {}, 0.1, "no parameters"),
    ],
)
def test_bad_input_is_refused(problem_of, model, options, rate, message):
    with pytest.raises(InputError, match=message):
        game_of(model, problem_of(2, **options), rate)


def test_built_in_models_do_not_import_torch():
    script = """
import sys, numpy as np, dataworth
from sklearn.linear_model import LogisticRegression
X, y = np.arange(-5.0, 5)[:, None], np.arange(10) > 4
dataworth.value(LogisticRegression(), X, y, X + 0.5, y, method="gradient", precision=0.5)
sys.exit("torch" in sys.modules)
"""
    subprocess.run([sys.executable, "-c", script], check=True)


def test_a_module_takes_a_flat_array_as_one_column():
    x = np.random.default_rng(0).normal(size=(2, 20))
    module = nn.Sequential(nn.Linear(1, 2), nn.Tanh(), nn.Linear(2, 1))
    flat, column = (
        dataworth.value(module, X[0], x[0] > 0, X[1], x[1] > 0, method="gradient", max_fits=200)
        for X in (x, x[..., None])
    )
    np.testing.assert_array_equal(flat.values, column.values)
