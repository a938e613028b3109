"""Trace the predictions for rows of a finished run, which are named by their ids."""

from dataclasses import dataclass

import pandas as pd
from scipy.special import expit

import dataworth
from dataworth.base.columns import aligned
from dataworth.base.errors import InputError
from dataworth.base.intervals import Z_95
from dataworth.base.methods import with_caveat
from dataworth.base.words import listing, quoted, shorten
from dataworth.pipeline.context import Run
from dataworth.tables.table import Dataset
from dataworth.valuation.result import ValueResult

ROWS_SHOWN = 10


@dataclass(frozen=True)
class Traced:
    """`table` has a line for each training row, from the highest value down."""

    labels: pd.Series
    result: ValueResult
    table: pd.DataFrame
    of_classes: bool


def trace_rows(run: Run, row_ids: list[str], label: str | None, max_fits: int | None) -> Traced:
    if run.settings.model.uri:
        raise InputError(
            "A trace refits the model, and this run audited one from model.uri: "
            "trace a run that trains its model, with model.name."
        )
    dataset, train = run.dataset, run.dataset.train
    rows, labels = _find(dataset, list(dict.fromkeys(row_ids)))
    if label is not None:
        labels = pd.Series(_read_label(label, dataset), labels.index)
    result = dataworth.trace(
        run.new_model(),
        train.features,
        train.labels,
        rows,
        labels,
        sample_weight=train.weights,
        max_fits=max_fits,
        seed=run.settings.valuation.seed,
        n_jobs=-1,
        task=dataset.task,
    )
    table = pd.DataFrame({"row_id": train.row_ids, "provider": train.providers}, dtype=str)
    table = table.assign(label=train.labels).join(result.to_frame())
    table = table.sort_values("value", ascending=False, kind="stable")
    return Traced(labels, result, table, dataset.task == "classification")


def _find(dataset: Dataset, row_ids: list[str]) -> tuple[pd.DataFrame, pd.Series]:
    tables = [table for table in (dataset.train, dataset.valid, dataset.test) if len(table)]
    rows = pd.concat([table.features.set_axis(table.row_ids) for table in tables])
    labels = pd.concat([table.labels.set_axis(table.row_ids) for table in tables])
    if unknown := [row_id for row_id in row_ids if row_id not in rows.index]:
        examples = quoted(rows.index[-3:])
        raise InputError(f"No row has the id {quoted(unknown)}: ids look like {examples}.")
    return rows.loc[row_ids], labels.loc[row_ids]


def _read_label(text: str, dataset: Dataset) -> object:
    if dataset.task == "regression":
        try:
            return float(text)
        except ValueError:
            raise InputError(f"The label {text!r} is no number: give one, such as 2.5.") from None
    classes = {str(label): label for label in sorted(dataset.train.labels.unique())}
    if text not in classes:
        raise InputError(f"No training row has the label {text!r}: give one of {quoted(classes)}.")
    return classes[text]


def trace_lines(traced: Traced) -> list[str]:
    result, table = traced.result, traced.table
    labels = traced.labels.unique()
    whose, target = (
        listing(traced.labels.index),
        f"{labels[0]}" if len(labels) == 1 else "its label",
    )
    mean = "" if len(traced.labels) == 1 else "mean "
    if traced.of_classes:
        now, before = (
            f"{odds:+.2f} ({expit(odds):.1%})" for odds in (result.score, result.baseline)
        )
        first = f"{whose}: the {mean}log-odds of {target} are {now}, against {before} with no rows."
    else:
        first = f"{whose}: the prediction's {mean}distance from {target} is {-result.score:.4g}"
        first += f", against {-result.baseline:.4g} with no rows."
    lines = [first]
    sides = {"towards": table[table["value"] > 0], "away from": table[table["value"] < 0][::-1]}
    for side, rows in sides.items():
        title = f"Training rows that pushed it most {side} {target}, by {result.method} value"
        state = result.method, result.converged, result.precision
        lines += ["", f"{with_caveat(title, *state)}:", *_listed(rows.head(ROWS_SHOWN))]
    return lines


def _listed(rows: pd.DataFrame) -> list[str]:
    names = aligned(row.dropna().tolist() for _, row in rows[["row_id", "provider"]].iterrows())
    labels = (shorten(str(label), 24) for label in rows["label"])
    return [
        f"  {name}  {row.value:+10.3g} ± {Z_95 * row.stderr:<8.2g}  label {label}"
        for name, row, label in zip(names, rows.itertuples(), labels, strict=True)
    ] or ["  none"]
