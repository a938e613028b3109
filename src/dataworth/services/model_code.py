"""The code behind a model: the user's own modules, and the releases of its libraries.

Source is read and not run, so that planning a run stays quick.
"""

import ast
import hashlib
import io
import os
import pickle
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from importlib import invalidate_caches
from importlib.machinery import ModuleSpec, PathFinder
from importlib.metadata import Distribution, distributions, packages_distributions
from importlib.util import find_spec, resolve_name
from pathlib import Path
from types import FunctionType
from typing import Any

from dataworth.base.hashing import file_hash, json_hash

_NOT_FOLLOWED = {"__main__", "dataworth", *sys.stdlib_module_names}


@dataclass(frozen=True)
class ModelCode:
    """`sources` is by path, such as "shop/features.py". `releases` is by the name to install.

    `nearby` has the hash of each module that might be imported by a name computed as the code runs.
    """

    sources: dict[str, bytes] = field(default_factory=dict)
    releases: dict[str, str] = field(default_factory=dict)
    nearby: dict[str, str] = field(default_factory=dict)

    @property
    def packages(self) -> set[str]:
        return {re.split("[/.]", path)[0] for path in self.sources}

    def digest(self) -> str:
        """Covers what the libraries require too, since a wrapper's results come from below it."""
        hashes = {path: hashlib.sha256(text).hexdigest() for path, text in self.sources.items()}
        return json_hash(hashes, self.nearby, _builds(self.releases))

    def write(self, folder: Path) -> None:
        for path, text in self.sources.items():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_bytes(text)


def imported_code(names: Iterable[str]) -> ModelCode:
    """What these dotted names import, directly or not, also inside functions."""
    invalidate_caches()
    code, waiting, seen = ModelCode(), list(names), set()
    while waiting:
        name = waiting.pop()
        if name in seen or (top := name.partition(".")[0]) in _NOT_FOLLOWED:
            continue
        seen.add(name)
        waiting.append(name.rpartition(".")[0] or name)
        if not (spec := _find(name)):
            continue
        libraries = _libraries(top)
        code.releases.update({one.name: _release(one) for one in libraries})
        if spec.origin and spec.has_location and not (libraries and _is_installed(spec.origin)):
            path = Path(spec.origin)
            depth = name.count(".") + 1 + (spec.submodule_search_locations is not None)
            code.sources["/".join(path.parts[-depth:])] = source = path.read_bytes()
            imports = list(_imports(source, spec))
            waiting += filter(None, imports)
            if None in imports:
                code.nearby.update(_modules_under(path.parents[depth - 1]))
    return code


def modules_of(model: Any) -> set[str]:
    """The modules of the classes and functions that a model holds."""
    found: set[str] = set()

    class Spy(pickle.Pickler):
        def reducer_override(self, part: Any) -> Any:
            if not isinstance(part, type | FunctionType):
                return NotImplemented
            found.add(part.__module__)
            return NotImplemented if part is str else (str, ())

    # What cannot be pickled to its end still shows the modules that were met on the way.
    with suppress(Exception):
        Spy(io.BytesIO(), 5, buffer_callback=lambda _: False).dump(model)
    return found


def installed_release(library: str) -> str | None:
    return next(map(_release, distributions(name=library)), None)


def _release(library: Distribution) -> str:
    # A CPU and a CUDA build of one release differ only after the plus sign.
    return library.version.partition("+")[0]


def _find(name: str) -> ModuleSpec | None:
    """`find_spec` would run the packages above a module."""
    parent = name.rpartition(".")[0]
    with suppress(ImportError, ValueError, KeyError):
        if not parent:
            return find_spec(name)
        if (above := _find(parent)) and above.submodule_search_locations is not None:
            return _find_in(name, list(above.submodule_search_locations))
    return None


def _find_in(name: str, folders: list[str]) -> ModuleSpec | None:
    # By its last part alone, or a folder without __init__.py would need its parent imported.
    if spec := PathFinder.find_spec(name.rpartition(".")[2], folders):
        spec.name = name
    return spec


def _is_installed(origin: str) -> bool:
    return bool({"site-packages", "dist-packages"} & set(Path(origin).parts))


def _libraries(package: str) -> list[Distribution]:
    """Most are named after their package, and finding the others means reading every one's list."""
    names = ["scikit-learn" if package == "sklearn" else package]
    spec = _find(package)
    if not installed_release(names[0]) and spec and _is_installed(spec.origin or ""):
        names = _names_by_package().get(package, [])
    return [one for name in names for one in list(distributions(name=name))[:1]]


_names_by_package = cache(packages_distributions)


def _builds(libraries: Iterable[str]) -> dict[str, Any]:
    builds: dict[str, Any] = {}
    waiting = list(libraries)
    while waiting:
        name = waiting.pop()
        if name in builds or not (one := next(iter(distributions(name=name)), None)):
            continue
        # One that was installed from a folder or from git can change without a new number.
        listed = (one.read_text("RECORD") or "") if one.read_text("direct_url.json") else ""
        builds[name] = _release(one), sorted(re.findall(r"^.*\.py,.*", listed, re.MULTILINE))
        needed = (line for line in one.requires or () if "extra" not in line.partition(";")[2])
        waiting += (re.split(r"[^\w.-]", line)[0] for line in needed if name != "dataworth")
    return builds


def _modules_under(root: Path) -> Iterator[tuple[str, str]]:
    for folder, below, names in os.walk(root):
        is_environment = "pyvenv.cfg" in names or "conda-meta" in below
        below[:] = [] if is_environment else [one for one in below if not one.startswith(".")]
        for path in (Path(folder, name) for name in names if name.endswith(".py")):
            with suppress(OSError):
                yield path.relative_to(root).as_posix(), file_hash(path)


def _imports(source: bytes, spec: ModuleSpec) -> Iterator[str | None]:
    """None stands for an import whose name or place cannot be told from the source."""
    try:
        tree = ast.parse(source)
    except (SyntaxError, ValueError):
        return  # A compiled module, or one whose import will say what is wrong.
    for node in ast.walk(tree):
        with suppress(ImportError):
            if isinstance(node, ast.Import):
                yield from (alias.name for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                base = resolve_name("." * node.level + (node.module or ""), spec.parent)
                yield from (f"{base}.{alias.name}" for alias in node.names)
            elif isinstance(node, ast.Attribute) and _is_search_path(node):
                yield None
            elif isinstance(node, ast.Call) and node.args:
                yield from _imported_by_call(node, spec)


def _is_search_path(node: ast.Attribute) -> bool:
    return node.attr == "path" and getattr(node.value, "id", None) == "sys"


def _imported_by_call(call: ast.Call, spec: ModuleSpec) -> Iterator[str | None]:
    called = getattr(call.func, "attr", None) or getattr(call.func, "id", None)
    if called in ("import_module", "__import__"):
        name = getattr(call.args[0], "value", None)
        yield resolve_name(name, spec.parent) if isinstance(name, str) else None
    elif called in ("spec_from_file_location", "run_path"):
        yield None
