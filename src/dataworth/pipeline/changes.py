"""What differs between the last run's outputs and this run's."""

import json
import shutil
from pathlib import Path
from typing import Any

import pandas as pd

from dataworth.base.files import FORMAT, write_json
from dataworth.base.intervals import Z_95
from dataworth.base.methods import METHODS
from dataworth.base.words import count
from dataworth.pipeline.outputs import RECORD_FILE, read_published
from dataworth.settings.root import RESULT_SECTIONS, Settings, flatten
from dataworth.tables.identity import row_hashes
from dataworth.tables.table import Dataset, Table, read_dataset

CHANGES_FILE = "changes.json"
_MOST_SHOWN = 5


def write_changes(old: Path, new: Path) -> None:
    before, after = read_published(old), _read(new, RECORD_FILE)
    if before is None:
        return
    if before["fingerprint"] == after["fingerprint"]:
        # The same run again, for MLflow's sake: what changed before it still stands.
        if CHANGES_FILE in before["files"]:
            shutil.copy(old / CHANGES_FILE, new)
        return
    has_ids = all(record["settings"]["data"]["id"] for record in (before, after))
    datasets = read_dataset(old / "dataset"), read_dataset(new / "dataset")
    rows = _match_rows(_delivered_rows(datasets[0]), _delivered_rows(datasets[1]), has_ids)
    changes = {
        "rows": {
            "added": rows.new_id[rows.old_id.isna()].tolist(),
            "removed": rows.old_id[rows.new_id.isna()].tolist(),
            "edited": rows.dropna().query("old_content != new_content").new_id.tolist(),
        },
        "validation_changed": len({frozenset(_contents(one.valid)) for one in datasets}) > 1,
        "settings": _differences(_settings(before), _settings(after)),
        "scores": _differences(_scores(old), _scores(new)),
        "moved": _moved(old, new, rows.dropna()),
        "amounts": [
            {"provider": provider, **amounts}
            for provider, amounts in _differences(_amounts(old), _amounts(new)).items()
        ],
        "new_violations": [
            found for key, found in _violations(new).items() if key not in _violations(old)
        ],
    }
    write_json(new / CHANGES_FILE, {"format": FORMAT, "summary": _summary(changes), **changes})


def _read(folder: Path, name: str) -> dict[str, Any]:
    path = folder / name
    return json.loads(path.read_bytes() or "{}") if path.exists() else {}


def _contents(table: Table) -> pd.Series:
    cells = [table.features, table.withheld, table.labels.rename(" label")]
    if table.providers is not None:
        cells.append(table.providers.rename(" provider"))
    if table.weights is not None:
        cells.append(pd.Series(table.weights, name=" weight"))
    return pd.Series(row_hashes(pd.concat(cells, axis=1))).astype(str)


def _delivered_rows(dataset: Dataset) -> pd.DataFrame:
    """The rows of the training files, whichever split they fell into."""
    tables = (
        [dataset.train] if dataset.valid_given else [dataset.train, dataset.valid, dataset.test]
    )
    rows = [pd.DataFrame({"id": table.row_ids, "content": _contents(table)}) for table in tables]
    return pd.concat(rows, ignore_index=True).drop_duplicates("id").sort_values("id")


def _match_rows(old: pd.DataFrame, new: pd.DataFrame, has_ids: bool) -> pd.DataFrame:
    """Pairs of old and new rows, with a gap on one side for a row that was added or removed."""
    old, new = old.add_prefix("old_"), new.add_prefix("new_")
    same = pd.DataFrame()
    if not has_ids:
        # Row numbers shift when a row is inserted, so equal rows are paired first.
        same = old.assign(copy=old.groupby("old_content").cumcount()).merge(
            new.assign(copy=new.groupby("new_content").cumcount()),
            left_on=["old_content", "copy"],
            right_on=["new_content", "copy"],
        )
        same = same.drop(columns="copy")
        old, new = old[~old.old_id.isin(same.old_id)], new[~new.new_id.isin(same.new_id)]
    return pd.concat([same, old.merge(new, "outer", left_on="old_id", right_on="new_id")])


def _differences(before: dict[str, Any], after: dict[str, Any]) -> dict[str, dict[str, Any]]:
    return {
        key: {"before": before.get(key), "after": after.get(key)}
        for key in before | after
        if before.get(key) != after.get(key)
    }


def _settings(record: dict[str, Any]) -> dict[str, Any]:
    """With defaults for the settings that the run's release did not have."""
    recorded = dict(flatten({name: record["settings"][name] for name in RESULT_SECTIONS}))
    least = Settings.model_validate({"data": {"train": "", "target": recorded["data.target"]}})
    return dict(flatten(least.deciding_results())) | recorded


def _scores(folder: Path) -> dict[str, float]:
    model = _read(folder, "metrics.json")["model"]
    return {
        f"{model['metric']} on {rows} rows": model[key]
        for key, rows in (("valid_score", "validation"), ("test_score", "test"))
    }


def _amounts(folder: Path) -> dict[str, str]:
    providers = _read(folder, "payout.json").get("providers", [])
    return {one["provider"]: one["amount"] for one in providers}


def _violations(folder: Path) -> dict[tuple[str, ...], dict[str, Any]]:
    found = _read(folder, "audit.json").get("violations", [])
    return {(one["kind"], one["protected"], *sorted(one["inputs"])): one for one in found}


def _moved(old: Path, new: Path, pairs: pd.DataFrame) -> dict[str, Any]:
    """Rows or providers whose 95% intervals in the two runs do not meet, largest move first."""
    before, after = (pd.read_parquet(folder / "values.parquet") for folder in (old, new))
    key = "row_id"
    if before.row_id.isna().all() and after.row_id.isna().all():
        key, pairs = "provider", pd.DataFrame({"old_id": after.provider, "new_id": after.provider})
    both = pairs.merge(before.add_prefix("old_"), left_on="old_id", right_on=f"old_{key}").merge(
        after.add_prefix("new_"), left_on="new_id", right_on=f"new_{key}"
    )
    moved = {}
    for method in [name for name in after if name in METHODS and name in before]:
        rows = pd.DataFrame(
            {key: both.new_id, "before": both[f"old_{method}"], "after": both[f"new_{method}"]}
        )
        distance = (rows.after - rows.before).abs()
        noise = Z_95 * (both[f"old_{method}_stderr"] + both[f"new_{method}_stderr"])
        largest_first = distance[distance > noise + 1e-12].sort_values(ascending=False).index
        moved[method] = rows.loc[largest_first].to_dict("records")
    return moved


def _summary(changes: dict[str, Any]) -> list[str]:
    rows = {kind: len(ids) for kind, ids in changes["rows"].items()}
    lines = ["Rows: " + ", ".join(f"{n:,} {kind}" for kind, n in rows.items()) + "."]
    if changes["validation_changed"]:
        lines.append("The validation rows changed.")
    for key, pair in changes["settings"].items():
        lines.append(
            f"{key} went from {json.dumps(pair['before'])} to {json.dumps(pair['after'])}."
        )
    for name, pair in changes["scores"].items():
        if None not in pair.values():
            lines.append(f"{name} went from {pair['before']:.4f} to {pair['after']:.4f}.")
    for method, moved in changes["moved"].items():
        lines.append(f"{method}: {count(len(moved), 'value')} moved by more than their intervals.")
    for one in changes["amounts"][:_MOST_SHOWN]:
        before, after = (one[side] or "nothing" for side in ("before", "after"))
        lines.append(f"{one['provider']}'s amount went from {before} to {after}.")
    if (n_more := len(changes["amounts"]) - _MOST_SHOWN) > 0:
        lines.append(f"{count(n_more, 'more amount')} changed.")
    return lines + [f"New violation: {one['text']}" for one in changes["new_violations"]]
