"""Texts and thumbnails stand beside the best, worst and suspect rows."""

import io

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from dataworth.report import previews
from dataworth.report.build import write_report
from tests.report.pages import MARKUP, NO_AUDIT, all_ids, column


@pytest.fixture(scope="module")
def messages(run, tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("messages"), np.random.default_rng(0)
    spam = np.arange(200) % 2
    words = np.where(spam, "win a free prize, call now!", "see you at home for lunch.")
    rows = pd.DataFrame({"text": [f"{MARKUP} {one} n{n}" for n, one in enumerate(words)]})
    rows = rows.assign(y=spam ^ (np.arange(200) < 5), photo=rng.choice(["a.png", "b.png"], 200))
    rows.loc[0, "text"] += " and so on" * 5000
    rows[:100].to_csv(folder / "train.csv", index=False)
    rows[100:].to_csv(folder / "valid.csv", index=False)
    data = {"train": folder / "train.csv", "valid": folder / "valid.csv", "target": "y"}
    settings = {"model": {"name": "knn"}, "valuation": {"methods": ["knn"]}, "audit": NO_AUDIT}
    out = run(folder / "out", data=data, cleaning={"curve_steps": 1}, **settings)

    def square(shade):
        Image.new("L", (shade + 1, 96), shade).save(jpeg := io.BytesIO(), "JPEG")
        return jpeg.getvalue()

    thumbnails = {
        "row_id": map(str, range(100)),
        "column": "photo",
        "image": map(square, range(100)),
    }
    pd.DataFrame(thumbnails).to_parquet(out / "thumbnails.parquet")
    found = previews.previewed
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(previews, "TEXT_CHARACTERS", 12_000)
        patch.setattr(previews, "IMAGE_BYTES", 20_000)
        patch.setattr(previews, "PROMINENT", 6)
        # The embedding stage's own tests have real images.
        patch.setattr(previews, "previewed", lambda outputs: ["photo", *found(outputs)])
        write_report(out)
    return out, rows.text, pd.read_csv(out / "suspects.csv").query("flagged").row_id


def test_each_listed_row_has_its_own_text_and_thumbnail(visit, messages):
    out, texts, flagged = messages
    page = visit(out)
    script = """all => all.map(row => [
        row.querySelector("a").textContent,
        row.querySelector(".preview").textContent,
        row.querySelector("img").naturalWidth,
    ])"""
    listed = page.eval_on_selector_all("#values tbody tr, #top-suspects tbody tr", script)
    assert len(listed) == 16 + len(flagged) > 16
    for row, text, width in listed:
        assert text.removesuffix("…") == texts[int(row)][: previews.BESIDE]
        assert width == int(row) + 1
    assert page.locator("b, img[src=x]").count() == 0


def test_the_row_table_spends_its_room_on_the_rows_that_stand_out(visit, messages):
    out, texts, flagged = messages
    page = visit(out)
    assert "cut after 60 characters" in page.inner_text("#rows")
    lengths = list(map(len, column(page, "text")))
    assert lengths[:2] == [previews.LONGEST + 1, len(texts[1])] and 61 in lengths
    assert 0 < page.locator("#row-table img").count() < 20
    page.get_by_role("link", name="See every flagged row").click()
    assert page.locator("#row-table img").count() == len(flagged)
    page.fill("#row-search", "PRIZE")
    assert all_ids(page) == [str(row) for row in flagged if row % 2] != []
