"""One page a provider, which shows nobody else's name or rows."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import pandas as pd

from dataworth.base.intervals import Z_95
from dataworth.base.methods import method_name
from dataworth.base.words import metric_name
from dataworth.display.pages import render
from dataworth.market.credits import Credits
from dataworth.market.records import PayoutRecord
from dataworth.valuation.result import ValueResult

_ROWS_SHOWN, _COLUMNS_SHOWN, _CELL_LENGTH = 5, 20, 60


def statement_path(provider: str) -> str:
    """Only hexadecimal digits come from the name, whatever it holds."""
    return f"statements/{hashlib.sha256(provider.encode()).hexdigest()[:32]}.html"


def statements(
    payout: PayoutRecord, credits: Credits, result: ValueResult
) -> Iterator[tuple[str, str]]:
    """The path and the text of each page."""
    best, worst = ({}, {}) if credits.by_provider else _notable_rows(credits, result)
    common = {
        "payout_id": payout.payout_id,
        "budget": payout.budget,
        "currency": payout.currency,
        "n_providers": len(payout.providers),
        "paid_value": sum(max(own.value, 0) for own in payout.providers),
        "by_provider": credits.by_provider,
        "method": method_name(result.method),
        "metric": metric_name(result.metric),
        "score": result.score,
        "baseline": result.baseline,
    }
    for own in payout.providers:
        rows = {"best": best.get(own.provider, []), "worst": worst.get(own.provider, [])}
        yield own.statement, render("statement.html", "dataworth.market", own=own, **rows, **common)


def _notable_rows(credits: Credits, result: ValueResult) -> tuple[dict[str, list[Any]], ...]:
    """Each provider's best and worst rows, with no row in both lists."""
    rows = credits.screened[credits.screened.credit > 0].drop_duplicates(["unit", "provider"])
    rows = rows.assign(
        value=result.values.to_numpy()[rows.unit],
        margin=Z_95 * result.stderr.to_numpy()[rows.unit],
    ).sort_values("value", ascending=False, kind="stable")
    best = rows.groupby("provider").head(_ROWS_SHOWN)
    worst = rows.drop(best.index)[::-1].groupby("provider").head(_ROWS_SHOWN)
    return _describe(credits, best), _describe(credits, worst)


def _describe(credits: Credits, rows: pd.DataFrame) -> dict[str, list[Any]]:
    dataset = credits.dataset
    train = dataset.train
    shown = train.features.iloc[rows.index, :_COLUMNS_SHOWN]
    names = [dataset.target, *shown.columns]
    cells = zip(train.labels.iloc[rows.index], *(shown[name] for name in shown), strict=True)
    described = defaultdict(list)
    for row, row_id, values in zip(
        rows.itertuples(), train.row_ids.iloc[rows.index], cells, strict=True
    ):
        content = " · ".join(f"{n}: {_cell(v)}" for n, v in zip(names, values, strict=True))
        described[row.provider].append((row_id, content, row.value, row.margin))
    return described


def _cell(value: Any) -> str:
    if pd.isna(value) is True:
        return "–"
    text = f"{value:.6g}" if isinstance(value, float) else str(value)
    return text if len(text) <= _CELL_LENGTH else text[: _CELL_LENGTH - 1] + "…"
