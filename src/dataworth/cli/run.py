"""`dataworth run`."""

import os
from pathlib import Path
from typing import Annotated, Any

import typer

from dataworth.base.errors import InputError
from dataworth.cli.gate import gate
from dataworth.cli.options import (
    PARAMS,
    Assignments,
    Budget,
    Id,
    Params,
    Protected,
    Provider,
    SplitBy,
    Target,
    Time,
    Weight,
)


def run(
    params: Params = None,
    train: Annotated[
        Path | None, typer.Option(help="A table, or a folder with one file a provider.")
    ] = None,
    target: Target = None,
    valid: Annotated[Path | None, typer.Option(help="Validation rows, or split them off.")] = None,
    test: Annotated[Path | None, typer.Option(help="Test rows.")] = None,
    id: Id = None,
    provider: Provider = None,
    time: Time = None,
    split_by: SplitBy = None,
    weight: Weight = None,
    budget: Budget = None,
    protected: Protected = None,
    assignments: Assignments = None,
    out: Annotated[
        Path | None, typer.Option(help="The folder for all that the run writes.")
    ] = None,
    check_gates: Annotated[
        bool, typer.Option("--gate/--no-gate", help="Exit with status 3 if a gate fails.")
    ] = True,
) -> None:
    """Value the training rows, audit the model, pay providers and write the report."""
    from dataworth.services.imports import find_users_modules
    from dataworth.services.signals import run_stoppably
    from dataworth.settings.loading import load_settings, parse_assignment

    flags = {
        "data.train": train,
        "data.target": target,
        "data.valid": valid,
        "data.test": test,
        "data.id": id,
        "data.provider": provider,
        "data.time": time,
        "data.split_by": split_by,
        "data.weight": weight,
        "payout.budget": budget,
        "audit.protected": protected,
        "output.folder": out,
    }
    overrides: dict[str, Any] = {key: flag for key, flag in flags.items() if flag is not None}
    if out:
        overrides["output.store"] = None
    overrides.update(map(parse_assignment, assignments or []))
    says_what = overrides.keys() & {"data.target", "model.uri", "audit.decision"}
    if train and not params and not (says_what and "output.folder" in overrides):
        raise InputError("--train also needs --target COL and --out DIR; give both.")
    settings = load_settings(params or (None if train else PARAMS), overrides)
    find_users_modules(Path(), (params or PARAMS).parent)

    def work() -> None:
        from dataworth.cli.launch import launch
        from dataworth.pipeline.alerts import alerting
        from dataworth.pipeline.settling import SETTLED_INPUTS

        # A tick reports the run that it starts, and a DVC experiment is nobody else's concern.
        if os.environ.keys() & {SETTLED_INPUTS, "DVC_EXP_NAME"}:
            return launch(settings)
        with alerting(settings.alerts, settings.output, "the output of `dataworth run`"):
            launch(settings)

    run_stoppably(work, "Finished shards are kept: run the same command again to resume.")
    if check_gates:
        gate(settings.output.folder)
