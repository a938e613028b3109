"""`dataworth.quote`: what a delivery would earn, and do to the model, before it is accepted."""

from collections.abc import Callable
from dataclasses import dataclass
from decimal import Decimal
from functools import partial
from math import sqrt
from typing import Any

import numpy as np
import pandas as pd

from dataworth.base.errors import InputError
from dataworth.base.money import Budget, as_amount, minor_units
from dataworth.base.words import counted, metric_name, money, number
from dataworth.market.amounts import interval
from dataworth.market.frames import by_row, input_names
from dataworth.market.payout import pay
from dataworth.market.rows import COPY, LEFT_OUT, delivered_rows
from dataworth.market.settlement import Payout
from dataworth.models.presets import is_torch_module
from dataworth.tables.alignment import as_table, count_rows, in_columns_of
from dataworth.tables.labelling import as_weights, label_column
from dataworth.valuation.result import ValueResult

DELIVERY = "(the delivery)"


@dataclass(frozen=True, repr=False)
class Quote:
    """What a delivery would earn, as `quote` returns it.

    Attributes
    ----------
    amount : Decimal
        What it would earn of the budget.
    low, high : Decimal
        The 95% interval for what the payout gives, once the delivery is accepted.
    redraw_low, redraw_high : Decimal or None
        The same, if that payout is judged on other validation rows.
    value : float
        The sum of its rows' values.
    score_without, score_with : float
        The model's validation score without and with those of its rows that count.
    rows : DataFrame
        Each of its rows, with the screen's `finding` and `reason`, and its `value`.
    notes : list of str
        What the screen found, in sentences.
    payout : Payout
        The whole payout as it would be. The delivery is the provider "(the delivery)".

    Examples
    --------
    >>> import dataworth
    >>> from sklearn.datasets import make_classification
    >>> X, y = make_classification(150, 4, random_state=0)
    >>> data = X[:60], y[:60], X[60:], y[60:]
    >>> again = dataworth.quote("logistic", *data, X[:9], y[:9], providers=["ash"] * 60, budget=100)
    >>> again.amount, set(again.rows.finding)
    (Decimal('0.00'), {'copy'})
    """

    amount: Decimal
    low: Decimal
    high: Decimal
    redraw_low: Decimal | None
    redraw_high: Decimal | None
    value: float
    score_without: float
    score_with: float
    rows: pd.DataFrame
    notes: list[str]
    payout: Payout

    def __repr__(self) -> str:
        payout, change = self.payout, self.score_with - self.score_without
        lines = [
            f"The {counted(len(self.rows), 'row')} would earn {money(self.amount)} of "
            f"{money(payout.budget, payout.currency)} "
            f"(95%: {money(self.low)} to {money(self.high)})."
        ]
        if self.redraw_low is not None and self.redraw_high is not None:
            lines.append(
                "With other validation rows: "
                f"{money(self.redraw_low)} to {money(self.redraw_high)}."
            )
        if np.isfinite(change):
            lines.append(
                f"The model's {metric_name(payout.result.metric)} would go from "
                f"{self.score_without:.4f} to {self.score_with:.4f} ({number(change, 2, True)})."
            )
        return "\n".join([*lines, *self.notes])


def quote(
    model: Any,
    X: Any,
    y: Any,
    X_valid: Any,
    y_valid: Any,
    delivery: Any,
    y_delivery: Any,
    *,
    providers: Any,
    budget: Budget,
    delivered: Any = None,
    delivery_weight: Any = None,
    **options: Any,
) -> Quote:
    """Say what a delivery would earn, by working out the payout as if it had been accepted.

    Parameters
    ----------
    model, X, y, X_valid, y_valid, providers, budget, delivered
        As for `payout`, without the delivery.
    delivery, y_delivery
        The rows on offer and their labels. They are screened as the last to be delivered.
    delivery_weight : array-like, optional
        Their weights, where `X` has a `sample_weight`. By default 1.
    **options
        Any other keyword of `payout`.

    Returns
    -------
    Quote

    Examples
    --------
    >>> import dataworth
    >>> from sklearn.datasets import make_classification
    >>> X, y = make_classification(180, 4, random_state=0)
    >>> data, offer = (X[:60], y[:60], X[90:], y[90:]), (X[60:90], y[60:90])
    >>> quoted = dataworth.quote("logistic", *data, *offer, providers=["ash"] * 60, budget=100)
    >>> 0 < quoted.low < quoted.amount < quoted.high
    True
    """
    labels = [label_column(y, "y", X), label_column(y_delivery, "y_delivery", delivery)]
    n, n_new = count_rows(X), count_rows(delivery)
    if not n_new or n_new != len(labels[1]):
        raise InputError(f"delivery has {n_new} rows and {len(labels[1])} labels: give one a row.")
    names = [*by_row(providers, X, "providers"), *[DELIVERY] * n_new]
    if delivered is not None:
        delivered = by_row(delivered, X, "delivered").reindex(range(n + n_new)).to_numpy()
    weights = as_weights(options.get("sample_weight"), X), as_weights(delivery_weight, delivery)
    if any(part is not None for part in weights):
        parts = zip(weights, (n, n_new), strict=True)
        options["sample_weight"] = np.concatenate(
            [np.ones(k) if w is None else w for w, k in parts]
        )
    tables = _stacked(X, delivery), pd.concat(labels).to_numpy(), X_valid, y_valid
    task = {"task": "classification"} if labels[0].dtype == "category" else {}
    payout, request, options = pay(
        model, tables, names, delivered, task | options | {"budget": budget}, DELIVERY
    )
    valuing = partial(request.value, model, payout.credits, **options)
    return make_quote(payout, None if is_torch_module(model) else valuing)


def _stacked(X: Any, delivery: Any) -> Any:
    X = as_table(X)
    input_names(X)
    delivery = in_columns_of(X, as_table(delivery), "delivery")
    if not isinstance(X, pd.DataFrame):
        return np.concatenate([X, delivery])
    rows = pd.concat([X, pd.DataFrame(delivery).set_axis(X.columns, axis="columns")])
    for name, column in X.select_dtypes("category").items():
        levels = column.cat.categories.union(rows[name].dropna().unique().tolist(), sort=False)
        rows[name] = pd.Categorical(rows[name], levels, column.cat.ordered)
    return rows


def make_quote(payout: Payout, valuing: Callable[..., ValueResult] | None) -> Quote:
    """`payout` holds the delivery. `valuing` values its rows, given options for `value`."""
    credits, own = payout.credits, payout.shares.loc[DELIVERY]
    if payout.withheld and payout.result.score > payout.result.baseline:
        raise InputError(f"There is no quote. {payout.withheld}")
    budget, zero = minor_units(payout.budget, payout.decimals), as_amount(0, payout.decimals)
    line = None if payout.withheld else payout.table.loc[DELIVERY]
    amount = zero if line is None else line.earned
    # The later payout has a sampling error of its own.
    low, high = interval(minor_units(amount, payout.decimals), min(sqrt(2) * own.margin, 1), budget)
    rows = delivered_rows(credits, payout.result, None)
    rows = rows[rows.provider == DELIVERY].drop(columns="provider").reset_index(drop=True)
    rows["row_id"] = rows.row_id.str.removeprefix(f"{DELIVERY}:")
    return Quote(
        amount=amount,
        low=as_amount(low, payout.decimals),
        high=as_amount(high, payout.decimals),
        redraw_low=None if line is None else line.redraw_low,
        redraw_high=None if line is None else line.redraw_high,
        value=float(own.value),
        score_without=_score_without(payout, valuing),
        score_with=payout.result.score,
        rows=rows,
        notes=_notes(payout, rows),
        payout=payout,
    )


def _score_without(payout: Payout, valuing: Callable[..., ValueResult] | None) -> float:
    credits = payout.credits
    is_new = credits.screened.provider[credits.rows].to_numpy() == DELIVERY
    if not is_new.any():
        return payout.result.score
    if valuing is None:
        return np.nan
    return payout.result.score - float(valuing(method="loo", groups=is_new).values[True])


def _notes(payout: Payout, rows: pd.DataFrame) -> list[str]:
    lost, settings = rows[rows.finding.isin([COPY, LEFT_OUT])], payout.credits.settings
    notes = [
        f"{counted(n, 'row')} would not count: {why}."
        for why, n in lost.reason.value_counts().items()
    ]
    notes += [
        f"Why they look {case.finding}: {'; '.join(case.signs)}."
        for case in payout.evidence
        if DELIVERY in case.providers
    ]
    if lost.reason.str.endswith("delivered before it").any() and settings.delivered is None:
        notes.append(
            "A payout cannot tell who was first without payout.delivered, and would share those "
            "rows' value among their providers. Set it before you accept this delivery."
        )
    if payout.withheld:
        notes.append(f"With this delivery the payout would be withheld. {payout.withheld}")
    return notes
