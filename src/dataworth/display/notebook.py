"""A result as a notebook shows it."""

from typing import Any

import numpy as np

from dataworth.base.intervals import Z_95
from dataworth.base.methods import method_name
from dataworth.base.words import metric_name
from dataworth.display.pages import render

ROWS_AT_EACH_END = 5


def result_html(result: Any) -> str:
    """The summary, and the highest and lowest values. It brings no styles or scripts."""
    order = np.argsort(-result.values.to_numpy(), kind="stable")
    hidden = max(len(order) - 2 * ROWS_AT_EACH_END, 0)
    shown = np.delete(order, slice(ROWS_AT_EACH_END, ROWS_AT_EACH_END + hidden))
    values, margins = result.values.iloc[shown], Z_95 * result.stderr.iloc[shown]
    return render(
        "notebook.html",
        "dataworth.display",
        result=result,
        method=method_name(result.method),
        metric=metric_name(result.metric),
        rows=list(zip(values.index, values, margins, strict=True)),
        hidden=hidden,
        gap_after=ROWS_AT_EACH_END,
    )
