"""The parts of a tick, below the flow: its commit, and the life of its processes."""

import sys

import pytest
from ruamel.yaml import YAML

from dataworth.base.errors import RunError
from dataworth.services.commits import commit
from dataworth.services.dvc_project import call, data_pointers
from dataworth.services.own_changes import file_for_git, own_changes

STAGES = "stages: {value: {cmd: dataworth run, outs: [reports]}, theirs: {cmd: make}}"


def lock(ours, theirs):
    return f"schema: '2.0'\nstages:\n  value:\n    cmd: {ours}\n  theirs:\n    cmd: {theirs}\n"


@pytest.fixture
def git(tmp_path):
    def git(*words):
        return call(tmp_path, "git", "-c", "user.name=a", "-c", "user.email=a@localhost", *words)

    files = {"dvc.yaml": STAGES, "dvc.lock": lock("old", "old"), "params.yaml": "old: 1"}
    files |= {f"{name}.dvc": f"outs: [{{path: {name}}}]" for name in ("data", "draft")}
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    git("init")
    git("add", "--all")
    git("commit", "--message", "first")
    return git


def test_a_tick_commits_its_part_of_a_file_and_leaves_the_rest_staged_or_not(git, tmp_path):
    def commands(revision):
        stages = YAML().load(git("show", f"{revision}:dvc.lock"))["stages"]
        return [stage["cmd"] for stage in stages.values()]

    (tmp_path / "dvc.lock").write_text(lock("old", "staged"))
    git("add", "dvc.lock")
    (tmp_path / "dvc.lock").write_text(lock("new", "edited"))
    (tmp_path / "params.yaml").write_text("edited during the run: 1")
    (tmp_path / ".gitignore").write_text("/secrets\n/reports\n")
    for name in ("data", "draft"):
        (tmp_path / f"{name}.dvc").write_text(f"outs: [{{path: {name}, md5: new}}]")
    pointers = data_pointers(tmp_path, [tmp_path / "data" / "train" / "ash.csv"])
    commit(tmp_path, "second", own_changes(tmp_path, "read: 1", pointers))

    assert (commands("HEAD"), commands("")) == (["new", "old"], ["new", "staged"])
    assert (tmp_path / "dvc.lock").read_text() == lock("new", "edited")
    assert git("show", "HEAD:params.yaml", "HEAD:.gitignore") == "read: 1/reports\n"
    assert "md5" in git("show", "HEAD:data.dvc") and "md5" not in git("show", "HEAD:draft.dvc")


def test_a_review_is_committed_as_it_was_read_unless_dvc_keeps_it(git, tmp_path):
    (tmp_path / ".gitignore").write_text("/data\n")
    (tmp_path / "data").mkdir()
    for name in ("review.xlsx", "data/review.csv"):
        (tmp_path / name).write_bytes(b"PK\xff\r\n")
    changes = file_for_git(tmp_path, tmp_path / "review.xlsx")
    changes |= file_for_git(tmp_path, tmp_path / "data" / "review.csv")
    commit(tmp_path, "second", changes | file_for_git(tmp_path, tmp_path.parent / "outside.csv"))
    assert git("diff", "--name-only", "HEAD~", "HEAD") == "review.xlsx\n"
    assert not git("diff", "review.xlsx")


def test_a_tick_does_not_conclude_the_users_merge(git, tmp_path):
    git("switch", "--create", "side")
    git("commit", "--allow-empty", "--message", "side")
    git("switch", "-")
    git("merge", "--no-ff", "--no-commit", "side")
    with pytest.raises(RunError, match="middle of a merge"):
        commit(tmp_path, "second", own_changes(tmp_path, "read: 1", {}))


def test_a_killed_tick_takes_even_a_deaf_process_with_it(processes):
    script = (
        "import os; from dataworth.services.tether import tethered;"
        "command = ['sh', '-c', 'trap \"\" TERM; sleep 999 & echo started; wait'];"
        "running = tethered(command, dict(os.environ));"
        "print(running.stdout.readline(), flush=True); running.wait()"
    )
    tick = processes.start(sys.executable, "-c", script)
    processes.until(tick.output)
    assert len(processes.alive()) == 4
    tick.kill()
    processes.until(lambda: not processes.alive(), seconds=20)
