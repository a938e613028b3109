"""Fitted models of XGBoost, LightGBM and CatBoost: their estimators, and their own Boosters."""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any, ClassVar

import numpy as np
import pandas as pd
from scipy.special import expit, softmax
from sklearn.utils.metaestimators import available_if

from dataworth.base.errors import InputError
from dataworth.base.words import quoted
from dataworth.models.outside.foreign import (
    SEVERAL_TARGETS,
    Foreign,
    as_levels,
    as_numbers,
    as_texts,
    is_number,
    joined,
    plain_values,
)
from dataworth.models.trees.from_xgboost import fitted_levels


class Boosted(Foreign, ABC):
    """An estimator is asked for its own predictions. A Booster has only scores, and decides for the
    likeliest class, numbered from 0. `classes` is None for a model of an amount."""

    library: ClassVar[str]
    one_thread: ClassVar[dict[str, int]] = {}
    n_features_in_: int
    is_estimator: bool
    classes: np.ndarray | None
    # The labels that the model's own classes stand for, if it was fitted on codes.
    labels: np.ndarray | None = None

    @abstractmethod
    def _scores(self, rows: Any) -> np.ndarray:
        """A Booster's amounts, or its probabilities: of the second class alone if there are two."""

    @abstractmethod
    def _sums(self, rows: Any) -> np.ndarray: ...

    @property
    def classes_(self) -> np.ndarray:
        if self.classes is None:
            raise AttributeError("classes_")
        return self.classes if self.labels is None else self.labels

    @property
    def _options(self) -> dict[str, int]:
        """A user's subclass may not take the library's options."""
        return self.one_thread if type(self.model).__module__.startswith(self.library) else {}

    def predict(self, rows: Any) -> np.ndarray:
        if self.is_estimator:
            predicted = self.model.predict(self.taken(rows), **self._options)
            return predicted if self.labels is None else self.labels[predicted.astype(np.intp)]
        if self.classes is None:
            return self._scores(self.taken(rows))
        return self.classes[self.predict_proba(rows).argmax(axis=1)]

    @available_if(lambda self: self.classes is not None)
    def predict_proba(self, rows: Any) -> np.ndarray:
        if self.is_estimator:
            return self.model.predict_proba(self.taken(rows), **self._options)
        chances = self._scores(self.taken(rows))
        return np.column_stack([1 - chances, chances]) if chances.ndim == 1 else chances

    @available_if(lambda self: self.classes is not None)
    def decision_function(self, rows: Any) -> np.ndarray:
        return self._sums(self.taken(rows))


class FittedXGBoost(Boosted):
    library = "xgboost"

    def __init__(self, model: Any) -> None:
        self.is_estimator = hasattr(model, "get_booster")
        booster = model.get_booster() if self.is_estimator else model
        super().__init__(model, booster.feature_names)
        self.n_features_in_, self.levels = booster.num_features(), fitted_levels(booster)
        self.types = booster.feature_types or ["float"] * self.n_features_in_
        learner = json.loads(booster.save_config())["learner"]
        self.objective = learner["objective"]["name"]
        if int(learner["learner_model_param"]["num_target"]) > 1:
            raise InputError(SEVERAL_TARGETS)
        n_classes = max(int(learner["learner_model_param"]["num_class"]), 2)
        if self.is_estimator:
            self.classes = getattr(model, "classes_", None)
        else:
            classifies = self.objective.startswith(("binary:", "multi:", "reg:logistic"))
            self.classes = np.arange(n_classes) if classifies else None

    def typed(self, frame: pd.DataFrame) -> pd.DataFrame:
        columns = [self._column(at, column) for at, (_, column) in enumerate(frame.items())]
        return joined(columns, self.names or frame.columns)

    def _column(self, at: int, column: pd.Series) -> pd.Series:
        if at in self.levels:
            typed = as_levels(column, self.levels[at])
            if (unseen := typed.isna() & column.notna()).any():
                raise InputError(
                    f"XGBoost cannot decide on {quoted(column[unseen].unique(), 5)} in "
                    f"{column.name!r}, which it never saw: leave those cells empty."
                )
            return typed
        if self.types[at] == "c" and isinstance(column.dtype, pd.CategoricalDtype):
            return column
        if self.types[at] == "c" and not is_number(column):
            raise InputError(
                f"The model does not record the categories of {column.name!r}: give that column "
                "the categorical type that it had in training, or train with XGBoost 3.1 or later."
            )
        return as_numbers(column)

    def _scores(self, rows: Any) -> np.ndarray:
        if self.objective == "multi:softmax":
            return softmax(self._sums(rows), axis=1)
        if self.objective == "binary:logitraw":
            return expit(self._sums(rows))
        return self.model.predict(self._matrix(rows), validate_features=False)

    def _sums(self, rows: Any) -> np.ndarray:
        rows = rows if self.is_estimator else self._matrix(rows)
        return self.model.predict(rows, output_margin=True, validate_features=False)

    def _matrix(self, rows: Any) -> Any:
        import xgboost

        return xgboost.DMatrix(rows, enable_categorical=True, nthread=1)


class FittedLightGBM(Boosted):
    library = "lightgbm"
    one_thread: ClassVar = {"num_threads": 1}

    def __init__(self, model: Any) -> None:
        self.is_estimator = hasattr(model, "get_params")
        booster = model.booster_ if self.is_estimator else model
        names = booster.feature_name()
        made_up = names == [f"Column_{at}" for at in range(len(names))]
        super().__init__(model, None if made_up else names)
        self.n_features_in_, self.levels = len(names), booster.pandas_categorical or []
        fitted = booster.dump_model(num_iteration=1)
        self.categorical = [
            bool(fitted["feature_infos"].get(name, {}).get("values")) for name in names
        ]
        if self.is_estimator:
            self.classes = getattr(model, "classes_", None)
        else:
            objective = fitted.get("objective", "custom").split()[0]
            classifies = objective in ("binary", "cross_entropy", "multiclass", "multiclassova")
            self.classes = np.arange(max(fitted["num_class"], 2)) if classifies else None

    def typed(self, frame: pd.DataFrame) -> pd.DataFrame:
        columns = [column for _, column in frame.items()]
        levels = dict(zip(self._had_levels(columns), self.levels, strict=True))
        typed = [
            as_levels(column, levels[at]) if at in levels else as_numbers(column)
            for at, column in enumerate(columns)
        ]
        return joined(typed, frame.columns)

    def _had_levels(self, columns: list[pd.Series]) -> list[int]:
        """LightGBM keeps the levels of each categorical column in order, but not whose they are."""
        if not self.levels:
            return []
        texts = {at for at, column in enumerate(columns) if not is_number(plain_values(column))}
        typed = {at for at, column in enumerate(columns) if column.dtype == "category"}
        for numbers in self._candidates(columns, typed):
            places = sorted(texts | numbers)
            if len(places) == len(self.levels) and all(
                at in typed or as_levels(columns[at], levels).notna().any()
                for at, levels in zip(places, self.levels, strict=True)
            ):
                return places
        raise InputError(
            f"The model was trained on {len(self.levels)} categorical columns, with levels such as "
            f"{quoted([each[0] for each in self.levels if each], 5)}, and the table's do not match "
            "them: give those columns, and only those, the type 'category'."
        )

    def _candidates(self, columns: list[pd.Series], typed: set[int]) -> Iterator[set[int]]:
        """Which columns of numbers may have had levels. An ordered one is not declared to."""
        declared = set(np.flatnonzero(self.categorical).tolist())
        yield from (typed, declared, typed | declared, set())
        yield declared | {
            at
            for at, column in enumerate(columns)
            if any(column.dropna().isin(levels).all() for levels in self.levels)
        }

    def _scores(self, rows: Any) -> np.ndarray:
        return self.model.predict(rows, **self._options)

    def _sums(self, rows: Any) -> np.ndarray:
        return self.model.predict(rows, raw_score=True, **self._options)


class FittedCatBoost(Boosted):
    library = "catboost"
    one_thread: ClassVar = {"thread_count": 1}

    def __init__(self, model: Any) -> None:
        if not model.is_fitted():
            raise InputError(f"The {type(model).__name__} is not fitted: call fit first.")
        self.fitted_names = list(model.feature_names_)
        self.n_features_in_ = len(self.fitted_names)
        made_up = self.fitted_names == list(map(str, range(self.n_features_in_)))
        super().__init__(model, None if made_up else self.fitted_names)
        self.is_estimator = type(model).__name__ != "CatBoost"
        self.loss = model.get_all_params().get("loss_function", "").partition(":")[0]
        self.classes = np.asarray(model.classes_) if len(model.classes_) else None
        if self.classes is None and self.loss == "CrossEntropy":
            self.classes = np.arange(2)
        self.categorical = model.get_cat_feature_indices()
        self.untouched = model.get_text_feature_indices() + model.get_embedding_feature_indices()

    def typed(self, frame: pd.DataFrame) -> pd.DataFrame:
        columns = [self._column(at, column) for at, (_, column) in enumerate(frame.items())]
        return joined(columns, self.fitted_names)

    def _column(self, at: int, column: pd.Series) -> pd.Series:
        if at not in self.categorical:
            return column if at in self.untouched else as_numbers(column)
        if column.isna().any():
            raise InputError(
                f"CatBoost takes no missing category, and {column.name!r} has some: "
                "fill them with the text that stood for them in training."
            )
        typed = column.astype("category")
        return (
            typed if typed.cat.categories.dtype.kind != "f" else as_texts(column).astype("category")
        )

    def _scores(self, rows: Any) -> np.ndarray:
        kind = "Exponent" if self.loss in ("Poisson", "Tweedie") else "RawFormulaVal"
        kind = kind if self.classes is None else "Probability"
        return self.model.predict(rows, prediction_type=kind, **self._options)

    def _sums(self, rows: Any) -> np.ndarray:
        return self.model.predict(rows, prediction_type="RawFormulaVal", **self._options)


BOOSTED: dict[str, Any] = {
    kind.library: kind for kind in (FittedXGBoost, FittedLightGBM, FittedCatBoost)
}
