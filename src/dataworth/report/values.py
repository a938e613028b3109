"""What the rows are worth, and how far the methods can be trusted."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from dataworth.base.intervals import Z_95
from dataworth.base.methods import is_biased, method_name
from dataworth.base.words import count, number
from dataworth.report.finding import Finding, Rank
from dataworth.report.outputs import Fields, Outputs
from dataworth.report.previews import previews_of

ROWS_AT_EACH_END = 8


def effects(values: pd.DataFrame, method: str) -> pd.Series:
    """Whether each row's interval lies above zero, below it, or on both sides."""
    value, margin = values[method], Z_95 * values[f"{method}_stderr"]
    return pd.Series(np.select([value > margin, value < -margin], ["helps", "harms"], "unclear"))


def findings(outputs: Outputs) -> Iterator[Finding]:
    method = outputs.methods[0]
    tally = effects(outputs.values, method).value_counts()
    helps, harms, unclear = (tally.get(effect, 0) for effect in ("helps", "harms", "unclear"))
    rest = f" The other {count(unclear)} cannot be told from zero." if unclear else ""
    yield Finding(
        f"{count(helps)} of {count(len(outputs.values), 'training row')} "
        f"{'helps' if helps == 1 else 'help'} the validation score, and {count(harms)} "
        f"{'harms' if harms == 1 else 'harm'} it.",
        f"That is by {outputs.label(method)}.{rest}",
    )


def context(outputs: Outputs) -> Fields:
    method = outputs.methods[0]
    ends = {
        "Highest values": outputs.values.nlargest(ROWS_AT_EACH_END, method),
        "Lowest values": outputs.values.nsmallest(ROWS_AT_EACH_END, method),
    }
    extremes = {
        title: list(zip(rows["row_id"], rows[method], Z_95 * rows[f"{method}_stderr"], strict=True))
        for title, rows in ends.items()
    }
    return {"extremes": extremes, **_what_they_hold(outputs, pd.concat(ends.values())["row_id"])}


def _what_they_hold(outputs: Outputs, row_ids: pd.Series) -> Fields:
    train = outputs.dataset.train
    rows = train.take(train.row_ids.isin(row_ids).to_numpy())
    labels = dict(zip(rows.row_ids, rows.labels, strict=True))
    return {"labels": labels, "previews": previews_of(outputs, row_ids)}


def caveats(outputs: Outputs) -> Iterator[Finding]:
    for method in outputs.methods:
        result, name = outputs.metrics[method], method_name(method)
        fits = count(result["n_fits"], "fit")
        if is_biased(method):
            yield Finding(
                f"The values by {outputs.label(method)} have a bias.",
                f"Similar rows are given similar values. They took {fits}; a larger "
                "valuation.max_fits lowers the error.",
                Rank.WARNING,
            )
        elif not result["converged"]:
            yield Finding(
                f"{name} has not converged.",
                f"It stopped after {fits}. Treat its values as rough, or raise "
                "valuation.max_fits or valuation.max_seconds and run again.",
                Rank.WARNING,
            )
        if result["score"] is not None and result["score"] <= result["baseline"]:
            yield Finding(
                f"{name} values say little.",
                "Under that method, all the data together scores no better than none "
                f"({number(result['score'])} against {number(result['baseline'])}).",
                Rank.WARNING,
            )


def agreement(outputs: Outputs) -> Fields:
    """The rank correlation of each method's row values with those of the first."""
    if not outputs.row_methods:
        return {}
    return {"agreement": outputs.values[outputs.methods].corr("spearman").iloc[0]}
