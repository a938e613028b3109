"""Models that were logged in MLflow. Imported only when one is asked for."""

from dataclasses import dataclass
from typing import Any

import pandas as pd

from dataworth.errors import InputError


@dataclass(frozen=True)
class LoggedFunction:
    """A model of any flavour, with the columns that its signature names."""

    model: Any
    feature_names_in_: list[str] | None

    def predict(self, rows: pd.DataFrame) -> Any:
        return self.model.predict(rows)


def load_logged_model(uri: str) -> Any:
    """A scikit-learn model is loaded as itself, which keeps its probabilities and fast paths."""
    import mlflow

    try:
        flavours = mlflow.models.Model.load(uri).flavors
    except (mlflow.MlflowException, OSError) as error:
        raise InputError(f"No MLflow model can be loaded from {uri!r}: {error}") from error
    if "sklearn" in flavours:
        return mlflow.sklearn.load_model(uri)
    model = mlflow.pyfunc.load_model(uri)
    schema = model.metadata.get_input_schema()
    return LoggedFunction(
        model, schema.input_names() if schema and schema.has_input_names() else None
    )
