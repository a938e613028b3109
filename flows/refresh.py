"""One tick of a schedule: if the project's data or settings changed, run it and commit it."""

import logging
from contextlib import chdir
from pathlib import Path

from prefect import flow, get_run_logger
from prefect.runtime import flow_run
from prefect.states import Completed, Failed, State

from dataworth.base.columns import printable
from dataworth.base.errors import InputError, RunError
from dataworth.base.files import FORMAT, read_record, write_json
from dataworth.base.hashing import json_hash
from dataworth.base.logs import logger, showing_the_log
from dataworth.pipeline.alerts import alerting, last_named
from dataworth.pipeline.fetching import fetch_sources
from dataworth.pipeline.outputs import failed_gates, read_published
from dataworth.pipeline.plan import RunPlan, files_to_read, make_plan
from dataworth.pipeline.settling import SETTLED_INPUTS, wait_until_settled
from dataworth.pipeline.shielding import shield_users_files
from dataworth.services.commits import commit
from dataworth.services.dvc_project import (
    DVC,
    call,
    data_pointers,
    own_stages,
    read_text,
    read_yaml,
    tool_environment,
)
from dataworth.services.imports import find_users_modules
from dataworth.services.own_changes import file_for_git, own_changes
from dataworth.services.tether import tethered
from dataworth.settings.loading import load_settings
from dataworth.settings.root import Settings

_PARAMS = Path("params.yaml")


@flow(name="dataworth-refresh", persist_result=False)
def refresh(project: str) -> State:
    """`project` is a folder that `dataworth init` made."""
    find_users_modules(Path(project))
    try:
        with chdir(project), showing_the_log(_to_terminal_and_prefect):
            state = _refresh_and_alert()
    except (InputError, RunError) as error:
        state = Failed(message=str(error))
    print(f"{state.timestamp:%Y-%m-%d %H:%M:%S %Z} {state.name}. {state.message or ''}", flush=True)
    return state


def _to_terminal_and_prefect(record: logging.LogRecord) -> None:
    """Prefect starts a tick in a process of its own, where nothing listens to our logger."""
    line = printable(record.getMessage())
    print(line, flush=True)
    get_run_logger().log(record.levelno, line)


def _refresh_and_alert() -> State:
    log = f"Prefect's log of the tick {flow_run.name}"
    try:
        settings = load_settings(_PARAMS)
    except InputError:
        with alerting(*last_named(), log):
            raise
    with alerting(settings.alerts, settings.output, log):
        return _refresh(settings)


def _refresh(settings: Settings) -> State:
    fetch_sources(Path.cwd(), settings)
    plan = make_plan(settings)
    idle = _is_versioned(plan) and plan.is_done()
    if idle:
        shield_users_files(settings.output.folder)
    else:
        wait_until_settled(lambda: files_to_read(settings), settings.schedule.settle_seconds)
        # Read again, since the settings may have changed during the wait too.
        params, settings = read_text(_PARAMS), load_settings(_PARAMS)
        _reproduce(make_plan(settings), params)
    if gates := failed_gates(settings.output.folder):
        return Failed(name="GateFailed", message=" ".join(gates))
    return Completed(name="Unchanged" if idle else "Completed")


def _reproduce(plan: RunPlan, params: str) -> None:
    project = Path.cwd()
    stages = {role: f"dvc.yaml:{name}" for role, name in own_stages(project).items()}
    if "run" not in stages:
        raise InputError(
            "No stage of dvc.yaml calls `dataworth run`; copy the stages of the dvc.yaml that "
            "`dataworth init` writes in an empty folder."
        )
    pointers = data_pointers(project, map(Path, plan.inputs))
    review = file_for_git(project, plan.settings.cleaning.review)
    gate = stages.pop("gate", None)
    # DVC would ask an import's source again, and record a version that was not fetched.
    added = [name for name in pointers if "deps" not in read_yaml(project / name)]
    status, last_line = _run_stages([*added, *stages.values()], plan)
    record = read_published(plan.settings.output.folder) or {}
    if record.get("fingerprint") != plan.fingerprint or (status and not plan.owes_log()):
        raise RunError(last_line)
    if status:
        # Only the log failed, and DVC records no stage that fails.
        call(project, *DVC, "commit", "--force", stages["run"])
    if gate and not failed_gates(plan.settings.output.folder):
        _run_stages([gate], plan)
    message = f"Value data {record['data_sha256'][:12]}"
    commit(project, message, own_changes(project, params, pointers) | review)
    write_json(_receipt(plan), {"format": FORMAT, "fingerprint": plan.fingerprint})
    if not plan.is_done():
        raise RunError(last_line)


def _run_stages(targets: list[str], plan: RunPlan) -> tuple[int, str]:
    """Only these, and none that they depend on. Returns DVC's status and its last line."""
    environment = {**tool_environment(), SETTLED_INPUTS: json_hash(plan.inputs)}
    # Forced, because the plan sees more than DVC does, such as a log that is still owed.
    command = [*DVC, "repro", "--force", "--single-item", "--quiet", *targets]
    last_line = "DVC failed; try `dvc repro`."
    with tethered(command, environment) as repro:
        for line in filter(None, map(str.rstrip, repro.stdout or ())):
            logger.info(last_line := line)
        return repro.wait(), last_line


def _is_versioned(plan: RunPlan) -> bool:
    return (read_record(_receipt(plan)) or {}).get("fingerprint") == plan.fingerprint


def _receipt(plan: RunPlan) -> Path:
    return plan.settings.output.store_folder / "committed.json"
