"""The page of a whole run, in a real browser. Its data is hostile wherever text can be."""

import json
import shutil

import pandas as pd
import pytest

from dataworth.pipeline.plan import make_plan
from dataworth.report.build import write_report
from dataworth.settings.loading import load_settings
from tests.report.pages import MARKUP, PROVIDERS, TARGET, all_ids, column, grid, on_first_screen


@pytest.fixture
def sections(hostile_settings):
    return hostile_settings


@pytest.fixture
def out(hostile):
    return hostile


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
    assert "not converged" not in page.inner_text("body")


def test_charts_load_and_statements_are_linked(visit, out):
    page = visit(out)
    widths = page.eval_on_selector_all("img", "all => all.map(one => one.naturalWidth)")
    assert len(widths) == 7
    assert min(widths) > 0
    links = page.eval_on_selector_all("#payouts a", "all => all.map(a => a.getAttribute('href'))")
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


def test_a_phones_first_screen_says_whose_data_is_bad_and_whether_cleaning_helps(visit, out):
    page = visit(out)
    whose, labels, cleaning, *_ = on_first_screen(page)
    assert whose.startswith("Rows from </script>") and whose.endswith("</b> lower the score.")
    assert "labels look wrong" in labels and "from </script>" in labels
    assert cleaning.startswith("Cleaning ")
    assert page.locator("#findings .ranked li:not(:has(a))").count() == 0
    for headline, section in ((whose, "providers"), (labels, "suspects"), (cleaning, "cleaning")):
        page.get_by_role("link", name=headline).click()
        top, menu = (page.locator(one).bounding_box() for one in (f"#{section} h2", "nav"))
        assert menu["y"] == 0 and menu["height"] - 16 <= top["y"] < 100


def test_many_providers_that_got_worse_leave_cleaning_on_the_first_screen(visit, out, tmp_path):
    out = shutil.copytree(out, tmp_path / "out")
    worse = {"measure": "value", "new": 20, "new_poor": 15, "earlier": 40, "earlier_poor": 2}
    known = {"run": 2, "rows": 60, "method": "tmc", "metric": "r2", "tail": 0.1}
    unknown = dict.fromkeys(["value", "stderr", "suspect_share", "amount"], float("nan"))
    history = pd.DataFrame({"provider": PROVIDERS[::-1]} | worse | known | unknown)
    history.to_parquet(out / "history.parquet")
    write_report(out)
    page = visit(out)
    _, got_worse, _, cleaning = on_first_screen(page)
    assert got_worse.startswith("The new rows of 北京") and cleaning.startswith("Cleaning ")
    assert "2 more providers" in page.inner_text("#findings .warnings")


def test_it_says_how_the_flags_and_the_cut_relate(visit, out):
    page, rows = visit(out), pd.read_parquet(out / "suspects.parquet")
    kinds = {
        "Flagged and dropped": rows.flagged & rows.dropped,
        "Dropped, not flagged": ~rows.flagged & rows.dropped,
        "Flagged but kept": rows.flagged & ~rows.dropped,
    }
    shown = grid(page, "#overlap").astype(int)
    assert shown.loc["Total"].to_dict() == {name: mask.sum() for name, mask in kinds.items()}
    assert shown.loc["Total"].equals(shown.drop("Total").sum())
    theirs = rows.provider == MARKUP
    assert shown.loc[MARKUP].tolist() == [(mask & theirs).sum() for mask in kinds.values()]
    said, kept = page.inner_text("#findings"), kinds["Flagged but kept"].sum()
    assert (f"{kept} of the {rows.flagged.sum()} flagged" if kept else "No flagged row is") in said
    others = (rows.dropped & ~theirs).sum()
    assert f"{others} of the {rows.dropped.sum()} dropped" in said or not others
    page.get_by_role("link", name="dropped rows").click()
    assert all_ids(page) == rows.row_id[rows.dropped].tolist()


def test_the_repair_and_the_candidates_match_their_files(visit, out):
    page, audit = visit(out), json.loads((out / "audit.json").read_text())
    assert "The model can be repaired" in page.inner_text("#findings")
    repaired = page.inner_text("#audit tr:has-text('repaired model'):has(td)")
    assert f"{audit['repair']['score_after']:.3f}" in repaired
    chosen = pd.read_csv(out / "candidates.csv").query("chosen").row_id.str.lstrip("'")
    assert f"The best {len(chosen)} of 40 candidates" in page.inner_text("#findings")
    assert f"starts with {chosen[0]}, {chosen[1]}" in page.inner_text("#next")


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
    assert "(not converged)" in on_first_screen(page)[0]
    assert page.locator("#payouts").count() == 0
    warnings = page.locator("#findings .warning").all_inner_texts()
    assert "TMC Shapley has not converged" in warnings[1]
    assert "Nothing is paid" in warnings[0]
    for section in ("values", "providers", "cleaning", "next", "convergence", "rows"):
        assert "not converged" in page.inner_text(f"#{section}")
    assert "valuation.max_fits went from null to 3000" in page.inner_text("#changes")
