"""Files and folders as pandas, R, Spark, Dask and Weka write them."""

import csv
import json
import uuid

import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from dataworth.base.errors import InputError
from dataworth.tables.formats.files import is_there, reaches_into


@pytest.fixture
def table(measurements):
    return measurements(60).assign(age=np.arange(60) % 7 + 70, region=["a b", "c/d", None] * 20)


def as_r(table, separator=",", decimal=".", blank='"",'):
    """write.csv, write.csv2 and write.table: quoted text, row names from 1, and a bare NA."""
    rows = table.set_axis((table.index + 1).astype("str")).to_csv(
        sep=separator, header=False, na_rep="NA", quoting=csv.QUOTE_NONNUMERIC
    )
    header = blank + separator.join(f'"{name}"' for name in table)
    return header + "\n" + rows.replace('"NA"', "NA").replace(".", decimal)


def as_arff(table):
    nominal = {name: table[name].dropna().unique() for name in table.select_dtypes("str")}
    kinds = {name: "{" + ",".join(map(repr, levels)) + "}" for name, levels in nominal.items()}
    attributes = [f"@attribute {name} {kinds.get(name, 'numeric')}" for name in table]
    rows = table.to_csv(index=False, header=False, na_rep="?").replace("a b", "'a b'")
    return "\n".join(["% made up", "@relation people", *attributes, "@data", rows])


TEXTS = {
    "records.json": lambda t: t.to_json(orient="records"),
    "indented.json": lambda t: t.to_json(orient="records", indent=2),
    "wrapped.json": lambda t: '{"count": 60, "rows": ' + t.to_json(orient="records") + "}",
    "lists.json": lambda t: json.dumps(t.to_dict("list")),
    **{
        f"{orient}.json": lambda t, orient=orient: t.to_json(orient=orient)
        for orient in ["columns", "index", "split"]
    },
    "table.json": lambda t: t.to_json(orient="table", index=False),
    "index.csv": lambda t: t.set_axis(t.index % 5).to_csv(),
    "two indexes.csv": lambda t: t.set_index([t.index // 9, t.index % 9]).to_csv(),
    "saved twice.csv": lambda t: t.reset_index(names="Unnamed: 0").to_csv(),
    "write.csv": as_r,
    "write2.csv": lambda t: as_r(t, ";", ",", '"";'),
    "write.txt": lambda t: as_r(t, " ", blank=""),
    "write.tsv": lambda t: as_r(t, "\t", blank=""),
    "weka.arff": as_arff,
    **{
        f"rule {number}.csv": lambda t, rule=rule: t.to_csv(index=False).replace("\n", rule, 3)
        for number, rule in enumerate(["\n-,-,-,-,-,-,-\n", "\n----+----\n", "\n====,====\n"])
    },
}


@pytest.mark.parametrize("name", TEXTS)
def test_an_export_equals_the_clean_file(name, table, load, save, rows_of):
    found = rows_of(load(save(TEXTS[name](table), name)))
    pd.testing.assert_frame_equal(found, rows_of(load(table)))


def test_only_some_files_need_have_row_names(table, load, save):
    dataset = load(save(table[:40].to_csv()), valid=table[40:])
    assert "unnamed" not in dataset.train.features
    assert "unnamed" in load(table.to_csv(), keep="unnamed").train.features


def as_spark(table, folder):
    folder.mkdir(parents=True)
    (folder / "_SUCCESS").touch()
    (folder / "part-00002-5e1f-c000.csv").touch()
    for number, part in enumerate([table[:25], table[25:]]):
        part.to_parquet(folder / f"part-0000{number}-5e1f-c000.snappy.parquet", index=False)


FOLDERS = {
    "by region": lambda t, path: t.to_parquet(path, partition_cols=["region"]),
    "by label and age": lambda t, path: t.to_parquet(path, partition_cols=["label", "age"]),
    "Spark": as_spark,
    "Dask": lambda t, path: dd.from_pandas(t, npartitions=12).to_parquet(path),
    "Dask as text": lambda t, path: dd.from_pandas(t, npartitions=3).to_csv(path),
}


@pytest.mark.parametrize("writer", FOLDERS)
def test_a_folder_of_parts_is_one_table(writer, table, load, rows_of, tmp_path):
    FOLDERS[writer](table, tmp_path / "rows")
    dataset = load(tmp_path / "rows")
    pd.testing.assert_frame_equal(rows_of(dataset), rows_of(load(table)))
    assert dataset.train.providers is None
    assert not any("Passed over" in note for note in dataset.notes)


def test_rows_are_numbered_through_the_parts(table, load, rows_of, tmp_path):
    rows = table.drop(columns="id")
    FOLDERS["Dask"](rows, tmp_path / "rows")
    assert rows_of(load(tmp_path / "rows", id=None)).equals(rows_of(load(rows, id=None)))


def test_providers_may_be_partitions_or_folders_of_parts(table, load, tmp_path):
    table.to_parquet(tmp_path / "rows", partition_cols=["region"])
    providers = load(tmp_path / "rows", provider="region").train.providers
    assert set(providers) == {"a b", "c/d", "(no provider)"}
    as_spark(table[:30], tmp_path / "in" / "ash.parquet")
    table[30:].to_csv(tmp_path / "in" / "beech.csv", index=False)
    as_spark(table, tmp_path / "in" / "archive")
    dataset = load(tmp_path / "in")
    assert set(dataset.train.providers) == {"ash", "beech"}
    assert any("Passed over 'archive'" in note for note in dataset.notes)


@pytest.mark.parametrize(
    ("pattern", "providers"),
    [
        ("ash/*.csv", {"rows"}),
        ("*/rows.csv", {"ash/rows.csv", "beech/rows.csv"}),
        ("**/*.csv", {"ash/rows.csv", "beech/rows.csv"}),
    ],
)
def test_a_pattern_reads_the_files_that_it_matches(pattern, providers, table, load, save, tmp_path):
    save(table[:30], "ash/rows.csv"), save(table[30:], "beech/rows.csv"), save("?", "ash/notes.txt")
    assert set(load(tmp_path / pattern).train.providers) == providers
    assert is_there(tmp_path / pattern) and not is_there(tmp_path / "*.xlsx")
    assert reaches_into(tmp_path / pattern, tmp_path / "out") == pattern.startswith("*")
    with pytest.raises(InputError, match="No table matches"):
        load(tmp_path / "*.xlsx")


@pytest.mark.parametrize("ending", ["parquet", "feather"])
@pytest.mark.parametrize("name", ["key", None])
@pytest.mark.parametrize("index", [pd.RangeIndex(100, 160), pd.Index(np.arange(60) ** 2)])
def test_a_saved_index_can_be_the_id(index, name, ending, table, load, rows_of, tmp_path):
    rows, path = table.drop(columns="id").set_axis(index.rename(name)), tmp_path / f"t.{ending}"
    getattr(rows, f"to_{ending}")(path)
    found = rows_of(load(path, id=name or "index"))
    assert found["a"].to_dict() == rows["a"].rename(index=str).to_dict()
    assert set(found) == set(rows)


def test_columns_of_odd_types_are_read_or_withheld(table, load, rows_of, tmp_path):
    table["month"] = pd.PeriodIndex(["2024-01", "2024-02"] * 30, freq="M")
    table["band"] = pd.cut(table["age"], [0, 72, 99]).astype("interval")
    odd = {
        "photo": pa.array([b"\xff\xd8"] * 60),
        "tags": pa.array([[("k", 1)]] * 60, pa.map_(pa.string(), pa.int8())),
        "key": pa.array([uuid.UUID(int=row).bytes for row in range(60)], pa.uuid()),
    }
    arrow = pa.Table.from_pandas(table.drop(columns="id"))
    for name, column in odd.items():
        arrow = arrow.append_column(name, column)
    pq.write_table(arrow, tmp_path / "t.parquet")
    dataset = load(tmp_path / "t.parquet", id="key")
    rows = rows_of(dataset)
    assert set(dataset.train.withheld) == {"photo", "tags"}
    assert sum("no model can use" in note for note in dataset.notes) == 2
    assert rows.loc[str(uuid.UUID(int=1)), ["month", "band.right"]].tolist() == [54 * 12 + 1, 72]
    with pytest.raises(InputError, match=r"'tags' .* is of type map"):
        load(tmp_path / "t.parquet", id=None, target="tags")


SAVERS = {
    "csv": lambda t, path: t.to_csv(path, index=False),
    "parquet": lambda t, path: t.to_parquet(path),
    "xlsx": lambda t, path: t.to_excel(path, index=False),
    "json": lambda t, path: t.to_json(path, orient="records"),
    "jsonl": lambda t, path: path.write_text("\n".join(map(json.dumps, t.to_dict("records")))),
}


@pytest.mark.parametrize("ending", SAVERS)
@pytest.mark.parametrize("classes", [["no", "yes"], [0, 1], [False, True]])
def test_a_missing_label_is_missing_in_every_format(classes, ending, table, load, tmp_path):
    table["label"] = pd.Series([None, np.nan, *classes * 29], dtype=object)
    SAVERS[ending](table, tmp_path / f"t.{ending}")
    dataset = load(tmp_path / f"t.{ending}")
    assert dataset.left_out["row_id"].tolist() == ["s0r0", "s0r1"]
    assert list(map(repr, sorted(dataset.train.labels.unique().tolist()))) == list(
        map(repr, classes)
    )


@pytest.mark.parametrize("ending", ["csv", "parquet", "jsonl"])
@pytest.mark.parametrize(
    "labels", [[["a"], ["a", "b"], []], [[0, 1], [1, 0], [1, 1]], ["a", "b", "a|b"]]
)
def test_several_labels_a_row_are_refused(labels, ending, table, load, tmp_path):
    SAVERS[ending](table.assign(label=labels * 20), path := tmp_path / f"t.{ending}")
    with pytest.raises(InputError, match=r"several labels a row.*data\.types"):
        load(path)
    assert load(path, types={"label": "text"}).train.labels.nunique() == 3


def test_labels_that_only_look_like_lists(table, load):
    for labels in (["[0,10]", "(10,20]"], ["Paris, Texas", "Paris"]):
        assert set(load(table.assign(label=labels * 30)).train.labels) == set(labels)


def test_the_note_on_missing_cells_names_the_columns(table, load, rows_of):
    table = table.assign(alley=["NA", "paved"] * 30, age=["?", "40", "50"] * 20)
    notes = " ".join(load(table).notes)
    assert "'?' in 'age' were read as missing." in notes
    assert "'NA' in 'alley' were read as missing; if that is a real level" in notes
    assert set(rows_of(load(table, types={"alley": "text"}))["alley"]) == {"NA", "paved"}


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("t.json", '[{"label": 1},\n{"label" 2}]', "not valid JSON at line 2"),
        ("t.json", "[[1, 2], [3, 4]]", "Record 1 .* not a JSON object"),
        ("t.json", "[]", "is empty"),
        ("t.jsonl", '{"label": {"a": 1, "b": 0}, "x": 1}', "several labels a row"),
        ("t.arff", "@relation r\n@attribute label string\n@data\nx", "as ARFF"),
        ("t.arff", "@relation r\n@attribute label real\n@data\n{0 1}", "as ARFF"),
        ("t.arff", "label,x", "as ARFF"),
        ("t.rds", "?", "R's own format"),
    ],
)
def test_what_is_not_read_is_named(name, content, message, load, save):
    with pytest.raises(InputError, match=message):
        load(save(content, name))


@pytest.mark.parametrize("ending", ["parquet", "feather", "arff"])
def test_a_target_stored_as_many_numbered_categories_is_classes(load, save, ending):
    codes = np.arange(200) % 25 * 10 + 100
    table = pd.DataFrame({"x": np.sin(np.arange(200)), "zone": np.arange(200) % 7, "label": codes})
    levels = {name: ",".join(map(str, table[name].unique())) for name in ("zone", "label")}
    head = "".join(f"@attribute {name} {{{texts}}}\n" for name, texts in levels.items())
    rows = table.to_csv(index=False, header=False)
    path = save(f"@relation r\n@attribute x numeric\n{head}@data\n{rows}", f"train.{ending}")
    if ending != "arff":
        getattr(table.astype(dict.fromkeys(levels, "category")), f"to_{ending}")(path)
    dataset = load(path, id=None)
    assert dataset.task == "classification"
    assert set(dataset.train.labels) == set(codes)
    assert not any("if they are amounts" in note for note in dataset.notes)
    assert any("The categories in 'zone' are read as numbers" in note for note in dataset.notes)
    assert load(path, id=None, types={"zone": "text"}).train.features["zone"].dtype == "str"
    assert load(path, id=None, task="regression").task == load(table, id=None).task == "regression"


def test_dask_writes_json_into_parts_that_do_not_say_so(load, measurements, tmp_path):
    table = measurements(60)
    dd.from_pandas(table, 3).to_json(tmp_path / "parts")
    assert load(tmp_path / "parts").sha256 == load(table).sha256
