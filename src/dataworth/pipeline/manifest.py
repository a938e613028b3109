"""A pipeline run's payout, and the record of all that decided it."""

import platform
from pathlib import Path
from typing import Any

from llvmlite.binding import get_host_cpu_name

from dataworth.base.files import FORMAT, write_json
from dataworth.base.hashing import code_version, folder_hashes, json_hash
from dataworth.base.money import as_amount, minor_units
from dataworth.market.files import MANIFEST
from dataworth.market.settlement import Payout, settle
from dataworth.pipeline.context import Run
from dataworth.settings.payout import paying_method
from dataworth.settings.root import Settings, flatten
from dataworth.valuation.result import ValueResult

# Where the files lie decides nothing; their content is hashed instead.
_PLACES = ("data.train", "data.valid", "data.test")


def deciding_settings(settings: Settings) -> dict[str, Any]:
    sections = settings.model_dump(mode="json", include={"data", "model", "valuation", "payout"})
    valuation, payout = settings.valuation, settings.payout
    budget = as_amount(minor_units(payout.budget or 0, payout.decimals), payout.decimals)
    return {key: value for key, value in flatten(sections) if key not in _PLACES} | {
        "valuation.methods": [paying_method(valuation.methods, valuation.truncation)],
        "payout.budget": f"{budget:f}",
    }


def pay_for(run: Run, valuations: dict[str, ValueResult] | None = None) -> Payout:
    """The payout of a run that has a budget, from `valuations` if they are there already."""
    settings = run.settings
    method = paying_method(settings.valuation.methods, settings.valuation.truncation)
    result = (valuations or {}).get(method) or run.value(method)
    assert run.ledger is not None
    # Without the code's version: a retry after an upgrade is still the same payout.
    basis = json_hash(run.dataset.sha256, deciding_settings(settings))
    return settle(run.ledger, result, settings.payout, basis)


def processor() -> str:
    return f"{platform.system()} {platform.machine()} {get_host_cpu_name()}"


def write_manifest(payout: Payout, settings: Settings, folder: Path) -> None:
    """`folder` holds the payout's other files, and nothing else."""
    dataset, deciding = payout.ledger.dataset, deciding_settings(settings)
    write_json(
        folder / MANIFEST,
        {
            "format": FORMAT,
            "payout_id": payout.id,
            "data_sha256": dataset.sha256,
            "settings_sha256": json_hash(deciding),
            "code_sha256": code_version(),
            "seed": settings.valuation.seed,
            "processor": processor(),
            "settings": deciding,
            "inputs": dataset.files,
            "outputs": folder_hashes(folder),
        },
    )
