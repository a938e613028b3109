"""Imports point one way."""

import ast
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
ORCHESTRATION = {"prefect", "prefect_dask", "dask", "distributed", "dvc"}
OUTER = {f"dataworth.{name}" for name in ("cli", "flows", "tasks", "runtime")}
CORE = (
    "shapley",
    "games",
    "valuation",
    "audit",
    "market",
    "cleaning",
    "tables",
    "report",
    "settings",
)
FORBIDDEN = {
    **{f"src/dataworth/{name}": OUTER | ORCHESTRATION for name in CORE},
    "src/dataworth/runtime": OUTER - {"dataworth.runtime"},
    "tasks": {"dataworth.cli", "dataworth.flows"},
    "flows": {"dataworth.cli"},
}
FORBIDDEN["src/dataworth/shapley"] |= {f"dataworth.{name}" for name in CORE[1:]}


def imports_of(path):
    for node in ast.walk(ast.parse(path.read_text())):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield node.module


@pytest.mark.parametrize("folder", FORBIDDEN)
def test_a_layer_imports_nothing_above_it(folder):
    paths = list((ROOT / folder).rglob("*.py"))
    upward = [
        f"{path.name} imports {name}"
        for path in paths
        for name in imports_of(path)
        if any(f"{name}.".startswith(f"{above}.") for above in FORBIDDEN[folder])
    ]
    assert paths
    assert not upward
