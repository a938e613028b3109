"""Rows are marked in Chromium, and the file that it saves is read by a real run."""

import csv
import shutil

import numpy as np
import pandas as pd
import pytest

from dataworth.pipeline.plan import make_plan
from dataworth.pipeline.preflight import checked_dataset
from dataworth.settings.root import Settings
from tests.report.pages import LABELS_ONLY, MARKUP, all_ids, choose

IDS = ["=1+1", MARKUP, 'a,"b";c', "two\nlines", "007", "-5", "北京", "__proto__", "'quoted"]
CLASSES = ["@low", "mid, <b>", "Zoë"]


def write_rows(folder, labels_of, ids=True):
    rng = np.random.default_rng(0)
    rows = pd.DataFrame(rng.normal(size=(160, 2)).round(3), columns=["a", "b"])
    rows["y"] = labels_of(rows.a + rows.b)
    rows.loc[50:55, "y"] = rows.y[(rows.a + rows.b).idxmax()]
    rows.index = pd.Index([*IDS, *(f"r{n}" for n in range(len(IDS), 160))], name="id")
    rows[:100].to_csv(folder / "train.csv", index=ids)
    rows[100:].to_csv(folder / "valid.csv", index=ids)
    files = {name: folder / f"{name}.csv" for name in ("train", "valid")}
    return files | {"target": "y", "id": "id" if ids else None}, rows[:100]


@pytest.fixture(scope="module")
def first(run, tmp_path_factory):
    folder = tmp_path_factory.mktemp("marking")
    data, rows = write_rows(folder, lambda score: pd.qcut(score, 3, CLASSES).astype(str))
    return data, rows, run(folder / "out", data=data, **LABELS_ONLY)


def line(page, place, table="#row-table"):
    return page.locator(f"{table} tbody tr").nth(place)


def click(page, place, verdict, table="#row-table"):
    line(page, place, table).get_by_role("button", name=verdict).click()


def pressed(page):
    script = "all => all.map(cell => cell.querySelector('[aria-pressed=true]')?.textContent ?? '')"
    return page.eval_on_selector_all("#row-table td.verdict", script)


def save(page, path):
    with page.expect_download() as download:
        page.click("#rows .save")
    assert download.value.suggested_filename == path.name
    download.value.save_as(path)
    with path.open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def read_by_a_run(data, path):
    settings = Settings.model_validate({"data": data, "cleaning": {"review": path}} | LABELS_ONLY)
    dataset = checked_dataset(make_plan(settings))
    return dataset.train.labels.set_axis(dataset.train.row_ids), dataset.review.set_index("row_id")


def test_marks_by_mouse_and_keyboard_outlive_a_reload_and_are_applied(visit, first, tmp_path):
    data, rows, out = first
    page, suspects = visit(out), pd.read_parquet(out / "suspects.parquet").set_index("row_id")
    other = next(
        label
        for label in CLASSES
        if label not in (rows.y.iloc[2], suspects.suggested_label[IDS[2]])
    )
    click(page, 0, "Drop")
    click(page, 1, "Right")
    click(page, 2, "Replace")
    line(page, 2).locator("select").select_option(label=other)
    line(page, 3).locator("td.label").click()
    page.keyboard.type("srdrsddku")
    click(page, 10, "Drop")
    click(page, 10, "Drop")
    click(page, 0, "Replace", "#top-suspects")
    expected = ["Drop", "Right", "Replace", "Replace", "Right", "Drop", "Right", "Replace", "Drop"]
    page.reload()
    assert pressed(page) == expected + [""] * 11
    assert "10 changes not saved" in page.inner_text("#rows .review-bar")

    saved = save(page, tmp_path / "review.csv")
    assert "All are saved" in page.inner_text("#rows .review-bar")
    assert not any(cell.startswith(("=", "@")) for one in saved for cell in one.values())
    labels, review = read_by_a_run(data, tmp_path / "review.csv")
    verdicts = dict(zip(IDS, map(str.lower, expected), strict=True)) | {
        suspects.index[0]: "replace"
    }
    assert review.verdict.to_dict() == verdicts and set(review.status) == {"applied"}
    replaced = suspects.suggested_label[[IDS[3], IDS[7], suspects.index[0]]].to_dict()
    kept = rows.y.drop([IDS[0], IDS[5], IDS[8]]).to_dict()
    assert labels.to_dict() == kept | replaced | {IDS[2]: other}


def test_the_keyboard_turns_pages_and_two_tabs_share_their_marks(visit, first):
    page, second = visit(first[2]), visit(first[2])
    line(page, 19).focus()
    page.keyboard.type("rd")
    page.keyboard.press("Control+d")
    assert page.inner_text("#row-count") == "Rows 21 to 40 of 100"
    selected = ["r21", *map(str, first[1].loc["r21", ["y", "a", "b"]])]
    assert page.locator("#rows .review-bar dd").all_text_contents() == selected
    second.wait_for_selector("#rows .review-bar:has-text('2 verdicts')")
    click(second, 4, "Drop")
    choose(second, "Verdict", "drop")
    assert all_ids(second) == ["007", "r20"]
    second.click("#rows .discard")
    page.wait_for_selector("#rows .review-bar:has-text('0 verdicts')")
    assert set(pressed(page)) == {""}


def test_saving_keeps_what_the_file_has_and_marks_that_it_lacks_outlive_a_rerun(
    visit, run, first, tmp_path
):
    data, rows, out = first
    out, path = shutil.copytree(out, tmp_path / "out"), tmp_path / "checked.csv"
    page = visit(out)
    click(page, 11, "Drop")
    click(page, 12, "Right")
    save(page, tmp_path / "review.csv")
    new = next(label for label in CLASSES if label != rows.y["r10"])
    by_hand = {
        "row_id": ["r9", "r10", "r11", "gone", "r13"],
        "verdict": ["right", "replace", "drop", "drop", "right"],
        "new_label": ["", new, "", "", ""],
        "note": ["=seen; twice", "", "", "left", ""],
        "constructor": ["ann", "bo", "", "", ""],
    }
    pd.DataFrame(by_hand).to_csv(path, index=False)
    run(out, data=data, cleaning={"review": path}, **LABELS_ONLY)
    page.reload()
    assert pressed(page)[9:13] == ["Right", "Replace", "Right", "Right"]
    assert "6 verdicts. 1 change not saved" in page.inner_text("#rows .review-bar")
    click(page, 9, "Drop")
    click(page, 10, "Right")
    click(page, 12, "Right")
    assert [one["constructor"] for one in save(page, path)] == ["ann", "bo", "", "", ""]

    labels, review = read_by_a_run(data, path)
    verdicts = {"r9": "drop", "r10": "replace", "r11": "drop", "gone": "drop", "r12": "right"}
    assert review.verdict.to_dict() == verdicts
    assert review.note[["r9", "gone"]].tolist() == ["=seen; twice", "left"]
    assert review.index[review.status == "lapsed"].tolist() == ["gone"]
    assert labels["r10"] == new


def test_an_amount_is_typed_and_marks_follow_rows_that_have_no_ids(visit, run, tmp_path):
    data, rows = write_rows(tmp_path, lambda score: (score * 1e5).round(2), ids=False)
    page = visit(run(tmp_path / "out", data=data, **LABELS_ONLY))
    line(page, 0).focus()
    page.keyboard.type(f"l-12.5\nl{rows.y.iloc[1]}\nd")
    pd.concat([rows[:1].assign(a=9), rows]).to_csv(data["train"], index=False)
    run(tmp_path / "out", data=data, **LABELS_ONLY)
    page.reload()
    assert pressed(page)[:5] == ["", "Replace", "Right", "Drop", ""]
    save(page, tmp_path / "review.csv")
    labels, review = read_by_a_run(data, tmp_path / "review.csv")
    assert review.verdict.to_dict() == {"1": "replace", "2": "right", "3": "drop"}
    assert labels["1"] == -12.5


def test_a_redraw_does_not_disturb_an_amount_that_is_being_typed(visit, run, tmp_path):
    data, rows = write_rows(tmp_path, lambda score: (score * 1e5).round(2))
    page = visit(run(tmp_path / "out", data=data, **LABELS_ONLY))
    line(page, 0).focus()
    for key in f"l-12.05\nl{rows.y.iloc[1]}\nd":
        page.keyboard.type(key)
        # As when another tab stores a mark.
        page.evaluate("dispatchEvent(new Event('storage'))")
    assert pressed(page)[:4] == ["Replace", "Right", "Drop", ""]
    assert save(page, tmp_path / "review.csv")[0]["new_label"] == "-12.05"


def test_in_a_narrow_frame_without_storage_rows_are_marked_with_a_warning(visit, first, tmp_path):
    shutil.copy(first[2] / "index.html", tmp_path / "report.html")
    frame = '<iframe sandbox="allow-scripts" src="report.html" width="100%" height="800"></iframe>'
    (tmp_path / "index.html").write_text(frame)
    inner = visit(tmp_path, width=390).frames[1]
    line(inner, 1).locator(".id").click()
    inner.click("#rows .selected .drop")
    assert pressed(inner)[:3] == ["", "Drop", ""]
    assert "This browser will not keep them" in inner.inner_text("#rows .review-bar")
