import shutil
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

from dataworth.base.files import write_json
from dataworth.pipeline.changes import write_changes
from dataworth.pipeline.context import Run
from dataworth.pipeline.outputs import publish, staging_folder
from dataworth.pipeline.plan import make_plan
from dataworth.pipeline.preflight import checked_dataset
from dataworth.pipeline.running import run_step
from dataworth.report.build import write_report
from dataworth.settings.root import Settings
from dataworth.tasks.publish import _record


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
        write_changes(out, staging)
        write_report(staging)
        publish(staging, out, record)
    return out


@pytest.fixture(scope="session")
def run():
    return run_stages


@pytest.fixture(scope="session")
def browser():
    """The system's Chromium, or where there is none, Playwright's own."""
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def visit(browser):
    """Opens a run's page. Any console message, error, dialog or request fails the test."""
    context, trouble = browser.new_context(offline=True), []

    def open_page(out, width=1280):
        page, address = context.new_page(), (out / "index.html").as_uri()
        page.set_viewport_size({"width": width, "height": 900})
        for event in ("console", "pageerror", "dialog"):
            page.on(event, lambda seen: trouble.append(seen))
        page.on("request", lambda sent: sent.url == address or trouble.append(sent.url))
        page.goto(address)
        return page

    yield open_page
    context.close()
    assert not trouble
