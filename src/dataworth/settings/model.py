"""The `model` section of params.yaml."""

from collections.abc import Iterable
from typing import Any

from pydantic import Field, JsonValue, field_validator

from dataworth.settings.base import Section


class ModelSettings(Section):
    name: str | None = Field(
        None,
        description="A preset (logistic, ridge, naive_bayes, knn, tree, forest, boosting, svm, "
        "mlp, xgboost, lightgbm, catboost), or the import path of an estimator or of a function "
        "that returns one. Unset: logistic for classes, ridge for numbers.",
    )
    params: dict[str, JsonValue] = Field(
        {}, description="The estimator's own parameters, or the function's."
    )
    uri: str | None = Field(
        None,
        description="A fitted model to audit instead of training one: an MLflow URI or folder. "
        "Needs valuation.methods to be [].",
    )

    @field_validator("params", mode="before")
    @classmethod
    def _classes_as_text(cls, params: Any) -> Any:
        """Settings travel as JSON, whose keys are text. `params_for` makes classes of them."""
        weights = params.get("class_weight") if isinstance(params, dict) else None
        if not isinstance(weights, dict):
            return params
        return params | {"class_weight": {str(label): weights[label] for label in weights}}

    def params_for(self, labels: Iterable[Any]) -> dict[str, Any]:
        weights = self.params.get("class_weight")
        if not isinstance(weights, dict):
            return self.params
        classes = {str(label): label for label in set(labels)}
        by_class = {classes.get(name, name): weight for name, weight in weights.items()}
        return {**self.params, "class_weight": by_class}

    def name_for(self, task: str) -> str:
        return self.name or ("ridge" if task == "regression" else "logistic")
