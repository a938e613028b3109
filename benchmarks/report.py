"""How long a finished run's page takes to write, load, sort and search.

python -m benchmarks.report OUT_DIR
"""

import argparse
import shutil
import tempfile
from pathlib import Path

from playwright.sync_api import sync_playwright

from benchmarks.common import timed
from dataworth.report.build import write_report

# Timed inside the page, with the layout that follows.
ACT = """([selector, text]) => {
  const element = document.querySelector(selector), started = performance.now();
  if (text) { element.value = text; element.oninput(); } else element.click();
  document.body.offsetHeight;
  return performance.now() - started;
}"""
ACTIONS = {
    "sort by the last column": ["#row-table th:last-child", ""],
    "sort by row id": ["#row-table th", ""],
    "search for two words": ["#row-search", "1 2"],
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("out", type=Path)
    with tempfile.TemporaryDirectory() as scratch, sync_playwright() as playwright:
        hidden = shutil.ignore_patterns(".*")
        folder = shutil.copytree(parser.parse_args().out, Path(scratch, "out"), ignore=hidden)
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
