"""Any model, made to look like a fitted scikit-learn estimator."""

import copy
import os
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from scipy.special import expit, softmax
from sklearn.base import BaseEstimator, is_regressor
from sklearn.exceptions import NotFittedError

from dataworth.base.errors import InputError
from dataworth.base.words import quoted
from dataworth.models.presets import is_torch_module

Rows: TypeAlias = pd.DataFrame | np.ndarray


@dataclass(frozen=True)
class PredictionFunction:
    """A function that returns one label a row, or one number if `classes_` is None."""

    function: Callable[[Any], Any]
    classes_: np.ndarray | None

    def predict(self, rows: Rows) -> np.ndarray:
        return np.asarray(self.function(rows)).reshape(len(rows))


@dataclass(frozen=True)
class ProbabilityFunction:
    """A function that returns the probability of each class, or of class 1 alone."""

    function: Callable[[Any], Any]
    classes_: np.ndarray

    def predict_proba(self, rows: Rows) -> np.ndarray:
        chances = np.asarray(self.function(rows), float).reshape(len(rows), -1)
        return np.hstack([1 - chances, chances]) if chances.shape[1] == 1 else chances

    def predict(self, rows: Rows) -> np.ndarray:
        return self.predict_proba(rows).argmax(axis=1)


@dataclass(frozen=True)
class TorchProbabilities:
    """The probabilities of a module that returns logits."""

    module: Any

    @classmethod
    def of(cls, module: Any) -> "TorchProbabilities":
        # Dropout and batch statistics would make a row's output depend on chance and company.
        return cls(copy.deepcopy(module).eval())

    def __call__(self, rows: Rows) -> np.ndarray:
        logits = self.outputs(rows)
        return expit(logits) if logits.shape[1] == 1 else softmax(logits, axis=1)

    def outputs(self, rows: Rows) -> np.ndarray:
        import torch

        like = next(self.module.parameters(), torch.zeros(0))
        # Whole numbers are indices to an embedding, and features to anything else.
        embeddings = torch.nn.Embedding | torch.nn.EmbeddingBag
        embeds = any(isinstance(part, embeddings) for part in self.module.modules())
        dtype = torch.int64 if embeds and np.asarray(rows).dtype.kind in "iu" else like.dtype
        with torch.no_grad():
            batch = torch.tensor(np.asarray(rows, float), dtype=dtype, device=like.device)
            return self.module(batch).double().cpu().numpy().reshape(len(rows), -1)


def load_model(model: Any) -> Any:
    """The model itself, or the one that MLflow holds at this URI or folder."""
    if not isinstance(model, str | Path):
        return model
    os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")
    import mlflow

    try:
        # Loaded as itself, a scikit-learn model keeps its probabilities and its fast paths.
        flavours = mlflow.models.Model.load(str(model)).flavors
        return (mlflow.sklearn if "sklearn" in flavours else mlflow.pyfunc).load_model(str(model))
    except (mlflow.MlflowException, OSError) as error:
        cause = str(error).splitlines()[0]
        raise InputError(f"No MLflow model is at {model} ({cause}): correct the URI.") from error


def input_names(model: Any) -> list[str] | None:
    """The columns that the model was fitted on, or that its MLflow signature names."""
    if hasattr(getattr(model, "metadata", None), "get_input_schema"):
        schema = model.metadata.get_input_schema()
        return schema.input_names() if schema and schema.has_input_names() else None
    names = getattr(model, "feature_names_in_", None)
    return None if names is None else list(names)


def check_columns(expected: list, given: list, what: str, owner: str) -> None:
    missing = [name for name in expected if name not in given]
    extra = [name for name in given if name not in expected]
    found = {"lacks": missing, "also has": extra}
    faults = [f"{fault} {quoted(names)}" for fault, names in found.items() if names]
    if faults:
        raise InputError(f"{what} must have the columns of {owner}, but it {' and '.join(faults)}.")


def as_estimator(model: Any, rows: Rows, amounts: str) -> Any:
    """A function's outputs of the NumPy kinds in `amounts` are neither labels nor probabilities."""
    if isinstance(model, type):
        raise InputError(f"{model.__name__} is a class: give a fitted instance of it.")
    if is_torch_module(model):
        model = TorchProbabilities.of(model)
    if isinstance(model, TorchProbabilities) and "f" in amounts:
        model = model.outputs
    if not hasattr(model, "predict"):
        if not callable(model):
            raise InputError(
                "The model must be a fitted estimator, a torch module, a function or an MLflow "
                f"URI, not a {type(model).__name__}."
            )
        return _classify_function(model, rows, amounts)
    expected = getattr(model, "n_features_in_", rows.shape[1])
    if expected != rows.shape[1]:
        raise InputError(f"The model takes {expected} columns, but X has {rows.shape[1]}.")
    try:
        first = np.asarray(model.predict(rows[:1]))
    except NotFittedError as error:
        raise InputError(f"The {type(model).__name__} is not fitted: call fit first.") from error
    if first.size != 1:
        raise InputError("The model predicts several targets: pass a function that returns one.")
    if hasattr(model, "classes_") or (isinstance(model, BaseEstimator) and is_regressor(model)):
        return model
    return _classify_function(model.predict, rows, amounts)


def _classify_function(function: Callable[[Any], Any], rows: Rows, amounts: str) -> Any:
    """What a function returns for the population tells what kind of model it is."""
    outputs = np.asarray(function(rows))
    if outputs.ndim not in (1, 2) or len(outputs) != len(rows):
        raise InputError(
            f"The model returned shape {outputs.shape} for {len(rows):,} rows: "
            "it must return one prediction a row."
        )
    if outputs.dtype == object:
        if n_missing := pd.isna(outputs).sum():
            raise InputError(
                f"The model returned None or NaN {n_missing:,} times: it must decide every row."
            )
        # Left as objects, numbers would be taken for labels.
        outputs = pd.DataFrame(outputs).infer_objects().to_numpy()
    width = outputs.size // len(rows)
    chances = outputs.dtype.kind == "f" and bool(((outputs >= 0) & (outputs <= 1)).all())
    if width > 1 and not (chances and np.allclose(outputs.sum(axis=1), 1, atol=1e-3)):
        raise InputError("A model that returns several columns must return class probabilities.")
    if width == 1 and outputs.dtype.kind in amounts:
        return PredictionFunction(function, None)
    if chances:
        return ProbabilityFunction(function, np.arange(max(width, 2)))
    labels = np.unique(outputs)
    if outputs.dtype.kind in "biu" and np.isin(labels, (0, 1)).all():
        return PredictionFunction(function, np.array([0, 1], outputs.dtype))
    return PredictionFunction(function, None if outputs.dtype.kind == "f" else labels)
