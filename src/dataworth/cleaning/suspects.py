"""Which training labels are likely to be wrong."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from dataworth.cleaning.inputs import as_table, labels_of
from dataworth.cleaning.judges import blind_predictions
from dataworth.cleaning.noise import judge_classes, judge_numbers, typical_size
from dataworth.errors import InputError
from dataworth.shapley.engine import Arrays, one_thread
from dataworth.tables.encoder import TableEncoder
from dataworth.tables.task import infer_task
from dataworth.valuation.inputs import label_rows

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
    row, each provider of 2% or more of the class labels gets an error rate of its own.

    Returns:
        A frame indexed like X, with `label`, `suggested_label`, `chance_wrong`, `flagged` (more
        likely wrong than right) and the evidence. For classes, that is `label_probability` and
        `suggested_probability`, from the row's inputs alone. For numbers, it is `typical_errors`:
        how many usual errors of prediction the label lies from the suggestion.
    """
    table = as_table(X)
    if not table.index.is_unique:
        raise InputError("X's index repeats, so it cannot name the suspects: use reset_index().")
    labels = labels_of(y, table, "y")
    n_rows, known = len(table), table
    if X_valid is not None:
        valid = as_table(X_valid, like=table)
        labels = pd.concat([labels, labels_of(y_valid, valid, "y_valid")])
        known = pd.concat([table, valid], ignore_index=True)
    if len(known) < FEWEST_ROWS or labels.nunique() < 2:
        raise InputError(
            f"Labels cannot be judged on so little: give {FEWEST_ROWS} rows and two labels or more."
        )
    part = (np.arange(len(known)) >= n_rows).astype(int)
    source = np.zeros(len(known), dtype=int)
    source[:n_rows] = 1
    if providers is not None:
        codes = label_rows(providers, table.index, "providers").codes
        # Many small providers share one rate: each with its own could explain away its hard rows.
        is_large = np.bincount(codes) >= max(FEWEST_ROWS, SMALLEST_PROVIDER * n_rows)
        source[:n_rows] += (is_large * is_large.cumsum())[codes]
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
    y = labels.to_numpy(dtype=float)
    centre = np.median(y)
    # Straight near the centre and logarithmic far out, so that a slipped decimal point or a
    # long tail cannot take over the judges.
    unit = 2 * typical_size(y - centre)
    tamed = np.arcsinh((y - centre) / unit)
    verdict = judge_numbers(blind_predictions(X, tamed[:, None], seed)[:, :, 0], tamed, part)
    suggested = centre + unit * np.sinh(verdict.suggested)
    return {"log_odds": verdict.log_odds, "suggested_label": suggested, **verdict.evidence}
