"""The game of Gradient Shapley (Ghorbani and Zou, 2019, Algorithm 2).

Each ordering starts from fresh random parameters, takes one gradient step a row, and is scored
after every step.
"""

import math
from dataclasses import dataclass, replace
from importlib.util import find_spec
from typing import Any

import numpy as np
from scipy import sparse

from dataworth.base.errors import InputError
from dataworth.base.logs import logger
from dataworth.compute.devices import default_device
from dataworth.compute.engine import one_thread
from dataworth.games.gradient.compiled import CompiledLearner, can_compile, compiled_learner
from dataworth.games.gradient.learner import Objective, StepLearner, make_objective
from dataworth.games.gradient.network import check_model, counterpart
from dataworth.games.metrics.metric import Metric
from dataworth.games.problem import Problem
from dataworth.models.presets import is_torch_module
from dataworth.shapley.keys import draw_seeds, shuffled

RATES = 10.0 ** -np.arange(1, 5, 0.5)  # the paper's: 0.1 down to 10^-4.5
PASSES_PER_RATE = 8
# A few dozen orderings share a step's kernel launches, so a GPU cannot pay below about this.
GPU_STEP_SECONDS = 2e-5


@dataclass(frozen=True)
class GradientGame:
    learner: StepLearner
    n_players: int
    learning_rate: float
    floor: float
    notes: tuple[str, ...]

    carries_fit = True

    @property
    def releases_gil(self) -> bool:
        return isinstance(self.learner, CompiledLearner) and bool(
            self.learner.objective.metric.formula
        )

    def cost(self, depth: int) -> float:
        return self.learner.seconds(depth)

    def worths(self, orders: np.ndarray, first: int, rng: np.random.Generator) -> np.ndarray:
        rates = np.full(len(orders), self.learning_rate, np.float32)
        scores = _scores(self.learner, orders, first, draw_seeds(rng, len(orders)), rates)
        if not np.isfinite(scores).all():
            raise InputError(
                f"Gradient Shapley diverged at learning_rate={self.learning_rate:g}; give a "
                "smaller learning_rate, or scale the features."
            )
        return np.maximum(scores, self.floor)


def gradient_game(
    model: Any, metric: Metric, learning_rate: float | None, seed: int
) -> GradientGame:
    """The game for a torch module, or for the built-in counterpart of a scikit-learn estimator."""
    check_model(model)
    if metric.problem.weights is not None or metric.problem.fit_params:
        raise InputError(
            "Method 'gradient' takes steps of its own, without sample weights or fit_params: "
            "leave them out, or use method 'tmc'."
        )
    problem = _numeric(metric.problem)
    with one_thread():
        learner, notes = _make_learner(model, problem, make_objective(problem, metric))
        if learning_rate is None:
            learning_rate = search_rate(learner, metric.problem.identities, seed)
            notes.append(f"The learning rate chosen for one pass is {learning_rate:g}.")
            if learning_rate < RATES[-1] / 2:
                notes.append("Every usual learning rate was unstable: scale the features.")
                logger.warning(notes[-1])
    floor = metric.baseline if metric.floored else -math.inf
    return GradientGame(learner, len(problem.y), float(learning_rate), floor, tuple(notes))


def search_rate(learner: StepLearner, identities: np.ndarray, seed: int) -> float:
    """The rate whose scores after one pass have the best mean minus standard deviation."""
    n_rows, seeds = len(identities), draw_seeds(np.random.default_rng(seed), PASSES_PER_RATE)
    # Every rate meets the same orderings and parameters, so luck cannot favour one.
    orders = np.array([shuffled(identities, key) for key in seeds], np.int32)
    orders, seeds = np.tile(orders, (len(RATES), 1)), np.tile(seeds, len(RATES))
    merits, rates = np.empty(0), np.empty(0)
    for shrink in (1, 1e-4, 1e-8):  # unscaled features need rates below the paper's
        tried = np.repeat(RATES * shrink, PASSES_PER_RATE).astype(np.float32)
        scores = _scores(learner, orders, n_rows, seeds, tried).reshape(len(RATES), -1)
        rates = np.append(rates, RATES * shrink)
        with np.errstate(invalid="ignore"):
            merits = np.append(merits, scores.mean(axis=1) - scores.std(axis=1))
        # Just below a rate that diverged, one of the thousands of orderings to come may too.
        diverged = np.flatnonzero(~np.isfinite(merits))
        first_safe = diverged[-1] + 2 if len(diverged) else 0
        if first_safe < len(rates):
            return float(f"{rates[first_safe + merits[first_safe:].argmax()]:.3g}")
    raise InputError(
        f"Gradient Shapley diverged at every learning_rate from {rates[0]:g} to {rates[-1]:.3g}; "
        "scale the features, and check that the model's outputs are finite."
    )


def _scores(
    learner: StepLearner, orders: np.ndarray, first: int, seeds: np.ndarray, rates: np.ndarray
) -> np.ndarray:
    with np.errstate(over="ignore", invalid="ignore"):
        scores = learner.scores(orders, first, seeds, rates)
    if np.isnan(scores).any():
        raise InputError(
            "The metric cannot score a partly trained model; give one that can score any model."
        )
    return scores


def _numeric(problem: Problem) -> Problem:
    def checked(X: Any) -> Any:
        X = sparse.csr_array(X) if sparse.issparse(X) else np.asarray(X)
        try:
            X = X if X.dtype.kind in "iuf" else X.astype(np.float32)
        except (TypeError, ValueError) as error:
            raise InputError(
                "Method 'gradient' needs numeric features; name a preset such as 'logistic', "
                "which encodes the table."
            ) from error
        if not max(float(X.max()), -float(X.min())) < np.finfo(np.float32).max:
            raise InputError(
                "Method 'gradient' needs features without missing or infinite values; fill them "
                "in, or name a preset such as 'logistic', which does."
            )
        return X

    X, X_valid = checked(problem.X), checked(problem.X_valid)
    return Problem(X, problem.y, X_valid, problem.y_valid, problem.classes)


def _make_learner(
    model: Any, problem: Problem, objective: Objective
) -> tuple[StepLearner, list[str]]:
    notes = []
    if is_torch_module(model):
        from dataworth.games.gradient.modules import as_network

        network = as_network(model, problem.X, objective)
    elif problem.X.ndim != 2:
        raise InputError(
            f"{type(model).__name__} needs a table, not an array shaped {problem.X.shape}; "
            "flatten the rows, or give a torch.nn.Module."
        )
    else:
        network = counterpart(model, problem.X.shape[1], objective.n_outputs)
        notes.append(
            f"Gradient Shapley trains a network of layer sizes {network.sizes} by plain gradient "
            f"steps; the other settings of {type(model).__name__} do not apply."
        )
    compiled = None
    if network and can_compile(network):
        compiled = compiled_learner(network, problem, objective)
        is_light = compiled.seconds(100) / 101 - objective.metric.extra_seconds < GPU_STEP_SECONDS
        if is_light or default_device() == "cpu":
            return compiled, notes

    if find_spec("torch") is None:
        raise InputError(
            "Gradient Shapley needs torch for this network: run `pip install torch`, or use "
            "one hidden layer with activation 'relu'."
        )
    from dataworth.games.gradient.trial import torch_learner

    expects_gpu = default_device() == "cuda"
    learner, warnings = torch_learner(network or model, problem, objective, expects_gpu)
    for warning in warnings:
        logger.warning(warning)
    return replace(learner, kernel=compiled), notes + warnings
