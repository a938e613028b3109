"""Which training labels are likely to be wrong."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit

from dataworth.base.errors import InputError
from dataworth.base.words import quoted
from dataworth.cleaning.gross_errors import judge_numbers, typical_size
from dataworth.cleaning.inputs import as_frame, check_unique_index, labels_of
from dataworth.cleaning.judges import blended, hear
from dataworth.cleaning.kernels.chances import UNCHECKED, VALIDATION
from dataworth.cleaning.likelihood import Labelling
from dataworth.cleaning.matrix import judges_matrix
from dataworth.cleaning.noise import EVIDENCE, judge_classes
from dataworth.compute.engine import Arrays, one_thread
from dataworth.tables.alignment import label_rows
from dataworth.tables.labelling import as_labels, check_labels, label_column
from dataworth.tables.task import check_task, infer_task

FEWEST_ROWS = 20
SMALLEST_PROVIDER = 0.02
# Blocks keep time linear and memory flat. More rows than this teach the judges little.
ROWS_A_BLOCK = 20_000


class _Block(NamedTuple):
    """`plain` holds each row's label, and then the best that is known of each.

    `places` says where those stand among all labels. A suggested class is named by such a place.
    """

    X: np.ndarray
    plain: np.ndarray
    places: np.ndarray
    source: np.ndarray
    proved_wrong: np.ndarray  # 1 or 0 if the row was checked, and NaN if not


def find_suspects(
    X: Any,
    y: Any,
    X_valid: Any = None,
    y_valid: Any = None,
    *,
    providers: Any = None,
    checked: Any = None,
    task: str | None = None,
    seed: int = 0,
) -> pd.DataFrame:
    """Rank training rows by the chance that their label is wrong, the most suspicious first.

    A label is not suspect merely because the outcome is hard to foresee. The ranking needs no
    model of yours: three quick learners predict each row without seeing its label.

    Parameters
    ----------
    X : table or 2-D array
        The training rows, from pandas, Polars or Arrow. Text and missing cells are fine.
    y : array-like
        One label a row.
    X_valid, y_valid : optional
        Validation rows and their labels. They sharpen the ranking, and may be noisy themselves.
    providers : array-like, optional
        One name a row. Each provider of 2% or more of the class labels gets its own error rate.
    checked : Series or mapping, optional
        The true labels of the rows that someone has checked, by their index in `X`. Leave the
        labels in `y` as they were: each provider's error rate follows how many proved wrong.
        Such a row is shown with its true label, and its chance is 0.
    task : {"classification", "regression"}, optional
        By default, text, any two values and up to 20 whole numbers are taken as classes.
    seed : int, default 0
        Decides all random choices.

    Returns
    -------
    pandas.DataFrame
        Indexed like `X`, with `label`, `suggested_label`, `chance_wrong`, `flagged` (more likely
        wrong than right) and the evidence. For classes, that is `label_probability` and
        `suggested_probability`, from the row's inputs alone. For amounts, it is `typical_errors`:
        how many usual errors of prediction the label lies from the suggestion.

    Examples
    --------
    >>> import dataworth
    >>> from sklearn.datasets import load_iris
    >>> X, y = load_iris(return_X_y=True)
    >>> y[[7, 8, 9]] = 2
    >>> suspects = dataworth.find_suspects(X, y)
    >>> suspects.loc[suspects.flagged, ["label", "suggested_label"]].sort_index()
       label  suggested_label
    7      2                0
    8      2                0
    9      2                0
    """
    check_task(task)
    table, given = as_frame(X), labels_of(y, X, "y")
    check_unique_index(table, "X")
    task = task or infer_task(given)
    places, true_labels = _checked(checked, table.index)
    known, labels, plain = _stacked(table, given, X_valid, y_valid, true_labels, task)
    n_rows = len(table)
    source = np.pad(_sources(providers, X), (0, len(known) - n_rows))
    # Where in `labels` the best that is known of each row stands.
    best = np.arange(len(known))
    best[places] = len(known) + np.arange(len(places))
    judge = _numbers if task == "regression" else _classes

    order = np.random.default_rng(seed).permutation(len(known))
    verdicts = []
    with one_thread():
        for rows in np.array_split(order, -(-len(known) // ROWS_A_BLOCK)):
            proved_wrong = np.where(best[rows] != rows, plain[rows] != plain[best[rows]], np.nan)
            both = np.r_[rows, best[rows]]
            block = _Block(
                judges_matrix(known, rows), plain[both], both, source[rows], proved_wrong
            )
            verdicts.append(judge(block, seed))
    back = np.argsort(order)[:n_rows]
    found = {name: np.concatenate([one[name] for one in verdicts])[back] for name in verdicts[0]}
    found["log_odds"][places] = -np.inf
    shown = labels.array[best[:n_rows]] if len(places) else given.array
    if task != "regression":
        found["suggested"] = labels.array[found["suggested"]]
    return _ranking(table.index, shown, **found)


def _ranking(
    index: pd.Index, label: Any, suggested: Any, log_odds: np.ndarray, **evidence: np.ndarray
) -> pd.DataFrame:
    order = np.argsort(-log_odds, kind="stable")
    columns = {"label": label, "suggested_label": suggested, "chance_wrong": expit(log_odds)}
    columns |= {"flagged": log_odds > 0, **evidence}
    return pd.DataFrame({name: cells[order] for name, cells in columns.items()}, index[order])


def _checked(checked: Any, index: pd.Index) -> tuple[np.ndarray, pd.Series]:
    """The checked rows' positions, and their true labels."""
    if not isinstance(checked, pd.Series | Mapping | None):
        raise InputError("Give checked as a Series or a dict: the true label of each checked row.")
    labels = checked if isinstance(checked, pd.Series) else pd.Series(dict(checked or {}))
    check_unique_index(labels, "checked")
    places = index.get_indexer(labels.index)
    if (places < 0).any():
        absent = quoted(labels.index[places < 0])
        raise InputError(f"checked names the rows {absent}, which X lacks: use the index of X.")
    return places, label_column(labels.array, "checked")


def _stacked(
    table: pd.DataFrame, labels: pd.Series, X_valid: Any, y_valid: Any, true: pd.Series, task: str
) -> tuple[pd.DataFrame, pd.Series, np.ndarray]:
    """Training and then validation rows, with their labels as given and as numbers or text.

    The checked rows' true labels follow the others.
    """
    parts = {"y": labels}
    if X_valid is None and y_valid is not None:
        raise InputError("y_valid came without X_valid: give both, or neither.")
    if X_valid is not None:
        valid = as_frame(X_valid, "X_valid", like=table)
        parts["y_valid"] = labels_of(y_valid, X_valid, "y_valid")
        table = pd.concat([table, valid], ignore_index=True)
    if len(true):
        parts["checked"] = true
    plain = {name: as_labels(part, name) for name, part in parts.items()}
    check_labels(plain, task)
    stacked = np.concatenate(list(plain.values()))
    if len(table) < FEWEST_ROWS or (stacked == stacked[0]).all():
        raise InputError(
            f"Labels cannot be judged on so little: give {FEWEST_ROWS} rows and two labels or more."
        )
    return table, pd.concat(parts.values()), stacked


def _sources(providers: Any, X: Any) -> np.ndarray:
    """Which rate of errors each training row has, from 1. The validation rows have rate 0."""
    if providers is None:
        return np.ones(len(X), dtype=int)
    codes = label_rows(providers, X, "providers").codes
    # Many small providers share one rate: each with its own could explain away its hard rows.
    is_large = np.bincount(codes) >= max(FEWEST_ROWS, SMALLEST_PROVIDER * len(X))
    return 1 + (is_large * is_large.cumsum())[codes]


def _classes(block: _Block, seed: int) -> Arrays:
    _, examples, codes = np.unique(block.plain, return_index=True, return_inverse=True)
    y, best = np.split(codes, 2)
    # A block of a very lopsided table may hold one class, and then nothing speaks against it.
    if len(examples) == 1:
        sure = dict.fromkeys(EVIDENCE, np.ones(len(y)))
        return {"log_odds": np.full(len(y), -np.inf), "suggested": block.places[: len(y)], **sure}
    # Of two classes, the second says it all.
    heard = np.arange(len(examples))[len(examples) == 2 :]
    hearing = hear(block.X, (best[:, None] == heard).astype(float), block.source, seed)
    if len(heard) == 1:
        hearing = replace(hearing, votes=np.dstack([1 - hearing.votes, hearing.votes]))
    true = np.where(np.isnan(block.proved_wrong), UNCHECKED, best)
    verdict = judge_classes(hearing, Labelling(y, block.source, true))
    suggested = block.places[examples[verdict.suggested]]
    return {"log_odds": verdict.log_odds, "suggested": suggested, **verdict.evidence}


def _numbers(block: _Block, seed: int) -> Arrays:
    y = block.plain[len(block.X) :].astype(float)
    centre = np.median(y)
    # Straight near the centre and logarithmic far out, so that a slipped decimal point or a
    # long tail cannot take over the judges.
    unit = 2 * typical_size(y - centre)
    tamed = np.arcsinh((y - centre) / unit)

    def predict(numbers: np.ndarray) -> np.ndarray:
        votes = hear(block.X, numbers[:, None], block.source, seed).votes[:, :, 0]
        return blended(votes, numbers)[0]

    verdict = judge_numbers(predict, tamed, block.source != VALIDATION, block.proved_wrong)
    suggested = centre + unit * np.sinh(verdict.suggested)
    return {"log_odds": verdict.log_odds, "suggested": suggested, **verdict.evidence}
