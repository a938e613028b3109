"""A pipeline run's payout, and the record of all that decided it."""

import platform
from pathlib import Path

import pandas as pd
from llvmlite.binding import get_host_cpu_name

from dataworth.base.files import FORMAT, write_json
from dataworth.base.hashing import code_version, file_hash, folder_hashes, json_hash
from dataworth.cleaning.review import suspects_as_delivered
from dataworth.market.files import MANIFEST
from dataworth.market.identity import deciding_settings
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
    return settle(run.credits, result, deciding_settings(settings))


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
