"""The `model` section of params.yaml."""

from collections.abc import Iterable
from typing import Any, Self

from pydantic import Field, JsonValue, field_validator, model_validator

from dataworth.settings.base import Names, Section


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
        description="A fitted model to audit instead of training one: a saved model's file, or an "
        "MLflow URI or folder. Loading a pickle or an MLflow model can run its author's code. "
        "Needs valuation.methods to be [].",
    )
    columns: Names | None = Field(
        None,
        min_length=1,
        description="If the model at model.uri does not name its columns: the data's columns that "
        "it takes, in its order.",
    )

    @field_validator("params", mode="before")
    @classmethod
    def _classes_as_text(cls, params: Any) -> Any:
        """Settings travel as JSON, whose keys are text. `params_for` makes classes of them."""
        weights = params.get("class_weight") if isinstance(params, dict) else None
        if not isinstance(weights, dict):
            return params
        return params | {"class_weight": {str(label): weights[label] for label in weights}}

    @model_validator(mode="after")
    def _columns_are_an_outside_models(self) -> Self:
        if self.columns and not self.uri:
            raise ValueError("model.columns is for model.uri; to drop a column, use data.exclude")
        if self.columns and len(set(self.columns)) < len(self.columns):
            raise ValueError("model.columns names a column twice")
        return self

    def params_for(self, labels: Iterable[Any]) -> dict[str, Any]:
        weights = self.params.get("class_weight")
        if not isinstance(weights, dict):
            return self.params
        classes = {str(label): label for label in set(labels)}
        by_class = {classes.get(name, name): weight for name, weight in weights.items()}
        return {**self.params, "class_weight": by_class}

    def name_for(self, task: str) -> str:
        return self.name or ("ridge" if task == "regression" else "logistic")
