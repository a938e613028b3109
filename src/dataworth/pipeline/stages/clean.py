"""The clean stage: suspect labels, a cleaned copy, curves, and which data to get next."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import dataworth
from dataworth.base.files import FORMAT, write_json
from dataworth.base.methods import method_name
from dataworth.cleaning import checks, records
from dataworth.cleaning.acquisition import rank_candidates, value_segments
from dataworth.cleaning.curves import count_curves, value_curves
from dataworth.cleaning.cut import Cut, choose_cut
from dataworth.cleaning.refits import fit_seconds, make_learner
from dataworth.cleaning.suspects import FEWEST_ROWS, find_suspects
from dataworth.pipeline.context import Run
from dataworth.pipeline.stage import Outcome
from dataworth.report.findings import cleaning_findings
from dataworth.tables.candidates import load_candidates
from dataworth.tables.export import write_csv
from dataworth.tables.table import Table
from dataworth.valuation.result import ValueResult

# Nominal seconds that the curves, and their leave-one-out values, may each take unasked.
SECONDS_UNASKED = 45
FEWEST_STEPS, MOST_STEPS = 3, 10


def check(run: Run) -> None:
    checks.check(run.settings, run.dataset)


def clean(run: Run, folder: Path, valuations: dict[str, ValueResult]) -> Outcome:
    values, notes = _row_values(run, valuations), list[str]()
    record: dict[str, Any] = dict.fromkeys(["suspects", "cut", "segments", "candidates"])
    if len(run.dataset.train) + len(run.dataset.valid) < FEWEST_ROWS:
        write_csv(pd.DataFrame(columns=["row_id"]), folder / "suspects.csv")
        return Outcome(notes=[f"Labels are not judged on fewer than {FEWEST_ROWS} rows."])

    suspects, metrics = _suspects(run, values, valuations), {}
    record["suspects"] = records.suspects_record(suspects, run.dataset.task == "classification")
    metrics["flagged"] = record["suspects"]["flagged"]
    # A model from outside cannot be fitted again.
    if not run.settings.model.uri:
        cut = _cut(run, suspects, values, folder)
        record["cut"], suspects["dropped"] = records.cut_record(cut), ~cut.keep
        metrics["dropped"] = record["cut"]["removed"]
        if cut.test:
            metrics["test_gain"] = cut.test.gain
    _write_table(suspects, folder / "suspects")
    if values:
        notes += _curves(run, values, suspects, folder)
        record |= _next_data(run, next(iter(values.values())), folder)
    elif run.settings.cleaning.candidates:
        notes.append("cleaning.candidates is not ranked, because the rows are not valued.")
    write_json(folder / "cleaning.json", {"format": FORMAT, **record})
    summary = [finding.text for finding in cleaning_findings(record)]
    return Outcome(summary=summary, notes=notes, metrics=metrics)


def _row_values(run: Run, valuations: dict[str, ValueResult]) -> dict[str, np.ndarray]:
    """Each method's value of every training row."""
    if run.settings.valuation.players != "rows":
        return {}
    spread = run.credits.spread if run.credits else np.asarray
    return {method: spread(result.values) for method, result in valuations.items()}


def _rows(table: Table) -> tuple[pd.DataFrame, pd.Series]:
    return table.features, table.labels


def _can_test(run: Run) -> bool:
    return run.dataset.test.labels.nunique() > 1


def _options(run: Run) -> dict[str, Any]:
    valuation = run.settings.valuation
    return {"metric": valuation.metric, "task": run.dataset.task, "seed": valuation.seed}


def _write_table(frame: pd.DataFrame, stem: Path) -> None:
    """The CSV is for spreadsheets. The Parquet file keeps types, and every text as it is."""
    write_csv(frame, stem.with_suffix(".csv"))
    frame.to_parquet(stem.with_suffix(".parquet"), index=False)


def _suspects(
    run: Run, values: dict[str, np.ndarray], valuations: dict[str, ValueResult]
) -> pd.DataFrame:
    train, valid = run.dataset.train, run.dataset.valid
    suspects = find_suspects(
        *_rows(train),
        *_rows(valid),
        providers=train.providers,
        task=run.dataset.task,
        seed=run.settings.valuation.seed,
    )
    suspects.insert(0, "row_id", train.row_ids)
    suspects.insert(1, "provider", train.providers)
    for method, row_values in values.items():
        suspects[method] = row_values[suspects.index]
        suspects[f"{method}_converged"] = valuations[method].converged
    return suspects


def _cut(run: Run, suspects: pd.DataFrame, values: dict[str, np.ndarray], folder: Path) -> Cut:
    dataset, names = run.dataset, run.settings.data
    cut = choose_cut(
        run.new_model(),
        *_rows(dataset.train),
        *_rows(dataset.valid),
        *(_rows(dataset.test) if _can_test(run) else (None, None)),
        chance_wrong=suspects["chance_wrong"],
        values=next(iter(values.values()), None),
        max_share=run.settings.cleaning.max_share,
        engine=run.engine("cut"),
        **_options(run),
    )
    kept = dataset.train.take(cut.keep.to_numpy())
    rows = records.whole_rows(
        kept, dataset.target, names.id or "row_id", names.provider or "provider"
    )
    _write_table(dataset.in_file_order(rows), folder / "cleaned")
    return cut


def _curves(
    run: Run, values: dict[str, np.ndarray], suspects: pd.DataFrame, folder: Path
) -> list[str]:
    """Writes curves.csv if it can, and returns notes on what it left out."""
    if not _can_test(run):
        return ["There are no removal or addition curves, which need test rows; give data.test."]
    dataset, model, options, notes = run.dataset, run.new_model(), _options(run), []
    train, valid, test = _rows(dataset.train), _rows(dataset.valid), _rows(dataset.test)
    seconds = fit_seconds(make_learner(model, *train, *valid, **options))
    affordable = min(int(SECONDS_UNASKED / seconds / count_curves(len(values) + 2)), MOST_STEPS)
    steps = run.settings.cleaning.curve_steps
    if steps is None and affordable < FEWEST_STEPS:
        return [
            "The curves would take long with this model; set cleaning.curve_steps to draw them."
        ]

    rankings = {method_name(method): row_values for method, row_values in values.items()}
    if "loo" not in values and seconds * len(dataset.train) > SECONDS_UNASKED:
        notes.append(
            "The curves lack leave-one-out, which is slow here; add loo to valuation.methods."
        )
    elif "loo" not in values:
        loo = dataworth.value(
            model, *train, *valid, method="loo", engine=run.engine("loo"), **options
        )
        rankings[method_name("loo")] = loo.values.to_numpy()
    rankings["Suspects"] = -suspects["chance_wrong"].sort_index().to_numpy()
    curves = value_curves(
        model,
        *train,
        *test,
        rankings,
        steps=steps or affordable,
        engine=run.engine("curves"),
        **options,
    )
    write_csv(curves, folder / "curves.csv")
    return notes


def _next_data(run: Run, values: np.ndarray, folder: Path) -> dict[str, Any]:
    dataset, train = run.dataset, run.dataset.train
    columns = pd.concat([train.features, train.labels.rename(dataset.target)], axis="columns")
    segments = value_segments(columns, values)
    write_csv(segments, folder / "segments.csv")
    record = {"segments": records.segments_record(segments, float(values.mean()))}
    if path := run.settings.cleaning.candidates:
        pool = load_candidates(path, run.settings.data, dataset)
        labelled = bool(pool.labels.notna().all())
        ranking = rank_candidates(
            train.features,
            values,
            pool.features,
            y=train.labels,
            y_candidates=pool.labels if labelled else None,
            seed=run.settings.valuation.seed,
        )
        ranked = ranking.predicted_value.to_frame()
        ranked.insert(0, "row_id", pool.row_ids)
        write_csv(ranked, folder / "candidates.csv")
        record["candidates"] = records.candidates_record(ranking, pool.row_ids, labelled)
    return record
