"""The row table sorts, searches and filters as pandas does, and keeps its state."""

import numpy as np
import pandas as pd
import pytest

from tests.report.pages import LABELS_ONLY, MARKUP, all_ids, choose, column, sort_by


@pytest.fixture(scope="module")
def rows():
    n, rng = 120, np.random.default_rng(0)
    return pd.DataFrame(
        {
            "id": [f"b{row // 11}-{row % 11}x" for row in range(n)],
            "sex": rng.choice(["Male", "Female"], n),
            "origin": rng.choice(["Hispanic", "Not Hispanic", "New York", "Yorkshire", None], n),
            "hours": rng.choice([4, 40, 140, *range(50, 70)], n),
            "rate": rng.choice([0.4, 123456.78, -3.25, *(1 + np.arange(20) / 7e9)], n),
            "day": pd.Timestamp("2024-01-20") + pd.to_timedelta(rng.integers(0, 40, n), "D"),
            "y": rng.choice(["no", "yes"], n),
        }
    ).set_index("id")


@pytest.fixture(scope="module")
def plain(run, rows, tmp_path_factory):
    folder = tmp_path_factory.mktemp("plain")
    rows.to_csv(folder / "rows.csv")
    rows.assign(hours=rows.hours + 100).to_csv(folder / "valid.csv")
    data = {"train": folder / "rows.csv", "valid": folder / "valid.csv", "target": "y", "id": "id"}
    return run(folder / "out", data=data, cleaning={"enabled": False}, **LABELS_ONLY)


def test_suspects_come_in_the_order_of_their_file_and_values_in_their_true_order(visit, hostile):
    page, suspects = visit(hostile), pd.read_parquet(hostile / "suspects.parquet")
    choose(page, "Provider", MARKUP)
    sort_by(page, "Chance wrong")
    theirs = suspects[suspects.provider == MARKUP]
    assert column(page, "Suggested") == theirs.suggested_label.head(20).tolist()
    assert len(set(column(page, "Chance wrong"))) < 20
    assert all_ids(page) == theirs.row_id.tolist()

    page.click("#row-clear")
    values = pd.read_parquet(hostile / "values.parquet")
    for ascending in (True, False):
        sort_by(page, "TMC Shapley")
        in_order = values.sort_values("tmc", ascending=ascending, kind="stable")
        assert all_ids(page) == in_order.row_id.tolist()


def test_inputs_sort_by_what_they_are_with_gaps_last(visit, plain, rows):
    page = visit(plain)
    for name in ("hours", "rate", "day", "origin"):
        for ascending in (True, False):
            sort_by(page, name)
            in_order = rows.sort_values(name, ascending=ascending, kind="stable")
            assert all_ids(page) == in_order.index.tolist()
    sort_by(page, "Row")
    assert all_ids(page) == rows.index.tolist()


def test_a_search_is_for_whole_words(visit, plain, rows):
    page, male = visit(plain), rows.sex == "Male"
    for query, expected in {
        "Male": male,
        " female ": ~male,
        "Hispanic": rows.origin == "Hispanic",
        "not hispanic": rows.origin == "Not Hispanic",
        'male "new york"': male & (rows.origin == "New York"),
        "york": rows.origin == "New York",
        "40": rows.hours == 40,
        "4": rows.hours == 4,
        "-3.25 yes": (rows.rate == -3.25) & (rows.y == "yes"),
        "123456.78": rows.rate == 123456.78,
        "b1-1x": rows.index == "b1-1x",
        '"yorks"': male & ~male,
        ".*": male & ~male,
        "yorks": rows.origin == "Yorkshire",
    }.items():
        assert page.inner_text("#row-partial") == ""
        page.fill("#row-search", query)
        assert all_ids(page) == rows.index[expected].tolist(), query
    assert "“yorks” is found only as part of a word" in page.inner_text("#row-partial")


def test_every_input_has_a_filter_and_they_work_together(visit, plain, rows):
    page = visit(plain)
    page.click("#rows summary")
    choose(page, "origin", "(missing)")
    assert all_ids(page) == rows.index[rows.origin.isna()].tolist()
    choose(page, "origin", "all")
    choose(page, "sex", "Male")
    for label, text in {
        "hours, from": "40",
        "hours, to": "65",
        "rate, from": "0",
        "day, to": "2024-02-15",
    }.items():
        page.get_by_label(label).fill(text)
    page.fill("#row-search", "yes")
    expected = rows.query(
        "sex == 'Male' and 40 <= hours <= 65 and rate >= 0 and day <= '2024-02-15' and y == 'yes'"
    )
    assert all_ids(page) == expected.index.tolist() != []
    page.click("#row-clear")
    page.click("#row-next")
    assert page.inner_text("#row-count") == "Rows 21 to 40 of 120"


def test_going_back_or_reloading_restores_the_controls_and_the_rows_alike(visit, hostile):
    def state():
        values = "all => all.map(one => one.value)"
        controls = page.eval_on_selector_all("#rows .controls :is(input, select)", values)
        sorted_by = page.inner_text("#row-table [aria-sort]")
        return controls, sorted_by, page.inner_text("#row-count"), column(page, "Row")

    page = visit(hostile)
    choose(page, "Provider", "alder")
    page.click("#rows summary")
    page.get_by_label("hours, from").fill("10")
    page.fill("#row-search", "r")
    sort_by(page, "skill")
    page.click("#row-next")
    before = state()
    assert before[2].startswith("Rows 21 to 40")
    page.locator("nav").get_by_text("Providers", exact=True).click()
    with page.expect_navigation():
        page.click("#payouts a")
    assert "statements" in page.url
    for come_back in (page.go_back, page.reload):
        come_back()
        assert state() == before
        assert page.get_by_label("hours, from").is_visible()


@pytest.mark.parametrize("width", [390, 1280])
def test_what_a_line_is_about_stays_when_its_table_scrolls_sideways(visit, hostile, width):
    found = visit(hostile, width).eval_on_selector_all(
        ".scroll",
        """all => all.filter(box => box.scrollWidth > box.clientWidth).map(box => {
            const cell = box.querySelector("td");
            cell.scrollIntoView({block: "center"});
            box.scrollLeft = box.scrollWidth;
            const {x, y, width, height} = cell.getBoundingClientRect();
            const on_top = cell.contains(document.elementFromPoint(x + width / 2, y + height / 2));
            return [box.firstChild.id, on_top && box.scrollLeft > 0 && width < box.clientWidth / 2];
        })""",
    )
    assert ["row-table", True] in found
    assert all(stays for _, stays in found)
