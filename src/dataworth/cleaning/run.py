"""All of the cleaning of one run: its record, its tables, and notes on what was left out."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from dataworth.base.methods import is_biased, method_name, with_caveat
from dataworth.base.names import find_column
from dataworth.cleaning import records
from dataworth.cleaning.acquisition import rank_candidates, value_segments
from dataworth.cleaning.choosing import Choice, make_choice
from dataworth.cleaning.curves import count_curves, value_curves
from dataworth.cleaning.cut import Cut, choose_cut
from dataworth.cleaning.refits import (
    LOG_LOSS,
    METRIC,
    TEST,
    VALID,
    Fitting,
    Labelled,
    fit_seconds,
    gain_of,
    make_learner,
    measured_gain,
)
from dataworth.cleaning.review import review_record, suspects_after_review
from dataworth.cleaning.suspects import FEWEST_ROWS
from dataworth.compute.engine import Engine
from dataworth.settings.root import Settings
from dataworth.tables.candidates import load_candidates
from dataworth.tables.embedded import as_numbers, with_paths
from dataworth.tables.parsing.columns import whole_if_possible
from dataworth.tables.review.applying import applied
from dataworth.tables.review.matching import fingerprints
from dataworth.tables.table import Dataset, Table
from dataworth.valuation.value import value

# Estimated seconds that the curves, and their leave-one-out values, may each take unasked.
SECONDS_UNASKED = 45
FEWEST_STEPS, MOST_STEPS = 3, 10


class RowValues(NamedTuple):
    """One method's value of every training row."""

    values: np.ndarray
    converged: bool
    precision: float


@dataclass(frozen=True)
class Materials:
    """`model` is unfitted, or None if it cannot be fitted again. The first method leads."""

    settings: Settings
    dataset: Dataset
    model: Any
    valuations: dict[str, RowValues]
    engine: Callable[[str], Engine]

    @property
    def values(self) -> np.ndarray | None:
        return next((valued.values for valued in self.valuations.values()), None)

    @property
    def caveat(self) -> dict[str, float]:
        """The column that must stand beside figures made of `values`, if those are biased."""
        leading = list(self.valuations.items())[:1]
        return {f"{name}_error": valued.precision for name, valued in leading if is_biased(name)}

    @property
    def fitting(self) -> Fitting:
        valuation, dataset = self.settings.valuation, self.dataset
        return Fitting(valuation.metric, dataset.task, valuation.seed, dataset.train.weights)

    @property
    def train(self) -> Labelled:
        return self.dataset.train.features, self.dataset.train.labels

    @property
    def valid(self) -> Labelled:
        return self.dataset.valid.features, self.dataset.valid.labels

    @property
    def test(self) -> Labelled:
        """Rows of one label can judge nothing, so they count as none."""
        test = self.dataset.test
        return (test.features, test.labels) if test.labels.nunique() > 1 else (None, None)


class Cleaning(NamedTuple):
    """`tables` are by the stems of their files. With too few rows, there is no `record`."""

    record: records.CleaningRecord | None
    tables: dict[str, pd.DataFrame]
    notes: list[str]


def check_cleaning(settings: Settings, dataset: Dataset) -> None:
    """What can be refused before any valuation has been paid for."""
    if path := settings.cleaning.candidates:
        load_candidates(path, settings.data, dataset)


def run_cleaning(given: Materials) -> Cleaning:
    dataset, notes = given.dataset, list[str]()
    if len(dataset.train) + len(dataset.valid) < FEWEST_ROWS:
        tables = {"suspects": pd.DataFrame(columns=["row_id"])}
        return Cleaning(None, tables, [f"Labels are not judged on fewer than {FEWEST_ROWS} rows."])
    suspects = _suspects(given)
    tables = {"suspects": suspects}
    parts: dict[str, Any] = {
        "suspects": records.SuspectsRecord.of(suspects, dataset.task == "classification")
    }
    if dataset.review is not None:
        parts["review"] = review_record(dataset, given.model, given.test, given.fitting)
    if given.model is not None:
        cut = _cut(given, suspects)
        suspects["dropped"] = ~cut.keep
        parts["cut"], tables["cleaned"] = _cut_record(cut), _cleaned_copy(given, cut)
    if given.values is not None:
        curves, notes = _curves(given, suspects)
        tables |= {} if curves is None else {"curves": curves}
        columns = with_paths(dataset.train).features.assign(
            **{dataset.target: dataset.train.labels}
        )
        tables["segments"] = value_segments(columns, given.values).assign(**given.caveat)
        if len(tables["segments"]):
            parts["segments"] = records.SegmentsRecord.of(tables["segments"], given.values.mean())
    if path := given.settings.cleaning.candidates:
        if given.model is None:
            notes.append("cleaning.candidates is not ranked, since model.uri cannot be refitted.")
        else:
            pool = load_candidates(path, given.settings.data, dataset)
            parts["candidates"], tables["candidates"] = _candidates(given, pool)
    return Cleaning(records.CleaningRecord(**parts), tables, notes)


def _suspects(given: Materials) -> pd.DataFrame:
    train = given.dataset.train
    suspects = suspects_after_review(given.dataset, given.fitting.seed)
    suspects.insert(0, "row_id", train.row_ids)
    suspects.insert(1, "provider", train.providers)
    for method, valued in given.valuations.items():
        suspects[method] = valued.values[suspects.index]
        suspects[f"{method}_converged"] = valued.converged
        if is_biased(method):
            suspects[f"{method}_error"] = valued.precision
    delivered = given.dataset.as_delivered().train
    return suspects.assign(
        fingerprint=suspects["row_id"].map(fingerprints(delivered).set_axis(delivered.row_ids))
    )


def _cut(given: Materials, suspects: pd.DataFrame) -> Cut:
    return choose_cut(
        given.model,
        *given.train,
        *given.valid,
        *given.test,
        chance_wrong=suspects["chance_wrong"],
        values=given.values,
        spared=given.dataset.train.row_ids.isin(applied(given.dataset).index),
        max_share=given.settings.cleaning.max_share,
        engine=given.engine("cut"),
        **given.fitting._asdict(),
    )


def _cut_record(cut: Cut) -> records.CutRecord:
    counts = {"rows": len(cut.keep), "removed": (~cut.keep).sum()}
    tried = {"tried": cut.tried.to_dict("records")}
    return records.CutRecord.model_validate(vars(cut) | counts | tried)


def _cleaned_copy(given: Materials, cut: Cut) -> pd.DataFrame:
    """All columns of the kept rows, in input order. The user's own columns keep their names."""
    dataset, names = given.dataset, given.settings.data
    kept = with_paths(dataset.train).take(cut.keep.to_numpy())
    rows = pd.concat([kept.features, kept.withheld, kept.labels.rename(dataset.target)], axis=1)
    added = {names.provider or "provider": kept.providers, names.id or "row_id": kept.row_ids}
    if names.weight and kept.weights is not None:
        added[find_column(names.weight, dataset.header)] = whole_if_possible(kept.weights)
    for name, column in added.items():
        if column is not None and name not in rows:
            rows.insert(0, name, column)
    return dataset.in_file_order(rows.iloc[np.argsort(kept.position)])


def _curves(given: Materials, suspects: pd.DataFrame) -> tuple[pd.DataFrame | None, list[str]]:
    """The curves, if they are quick enough, and notes on what was left out."""
    if given.test[0] is None:
        return None, [
            "There are no removal or addition curves, which need test rows; give data.test."
        ]
    model, options, notes = given.model, given.fitting._asdict(), []
    seconds = fit_seconds(make_learner(model, *given.train, *given.valid, given.fitting))
    n_curves = count_curves(len(given.valuations) + 2)
    affordable = min(int(SECONDS_UNASKED / seconds / n_curves), MOST_STEPS)
    steps = given.settings.cleaning.curve_steps
    if steps is None and affordable < FEWEST_STEPS:
        return None, [
            "The curves would take long with this model; set cleaning.curve_steps to draw them."
        ]

    rankings = {
        with_caveat(method_name(method), method, True, valued.precision): valued.values
        for method, valued in given.valuations.items()
    }
    if "loo" not in given.valuations and seconds * len(suspects) > SECONDS_UNASKED:
        notes.append(
            "The curves lack leave-one-out, which is slow here; add loo to valuation.methods."
        )
    elif "loo" not in given.valuations:
        engine = given.engine("loo")
        loo = value(model, *given.train, *given.valid, method="loo", engine=engine, **options)
        rankings[method_name("loo")] = loo.values.to_numpy()
    rankings["Suspects"] = -suspects["chance_wrong"].sort_index().to_numpy()
    options |= {"steps": steps or affordable, "engine": given.engine("curves")}
    return value_curves(model, *given.train, *given.test, rankings, **options), notes


def _candidates(given: Materials, pool: Table) -> tuple[records.CandidatesRecord, pd.DataFrame]:
    labels = pool.labels if pool.labels.notna().all() else None
    wanted = given.settings.cleaning.n_candidates
    choice = make_choice(
        *(given.model, given.train, given.valid, given.test),
        (pool.features, labels),
        wanted and min(wanted, len(pool)),
        given.fitting,
        given.engine("candidates"),
    )
    ranked, r2 = pd.DataFrame({"row_id": pool.row_ids, "predicted_value": np.nan}), np.nan
    if given.values is not None:
        X, X_pool = as_numbers(given.dataset, given.dataset.train, pool)
        y, seed = given.dataset.train.labels, given.fitting.seed
        by_value = rank_candidates(X, given.values, X_pool, y=y, y_candidates=labels, seed=seed)
        ranked["predicted_value"], r2 = by_value.predicted_value, by_value.r2
    ranked = ranked.iloc[choice.order].assign(
        chosen=np.arange(len(pool)) < choice.n, **given.caveat
    )
    best = ranked.head(min(records.SHOWN, choice.n)).rename(columns={"predicted_value": "value"})
    record = records.CandidatesRecord(
        rows=len(pool),
        r2=r2,
        labelled=labels is not None,
        best=best.to_dict("records"),
        choice=_choice_record(choice),
    )
    return record, ranked


def _choice_record(choice: Choice) -> records.ChoiceRecord:
    trial = choice.trial and {
        "n": choice.trial.n,
        "without": choice.trial.without[TEST, METRIC, 0],
        "valid": gain_of(choice.trial.at_random, choice.trial.chosen, VALID),
        "test": measured_gain(choice.trial.at_random, choice.trial.chosen, TEST),
        "test_log_loss": measured_gain(choice.trial.at_random, choice.trial.chosen, TEST, LOG_LOSS),
    }
    found = {"n": choice.n, "strategy": choice.strategy.words, "metric": choice.metric}
    return records.ChoiceRecord.model_validate(found | {"trial": trial})
