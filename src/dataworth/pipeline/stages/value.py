"""The value stage: one valuation method, whose rounds of shards run on the workers."""

from pathlib import Path

from dataworth.base.errors import InputError
from dataworth.base.methods import is_biased
from dataworth.games.metrics.metric import make_metric
from dataworth.games.preparing import prepare
from dataworth.market.checks import check_provider_count
from dataworth.models.adapters import without_frozen_steps
from dataworth.pipeline.context import Run
from dataworth.pipeline.stage import Outcome
from dataworth.pipeline.stages.results import write_result
from dataworth.pipeline.table import payer
from dataworth.shapley.sampling import Sampling
from dataworth.shapley.stopping import Stopping
from dataworth.tables.alignment import label_rows
from dataworth.valuation.forecast import forecast as warn_early
from dataworth.valuation.plan import Plan
from dataworth.valuation.recipe import recipe_for


def value(run: Run, folder: Path, method: str) -> Outcome:
    result = run.value(method)
    write_result(result, folder)
    measures = ("score", "baseline", "converged", "n_fits", "n_failures")
    metrics = {name: float(getattr(result, name)) for name in measures}
    if is_biased(result.method):
        metrics["measured_error"] = result.precision
    notes = [f"{result.method}: {note}" for note in result.notes]
    return Outcome(notes=notes, metrics=metrics, label=result.method)


def check(run: Run, method: str) -> None:
    train, n_players = run.dataset.train, len(run.dataset.train)
    check_provider_count(train)
    if method == "gradient" and train.weights is not None:
        raise InputError(
            "Method 'gradient' takes no weights; use method 'tmc', or move the column from "
            "data.weight to data.exclude."
        )
    if grouped := run.settings.valuation.players == "providers":
        if train.providers is None:
            raise InputError(
                "valuation.players is providers, but the rows name none; give --provider "
                "(data.provider), or a folder with one file a provider."
            )
        n_players = train.providers.nunique()
    recipe_for(method).check(without_frozen_steps(run.new_model()), n_players, grouped)


def forecast(run: Run, method: str) -> None:
    valuation, train, valid = run.settings.valuation, run.dataset.train, run.dataset.valid
    rows = train.features, train.labels, valid.features, valid.labels
    estimator, problem = prepare(
        run.new_model(), *rows, run.dataset.task, valuation.seed, sample_weight=train.weights
    )
    metric, members = make_metric(valuation.metric, problem), None
    if valuation.players == "providers":
        members = label_rows(train.providers, train.features.index, "groups").members()
    sampling = Sampling(valuation.seed, valuation.truncation)
    limits = valuation.model_dump(include={"precision", "max_fits", "max_seconds"})
    if method == payer(run.settings):
        # What the condition is does not change the forecast.
        limits |= {"until": lambda estimate: False, "waits": False}
    warn_early(estimator, metric, Plan(method, sampling, Stopping(**limits), members))
