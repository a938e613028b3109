"""Which rows and columns a model sees, and how they are split and stored."""

import numpy as np
import pandas as pd
import pytest

import dataworth
from dataworth.base.errors import InputError
from dataworth.models.presets import make_model
from dataworth.settings.data import DataSettings
from dataworth.tables.candidates import load_candidates
from dataworth.tables.export import write_csv
from dataworth.tables.table import read_dataset, write_dataset
from dataworth.tables.task import infer_task


def test_ids_and_codes_stay_text(people, load, rows_of):
    dataset = load(people.assign(postcode=["01234", "98765"] * 30))
    assert rows_of(dataset).index[:2].tolist() == ["000", "007"]
    assert set(dataset.train.features["postcode"]) == {"01234", "98765"}
    assert any("'postcode' is read as text" in note for note in dataset.notes)


def test_words_that_may_be_answers_are_not_missing(people, load, rows_of):
    table = people.assign(city=["NA", "DE", "FR"] * 20, member=["none", "gold"] * 30)
    assert rows_of(load(table))[["city", "member"]].notna().all(axis=None)


def test_rows_without_a_label_are_listed(people, load, rows_of):
    people.loc[[1, 2], "label"] = [None, "n/a"]
    dataset = load(people)
    listed = dataset.left_out[["row_id", "reason"]].to_numpy().tolist()
    assert listed == [["007", "no label"], ["014", "no label"]]
    assert len(rows_of(dataset)) == 58
    assert any("2 training rows (no label)" in note for note in dataset.notes)


def test_repeated_ids_are_kept_apart(people, load, rows_of):
    people.loc[:2, "id"] = ["x", "x", "x#2"]
    dataset = load(people)
    assert rows_of(dataset).index.nunique() == 60
    assert any("share an id" in note for note in dataset.notes)


def test_columns_like_ids_are_withheld_and_measurements_are_not(measurements, load):
    rng, n = np.random.default_rng(0), 100
    ids = {
        "no": np.arange(n),
        "email": [f"p{row}@example.org" for row in range(n)],
        "customerId": rng.integers(0, 10**9, n),
    }
    honest = {
        "salary": rng.integers(10**4, 10**6, n),
        "AMOUNT PAID": rng.integers(0, 10**4, n),
        "heat index": rng.integers(0, 200, n),
        "store_id": rng.integers(0, 5, n),
        "review": [f"it came {row} days late" for row in range(n)],
    }
    table = measurements(n).assign(**ids, **honest)
    assert set(load(table).train.withheld) == set(ids)
    assert set(load(table, keep="no").train.withheld) == set(ids) - {"no"}


def test_ids_that_each_provider_counts_from_one_are_withheld(measurements, load):
    table = measurements(200).assign(id=np.tile(np.arange(40), 5), site=np.repeat([*"vwxyz"], 40))
    assert list(load(table, id=None, provider="site").train.withheld) == ["id"]


def test_columns_that_give_the_target_away_are_withheld(measurements, load):
    table = measurements(400)
    yes = table["label"] == "yes"
    leaks = {
        "outcome": yes.map({True: "left", False: "stayed"}),
        "refund": np.where(yes, 5 + table["b"].abs(), 0),
        "left_on": np.where(yes, "2024-05-01", None),
    }
    honest = {"test_result": yes ^ (table.index % 20 == 0), "marker": 3 * yes + table["c"]}
    dataset = load(table.assign(**leaks, **honest))
    assert set(dataset.train.withheld) == set(dataset.valid.withheld) == set(leaks)
    assert sum("gives the target away" in note for note in dataset.notes) == 3


def test_a_numeric_target_in_other_units_is_withheld(measurements, load):
    table = measurements(200).eval("label = a + 0.2 * b").eval("cents = 100 * label")
    dataset = load(table)
    assert (dataset.task, list(dataset.train.withheld)) == ("regression", ["cents"])


def test_copies_of_validation_rows_are_left_out(measurements, load):
    valid = measurements(100, seed=1)
    copies = valid[:10].assign(id=[f"copy{row}" for row in range(10)])
    dataset = load(pd.concat([measurements(100), copies]), valid=valid)
    assert dataset.left_out["row_id"].tolist() == copies["id"].tolist()
    assert (len(dataset.train), len(dataset.valid), len(dataset.test)) == (100, 100, 0)
    with pytest.raises(InputError, match="Every training row is a validation row"):
        load(valid, valid=valid)


def test_rows_that_match_by_chance_stay(load):
    cells = np.random.default_rng(0).integers(0, 3, (600, 5))
    table = pd.DataFrame(cells, columns=[*"abcd", "label"])
    assert load(table[:300], valid=table[300:], id=None).left_out.empty


@pytest.mark.parametrize(("n", "held"), [(500, 100), (12_000, 2_000)])
def test_a_split_without_ids_is_sized_stratified_and_seeded(n, held, measurements, load, rows_of):
    table = measurements(n)
    rows = table.drop(columns="id")
    dataset = load(rows, id=None)
    assert (len(dataset.valid), len(dataset.test)) == (held, held)
    assert sorted(rows_of(dataset).index.astype(int)) == list(range(n))
    for part in (dataset.valid, dataset.test):
        assert abs((part.labels == "yes").sum() - held * (table["label"] == "yes").mean()) <= 1.5
    assert load(rows, id=None).valid.row_ids.equals(dataset.valid.row_ids)
    assert load(rows, id=None, seed=1).valid.row_ids.isin(dataset.valid.row_ids).mean() < 0.4


def test_copies_of_a_row_go_to_one_split(measurements, load):
    table = measurements(150)
    dataset = load(pd.concat([table, table.assign(id=table["id"] + "again")]))
    train, valid, test = (
        set(t.features["b"]) for t in (dataset.train, dataset.valid, dataset.test)
    )
    assert len(train) + len(valid) + len(test) == len(train | valid | test) == 150


def test_tiny_tables(measurements, load):
    def labelled(labels):
        return measurements(len(labels)).assign(label=list(labels))

    dataset = load(labelled("aaaaabbbbc"))
    assert set(dataset.valid.labels) == {"a", "b"}
    assert set(dataset.train.labels) == {"a", "b", "c"}
    with pytest.raises(InputError, match="cannot be split"):
        load(labelled("aab"))


@pytest.mark.parametrize("id_column", ["id", None])
def test_the_order_of_rows_columns_and_files_changes_nothing(id_column, people, load, save):
    table = pd.concat([people, people[:9].assign(id=[*"abcdefghi"])], ignore_index=True)
    table["site"] = np.resize(["north", "south"], len(table))
    table = table if id_column else table.drop(columns="id")
    shuffled = table.sample(frac=1, random_state=0).iloc[:, ::-1]
    save(shuffled[:30], "in/z.csv")
    folder = save(shuffled[30:], "in/a.csv").parent
    first, second = (load(t, id=id_column, provider="site") for t in (table, folder))
    assert first.sha256 == second.sha256
    assert first.train.providers.equals(second.train.providers)

    def values(dataset):
        train, valid = dataset.train, dataset.valid
        model = make_model("knn", dataset.task, {}, valid.features, 0)
        data = train.features, train.labels, valid.features, valid.labels
        return dataworth.value(model, *data, method="knn").values

    assert values(first).any()
    np.testing.assert_array_equal(values(first), values(second))
    table.loc[0, "age"] += 1
    assert load(table, id=id_column, provider="site").sha256 != first.sha256


@pytest.mark.parametrize("valid_given", [False, True])
def test_a_stored_dataset_comes_back_the_same(valid_given, people, load, tmp_path):
    people.loc[0, "label"] = None
    valid = people[40:] if valid_given else None
    dataset = load(people[:40], valid=valid, provider="city", exclude="age")
    write_dataset(dataset, tmp_path / "stored")
    back = read_dataset(tmp_path / "stored")
    for split in ("train", "valid", "test"):
        ours, theirs = getattr(dataset, split), getattr(back, split)
        pd.testing.assert_frame_equal(ours.to_frame(), theirs.to_frame())
        np.testing.assert_array_equal(ours.position, theirs.position)
    pd.testing.assert_frame_equal(back.left_out, dataset.left_out)
    assert (back.sha256, back.notes, back.task) == (dataset.sha256, dataset.notes, dataset.task)
    assert back.header == list(people)


@pytest.mark.parametrize("classes", [("yes", "no"), (1, 0), (True, False)])
@pytest.mark.parametrize("n_labelled", [0, 5, 20])
def test_candidates_need_no_labels(classes, n_labelled, people, load, save):
    people["label"] = np.where(people["label"] == "yes", *classes)
    pool = people[40:].reset_index(drop=True).astype({"label": object})
    pool.loc[n_labelled:, "label"] = None
    settings = DataSettings(train=save(people[:40]), target="label", id="id")
    dataset = load(settings.train)
    path = save(pool if n_labelled else pool.drop(columns="label"), "pool.csv")
    found = load_candidates(path, settings, dataset)
    assert found.row_ids.tolist() == pool["id"].tolist()
    assert found.features.dtypes.equals(dataset.train.features.dtypes)
    assert found.labels.dropna().tolist() == pool["label"].dropna().tolist()
    with pytest.raises(InputError, match="lacks 'city'"):
        load_candidates(save(pool.drop(columns="city"), "pool.csv"), settings, dataset)


def test_tasks(people, load, rows_of):
    assert infer_task(["a", "b", "c"]) == infer_task([1, 2, 3] * 5) == "classification"
    assert infer_task([0.5, 1.5, 2.5] * 5) == infer_task(np.arange(50)) == "regression"
    labels = rows_of(load(people, target="age", target_above=40))["label"]
    assert labels.tolist() == (people["age"] > 40).astype(int).tolist()


def test_exported_text_is_no_formula(tmp_path):
    write_csv(pd.DataFrame({"=name": ["=1+1", "@x", "-3", "ok"], "n": -1.5}), tmp_path / "t.csv")
    back = pd.read_csv(tmp_path / "t.csv").to_dict("list")
    assert back == {"'=name": ["'=1+1", "'@x", "-3", "ok"], "n": [-1.5] * 4}


def test_true_and_false_stay_so_beside_a_missing_label(people, load):
    assert load(people.assign(label=["TRUE", "false", ""] * 20)).train.labels.dtype == bool


def test_an_oversampled_class_does_not_straddle_the_split(measurements, load):
    table = measurements(300).drop(columns="id")
    dataset = load(pd.concat([table, *[table[table["label"] == "yes"]] * 7]), id=None)
    assert not dataset.valid.features["b"].isin(dataset.train.features["b"]).any()


def test_commonplace_rows_go_to_every_split(load):
    cells = np.random.default_rng(0).integers(0, 2, (600, 3))
    dataset = load(pd.DataFrame(cells, columns=["a", "b", "label"]), id=None)
    assert len(dataset.valid) == 120
    assert len(dataset.valid.features.drop_duplicates()) == 4


def test_a_rule_for_a_label_that_no_row_has_is_noted(people, load):
    notes = load(people, labels={"YES": "sure", "noo": "never"}).notes
    assert "No row has the labels 'noo', which data.labels renames." in notes
