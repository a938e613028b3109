"""A valuation's result as Parquet and JSON inside its stage's folder."""

import json
from dataclasses import fields
from pathlib import Path

import numpy as np
import pandas as pd

from dataworth.valuation.result import Totals, ValueResult

_TABLES = ("values", "stderr", "history", "totals")


def write_result(result: ValueResult, stage_folder: Path) -> None:
    folder = stage_folder / ".result"
    folder.mkdir()
    pd.concat([result.values, result.stderr], axis=1).to_parquet(folder / "players.parquet")
    result.history.to_parquet(folder / "history.parquet")
    if totals := result.totals:
        by_account = totals.replicates.T.add_prefix("replicate_")
        by_account = by_account.assign(
            value=totals.values, stderr=totals.stderr, converged=totals.converged
        )
        by_account.to_parquet(folder / "totals.parquet")
        if totals.redraws is not None:
            np.save(folder / "redraws.npy", totals.redraws)
    rest = {f.name: getattr(result, f.name) for f in fields(result) if f.name not in _TABLES}
    (folder / "rest.json").write_text(json.dumps(rest, default=lambda number: number.item()))


def read_result(stage_folder: Path) -> ValueResult:
    folder = stage_folder / ".result"
    players, totals = pd.read_parquet(folder / "players.parquet"), None
    if (folder / "totals.parquet").exists():
        by_account = pd.read_parquet(folder / "totals.parquet")
        values, stderr = by_account.pop("value"), by_account.pop("stderr")
        converged = bool(by_account.pop("converged").all())
        redraws = np.load(path) if (path := folder / "redraws.npy").exists() else None
        totals = Totals(
            values,
            stderr,
            by_account.T.reset_index(drop=True),
            redraws=redraws,
            converged=converged,
        )
    return ValueResult(
        values=players.iloc[:, 0],
        stderr=players.iloc[:, 1],
        history=pd.read_parquet(folder / "history.parquet"),
        totals=totals,
        **json.loads((folder / "rest.json").read_text()),
    )
