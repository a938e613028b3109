"""The clean stage: suspect labels, a cleaned copy, curves, and which data to get next."""

from pathlib import Path

from dataworth.base import published
from dataworth.base.files import write_json
from dataworth.cleaning.records import CleaningRecord
from dataworth.cleaning.run import Materials, RowValues, check_cleaning, run_cleaning
from dataworth.pipeline.context import Run
from dataworth.pipeline.stage import Outcome
from dataworth.report import review
from dataworth.report.cleaning import cleaning_sentences
from dataworth.tables.candidates import load_candidates
from dataworth.tables.export import write_csv
from dataworth.tables.table import Table
from dataworth.valuation.result import ValueResult

# The CSV is for spreadsheets. The Parquet file keeps types, and every text as it is.
ALSO_PARQUET = ("suspects", "cleaned")


def check(run: Run) -> None:
    if run.dataset.target:
        check_cleaning(run.settings, run.dataset)


def clean(run: Run, folder: Path, valuations: dict[str, ValueResult]) -> Outcome:
    if not run.dataset.target:
        (folder / "suspects.csv").write_text("row_id\n")
        return Outcome()
    # A model from outside cannot be fitted again.
    model = None if run.settings.model.uri else run.new_model(*_embedded_candidates(run))
    record, tables, notes = run_cleaning(
        Materials(run.settings, run.dataset, model, _row_values(run, valuations), run.engine)
    )
    for stem, table in tables.items():
        write_csv(table, folder / f"{stem}.csv")
        if record and stem in ALSO_PARQUET:
            table.to_parquet(folder / f"{stem}.parquet", index=False)
    if record is None:
        return Outcome(notes=notes)
    write_json(folder / published.CLEANING, record.model_dump())
    summary = [text for _, text in cleaning_sentences(record, tables["suspects"])]
    if record.review:
        summary.insert(0, review.summary(record.review).text)
    return Outcome(summary=summary, notes=notes, metrics=_metrics(record))


def _embedded_candidates(run: Run) -> list[Table]:
    if not (run.dataset.embeddings and run.settings.cleaning.candidates):
        return []
    pool = load_candidates(run.settings.cleaning.candidates, run.settings.data, run.dataset)
    run.embed(pool)
    return [pool]


def _row_values(run: Run, valuations: dict[str, ValueResult]) -> dict[str, RowValues]:
    if run.settings.valuation.players != "rows":
        return {}
    return {
        method: RowValues(run.spread(result.values), result.converged, result.precision)
        for method, result in valuations.items()
    }


def _metrics(record: CleaningRecord) -> dict[str, float]:
    metrics: dict[str, float] = {"flagged": record.suspects.flagged}
    if record.review and record.review.test:
        metrics["review_test_gain"] = record.review.test.gain
    if cut := record.cut:
        metrics["dropped"] = cut.removed
        gains = {"test_gain": cut.test, "test_log_loss_gain": cut.test_log_loss}
        metrics |= {name: gain.gain for name, gain in gains.items() if gain}
    return metrics
