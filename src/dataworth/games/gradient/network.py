"""The built-in models: fully connected networks, described without importing torch."""

from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import numpy as np
from sklearn import linear_model
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import Pipeline

from dataworth.base.errors import InputError
from dataworth.compute.simd.compiling import kernel
from dataworth.models.presets import is_torch_module
from dataworth.shapley.keys import subkey

LINEAR = (
    linear_model.LogisticRegression,
    linear_model.LinearRegression,
    linear_model.Ridge,
    linear_model.RidgeClassifier,
    linear_model.SGDClassifier,
    linear_model.SGDRegressor,
)
MLP = (MLPClassifier, MLPRegressor)


@dataclass(frozen=True)
class Network:
    sizes: tuple[int, ...]  # inputs, each hidden layer, outputs
    activation: str = "relu"

    @property
    def shapes(self) -> list[tuple[int, int]]:
        """Each layer's parameters as (inputs + 1, outputs), with the biases last."""
        return [(n_in + 1, n_out) for n_in, n_out in pairwise(self.sizes)]

    def fresh_layers(self, seeds: np.ndarray) -> list[np.ndarray]:
        """For each layer, (seeds, inputs + 1, outputs), distributed as torch.nn.Linear starts."""
        layers, drawn = [], 0
        for n_rows, n_out in self.shapes:
            flat = _uniform(seeds, drawn, n_rows * n_out, (n_rows - 1) ** -0.5)
            layers.append(flat.reshape(len(seeds), n_rows, n_out))
            drawn += n_rows * n_out
        return layers


def check_model(model: Any) -> None:
    """Refuses a model that has no gradient to follow."""
    if isinstance(model, Pipeline):
        raise InputError(
            "Method 'gradient' cannot refit a Pipeline's transformers; fit them on the validation "
            "rows and wrap each in FrozenEstimator, or transform the rows first."
        )
    if not (isinstance(model, LINEAR + MLP) or is_torch_module(model)):
        raise InputError(
            f"Method 'gradient' cannot train {type(model).__name__} by gradient steps; use a "
            "linear model or an MLP (the presets 'logistic', 'ridge', 'mlp'), a torch.nn.Module, "
            "or method 'tmc', which takes any model."
        )


def counterpart(estimator: Any, n_inputs: int, n_outputs: int) -> Network:
    """The network of the same shape as a scikit-learn estimator."""
    if isinstance(estimator, LINEAR):
        return Network((n_inputs, n_outputs))
    hidden = [int(size) for size in np.atleast_1d(estimator.hidden_layer_sizes)]
    if min(hidden, default=1) < 1:
        raise InputError(f"hidden_layer_sizes must all be 1 or more, not {hidden}.")
    if estimator.activation not in ("relu", "tanh", "logistic", "identity"):
        raise InputError(
            f"Unknown activation {estimator.activation!r}; use relu, tanh, logistic or identity."
        )
    return Network((n_inputs, *hidden, n_outputs), estimator.activation)


@kernel
def _uniform(seeds: np.ndarray, skip: int, count: int, bound: float) -> np.ndarray:
    """A SplitMix64 stream a seed: making a NumPy generator costs more than a short ordering."""
    draws = np.empty((len(seeds), count), np.float32)
    for row, seed in enumerate(seeds):
        for index in range(count):
            bits = subkey(np.uint64(seed), skip + index + 1)
            draws[row, index] = (np.int64(bits >> np.uint64(40)) / 2**23 - 1) * bound
    return draws
