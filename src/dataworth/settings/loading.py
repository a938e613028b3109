"""From params.yaml and the command line to checked settings."""

import os
from collections.abc import Collection, Iterator, Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from dataworth.base.errors import InputError
from dataworth.settings.root import Settings


def load_settings(params: Path | None, overrides: Mapping[str, Any] | None = None) -> Settings:
    """Paths in `params` are relative to that file; paths in `overrides` are taken as given."""
    overrides = overrides or {}
    tree = read_params(params) if params else {}
    for key, value in overrides.items():
        _assign(tree, key, value)
    try:
        settings = Settings.model_validate(tree)
    except ValidationError as error:
        # A misspelt key also leaves the right one missing; the spelling is the cause.
        first = min(error.errors(), key=lambda detail: detail["type"] != "extra_forbidden")
        raise InputError(_describe(first)) from None
    return anchor_paths(settings, params.parent, overrides) if params else settings


def parse_assignment(text: str) -> tuple[str, Any]:
    key, equals, value = text.partition("=")
    if not equals or not key.strip():
        raise InputError(f"--set {text!r} is not KEY=VALUE; write it like valuation.precision=0.2.")
    return key.strip(), _parse_yaml(value, f"The value of --set {key}")


def read_params(params: Path) -> dict[str, Any]:
    if not params.is_file():
        raise InputError(
            f"There is no {params}; make a project with `dataworth init`, "
            "or use `dataworth run --train PATH --target COL --out DIR`."
        )
    tree = _parse_yaml(params.read_bytes(), str(params)) or {}
    if not isinstance(tree, dict):
        raise InputError(f"{params} must hold sections such as `data:`, each with its keys.")
    return {name: {} if section is None else section for name, section in tree.items()}


def _parse_yaml(text: str | bytes, source: str) -> Any:
    # YAML 1.2, as DVC reads it: 1e-3 is a number and `no` is a word.
    try:
        return YAML(typ="safe", pure=True).load(text)
    except (YAMLError, ValueError) as error:
        mark = getattr(error, "problem_mark", None)
        where = f" on line {mark.line + 1}" if mark else ""
        problem = getattr(error, "problem", None) or str(error).splitlines()[0]
        raise InputError(
            f"{source} is not valid YAML{where} ({problem}); correct it, or quote the value."
        ) from None


def _assign(tree: dict[str, Any], key: str, value: Any) -> None:
    *parents, last = key.split(".")
    for parent in parents:
        if not isinstance(tree.get(parent), dict):
            tree[parent] = {}
        tree = tree[parent]
    tree[last] = value


def _keys(model: type[BaseModel], prefix: str = "") -> Iterator[str]:
    for name, field in model.model_fields.items():
        yield prefix + name
        for kind in (field.annotation, *get_args(field.annotation)):
            if isinstance(kind, type) and issubclass(kind, BaseModel):
                yield from _keys(kind, f"{prefix}{name}.")


def _nearest_key(key: str) -> str:
    known = list(_keys(Settings))
    same_name = [other for other in known if other.split(".")[-1] == key.split(".")[-1]]
    return get_close_matches(key, same_name or known, n=1, cutoff=0)[0]


def _describe(detail: ErrorDetails) -> str:
    # Pydantic also puts list positions and the branches of unions into a location.
    parts = [part for part in detail["loc"] if isinstance(part, str)]
    key = ".".join(parts)
    if detail["type"] == "extra_forbidden":
        if len(parts) == 1 and isinstance(detail["input"], dict) and detail["input"]:
            key = f"{key}.{next(iter(detail['input']))}"
        return f"There is no setting {key}; did you mean {_nearest_key(key)}?"
    is_absent = detail["type"] == "missing" and isinstance(detail["loc"][-1], str)
    if is_absent or (detail["input"] is None and key == "data.train"):
        key = "data.train" if key == "data" else key
        return f"The setting {key} is missing; give it in params.yaml or on the command line."
    key = ".".join(parts[:2])
    if detail["type"] == "invalid_key":
        return f"There is no setting {detail['input']!r}; remove it."
    if detail["type"] == "model_type":
        return f"{key} cannot be {detail['input']!r}: it should hold keys, each with a value."
    if detail["type"] == "path_type":
        return f"{key} cannot be {detail['input']!r}: it should be a path, in quotes if a number."
    if detail["type"] == "value_error":
        problem = str(detail["ctx"]["error"]).rstrip(".")
        return f"{problem}." if key in problem else f"{key}: {problem}."
    demand = detail["msg"].replace("Input", "it", 1)
    return f"{key} cannot be {detail['input']!r}: {demand[0].lower()}{demand[1:]}."


def anchor_paths(settings: Settings, base: Path, except_for: Collection[str] = ()) -> Settings:
    """Read the settings' relative paths as starting from `base`."""
    sections = {}
    for name, section in settings:
        paths = {
            key: base / value.expanduser()
            for key, value in section
            if isinstance(value, Path) and f"{name}.{key}" not in except_for
        }
        sections[name] = section.model_copy(update=paths)
    embed = {
        column: model
        if {"data.embed", f"data.embed.{column}"} & {*except_for}
        else _at(base, model)
        for column, model in settings.data.embed.items()
    }
    sections["data"] = sections["data"].model_copy(update={"embed": embed})
    return settings.model_copy(update=sections)


def _at(base: Path, model: str) -> str:
    """A model's name is a path only if there is such a folder."""
    folder = base / os.path.expanduser(model)  # noqa: PTH111
    return str(folder) if folder.is_dir() else model
