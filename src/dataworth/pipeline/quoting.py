"""A quote for a file of rows, beside the rows of a finished run. Nothing is written."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from dataworth.base.errors import InputError
from dataworth.compute.engine import local_engine
from dataworth.market.checks import check
from dataworth.market.quote import DELIVERY, Quote, make_quote
from dataworth.market.request import payout_settings
from dataworth.pipeline.context import Run
from dataworth.pipeline.manifest import pay_for
from dataworth.settings.root import Settings
from dataworth.tables.candidates import load_candidates
from dataworth.tables.dataset import make_dataset
from dataworth.tables.embedded import cells_of
from dataworth.tables.parsing.reading import TRAIN, Reading
from dataworth.tables.table import Dataset, joined


def quote_file(run: Run, file: Path, budget: str | None) -> Quote:
    run, terms = run.as_delivered(), run.settings.payout
    if budget is None and terms.budget is None:
        raise InputError("That run had no budget to quote a part of; give --budget.")
    if not file.exists():
        raise InputError(f"There is no file {file}; name the table of rows on offer.")
    if budget is not None:
        terms = payout_settings(**dict(terms) | {"budget": budget})
    settings = run.settings.model_copy(update={"payout": terms})
    check(settings, run.dataset)
    accepted = Run(settings, _with_delivery(run.dataset, settings, file), latest=DELIVERY)
    return make_quote(pay_for(accepted), accepted.value)


def _with_delivery(dataset: Dataset, settings: Settings, file: Path) -> Dataset:
    train, rows = dataset.train, load_candidates(file, settings.data_to_read(), dataset)
    if rows.labels.isna().all():
        raise InputError(f"{file} has no labels in {dataset.target!r}; a quote needs them.")
    for name, embedding in dataset.embeddings.items():
        embedding.fill(cells_of(name, rows), local_engine(-1), keep=False)
    rows = replace(
        rows,
        row_ids=f"{DELIVERY}:" + rows.row_ids.str.removeprefix("candidate:"),
        providers=pd.Series(DELIVERY, rows.labels.index, dtype="str"),
        withheld=rows.withheld[[]],
    )
    tables = {TRAIN: joined(train, rows), "valid": dataset.valid}
    if len(dataset.test):
        tables["test"] = dataset.test
    # The run's rows are typed and labelled already, and must keep the inputs that they have.
    settled: dict[str, Any] = {
        "labels": {},
        "target_above": None,
        "task": dataset.task,
        "keep": [*train.features],
    }
    reading = Reading(tables, dataset.target, dataset.header, [], embeddings=dataset.embeddings)
    return make_dataset(reading, settings.data.model_copy(update=settled), settings.valuation.seed)
