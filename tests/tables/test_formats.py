"""However a table was saved, it gives the same dataset."""

import csv
import gzip
import json
import random

import pandas as pd
import pytest

from dataworth.base.errors import InputError
from dataworth.settings.data import DataSettings
from dataworth.tables.export import write_csv
from dataworth.tables.formats import delimited
from dataworth.tables.formats.readers import read_file


def text(table, **options):
    return table.to_csv(index=False, **options)


def with_spend(table, spell):
    return table.assign(spend=table["spend"].map(spell, na_action="ignore"))


def padded(table):
    return text(table.map(lambda cell: f"  {cell} ", na_action="ignore").add_suffix(" "))


MESSY = {
    "tabs": lambda t: text(t, sep="\t"),
    "pipes": lambda t: text(t, sep="|"),
    "semicolons and decimal commas": lambda t: text(t, sep=";", decimal=","),
    "byte-order mark": lambda t: text(t).encode("utf-8-sig"),
    "UTF-16": lambda t: text(t, sep="\t").encode("utf-16"),
    "Windows-1252": lambda t: text(t).encode("cp1252"),
    "CRLF": lambda t: text(t, lineterminator="\r\n"),
    "CR": lambda t: text(t, lineterminator="\r"),
    "all quoted": lambda t: text(t, quoting=csv.QUOTE_ALL),
    "spaces round quotes": lambda t: text(t, sep=";", quoting=csv.QUOTE_ALL).replace(";", " ; "),
    "title rows": lambda t: "Customers by label\nExported,today\n\n" + text(t),
    "empty rows": lambda t: text(t).replace("\n", "\n\n,,,,,,\n", 9) + "\n \n",
    "trailing separators": lambda t: text(t).replace("\n", ",\n"),
    "repeated header": lambda t: text(t[:20]) + text(t[20:]),
    "row of totals": lambda t: text(t) + "Total,2900,270000.5,,,,\n",
    "stray spaces": padded,
    "some labels in capitals": lambda t: text(t).replace(",yes\n", ",YES\n", 3),
    "some labels with a dot": lambda t: text(t).replace(",no\n", ",no.\n", 9),
    "thousands and currency": lambda t: text(with_spend(t, "${:,.2f}".format)),
    "exponents": lambda t: text(with_spend(t, "{:.6E}".format)),
    **{
        f"missing as {spelling}": lambda t, spelling=spelling: text(t, na_rep=spelling)
        for spelling in ["NA", "?", "null", "#N/A", "-"]
    },
    **{
        f"dates as {layout}": lambda t, layout=layout: text(t, date_format=layout)
        for layout in ["%d/%m/%Y", "%m/%d/%y", "%d.%m.%Y", "%d %b %Y", "%B %d, %Y", "%FT%TZ"]
    },
}

WRITERS = {
    "t.csv.gz": lambda t, path: t.to_csv(path, index=False),
    "t.tsv.gz": lambda t, path: t.to_csv(path, index=False, sep="\t"),
    "t.parquet": lambda t, path: t.sample(frac=1, random_state=0).to_parquet(path),
    "narrow.parquet": lambda t, path: t.astype({"spend": "f4", "city": "category"}).to_parquet(
        path
    ),
    "t.xlsx": lambda t, path: t.to_excel(path, index=False, startrow=2, startcol=1),
    "totals.xlsx": lambda t, path: pd.concat(
        [t, pd.DataFrame({"id": ["Total"], "age": 2900, "label": "yes"})]
    ).to_excel(path, index=False, startcol=1),
    "t.jsonl": lambda t, path: t.to_json(path, orient="records", lines=True, date_format="iso"),
}


def test_the_clean_file_gives_back_its_cells(people, load, rows_of):
    found = rows_of(load(people))
    expected = people.set_index("id")[found.columns].astype({"joined": "datetime64[us]"})
    pd.testing.assert_frame_equal(found, expected)


@pytest.mark.parametrize("form", MESSY)
def test_messy_text_equals_the_clean_file(form, people, load, rows_of):
    messy, clean = load(MESSY[form](people)), load(people)
    pd.testing.assert_frame_equal(rows_of(messy), rows_of(clean))
    assert messy.sha256 == clean.sha256


@pytest.mark.parametrize("zero", [0xFF10, 0x0660], ids=["fullwidth", "Arabic-Indic"])
def test_dates_in_other_digits_are_dates(zero, people, load, rows_of):
    digits = {ord("0") + digit: zero + digit for digit in range(10)}
    written = people.assign(joined=people.joined.dt.strftime("%Y-%m-%d").str.translate(digits))
    pd.testing.assert_frame_equal(rows_of(load(written)), rows_of(load(people)))


@pytest.mark.parametrize("name", WRITERS)
def test_each_format_equals_the_clean_file(name, people, load, rows_of, tmp_path):
    WRITERS[name](people, tmp_path / name)
    other, clean = load(tmp_path / name), load(people)
    pd.testing.assert_frame_equal(rows_of(other), rows_of(clean))
    assert other.sha256 == clean.sha256


def test_headers_in_capitals_keep_the_order_of_rows(people, load):
    loud = load(people.rename(columns=str.upper))
    assert loud.target == "LABEL"
    assert loud.train.row_ids.equals(load(people).train.row_ids)


def test_a_file_without_a_header_takes_its_names_from_the_settings(people, load):
    bare = "|a junk line\n" + text(people, header=False)
    assert load(bare, columns=list(people)).sha256 == load(people).sha256
    with pytest.raises(InputError, match=r"data\.columns"):
        load(bare)


def test_providers_may_differ_in_format_order_and_custom(people, load, save, rows_of, tmp_path):
    save(people[:20], "in/ash.csv")
    backwards = people[20:40].iloc[:, ::-1].rename(columns=str.title)
    save(text(backwards, sep=";", decimal=",", date_format="%d.%m.%Y"), "in/beech.csv")
    people[40:].to_parquet(tmp_path / "in" / "cedar.parquet")
    save("not a table", "in/notes.pdf")
    dataset = load(tmp_path / "in")
    pd.testing.assert_frame_equal(rows_of(dataset), rows_of(load(people)))
    owner = dict(zip(people["id"], ["ash"] * 20 + ["beech"] * 20 + ["cedar"] * 20, strict=True))
    assert dataset.train.providers.tolist() == dataset.train.row_ids.map(owner).tolist()
    assert any("notes.pdf" in note for note in dataset.notes)


def test_json_lines_may_nest_and_have_rare_keys(measurements, load, save, rows_of):
    records = [row | {"size": {"w": 1.234}} for row in measurements(30).to_dict("records")]
    records[0]["remark"] = "late"
    rows = rows_of(load(save("\n".join(map(json.dumps, records)), "t.jsonl")))
    assert (rows["size.w"] == 1.234).all()
    assert rows["remark"].dropna().to_dict() == {"s0r0": "late"}


def test_a_cut_off_archive_is_refused(people, load, save):
    with pytest.raises(InputError, match="cannot be read"):
        load(save(gzip.compress(text(people).encode())[:200], "t.csv.gz"))


def test_the_fast_reader_agrees_with_the_plain_one(save, monkeypatch):
    rng = random.Random(0)
    odd = ["", " ", "é", '"a,b"', '"a""b"', '""', ' "q"', '"q" ', 'a"b', '"x\ny"', '"', "id", "\0"]

    def line(separator):
        cells = [rng.choice(odd) if rng.random() < 0.15 else "1" for _ in range(3)]
        lines = [cells, [*cells, ""], cells[:2], ["", "", ""], ["ID", "a", "label"], []]
        return separator.join(rng.choices(lines, [40, 1, 1, 1, 1, 1])[0])

    def outcome(path, quotes):
        try:
            raw = read_file(path, DataSettings(train=path, target="label", quotes=quotes))
        except InputError as error:
            return str(error)
        cells = {
            name: [c.strip() for c in cells.to_pylist()] for name, cells in raw.columns.items()
        }
        return cells, raw.lines.tolist(), raw.notes

    for _ in range(200):
        separator, ending = rng.choice(",\t|"), rng.choice(["\n", "\r\n"])
        top = [
            *rng.choice([[], ["Title"], ['"Two', 'lines"']]),
            separator.join(["id", "a", "label"]),
        ]
        path = save(ending.join(top + [line(separator) for _ in range(6)]))
        quotes = rng.choice([None, None, True, False])
        fast = outcome(path, quotes)
        with monkeypatch.context() as patch:
            patch.setattr(delimited, "read_regular_start", lambda *_: None)
            assert fast == outcome(path, quotes), path.read_bytes()


@pytest.mark.parametrize("cells", [["€5 off", "$5 off"], ["€", "$"], ["१", "२"]])
def test_utf8_symbols_come_back_as_written(cells, measurements, load, rows_of):
    assert set(rows_of(load(measurements(60).assign(x=cells * 30)))["x"]) == set(cells)


def test_utf16_without_a_mark_needs_the_setting(people, load):
    content = text(people.drop(columns="city")).encode("utf-16-le")
    with pytest.raises(InputError, match=r"data\.encoding"):
        load(content)
    assert load(content, encoding="utf-16-le").sha256 == load(people.drop(columns="city")).sha256


def test_utf8_with_a_mark_can_be_named_as_pandas_names_it(people, load):
    content = text(people).encode("utf-8-sig")
    assert load(content, encoding="utf-8-sig").sha256 == load(people).sha256


@pytest.mark.parametrize("layout", ["%m/%d/%y", "%d-%b-%y", "%b %d, %y %H:%M", "%b %Y"])
@pytest.mark.parametrize("years", [(1940, 2003), (1950, 1999), (1975, 2030), (2019, 2024)])
def test_years_of_two_digits_stay_in_one_run(layout, years, people, load, rows_of):
    days = pd.Series(pd.date_range(*map(str, years), periods=60)).dt.normalize()
    found = rows_of(load(people.assign(joined=days.dt.strftime(layout))))["joined"]
    assert found.dt.year.tolist() == days.dt.year.tolist()


def test_true_is_one_in_another_providers_file(people, load, save, rows_of):
    people["label"] = people["label"] == "yes"
    save(people[:30], "in/ash.csv")
    folder = save(people[30:].astype({"member": int, "label": float}), "in/beech.csv").parent
    pd.testing.assert_frame_equal(rows_of(load(folder)), rows_of(load(people)))


def test_our_own_csv_gives_back_text_that_looks_like_a_formula(people, load, rows_of, tmp_path):
    people = people.assign(city=["-5 to 0", "@home", "'tis"] * 20, label=["+", "-"] * 30)
    write_csv(people, tmp_path / "cleaned.csv")
    found = rows_of(load(tmp_path / "cleaned.csv"))
    assert found[["city", "label"]].equals(people.set_index("id")[["city", "label"]])
