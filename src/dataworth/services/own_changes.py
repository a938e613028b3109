"""What a tick commits: what DVC needs to bring a run back, and no other work of the user's."""

import io
from collections.abc import Container, Iterable
from functools import partial
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from dataworth.services.commits import Change
from dataworth.services.credentials import without_own_remotes
from dataworth.services.dvc_folders import split_block
from dataworth.services.dvc_project import (
    DVC_CONFIG,
    DVC_IGNORES,
    GIT_IGNORES,
    RECEIPTS,
    call,
    own_stages,
    read_text,
    read_yaml,
    run_outputs,
)


def whole(text: str) -> Change:
    return lambda _: text or None


def own_changes(project: Path, params: str, pointers: dict[str, list[Path]]) -> dict[str, Change]:
    """`params` is the text that the run read. `pointers` are the .dvc files of its inputs."""
    stages = list(own_stages(project).values())
    changes = {name: whole(read_text(project / name)) for name in pointers}
    changes["params.yaml"] = whole(params)
    changes[RECEIPTS] = whole(read_text(project / RECEIPTS))
    changes["dvc.lock"] = partial(_with_stages, read_text(project / "dvc.lock"), stages)
    changes[".dvcignore"] = partial(_with_lines, read_text(project / ".dvcignore"), DVC_IGNORES)
    tracked = [*run_outputs(project), *(path for paths in pointers.values() for path in paths)]
    for folder in {project, *(path.parent for path in tracked)}:
        lines = [f"/{path.name}" for path in tracked if path.parent == folder]
        lines += GIT_IGNORES if folder == project else ()
        name = (folder / ".gitignore").relative_to(project).as_posix()
        changes[name] = partial(_with_lines, read_text(project / name), lines)
    return changes | {
        name: partial(_if_new, project / name) for name in _from_init(project, stages)
    }


def file_for_git(project: Path, path: Path | None) -> dict[str, Change]:
    """The file as it is now, unless it is outside the project or ignored, as DVC's files are."""
    if path is None or not path.resolve().is_relative_to(project.resolve()):
        return {}
    name = path.resolve().relative_to(project.resolve()).as_posix()
    is_ignored = call(project, "git", "check-ignore", "--", name, check=False)
    return {} if is_ignored else {name: whole(read_text(path))}


def _from_init(project: Path, stages: list[str]) -> Iterable[str]:
    """In a repository that was there before, `init` leaves its files uncommitted."""
    yield ".dvc/.gitignore"
    if without_own_remotes(read_text(project / ".dvc" / "config")) == DVC_CONFIG:
        yield ".dvc/config"
    if set(read_yaml(project / "dvc.yaml")["stages"]) == set(stages):
        yield "dvc.yaml"


def _if_new(path: Path, before: str | None) -> str | None:
    # `dvc init` stages an empty config.
    return None if before else read_text(path) or None


def _with_stages(now: str, stages: Container[str], before: str | None) -> str:
    yaml = YAML()
    yaml.preserve_quotes = True
    lock, old = yaml.load(now), yaml.load(before or "") or {}
    theirs = {name: one for name, one in old.get("stages", {}).items() if name not in stages}
    merged: dict[str, Any] = {
        name: one if name in stages else theirs[name]
        for name, one in lock["stages"].items()
        if name in stages or name in theirs
    } | theirs
    if merged == lock["stages"]:
        return now
    lock["stages"], text = merged, io.StringIO()
    yaml.dump(lock, text)
    return text.getvalue()


def _with_lines(now: str, ours: Container[str], before: str | None) -> str | None:
    (rest_now, block), (rest_before, _) = split_block(now), split_block(before or "")
    lines_now, lines_before = rest_now.splitlines(), rest_before.splitlines()
    # DVC escapes the special characters of a name.
    added = [one for one in lines_now if one.replace("\\", "") in ours and one not in lines_before]
    if [one for one in lines_now if one and one not in added] == list(filter(None, lines_before)):
        return now or None
    if not added and block == split_block(before or "")[1]:
        return None
    return "".join(f"{line}\n" for line in (*lines_before, *added)) + block
