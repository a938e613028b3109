"""Renders the offline HTML pages. Everything put into a template is escaped."""

import math
from functools import cache
from typing import Any, TypeGuard

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined

UNKNOWN = "–"


def is_finite(value: float | None) -> TypeGuard[float]:
    return value is not None and math.isfinite(value)


def number(value: float | None, digits: int = 3, signed: bool = False) -> str:
    """`value` to so many significant digits, with a true minus sign and no exponent."""
    if not is_finite(value):
        return UNKNOWN
    if abs(value) < 1e-12:
        return "0"
    decimals = max(digits - 1 - math.floor(math.log10(abs(value))), 0)
    return f"{value:{'+' if signed else ''},.{decimals}f}".replace("-", "−")


def percent(share: float | None, decimals: int = 0, signed: bool = False) -> str:
    if not is_finite(share):
        return UNKNOWN
    return f"{share:{'+' if signed else ''}z.{decimals}%}".replace("-", "−")


def count(n: int, noun: str = "", plural: str = "") -> str:
    """`count(1200, "row")` is "1,200 rows"."""
    word = noun if n == 1 or not noun else plural or noun + "s"
    return f"{n:,} {word}".strip()


@cache
def environment(package: str) -> Environment:
    """Finds templates in `package`'s templates folder, and then among the shared ones."""
    pages = Environment(
        loader=ChoiceLoader([PackageLoader(package), PackageLoader("dataworth.report")]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    pages.filters.update(number=number, percent=percent, count=count)
    pages.tests.update(finite=is_finite)
    pages.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return pages


def render(template: str, package: str = "dataworth.report", /, **context: Any) -> str:
    return environment(package).get_template(template).render(**context)
