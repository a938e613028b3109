"""Runs that lack a part, or are unlike the sample, still get a true page."""

import json
from decimal import Decimal
from unicodedata import east_asian_width

import numpy as np
import pandas as pd
import pytest

from dataworth.report import rows
from dataworth.report.build import write_report
from tests.report.pages import NO_AUDIT, grid, on_first_screen, sort_by


@pytest.fixture
def table(tmp_path):
    """Writes a file whose target is a number, or that number cut into classes."""

    def write(n_rows, n_classes=0, name="train", **columns):
        rng = np.random.default_rng(list(name.encode()))
        frame = pd.DataFrame(rng.normal(size=(n_rows, 3)).round(5), columns=["a", "b", "c"])
        y = frame["a"] + frame["b"] + rng.normal(scale=0.3, size=n_rows)
        frame["y"] = pd.qcut(y, n_classes, labels=False) if n_classes else y
        frame.assign(**columns).to_csv(tmp_path / f"{name}.csv", index=False)
        return {name: tmp_path / f"{name}.csv", "target": "y"}

    return write


def sections(page):
    return set(page.eval_on_selector_all("section", "all => all.map(one => one.id)"))


def test_clean_regression_without_providers(visit, run, table, tmp_path):
    page = visit(run(tmp_path / "out", data=table(200), valuation={"precision": 0.3}))
    assert "providers" not in sections(page)
    findings = page.inner_text("#findings")
    assert "The model's R²" in findings
    assert "No training label is judged more likely wrong than right" in findings
    assert "Cleaning does not help" in findings or "Cleaning is not shown to help" in findings
    assert on_first_screen(page)[0] == "No label looks wrong."


def test_many_providers_with_long_names_add_up_and_fit(visit, run, table, tmp_path):
    names = [f"{'Consolidated' * 20} {'北京' * 9} branch {n}" for n in range(45)]
    data = table(135, 2, who=names * 3) | table(100, 2, "valid") | {"provider": "who"}
    quick = {"valuation": {"precision": 0.5}, "audit": NO_AUDIT, "cleaning": {"enabled": False}}
    payout = {"budget": "1000.01", "tolerance": 0.2}
    out = run(tmp_path / "out", data=data, payout=payout, **quick)
    page = visit(out, width=390)
    assert "lower the score" in on_first_screen(page)[0]

    shown = grid(page, "#payouts")
    assert shown.index.is_unique and shown.index[-2:].tolist() == ["15 others", "Total"]
    others = grid(page, "#providers details table")
    for heading, whole in (("Amount", "1000.01"), ("Share", "100.0")):
        figures, rest = (
            one[heading].str.replace("[,%]", "", regex=True).map(Decimal) for one in (shown, others)
        )
        assert figures.iloc[:-1].sum() == figures["Total"] == Decimal(whole)
        assert rest.sum() == figures["15 others"]
    shares = shown["Share"].iloc[:30].str.rstrip("%").astype(float)
    assert shares.tolist() == pytest.approx(
        100 * pd.read_csv(out / "payouts.csv").share[:30], abs=0.1
    )
    amount = page.locator("#payouts td.num").first.bounding_box()
    assert amount["x"] + amount["width"] <= 390

    stages = json.loads((out / "run.json").read_text("utf-8"))["stages"]
    lines = [line for line in stages["collect"]["summary"] if "±" in line]
    widths = {sum(1 + (east_asian_width(c) == "W") for c in line.split("±")[0]) for line in lines}
    assert len(lines) == 30 and len(widths) <= 3 and max(widths) <= 70
    assert all("branch" in line for line in lines)
    assert max(map(len, stages["pay"]["summary"])) < 140


def test_many_classes_without_test_rows(visit, run, table, tmp_path):
    data = table(150, 12) | table(150, 12, "valid")
    loo = {"methods": ["loo"]}
    out = run(tmp_path / "out", data=data, model={"name": "tree"}, valuation=loo, audit=NO_AUDIT)
    page = visit(out)
    assert "which need test rows" in page.inner_text("#findings")
    assert "the test AUC" not in page.inner_text("body")
    assert not (out / "curves.csv").exists()


def test_whole_providers_as_players(visit, run, table, tmp_path):
    data = table(160, 2, who=list("wxyz") * 40) | {"provider": "who"}
    valuation = {"players": "providers", "methods": ["exact"]}
    page = visit(run(tmp_path / "out", data=data, valuation=valuation, audit=NO_AUDIT))
    assert {"providers", "suspects"} <= sections(page)
    assert not {"values", "next"} & sections(page)


def test_a_handful_of_rows(visit, run, table, tmp_path):
    data = table(8, 2) | table(8, 2, "valid")
    page = visit(run(tmp_path / "out", data=data, valuation={"methods": ["exact"]}, audit=NO_AUDIT))
    assert "not judged on fewer than 20 rows" in page.inner_text("#findings")
    assert page.inner_text("#row-count") == "Rows 1 to 8 of 8"


def test_candidates_without_labels_are_ranked(run, table, tmp_path):
    pool = pd.read_csv(table(30, name="pool")["pool"]).drop(columns="y")
    pool.to_csv(tmp_path / "pool.csv", index=False)
    settings = {"data": table(100), "valuation": {"precision": 0.5}, "audit": NO_AUDIT}
    out = run(tmp_path / "out", **settings, cleaning={"candidates": tmp_path / "pool.csv"})
    ranked = pd.read_csv(out / "candidates.csv")
    assert ranked["row_id"].nunique() == 30
    assert ranked["chosen"].tolist() == [True] * 6 + [False] * 24
    assert ranked["predicted_value"].notna().all()
    assert "the gain comes from a rehearsal" in (out / "index.html").read_text()


def test_a_slow_model_is_not_refitted_for_curves_unasked(run, table, tmp_path, monkeypatch):
    monkeypatch.setattr("dataworth.cleaning.run.SECONDS_UNASKED", 0.01)
    settings = {"data": table(100), "valuation": {"precision": 0.5}, "audit": NO_AUDIT}
    assert not (run(tmp_path / "out", **settings) / "curves.csv").exists()
    curves = pd.read_csv(
        run(tmp_path / "out", **settings, cleaning={"curve_steps": 2}) / "curves.csv"
    )
    assert set(curves["order"]) == {"TMC Shapley", "Suspects", "Random"}
    assert "lack leave-one-out" in (tmp_path / "out" / "index.html").read_text()


def test_100_000_rows_are_searched_with_one_page_in_the_document(visit, run, table, tmp_path):
    off = {"valuation": {"methods": []}, "cleaning": {"enabled": False}, "audit": NO_AUDIT}
    data = table(100_000, 2) | table(100, 2, "valid")
    page = visit(run(tmp_path / "out", data=data, **off))
    assert sections(page) == {"findings", "rows", "reproduce"}
    assert page.inner_text("#row-count") == "Rows 1 to 20 of 100,000"
    sort_by(page, "a")
    assert page.inner_text("#row-table td") == str(pd.read_csv(data["train"])["a"].idxmin())
    page.fill("#row-search", "99999")
    assert "99999" in page.locator("#row-table td:first-child").all_text_contents()
    assert page.locator("#row-table tr").count() <= 21


def test_of_too_many_rows_the_suspects_are_kept(visit, run, table, tmp_path, monkeypatch):
    out = run(tmp_path / "out", data=table(200, 2), valuation={"methods": []}, audit=NO_AUDIT)
    monkeypatch.setattr(rows, "MOST_ROWS", 10)
    write_report(out)
    shown = visit(out).locator("#row-table td:first-child").all_text_contents()
    assert list(map(int, shown)) == sorted(pd.read_csv(out / "suspects.csv")["row_id"][:10])


def test_a_weighted_catboost_regression_is_audited_cleaned_and_compared(run, table, tmp_path):
    columns = {"who": list("xy") * 60, "town": list("pqr") * 40, "w": [1, 2, 3, 0] * 30}
    data = table(120, **columns, zone=[7, 8, 9, 9, 9] * 24) | {"provider": "who", "weight": "W"}
    params = {"iterations": 3, "depth": 2, "cat_features": ["zone"]}
    job = {"data": data, "valuation": {"players": "providers"}}
    out = run(tmp_path / "out", **job, model={"name": "catboost", "params": params})
    assert json.loads((out / "audit.json").read_text())["decision"]
    given, cleaned = (
        pd.read_csv(data["train"]),
        pd.read_csv(out / "cleaned.csv", index_col="row_id"),
    )
    pd.testing.assert_frame_equal(cleaned, given.loc[cleaned.index], check_names=False)

    model = {"name": "catboost", "params": params | {"iterations": 6}}
    run(out, **job, model=model, audit=NO_AUDIT, cleaning={"enabled": False})
    moved = json.loads((out / "changes.json").read_text())["moved"]["tmc"]
    assert {entry["provider"] for entry in moved} == {"x", "y"}


def test_logged_decisions_with_no_target_get_a_report(run, visit, tmp_path):
    lines = [
        f"{row};{'ab'[row % 2]};{row % 7},5;{'denied' if row % 6 == 1 else 'granted'}"
        for row in range(300)
    ]
    (tmp_path / "log.csv").write_text(
        "\n".join(["Applications", "", "id;race;debt;status", *lines])
    )
    audit = {"protected": "race", "decision": "status", "favourable": "granted"}
    settings = {"data": {"train": tmp_path / "log.csv"}, "valuation": {"methods": []}}
    page = visit(run(tmp_path / "out", audit=audit, **settings), width=390)
    assert "300 rows with no target" in page.inner_text("header")
    assert "“b” (66.7%, a ratio of 0.67)" in page.inner_text("#findings")
    assert "stand-in" in page.inner_text("#audit")
    assert len((tmp_path / "out" / "reasons.csv").read_text().splitlines()) == 51
