"""Which stages a run has and what each depends on, worked out without reading a table."""

import os
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from dataworth.base.errors import InputError
from dataworth.base.files import FORMAT, read_record, write_json
from dataworth.base.hashing import code_version, file_hash, json_hash
from dataworth.pipeline.outputs import check_destination, read_published
from dataworth.settings.payout import paying_method
from dataworth.settings.root import Settings
from dataworth.tables.formats.files import input_files


@dataclass(frozen=True)
class RunPlan:
    """`keys` holds, for each stage that is on, the hash of all that decides its files."""

    settings: Settings
    inputs: dict[str, str]
    keys: dict[str, str]
    fingerprint: str

    def folder(self, stage: str) -> Path:
        return self.settings.output.store_folder / "stages" / f"{stage}-{self.keys[stage][:32]}"

    def is_done(self) -> bool:
        """Whether the outputs and MLflow already hold this very run."""
        published = read_published(self.settings.output.folder) or {}
        return published.get("fingerprint") == self.fingerprint and not self.owes_log()

    def owes_log(self) -> bool:
        is_logged = read_record(self._log_receipt) == self._log_entry()
        return self.settings.tracking.enabled and not is_logged

    def mark_logged(self) -> None:
        write_json(self._log_receipt, self._log_entry())

    @property
    def _log_receipt(self) -> Path:
        return self.settings.output.store_folder / "logged.json"

    def _log_entry(self) -> dict[str, Any]:
        # Hashed, because the address may hold a password.
        where = json_hash(os.environ.get("MLFLOW_TRACKING_URI"), self.settings.tracking.experiment)
        return {"format": FORMAT, "fingerprint": self.fingerprint, "where": where}


def make_plan(settings: Settings) -> RunPlan:
    files = files_to_read(settings)
    _check_folders(settings, files)
    inputs = {str(path): file_hash(path) for path in files}
    sections = settings.deciding_results()
    pool = inputs.get(str(settings.cleaning.candidates))
    tables = {str(path): inputs[str(path)] for path in input_files(settings.data)}
    screening = {**sections["payout"], "budget": settings.payout.budget is not None}
    del screening["currency"], screening["decimals"]
    sampling = {**sections["valuation"], "methods": None}
    reading = settings.data_to_read().model_dump(mode="json")

    keys = {"ingest": json_hash(code_version(), tables, reading, settings.valuation.seed)}
    model = json_hash(keys["ingest"], sections["model"], model_identity(settings))
    # Models are stored only for MLflow's sake.
    keeps_models = settings.tracking.enabled
    keys["train"] = json_hash(model, settings.valuation.metric, keeps_models)
    for name in settings.valuation.methods:
        pays = name == payer(settings)
        keys[f"value-{name}"] = json_hash(model, sampling, screening, name, pays)
    keys["collect"] = values = json_hash(list(keys.items()))
    if settings.audit.enabled:
        keys["audit"] = json_hash(model, sections["audit"], keeps_models)
    if settings.payout.budget is not None:
        keys["pay"] = json_hash(values, sections["payout"])
    if settings.cleaning.enabled:
        keys["clean"] = json_hash(values, sections["cleaning"], pool)
    return RunPlan(settings, inputs, keys, json_hash(keys, sections))


def files_to_read(settings: Settings) -> list[Path]:
    files = input_files(settings.data)
    if settings.cleaning.enabled and (pool := settings.cleaning.candidates):
        if not pool.is_file():
            raise InputError(f"There is no file {pool}; correct cleaning.candidates.")
        files = [*files, pool]
    return files


def payer(settings: Settings) -> str | None:
    """The method whose values are paid by."""
    if settings.payout.budget is None:
        return None
    return paying_method(settings.valuation.methods, settings.valuation.truncation)


def model_identity(settings: Settings) -> str | None:
    """What a model's name stands for today: an alias can move, and a module can be edited."""
    if settings.model.uri:
        from dataworth.services.mlflow_models import outside_model_identity

        return outside_model_identity(settings)
    module = (settings.model.name or "").replace(":", ".").rpartition(".")[0]
    if not module or module.startswith("sklearn."):
        return None
    try:
        spec = find_spec(module)
    except (ImportError, ValueError):
        return None  # Refused by name when the estimator is made.
    return file_hash(Path(spec.origin)) if spec and spec.origin and spec.has_location else None


def _check_folders(settings: Settings, files: list[Path]) -> None:
    out = settings.output.folder
    for source in (settings.data.train, settings.data.valid, settings.data.test):
        if source and out.resolve().is_relative_to(source.resolve()):
            raise InputError(
                f"The outputs would go into {source}, and be read as data by the next run; "
                "choose another --out."
            )
    check_destination(out, files)
