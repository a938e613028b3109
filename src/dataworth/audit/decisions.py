"""The decisions that an audit is about."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from sklearn.metrics import r2_score

from dataworth.audit.population import Population
from dataworth.audit.records import Decision
from dataworth.base.errors import InputError
from dataworth.base.words import quoted
from dataworth.compute.engine import one_thread
from dataworth.models.columns import goes_by_position, input_names
from dataworth.qii.building import build_system
from dataworth.qii.system import System
from dataworth.settings.audit import AuditSettings


def model_inputs(model: Any, population: Population) -> pd.DataFrame:
    """The columns that the model takes. One trained elsewhere may take withheld ones too."""
    names = input_names(model, population.columns.columns)
    if goes_by_position(model):
        raise InputError(
            "The model does not name its columns, so they cannot be matched to the data's: "
            "list them in model.columns, in the order in which it takes them."
        )
    if missing := [name for name in names or () if name not in population.columns]:
        raise InputError(f"The model takes {quoted(missing)}, which the data lacks: add them.")
    return population.columns[names or population.features]


def decide(model: Any, inputs: pd.DataFrame, settings: AuditSettings) -> tuple[System, Decision]:
    """The model's decisions, and a record of how they were made and of what was assumed."""
    options: dict[str, Any] = {"favourable": settings.favourable, "threshold": settings.threshold}
    system = build_system(model, inputs, len(inputs), **options)
    rule, assumptions = system.rule, []
    if rule.numeric:
        options["threshold"] = _middle(system.readings * (1 if rule.favourable else -1))
        system = build_system(model, inputs, len(inputs), **options)
        assumptions.append("That is about the median prediction; audit.threshold sets another.")
    elif rule.classes is not None and rule.favourable is None:
        system = replace(system, rule=replace(rule, favourable=len(rule.classes) - 1))
    if settings.favourable is None:
        assumptions.append("Which outcome is favourable was assumed; audit.favourable names it.")
    return system, Decision(
        favourable=str(system.rule.favourable_label),
        threshold=system.rule.threshold,
        assumed=settings.favourable is None,
        rate=favoured(system).mean(),
        text=" ".join([system.rule.describe(), *assumptions]),
    )


def _middle(predicted: np.ndarray) -> float:
    """The median, moved inwards if so many share the least or the most that it divides nobody."""
    middle, distinct = np.median(predicted), np.unique(predicted)
    if len(distinct) > 1:
        middle = np.clip(middle, distinct[:2].mean(), distinct[-2:].mean())
    # Rounded, so that no row's prediction lies on the threshold by construction.
    return round(float(middle), 3 - int(np.floor(np.log10(predicted.std() or 1))))


def decide_alike(model: Any, inputs: pd.DataFrame, like: System) -> System:
    """Another model's decisions, by the same rule."""
    favourable, threshold = like.rule.favourable_label, like.rule.threshold
    return build_system(model, inputs, len(inputs), favourable=favourable, threshold=threshold)


def favoured(system: System) -> np.ndarray:
    return system.decisions == system.rule.favourable_target


def predictions(system: System) -> np.ndarray:
    with one_thread():
        return np.ravel(system.estimator.predict(system.inputs.take(slice(None)))).astype(float)


def chances(system: System, rows: slice | np.ndarray = slice(None)) -> np.ndarray | None:
    """The probability that the model gives to the favourable class, if it gives any."""
    if system.rule.classes is None or not hasattr(system.estimator, "predict_proba"):
        return None
    with one_thread():
        by_class = system.estimator.predict_proba(system.inputs.take(rows))
    return np.asarray(by_class, float)[:, system.rule.favourable]


def score(system: System, rows: slice, labels: pd.Series) -> float | None:
    """R² for a number, or the accuracy of the decisions as the audit makes them."""
    rule = system.rule
    if rule.classes is None:
        predicted = predictions(system)[rows]
        return float(r2_score(labels, predicted)) if labels.dtype.kind in "iuf" else None
    truth = pd.Index(rule.classes.astype(object)).get_indexer(labels.astype(object))
    if (truth < 0).all():
        return None
    if rule.threshold is not None:
        truth = truth == rule.favourable
    return float(np.mean(system.decisions[rows] == truth))
