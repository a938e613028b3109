"""A pipeline run's payout, and the record of all that decided it."""

import platform
from pathlib import Path

import pandas as pd
from llvmlite.binding import get_host_cpu_name

from dataworth.base.errors import InputError
from dataworth.base.files import FORMAT, read_record, write_json
from dataworth.base.hashing import code_version, file_hash, folder_hashes, json_hash
from dataworth.base.names import match_column
from dataworth.cleaning.review import suspects_as_delivered
from dataworth.market.files import MANIFEST
from dataworth.market.identity import REVISIONS, deciding_settings, payout_id
from dataworth.market.settlement import Payout, settle
from dataworth.pipeline.context import Run
from dataworth.settings.payout import paying_method
from dataworth.valuation.result import ValueResult


def pay_for(run: Run, valuations: dict[str, ValueResult] | None = None) -> Payout:
    """The payout of a run that has a budget, from `valuations` if they are there already."""
    settings = run.settings
    method = paying_method(settings.valuation.methods, settings.valuation.truncation)
    result = (valuations or {}).get(method) or run.value(method)
    assert run.credits is not None
    return settle(run.credits, result, deciding_settings(settings, run.dataset))


def check_same_revisions(run: Run) -> None:
    """The hub can move a model unasked, and a retry must not then pass for another payout."""
    settings, dataset = run.settings, run.dataset
    last = read_record(settings.output.folder / MANIFEST) or {}
    before = last.get("settings", {}).get(REVISIONS, {})
    as_before = deciding_settings(settings, dataset) | {REVISIONS: before}
    if payout_id(dataset.sha256, as_before) != last.get("payout_id"):
        return
    for column, name in settings.data.embed.items():
        own = match_column(column, dataset.embeddings) or column
        model, paid_with = dataset.embeddings[own].model, before.get(own)
        if not model.local and model.revision not in (paid_with, name.partition("@")[2]):
            raise InputError(
                f"{name} has changed on the hub since payout {last['payout_id']} was made from "
                f"these rows. In data.embed, name {model.name}@{paid_with} to repeat that payout, "
                f"or {model.name}@{model.revision} to make another."
            )


def read_suspects(path: Path | None, payout: Payout) -> pd.DataFrame | None:
    if not suspects_hash(path):
        return None
    return suspects_as_delivered(pd.read_parquet(path), payout.credits.dataset.train.row_ids)


def suspects_hash(path: Path | None) -> str | None:
    """None if labels were not judged. DVC then leaves an empty file."""
    return file_hash(path) if path and path.is_file() and path.stat().st_size else None


def processor() -> str:
    return f"{platform.system()} {platform.machine()} {get_host_cpu_name()}"


def write_manifest(payout: Payout, suspects: Path | None, folder: Path) -> None:
    """`folder` holds the payout's other files, and nothing else."""
    dataset, deciding = payout.credits.dataset, payout.deciding
    write_json(
        folder / MANIFEST,
        {
            "format": FORMAT,
            "payout_id": payout.id,
            "data_sha256": dataset.sha256,
            "settings_sha256": json_hash(deciding),
            "code_sha256": code_version(),
            "seed": deciding["valuation.seed"],
            "processor": processor(),
            "settings": deciding,
            "inputs": dataset.files,
            "ledger_sha256": payout.credits.history.head,
            "suspects_sha256": suspects_hash(suspects),
            "outputs": folder_hashes(folder),
        },
    )
