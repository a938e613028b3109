"""Renders the offline HTML pages. Everything put into a template is escaped."""

from functools import cache
from typing import Any

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined

from dataworth.base.methods import caveat, is_biased, method_name
from dataworth.base.words import count, is_finite, number, percent, shorten


@cache
def environment(package: str) -> Environment:
    """Finds templates in `package`'s templates folder, and then among the shared ones."""
    pages = Environment(
        loader=ChoiceLoader([PackageLoader(package), PackageLoader("dataworth.display")]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    pages.filters.update(number=number, percent=percent, count=count, shorten=shorten)
    pages.globals.update(method_name=method_name, caveat=caveat, is_biased=is_biased)
    pages.tests.update(finite=is_finite)
    pages.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "ensure_ascii": False}
    return pages


def render(template: str, package: str, /, **context: Any) -> str:
    return environment(package).get_template(template).render(**context)
