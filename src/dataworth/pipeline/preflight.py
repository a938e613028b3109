"""Reads the tables and refuses a bad request, before anything slow has started."""

import os

from dataworth.base.errors import InputError, RunError
from dataworth.base.hashing import json_hash
from dataworth.pipeline.context import Run
from dataworth.pipeline.plan import RunPlan, make_plan
from dataworth.pipeline.settling import SETTLED_INPUTS
from dataworth.pipeline.store import stored_outcome
from dataworth.settings.root import Settings
from dataworth.tables.dataset import load_dataset
from dataworth.tables.table import Dataset

# The command line reads the tables before the flow starts; the flow need not read them again.
_last_read: dict[str, Dataset] = {}


def checked_dataset(plan: RunPlan) -> Dataset:
    if plan.fingerprint not in _last_read:
        settings = plan.settings
        dataset = load_dataset(settings.data_to_read(), settings.valuation.seed)
        read = {json_hash(plan.inputs), json_hash(make_plan(settings).inputs)}
        if read != {os.environ.get(SETTLED_INPUTS, json_hash(plan.inputs))}:
            raise RunError("The data changed while it was being read; run again when it is whole.")
        _check(settings, dataset)
        methods = settings.valuation.methods
        if due := [one for one in methods if not stored_outcome(plan.folder(f"value-{one}"))]:
            from dataworth.pipeline.forecast import warn_of_long_runs

            warn_of_long_runs(Run(settings, dataset), due)
        _last_read.clear()
        _last_read[plan.fingerprint] = dataset
    return _last_read[plan.fingerprint]


def _check(settings: Settings, dataset: Dataset) -> None:
    if settings.valuation.players == "providers" and dataset.train.providers is None:
        raise InputError(
            "valuation.players is providers, but the rows name none; give --provider "
            "(data.provider), or a folder with one file a provider."
        )
    if settings.payout.budget is not None:
        from dataworth.market.checks import check as check_payout

        check_payout(settings, dataset)
    if settings.audit.enabled:
        from dataworth.audit.checks import check as check_audit

        check_audit(settings, dataset)
    if settings.cleaning.enabled:
        from dataworth.cleaning.checks import check as check_cleaning

        check_cleaning(settings, dataset)
    if not settings.model.uri:
        _check_valuation(Run(settings, dataset))


def _check_valuation(run: Run) -> None:
    from dataworth.valuation.checks import check_method

    valuation, train = run.settings.valuation, run.dataset.train
    grouped = valuation.players == "providers"
    n_players = len(set(train.providers)) if grouped and train.providers is not None else len(train)
    estimator = run.new_model()[-1]
    for method in valuation.methods:
        check_method(method, estimator, n_players, grouped)
    run.metric_on(run.dataset.valid)
