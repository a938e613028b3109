"""A fast path takes a fitted model only if it knows all of its settings."""

from collections.abc import Mapping
from functools import cache
from inspect import signature
from typing import Any, TypeVar

Found = TypeVar("Found")


class Unsupported(Exception):
    """Why a fast path does not take a model, and what would make it."""

    def __init__(self, cause: str, fix: str) -> None:
        super().__init__(cause, fix)
        self.cause, self.fix = cause, fix


def check_known(model: Any, settings: str) -> None:
    """A setting that a later release of the library adds must be at its default."""
    for name, default in _other_settings(type(model), settings).items():
        given = getattr(model, name, default)
        if type(given) is not type(default) or given != default:
            raise Unsupported(f"its setting {name} is not known here", f"leave {name} unset")


def look_up(table: Mapping[str, Found], name: Any, setting: str) -> Found:
    if not isinstance(name, str) or name not in table:
        raise Unsupported(f"its {setting} {name!r} is not known here", f"use a usual {setting}")
    return table[name]


@cache
def _other_settings(kind: type, settings: str) -> dict[str, Any]:
    parameters, known = signature(kind).parameters, settings.split()
    return {name: each.default for name, each in parameters.items() if name not in known}
