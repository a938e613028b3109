"""What a run learns from its review, and what the review has gained."""

from typing import Any

import pandas as pd

from dataworth.cleaning.records import ReviewRecord
from dataworth.cleaning.refits import (
    LOG_LOSS,
    TEST,
    VALID,
    Fitting,
    Labelled,
    make_refits,
    measured_gain,
)
from dataworth.cleaning.suspects import find_suspects
from dataworth.tables.embedded import as_numbers
from dataworth.tables.review.applying import applied, tally
from dataworth.tables.review.verdicts import DROP, REPLACE
from dataworth.tables.table import Dataset


def suspects_after_review(dataset: Dataset, seed: int) -> pd.DataFrame:
    """Indexed by position in `dataset.train`.

    The rows are judged as they were delivered, beside their verdicts. The reviewed rows alone
    would hide how many of a provider's labels proved wrong, and so clear the rest of them.
    """
    delivered, train, verdicts = dataset.as_delivered().train, dataset.train, applied(dataset)
    places = pd.Series(pd.Index(train.row_ids).get_indexer(delivered.row_ids))
    checked = places[delivered.row_ids.isin(verdicts.index[verdicts != DROP])]
    X, X_valid = as_numbers(dataset, delivered, dataset.valid)
    suspects = find_suspects(
        *(X, delivered.labels, X_valid, dataset.valid.labels),
        providers=delivered.providers,
        checked=train.labels[checked].set_axis(checked.index),
        task=dataset.task,
        seed=seed,
    )
    if dataset.review is not None:
        suspects["verdict"] = delivered.row_ids.map(verdicts).astype("str").fillna("")
        suspects["delivered_label"] = delivered.labels
    return suspects.set_axis(places[suspects.index]).drop(-1, errors="ignore")


def suspects_as_delivered(suspects: pd.DataFrame, row_ids: pd.Series) -> pd.DataFrame:
    """For a provider's statement: a replaced label was wrong, and a dropped row is not judged."""
    if "verdict" not in suspects:
        return suspects
    rows = suspects.set_index("row_id").astype({"label": object, "suggested_label": object})
    rows = rows.reindex(pd.Index(row_ids.unique(), name="row_id"))
    is_replaced = rows["verdict"] == REPLACE
    return rows.assign(
        suggested_label=rows["suggested_label"].mask(is_replaced, rows["label"]),
        chance_wrong=rows["chance_wrong"].mask(is_replaced, 1.0),
        flagged=rows["flagged"].eq(True) | is_replaced,
    ).reset_index()


def review_record(dataset: Dataset, model: Any, test: Labelled, fitting: Fitting) -> ReviewRecord:
    """`model` is unfitted, or None if it cannot be fitted again."""
    found: dict[str, Any] = tally(dataset)
    if model is None or dataset.delivered is None:
        return ReviewRecord.model_validate(found)
    valid, scores = (dataset.valid.features, dataset.valid.labels), []
    for rows in (dataset.delivered, dataset.train):
        weighted = fitting._replace(sample_weight=rows.weights)
        refits = make_refits(model, rows.features, rows.labels, valid, test, weighted)
        scores.append(refits.scores_of_first(len(rows)))
    before, after = scores
    found |= {
        "metric": refits.learner.metric.name,
        "valid": measured_gain(before, after, VALID),
        "test": measured_gain(before, after, TEST),
        "test_log_loss": measured_gain(before, after, TEST, LOG_LOSS),
    }
    return ReviewRecord.model_validate(found)
