"""One tick of a schedule: if the project's data or settings changed, run it and commit it."""

import subprocess
import sys
from contextlib import chdir
from pathlib import Path

from prefect import flow, get_run_logger
from prefect.states import Completed, Failed, State

from dataworth.base.errors import InputError, RunError
from dataworth.base.files import FORMAT, read_record, write_json
from dataworth.base.hashing import json_hash
from dataworth.pipeline.outputs import failed_gates, read_published
from dataworth.pipeline.plan import RunPlan, files_to_read, make_plan
from dataworth.pipeline.settling import SETTLED_INPUTS, wait_until_settled
from dataworth.services.dvc_project import DVC, call, commit, tool_environment
from dataworth.settings.loading import load_settings


@flow(name="dataworth-refresh", persist_result=False)
def refresh(project: str) -> State:
    """`project` is a folder that `dataworth init` made."""
    sys.path.append(project)
    try:
        with chdir(project):
            state = _refresh()
    except (InputError, RunError) as error:
        state = Failed(message=str(error))
    print(f"{state.timestamp:%Y-%m-%d %H:%M:%S %Z} {state.name}. {state.message or ''}", flush=True)
    return state


def _refresh() -> State:
    settings = load_settings(Path("params.yaml"))
    plan = make_plan(settings)
    idle = _is_versioned(plan) and plan.is_done()
    if not idle:
        wait_until_settled(lambda: files_to_read(settings), settings.schedule.settle_seconds)
        # Read again, since the settings may have changed during the wait too.
        _reproduce(make_plan(load_settings(Path("params.yaml"))))
    if gates := failed_gates(settings.output.folder):
        return Failed(name="GateFailed", message=" ".join(gates))
    return Completed(name="Unchanged" if idle else "Completed")


def _reproduce(plan: RunPlan) -> None:
    # Forced, because the plan sees more than DVC does: a model's module, or a log still owed.
    environment = {**tool_environment(), SETTLED_INPUTS: json_hash(plan.inputs)}
    command, last_line = [*DVC, "repro", "--force", "--quiet"], "DVC failed; try `dvc repro`."
    with subprocess.Popen(
        command, env=environment, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
    ) as repro:
        for line in filter(None, map(str.rstrip, repro.stdout or ())):
            print(last_line := line, flush=True)
            get_run_logger().info(line)
    record = read_published(plan.settings.output.folder)
    if record is None or record["fingerprint"] != plan.fingerprint:
        raise RunError(last_line)
    if repro.returncode:
        # The outputs are whole but a gate or the log failed, and DVC records no stage that fails.
        call(Path(), *DVC, "commit", "--force")
    commit(Path(), f"Value data {record['data_sha256'][:12]}")
    write_json(_receipt(plan), {"format": FORMAT, "fingerprint": plan.fingerprint})
    if not plan.is_done():
        raise RunError(last_line)


def _is_versioned(plan: RunPlan) -> bool:
    return (read_record(_receipt(plan)) or {}).get("fingerprint") == plan.fingerprint


def _receipt(plan: RunPlan) -> Path:
    return plan.settings.output.store_folder / "committed.json"
