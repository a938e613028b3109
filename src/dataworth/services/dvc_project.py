"""A user's project under git and DVC."""

import os
import subprocess
import sys
import sysconfig
from pathlib import Path

from dataworth.base.errors import RunError

DVC = (sys.executable, "-P", "-m", "dvc")


def tool_environment() -> dict[str, str]:
    """DVC's stages call `dataworth` by name, and must find this one."""
    path = os.pathsep.join([sysconfig.get_path("scripts"), os.environ.get("PATH", os.defpath)])
    return {**os.environ, "PATH": path}


def call(project: Path, *command: str, check: bool = True) -> str:
    """Run git or DVC in the project, and return what it printed."""
    done = subprocess.run(
        command, cwd=project, env=tool_environment(), capture_output=True, text=True
    )
    if check and done.returncode:
        name = " ".join(command).replace(" ".join(DVC), "dvc")
        raise RunError(f"`{name}` failed in {project}: {' '.join(done.stderr.split())}")
    return done.stdout


def commit(project: Path, message: str) -> None:
    """Commit what DVC needs to bring this version back, and no other work of the user's."""
    patterns = ("params.yaml", "dvc.yaml", "dvc.lock", "*.dvc", ".dvc", ".dvcignore", ".gitignore")
    listing = ("git", "ls-files", "-z", "--cached", "--others", "--exclude-standard", "--")
    paths = [f":(literal){path}" for path in call(project, *listing, *patterns).split("\0") if path]
    if not paths or not call(project, "git", "status", "--porcelain", "--", *paths):
        return
    # A server often has no git identity.
    identity = [
        word
        for key, fallback in (("user.name", "dataworth"), ("user.email", "dataworth@localhost"))
        if not call(project, "git", "config", key, check=False)
        for word in ("-c", f"{key}={fallback}")
    ]
    call(project, "git", "add", "--", *paths)
    call(project, "git", *identity, "commit", "--quiet", "--message", message, "--", *paths)
