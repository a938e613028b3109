"""How long the page of a run on 100,000 rows takes to write, load, sort and search."""

import shutil
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

from benchmarks.common import timed
from benchmarks.ingest import adult_like
from benchmarks.watching import watch
from dataworth.report.build import write_report

RUN = (
    "dataworth run --train rows.parquet --target income --id id --out out --set model.name=knn "
    "--set valuation.methods=[knn] --set audit.enabled=false --set tracking.enabled=false"
)
# Timed inside the page, with the layout that follows.
ACT = """([selector, text]) => {
  const element = document.querySelector(selector), started = performance.now();
  if (text) { element.value = text; element.dispatchEvent(new Event("input")); }
  else element.click();
  document.body.offsetHeight;
  return performance.now() - started;
}"""
ACTIONS = {
    "sort by the last column": ["#row-table th:last-child", ""],
    "sort by row id": ["#row-table th", ""],
    "sort by the chance of a wrong label": ["#row-table th.chance", ""],
    "search for two words": ["#row-search", "Male 40"],
    "filter by a range": ["#row-more-filters [type=number]", "1"],
    "clear": ["#row-clear", ""],
    "mark a first row": ["#row-table .drop", ""],
    "mark another": ["#row-table tr:last-child .drop", ""],
}


def main() -> None:
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        folder = Path(scratch, "out")
        adult_like(100_000).to_parquet(Path(scratch, "rows.parquet"))
        watch(RUN.split(), Path(scratch))
        seconds, _ = timed(lambda: write_report(folder))
        path = folder / "index.html"
        print(f"write: {seconds:.2f} s, {path.stat().st_size / 1e6:.1f} MB")
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        seconds, _ = timed(lambda: page.goto(path.as_uri()))
        print(f"load: {seconds:.2f} s ({page.inner_text('#row-count')})")
        for name, action in ACTIONS.items():
            print(f"{name}: {page.evaluate(ACT, action):.0f} ms")


if __name__ == "__main__":
    main()
