"""The review file: how it may be written, which rows it reaches, and when it lapses."""

from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from dataworth.base.errors import InputError
from dataworth.settings.data import DataSettings
from dataworth.tables.dataset import load_dataset
from dataworth.tables.export import write_csv
from dataworth.tables.review.applying import apply_review, reviewed_alike
from dataworth.tables.review.matching import fingerprints
from dataworth.tables.table import read_dataset, write_dataset

HEADER = "row_id,verdict,new_label\n"
PLAIN = HEADER + "001,right,\n002,replace,no\n003,drop,\n"


def rows(n=24, start=0, labels=("yes", "no")):
    numbers = np.arange(start, start + n)
    inputs = np.random.default_rng(start).normal(size=(n, 2)).round(3)
    cells = {"id": [f"{i:03}" for i in numbers], "a": inputs[:, 0], "b": inputs[:, 1]}
    return pd.DataFrame(cells | {"y": np.array(labels, object)[numbers % len(labels)]})


@pytest.fixture
def project(tmp_path):
    def load(train=None, **keys):
        train = rows() if train is None else train
        valid = rows(24, 100, train["y"].unique()).reindex(columns=train.columns)
        paths = {"train": tmp_path / "train.csv", "valid": tmp_path / "valid.csv"}
        for table, path in zip((train, valid), paths.values(), strict=True):
            table.to_csv(path, index=False)
        data = DataSettings(**paths, target="y", id="id" if "id" in train else None, **keys)
        return load_dataset(data, seed=0), data

    def review(text, train=None, **keys):
        if isinstance(text, str):
            (tmp_path / "review.csv").write_bytes(text.encode())
        else:
            write_csv(text, tmp_path / "review.csv")
        dataset, data = load(train, **keys)
        return apply_review(dataset, tmp_path / "review.csv", data)

    return SimpleNamespace(load=load, review=review)


def labels(dataset):
    return dataset.train.labels.set_axis(dataset.train.row_ids)


def test_a_review_gives_the_dataset_of_files_edited_alike(project, tmp_path):
    edited = rows().drop(3)
    edited.loc[2, "y"] = "no"
    write_dataset(project.review(PLAIN), tmp_path / "dataset")
    reviewed = read_dataset(tmp_path / "dataset")
    assert reviewed.sha256 == project.load(edited)[0].sha256
    assert reviewed.left_out[["row_id", "reason"]].to_numpy().tolist() == [
        ["003", "dropped by the review"]
    ]
    delivered, (plain, _) = reviewed.as_delivered(), project.load()
    assert delivered.sha256 == plain.sha256 and delivered.left_out.empty
    assert delivered.train.to_frame().equals(plain.train.to_frame())
    assert sorted(reviewed_alike(plain.train, reviewed).hashes()) == list(reviewed.train.hashes())


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffMine\r\n\r\nID;Action;New Label\r\n1;OK;\r\n2;Relabel;NO\r\n3;Delete;NA\r\n;;\r\n",
        HEADER + "001,correct\n002,,no.\n003,remove\n003,drop\n004,\n",
        "id,verdict,y\n001,keep,no\n002,wrong,no\n003,drop,\n",
        "row_id,label,verdict,new_label,reason\n1.0,no,right,no,a\n2.0,yes,fix,no,b\n3.0,no,drop,,c\n",
    ],
)
def test_natural_spellings_mean_the_same(project, text):
    found, plain = project.review(text), project.review(PLAIN)
    assert found.sha256 == plain.sha256
    assert found.review[plain.review.columns].equals(plain.review)


@pytest.mark.parametrize(
    ("classes", "keys", "typed", "label"),
    [
        ((0, 1), {}, "1.0", 1),
        ((False, True), {}, "TRUE", True),
        (("None", "Some"), {}, "some", "Some"),
        (("Some", "None"), {}, "None", "None"),
        (("-low", "=high"), {}, "'=high", "=high"),
        (("n", "y"), {"labels": {"y": "yes"}}, "y", "yes"),
        (np.arange(24) / 7, {}, '"1,250.5"', 1250.5),
        (np.arange(24) / 7, {"decimal": ","}, "1.822", 1.822),
    ],
)
def test_new_labels_take_the_type_of_the_others(project, classes, keys, typed, label):
    found = project.review(f"{HEADER}000,replace,{typed}\n", rows(labels=classes), **keys)
    assert labels(found)["000"] == label
    assert found.train.labels.dtype == found.delivered.labels.dtype


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (HEADER + "002,replace,maybe\n", "'maybe' for row '002' on line 2 .* one of 'no', 'yes'"),
        (HEADER + "002,drop,\n001,right,\n2,right,\n", "'002' .* contradict .*line 2 .* line 4"),
        (HEADER + "002,right,no\n", "'002' has the label 'yes'.* contradicts itself"),
        (HEADER + "002,wrong,\n", "line 2 .* does not say what the label should be"),
        (HEADER + "002,perhaps,\n", "'perhaps' on line 2 .* right, replace or drop"),
        ("", "is empty.* header is row_id,verdict,new_label"),
        (HEADER + ",drop,\n", "names no row"),
        ("row_id,verdict,fingerprint\n002,drop,r12\n", "damaged fingerprint"),
        ("name,verdict\n002,drop\n", "no column 'row_id'"),
        ("row_id,opinion\n002,drop\n", "no column 'verdict'"),
        (HEADER + "".join(f"{i},drop\n" for i in range(0, 24, 2)), "fewer than two labels"),
    ],
)
def test_a_review_that_makes_no_sense_is_refused_by_name(project, text, words):
    with pytest.raises(InputError, match=words):
        project.review(text)


def test_a_review_without_verdicts_changes_nothing(project):
    found = project.review(HEADER)
    assert found.review.empty and found.as_delivered() is found


def test_a_verdict_lapses_when_its_row_changes_and_only_then(project):
    pinned = project.review(PLAIN + "004,drop,\n005,drop,\n").review
    train = rows()
    train.loc[1, "y"], train.loc[2, "a"] = "yes", 9.0
    train = pd.concat([rows(3, 50), train.drop(4)[::-1]])
    found = project.review(pinned, train, exclude=["b"])
    assert found.review.set_index("row_id")["reason"].to_dict() == {
        "001": "the row has changed",
        "002": "the row has changed",
        "003": "",
        "004": "no row has this id",
        "005": "",
    }
    assert labels(found)["002"] == "yes" and set(found.left_out["row_id"]) == {"003", "005"}
    assert "2 verdicts in review.csv lapsed (the row has changed): '001', '002'." in found.notes
    assert not any("fingerprint" in note for note in found.notes)
    stamped = project.review(pinned, rows().assign(exported="today"), exclude=["exported"])
    assert (stamped.review["status"] == "applied").all()


@pytest.mark.parametrize("place", [1, 2, 4])
def test_a_verdict_outlives_new_columns_but_no_change_beside_them(project, place):
    pinned, train = project.review(PLAIN).review, rows()
    train.insert(place, "age", np.arange(24) % 7)
    train.insert(place, "town", ["Ely", "Rye"] * 12)
    train.loc[1, "b"] = 9.0
    found = project.review(pinned, train)
    assert {"age", "town"} < set(found.train.features)
    assert found.review["reason"].tolist() == ["the row has changed", "", ""]
    assert labels(found)["002"] == "no" and "003" not in labels(found)
    train.loc[2, "age"] = 70
    assert project.review(found.review, train).review["reason"][1] == "the row has changed"


def test_without_a_fingerprint_the_label_is_all_that_can_be_checked(project):
    lines = "001,right,,yes\n002,replace,yes,\n003,drop,,\n100,drop,,\n"
    found = project.review("row_id,verdict,new_label,label\n" + lines)
    assert found.review["reason"].tolist() == [
        "the row has changed",
        "the row has the new label already",
        "",
        "it is a validation row, and only training rows are reviewed",
    ]
    assert "1 verdict without a fingerprint" in found.notes[-1]


def test_a_fingerprint_follows_a_row_whose_number_or_long_id_has_changed(project):
    train = rows().drop(columns="id")
    pinned = project.review(HEADER + "3,drop\n4,replace,no\n", train).review
    moved = project.review(pinned, pd.concat([rows(1, 50).drop(columns="id"), train]))
    assert moved.review["row_id"].tolist() == ["4", "5"] and labels(moved)["5"] == "no"

    train = rows().assign(id=np.arange(24) + 10**17)
    (dataset, _), mangled = project.load(train), {"row_id": ["1E+17"] * 2, "verdict": "drop"}
    found = project.review(
        pd.DataFrame(mangled).assign(fingerprint=fingerprints(dataset.train)), train
    )
    assert set(found.left_out["row_id"]) == set(dataset.train.row_ids[:2])


def test_a_copy_of_the_suspects_with_verdicts_filled_in_is_a_review(project):
    dataset = project.review(PLAIN)
    train, before = dataset.train, labels(dataset.as_delivered())
    verdicts = train.row_ids.map({"001": "right", "002": "replace", "005": "drop"})
    table = pd.DataFrame({"row_id": train.row_ids, "label": train.labels, "verdict": verdicts})
    delivered = fingerprints(dataset.delivered).set_axis(dataset.delivered.row_ids)
    table["delivered_label"], table["fingerprint"] = (
        table.row_id.map(s) for s in (before, delivered)
    )
    found = project.review(table)
    assert labels(found)["002"] == "no" and found.left_out["row_id"].tolist() == ["005"]
