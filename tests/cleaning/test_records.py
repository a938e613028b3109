import json
import math

import pytest

from dataworth.base.files import write_json
from dataworth.cleaning.records import CleaningRecord
from dataworth.report.cleaning import cleaning_sentences


def gain(low, high):
    return {"before": 0.8, "after": 0.81, "gain": 0.01, "low": low, "high": high}


def as_first_released(test):
    """With no field that came later."""
    cut = {"rows": 90, "removed": 9, "order": "the most suspicious", "metric": "roc_auc"}
    tried = [gain(None, None) | {"order": "", "removed": 0}]
    return {
        "format": 1,
        "suspects": {"rows": 90, "flagged": 0, "by_label": [], "by_provider": []},
        "cut": cut | {"valid": gain(0.0, 0.02), "test": test, "tried": tried},
        "segments": None,
        "candidates": {"rows": 3, "r2": 0.2, "labelled": True, "best": [{"row_id": 7, "value": 1}]},
    }


def cut_sentence(stored):
    return dict(cleaning_sentences(CleaningRecord.model_validate(stored)))["cleaning"]


@pytest.mark.parametrize(
    ("low", "high", "opening"),
    [
        (0.001, 0.02, "Cleaning helps. Dropping 9 rows"),
        (-0.001, 0.02, "Cleaning is not shown to help"),
        (None, None, "Cleaning is not shown to help"),
        (-0.02, -0.001, "Cleaning does harm"),
    ],
)
def test_a_gain_is_claimed_only_if_its_interval_is_above_zero(low, high, opening):
    assert cut_sentence(as_first_released(gain(low, high))).startswith(opening)


def test_worse_probabilities_on_the_test_rows_outweigh_a_better_score():
    stored = as_first_released(gain(0.001, 0.02))
    worse = {"before": 0.49, "after": 1.1, "gain": -0.61, "low": -0.7, "high": -0.5}
    stored["cut"]["test_log_loss"] = worse
    sentence = cut_sentence(stored)
    assert sentence.startswith("Cleaning makes probabilities worse")
    assert "AUC from 0.800 to 0.810" in sentence
    assert "log loss rises from 0.490 to 1.10" in sentence


def test_an_older_file_is_written_back_with_every_field_as_it_was(tmp_path):
    stored = as_first_released(None)
    record = CleaningRecord.model_validate(stored)
    assert math.isnan(record.cut.tried[0].low)
    write_json(tmp_path / "cleaning.json", record.model_dump())
    written = json.loads((tmp_path / "cleaning.json").read_text())
    del written["candidates"]["choice"], written["cut"]["valid_log_loss"]
    del written["cut"]["test_log_loss"], written["cut"]["tried"][0]["log_loss"]
    del written["cut"]["tried"][0]["keeps_probabilities"], written["review"]
    assert written == stored
