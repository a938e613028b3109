"""Decisions that a column records, and a stand-in for the model that made them."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.stats import norm
from sklearn.dummy import DummyClassifier
from sklearn.model_selection import StratifiedKFold

from dataworth.audit.groups import as_text
from dataworth.audit.population import Population
from dataworth.base.errors import InputError
from dataworth.base.words import quoted
from dataworth.compute.engine import one_thread
from dataworth.models.presets import make_model
from dataworth.settings.audit import AuditSettings

TRUTHS = {"true": "1", "yes": "1", "y": "1", "false": "0", "no": "0", "n": "0"}
MOST_DECISIONS, FEWEST_OF_EACH = 20, 5
# The chance that a stand-in takes an input that tells nothing of the decisions.
FALSE_INPUTS = 0.01


class Log(NamedTuple):
    """Each row's decision as it is written, and whether it is `known` and `favoured`."""

    column: str
    texts: pd.Series
    known: np.ndarray
    favoured: np.ndarray
    favourable: str


def spelling(value: Any) -> str:
    """The same for Yes, true, 1 and 1.0, since files and settings do not keep them apart."""
    text = as_text(value).strip().casefold()
    return TRUTHS.get(text, text.removesuffix(".0"))


def read_log(population: Population, settings: AuditSettings) -> Log | None:
    if (name := settings.decision) is None:
        return None
    texts = population.columns.get(name, population.labels).map(as_text, "ignore")
    written = {spelling(text): text for text in sorted(texts.dropna().unique())}
    if not 0 < len(written) <= MOST_DECISIONS:
        raise InputError(
            f"audit.decision names {name!r}, which has {len(written):,} different values: "
            "name a column of decisions, such as approved and denied."
        )
    wanted = spelling(settings.favourable)
    if wanted not in written and not written.keys() <= {"0", "1"}:
        raise InputError(
            f"Say which decision in {name!r} is favourable: set audit.favourable to one of "
            f"{quoted(written.values(), MOST_DECISIONS)}."
        )
    wanted = wanted if wanted in (*written, "0") else "1"
    favoured = texts.isin([text for text in texts.dropna().unique() if spelling(text) == wanted])
    return Log(
        name, texts, texts.notna().to_numpy(), favoured.to_numpy(), written.get(wanted, wanted)
    )


def fit_stand_in(features: pd.DataFrame, log: Log, seed: int) -> tuple[Any, list[str], float]:
    """Boosted trees that imitate the log, their inputs, and their agreement on held-out rows.

    They get only inputs that clearly help, since trees would use the others a little by chance,
    and that use would be laid at the real model's door.
    """
    X, y = features[log.known], log.favoured[log.known].astype(int)
    names = (
        _helpful_inputs(X, y, seed) if np.bincount(y, minlength=2).min() >= FEWEST_OF_EACH else []
    )
    if not names:
        usual = DummyClassifier(strategy="constant", constant=round(y.mean())).fit(X[:2], [0, 1])
        return usual, list(X), float(np.mean(y == usual.constant))
    X = X[names]
    agrees = [model.predict(X.iloc[rows]) == y[rows] for model, rows in _halves(X, y, seed)]
    return _fit(X, y, seed), names, float(np.concatenate(agrees).mean())


def _fit(X: pd.DataFrame, y: np.ndarray, seed: int) -> Any:
    with one_thread():
        return make_model("boosting", "classification", {"max_depth": 4}, X, seed).fit(X, y)


def _halves(X: pd.DataFrame, y: np.ndarray, seed: int) -> list[tuple[Any, np.ndarray]]:
    """A model of each half of the rows, with the other half."""
    halves = StratifiedKFold(2, shuffle=True, random_state=seed % 2**32).split(X, y)
    return [(_fit(X.iloc[own], y[own], seed), other) for own, other in halves]


def _helpful_inputs(X: pd.DataFrame, y: np.ndarray, seed: int) -> list[str]:
    """Those that raise the log loss of held-out rows when they are shuffled."""
    rng, rises = np.random.default_rng(seed), np.zeros(X.shape)
    for model, rows in _halves(X, y, seed):
        held, own = X.iloc[rows], (np.arange(len(rows)), y[rows])
        with one_thread():
            before = np.log(model.predict_proba(held)[own] + 1e-6)
            for at, name in enumerate(X):
                shuffled = held.copy()
                shuffled[name] = held[name].array[rng.permutation(len(rows))]
                rises[rows, at] = before - np.log(model.predict_proba(shuffled)[own] + 1e-6)
    noise = norm.isf(FALSE_INPUTS / X.shape[1]) * rises.std(axis=0) / np.sqrt(len(X))
    return list(X.columns[rises.mean(axis=0) > noise])
