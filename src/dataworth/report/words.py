"""The names that readers see for methods, metrics and amounts."""

from decimal import Decimal

Z_95 = 1.96

METHODS = {
    "tmc": "TMC Shapley",
    "gradient": "Gradient Shapley",
    "exact": "Exact Shapley",
    "knn": "KNN Shapley",
    "beta": "Beta Shapley",
    "loo": "Leave-one-out",
}
METRICS = {
    "roc_auc": "AUC",
    "r2": "R²",
    "f1": "F1",
    "neg_brier_score": "negative Brier score",
}


def method_name(method: str) -> str:
    return METHODS.get(method, method)


def metric_name(metric: str) -> str:
    return METRICS.get(metric, metric.replace("neg_", "negative ").replace("_", " "))


def money(amount: str, currency: str | None = None) -> str:
    """An exact decimal amount, with its thousands marked."""
    return f"{Decimal(amount):,f} {currency or ''}".strip()
