import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.preprocessing import OneHotEncoder
from sklearn.utils.estimator_checks import check_estimator

from dataworth.base.errors import InputError
from dataworth.tables.encoder import TableEncoder
from dataworth.tables.encodings import Numbers


def encode(fitted, given=None):
    encoder = TableEncoder().fit(pd.DataFrame({"x": fitted}))
    return encoder.transform(pd.DataFrame({"x": fitted if given is None else given}))


def accuracy(dataset):
    encode = TableEncoder().fit(dataset.valid.features).transform
    model = LogisticRegression().fit(encode(dataset.train.features), dataset.train.labels)
    return model.score(encode(dataset.test.features), dataset.test.labels)


def test_an_outlier_neither_squashes_the_rest_nor_grows_without_bound():
    numbers = np.append(np.random.default_rng(0).normal(50, 5, 999), 1e12)
    assert encode(numbers)[:-1].std() == pytest.approx(1, abs=0.02)
    assert np.abs(encode(numbers, [1e300, -np.inf])).max() <= 6


def test_a_column_of_nearly_all_zeros_keeps_its_zeros_and_its_signal():
    encoded = encode([0.0] * 997 + [500.0, 900.0, 7000.0])[:, 0]
    assert not encoded[:997].any()
    assert ((encoded[997:] > 1) & (encoded[997:] <= 6)).all()


def test_a_missing_number_is_the_median_with_an_indicator():
    missing, median = encode([1, 2, 9, np.nan], [np.nan, 2])
    assert (missing[0], missing[1], median[1]) == (median[0], 1, 0)


def test_categories_are_one_hot_and_unseen_ones_match_no_level():
    levels = ["a"] * 5 + ["b"] * 3 + ["c"] * 2
    np.testing.assert_array_equal(
        encode(levels), OneHotEncoder().fit_transform(np.c_[levels]).toarray()
    )
    assert not encode(levels, ["new", None]).any()


def test_rare_and_unseen_levels_share_an_output():
    encoded = encode(["common"] * 180 + [f"rare {n}" for n in range(20)], ["rare 1", "new"])
    assert encoded.tolist() == [[0, 1], [0, 1]]


def test_outputs_depend_on_their_own_column_only(people):
    table = people.drop(columns=["id", "label"]).assign(empty=np.nan, constant=3)
    encoder = TableEncoder().fit(table)
    encoded = encoder.transform(table)
    assert np.isfinite(encoded).all()
    assert len(encoder.get_feature_names_out()) == encoded.shape[1]
    np.testing.assert_array_equal(encoder.transform(table.iloc[:, ::-1]), encoded)
    for name, outputs in encoder.output_slices_.items():
        np.testing.assert_array_equal(encoded[:, outputs], encode(table[name]))
    with pytest.raises(InputError, match="lacks the columns"):
        encoder.transform(table.drop(columns="age"))


@pytest.mark.parametrize("convert", [pl.from_pandas, pa.Table.from_pandas])
def test_other_libraries_tables_go_by_name(convert, people):
    table = people.drop(columns=["id", "label"])
    expected = TableEncoder().fit_transform(table)
    encoder = TableEncoder().fit(convert(table))
    np.testing.assert_array_equal(encoder.transform(convert(table.iloc[:, ::-1])), expected)


def test_numbered_categories_are_the_same_beside_a_gap():
    whole, gapped = (
        pd.DataFrame({"zone": [1, 2] * 50 + gap}).astype("category") for gap in ([], [None])
    )
    for fitted, given in ((whole, gapped), (gapped, whole)):
        encoded = TableEncoder().fit(fitted).widen(given).transform(given)
        assert encoded[:2, :2].tolist() == [[1, 0], [0, 1]]


def test_weekends_can_be_learnt_from_dates(load):
    days = pd.date_range("2022-01-01", periods=600)
    assert (
        accuracy(load(pd.DataFrame({"day": days, "label": days.day_of_week > 4}), id=None)) > 0.95
    )


def test_words_can_be_learnt_from_free_text(load):
    rng = np.random.default_rng(0)
    moods, filler = rng.choice(["great", "awful"], 1000), [f"word{n}" for n in range(200)]
    texts = [" ".join([*rng.choice(filler, 7), mood]) for mood in moods]
    assert accuracy(load(pd.DataFrame({"text": texts, "label": moods}), id=None)) > 0.95


def test_spelling_can_be_learnt_from_many_categories(load):
    rng = np.random.default_rng(0)
    jobs = rng.choice(["nurse", "driver"], 600)
    titles = [f"{job}-{grade}" for job, grade in zip(jobs, rng.integers(0, 300, 600), strict=True)]
    assert accuracy(load(pd.DataFrame({"title": titles, "label": jobs}), id=None)) > 0.95


def test_embeddings_can_be_learnt_from_parquet(load, tmp_path):
    rng = np.random.default_rng(0)
    labels = rng.integers(0, 2, 400)
    vectors = list((rng.normal(size=(400, 64)) + labels[:, None]).astype(np.float32))
    table = pd.DataFrame({"embedding": [None, *vectors[1:]], "label": labels})
    table.to_parquet(tmp_path / "t.parquet")
    assert accuracy(load(tmp_path / "t.parquet", id=None)) > 0.95
    with pytest.raises(InputError, match="different lengths"):
        encode(vectors, [np.zeros(3)])


def test_an_embedding_with_a_gap_is_still_an_embedding():
    with_gap = encode(["[nan,1]", "[2,3]", "[4,Infinity]"])
    np.testing.assert_array_equal(with_gap, encode([[0.0, 1], [2, 3], [4, 0]]))


@pytest.mark.parametrize(
    ("fitted", "given"),
    [
        ([["a", "b"], ["c", "d"]], None),
        ([{"a": 1}, {"a": 2}], None),
        ([1, 2], ["many"]),
        (["2024-01-01", "2024-02-01"], ["soon"]),
        (["[1,2]", "[3,4]"], ["a,b"]),
    ],
)
def test_a_column_that_cannot_be_encoded_is_named(fitted, given):
    with pytest.raises(InputError, match=r"^Column 'x' [^\n]*; give it one"):
        encode(fitted, given)


def test_scikit_learns_estimator_checks():
    results = check_estimator(TableEncoder(), on_fail=None, on_skip=None)
    assert len(results) > 30
    assert [result["check_name"] for result in results if result["status"] == "failed"] == []


def test_one_wild_cell_among_few_fitted_rows_leaves_the_scale():
    numbers = np.append(np.random.default_rng(0).normal(50, 5, 59), 1e12)
    assert encode(numbers)[:-1].std() == pytest.approx(1, abs=0.1)


def test_encodings_that_were_stored_with_fewer_fields_still_write():
    stored = Numbers.__new__(Numbers)
    vars(stored).update(low=0.0, high=10.0, centre=4.0, scale=2.0, fill=6.0, width=1)
    out = np.zeros((4, 1))
    stored.write(pd.Series([2, np.nan, 1e30, -np.inf]), out)
    assert out.ravel().tolist() == [-1, 1, 3, -2]
