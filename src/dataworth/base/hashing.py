"""Content hashes, which decide what can be reused."""

import hashlib
import json
from functools import cache
from importlib.metadata import distributions, version
from importlib.util import find_spec
from pathlib import Path
from typing import Any

_OWN_PACKAGES = ("dataworth", "dataworth.flows", "dataworth.tasks")
_NUMERIC_LIBRARIES = ("numba", "numpy", "pandas", "scikit-learn", "scipy", "torch")


def file_hash(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def folder_hashes(folder: Path) -> dict[str, str]:
    files = sorted(path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): file_hash(path) for path in files}


def json_hash(*parts: Any) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()


@cache
def code_version() -> str:
    """A hash of dataworth's source and its numeric libraries' releases, however it is installed."""
    sources = {}
    for package in _OWN_PACKAGES:
        root = Path(find_spec(package).origin).parent  # type: ignore[union-attr, arg-type]
        for path in (*root.rglob("*.py"), *root.rglob("templates/*")):
            sources[f"{package.replace('.', '/')}/{path.relative_to(root)}"] = file_hash(path)
    releases = [_release(name) for name in ("dataworth", *_NUMERIC_LIBRARIES)]
    return json_hash(sources, releases)


def _release(name: str) -> str | None:
    """None for an optional library that is not installed."""
    # A CPU and a CUDA build of one release differ only after the plus sign.
    return next((one.version.partition("+")[0] for one in distributions(name=name)), None)


@cache
def describe_version() -> str:
    return f"dataworth {version('dataworth')} (code {code_version()[:12]})"
