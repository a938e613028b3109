"""Which training labels are likely to be wrong."""

from typing import Any

import numpy as np
import pandas as pd
from pandas.api.types import is_numeric_dtype
from scipy.special import expit

from dataworth.base.errors import InputError
from dataworth.cleaning.inputs import as_frame, labels_of
from dataworth.cleaning.judges import blind_predictions
from dataworth.cleaning.noise import judge_classes, judge_numbers, typical_size
from dataworth.compute.engine import Arrays, one_thread
from dataworth.tables.alignment import label_rows
from dataworth.tables.encoder import TableEncoder
from dataworth.tables.task import check_task, infer_task

FEWEST_ROWS = 20
SMALLEST_PROVIDER = 0.02
# Blocks keep time linear and memory flat. More rows than this teach the judges little.
ROWS_A_BLOCK = 20_000


def find_suspects(
    X: Any,
    y: Any,
    X_valid: Any = None,
    y_valid: Any = None,
    *,
    providers: Any = None,
    task: str | None = None,
    seed: int = 0,
) -> pd.DataFrame:
    """Rank the rows of X by the chance that their label is wrong, the most suspicious first.

    Validation rows sharpen the ranking, and may be noisy themselves. With `providers`, one name a
    row, each provider of 2% or more of the class labels gets an error rate of its own. Over 20
    distinct numbers are taken as amounts, unless `task` is "classification".

    Returns:
        A frame indexed like X, with `label`, `suggested_label`, `chance_wrong`, `flagged` (more
        likely wrong than right) and the evidence. For classes, that is `label_probability` and
        `suggested_probability`, from the row's inputs alone. For numbers, it is `typical_errors`:
        how many usual errors of prediction the label lies from the suggestion.
    """
    check_task(task)
    table = as_frame(X)
    if not table.index.is_unique:
        raise InputError("X's index repeats, so it cannot name the suspects: use reset_index().")
    known, labels = _stacked(table, y, X_valid, y_valid)
    n_rows = len(table)
    part = (np.arange(len(known)) >= n_rows).astype(int)
    source = np.pad(_sources(providers, X), (0, len(known) - n_rows))
    judge = _numbers if (task or infer_task(labels)) == "regression" else _classes

    order = np.random.default_rng(seed).permutation(len(known))
    verdicts = []
    with one_thread():
        encoder = TableEncoder().fit(known.iloc[order[:ROWS_A_BLOCK]])
        for rows in np.array_split(order, -(-len(known) // ROWS_A_BLOCK)):
            matrix = encoder.transform(known.iloc[rows])
            verdict = judge(matrix, labels.iloc[rows], part[rows], source[rows], seed)
            verdicts.append(pd.DataFrame(verdict, index=rows))
    found = pd.concat(verdicts).sort_index().iloc[:n_rows].set_axis(table.index)
    log_odds = found.pop("log_odds").to_numpy()
    found.insert(0, "label", labels.array[:n_rows])
    found.insert(2, "chance_wrong", expit(log_odds))
    found.insert(3, "flagged", log_odds > 0)
    return found.iloc[np.argsort(-log_odds, kind="stable")]


def _stacked(
    table: pd.DataFrame, y: Any, X_valid: Any, y_valid: Any
) -> tuple[pd.DataFrame, pd.Series]:
    """The training rows and then the validation rows, with their labels."""
    labels = labels_of(y, table, "y")
    if X_valid is not None:
        valid = as_frame(X_valid, like=table)
        valid_labels = labels_of(y_valid, valid, "y_valid")
        if is_numeric_dtype(labels) != is_numeric_dtype(valid_labels):
            raise InputError("Of y and y_valid, one holds numbers and one text: spell them alike.")
        table = pd.concat([table, valid], ignore_index=True)
        labels = pd.concat([labels, valid_labels])
    if len(table) < FEWEST_ROWS or labels.nunique() < 2:
        raise InputError(
            f"Labels cannot be judged on so little: give {FEWEST_ROWS} rows and two labels or more."
        )
    return table, labels


def _sources(providers: Any, X: Any) -> np.ndarray:
    """Which rate of errors each training row has, from 1. The validation rows have rate 0."""
    if providers is None:
        return np.ones(len(X), dtype=int)
    codes = label_rows(providers, X, "providers").codes
    # Many small providers share one rate: each with its own could explain away its hard rows.
    is_large = np.bincount(codes) >= max(FEWEST_ROWS, SMALLEST_PROVIDER * len(X))
    return 1 + (is_large * is_large.cumsum())[codes]


def _classes(
    X: np.ndarray, labels: pd.Series, part: np.ndarray, source: np.ndarray, seed: int
) -> Arrays:
    y, classes = pd.factorize(labels, sort=True)
    # A block of a very lopsided table may hold one class, and then nothing speaks against it.
    if len(classes) == 1:
        return {"log_odds": np.full(len(y), -np.inf), "suggested_label": labels.to_numpy()}
    votes = blind_predictions(X, np.eye(len(classes))[y], seed)
    verdict = judge_classes(votes, y, part, source)
    suggested = np.asarray(classes)[verdict.suggested]
    return {"log_odds": verdict.log_odds, "suggested_label": suggested, **verdict.evidence}


def _numbers(
    X: np.ndarray, labels: pd.Series, part: np.ndarray, source: np.ndarray, seed: int
) -> Arrays:
    if not is_numeric_dtype(labels) or not np.isfinite(labels).all():
        raise InputError("A regression needs finite numbers as labels: correct them, or the task.")
    y = labels.to_numpy(dtype=float)
    centre = np.median(y)
    # Straight near the centre and logarithmic far out, so that a slipped decimal point or a
    # long tail cannot take over the judges.
    unit = 2 * typical_size(y - centre)
    tamed = np.arcsinh((y - centre) / unit)
    verdict = judge_numbers(blind_predictions(X, tamed[:, None], seed)[:, :, 0], tamed, part)
    suggested = centre + unit * np.sinh(verdict.suggested)
    return {"log_odds": verdict.log_odds, "suggested_label": suggested, **verdict.evidence}
