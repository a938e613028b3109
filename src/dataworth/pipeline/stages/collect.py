"""The collect stage: all methods' values side by side, by row and by provider."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from dataworth.base import published
from dataworth.base.columns import aligned
from dataworth.base.files import write_json
from dataworth.base.intervals import Z_95
from dataworth.base.methods import caveat, is_biased
from dataworth.base.words import number
from dataworth.pipeline.context import Run
from dataworth.pipeline.stage import Outcome
from dataworth.pipeline.table import payer
from dataworth.tables.export import write_csv
from dataworth.valuation.result import ValueResult

_MEASURES = ("score", "baseline", "precision", "converged", "n_fits", "n_failures", "metric")
_ROWS_SHOWN, _PROVIDERS_SHOWN = 5, 10


def collect(
    run: Run, folder: Path, scores: dict[str, Any], valuations: dict[str, ValueResult]
) -> Outcome:
    providers = _by_provider(run, valuations)
    by_row = run.settings.valuation.players == "rows"
    if by_row:
        values = _by_row(run, valuations)
    else:
        values = providers.drop(columns="rows")
        values.insert(0, "row_id", pd.Series(dtype=str))
    for name, table in ((published.VALUES, values), (published.PROVIDERS, providers)):
        table.to_parquet(folder / name, index=False)
        write_csv(table, (folder / name).with_suffix(".csv"))
    rounds = [
        (method, *progress)
        for method, result in valuations.items()
        for progress in result.history.itertuples(index=False)
    ]
    columns = ["method", "round", "n_fits", "precision"]
    pd.DataFrame(rounds, columns=columns).to_csv(folder / published.CONVERGENCE, index=False)
    metrics = {
        method: {name: getattr(result, name) for name in (*_MEASURES, "method")}
        for method, result in valuations.items()
    }
    metrics["model"] = scores
    write_json(folder / published.METRICS, metrics)

    summary = [_headline(result, run) for result in valuations.values()]
    if first := next(iter(valuations.values()), None):
        if by_row:
            summary += _extremes(values, first, "rows", ["row_id", "provider"], _ROWS_SHOWN)
        summary += _extremes(providers, first, "providers", ["provider"], _PROVIDERS_SHOWN)
    return Outcome(summary)


def _columns(result: ValueResult, values: object, stderr: object) -> dict[str, object]:
    method = result.method
    columns = {method: values, f"{method}_stderr": stderr, f"{method}_converged": result.converged}
    return columns | ({f"{method}_error": result.precision} if is_biased(method) else {})


def _caveat(result: ValueResult) -> str:
    words = caveat(result.method, result.converged, result.precision)
    return words if is_biased(result.method) else words.upper()


def _by_row(run: Run, valuations: dict[str, ValueResult]) -> pd.DataFrame:
    train = run.dataset.train
    table = pd.DataFrame({"row_id": train.row_ids, "provider": train.providers}, dtype=str)
    for result in valuations.values():
        by_row = run.spread(result.values), run.spread(result.stderr)
        table = table.assign(**_columns(result, *by_row))
    return table.iloc[np.argsort(train.position)]


def _by_provider(run: Run, valuations: dict[str, ValueResult]) -> pd.DataFrame:
    counts = pd.Series(run.dataset.train.providers, dtype=str).value_counts().sort_index()
    table = counts.rename_axis("provider").to_frame("rows")
    if run.credits:
        table = table.reindex(run.credits.providers, fill_value=0)
    for result in valuations.values():
        if run.credits:
            shares = run.credits.shares(result.totals)
            totals = shares.value + shares.charged, shares.value_stderr.fillna(np.inf)
        elif result.totals:
            totals = result.totals.values, result.totals.stderr
        else:
            totals = np.nan, np.nan
        table = table.assign(**_columns(result, *totals))
    return table.reset_index()


def _headline(result: ValueResult, run: Run) -> str:
    beside_owned = run.credits and run.credits.n_owned and result.method == payer(run.settings)
    before = "the rows of earlier periods" if beside_owned else "no rows"
    line = f"{result.method}: {result.metric} {result.baseline:.4f} with {before} and "
    line += f"{result.score:.4f} with all"
    if len(result.history):
        line += f"; precision {result.precision:.3f} after {result.n_fits:,} fits"
    if is_biased(result.method):
        return f"{line}. Not unbiased: {_caveat(result)}."
    return f"{line}." if result.converged else f"{line}. NOT CONVERGED."


def _extremes(
    table: pd.DataFrame, result: ValueResult, noun: str, names: list[str], n_shown: int
) -> list[str]:
    """The best and the worst, or all in order if they are few."""
    method = result.method
    ranked = table.sort_values(method, ascending=False, kind="stable")
    parts = {noun.capitalize(): ranked} if len(ranked) else {}
    if len(ranked) > 2 * n_shown:
        parts = {f"Best {noun}": ranked.head(n_shown), f"Worst {noun}": ranked.tail(n_shown)}
    lines = []
    for title, part in parts.items():
        mark = _caveat(result) and f", {_caveat(result)}"
        lines += ["", f"{title} by {method} value, with 95% intervals{mark}:"]
        labels = aligned(row.dropna().tolist() for _, row in part[names].iterrows())
        margins = Z_95 * part[f"{method}_stderr"]
        for label, value, margin in zip(labels, part[method], margins, strict=True):
            shown = number(value, signed=True, like=part[method].abs().max())
            lines.append(f"  {label}  {shown:>10} ± {number(margin, 2)}")
    return lines
