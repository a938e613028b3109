"""Writes docs/api.md from the docstrings: `make docs`."""

import re
import textwrap
from pathlib import Path
from typing import Any

import griffe
from griffe2md import render_object_docs

import dataworth

DOCS = Path(__file__).parent
# All of `dataworth`'s own names, and those that the other pages import from further down.
NAMES = [
    *sorted(dataworth.__all__, key=lambda name: (name[0].isupper(), name)),
    "audit.repair.repair",
    "tables.dataset.load_dataset",
    "tables.encoder.TableEncoder",
]
LOOK: Any = {
    "summary": False,
    "show_if_no_docstring": False,
    "show_bases": False,
    "inherited_members": False,
    "show_object_full_path": False,
    "show_root_full_path": False,
    "show_root_members_full_path": False,
    "members_order": "source",
}
HEAD = """# API reference

Import each name from `dataworth`, unless its entry gives another module. This page is generated
from the docstrings by `make docs`.
"""


def _signature(found: re.Match[str]) -> str:
    return f"```text\n{textwrap.fill(found[1], 96, subsequent_indent='    ')}\n```"


def reference() -> str:
    package = griffe.load("dataworth", search_paths=[DOCS.parent / "src"], docstring_parser="numpy")
    entries = [HEAD]
    for name in NAMES:
        found = package[name]
        heading, _, body = (
            render_object_docs(found.final_target if found.is_alias else found, LOOK)
            .strip()
            .partition("\n")
        )
        module = name.rpartition(".")[0]
        entries += [heading, f"In `dataworth.{module}`." if module else "", body]
    text = "\n\n".join(entries).replace("<code>", "`").replace("</code>", "`")
    text = re.sub(r"\[([^\[\]]+)\]\(#[\w., ]+\)", r"\1", text)
    text = re.sub(r"```python\n(\w+\(.*)\n```", _signature, text).replace("```python", "```pycon")
    return re.sub(r"\n\s*\n", "\n\n", text).strip() + "\n"


if __name__ == "__main__":
    (DOCS / "api.md").write_text(reference())
