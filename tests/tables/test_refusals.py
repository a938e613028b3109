"""What cannot be read for certain is refused, with its cause and the setting that settles it."""

import numpy as np
import pandas as pd
import pytest

from dataworth.base.errors import InputError
from dataworth.tables import limits


def test_a_date_that_reads_both_ways(people, load, rows_of):
    people["joined"] = "01/02/2024"
    with pytest.raises(InputError, match=r"'01/02/2024' in column 'joined' on line 2.*date_order"):
        load(people)
    for order, month in [("day-first", 2), ("month-first", 1)]:
        assert (rows_of(load(people, date_order=order))["joined"].dt.month == month).all()


def test_a_number_that_reads_both_ways(people, load, rows_of):
    text = people.assign(spend="1,234").to_csv(index=False, sep=";")
    with pytest.raises(InputError, match=r"'1,234' in column 'spend'.*data\.decimal"):
        load(text)
    for mark, number in [(".", 1234), (",", 1.234)]:
        assert (rows_of(load(text, decimal=mark))["spend"] == number).all()


def test_each_provider_has_its_own_order_of_dates(people, load, save, rows_of, tmp_path):
    save(people[:30].to_csv(index=False, date_format="%d/%m/%Y"), "in/uk.csv")
    save(people[30:].to_csv(index=False, date_format="%m/%d/%Y"), "in/us.csv")
    pd.testing.assert_frame_equal(rows_of(load(tmp_path / "in")), rows_of(load(people)))


def test_a_word_among_numbers(people, load, rows_of):
    people["age"] = people["age"].astype("str").mask(people.index == 8, "unknown")
    with pytest.raises(InputError, match=r"line 10 of .* has 'unknown'.*data\.missing"):
        load(people)
    assert rows_of(load(people, missing="unknown"))["age"].isna().sum() == 1
    assert "unknown" in rows_of(load(people, types={"age": "text"}))["age"].tolist()


def test_stray_quotes_do_not_swallow_rows(people, load, rows_of):
    people["city"] = ['"big', "Oslo", 'small"', *["Oslo"] * 57]
    text = people.to_csv(index=False, quotechar="'")
    with pytest.raises(InputError, match=r"line 2 .*data\.quotes"):
        load(text)
    assert rows_of(load(text, quotes=False))["city"].tolist() == people["city"].tolist()


def test_two_sheets_that_hold_the_target(people, load, rows_of, tmp_path):
    with pd.ExcelWriter(tmp_path / "t.xlsx") as workbook:
        people[:25].to_excel(workbook, sheet_name="May", index=False)
        people[25:].to_excel(workbook, sheet_name="June", index=False)
    with pytest.raises(InputError, match=r"'May', 'June'.*data\.sheet"):
        load(tmp_path / "t.xlsx")
    assert len(rows_of(load(tmp_path / "t.xlsx", sheet="june"))) == 35


def test_another_encoding_is_noted_and_can_be_set(people, load, rows_of):
    content = people.assign(city="Москва").to_csv(index=False).encode("cp1251")
    assert any("data.encoding" in note for note in load(content).notes)
    assert set(rows_of(load(content, encoding="cp1251"))["city"]) == {"Москва"}


@pytest.mark.parametrize("ragged", ["1,2", "1,2,3,4,5,6,7,8"])
@pytest.mark.parametrize("first_city", ["Oslo", "two\nlines"])
def test_a_ragged_row_names_its_line(ragged, first_city, people, load):
    people.loc[0, "city"] = first_city
    lines = ["Title", "", *people.to_csv(index=False).splitlines()]
    lines.insert(41, ragged)
    with pytest.raises(InputError, match=r"Line 42 of .* fields where 7 are expected"):
        load("\n".join(lines))


@pytest.mark.parametrize(
    ("change", "settings", "message"),
    [
        (lambda t: "", {}, "is empty"),
        (lambda t: t[:0], {}, "no rows"),
        (lambda t: t, {"target": "lable"}, "did you mean 'label'"),
        (lambda t: t, {"exclude": "agee"}, "did you mean 'age'"),
        (lambda t: t, {"keep": "agee"}, "did you mean 'age'"),
        (lambda t: t, {"keep": "age", "exclude": "age"}, "no column 'age' in the inputs"),
        (lambda t: t, {"id": "LABEL"}, "'label' cannot also be the id"),
        (lambda t: t, {"exclude": "label"}, "'label' cannot also be"),
        (lambda t: t.rename(columns={"city": "age"}), {}, "more than one column called 'age'"),
        (lambda t: t.assign(label="yes"), {}, "one class only"),
        (lambda t: t.assign(label=None), {}, "No row has a label"),
        (lambda t: t[["id", "label"]], {}, "no input"),
        (lambda t: t, {"task": "regression"}, "holds text"),
        (lambda t: t, {"target": "joined"}, "holds dates"),
    ],
)
def test_an_unusable_table(change, settings, message, people, load):
    with pytest.raises(InputError, match=message):
        load(change(people), **settings)


def test_a_provider_who_lacks_a_column(people, load, save, tmp_path):
    save(people[:30], "in/ash.csv")
    save(people[30:].drop(columns="age"), "in/beech.csv")
    with pytest.raises(InputError, match=r"beech\.csv lacks 'age'"):
        load(tmp_path / "in")
    assert "age" in load(tmp_path / "in", exclude="age").train.withheld


def test_labels_that_differ_from_the_validation_labels(measurements, load):
    train = measurements(40).replace({"yes": "Y", "no": "N"})
    with pytest.raises(InputError, match=r"data\.labels"):
        load(train, valid=measurements(40, 1))
    dataset = load(train, valid=measurements(40, 1), labels={"Y": "yes", "N": "no"})
    assert (dataset.train.labels == "yes").sum() == (train["label"] == "Y").sum()


def test_providers_whose_labels_differ_with_no_validation_file(measurements, load):
    def market(yes, no):
        other = measurements(60, 1).replace({"yes": yes, "no": no})
        return pd.concat([measurements(60).assign(by="ash"), other.assign(by="elm")])

    with pytest.raises(InputError, match=r"'N', 'Y', 'no', 'yes'.*data\.labels"):
        load(market("Y", "N"), provider="by")
    merged = load(market("Y", "N"), provider="by", labels={"Y": "yes", "N": "no"})
    assert set(merged.train.labels) == {"yes", "no"}
    assert not any("No other provider" in note for note in merged.notes)
    notes = load(market("ja", "nein"), provider="by").notes
    assert any("No other provider has any label of 'ash', 'elm'" in note for note in notes)


def test_limits(load, measurements, tmp_path):
    wide = ",".join(["label", *map(str, range(limits.MAX_COLUMNS))])
    with pytest.raises(InputError, match="5,001 columns and the limit is 5,000"):
        load(wide + "\n")
    with pytest.raises(InputError, match="rows and the limit is 5,000,000"):
        load("id,label\n" + "1,1\n" * (limits.MAX_ROWS + 200))
    pd.DataFrame({"label": np.zeros(limits.MAX_ROWS + 1, bool)}).to_parquet(tmp_path / "t.parquet")
    with pytest.raises(InputError, match="5,000,001 rows"):
        load(tmp_path / "t.parquet")
    many = measurements(limits.MAX_CLASSES + 1)
    with pytest.raises(InputError, match="1,001 classes"):
        load(many.assign(label=many["id"]))
