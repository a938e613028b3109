import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import sync_playwright

from dataworth.base.files import write_json
from dataworth.pipeline.changes import write_changes
from dataworth.pipeline.context import Run
from dataworth.pipeline.outputs import publish, staging_folder
from dataworth.pipeline.plan import make_plan
from dataworth.pipeline.preflight import checked_dataset
from dataworth.pipeline.run_files import RunFiles
from dataworth.pipeline.running import run_step
from dataworth.report.build import write_report
from dataworth.settings.root import Settings
from dataworth.tasks.publish import _record
from tests.report.pages import MARKUP, PHONE, PROVIDERS, TARGET

N_ROWS = 300


def run_stages(out: Path, **sections) -> Path:
    """The flow's real stages, one after another, without the seconds that a server takes."""
    quiet = {"output": {"folder": out}, "tracking": {"enabled": False}, "compute": {"workers": 1}}
    plan = make_plan(Settings.model_validate(quiet | sections))
    run = Run(plan.settings, checked_dataset(plan))

    for step in plan.steps.values():
        run_step(plan, run, step)
    record = _record(plan, run)
    with staging_folder(out, map(plan.folder, plan.steps)) as staging:
        write_json(staging / "run.json", record)
        write_changes(RunFiles(out), RunFiles(staging))
        write_report(staging)
        publish(staging, plan.settings.output, record)
    return out


@pytest.fixture(scope="session")
def run():
    return run_stages


def people(n, rng):
    skill, sex = rng.normal(size=n), rng.choice(["f", "m"], n)
    paid = skill + (sex == "m") + rng.normal(scale=0.4, size=n) > 0.5
    return pd.DataFrame(
        {
            "skill": skill.round(4),
            "hours": np.where(rng.random(n) < 0.1, np.nan, rng.integers(1, 120, n)),
            "sex": sex,
            "<u>note</u>": rng.choice(["plain", MARKUP, "=cmd()"], n),
            TARGET: np.where(paid, "<b>yes</b>", "@no"),
        }
    )


@pytest.fixture(scope="session")
def hostile_settings(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("data"), np.random.default_rng(0)
    train = people(N_ROWS, rng).assign(id=[f"r{n}" for n in range(N_ROWS)], who=PROVIDERS * 60)
    flipped = (train["who"] == MARKUP) & (rng.random(N_ROWS) < 0.7)
    train.loc[flipped, TARGET] = train[TARGET].map({"<b>yes</b>": "@no", "@no": "<b>yes</b>"})
    tables = {"train": train, "valid": people(300, rng), "test": people(500, rng)}
    for name, table in {
        **tables,
        "pool": people(40, rng).assign(id=[f"={n}+" for n in range(40)]),
    }.items():
        table.to_csv(folder / f"{name}.csv", index=False)
    files = {name: folder / f"{name}.csv" for name in tables}
    return {
        "data": {**files, "target": TARGET, "id": "id", "provider": "who"},
        "valuation": {"methods": ["tmc", "loo"], "precision": 0.3, "metric": "neg_brier_score"},
        "payout": {"budget": "5000", "currency": "EUR", "tolerance": 0.1},
        "cleaning": {"candidates": folder / "pool.csv"},
        "audit": {
            "protected": ["sex"],
            "favourable": "<b>yes</b>",
            "repair": True,
            "gap": {"protected": "sex", "group": "f"},
        },
    }


@pytest.fixture(scope="session")
def hostile(run, hostile_settings, tmp_path_factory):
    """A run with every section, whose data is hostile wherever text can be."""
    return run(tmp_path_factory.mktemp("out"), **hostile_settings)


@pytest.fixture(scope="module")
def browser():
    """The system's Chromium, or where there is none, Playwright's own.

    It must not outlast these tests: while its event loop runs, Prefect's calls return coroutines.
    """
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def visit(browser):
    """Opens a run's page, which must fit a phone and have no dead link to a part of itself.

    Any console message, error, dialog or request outside the run's folder fails the test.
    """
    context, trouble = browser.new_context(offline=True), []

    def open_page(out, width=1280):
        page, folder = context.new_page(), out.as_uri()
        page.set_viewport_size(PHONE)
        for event in ("console", "pageerror"):
            page.on(event, lambda seen: trouble.append(seen))
        page.on(
            "dialog", lambda box: box.accept() if box.type == "confirm" else trouble.append(box)
        )
        page.on("request", lambda sent: sent.url.startswith(folder) or trouble.append(sent.url))
        page.goto(f"{folder}/index.html")
        assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
        dead = "all => all.map(link => link.hash).filter(hash => !document.querySelector(hash))"
        assert page.eval_on_selector_all("a[href^='#']", dead) == []
        page.set_viewport_size({"width": width, "height": 900})
        return page

    yield open_page
    context.close()
    assert not trouble
