"""One page a provider, which shows nobody else's name or rows."""

import hashlib
from collections import defaultdict
from pathlib import Path
from typing import Any

import pandas as pd

from dataworth.base.intervals import Z_95
from dataworth.base.methods import method_name
from dataworth.base.words import metric_name
from dataworth.display.pages import render
from dataworth.market.settlement import Payout

_ROWS_SHOWN, _COLUMNS_SHOWN, _CELL_LENGTH = 5, 20, 60


def statement_path(provider: str) -> str:
    """Only hexadecimal digits come from the name, whatever it holds."""
    return f"statements/{hashlib.sha256(provider.encode()).hexdigest()[:32]}.html"


def write_statements(payout: Payout, folder: Path) -> None:
    (folder / "statements").mkdir(exist_ok=True)
    result, ledger = payout.result, payout.ledger
    best, worst = ({}, {}) if ledger.by_provider else _notable_rows(payout)
    common = {
        "payout_id": payout.id,
        "budget": payout.budget,
        "currency": payout.currency,
        "n_providers": len(payout.table),
        "paid_value": payout.shares.value.clip(lower=0).sum(),
        "by_provider": ledger.by_provider,
        "method": method_name(result.method),
        "metric": metric_name(result.metric),
        "score": result.score,
        "baseline": result.baseline,
    }
    for own in payout.table.reset_index().to_dict("records"):
        name = own["provider"]
        rows = {"best": best.get(name, []), "worst": worst.get(name, [])}
        page = render("statement.html", "dataworth.market", own=own, **rows, **common)
        (folder / statement_path(name)).write_text(page, encoding="utf-8")


def _notable_rows(payout: Payout) -> tuple[dict[str, list[Any]], dict[str, list[Any]]]:
    """Each provider's best and worst rows, with no row in both lists."""
    ledger = payout.ledger
    rows = ledger.screened[ledger.screened.credit > 0].drop_duplicates(["unit", "provider"])
    rows = rows.assign(
        value=payout.result.values.to_numpy()[rows.unit],
        margin=Z_95 * payout.result.stderr.to_numpy()[rows.unit],
    ).sort_values("value", ascending=False, kind="stable")
    best = rows.groupby("provider").head(_ROWS_SHOWN)
    worst = rows.drop(best.index)[::-1].groupby("provider").head(_ROWS_SHOWN)
    return _describe(payout, best), _describe(payout, worst)


def _describe(payout: Payout, rows: pd.DataFrame) -> dict[str, list[Any]]:
    dataset = payout.ledger.dataset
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
