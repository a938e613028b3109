"""XGBoost's scikit-learn estimators."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import is_classifier

from dataworth.models.known import AllowList, anything, check_settings, unset
from dataworth.models.libraries.adapter import (
    Adapter,
    BoostedModel,
    Shortcut,
    are_codes,
    as_matrix,
    category_types,
)
from dataworth.models.native import NativeEncoder

FOR_TWO_CLASSES = {
    "multi:softprob": "binary:logistic",
    "multi:softmax": "binary:logistic",
    "mlogloss": "logloss",
    "merror": "error",
}
SETTINGS: AllowList = {
    # These go to the booster as they are, or play no part in a fit without an `eval_set`.
    **dict.fromkeys(
        (
            *("base_score", "colsample_bylevel", "colsample_bynode", "colsample_bytree", "gamma"),
            *("grow_policy", "learning_rate", "max_bin", "max_cat_threshold", "max_cat_to_onehot"),
            *("max_delta_step", "max_depth", "max_leaves", "min_child_weight", "multi_strategy"),
            *("num_parallel_tree", "reg_alpha", "reg_lambda", "sampling_method", "subsample"),
            *("scale_pos_weight", "tree_method", "validate_parameters", "verbosity", "n_jobs"),
            *("eta", "alpha", "lambda", "seed", "nthread", "num_class", "use_label_encoder"),
            *("huber_slope", "quantile_alpha", "tweedie_variance_power", "missing"),
            *("enable_categorical", "eval_metric", "importance_type", "n_estimators"),
        ),
        anything,
    ),
    **dict.fromkeys(("callbacks", "early_stopping_rounds", "feature_types"), unset),
    **dict.fromkeys(("feature_weights", "interaction_constraints"), unset),
    "booster": lambda name: name in (None, "gbtree"),
    "device": lambda name: name in (None, "cpu"),
    "monotone_constraints": lambda signs: not isinstance(signs, dict),
    "objective": lambda name: isinstance(name, str) and name != "multi:softmax",
    "random_state": lambda seed: isinstance(seed, int | np.integer | None),
}


class XGBoost(Adapter):
    def settle(self, model: Any, seed: int) -> None:
        settings = model.get_params()
        model.set_params(n_jobs=1, verbosity=0)
        if "nthread" in settings:
            model.set_params(nthread=1)
        if settings.get("random_state") is None and "seed" not in settings:
            model.set_params(random_state=seed)

    def wants_codes(self, model: Any, classes: np.ndarray) -> bool:
        return not are_codes(classes)

    def narrow(self, model: Any, classes: np.ndarray, present: np.ndarray) -> None:
        if present.sum() == 2:
            model.objective = FOR_TWO_CLASSES.get(model.objective, model.objective)
            metrics = model.eval_metric
            if isinstance(metrics, str | list | tuple):
                model.eval_metric = [
                    FOR_TWO_CLASSES.get(one, one) for one in np.ravel(metrics).tolist()
                ]
            (getattr(model, "kwargs", None) or {}).pop("num_class", None)

    def fit_arguments(self, arguments: dict[str, Any]) -> dict[str, Any]:
        return arguments | {"verbose": False} if "eval_set" in arguments else arguments

    def native_encoder(self, model: Any, X: pd.DataFrame) -> NativeEncoder:
        return NativeEncoder(unfit_in_names="[]<")

    def declare_categories(self, model: Any, positions: list[int]) -> None:
        model.set_params(enable_categorical=True)

    def shortcut(self, model: Any, X: Any, X_valid: Any, finite: bool) -> Shortcut | None:
        import xgboost

        if type(model) not in (xgboost.XGBClassifier, xgboost.XGBRegressor):
            return None
        rows, valid = as_matrix(X, X, np.float32), as_matrix(X_valid, X, np.float32)
        if rows is None or valid is None:
            return None
        check_settings(model, SETTINGS)
        categories = category_types(X)
        types = ["c" if at in categories else "q" for at in range(rows.shape[1])]
        trainer = _Trainer(
            {name: value for name, value in model.get_xgb_params().items() if value is not None},
            model.get_num_boosting_rounds(),
            types if categories else None,
            model.missing,
            is_classifier(model),
        )
        return Shortcut(trainer, rows, valid)


@dataclass(frozen=True)
class _Trainer:
    settings: dict[str, Any]
    n_rounds: int
    types: list[str] | None
    missing: float
    classifies: bool

    def fit(self, X: np.ndarray, y: np.ndarray, weights: np.ndarray | None) -> BoostedModel:
        import xgboost

        settings, classes = dict(self.settings), None
        settings.pop("eval_metric", None)
        if self.classifies:
            classes, y = np.unique(y, return_inverse=True)
            if len(classes) > 2:
                settings |= {"objective": "multi:softprob", "num_class": len(classes)}
            else:
                settings.pop("num_class", None)
                objective = settings["objective"]
                settings["objective"] = FOR_TWO_CLASSES.get(objective, objective)
        rows = xgboost.DMatrix(
            X,
            y,
            weight=weights,
            missing=self.missing,
            feature_types=self.types,
            enable_categorical=self.types is not None,
            nthread=1,
        )
        booster = xgboost.Booster(settings, [rows])
        for round_ in range(self.n_rounds):
            booster.update(rows, round_)
        return _Model(booster, classes, self.missing)


class _Model(BoostedModel):
    def __init__(self, booster_: Any, classes_: np.ndarray | None, missing: float) -> None:
        super().__init__(booster_, classes_)
        self.missing = missing

    def outputs(self, X: np.ndarray) -> np.ndarray:
        return self.booster_.inplace_predict(X, missing=self.missing, validate_features=False)
