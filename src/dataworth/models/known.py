"""A fast path takes a model only if it knows all of its settings."""

from collections.abc import Callable, Mapping
from functools import cache
from inspect import signature
from typing import Any, TypeVar

from dataworth.base.words import quoted

Found = TypeVar("Found")
# For each setting that a fast way of fitting knows, whether it serves a given value.
AllowList = Mapping[str, Callable[[Any], Any]]


class Unsupported(Exception):
    """Why a fast path does not take a model, and what would make it."""

    def __init__(self, cause: str, fix: str) -> None:
        super().__init__(cause, fix)
        self.cause, self.fix = cause, fix


def anything(value: Any) -> bool:
    return True


def unset(value: Any) -> bool:
    return value is None


def check_settings(model: Any, allowed: AllowList) -> None:
    """To be fitted on a fast path, a model must have only the settings and values on its list."""
    settings = model.get_params(deep=False)
    if unknown := sorted(set(settings) - set(allowed)):
        raise Unsupported(
            f"the fast path does not know its settings {quoted(unknown)}",
            "leave those out, or use a release of its library that lacks them",
        )
    if odd := [name for name, value in settings.items() if not allowed[name](value)]:
        given = ", ".join(f"{name}={settings[name]!r:.40}" for name in odd)
        raise Unsupported(
            f"the fast path does not implement {given}", f"leave {', '.join(odd)} at the default"
        )


def check_known(model: Any, settings: str) -> None:
    """A setting that a later release of the library adds must be at its default."""
    kind: Any = type(model)
    for name, default in _other_settings(kind, settings).items():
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
