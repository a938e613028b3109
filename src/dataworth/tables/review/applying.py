"""A dataset with its review applied."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from dataworth.base.errors import InputError
from dataworth.base.words import counted, quoted
from dataworth.settings.data import DataSettings
from dataworth.tables.dataset import dataset_digest, in_content_order
from dataworth.tables.formats.files import is_image_folder
from dataworth.tables.parsing.weights import check_weights
from dataworth.tables.review.labels import are_alike, new_labels, read_labels
from dataworth.tables.review.matching import CHANGED, NO_ROW, find_rows, fingerprints
from dataworth.tables.review.verdicts import DROP, REPLACE, RIGHT, Verdicts, read_verdicts
from dataworth.tables.table import DROPPED_BY_REVIEW, Dataset, Table

APPLIED, LAPSED = "applied", "lapsed"


def apply_review(dataset: Dataset, path: Path, data: DataSettings) -> Dataset:
    """Replace labels and drop training rows as the file says. The split stays as it is."""
    if not dataset.target:
        raise InputError("The rows have no labels to review; unset cleaning.review.")
    verdicts, train = read_verdicts(path, data), dataset.train
    lines = _without_outcomes(verdicts.table)
    found = _rows_as_judged(verdicts, dataset, data)
    rows = found["row"][found["row"] != NO_ROW]
    decided = _decisions(verdicts, rows, dataset, data)

    judged = train.take(rows.to_numpy())
    n_unpinned = decided.index.isin(lines.index[lines["fingerprint"] == ""]).sum()
    now = {"row_id": judged.row_ids, "label": judged.labels, "fingerprint": fingerprints(judged)}
    for name, column in now.items():
        lines.loc[rows.index, name] = column.astype("str").to_numpy()
    replacements = decided["label"].astype("str").where(decided["verdict"] == REPLACE, "")
    lines.loc[decided.index, "new_label"] = replacements
    status = np.where(found["row"] == NO_ROW, LAPSED, APPLIED)
    lines = lines.assign(status=status, reason=found["reason"]).astype("str")
    lines = lines.drop(rows.index.difference(decided.index)).reset_index(drop=True)
    notes = [*dataset.notes, *_notes(lines, n_unpinned, path, data)]
    return _changed(replace(dataset, review=lines, notes=notes), decided, path, data)


def applied(dataset: Dataset) -> pd.Series:
    """The verdicts in force, by row id."""
    if dataset.review is None:
        return pd.Series(dtype="str")
    return dataset.review[dataset.review["status"] == APPLIED].set_index("row_id")["verdict"]


def tally(dataset: Dataset) -> dict[str, int]:
    assert dataset.review is not None
    verdicts = applied(dataset)
    kinds = {"right": RIGHT, "replaced": REPLACE, "dropped": DROP}
    counts = {name: int((verdicts == verdict).sum()) for name, verdict in kinds.items()}
    return counts | {"lapsed": len(dataset.review) - len(verdicts)}


def reviewed_alike(rows: Table, dataset: Dataset) -> Table:
    """Copies of training rows, such as a ledger keeps, changed as the review changed those."""
    before, after = dataset.as_delivered().train, dataset.train
    changes = applied(dataset).loc[lambda verdicts: verdicts != RIGHT]
    old = before.take(before.row_ids.isin(changes.index).to_numpy())
    places = _by_content(old).get_indexer(_by_content(rows))
    ids = pd.Series(old.row_ids.array.take(places, allow_fill=True))
    labels, is_replaced = rows.labels.copy(), ids.map(changes) == REPLACE
    labels[is_replaced] = after.labels.set_axis(after.row_ids)[ids[is_replaced]].to_numpy()
    return replace(rows, labels=labels).take((ids.map(changes) != DROP).to_numpy())


def _by_content(table: Table) -> pd.MultiIndex:
    keys = pd.DataFrame({"hash": table.hashes(), "provider": table.providers}).fillna("")
    return pd.MultiIndex.from_frame(keys.assign(turn=keys.groupby([*keys]).cumcount()))


def _without_outcomes(lines: pd.DataFrame) -> pd.DataFrame:
    """A copy of reviewed.csv has an earlier run's. The user's own columns make way for ours."""
    outcomes = ["status", "reason"]
    if set(outcomes) <= set(lines) and lines["status"].isin([APPLIED, LAPSED, ""]).all():
        return lines.drop(columns=outcomes)
    return lines.rename(columns={name: f"{name} (yours)" for name in outcomes})


def _rows_as_judged(verdicts: Verdicts, dataset: Dataset, data: DataSettings) -> pd.DataFrame:
    """Without a fingerprint, the label that was judged is the only sign of a change."""
    lines = verdicts.table
    found = find_rows(lines, dataset, has_ids=data.id is not None)
    unpinned = lines.index[(found["row"] != NO_ROW) & (lines["fingerprint"] == "")]
    then = read_labels(verdicts, "label", unpinned, dataset, data)
    changed = then.index[~are_alike(dataset.train.labels[found["row"][then.index]], then)]
    found.loc[changed, ["row", "reason"]] = NO_ROW, CHANGED
    replaces = unpinned[lines["verdict"][unpinned] == REPLACE].difference(changed)
    new = new_labels(verdicts, replaces, dataset, data)
    done = new.index[are_alike(dataset.train.labels[found["row"][new.index]], new)]
    found.loc[done, ["row", "reason"]] = NO_ROW, "the row has the new label already"
    return found


def _decisions(
    verdicts: Verdicts, rows: pd.Series, dataset: Dataset, data: DataSettings
) -> pd.DataFrame:
    """By line, once for each row: its `row`, its `verdict` and the `label` that it is to have."""
    lines = verdicts.table.loc[rows.index]
    labels = dataset.train.labels[rows].set_axis(rows.index)
    new = new_labels(verdicts, rows.index, dataset, data)
    differs = rows.index.isin(new.index[~are_alike(labels[new.index], new)])
    if (odd := differs != (lines["verdict"] == REPLACE)).any():
        line = lines[odd].iloc[0]
        raise InputError(
            f"Row {line.row_id!r} has the label {str(labels[line.name])!r}, so the verdict "
            f"{line.verdict!r} with the new label {line.new_label!r} on "
            f"{verdicts.place(line.name)} contradicts itself. Write {REPLACE} with another label "
            f"in new_label, or {RIGHT} or {DROP} with none."
        )
    labels[differs] = new[rows.index[differs]]
    decided = lines[["verdict"]].assign(row=rows, label=labels).drop_duplicates()
    if (again := decided["row"].duplicated()).any():
        first, second = decided.index[decided["row"] == decided["row"][again.idxmax()]][:2]
        raise InputError(
            f"Row {lines['row_id'][first]!r} has verdicts that contradict each other, on "
            f"{verdicts.place(first)} and {verdicts.place(second)}; remove one."
        )
    return decided


def _changed(dataset: Dataset, decided: pd.DataFrame, path: Path, data: DataSettings) -> Dataset:
    if (decided["verdict"] == RIGHT).all():
        return dataset
    delivered, labels = dataset.train, dataset.train.labels.copy()
    labels.iloc[decided["row"]] = decided["label"].to_numpy()
    dropped = np.isin(np.arange(len(labels)), decided["row"][decided["verdict"] == DROP])
    train = in_content_order(replace(delivered, labels=labels).take(~dropped))
    if train.labels.nunique() < 2:
        raise InputError(f"{path} leaves the training rows fewer than two labels; drop fewer rows.")
    check_weights(train)
    left_out = delivered.listed(dropped, "train", DROPPED_BY_REVIEW)
    return replace(
        dataset,
        train=train,
        sha256=dataset_digest({"train": train, "valid": dataset.valid, "test": dataset.test}, data),
        left_out=pd.concat([dataset.left_out, left_out], ignore_index=True),
        delivered=delivered,
        delivered_sha256=dataset.sha256,
    )


def _notes(lines: pd.DataFrame, n_unpinned: int, path: Path, data: DataSettings) -> list[str]:
    lapsed = lines[lines["status"] == LAPSED].groupby("reason")["row_id"]
    notes = [
        f"{counted(len(ids), 'verdict')} in {path.name} lapsed ({reason}): {quoted(ids)}."
        for reason, ids in lapsed
    ]
    if n_unpinned:
        risk = "a change in the row's inputs would go unseen"
        if data.id is None and not is_image_folder(data.train):
            risk = "a row added above would move the verdict to another row"
        notes.append(
            f"{path.name} has {counted(n_unpinned, 'verdict')} without a fingerprint, so {risk}. "
            "The output reviewed.csv has the same verdicts with fingerprints; use a copy of it."
        )
    return notes
