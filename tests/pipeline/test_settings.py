from pathlib import Path

import pytest

from dataworth.base.errors import InputError
from dataworth.pipeline.context import Run
from dataworth.settings.loading import load_settings, parse_assignment
from dataworth.settings.root import Settings, flatten
from dataworth.settings.template import commented_params
from dataworth.tables.dataset import load_dataset

ROOT = Path(__file__).parents[2]
LEAST = {"data.train": "rows.csv", "data.target": "y"}


def test_values_are_read_as_dvc_reads_them():
    assert parse_assignment("valuation.precision=1e-3") == ("valuation.precision", 0.001)
    assert parse_assignment("audit.favourable=no") == ("audit.favourable", "no")
    assert parse_assignment("valuation.methods=[]") == ("valuation.methods", [])
    assert parse_assignment("audit.favourable=<=50K") == ("audit.favourable", "<=50K")


def test_names_that_yaml_does_not_read_as_text():
    given = ["data.labels={True: yes, 0: no}", "data.exclude=2024", "payout.delivered=2024"]
    keys = {"data.train": "t.csv", "data.target": "y"} | dict(map(parse_assignment, given))
    settings = load_settings(None, keys)
    assert settings.data.labels == {"True": "yes", "0": "no"}
    assert settings.data.exclude == [settings.payout.delivered] == ["2024"]
    with pytest.raises(InputError, match=r"payout\.period: .* in quotes"):
        load_settings(None, keys | dict([parse_assignment("payout.period=2026.10")]))


def test_paths_start_from_the_file_but_overrides_from_the_current_folder(tmp_path):
    params = tmp_path / "params.yaml"
    params.write_text("data: {train: a.csv, valid: b.csv, target: y}\nmodel:\n")
    settings = load_settings(params, {"data.valid": "c.csv", "model.params.C": 0.5})
    assert settings.data.train == tmp_path / "a.csv"
    assert settings.data.valid == Path("c.csv")
    assert settings.output.store_folder == tmp_path / "reports" / ".dataworth"
    assert settings.model.params == {"C": 0.5}


@pytest.mark.parametrize(
    ("override", "words"),
    [
        ({"valuation.precison": 0.2}, "valuation.precison; did you mean valuation.precision"),
        ({"valuaton.seed": 1}, "valuaton.seed; did you mean valuation.seed"),
        ({"workers": 2}, "did you mean compute.workers"),
        ({"valuation.precision": -1}, "valuation.precision cannot be -1"),
        ({"valuation.methods": ["tcm"]}, "valuation.methods cannot be 'tcm'.*'tmc'"),
        ({"valuation.beta": [1]}, r"valuation.beta cannot be \[1\]"),
        ({"compute.scheduler": "somewhere"}, "compute.scheduler.*tcp://HOST:PORT"),
        ({"data.target": None}, "data.target is missing"),
        ({"model.uri": "models:/a/1"}, r"set valuation.methods=\[\]"),
        ({"payout.budget": "-5"}, "budget"),
        ({"model": "forest"}, "model cannot be 'forest': it should hold keys"),
        ({"model": {1: 2}}, "There is no setting 1"),
        ({"output.folder": 2024}, "a path, in quotes"),
        ({"audit.exceptions": [{"purpose": "a", "inputs": ["b"]}]}, "reason is missing"),
    ],
)
def test_a_bad_setting_is_named_in_one_line(override, words):
    with pytest.raises(InputError, match=words) as caught:
        load_settings(None, LEAST | override)
    assert "\n" not in str(caught.value)


@pytest.mark.parametrize(
    ("text", "words"),
    [("data: [a,\n", "not valid YAML"), ("- a\n", "must hold sections"), ("a: 1\na: 2", "line 2")],
)
def test_a_broken_file_is_named(tmp_path, text, words):
    (tmp_path / "params.yaml").write_text(text)
    with pytest.raises(InputError, match=words):
        load_settings(tmp_path / "params.yaml")


def test_the_commented_file_reads_back_as_the_defaults(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    chosen = LEAST | {"data.target": "née: #1 [x]"}
    Path("params.yaml").write_text(commented_params(chosen), encoding="utf-8")
    assert load_settings(Path("params.yaml")) == load_settings(None, chosen)


def test_classes_that_are_numbers_can_be_weighted(local_job):
    keys = {"data.target": "skill", "data.target_above": 0}
    settings = local_job.settings(keys | {"model.params.class_weight": {0: 1, 1: 1000}})
    as_the_flow_gets_them = Settings.model_validate_json(settings.model_dump_json())
    run = Run(as_the_flow_gets_them, load_dataset(settings.data, 0))
    assert run.model.predict(run.dataset.valid.features).mean() > 0.9


def test_every_key_is_documented():
    page = (ROOT / "docs" / "settings.md").read_text()
    keys = [key for key, _ in flatten(load_settings(ROOT / "params.yaml").model_dump())]
    assert [key for key in keys if f"`{key}`" not in page] == []
