"""Any model, made to look like a fitted scikit-learn estimator."""

import copy
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from scipy.special import expit, softmax
from sklearn.base import BaseEstimator, is_regressor
from sklearn.exceptions import NotFittedError
from sklearn.frozen import FrozenEstimator
from sklearn.model_selection import GridSearchCV, RandomizedSearchCV
from sklearn.pipeline import Pipeline

from dataworth.base.errors import InputError
from dataworth.models.adapters import library_of
from dataworth.models.outside.boosters import BOOSTED, Boosted
from dataworth.models.outside.declared import Declared
from dataworth.models.outside.files import from_pyfunc, read_model
from dataworth.models.outside.foreign import SEVERAL_TARGETS
from dataworth.models.outside.onnx_models import Onnx
from dataworth.models.presets import is_torch_module
from dataworth.models.recoding import RecodedClassifier

# Some rows, as a model is handed them.
Batch: TypeAlias = pd.DataFrame | np.ndarray


@dataclass(frozen=True)
class PredictionFunction:
    """A function that returns one label a row, or one number if `classes_` is None."""

    function: Callable[[Any], Any]
    classes_: np.ndarray | None

    def predict(self, rows: Batch) -> np.ndarray:
        return np.asarray(self.function(rows)).reshape(len(rows))


@dataclass(frozen=True)
class ProbabilityFunction:
    """A function that returns the probability of each class, or of class 1 alone."""

    function: Callable[[Any], Any]
    classes_: np.ndarray

    def predict_proba(self, rows: Batch) -> np.ndarray:
        chances = np.asarray(self.function(rows), float).reshape(len(rows), -1)
        return np.hstack([1 - chances, chances]) if chances.shape[1] == 1 else chances

    def predict(self, rows: Batch) -> np.ndarray:
        return self.predict_proba(rows).argmax(axis=1)


@dataclass(frozen=True)
class TorchProbabilities:
    """The probabilities of a module that returns logits."""

    module: Any

    @classmethod
    def of(cls, module: Any) -> "TorchProbabilities":
        # Dropout and batch statistics would make a row's output depend on chance and company.
        return cls(copy.deepcopy(module).eval())

    def __call__(self, rows: Batch) -> np.ndarray:
        logits = self.outputs(rows)
        return expit(logits) if logits.shape[1] == 1 else softmax(logits, axis=1)

    def outputs(self, rows: Batch) -> np.ndarray:
        import torch

        like = next(self.module.parameters(), torch.zeros(0))
        # Whole numbers are indices to an embedding, and features to anything else.
        embeddings = torch.nn.Embedding | torch.nn.EmbeddingBag
        embeds = any(isinstance(part, embeddings) for part in self.module.modules())
        dtype = torch.int64 if embeds and np.asarray(rows).dtype.kind in "iu" else like.dtype
        with torch.no_grad():
            batch = torch.tensor(np.asarray(rows, float), dtype=dtype, device=like.device)
            return self.module(batch).double().cpu().numpy().reshape(len(rows), -1)


def load_model(model: Any, columns: list[str] | None = None) -> Any:
    """The model, or the one at this path or MLflow URI, with an estimator's methods.

    `columns` names, in order, the columns of a model that does not name them.
    """
    model = adapted(read_model(model) if isinstance(model, str | Path) else model)
    return Declared(model, list(columns)) if columns else model


def unwrapped(step: Any) -> Any:
    """The estimator inside a wrapper that only passes calls on."""
    if type(step) in (GridSearchCV, RandomizedSearchCV) and hasattr(step, "best_estimator_"):
        return unwrapped(step.best_estimator_)
    if type(step) is Pipeline and len(step.steps) == 1:
        return unwrapped(step.steps[0][1])
    return unwrapped(step.estimator) if type(step) is FrozenEstimator else step


def adapted(model: Any) -> Any:
    """Another library's model as a `Foreign` one. Any other is returned as it is."""
    if isinstance(model, Declared):
        return Declared(adapted(model.model), model.names or [], model.types)
    inner, labels = unwrapped(model), None
    if type(inner) is RecodedClassifier and hasattr(inner, "classes_"):
        inner, labels = inner.estimator_, inner.classes_
    if (kind := BOOSTED.get(library_of(inner))) and hasattr(inner, "predict"):
        with refusing_a_misfit(inner):
            boosted = kind(inner)
        boosted.labels = labels
        return boosted
    if type(inner).__module__.partition(".")[0] in ("onnx", "onnxruntime"):
        with refusing_a_misfit(inner):
            return Onnx(inner)
    if hasattr(getattr(model, "metadata", None), "get_input_schema"):
        return adapted(from_pyfunc(model))
    return model


@contextmanager
def refusing_a_misfit(model: Any, rows: str = "the rows as they stand") -> Iterator[None]:
    """Each library has errors of its own, and a user's function can raise any."""
    try:
        yield
    except (InputError, MemoryError):
        raise
    except NotFittedError as error:
        raise InputError(f"The {type(model).__name__} is not fitted: call fit first.") from error
    except Exception as error:
        cause = str(error).strip().partition("\n")[0].rstrip(".:")
        raise InputError(
            f"The model fails on {rows} ({type(error).__name__}: {cause}): "
            "give rows like those it was fitted on."
        ) from error


def as_estimator(model: Any, rows: Batch, amounts: str) -> Any:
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
                "The model must be a fitted estimator, a Booster, a torch module, a function, a "
                f"path or an MLflow URI, not a {type(model).__name__}."
            )
        return _classify_function(model, rows, amounts)
    if isinstance(model, Onnx) and (classifier := model.as_classifier(rows)):
        return classifier
    regresses = isinstance(model, BaseEstimator) and is_regressor(model)
    if not (hasattr(model, "classes_") or regresses or isinstance(model, Boosted)):
        return _classify_function(model.predict, rows, amounts)
    first = rows[:2]
    predicted = np.asarray(model.predict(first))
    _check_one_a_row(predicted, first)
    if predicted.size != len(first):
        raise InputError(SEVERAL_TARGETS)
    return model


def _check_one_a_row(outputs: np.ndarray, rows: Batch) -> None:
    if outputs.ndim not in (1, 2) or len(outputs) != len(rows):
        raise InputError(
            f"The model returned shape {outputs.shape} for {len(rows):,} rows: "
            "it must return one prediction a row."
        )


def _classify_function(function: Callable[[Any], Any], rows: Batch, amounts: str) -> Any:
    """What a function returns for the population tells what kind of model it is."""
    outputs = np.asarray(function(rows))
    _check_one_a_row(outputs, rows)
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
