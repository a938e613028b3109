"""A game runs on whatever device its worker has, and survives a shortage of memory."""

import os
import pickle

import numpy as np
import pytest
import torch
from scipy import sparse
from sklearn.neural_network import MLPClassifier, MLPRegressor
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from dataworth import InputError
from dataworth.games.gradient import batched
from dataworth.games.gradient.batched import TorchLearner
from dataworth.games.gradient.device_metrics import DEVICE_METRICS
from dataworth.games.gradient.game import gradient_game
from dataworth.games.gradient.validation import Validation
from dataworth.games.metrics.metric import make_metric

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")


def game_of(model, problem, metric="roc_auc"):
    return gradient_game(model, make_metric(metric, problem), 0.05, 0)


def worths(game, count=4):
    rng = np.random.default_rng(1)
    orders = np.array([rng.permutation(game.n_players) for _ in range(count)], np.int32)
    return game.worths(orders, 0, np.random.default_rng(0))


def without_gpu(monkeypatch):
    monkeypatch.setattr("torch.cuda.is_available", lambda: False)


def planned_for_gpu(monkeypatch):
    monkeypatch.setattr("dataworth.games.gradient.game.default_device", lambda: "cuda")
    monkeypatch.setattr("dataworth.games.gradient.game.GPU_STEP_SECONDS", 0)


@pytest.mark.parametrize("model", [MLPClassifier(6), MLPClassifier(6, activation="tanh")])
def test_a_game_planned_beside_a_gpu_runs_on_a_worker_without(problem_of, monkeypatch, model):
    without_gpu(monkeypatch)
    expected = worths(game_of(model, problem_of(2)))
    planned_for_gpu(monkeypatch)
    game = pickle.loads(pickle.dumps(game_of(model, problem_of(2))))
    assert isinstance(game.learner, TorchLearner)
    np.testing.assert_array_equal(worths(game), expected)


@pytest.mark.parametrize("name", DEVICE_METRICS)
@pytest.mark.parametrize("n_classes", [2, 3])
def test_the_metrics_for_gpus_agree_with_the_compiled_ones(problem_of, n_classes, name):
    problem = problem_of(n_classes)
    logits = np.random.default_rng(0).normal(size=(5, 45, 1 if n_classes == 2 else n_classes))
    found = DEVICE_METRICS[name](problem.y_valid, "cpu")(torch.tensor(logits))
    np.testing.assert_allclose(found, make_metric(name, problem).score_logits(logits), atol=1e-12)


def convolutions(*between):
    layers = nn.Conv2d(2, 16, 3), *between, nn.ReLU(), nn.MaxPool2d(2), nn.Flatten()
    return nn.Sequential(*layers, nn.Linear(64, 3))


class AsOnAGpu(TorchFunctionMode):
    """Holds torch's `meta` device, whose tensors have no numbers, to the rules of a GPU."""

    def __init__(self):
        self.n_fetched = 0

    def __torch_function__(self, func, types, args=(), kwargs=None):
        given = [*args, *(kwargs or {}).values()]
        given += [part for one in given if isinstance(one, list | tuple) for part in one]
        devices = {one.device.type for one in given if isinstance(one, Tensor) and one.ndim}
        assert len(devices) < 2 or func is Tensor.copy_, f"{func} mixes devices"
        if func is Tensor.cpu and devices == {"meta"}:
            self.n_fetched += 1
            return torch.zeros(args[0].shape, dtype=args[0].dtype)
        return func(*args, **(kwargs or {}))


def on_meta(monkeypatch):
    monkeypatch.setattr(batched, "default_device", lambda: "meta")
    batched._warn_once.cache_clear()
    return AsOnAGpu()


@pytest.mark.parametrize(
    ("model", "n_classes", "options", "metric"),
    [
        (MLPClassifier((6, 3)), 2, {"convert": sparse.csr_array}, "roc_auc"),
        (MLPRegressor(hidden_layer_sizes=(6, 3)), 0, {}, "r2"),
        (convolutions(nn.Dropout()), 3, {"shape": (2, 6, 6)}, "roc_auc"),
        (convolutions(nn.BatchNorm2d(16)), 3, {"shape": (2, 6, 6)}, "accuracy"),
    ],
)
def test_no_tensor_is_left_on_the_cpu(
    problem_of, monkeypatch, caplog, model, n_classes, options, metric
):
    game = game_of(model, problem_of(n_classes, 6, **options), metric)
    with on_meta(monkeypatch) as device:
        assert worths(game, 3).shape == (3, 7)
    assert device.n_fetched
    assert "fails on the GPU" not in caplog.text


class ForTheCpu(nn.Linear):
    def forward(self, X):
        return super().forward(X + torch.ones(4))


def test_a_module_that_works_on_the_cpu_alone_runs_there(problem_of, monkeypatch, caplog):
    without_gpu(monkeypatch)
    game = game_of(ForTheCpu(4, 1), problem_of(2))
    expected = worths(game)
    on_meta(monkeypatch)
    np.testing.assert_array_equal(worths(game), expected)
    assert "fails on the GPU" in caplog.text


def test_a_scorer_is_not_taken_for_a_device_metric_by_its_name(problem_of):
    def accuracy(model, X, y):
        return 0.25

    objective = game_of(
        convolutions(), problem_of(3, shape=(2, 6, 6)), accuracy
    ).learner.training.objective
    assert Validation(np.zeros((45, 1)), objective, "meta", 45, False).metric is None


@needs_gpu
@pytest.mark.parametrize("metric", ["accuracy", "roc_auc", "neg_log_loss"])
@pytest.mark.parametrize(
    ("model", "shape"),
    [
        (MLPClassifier(6), (4,)),
        (convolutions(), (2, 6, 6)),
        (convolutions(nn.Dropout()), (2, 6, 6)),
        (convolutions(nn.BatchNorm2d(16)), (2, 6, 6)),
    ],
)
def test_a_gpu_repeats_itself_and_agrees_with_the_cpu(
    problem_of, monkeypatch, caplog, model, shape, metric
):
    planned_for_gpu(monkeypatch)
    game = game_of(model, problem_of(3, shape=shape), metric)
    torch.cuda.reset_peak_memory_stats()
    batched._warn_once.cache_clear()
    on_gpu = worths(game)
    assert "fails on the GPU" not in caplog.text
    assert torch.cuda.max_memory_allocated() > torch.cuda.memory_allocated()
    np.testing.assert_array_equal(worths(game), on_gpu)
    without_gpu(monkeypatch)
    np.testing.assert_allclose(on_gpu, worths(game), atol=1e-5)


class Cramped(nn.Module):
    """Runs out of memory on more rows than the environment says, as its copies all see that."""

    def __init__(self):
        super().__init__()
        self.layer = nn.Linear(4, 1)

    def forward(self, X):
        if len(X) > int(os.environ.get("ROOM_FOR_ROWS", 1000)):
            raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB.")
        return self.layer(X)


def test_a_shortage_of_memory_makes_batches_smaller(problem_of, monkeypatch):
    expected = worths(game_of(Cramped(), problem_of(2)))
    monkeypatch.setenv("ROOM_FOR_ROWS", "10")
    game = game_of(Cramped(), problem_of(2))
    assert game.learner.batches
    assert not game.notes
    np.testing.assert_array_equal(worths(game), expected)


def test_no_memory_for_one_row_is_said_as_such(problem_of, monkeypatch):
    game = game_of(Cramped(), problem_of(2))
    monkeypatch.setenv("ROOM_FOR_ROWS", "0")
    with pytest.raises(InputError, match="ran out of memory"):
        worths(game)
