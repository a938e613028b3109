"""The column that data.weight names."""

import numpy as np
import pytest

from dataworth.base.errors import InputError
from dataworth.settings.data import DataSettings
from dataworth.tables.candidates import load_candidates
from dataworth.tables.table import read_dataset, write_dataset


@pytest.fixture
def weighted(measurements):
    return measurements(100).assign(w=np.arange(100) / 8)


def test_weights_follow_their_rows_and_are_no_input(weighted, load, tmp_path):
    dataset = load(weighted, weight="W")
    write_dataset(dataset, tmp_path / "stored")
    for train in (dataset.train, read_dataset(tmp_path / "stored").train):
        assert list(train.features) == ["a", "b", "c"]
        assert train.weights.tolist() == weighted.set_index("id")["w"][train.row_ids].tolist()
    assert load(weighted.assign(w=1), weight="w").sha256 != dataset.sha256
    assert load(weighted).train.weights is None


def test_only_training_rows_need_a_weight(weighted, measurements, load, save):
    weighted.loc[0, ["label", "w"]] = None
    dataset = load(weighted, valid=measurements(50, 1), weight="w")
    assert (len(dataset.train.weights), dataset.valid.weights) == (99, None)
    settings = DataSettings(train=save(weighted), target="label", id="id", weight="w")
    assert len(load_candidates(save(measurements(9, 2), "pool.csv"), settings, dataset)) == 9


@pytest.mark.parametrize(
    ("cell", "message"),
    [
        ("-1", "line 5 of .* is -1"),
        ("heavy", "line 5 of .* 'heavy'; correct it, since it is a weight"),
        ("", r"1 row \('s0r3'\)"),
        ("inf", r"1 row \('s0r3'\)"),
    ],
)
def test_a_bad_weight_is_named(cell, message, weighted, load):
    weighted["w"] = weighted["w"].astype("str").mask(weighted.index == 3, cell)
    with pytest.raises(InputError, match=message):
        load(weighted, weight="w")


def test_weights_that_leave_nothing_to_learn(weighted, load):
    with pytest.raises(InputError, match="weight above 0"):
        load(weighted.assign(w=0), weight="w")
