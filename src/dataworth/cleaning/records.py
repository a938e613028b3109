"""The parts of cleaning.json, and the cleaned copy."""

from dataclasses import asdict
from typing import Any

import numpy as np
import pandas as pd

from dataworth.cleaning.acquisition import CandidateRanking
from dataworth.cleaning.cut import Cut
from dataworth.tables.table import Table

Record = dict[str, Any]
SHOWN = 6


def suspects_record(suspects: pd.DataFrame, has_classes: bool) -> Record:
    def flags_by(column: str) -> list[Record]:
        flags = suspects["flagged"].groupby(suspects[column].astype(str).rename("name"))
        tally = flags.agg(rows="size", flagged="sum").reset_index()
        return tally.sort_values("flagged", ascending=False, kind="stable").to_dict("records")

    return {
        "rows": len(suspects),
        "flagged": int(suspects["flagged"].sum()),
        "by_label": flags_by("label") if has_classes else [],
        "by_provider": flags_by("provider"),
    }


def cut_record(cut: Cut) -> Record:
    return {
        "rows": len(cut.keep),
        "removed": int((~cut.keep).sum()),
        "order": cut.order,
        "metric": cut.metric,
        "valid": asdict(cut.valid),
        "test": cut.test and asdict(cut.test),
        "tried": cut.tried.to_dict("records"),
    }


def segments_record(segments: pd.DataFrame, mean: float) -> Record | None:
    """The segments furthest above and below the mean, by the near ends of their intervals."""
    if segments.empty:
        return None
    sureness = (segments["value"] - mean).abs() - 2 * segments["stderr"]
    ranked = segments.assign(sureness=sureness).sort_values(
        ["stands_out", "sureness"], ascending=False
    )
    above = ranked["value"] > mean
    return {
        "mean": mean,
        "tried": len(segments),
        "highest": segments.loc[ranked[above].index[:SHOWN].sort_values()].to_dict("records"),
        "lowest": segments.loc[ranked[~above].index[:SHOWN].sort_values()[::-1]].to_dict("records"),
    }


def candidates_record(ranking: CandidateRanking, row_ids: pd.Series, labelled: bool) -> Record:
    best = ranking.predicted_value.head(SHOWN)
    return {
        "rows": len(row_ids),
        "r2": ranking.r2,
        "labelled": labelled,
        "best": [{"row_id": row_ids[row], "value": value} for row, value in best.items()],
    }


def whole_rows(table: Table, target: str, id_name: str, provider_name: str) -> pd.DataFrame:
    """All columns of a table, in input order. The user's own columns keep their names."""
    rows = pd.concat([table.features, table.withheld, table.labels.rename(target)], axis="columns")
    for name, column in ((provider_name, table.providers), (id_name, table.row_ids)):
        if column is not None and name not in rows:
            rows.insert(0, name, column)
    return rows.iloc[np.argsort(table.position)]
