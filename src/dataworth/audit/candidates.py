"""Models that might discriminate less: with columns held fixed, refitted, or under a constraint."""

from collections.abc import Collection
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit, logit
from sklearn.base import BaseEstimator

from dataworth.audit.decisions import decide_alike, favoured
from dataworth.audit.repair import repair, usual_value
from dataworth.audit.subject import Subject
from dataworth.base.errors import InputError
from dataworth.compute.engine import one_thread
from dataworth.models.blended import BlendedClassifier, BlendedRegressor, with_odds
from dataworth.models.repaired import RepairedModel
from dataworth.models.training import train_on
from dataworth.qii.building import build_system
from dataworth.qii.rule import Rule, find_class
from dataworth.qii.system import System
from dataworth.tables.table import Table

MOST_ROUNDS, HALVINGS, WIDEST_SHIFT = 20, 50, 25.0


class Contender(NamedTuple):
    """`system` makes the decisions that `model` does from `inputs`. `is_ours` if we fitted it."""

    name: str
    model: RepairedModel
    inputs: pd.DataFrame
    system: System
    is_ours: bool


@dataclass(frozen=True)
class Workshop:
    """Every candidate favours as many of the `rows` as the audited model does, if it can.

    A column is taken from a model by holding it at one value, also while the model is refitted.
    The result then takes the same table as the audited model.
    """

    subject: Subject
    train: Table
    features: pd.DataFrame
    unfitted: Any
    rows: slice
    embedded: Collection[str] = ()

    def held(self, columns: Collection[str]) -> Contender:
        inputs = self.subject.inputs
        holding = repair(self.subject.model, inputs[: len(self.train)], sorted(columns))
        name = "Hold the columns fixed"
        reference = self._blanked(holding.reference)
        return self._finished(name, reference, [holding.model], [1.0], inputs, False)

    def refitted(self, columns: Collection[str]) -> Contender:
        reference, train = self._without(columns)
        task = "regression" if self.subject.system.rule.classes is None else "classification"
        fitted = train_on(self.unfitted, train, task)
        name = "Refit without the columns"
        return self._finished(name, reference, [fitted], [1.0], self.features, True)

    def constrained(
        self, columns: Collection[str], groups: np.ndarray, bound: float, threshold: float
    ) -> Contender:
        """fairlearn's exponentiated gradient, whose models are averaged and not drawn by lot.

        Each of the training rows' `groups` is to have a rate within `bound` of everyone's.
        Mistakes are priced so that, unconstrained, a chance of `threshold` would be favoured.
        """
        from fairlearn.reductions import DemographicParity, ErrorRate, ExponentiatedGradient

        reference, train = self._without(columns)
        rule = self.subject.system.rule
        labels = np.array(rule.labels if rule.favourable else rule.labels[::-1], object)
        search = ExponentiatedGradient(
            _Reweighted(self.unfitted, train, labels),
            DemographicParity(difference_bound=bound),
            objective=ErrorRate(costs={"fp": threshold, "fn": 1 - threshold}),
            max_iter=MOST_ROUNDS,
        )
        numbers = np.arange(len(train))[:, None]
        search.fit(numbers, (train.labels == labels[1]).to_numpy(int), sensitive_features=groups)
        weights = search.weights_[search.weights_ > 1e-3]
        models = [getattr(search.predictors_[at], "fitted_", None) for at in weights.index]
        kept = [at for at, model in enumerate(models) if model is not None]
        if not kept:
            raise InputError("The constraint is met only by giving everyone the same decision.")
        name = f"Refit without them, under fairlearn's parity bound of {bound:g}"
        models, shares = [models[at] for at in kept], weights.iloc[kept].tolist()
        return self._finished(name, reference, models, shares, self.features, True)

    def _without(self, columns: Collection[str]) -> tuple[dict, Table]:
        train = self.train
        usual = {
            name: usual_value(train.features[name]) for name in train.features if name in columns
        }
        usual = self._blanked(usual)
        return usual, replace(train, features=RepairedModel(None, usual).hold(train.features))

    def _blanked(self, reference: dict) -> dict:
        """No text or image is usual, and an empty cell stands for their mean."""
        return {name: "" if name in self.embedded else held for name, held in reference.items()}

    def _finished(
        self,
        name: str,
        reference: dict,
        models: list,
        weights: list[float],
        inputs: pd.DataFrame,
        is_ours: bool,
    ) -> Contender:
        like, plain = self.subject.system, RepairedModel(models[0], reference)
        rule, wanted = like.rule, favoured(like)[self.rows].mean()
        blend: BlendedClassifier | BlendedRegressor
        if rule.classes is None and hasattr(models[0], "predict"):
            blend = BlendedRegressor(models, weights, 0.0)
        elif hasattr(models[0], "predict_proba") or hasattr(models[0], "decision_function"):
            rule = replace(
                rule, favourable=find_class(np.asarray(models[0].classes_), rule.favourable_label)
            )
            blend = BlendedClassifier(models, weights, rule.favourable or 0, 0.0)
        else:
            return Contender(name, plain, inputs, decide_alike(plain, inputs, like), is_ours)
        with one_thread():
            blend.shift = _shift(blend, plain.hold(inputs[self.rows]), rule, wanted)
        model = RepairedModel(blend, reference)
        if len(models) == 1 and (threshold := _own_threshold(models[0], rule, blend.shift)):
            # The same decisions from the bare model, whose inside can be audited.
            options = {"favourable": rule.favourable_label, "threshold": threshold}
            return Contender(
                name, model, inputs, build_system(plain, inputs, len(inputs), **options), is_ours
            )
        return Contender(name, model, inputs, decide_alike(model, inputs, like), is_ours)


def _shift(blend: Any, X: Any, rule: Rule, wanted: float) -> float:
    """The shift at which the share of `X` that is favoured is nearest to `wanted`."""
    if rule.classes is None:
        scores = blend.predict(X)
        assert rule.threshold is not None
        widest = (2 * np.abs(scores - rule.threshold).max() + 1) * (1 if rule.favourable else -1)
    else:
        scores, widest = blend.predict_proba(X), WIDEST_SHIFT

    def share(shift: float) -> float:
        moved = scores + shift if scores.ndim == 1 else with_odds(scores, blend.favoured, shift)
        return float(np.mean(rule.from_scores(moved) == rule.favourable_target))

    low, high = -widest, widest
    for _ in range(HALVINGS):
        middle = (low + high) / 2
        low, high = (middle, high) if share(middle) < wanted else (low, middle)
    # A step away from the edge, so that rounding decides for nobody.
    ends = low - 1e-7 * widest, high + 1e-7 * widest
    return float(min(ends, key=lambda shift: abs(share(shift) - wanted)))


def _own_threshold(model: Any, rule: Rule, shift: float) -> float | None:
    if rule.classes is None:
        return None if rule.threshold is None else rule.threshold - shift
    if not hasattr(model, "predict_proba") or (len(rule.classes) > 2 and not rule.threshold):
        return None
    threshold = float(expit(logit(rule.threshold or 0.5) - shift))
    return threshold if 1e-6 < threshold < 1 - 1e-6 else None


class _Reweighted(BaseEstimator):
    """What fairlearn fits: the user's model on all training rows, with labels coded 0 and 1."""

    def __init__(self, unfitted: Any, train: Table, labels: np.ndarray) -> None:
        self.unfitted = unfitted
        self.train = train
        self.labels = labels

    def __sklearn_clone__(self) -> "_Reweighted":
        return _Reweighted(self.unfitted, self.train, self.labels)

    def fit(self, X: Any, y: Any, sample_weight: Any) -> "_Reweighted":
        train = self.train
        labels = pd.Series(self.labels[np.asarray(y, int)], dtype=train.labels.dtype)
        weights = np.asarray(sample_weight) * (1 if train.weights is None else train.weights)
        relabelled = replace(train, labels=labels, weights=weights)
        self.fitted_ = train_on(self.unfitted, relabelled, "classification")
        with one_thread():
            predicted = np.ravel(self.fitted_.predict(train.features))
        self.codes_ = (predicted == self.labels[1]).astype(int)
        return self

    def predict(self, X: Any) -> np.ndarray:
        return self.codes_
