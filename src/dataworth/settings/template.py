"""A params.yaml that lists every key, each under its description."""

import json
import textwrap
from collections.abc import Mapping
from typing import Any

from pydantic_core import to_jsonable_python

from dataworth.settings.root import Settings


def commented_params(chosen: Mapping[str, Any]) -> str:
    """Keys that are not in `chosen`, such as {"data.target": "income"}, get their defaults."""
    sections = []
    for name, section in Settings.model_fields.items():
        lines = [f"{name}:"]
        for key, field in section.annotation.model_fields.items():  # type: ignore[union-attr]
            default = None if field.is_required() else field.get_default(call_default_factory=True)
            value = to_jsonable_python(chosen.get(f"{name}.{key}", default))
            lines += [f"  # {line}" for line in textwrap.wrap(field.description, 96)]
            lines.append(f"  {key}: {json.dumps(value, ensure_ascii=False)}")
        sections.append("\n".join(lines))
    return "\n\n".join(sections) + "\n"
