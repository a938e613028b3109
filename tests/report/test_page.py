"""The page of a whole run, in a real browser. Its data is hostile wherever text can be."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest

from dataworth.pipeline.plan import make_plan
from dataworth.settings.loading import load_settings

MARKUP = "</script><img src=x onerror=alert(1)><b>bold</b>"
PROVIDERS = ["alder", MARKUP, r"$\frac{$ & co", "=1+1", "北京" + "x" * 90]
TARGET = "<i>paid</i>"
N_ROWS = 300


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


@pytest.fixture(scope="module")
def sections(tmp_path_factory):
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


@pytest.fixture(scope="module")
def out(run, sections, tmp_path_factory):
    return run(tmp_path_factory.mktemp("out"), **sections)


def column(page, heading):
    place = page.locator("#row-table th").all_text_contents().index(heading) + 1
    return page.locator(f"#row-table td:nth-child({place})").all_text_contents()


def sort_by(page, heading):
    page.locator("#row-table").get_by_role("button", name=heading, exact=True).click()


def test_it_opens_with_findings_that_match_the_files(visit, out):
    page = visit(out)
    assert page.eval_on_selector_all("section", "all => all.map(one => one.id)") == [
        *("findings", "values", "providers", "suspects", "cleaning", "next", "convergence"),
        *("audit", "rows", "reproduce"),
    ]
    findings = page.inner_text("#findings")
    values, suspects = pd.read_csv(out / "values.csv"), pd.read_csv(out / "suspects.csv")
    assert f"{(values.tmc > 1.96 * values.tmc_stderr).sum()} of 300 training rows help" in findings
    assert f"{suspects.flagged.sum()} of 300 labels are judged more likely wrong" in findings
    assert f"The lowest total value is that of {MARKUP}" in findings
    assert "5,000.00 EUR goes to 4 of 5 providers" in findings
    assert "The model uses sex directly" in findings
    audit = json.loads((out / "audit.json").read_text())
    assert audit["violations"][0]["text"] in page.inner_text("#audit")
    assert f"{audit['repair']['score_after']:.3f}" in page.inner_text("#audit")
    assert "not converged" not in page.inner_text("body")


def test_charts_load_and_statements_are_linked(visit, out):
    page = visit(out)
    widths = page.eval_on_selector_all("img", "all => all.map(one => one.naturalWidth)")
    assert len(widths) == 7
    assert min(widths) > 0
    links = page.eval_on_selector_all("#providers a", "all => all.map(a => a.getAttribute('href'))")
    assert [(out / link).is_file() for link in links] == [True] * 5


def test_the_settings_on_the_page_are_those_of_the_run(visit, out, tmp_path):
    (tmp_path / "params.yaml").write_text(visit(out).inner_text("#reproduce pre"), "utf-8")
    plan = make_plan(load_settings(tmp_path / "params.yaml", {}))
    assert plan.fingerprint == json.loads((out / "run.json").read_text("utf-8"))["fingerprint"]


def test_markup_shows_as_text(visit, out):
    page = visit(out)
    assert page.title().endswith(TARGET)
    assert column(page, "Provider")[:5] == PROVIDERS
    assert MARKUP in column(page, "<u>note</u>")
    assert page.locator("b, u, h1 i, img[src=x]").count() == 0


def test_sorting_is_by_number_with_gaps_last(visit, out):
    page, values = visit(out), pd.read_csv(out / "values.csv")
    sort_by(page, "TMC Shapley")
    assert column(page, "Row")[0] == values.row_id[values.tmc.idxmin()]
    shown = [float(text.replace("−", "-")) for text in column(page, "TMC Shapley")]
    assert shown == pytest.approx(values.tmc.nsmallest(20).tolist(), abs=5e-5)
    for descending in (False, True):
        sort_by(page, "hours")
        hours = list(map(int, column(page, "hours")))
        assert hours == sorted(hours, reverse=descending)
    assert hours[0] > 100
    sort_by(page, "Row")
    assert column(page, "Row") == [f"r{n}" for n in range(20)]


def test_search_filters_and_pages_work_together(visit, out):
    page = visit(out)
    page.get_by_role("button", name="Next").click()
    assert (column(page, "Row")[0], page.inner_text("#row-count")) == (
        "r20",
        "Rows 21 to 40 of 300",
    )
    page.fill("#row-search", "R29 alder")
    assert column(page, "Row") == ["r290", "r295"]
    page.fill("#row-search", "r29")
    page.get_by_label("Provider", exact=True).select_option(label="=1+1")
    assert column(page, "Row") == ["r293", "r298"]
    page.fill("#row-search", ".*")
    assert page.inner_text("#row-count") == "No rows match"


@pytest.mark.parametrize(("width", "media"), [(320, "screen"), (688, "print")])
def test_it_fits_a_phone_and_a_sheet_of_paper(visit, out, width, media):
    page = visit(out, width)
    page.emulate_media(media=media)
    assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_no_csv_cell_is_a_formula(out):
    for name in ("suspects", "cleaned", "segments", "candidates"):
        texts = pd.read_csv(out / f"{name}.csv").select_dtypes("str").stack()
        assert len(texts)
        assert not texts.str.match("[=@]").any()


def test_the_cleaned_copy_is_the_users_rows_without_the_dropped(out, sections):
    given, suspects = pd.read_csv(sections["data"]["train"]), pd.read_csv(out / "suspects.csv")
    dropped = given["id"].isin(suspects.row_id[suspects.dropped])
    assert given["who"][dropped].mode().item() == MARKUP
    cleaned = pd.read_parquet(out / "cleaned.parquet")
    pd.testing.assert_frame_equal(cleaned, given[~dropped].reset_index(drop=True))


def test_a_stopped_rerun_is_marked_wherever_its_values_appear(visit, run, out, sections, tmp_path):
    again = shutil.copytree(out, tmp_path / "out")
    stopped = {"valuation": {"max_fits": 3000, "precision": 0.01}, "audit": {"enabled": False}}
    page = visit(run(again, **sections | stopped))
    warnings = page.locator("#findings .warning").all_inner_texts()
    assert "TMC Shapley has not converged" in warnings[1]
    assert "Nothing is paid" in warnings[0]
    for section in ("values", "providers", "cleaning", "next", "convergence", "rows"):
        assert "not converged" in page.inner_text(f"#{section}")
    assert "valuation.max_fits went from null to 3000" in page.inner_text("#changes")
