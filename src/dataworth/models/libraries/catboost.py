"""CatBoost's estimators. They have no shortcut: nearly all of a fit is inside the library."""

from typing import Any

import numpy as np
import pandas as pd

from dataworth.models.libraries.adapter import Adapter
from dataworth.models.native import NativeEncoder

# It refuses to be given more than one of the first four.
NOISE = ("verbose", "verbose_eval", "silent", "logging_level", "plot", "plot_file")
FILES = ("save_snapshot", "snapshot_file", "snapshot_interval", "train_dir")
# It holds labels as float32.
LARGEST_EXACT_LABEL = 2**24


class CatBoost(Adapter):
    def copy(self, model: Any) -> Any:
        """scikit-learn cannot clone one that has a list among its settings."""
        # With `classes_count`, it would predict classes that it has not met.
        settings, dropped = model.get_params(), (*NOISE, *FILES, "classes_count")
        return type(model)().set_params(
            **{name: value for name, value in settings.items() if name not in dropped}
        )

    def settle(self, model: Any, seed: int) -> None:
        model.set_params(thread_count=1, logging_level="Silent", allow_writing_files=False)
        if not {"random_seed", "random_state"} & set(model.get_params()):
            model.set_params(random_seed=seed)

    def wants_codes(self, model: Any, classes: np.ndarray) -> bool:
        return classes.dtype.kind in "iuf" and bool(np.abs(classes).max() > LARGEST_EXACT_LABEL)

    def narrow(self, model: Any, classes: np.ndarray, present: np.ndarray) -> None:
        settings = model.get_params()
        weights, names = settings.get("class_weights"), settings.get("class_names")
        absent = set(classes[~present].tolist())
        kept = [label not in absent for label in (classes.tolist() if names is None else names)]
        if isinstance(weights, dict):
            weights = {label: weights[label] for label in weights if label not in absent}
            model.set_params(class_weights=weights)
        elif np.shape(weights) == (len(kept),):
            model.set_params(class_weights=np.asarray(weights)[kept].tolist())
        if names is not None:
            model.set_params(class_names=[name for name in names if name not in absent])
        # Left to itself, it would take a loss for two classes, which such a metric cannot read.
        if (
            str(settings.get("eval_metric")).startswith("MultiClass")
            and "objective" not in settings
        ):
            model.set_params(loss_function=settings.get("loss_function", "MultiClass"))

    def fit_arguments(self, arguments: dict[str, Any]) -> dict[str, Any]:
        return {name: value for name, value in arguments.items() if name not in NOISE + FILES}

    def native_encoder(self, model: Any, X: pd.DataFrame) -> NativeEncoder:
        def columns(setting: str) -> tuple:
            given = model.get_params().get(setting, ())
            places = dict(enumerate(X.columns))
            return tuple(places.get(name, name) for name in np.asarray(given, object).tolist())

        untouched = columns("text_features") + columns("embedding_features")
        return NativeEncoder(any_level=True, as_levels=columns("cat_features"), untouched=untouched)

    def declare_categories(self, model: Any, positions: list[int]) -> None:
        # These include the user's own, and it refuses any other column of text.
        model.set_params(cat_features=positions)
