"""What differs between the last run's outputs and this run's."""

import json
import shutil
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import pandas as pd

from dataworth.base import published
from dataworth.base.files import write_json
from dataworth.base.logs import logger
from dataworth.base.methods import METHODS
from dataworth.base.words import count
from dataworth.pipeline.moves import PROVIDER_STEP, ROW_STEP, Paired, really_moved, unshared_noise
from dataworth.pipeline.run_files import LostOutput, RunFiles
from dataworth.pipeline.snapshot import Snapshot, take_snapshot
from dataworth.report.changes_record import (
    AmountChange,
    Changes,
    Difference,
    ProviderMove,
    ProviderValue,
    RowMove,
    Rows,
    SplitChange,
)

_MOST_SHOWN = 5


def write_changes(old: RunFiles, new: RunFiles) -> list[str]:
    """Returns the ids of the rows that are new to the model, if `new` replaces another run."""
    if not old.record:
        return []
    try:
        if old.record["fingerprint"] == new.record["fingerprint"]:
            # The same run again, to log it or to mend an output: what changed before still stands.
            if path := old.find(published.CHANGES):
                shutil.copyfile(path, new.folder / published.CHANGES)
            return []
        before = take_snapshot(old)
    except LostOutput as lost:
        logger.warning(
            "%s was edited or deleted, and the store has no copy, so this run cannot say what "
            "changed since the last one.",
            lost,
        )
        return []
    after = take_snapshot(new)
    write_json(new.folder / published.CHANGES, compare(before, after).model_dump(mode="json"))
    rows = _match_rows(before, after)
    return rows.new_id[_differs_to_the_model(rows)].dropna().tolist()


def compare(old: Snapshot, new: Snapshot) -> Changes:
    rows = _match_rows(old, new)
    kept = rows.dropna()
    shifted = kept[kept.old_split != kept.new_split]
    moved, providers = {}, {}
    for method in [name for name in new.values if name in METHODS and name in old.values]:
        moved[method], providers[method] = _moves(old, new, kept, method)
    changes = Changes(
        rows=Rows(
            added=rows.new_id[rows.old_id.isna()].tolist(),
            removed=rows.old_id[rows.new_id.isna()].tolist(),
            edited=kept.new_id[kept.old_content != kept.new_content].tolist(),
        ),
        changed_split=[
            SplitChange(row_id=row.new_id, before=row.old_split, after=row.new_split)
            for row in shifted.itertuples()
        ],
        validation_changed=all(
            sorted(old.validation[name]) != sorted(new.validation[name])
            for name in ("example", "content")
        ),
        settings=_differences(old.settings, new.settings),
        scores=_differences(old.scores, new.scores),
        moved=moved,
        providers=providers,
        amounts=[
            AmountChange(provider=provider, before=amount.before, after=amount.after)
            for provider, amount in _differences(old.amounts, new.amounts).items()
        ],
        new_violations=[one for key, one in new.violations.items() if key not in old.violations],
    )
    return changes.model_copy(update={"summary": list(_summary(changes))})


def _match_rows(before: Snapshot, after: Snapshot) -> pd.DataFrame:
    """Pairs of old and new rows, with a gap on one side for a row that was added or removed."""
    old, new, pairs = before.rows.add_prefix("old_"), after.rows.add_prefix("new_"), []
    # Without data.id, the ids are row numbers. They shift when a row is inserted, so come last.
    for key in ("full_id",) if before.has_ids and after.has_ids else ("content", "inputs"):
        same = old.assign(copy=old.groupby(f"old_{key}").cumcount()).merge(
            new.assign(copy=new.groupby(f"new_{key}").cumcount()),
            left_on=[f"old_{key}", "copy"],
            right_on=[f"new_{key}", "copy"],
        )
        pairs.append(same.drop(columns="copy"))
        old, new = old[~old.old_id.isin(same.old_id)], new[~new.new_id.isin(same.new_id)]
    return pd.concat([*pairs, old.merge(new, "outer", left_on="old_id", right_on="new_id")])


def _differs_to_the_model(rows: pd.DataFrame) -> pd.Series:
    """Neither an edit of a cell that the model never sees counts, nor a new data.exclude."""
    return (rows.old_example != rows.new_example) & (rows.old_content != rows.new_content)


def _differences(before: Mapping[str, Any], after: Mapping[str, Any]) -> dict[str, Difference]:
    return {
        key: Difference(before=before.get(key), after=after.get(key))
        for key in {**before, **after}
        if before.get(key) != after.get(key)
    }


def _moves(
    old: Snapshot, new: Snapshot, kept: pd.DataFrame, method: str
) -> tuple[list[RowMove | ProviderMove], list[ProviderValue]]:
    """The players that really moved, and every provider's value."""
    if not (old.values_rows and new.values_rows):
        providers = _provider_values(old, new, method, 1.0)
        return [ProviderMove.model_validate(dict(one)) for one in providers if one.moved], providers
    rows = _paired(old.values.reindex(kept.old_id), new.values.reindex(kept.new_id), method)
    unshared = unshared_noise(rows, ~_differs_to_the_model(kept).to_numpy())
    moved, ids = really_moved(rows, unshared, ROW_STEP), kept.new_id.to_numpy()
    return [
        RowMove(row_id=ids[at], before=rows.before[at], after=rows.after[at])
        for at in np.argsort(-rows.distances, kind="stable")
        if moved[at]
    ], _provider_values(old, new, method, unshared)


def _provider_values(
    old: Snapshot, new: Snapshot, method: str, unshared: float
) -> list[ProviderValue]:
    names = old.providers.index.union(new.providers.index)
    totals = _paired(old.providers.reindex(names), new.providers.reindex(names), method)
    moved = really_moved(totals, unshared, PROVIDER_STEP)
    before, after = ([None if np.isnan(one) else one for one in side] for side in totals[:2])
    # One that came or went has moved from, or to, nothing.
    distances = np.abs(np.nan_to_num(totals.after) - np.nan_to_num(totals.before))
    return [
        ProviderValue(provider=names[at], before=before[at], after=after[at], moved=moved[at])
        for at in np.argsort(-distances, kind="stable")
    ]


def _paired(before: pd.DataFrame, after: pd.DataFrame, method: str) -> Paired:
    values, stderr = (
        [side[name].to_numpy(np.float64) for side in (before, after)]
        for name in (method, f"{method}_stderr")
    )
    return Paired(values[0], values[1], np.hypot(*stderr))


def _summary(changes: Changes) -> Iterator[str]:
    yield "Rows: " + ", ".join(f"{len(ids):,} {kind}" for kind, ids in changes.rows) + "."
    if changes.changed_split:
        yield f"{count(len(changes.changed_split), 'row')} went to another split."
    if changes.validation_changed:
        yield "The validation rows changed, which moves every value."
    for key, setting in changes.settings.items():
        yield f"{key} went from {json.dumps(setting.before)} to {json.dumps(setting.after)}."
    for name, score in changes.scores.items():
        if score.before is not None and score.after is not None:
            yield f"{name} went from {score.before:.4f} to {score.after:.4f}."
    for method in changes.moved:
        yield _what_moved(changes, method)
    for one in changes.amounts[:_MOST_SHOWN]:
        before, after = ("nothing" if n is None else f"{n:f}" for n in (one.before, one.after))
        yield f"{one.provider}'s amount went from {before} to {after}."
    if (n_more := len(changes.amounts) - _MOST_SHOWN) > 0:
        yield f"{count(n_more, 'more amount')} changed."
    yield from (f"New violation: {one.text}" for one in changes.new_violations)


def _what_moved(changes: Changes, method: str) -> str:
    ids = {one.row_id for one in changes.moved[method] if isinstance(one, RowMove)}
    parts = []
    if ids:
        parts.append(f"{count(len(ids), 'row')} ({len(ids & {*changes.rows.edited}):,} edited)")
    if n_providers := sum(one.moved for one in changes.providers[method]):
        parts.append(count(n_providers, "provider"))
    if not parts:
        return f"{method}: no value clearly moved."
    return f"{method}: the value of {' and of '.join(parts)} clearly moved."
