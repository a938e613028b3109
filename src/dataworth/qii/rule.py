"""How a model's output becomes a decision, and a decision a quantity of interest."""

from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from dataworth.base.errors import InputError
from dataworth.base.words import quoted
from dataworth.models.links import of_class

DIRECTIONS = ["low", "high"]


@dataclass(frozen=True)
class Rule:
    """`classes` is None for a model of a number. `favourable` indexes them, or DIRECTIONS.

    A *reading* is what is kept of one output: a decision's code, a row of probabilities, or a
    number. A threshold leaves two decisions: 1 is favourable and 0 is not. A *target* is the
    decision whose chance is asked for. For a number it is the amount to stay near, or NaN to ask
    for the number itself. If `scored` is set, the number is a classifier's raw score for the class
    at that place, with that label.
    """

    classes: np.ndarray | None
    favourable: int | None
    threshold: float | None
    probability: bool
    scored: tuple[int, Any] | None = None

    @property
    def numeric(self) -> bool:
        return self.classes is None and self.threshold is None

    @property
    def labels(self) -> list:
        return DIRECTIONS if self.classes is None else self.classes.tolist()

    @property
    def favourable_label(self) -> Any:
        if self.scored:
            return self.scored[1]
        return None if self.favourable is None else self.labels[self.favourable]

    @property
    def favourable_target(self) -> float:
        if self.numeric:
            return np.nan
        if self.favourable is None:
            raise InputError(
                f"Say which outcome is favourable: one of {quoted(self.labels)}. "
                "To explain an amount, have the model return floats."
            )
        return 1 if self.threshold is not None else self.favourable

    def read(self, estimator: Any, rows: Any) -> np.ndarray:
        if self.classes is not None and self.threshold is None and not self.probability:
            return _codes(np.ravel(estimator.predict(rows)), self.classes)
        scores = np.asarray(
            self.amounts(estimator, rows)
            if self.classes is None
            else estimator.predict_proba(rows),
            float,
        )
        if not np.isfinite(scores).all():
            raise InputError("The model returned NaN or infinity: it must score every row.")
        return self.from_scores(scores)

    def amounts(self, estimator: Any, rows: Any) -> np.ndarray:
        if self.scored is None:
            return np.ravel(estimator.predict(rows))
        sums = np.reshape(estimator.decision_function(rows), (len(rows), -1))
        return of_class(sums, self.scored[0])[:, 0]

    def from_scores(self, scores: np.ndarray) -> np.ndarray:
        """Readings from probabilities (n, classes), or from predicted numbers (n,)."""
        if self.threshold is None:
            if self.classes is None:
                return scores if self.favourable else -scores
            return scores if self.probability else first_largest(scores)
        if self.classes is None:
            return ((scores >= self.threshold) == self.favourable).astype(np.int64)
        chance = scores[:, self.favourable]
        if self.probability:
            return np.column_stack([1 - chance, chance])
        return (chance >= self.threshold).astype(np.int64)

    def in_doubt(self, scores: np.ndarray, error: float) -> np.ndarray:
        """Whose decision would change if their scores were off by `error`."""
        if self.numeric or self.probability or not error:
            return np.zeros(len(scores), bool)
        if self.threshold is None:
            return (scores >= scores.max(axis=1, keepdims=True) - 2 * error).sum(axis=1) > 1
        chances = scores if self.classes is None else scores[:, self.favourable]
        return np.abs(chances - self.threshold) <= error * max(1, abs(self.threshold))

    def boundary(self) -> tuple[float, int] | None:
        """Where one number makes the decision: its level, and the reading above that level.

        The number is the amount, or the probability of the second of two classes.
        """
        if self.numeric or self.probability or len(self.labels) != 2:
            return None
        if self.threshold is None:
            return 0.5, 1
        assert self.favourable is not None
        mirrored = self.classes is not None and not self.favourable
        return (1 - self.threshold if mirrored else self.threshold), self.favourable

    def worth(self, readings: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """The quantity of interest for each reading."""
        if self.numeric:
            return np.where(np.isnan(targets), readings, -np.abs(readings - targets))
        if self.probability:
            return readings[np.arange(len(readings)), targets.astype(np.intp)]
        return (readings == targets).astype(float)

    def mean_worth(self, readings: np.ndarray, targets: np.ndarray) -> np.ndarray:
        """For each target, the mean worth of all the readings."""
        if self.probability:
            return readings.mean(axis=0)[targets.astype(np.intp)]
        ordered = np.sort(readings)
        below, to = (np.searchsorted(ordered, targets, side) for side in ("left", "right"))
        if not self.numeric:
            return (to - below) / len(ordered)
        sums = np.append(0, np.cumsum(ordered))
        distances = targets * (2 * below - len(ordered)) + sums[-1] - 2 * sums[below]
        return np.where(np.isnan(targets), sums[-1], -distances) / len(ordered)

    def describe(self) -> str:
        if self.scored:
            return f"The outcome is the model's raw score for “{self.favourable_label}”."
        if self.numeric:
            return f"The outcome is the predicted number, and {self.favourable_label} is better."
        if self.classes is None:
            side = "at least" if self.favourable else "below"
            return f"The favourable outcome is a prediction {side} {self.threshold:,.10g}."
        if self.favourable is None:
            return "No outcome was named as favourable."
        text = f"The favourable outcome is “{self.favourable_label}”"
        if self.threshold is None:
            return f"{text}."
        return f"{text}, given when its probability is at least {self.threshold:g}."


def _codes(labels: np.ndarray, classes: np.ndarray) -> np.ndarray:
    """Each label's place among the classes, or −1."""
    codes = pd.Index(classes).get_indexer(labels)
    if len(codes) and codes.max() < 0 and labels.dtype != classes.dtype:
        # CatBoost, for one, predicts the class True as the text "True".
        return pd.Index(classes.astype(str)).get_indexer(labels.astype(str))
    return codes


def first_largest(scores: np.ndarray) -> np.ndarray:
    """NumPy's argmax is slow over many short rows."""
    top, passed = scores.max(axis=1), np.ones(len(scores), bool)
    first = np.zeros(len(scores), np.int64)
    for column in scores.T[:-1]:
        passed &= column < top
        first += passed
    return first


def make_rule(estimator: Any, favourable: Any, threshold: float | None, output: str) -> Rule:
    classes, probability = getattr(estimator, "classes_", None), output == "probability"
    if threshold is not None and not (isinstance(threshold, Real) and np.isfinite(threshold)):
        raise InputError(f"The threshold must be a finite number, not {threshold!r}.")
    if output == "score" and threshold is not None:
        raise InputError("A score is explained without a decision: leave out the threshold.")
    # A CatBoost regressor has an empty array of classes, and so has a Pipeline that ends in one.
    if classes is None or not len(classes):
        if probability and threshold is not None:
            raise InputError("A predicted number has no probability: use output='decision'.")
        return Rule(None, find_direction(favourable), threshold, probability=False)
    classes = np.asarray(classes)
    if (probability or threshold is not None) and not hasattr(estimator, "predict_proba"):
        raise InputError(
            "The model gives no probabilities, which output='probability' and a threshold need: "
            "explain its decision, or calibrate it first."
        )
    index = find_class(classes, favourable)
    check_threshold(classes, index, threshold)
    rule = Rule(classes, index, threshold, probability)
    if output != "score":
        return rule
    if not hasattr(estimator, "decision_function"):
        raise InputError("The model gives no raw scores: use output='probability' or 'decision'.")
    return Rule(None, 1, None, False, (int(rule.favourable_target), rule.favourable_label))


def check_threshold(classes: np.ndarray, favourable: int | None, threshold: float | None) -> None:
    if threshold is not None and not 0 < threshold < 1:
        raise InputError(f"The threshold is a probability between 0 and 1, not {threshold}.")
    if threshold is not None and favourable is None:
        raise InputError(f"A threshold needs the favourable outcome: one of {quoted(classes)}.")


def find_direction(favourable: Any) -> int:
    if favourable not in (None, *DIRECTIONS):
        raise InputError(
            f"The model predicts a number, so favourable is 'high' or 'low', not {favourable!r}."
        )
    return int(favourable != "low")


def find_class(classes: np.ndarray, favourable: Any) -> int | None:
    if favourable is None:
        return 1 if len(classes) == 2 else None
    # Settings files do not keep 1 and "1" apart.
    for index, label in enumerate(classes.tolist()):
        if label == favourable or str(label) == str(favourable):
            return index
    raise InputError(
        f"The favourable outcome {favourable!r} is not among the model's: {quoted(classes)}."
    )
