"""LightGBM's scikit-learn estimators."""

from copy import deepcopy
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import is_classifier
from sklearn.utils.class_weight import compute_sample_weight

from dataworth.models.known import AllowList, anything, check_settings
from dataworth.models.libraries.adapter import (
    Adapter,
    BoostedModel,
    Shortcut,
    as_matrix,
    category_types,
)
from dataworth.models.native import NativeEncoder

THREADS = ("n_jobs", "num_threads", "num_thread", "nthread", "nthreads")
SEEDS = ("random_state", "seed", "random_seed")
FOR_TWO_CLASSES = {
    **dict.fromkeys(("multiclass", "softmax", "multiclassova", "ova", "ovr"), "binary"),
    "multi_logloss": "binary_logloss",
    "multi_error": "binary_error",
}
# With any of these, a round that finds no split may be followed by one that does.
AT_RANDOM = (
    *("bagging_fraction", "bagging_freq", "feature_fraction", "feature_fraction_bynode"),
    *("colsample_bynode", "extra_trees", "data_sample_strategy", "boosting"),
)
SETTINGS: AllowList = {
    # These go to the booster as they are, or play no part in a fit without an `eval_set`.
    **dict.fromkeys(
        (
            *("boosting_type", "colsample_bytree", "learning_rate", "max_depth", "num_leaves"),
            *("min_child_samples", "min_child_weight", "min_split_gain", "reg_alpha", "reg_lambda"),
            *("subsample", "subsample_for_bin", "subsample_freq", "verbose", "verbosity", "seed"),
            *("min_data_in_leaf", "min_data_in_bin", "min_data_per_group", "min_gain_to_split"),
            *("min_sum_hessian_in_leaf", "lambda_l1", "lambda_l2", "max_bin", "max_delta_step"),
            *("cat_l2", "cat_smooth", "max_cat_threshold", "max_cat_to_onehot", "path_smooth"),
            *("is_unbalance", "scale_pos_weight", "boost_from_average", "monotone_constraints"),
            *("alpha", "tweedie_variance_power", "use_missing", "zero_as_missing", "num_class"),
            *("deterministic", "force_col_wise", "force_row_wise", "feature_pre_filter"),
            *("metric", "importance_type", "n_estimators", "class_weight", *THREADS, *AT_RANDOM),
        ),
        anything,
    ),
    "objective": lambda name: isinstance(name, str | None),
    "random_state": lambda seed: isinstance(seed, int | np.integer | None),
}


class LightGBM(Adapter):
    def settle(self, model: Any, seed: int) -> None:
        settings = model.get_params()
        changes = {name: 1 for name in THREADS if name in settings}
        changes["verbosity" if "verbosity" in settings else "verbose"] = -1
        if all(settings.get(name) is None for name in SEEDS):
            changes["random_state"] = seed % 2**31
        # Left to itself, it picks a layout by timing both.
        if not settings.get("force_col_wise"):
            changes["force_row_wise"] = True
        model.set_params(**changes)

    def narrow(self, model: Any, classes: np.ndarray, present: np.ndarray) -> None:
        super().narrow(model, classes, present)
        if present.sum() == 2:
            settings = model.get_params()
            model.set_params(objective=FOR_TWO_CLASSES.get(model.objective, model.objective))
            if isinstance(metrics := settings.get("metric"), str | list):
                names = np.ravel(metrics).tolist()
                model.set_params(metric=[FOR_TWO_CLASSES.get(name, name) for name in names])
            if "num_class" in settings:
                model.set_params(num_class=1)

    def fit_arguments(self, arguments: dict[str, Any]) -> dict[str, Any]:
        if not arguments.get("callbacks"):
            return arguments
        callbacks = deepcopy(arguments["callbacks"])
        for callback in callbacks:
            # What its early stopping and its log of scores print by.
            for name in ("verbose", "period"):
                if type(callback).__module__.startswith("lightgbm.") and hasattr(callback, name):
                    setattr(callback, name, 0)
        return arguments | {"callbacks": callbacks}

    def native_encoder(self, model: Any, X: pd.DataFrame) -> NativeEncoder:
        return NativeEncoder(unfit_in_names='[]{}":,\n')

    def shortcut(self, model: Any, X: Any, X_valid: Any, finite: bool) -> Shortcut | None:
        import lightgbm

        if type(model) not in (lightgbm.LGBMClassifier, lightgbm.LGBMRegressor):
            return None
        rows, valid = (as_matrix(table, X, _precision(table)) for table in (X, X_valid))
        if rows is None or valid is None:
            return None
        check_settings(model, SETTINGS)
        settings = {name: value for name, value in model.get_params().items() if value is not None}
        n_rounds, class_weight = settings.pop("n_estimators"), settings.pop("class_weight", None)
        del settings["importance_type"]
        # Ordered categories are numbers to it.
        categories = [at for at, kind in category_types(X).items() if not kind.ordered]
        settles = (
            (model.boosting_type, model.colsample_bytree, model.subsample_freq) == ("gbdt", 1, 0)
        ) and not settings.keys() & AT_RANDOM
        settings["metric"] = "None"
        trainer = _Trainer(
            settings, n_rounds, categories, class_weight, is_classifier(model), settles
        )
        return Shortcut(trainer, rows, valid)


def _precision(table: Any) -> Any:
    """Its thresholds lie between the numbers as they are stored."""
    kinds = table.dtypes if isinstance(table, pd.DataFrame) else [table.dtype]
    return np.float32 if all(kind == np.float32 for kind in kinds) else np.float64


@dataclass(frozen=True)
class _Trainer:
    """`settles` says that once a round finds no split, no later one will."""

    settings: dict[str, Any]
    n_rounds: int
    categories: list[int]
    class_weight: Any
    classifies: bool
    settles: bool

    def fit(self, X: np.ndarray, y: np.ndarray, weights: np.ndarray | None) -> BoostedModel:
        import lightgbm

        settings, classes = {"objective": "regression"} | self.settings, None
        if self.classifies:
            weights = self._weights(y, weights)
            classes, y = np.unique(y, return_inverse=True)
            objective = self.settings.get("objective", "multiclass")
            if len(classes) > 2:
                settings |= {"objective": objective, "num_class": len(classes)}
            else:
                settings |= {"objective": FOR_TWO_CLASSES.get(objective, objective), "num_class": 1}
        rows = lightgbm.Dataset(
            X, y, weight=weights, categorical_feature=self.categories or "auto", params=settings
        )
        booster = lightgbm.Booster(settings, rows)
        for _ in range(self.n_rounds):
            if booster.update() and self.settles:
                break
        return _Model(booster, classes)

    def _weights(self, y: np.ndarray, given: np.ndarray | None) -> np.ndarray | None:
        by_class = self.class_weight
        if by_class is None:
            return given
        if isinstance(by_class, dict):
            by_class = {label: by_class.get(label, 1) for label in np.unique(y)}
        return compute_sample_weight(by_class, y) * (1 if given is None else given)


class _Model(BoostedModel):
    def outputs(self, X: np.ndarray) -> np.ndarray:
        return self.booster_.predict(X, num_threads=1)

    def decision_function(self, X: np.ndarray) -> np.ndarray:
        return self.booster_.predict(X, raw_score=True, num_threads=1)
