from pathlib import Path

import psutil
import pytest
from numba import njit

from dataworth.pipeline.compiling_ahead import compiling_ahead
from dataworth.pipeline.plan import make_plan
from dataworth.pipeline.rehearsal import REHEARSALS
from dataworth.settings.loading import load_settings

ROOT = Path(__file__).parents[2]


def rehearsing():
    children = psutil.Process().children()
    return [one for one in children if "dataworth.pipeline.rehearsal" in one.cmdline()]


def test_it_starts_once_at_the_first_compile_and_ends_with_the_run():
    ready = njit(lambda: 0)
    ready()
    with compiling_ahead(REHEARSALS):
        ready()
        assert not rehearsing()
        njit(lambda: 1)()
        njit(lambda: 2)()
        (process,) = rehearsing()
    assert not process.is_running()


@pytest.mark.parametrize("step", REHEARSALS)
def test_each_rehearsal_works_and_names_a_step(step, monkeypatch):
    """Its errors are shown to nobody."""
    monkeypatch.chdir(ROOT)
    assert step in make_plan(load_settings(ROOT / "params.yaml", {})).steps
    assert REHEARSALS[step]() is not None
