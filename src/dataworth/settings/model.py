"""The `model` section of params.yaml."""

from pydantic import Field, JsonValue

from dataworth.settings.base import Section


class ModelSettings(Section):
    name: str | None = Field(
        None,
        description="A preset (logistic, ridge, naive_bayes, knn, tree, forest, boosting, svm, "
        "mlp) or an estimator's import path. Unset: logistic for classes, ridge for numbers.",
    )
    params: dict[str, JsonValue] = Field({}, description="The estimator's own parameters.")
    uri: str | None = Field(
        None,
        description="A fitted model to audit instead of training one: an MLflow URI or folder. "
        "Needs valuation.methods to be [].",
    )

    def name_for(self, task: str) -> str:
        return self.name or ("ridge" if task == "regression" else "logistic")
