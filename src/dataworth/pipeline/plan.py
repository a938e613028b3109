"""Which stages a run has and what each depends on, worked out without reading a table."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from dataworth.base.errors import InputError
from dataworth.base.files import FORMAT, read_record, write_json
from dataworth.base.hashing import code_version, file_hash, json_hash
from dataworth.pipeline.outputs import check_destination, read_published
from dataworth.pipeline.stage import Stage
from dataworth.pipeline.store import stored_outcome
from dataworth.pipeline.table import STAGES
from dataworth.services.mlflow_store import users_uri
from dataworth.settings.root import Settings, flatten
from dataworth.tables.formats.files import reaches_into


@dataclass(frozen=True)
class Step:
    """A stage of one run. `key` is the hash of all that decides its files.

    `arguments` holds its name among the stage's `each`. `waits` names the steps before it.
    """

    stage: Stage
    name: str
    arguments: tuple[str, ...]
    key: str
    waits: frozenset[str]


@dataclass(frozen=True)
class RunPlan:
    """`steps` holds the stages that are on, by name. `inputs` has the hash of each file read."""

    settings: Settings
    inputs: dict[str, str]
    steps: dict[str, Step]
    fingerprint: str

    def folder(self, step: str) -> Path:
        return self.settings.output.store_folder / "stages" / f"{step}-{self.steps[step].key[:32]}"

    def waves(self) -> Iterator[list[Step]]:
        """The steps in order. Those of one wave can run side by side."""
        done: set[str] = set()
        while left := [step for step in self.steps.values() if step.name not in done]:
            yield (wave := [step for step in left if step.waits <= done])
            done |= {step.name for step in wave}

    def steps_for_workers(self) -> set[str]:
        """Those that are not stored, and are sure to run shards."""
        return {
            name
            for name, step in self.steps.items()
            if step.stage.starts_workers and stored_outcome(self.folder(name)) is None
        }

    def is_done(self) -> bool:
        """Whether the outputs and MLflow already hold this very run."""
        record = read_published(self.settings.output.folder) or {}
        return record.get("fingerprint") == self.fingerprint and not self.owes_log()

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
        where = json_hash(users_uri(), self.settings.tracking.model_dump())
        return {"format": FORMAT, "fingerprint": self.fingerprint, "where": where}


def make_plan(settings: Settings) -> RunPlan:
    files = files_to_read(settings)
    _check_folders(settings, files)
    inputs = {str(path): file_hash(path) for path in files}
    # Several stages ask who the model is, which may take a call to a server.
    ask = cache(lambda question: question(settings))
    steps: dict[str, Step] = {}
    for stage in _stages_on(settings):
        basis = (
            code_version(),
            _settings_read(stage, settings, ask),
            {str(path): inputs[str(path)] for path in stage.files(settings)},
            [step.key for step in steps.values() if step.stage.name in stage.needs],
        )
        earlier = (*stage.needs, *stage.after)
        waits = frozenset(name for name, step in steps.items() if step.stage.name in earlier)
        for arguments in [(one,) for one in stage.each(settings)] if stage.each else [()]:
            name = "-".join((stage.name, *arguments))
            steps[name] = Step(stage, name, arguments, json_hash(name, *basis), waits)
    keys = [step.key for step in steps.values()]
    return RunPlan(settings, inputs, steps, json_hash(keys, settings.deciding_results()))


def files_to_read(settings: Settings) -> list[Path]:
    return [path for stage in _stages_on(settings) for path in stage.files(settings)]


def _stages_on(settings: Settings) -> list[Stage]:
    return [stage for stage in STAGES if stage.when(settings)]


def _settings_read(stage: Stage, settings: Settings, ask: Callable[[Any], Any]) -> list[Any]:
    named = {
        key: value
        for key, value in flatten(settings.model_dump(mode="json"))
        if {key, key.partition(".")[0]} & set(stage.reads) and key not in stage.ignores
    }
    return [named, *map(ask, filter(callable, stage.reads))]


def _check_folders(settings: Settings, files: list[Path]) -> None:
    out = settings.output.folder
    for source in (settings.data.train, settings.data.valid, settings.data.test):
        if source and reaches_into(source, out):
            raise InputError(
                f"The outputs would go into {source}, and be read as data by the next run; "
                "choose another --out."
            )
    check_destination(out, files, [name for one in _stages_on(settings) for name in one.outputs])
