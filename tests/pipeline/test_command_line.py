"""`dataworth run` as a user starts it, with nothing running beforehand."""

import logging
import os
import re
import shutil

import httpx
import pandas as pd
import psutil
import pytest
from typer.testing import CliRunner

from dataworth.base.errors import InputError
from dataworth.base.logs import logger, showing_the_log
from dataworth.cli.main import app
from dataworth.cli.terminal import say


def test_a_first_run_needs_nothing_stays_on_loopback_and_leaves_nothing(local_job, processes):
    job, home = local_job, processes.logs / "home"
    home.mkdir()
    changes = {"tracking.enabled": True, "compute.workers": 2}
    calls = processes.logs / "calls"
    tracer = ["strace", "-f", "--seccomp-bpf", "-qq", "-o", calls, "-e", "bind,connect,sendto"]
    command = [*(tracer if shutil.which("strace") else []), *job.command(changes)]
    run, addresses = processes.start(*command, env={"HOME": str(home)}), set()

    def has_ended():
        for process in processes.alive():
            try:
                for link in process.net_connections():
                    addresses.update(end.ip for end in (link.laddr, link.raddr) if end)
            except psutil.Error:
                continue
        return run.poll() is not None

    processes.until(has_ended)
    assert run.returncode == 0, run.output()
    processes.until(lambda: not processes.alive(), seconds=10)
    assert addresses == {"127.0.0.1"}
    if calls.exists():
        named = set(re.findall(r'(?:inet_addr\(|inet_pton\(AF_INET6, )"(.+?)"', calls.read_text()))
        assert named - {"::1"} == {"127.0.0.1"}
    assert job.found() == job.expected()
    assert not [path for path in home.rglob("*") if {".prefect", "mlruns"} & set(path.parts)]
    for words in ("tmc: round 1", "Best rows", "Worst rows", str(job.out / "index.html")):
        assert words in run.output()
    assert re.search(r"Providers.*\n.*\n.*\n  careless", run.output())
    assert "Traceback" not in run.output() and "Warning" not in run.output()

    outputs = job.outputs()
    again = processes.run(*job.command(changes))
    assert "as in the last run" in again and "Best rows" in again
    refusal = processes.run(*job.command({"data.target": "hird"}), status=2)
    assert refusal.count("\n") == 1 and "hired" in refusal
    assert job.outputs() == outputs


def test_the_ui_shows_the_logged_runs(job, processes):
    job.run({"tracking.enabled": True, "valuation.methods": []})
    port = processes.free_port()
    processes.start("dataworth", "ui", "--out", job.out, "--port", port)

    def experiment():
        try:
            address = f"http://127.0.0.1:{port}/api/2.0/mlflow/experiments/get-by-name"
            return httpx.get(address, params={"experiment_name": "dataworth"}).json()
        except httpx.TransportError:
            return None

    assert processes.until(experiment)["experiment"]["name"] == "dataworth"


def test_our_prefect_server_wants_its_password_and_allows_no_other_origin(api):
    address, password = api["PREFECT_API_URL"], api["PREFECT_API_AUTH_STRING"]
    assert httpx.post(f"{address}/flows/count", timeout=60).status_code == 401
    answer = httpx.post(
        f"{address}/flows/count",
        auth=tuple(password.split(":")),
        headers={"Origin": "http://other.example"},
        timeout=60,
    )
    assert answer.status_code == 200 and "access-control-allow-origin" not in answer.headers


def only_yes(job):
    for path in (job.data / "train").iterdir():
        pd.read_csv(path, dtype=str).assign(hired="yes").to_csv(path, index=False)


def no_rows(job):
    for path in (job.data / "train").iterdir():
        path.write_text("id,skill,luck,sex,hired\n")


def users_own_values(job):
    job.out.mkdir()
    (job.out / "values.csv").write_text("mine")


@pytest.mark.parametrize(
    ("changes", "spoil", "words"),
    [
        ({"data.valid": "absent.csv"}, None, "absent.csv"),
        ({"data.provider": "source"}, None, "source"),
        ({"model.name": "forrest"}, None, "'forest'"),
        ({"valuation.metric": "r2"}, None, "regression"),
        ({"valuation.methods": ["tmc", "knn"]}, None, "KNeighborsClassifier"),
        ({"audit.enabled": True, "audit.protected": ["gender"]}, None, "gender"),
        ({"payout.budget": 5, "data.valid": None}, None, "validation"),
        ({}, only_yes, "yes"),
        ({}, no_rows, "no rows"),
        ({}, users_own_values, "would be overwritten"),
    ],
)
def test_bad_input_is_refused_before_anything_starts(local_job, changes, spoil, words, monkeypatch):
    from dataworth.cli import launch

    monkeypatch.setattr(launch, "_run_flow", lambda *_: pytest.fail("started"))
    if spoil:
        spoil(local_job)
    with pytest.raises(InputError, match=words):
        launch.launch(local_job.settings(changes))
    assert not local_job.store.exists() and "PREFECT_API_URL" not in os.environ


def test_outputs_may_not_go_among_the_inputs(local_job):
    from dataworth.cli.launch import launch

    with pytest.raises(InputError, match="read as data"):
        launch(local_job.settings({"output.folder": local_job.data / "train"}))


def test_flags_need_their_companions():
    result = CliRunner().invoke(app, ["run", "--train", "rows.csv", "--target", "y"])
    assert "--out" in str(result.exception)


def test_help_loads_no_heavy_library(processes):
    code = "import sys, dataworth.cli.main; print(*sys.modules)"
    loaded = set(processes.run("python", "-c", code).split())
    assert not loaded & {"numpy", "pandas", "prefect", "mlflow", "dvc", "torch"}


def test_users_text_cannot_steer_the_terminal(capsys):
    say("née\x1b[2J\n[bold]")
    assert capsys.readouterr().out == "née\\x1b[2J\\n[bold]\n"


def test_a_terminal_that_lacks_a_character_gets_an_escape(processes):
    code = "from dataworth.cli.terminal import *\nwith using_the_terminal(): say(chr(0x2212))"
    assert processes.run("python", "-c", code, env={"PYTHONIOENCODING": "latin-1"}) == "\\u2212\n"


def test_showing_the_log_leaves_a_programs_logger_as_it_was(caplog):
    shown = []
    with caplog.at_level(logging.WARNING, "dataworth"):
        with pytest.raises(KeyError), showing_the_log(shown.append):
            logger.info("progress inside")
            raise KeyError
        logger.info("progress outside")
        logger.warning("a warning outside")
    assert [record.getMessage() for record in shown] == ["progress inside"]
    assert caplog.messages == ["a warning outside"]
