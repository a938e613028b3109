"""A run in which `auto` takes pooled values says so everywhere, and its rows can be traced."""

import json

import numpy as np
import pandas as pd
import pytest
from typer.testing import CliRunner

from dataworth import InputError
from dataworth.cli.main import app


@pytest.fixture(scope="module")
def out(run, tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("pooled"), np.random.default_rng(0)
    rows = pd.DataFrame(rng.normal(size=(4000, 3)).round(4), columns=list("abc"))
    rows["y"] = np.where(rows["a"] + rows["b"] + rng.normal(0, 0.3, len(rows)) > 0, "up", "down")
    rows = rows.assign(id=rows.index.map("r{}".format), by=rng.choice(list("pq"), len(rows)))
    rows.to_csv(folder / "rows.csv", index=False)
    return run(
        folder / "out",
        data={"train": folder / "rows.csv", "target": "y", "id": "id", "provider": "by"},
        model={"name": "tree", "params": {"max_depth": 3}},
        valuation={"max_fits": 400},
        audit={"enabled": False},
        cleaning={"enabled": False},
    )


def test_files_terminal_and_page_all_give_the_measured_error(out, visit):
    error = json.loads((out / "metrics.json").read_text())["pooled"]["precision"]
    words = f"measured error {error:.0%}"
    for name in ("values", "providers"):
        table = pd.read_csv(out / f"{name}.csv")
        assert table["pooled_error"].to_numpy() == pytest.approx(error)
        assert (table["pooled_stderr"] > 0).all() and "auto" not in table
    stages = json.loads((out / "run.json").read_text())["stages"]
    assert words in stages["collect"]["summary"][0]
    assert stages["value-auto"]["label"] == "pooled"
    assert stages["value-auto"]["metrics"]["measured_error"] == error
    page = visit(out)
    for section in ("findings", "values", "providers", "convergence"):
        assert words in page.inner_text(f"#{section}")
    assert "not converged" not in page.inner_text("body")


def test_the_command_traces_towards_a_rows_own_label_or_another(out, tmp_path):
    def traced(*options):
        arguments = ["trace", "r7", "--out", out, "--max-fits", 200, "--csv", tmp_path / "t.csv"]
        result = CliRunner().invoke(app, [*map(str, arguments), *options], catch_exceptions=False)
        return result.output, pd.read_csv(tmp_path / "t.csv", index_col="row_id")

    label = pd.read_csv(out.parent / "rows.csv")["y"][7]
    (said, own), (_, other) = traced(), traced("--label", "up" if label == "down" else "down")
    assert f"r7: the log-odds of {label} are" in said and own.index[0] in said
    assert (own["label"][:10] == label).all()
    np.testing.assert_allclose(own["value"], -other["value"][own.index], atol=1e-5)
    with pytest.raises(InputError, match="give one of 'down', 'up'"):
        traced("--label", "sideways")
    with pytest.raises(InputError, match="No row has the id 'r-1'"):
        traced("r-1")
