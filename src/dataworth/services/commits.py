"""Git commits that hold our changes alone, also where a file has changes of the user's."""

from collections.abc import Callable, Mapping
from pathlib import Path
from tempfile import TemporaryDirectory

from dataworth.base.errors import RunError
from dataworth.services.dvc_project import call

# From a file's text in git, or None if it is new, to that text with our changes. None leaves it.
Change = Callable[[str | None], str | None]

_UNFINISHED = ("CHERRY_PICK_HEAD", "MERGE_HEAD", "REVERT_HEAD", "rebase-apply", "rebase-merge")


def commit(project: Path, message: str, changes: Mapping[str, Change]) -> None:
    """The working files, and whatever else the user has staged, stay as they are."""
    for name in _UNFINISHED:
        if (project / call(project, "git", "rev-parse", "--git-path", name).strip()).exists():
            raise RunError("Git is in the middle of a merge or rebase; finish it, or abort it.")
    _stage(project, changes, {})
    with TemporaryDirectory() as temporary:
        own_index = {"GIT_INDEX_FILE": str(Path(temporary) / "index")}
        has_head = call(project, "git", "rev-parse", "--verify", "HEAD", check=False)
        call(project, "git", "read-tree", "HEAD" if has_head else "--empty", env=own_index)
        if _stage(project, changes, own_index):
            command = ("git", *_identity(project), "commit", "--quiet", "--message", message)
            call(project, *command, env=own_index)


def _stage(project: Path, changes: Mapping[str, Change], index: dict[str, str]) -> bool:
    """Returns whether anything changed."""
    prefix, changed = call(project, "git", "rev-parse", "--show-prefix").rstrip("\n"), False
    for path, change in changes.items():
        old = _staged_blob(project, path, index)
        text = change(call(project, "git", "cat-file", "blob", old) if old else None)
        if text is None:
            continue
        new = call(project, "git", "hash-object", "-w", "--stdin", f"--path={path}", text=text)
        if new.strip() != old:
            entry = f"100644,{new.strip()},{prefix}{path}"
            call(project, "git", "update-index", "--add", "--cacheinfo", entry, env=index)
            changed = True
    return changed


def _staged_blob(project: Path, path: str, index: dict[str, str]) -> str:
    return call(
        project, "git", "rev-parse", "--verify", f":./{path}", check=False, env=index
    ).strip()


def _identity(project: Path) -> list[str]:
    """A server often has no git identity."""
    return [
        word
        for key, fallback in (("user.name", "dataworth"), ("user.email", "dataworth@localhost"))
        if not call(project, "git", "config", key, check=False)
        for word in ("-c", f"{key}={fallback}")
    ]
