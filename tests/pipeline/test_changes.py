"""A rerun names what really moved, and seldom anything else."""

from decimal import Decimal

import numpy as np
import pandas as pd
import pytest

from dataworth.pipeline.changes import compare
from dataworth.pipeline.moves import ROW_STEP, Paired, really_moved, unshared_noise
from dataworth.pipeline.snapshot import Snapshot
from dataworth.report.changes_record import Changes


@pytest.mark.parametrize("n_rows", [100, 20_000])
@pytest.mark.parametrize("unshared", [0.2, 1])
def test_noise_seldom_names_a_row_however_many_there_are_and_a_real_move_is_found(n_rows, unshared):
    rng, n_alarms = np.random.default_rng(0), 0
    for _ in range(40):
        before, noise = rng.normal(size=n_rows), rng.uniform(0.3, 0.9, n_rows)
        after = before + unshared * noise * rng.normal(size=n_rows)
        after[0] = before[0] + 11 * unshared * noise[0]
        rows = Paired(before, after, noise)
        moved = really_moved(rows, unshared_noise(rows, np.arange(n_rows) > 0), ROW_STEP)
        assert moved[0]
        n_alarms += moved[1:].any()
    assert n_alarms <= 5


def snapshot(rows, values, providers, has_ids=True):
    def table(by_name):
        return pd.DataFrame({"tmc": by_name, "tmc_stderr": 0.01})

    rows = pd.DataFrame(rows, columns=["id", "split", "inputs", "content"])
    rows = rows.assign(full_id=rows.id, example=rows.content)
    return Snapshot(
        settings={"data.id": "id" if has_ids else None, "valuation.players": "rows"},
        rows=rows,
        validation=rows[rows.split == "valid"],
        scores={},
        values=table(values),
        providers=table(providers),
        amounts={name: Decimal("1.50") for name in providers},
        violations={},
    )


def test_providers_and_rows_that_changed_split_are_listed():
    old = snapshot(
        [("a", "train", "1", "1y"), ("b", "train", "2", "2y"), ("c", "train", "3", "3y")],
        {"a": 0.5, "b": 0.5, "c": 0.2},
        {"ash": 1.0, "oak": 0.2},
    )
    new = snapshot(
        [("a", "train", "1", "1n"), ("b", "train", "2", "2y"), ("c", "valid", "3", "3y")],
        {"a": -0.5, "b": 0.56},
        {"ash": 0.06, "oak": 0.21, "yew": 0.1},
    )
    changes = compare(old, new)
    written = changes.model_dump(mode="json")
    assert written["changed_split"] == [{"row_id": "c", "before": "train", "after": "valid"}]
    assert written["moved"] == {"tmc": [{"row_id": "a", "before": 0.5, "after": -0.5}]}
    assert [(one.provider, one.before, one.moved) for one in changes.providers["tmc"]] == [
        ("ash", 1.0, True),
        ("yew", None, False),
        ("oak", 0.2, False),
    ]
    assert written["amounts"] == [{"provider": "yew", "before": None, "after": "1.50"}]
    assert "tmc: the value of 1 row (1 edited) and of 1 provider clearly moved." in changes.summary
    assert Changes.model_validate(written).model_dump(mode="json") == written


def test_without_ids_a_relabelled_row_is_found_though_its_number_shifted():
    old = snapshot([("f:0", "train", "1", "1y")], {"f:0": 1.0}, {}, has_ids=False)
    rows = [("f:0", "train", "9", "9y"), ("f:1", "train", "1", "1n")]
    changes = compare(old, snapshot(rows, {"f:0": 1.0, "f:1": -1.0}, {}, has_ids=False))
    assert dict(changes.rows) == {"added": ["f:0"], "removed": [], "edited": ["f:1"]}
