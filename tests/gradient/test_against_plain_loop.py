"""Every path against Algorithm 2 written plainly, from the same parameters and orders."""

import copy
from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy import sparse
from sklearn import metrics
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.neural_network import MLPClassifier, MLPRegressor
from torch import Tensor, nn

from dataworth.games.gradient import batched, compiled, substitutes, trial, validation
from dataworth.games.gradient.batched import TorchLearner
from dataworth.games.gradient.compiled import CompiledLearner
from dataworth.games.gradient.device_metrics import accuracy, roc_auc
from dataworth.games.gradient.game import gradient_game
from dataworth.games.gradient.learner import make_objective
from dataworth.games.gradient.modules import as_network
from dataworth.games.metrics.metric import make_metric
from dataworth.shapley.keys import draw_seeds

pytestmark = pytest.mark.usefixtures("on_one_thread")
RATE = 0.05


@pytest.fixture(autouse=True)
def on_the_cpu(monkeypatch):
    monkeypatch.setattr("torch.cuda.is_available", lambda: False)


def plain_score(name, outputs, y):
    if name == "r2":
        return max(0, metrics.r2_score(y, outputs[:, 0].numpy() * y.std() + y.mean()))
    if outputs.shape[1] == 1:
        outputs = torch.cat([0 * outputs, outputs], dim=1)
    chances = outputs.softmax(1).numpy()
    if name == "roc_auc":
        gaps = [c[y == code, None] - c[y != code] for code, c in enumerate(chances.T)]
        return np.mean([(np.sign(gap).mean() + 1) / 2 for gap in gaps])
    if name == "neg_log_loss":
        constant = np.log(np.bincount(y) / len(y))[y].mean()
        return max(constant, np.log(chances[np.arange(len(y)), y]).mean())
    if name == "neg_brier_score":
        return -np.mean((chances[:, 1] - y) ** 2)
    if name == "matthews_corrcoef":
        return metrics.matthews_corrcoef(y, chances.argmax(1))
    return np.mean(chances.argmax(1) == y)


def plain_loop(module, problem, order, metric):
    X, X_valid = (
        torch.tensor(x.toarray() if sparse.issparse(x) else x, dtype=torch.float32)
        for x in (problem.X, problem.X_valid)
    )
    y, y_valid = problem.y, problem.y_valid
    optimiser = torch.optim.SGD(module.parameters(), lr=RATE)

    def score():
        with torch.no_grad():
            return plain_score(metric, module.eval()(X_valid).double(), y_valid)

    scores = [score()]
    for row in order:
        output = module.train()(X[row : row + 1])[0]
        if problem.classes is None:
            loss = (output[0] - (y[row] - y_valid.mean()) / y_valid.std()) ** 2
        elif len(output) == 1:
            loss = -nn.functional.logsigmoid(output[0] if y[row] else -output[0])
        else:
            loss = -output.log_softmax(0)[y[row]]
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        scores.append(score())
    return scores


def started(module, network, seed):
    """A copy of the module with the parameters that this seed stands for."""
    module = copy.deepcopy(module)
    if network is None:
        torch.manual_seed(seed)
        for part in reversed(list(module.modules())):
            if hasattr(part, "reset_parameters"):
                part.reset_parameters()
        return module
    linear = [part for part in module.modules() if isinstance(part, nn.Linear)]
    for part, layer in zip(linear, network.fresh_layers(np.array([seed])), strict=True):
        part.load_state_dict(
            {"weight": torch.tensor(layer[0, :-1].T), "bias": torch.tensor(layer[0, -1])}
        )
    return module


def network_of(game):
    learner = game.learner
    return learner.training.network if isinstance(learner, TorchLearner) else learner.network


def orders_of(problem, count=3):
    rng = np.random.default_rng(1)
    return np.array([rng.permutation(problem.n_rows) for _ in range(count)], np.int32)


def check(model, module, problem, metric):
    game = gradient_game(model, make_metric(metric, problem), RATE, 0)
    orders = orders_of(problem)
    worths = game.worths(orders, 0, np.random.default_rng(5))
    seeds = draw_seeds(np.random.default_rng(5), len(orders))
    for order, seed, found in zip(orders, seeds, worths, strict=True):
        fresh = started(module, network_of(game), int(seed))
        np.testing.assert_allclose(found, plain_loop(fresh, problem, order, metric), atol=1e-5)
    assert np.ptp(worths) > 0.01
    return game


def mlp(*sizes, activation=nn.ReLU):
    layers = []
    for n_in, n_out in zip((4, *sizes), sizes, strict=False):
        layers += [nn.Linear(n_in, n_out), activation()]
    return nn.Sequential(*layers[:-1])


@pytest.mark.parametrize("convert", [np.asarray, sparse.csr_matrix])
@pytest.mark.parametrize(
    ("model", "module", "n_classes", "metric", "path"),
    [
        (LogisticRegression(), mlp(1), 2, "roc_auc", CompiledLearner),
        (LogisticRegression(), mlp(1), 2, "matthews_corrcoef", CompiledLearner),
        (LogisticRegression(), mlp(3), 3, "neg_log_loss", CompiledLearner),
        (Ridge(), mlp(1), 0, "r2", CompiledLearner),
        (MLPClassifier(6), mlp(6, 1), 2, "accuracy", CompiledLearner),
        (MLPClassifier((6,)), mlp(6, 3), 3, "roc_auc", CompiledLearner),
        (MLPRegressor(hidden_layer_sizes=(6,)), mlp(6, 1), 0, "r2", CompiledLearner),
        (nn.Linear(4, 2), mlp(2), 2, "neg_log_loss", CompiledLearner),
        (mlp(6, 2), mlp(6, 2), 2, "roc_auc", CompiledLearner),
        (MLPClassifier((9, 8)), mlp(9, 8, 3), 3, "roc_auc", TorchLearner),
        (
            MLPRegressor(hidden_layer_sizes=5, activation="tanh"),
            mlp(5, 1, activation=nn.Tanh),
            0,
            "r2",
            TorchLearner,
        ),
    ],
)
def test_built_in_models(problem_of, model, module, n_classes, metric, path, convert):
    # More rows than a kernel's tile, except where float32 rounding could swap a near tie.
    n_valid = 150 if metric in ("r2", "neg_log_loss") else 45
    game = check(model, module, problem_of(n_classes, n_valid=n_valid, convert=convert), metric)
    assert isinstance(game.learner, path)


@pytest.fixture(params=["together", "in turn"])
def either_scoring(request, monkeypatch):
    if request.param == "in turn":
        monkeypatch.setattr(batched, "FLOATS_WORTH_A_CALL", 0)


@pytest.mark.usefixtures("either_scoring")
@pytest.mark.parametrize(("n_classes", "width"), [(2, 1), (2, 2), (3, 3)])
def test_a_convolutional_network_is_batched(problem_of, monkeypatch, n_classes, width):
    monkeypatch.setattr(trial, "FEWEST_CHANNELS_LAST", 2 * width)
    module = nn.Sequential(
        nn.Conv2d(1, 3, 3), nn.ReLU(), nn.MaxPool2d(2), nn.Flatten(), nn.Linear(12, width)
    )
    game = check(module, module, problem_of(n_classes, shape=(1, 6, 6)), "roc_auc")
    assert game.learner.batches and game.learner.channels_last == (width == 1)
    assert not game.notes


@pytest.mark.parametrize(
    ("pool", "substituted"),
    [
        (nn.MaxPool2d(2), True),
        (nn.MaxPool2d((3, 2), (2, 1)), True),
        (lambda X: nn.functional.max_pool2d(X, 3, 2), True),
        (lambda X: nn.functional.max_pool2d(X, 3, 2, 1), False),
        (nn.MaxPool2d(2, ceil_mode=True), False),
        (nn.MaxPool2d(2, dilation=2), False),
        (nn.MaxPool2d(1), False),
    ],
)
def test_pooling_is_torchs(pool, substituted):
    images = torch.tensor(np.random.default_rng(0).normal(size=(2, 3, 7, 9)))
    with substitutes.Substituting() as mode:
        found = pool(images)
    assert torch.equal(found, pool(images)) and mode.was_used == substituted


class Viewing(nn.Module):
    """Fails on images whose channels lie last, and uses one layer under two names."""

    def __init__(self):
        super().__init__()
        self.convolution, self.first = nn.Conv2d(2, 2, 2), nn.Linear(8, 8)
        self.again, self.tied, self.last = self.first, nn.Linear(8, 8), nn.Linear(8, 1)
        self.tied.weight = self.first.weight

    def forward(self, X):
        hidden = self.first(self.convolution(X).view(len(X), -1)).tanh()
        return self.last(torch.tanh(self.tied(self.again(hidden))))


@pytest.mark.usefixtures("either_scoring")
def test_a_module_with_views_and_tied_weights_is_batched(problem_of, monkeypatch):
    monkeypatch.setattr(trial, "FEWEST_CHANNELS_LAST", 1)
    module = Viewing()
    assert check(module, module, problem_of(2, shape=(2, 3, 3)), "roc_auc").learner.batches


class Custom(nn.Module):
    """Layers of 16 inputs, put together by a function."""

    def __init__(self, compute, frozen=False):
        super().__init__()
        self.compute, self.first, self.last = compute, nn.Linear(16, 16), nn.Linear(16, 1)
        self.gate = nn.Linear(16, 16, bias=False)
        if frozen:
            self.gate = nn.Sequential(Kept(16, 16), nn.Tanh()).requires_grad_(False)

    def forward(self, X):
        return self.last(self.compute(self, X.flatten(1)))


class Kept(nn.Linear):
    def reset_parameters(self):
        """The plain loop resets every layer, but a frozen one must stay."""
        if self.weight.requires_grad:
            super().reset_parameters()


def dropping(m, X):
    hidden = nn.functional.dropout(m.first(X), 0.4, m.training, inplace=True)
    return nn.functional.dropout(hidden.relu(), 0.2, m.training)


@pytest.mark.parametrize("fewest_together", [3, 4], ids=["together", "alone"])
@pytest.mark.parametrize(
    ("module", "followed"),
    [
        (Custom(lambda m, X: m.first(X).tanh() * m.gate(X).relu_() + X), ("first", "gate")),
        (Custom(lambda m, X: m.first(m.first(X).relu())), ()),
        (Custom(lambda m, X: m.first(X).relu() @ torch.cat([m.first.weight])), ()),
        (Custom(lambda m, X: m.first(X * X).relu()), ()),
        (Custom(lambda m, X: m.first(X if m.training else X.flip(1))), ("first",)),
        (Custom(lambda m, X: m.first(m.gate(X).mul_(2)), frozen=True), ()),
        (Custom(dropping), ("first",)),
    ],
    ids=["gated", "reused", "tied", "squared", "other rows", "frozen", "dropout"],
)
def test_shortcuts_through_the_validation_rows_change_no_score(
    problem_of, monkeypatch, module, followed, fewest_together
):
    monkeypatch.setattr(batched, "FEWEST_WORTH_BATCHING", fewest_together)
    monkeypatch.setattr(batched, "CPU_BYTES", 30_000)  # two chunks
    monkeypatch.setattr(batched, "FLOATS_WORTH_A_CALL", 0)
    monkeypatch.setattr(substitutes, "WIDE", 5000)
    problem = problem_of(2, 30, 150, shape=(4, 4))
    problem.X[3] = 0
    learner = check(module, module, problem, "neg_brier_score").learner
    assert learner.batches
    assert learner.first_layers == followed


@pytest.mark.parametrize("cells_kept_dense", [0, 10**6])
def test_a_followed_layer_does_not_drift(problem_of, monkeypatch, cells_kept_dense):
    monkeypatch.setattr(validation, "CELLS_KEPT_DENSE", cells_kept_dense)
    problem = problem_of(2, 300, 400, shape=(16,), convert=sparse.csr_array)
    metric = make_metric("neg_brier_score", problem)
    game = gradient_game(MLPClassifier((16, 8)), metric, RATE, 0)
    assert game.learner.first_layers == ("0",)
    afresh = replace(game, learner=replace(game.learner, first_layers=()))
    found = [one.worths(orders_of(problem), 5, np.random.default_rng(0)) for one in (game, afresh)]
    np.testing.assert_allclose(*found, atol=1e-7, rtol=0)


def test_a_module_that_changes_its_input_meets_the_same_rows_at_every_step(problem_of):
    module, plain = (Custom(lambda m, X, f=f: m.first(f(X, 2))) for f in (Tensor.mul_, Tensor.mul))
    check(module, plain, problem_of(2, shape=(16,)), "neg_brier_score")


class Branching(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = nn.Linear(4, 1)

    def forward(self, X):
        outputs = self.layer(X)
        return outputs if outputs.sum() > 0 else 2 * outputs


@pytest.mark.parametrize(
    ("module", "shape", "reason"),
    [
        (Branching(), (4,), "control flow"),
        (nn.Sequential(nn.Linear(4, 8), nn.AlphaDropout(0.3), nn.Linear(8, 1)), (4,), "random"),
        (
            nn.Sequential(nn.Conv2d(1, 2, 2), nn.BatchNorm2d(2), nn.Flatten(), nn.Linear(8, 1)),
            (1, 3, 3),
            "atch norm",
        ),
    ],
)
def test_a_module_that_cannot_be_batched_runs_alone(problem_of, caplog, module, shape, reason):
    game = check(module, module, problem_of(2, shape=shape), "roc_auc")
    assert "one ordering at a time" in caplog.text
    assert reason in caplog.text
    assert reason in game.notes[-1]


def test_a_module_that_differs_from_a_built_in_is_not_taken_for_one(problem_of):
    hooked = nn.Linear(4, 1)
    hooked.register_forward_hook(lambda _, inputs, output: output.tanh())
    doubled = nn.Linear(4, 1)
    doubled.forward = lambda rows: 2 * nn.functional.linear(rows, doubled.weight, doubled.bias)
    problem = problem_of(2)
    assert not as_network(doubled, problem.X, make_objective(problem, None))
    for module in (hooked, nn.Linear(4, 1, bias=False), mlp(5, 1, activation=nn.LeakyReLU)):
        assert network_of(check(module, module, problem_of(2), "roc_auc")) is None


@pytest.mark.parametrize(
    "model", [LogisticRegression(), MLPClassifier(6), mlp(5, 1, activation=nn.Tanh)]
)
def test_batch_sizes_depth_and_first_change_nothing(problem_of, monkeypatch, model):
    problem = problem_of(2)
    game = gradient_game(model, make_metric("roc_auc", problem), RATE, 0)
    orders = orders_of(problem, 7)

    def worths(depth, first):
        return game.worths(orders[:, :depth], first, np.random.default_rng(0))

    whole = worths(20, 0)
    for budget in (batched.CPU_BYTES, 2500, 100):  # one batch, several, one ordering at a time
        monkeypatch.setattr(batched, "CPU_BYTES", budget)
        for depth, first in [(20, 0), (20, 3), (20, 20), (2, 0), (0, 0)]:
            np.testing.assert_array_equal(worths(depth, first), whole[:, first : depth + 1])
        for name in ("OUTPUTS_AT_ONCE", "STATE_AT_ONCE", "PRODUCTS_AT_ONCE", "DENSE_AT_ONCE"):
            monkeypatch.setattr(compiled, name, 1)


def test_device_metrics_count_ties_as_scikit_learn_does():
    rng = np.random.default_rng(0)
    logits, y = rng.integers(-2, 3, size=(4, 60, 1)).astype(np.float32), rng.integers(2, size=60)
    outputs = torch.tensor(logits)
    assert roc_auc(y, "cpu")(outputs).tolist() == pytest.approx(
        [metrics.roc_auc_score(y, one[:, 0]) for one in logits]
    )
    assert accuracy(y, "cpu")(outputs).tolist() == pytest.approx(
        [metrics.accuracy_score(y, one[:, 0] > 0) for one in logits]
    )
