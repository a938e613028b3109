"""Each provider's figures over the runs of one output folder.

Like changes.json, history.parquet is made when a run is published, from the outputs that it
replaces. No stage reads it.
"""

from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from dataworth.base import published
from dataworth.base.files import read_record
from dataworth.base.methods import METHODS, is_biased
from dataworth.pipeline.declines import find_declines
from dataworth.pipeline.outputs import read_output
from dataworth.report.finding import Finding
from dataworth.report.history import ALL_ROWS, latest_findings
from dataworth.tables.review.matching import fingerprints
from dataworth.tables.table import Table, read_dataset

MOST_RUNS = 200


def write_history(old: Path, new: Path) -> None:
    """Nothing is written for a first run."""
    earlier = _history_so_far(old)
    if earlier is None:
        return
    last, record = earlier.iloc[-1], read_output(new / published.RUN)
    if last.fingerprint != record["fingerprint"]:
        now = provider_figures(new).merge(_declines(old, new), "left", "provider")
        kept = earlier[earlier.run > last.run + 1 - MOST_RUNS]
        earlier = pd.concat([kept, _as_run(last.run + 1, now, record)], ignore_index=True)
    if earlier.run.nunique() > 1:
        earlier.to_parquet(new / published.HISTORY, index=False)


def published_declines(out: Path, name: str | None = None) -> list[Finding]:
    """What the run in `out` found. `name` stands for each provider's."""
    if published.HISTORY not in (read_record(out / published.RUN) or {}).get("files", ()):
        return []
    return list(latest_findings(pd.read_parquet(out / published.HISTORY), name))


def _history_so_far(out: Path) -> pd.DataFrame | None:
    """A damaged file is not worth a run: the history then starts again."""
    if (record := read_record(out / published.RUN)) is None:
        return None
    with suppress(OSError, ValueError):
        if published.HISTORY in record["files"]:
            return pd.read_parquet(out / published.HISTORY)
    with suppress(OSError, ValueError, KeyError):
        return _as_run(1, provider_figures(out), record)
    return None


def _as_run(number: int, figures: pd.DataFrame, record: dict[str, Any]) -> pd.DataFrame:
    figures.insert(0, "run", number)
    return figures.assign(**{key: record[key] for key in ("data_sha256", "fingerprint")})


def provider_figures(folder: Path) -> pd.DataFrame:
    """A row a provider of the run in `folder`. What the run did not work out is missing."""
    record, metrics = read_output(folder / published.RUN), read_output(folder / published.METRICS)
    method = next((name for name in metrics if name in METHODS), None)
    totals = pd.read_parquet(folder / published.PROVIDERS).set_index("provider")
    if totals.empty:
        totals = pd.DataFrame({"rows": record["rows"]["train"]}, [ALL_ROWS])
        if method:
            totals[method] = pd.read_parquet(folder / published.VALUES)[method].sum()
    figures = totals.reindex(columns=["rows", method, f"{method}_stderr"])
    figures.columns = ["rows", "value", "stderr"]
    if method:
        figures["converged"] = metrics[method]["converged"]
    if method and is_biased(method):
        figures[f"{method}_error"] = metrics[method]["precision"]
    suspects = _suspects(folder)
    figures["suspect_share"] = suspects.flagged.groupby(suspects.provider.fillna(ALL_ROWS)).mean()
    paid = read_output(folder / published.PAYOUT).get("providers", [])
    figures["amount"] = pd.Series({one["provider"]: one["amount"] for one in paid}, dtype=float)
    texts = {"method": method, "metric": method and metrics[method]["metric"]}
    figures = figures.astype({"suspect_share": float}).assign(**texts)
    return figures.astype(dict.fromkeys(texts, "str")).rename_axis("provider").reset_index()


def _declines(old: Path, new: Path) -> pd.DataFrame:
    dataset = read_dataset(new / published.DATASET)
    changed = read_output(new / published.CHANGES).get("rows", {})
    train = dataset.as_delivered().train
    is_new = train.row_ids.isin([*changed.get("added", ()), *changed.get("edited", ())])
    if is_new.any() and (old / published.REVIEWED).exists():
        # A row that a withdrawn verdict brings back was delivered long ago.
        is_new &= ~fingerprints(train).isin(pd.read_parquet(old / published.REVIEWED).fingerprint)
    providers = np.full(len(train), ALL_ROWS) if train.providers is None else train.providers
    has_classes = dataset.task == "classification" and dataset.target
    classes = pd.factorize(train.labels)[0] if has_classes else np.zeros(len(train))
    return find_declines(_badness(new, train), np.asarray(providers), is_new.to_numpy(), classes)


def _badness(folder: Path, train: Table) -> pd.DataFrame:
    measures, suspects = {}, _suspects(folder).set_index("row_id")
    if len(suspects):
        measures["suspicion"] = suspects.chance_wrong
    values = pd.read_parquet(folder / published.VALUES).dropna(subset="row_id")
    method = next((name for name in values if name in METHODS), None)
    # With periods, the rows that were paid for earlier are not valued again.
    has_periods = read_output(folder / published.RUN)["settings"]["payout"]["period"] is not None
    if method and len(values) and not has_periods:
        measures["value"] = -values.set_index("row_id")[method]
    # A review mends the earlier rows, beside which any new ones would look worse.
    verdicts = suspects.get("verdict", pd.Series(dtype=str))
    reviewed = verdicts.index[verdicts.fillna("") != ""]
    badness = pd.DataFrame(measures).drop(reviewed, errors="ignore")
    return badness.reindex(train.row_ids).reset_index(drop=True)


def _suspects(folder: Path) -> pd.DataFrame:
    path = folder / published.SUSPECTS
    if path.exists() and path.stat().st_size:
        return pd.read_parquet(path)
    return pd.DataFrame(columns=["row_id", "provider", "chance_wrong", "flagged"])
