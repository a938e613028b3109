"""A user's project under git and DVC, and which of its stages and files are dataworth's."""

import os
import re
import subprocess
import sys
import sysconfig
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from dataworth.base.errors import InputError, RunError

DVC = (sys.executable, "-P", "-m", "dvc")
# What `dataworth init` writes.
DVC_CONFIG = "[core]\n    analytics = false\n    check_update = false\n"
DVC_IGNORES = (".dataworth", "__pycache__")
GIT_IGNORES = ("/dataworth.version", "/dvc_plots", "__pycache__")
RECEIPTS = "paid.lock"  # beside dvc.lock: a line for each entry of a ledger
_COMMANDS = {"version": "--version", "run": "run", "gate": "gate"}


def tool_environment() -> dict[str, str]:
    """DVC's stages call `dataworth` by name, and must find this one."""
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ.get("PATH", os.defpath)])
    return {**os.environ, "PATH": path}


def call(
    project: Path,
    *command: str,
    check: bool = True,
    env: dict[str, str] | None = None,
    text: str = "",
) -> str:
    """Run git or DVC in the project with `text` as its input, and return what it printed."""
    done = subprocess.run(
        command,
        cwd=project,
        env=tool_environment() | (env or {}),
        input=text.encode(errors="surrogateescape"),
        capture_output=True,
    )
    if check and done.returncode:
        name = " ".join(command).replace(" ".join(DVC), "dvc")
        cause = " ".join(done.stderr.decode(errors="replace").split())
        raise RunError(f"`{name}` failed in {project}: {cause}")
    return done.stdout.decode(errors="surrogateescape")


def read_text(path: Path) -> str:
    """Whatever the encoding and line ends, so that the text can be written back as it was."""
    return path.read_bytes().decode(errors="surrogateescape") if path.is_file() else ""


def read_yaml(path: Path) -> dict[str, Any]:
    try:
        content = YAML(typ="safe", pure=True).load(read_text(path))
    except YAMLError:
        raise InputError(f"{path} is not valid YAML; correct it.") from None
    return content if isinstance(content, dict) else {}


def own_stages(project: Path) -> dict[str, str]:
    """The name in dvc.yaml of each of our stages, by the name that `init` gives it, in order."""
    stages, own = read_yaml(project / "dvc.yaml").get("stages") or {}, {}
    for role, word in _COMMANDS.items():
        calls = re.compile(rf"\bdataworth {word}\b")
        names = [name for name, stage in stages.items() if calls.search(str(stage.get("cmd")))]
        if names:
            own[role] = role if role in names else names[0]
    return own


def run_outputs(project: Path) -> list[Path]:
    """The files and folders that DVC tracks for our `run` stage."""
    if not (name := own_stages(project).get("run")):
        return []
    stage = read_yaml(project / "dvc.yaml")["stages"][name]
    folder = (read_yaml(project / "params.yaml").get("output") or {}).get("folder")
    entries = [entry for kind in ("outs", "metrics", "plots") for entry in stage.get(kind) or ()]
    names = [entry if isinstance(entry, str) else next(iter(entry)) for entry in entries]
    return [project / name.replace("${output.folder}", str(folder)) for name in names]


def data_pointers(project: Path, inputs: Iterable[Path]) -> dict[str, list[Path]]:
    """The .dvc files that track these inputs, each with the paths that it tracks."""
    listing = ("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", "*.dvc")
    wanted, pointers = {part for path in inputs for part in _and_parents(path)}, {}
    for name in filter(None, call(project, *listing).split("\0")):
        try:
            outs = read_yaml(project / name).get("outs") or ()
        except InputError:
            continue  # DVC names it, if it matters.
        tracked = [(project / name).parent / out["path"] for out in outs]
        if any(_absolute(path) in wanted for path in tracked):
            pointers[name] = tracked
    return pointers


def pointer_of(path: Path) -> Path:
    """The .dvc file that DVC writes for a file or a folder."""
    return path.with_name(f"{path.name}.dvc")


def _and_parents(path: Path) -> tuple[Path, ...]:
    return _absolute(path), *_absolute(path).parents


def _absolute(path: Path) -> Path:
    # Not resolved: a tracked file may be a link into DVC's cache.
    return path.parent.resolve() / path.name


def outside_experiment(path: Path) -> Path:
    """`dvc exp run --temp` works in a copy that it deletes. This is the path in the project."""
    path, root = path.resolve(), os.environ.get("DVC_ROOT")
    if root and path.is_relative_to(Path(root).resolve() / ".dvc"):
        copy = next(folder for folder in path.parents if (folder / ".dvc").is_dir())
        return Path(root).resolve() / path.relative_to(copy)
    return path
