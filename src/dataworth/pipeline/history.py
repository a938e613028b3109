"""Each provider's figures over the runs of one output folder.

Like changes.json, history.parquet is made when a run is published, from the outputs that it
replaces. No stage reads it.
"""

from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd

from dataworth.base import published
from dataworth.base.methods import METHODS, is_biased
from dataworth.pipeline.declines import COLUMNS, find_declines
from dataworth.pipeline.run_files import LostOutput, RunFiles
from dataworth.report.finding import Finding
from dataworth.report.history import ALL_ROWS, latest_findings
from dataworth.tables.review.applying import applied
from dataworth.tables.review.matching import fingerprints

MOST_RUNS = 200


def write_history(old: RunFiles, new: RunFiles, new_rows: list[str]) -> None:
    """Nothing is written for a first run. `new_rows` are the ids that `write_changes` returns."""
    history = _history_so_far(old)
    if history is None:
        return
    last = history.iloc[-1]
    if last.fingerprint != new.record["fingerprint"]:
        declines = _declines(old, new, new_rows) if new_rows else pd.DataFrame(columns=COLUMNS)
        now = _as_run(last.run + 1, new).merge(declines, "left", "provider")
        kept = history[history.run > last.run + 1 - MOST_RUNS]
        history = pd.concat([kept, now], ignore_index=True)
    if history.run.nunique() > 1:
        history.to_parquet(new.folder / published.HISTORY, index=False)


def published_declines(out: Path, name: str | None = None) -> list[Finding]:
    """The call-outs of the run in `out`. `name` replaces each provider's own."""
    history = _published_history(RunFiles(out))
    return [] if history is None else list(latest_findings(history, name))


def _published_history(run: RunFiles) -> pd.DataFrame | None:
    """A deleted or damaged file is not worth a run: the history then starts again."""
    with suppress(OSError, ValueError):
        if published.HISTORY in run.record.get("files", ()):
            return pd.read_parquet(run.folder / published.HISTORY)
    return None


def _history_so_far(run: RunFiles) -> pd.DataFrame | None:
    history = _published_history(run)
    if history is None and run.record:
        with suppress(LostOutput):
            return _as_run(1, run)
    return history


def _as_run(number: int, run: RunFiles) -> pd.DataFrame:
    figures = provider_figures(run)
    figures.insert(0, "run", number)
    return figures.assign(**{key: run.record[key] for key in ("data_sha256", "fingerprint")})


def provider_figures(run: RunFiles) -> pd.DataFrame:
    """A row a provider. What the run did not work out is missing."""
    method, totals = _first_method(run), run.providers
    if totals.empty:
        totals = pd.DataFrame({"rows": run.record["rows"]["train"]}, [ALL_ROWS])
        if method:
            totals[method] = run.values[method].sum()
    figures = totals[["rows"]].assign(value=np.nan, stderr=np.nan)
    if method:
        figures[["value", "stderr"]] = totals.reindex(columns=[method, f"{method}_stderr"])
        figures["converged"] = run.metrics[method]["converged"]
        if is_biased(method):
            figures[f"{method}_error"] = run.metrics[method]["precision"]
    figures["suspect_share"] = _suspect_shares(run.suspects)
    amounts = {one["provider"]: one["amount"] for one in run.payout.get("providers", ())}
    figures["amount"] = pd.Series(amounts, dtype=float)
    figures["method"] = pd.Series(method, figures.index, "str")
    figures["metric"] = pd.Series(method and run.metrics[method]["metric"], figures.index, "str")
    return figures.rename_axis("provider").reset_index()


def _first_method(run: RunFiles) -> str | None:
    return next((name for name in run.metrics if name in METHODS), None)


def _suspect_shares(suspects: pd.DataFrame | None) -> pd.Series:
    if suspects is None:
        return pd.Series(dtype=float)
    return suspects.flagged.groupby(suspects.provider.fillna(ALL_ROWS)).mean().astype(float)


def _declines(old: RunFiles, new: RunFiles, new_rows: list[str]) -> pd.DataFrame:
    dataset = new.dataset
    train = dataset.as_delivered().train
    is_new = train.row_ids.isin(new_rows)
    if old.dataset.review is not None:
        # A row that a withdrawn verdict brings back was delivered long ago.
        is_new &= ~fingerprints(train).isin(old.dataset.review.fingerprint)
    providers = np.full(len(train), ALL_ROWS) if train.providers is None else train.providers
    has_classes = dataset.task == "classification" and dataset.target
    classes = pd.factorize(train.labels)[0] if has_classes else np.zeros(len(train))
    # A review mends the earlier rows, beside which any new ones would look worse.
    badness = _badness(new).drop(applied(dataset).index, errors="ignore")
    badness = badness.reindex(train.row_ids).reset_index(drop=True)
    return find_declines(badness, np.asarray(providers), is_new.to_numpy(), classes)


def _badness(run: RunFiles) -> pd.DataFrame:
    """By row id, a column for each measure that the run has. Higher is worse."""
    measures, settings = {}, run.record["settings"]
    if run.suspects is not None:
        measures["suspicion"] = run.suspects.set_index("row_id").chance_wrong
    # With periods, the rows that were paid for earlier are not valued again.
    each_row = settings["valuation"]["players"] == "rows" and settings["payout"]["period"] is None
    if each_row and (method := _first_method(run)):
        measures["value"] = -run.values.set_index("row_id")[method]
    return pd.DataFrame(measures)
