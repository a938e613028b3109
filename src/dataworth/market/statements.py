"""One page and one table of rows a provider, which show nobody else's name or rows."""

import hashlib
from collections import defaultdict
from collections.abc import Iterator
from decimal import Decimal
from typing import Any

import pandas as pd

from dataworth.base.intervals import Z_95
from dataworth.base.methods import method_name
from dataworth.base.words import counted, metric_name, number, percent
from dataworth.display.pages import render
from dataworth.market.credits import Credits
from dataworth.market.records import PayoutRecord, ProviderRecord
from dataworth.market.rows import COPY, COUNTED, LEFT_OUT, SHARED, delivered_rows
from dataworth.tables.embedded import with_paths
from dataworth.valuation.result import ValueResult

_ROWS_SHOWN, _COLUMNS_SHOWN, _CELL_LENGTH = 5, 20, 60
_MANY = 0.05  # of a provider's rows, to be named as a cause


def statement_path(provider: str) -> str:
    """Only hexadecimal digits come from the name, whatever it holds."""
    return f"statements/{hashlib.sha256(provider.encode()).hexdigest()[:32]}.html"


def statements(
    payout: PayoutRecord, credits: Credits, result: ValueResult, suspects: pd.DataFrame | None
) -> Iterator[tuple[str, str | pd.DataFrame]]:
    """The path and the content of each page, and of each table of rows."""
    if not payout.providers:
        return iter(())
    return _statements(payout, credits, result, delivered_rows(credits, result, suspects))


def _statements(
    payout: PayoutRecord, credits: Credits, result: ValueResult, rows: pd.DataFrame
) -> Iterator[tuple[str, str | pd.DataFrame]]:
    best, worst = ({}, {}) if credits.by_provider else _notable_rows(credits, rows)
    common = {
        "payout": payout,
        "has_owned": bool(credits.n_owned),
        "method": method_name(result.method),
        "metric": metric_name(result.metric),
        "sums": _sums(payout, result),
    }
    charged = credits.shares(result.totals).charged
    places, beside = rows.groupby("provider").indices, defaultdict(list)
    for entry in credits.history.beside:
        for line in entry.lines:
            beside[line.provider].append((entry.buyer, line))
    tallies = defaultdict(list)
    for (name, *finding), count in rows.groupby(["provider", "finding", "reason"]).size().items():
        tallies[name].append((*finding, count))
    rows = rows.drop(columns="provider")
    n_flagged = rows.flagged.eq(True).sum() if "flagged" in rows else 0
    for own in payout.providers:
        name, table = own.provider, rows.iloc[places.get(own.provider, [])]
        path = own.statement.removesuffix(".html") + ".csv"
        page = render(
            "statement.html",
            "dataworth.market",
            own=own,
            charged=charged[name],
            causes=list(_causes(own, table, tallies[name], n_flagged, len(rows))),
            tally=sorted(
                tallies[name], key=lambda one: [COUNTED, SHARED, COPY, LEFT_OUT].index(one[0])
            ),
            evidence=[case for case in payout.evidence if name in case.providers],
            other_buyers=beside[name],
            best=best.get(name, []),
            worst=worst.get(name, []),
            rows_file=path.partition("/")[2],
            **common,
        )
        yield from ((own.statement, page), (path, table))


def _sums(payout: PayoutRecord, result: ValueResult) -> dict[str, Decimal]:
    """Rounded first and then added, so that a reader's sums come out."""
    paid = sum(max(own.value, 0) for own in payout.providers)
    unit = Decimal(1).scaleb(min(Decimal(paid).adjusted() - 4, 0))
    score, baseline, paid_for = (
        Decimal(one).quantize(unit) for one in (result.score, result.baseline, paid)
    )
    if not payout.forgiven:
        baseline = score - paid_for
    gain = score - baseline
    sums = {"score": score, "baseline": baseline, "gain": gain, "forgiven": paid_for - gain}
    return sums | {"paid_for": paid_for}


def _causes(
    own: ProviderRecord,
    rows: pd.DataFrame,
    tally: list[tuple[str, str, int]],
    n_flagged: int,
    n_rows: int,
) -> Iterator[str]:
    """What has cost this provider most, and what it can do. The counts are of all providers."""
    lost = [(count, reason) for finding, reason, count in tally if finding in (COPY, LEFT_OUT)]
    if own.copies + own.left_out > _MANY * own.rows:
        count, reason = max(lost)
        yield (
            f"Of your {counted(own.rows, 'row')}, {own.copies + own.left_out:,} did not count. The "
            f"commonest reason, for {count:,}: {reason}."
        )
    wrong = rows.flagged.eq(True) if "flagged" in rows else pd.Series(False, rows.index)
    if wrong.sum() > _MANY * own.rows:
        elsewhere = (n_flagged - wrong.sum()) / max(n_rows - own.rows, 1)
        cause = (
            f"{wrong.sum():,} of your {own.rows:,} labels look wrong ({percent(wrong.mean())}, "
            f"against {percent(elsewhere, 1)} of all other rows)."
        )
        if "value" in rows:
            harm = rows.value[wrong].sum()
            of_those, of_rest = (
                number(v, signed=True, like=harm) for v in (harm, rows.value.sum() - harm)
            )
            cause += f" Together those rows are worth {of_those}, and your others {of_rest}."
        yield f"{cause} Check them first: the file of your rows suggests a label for each."
    elif own.value < 0 and "value" in rows:
        yield (
            f"{(rows.value < 0).sum():,} of your {counted(own.rows, 'row')} lower the model's "
            "score, by more than your others raise it. Check the lowest first, for wrong labels "
            "or for cases unlike those that the model is for."
        )


def _notable_rows(credits: Credits, rows: pd.DataFrame) -> tuple[dict[str, list[Any]], ...]:
    """Each provider's best and worst rows, with no row in both lists."""
    rows = rows[rows.finding.isin([COUNTED, SHARED])]
    rows = rows.sort_values("value", ascending=False, kind="stable")
    best = rows.groupby("provider").head(_ROWS_SHOWN)
    worst = rows.drop(best.index)[::-1].groupby("provider").head(_ROWS_SHOWN)
    return _describe(credits, best), _describe(credits, worst)


def _describe(credits: Credits, rows: pd.DataFrame) -> dict[str, list[Any]]:
    dataset = credits.dataset
    shown = with_paths(dataset.train).features.iloc[rows.index]
    shown = dataset.in_file_order(shown).iloc[:, :_COLUMNS_SHOWN]
    names = [dataset.target, *shown.columns]
    cells = zip(rows.label, *(shown[name] for name in shown), strict=True)
    described = defaultdict(list)
    for row, values in zip(rows.itertuples(), cells, strict=True):
        content = " · ".join(f"{n}: {_cell(v)}" for n, v in zip(names, values, strict=True))
        described[row.provider].append((row.row_id, content, row.value, Z_95 * row.value_stderr))
    return described


def _cell(value: Any) -> str:
    if pd.isna(value) is True:
        return "–"
    text = f"{value:.6g}" if isinstance(value, float) else str(value)
    return text if len(text) <= _CELL_LENGTH else text[: _CELL_LENGTH - 1] + "…"
