"""The API reference is complete and current, and its examples run."""

import doctest
import inspect
from pkgutil import resolve_name

import pytest

import dataworth
from docs.reference import DOCS, NAMES, reference


def named(name):
    module, _, own = name.rpartition(".")
    return resolve_name(f"dataworth.{module}:{own}") if module else getattr(dataworth, own)


def test_the_page_is_what_make_docs_writes():
    assert (DOCS / "api.md").read_text() == reference()


@pytest.mark.parametrize("name", [name for name in NAMES if not name.endswith("Error")])
def test_each_entry_says_what_goes_in_and_comes_out_and_its_example_runs(name, monkeypatch):
    monkeypatch.chdir(DOCS.parent)
    found = named(name)
    text = inspect.getdoc(found)
    if inspect.isfunction(found):
        described = text.partition("Parameters\n---")[2].partition("Returns\n---")
        assert described[1]
        heads = [line.partition(" :")[0] for line in described[0].splitlines() if line[:1].strip()]
        listed = {word.strip("* ") for head in heads for word in head.split(",")}
        assert listed >= set(inspect.signature(found).parameters)
    else:
        assert "Attributes\n---" in text or "Parameters\n---" in text
    example = doctest.DocTestParser().get_doctest(text, {}, name, None, 0)
    failed, tried = doctest.DocTestRunner(optionflags=doctest.NORMALIZE_WHITESPACE).run(example)
    assert tried and not failed
