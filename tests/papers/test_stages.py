import json

import numpy as np
import pytest
from ruamel.yaml import YAML

from papers.data import PUBLIC_FILES, Data, load
from papers.judge import judge_claims, write_verdicts
from papers.measure import measure_stage
from papers.public import DOCUMENTED
from papers.settings import OUT, ROOT, read_settings


def settings_for(stages, public_data=None):
    return read_settings().only(stages, public_data=public_data, seeds=3, workers=1)


def run(settings, out):
    for stage in settings.stages:
        measure_stage(settings, stage, out)
    write_verdicts(settings, out)
    return json.loads((out / "claims.json").read_text())


@pytest.mark.parametrize("folder", [None, "empty", "absent"])
def test_claims_on_missing_data_are_listed_as_not_run(folder, tmp_path):
    (tmp_path / "empty").mkdir()
    settings = settings_for(PUBLIC_FILES, folder and tmp_path / folder)
    records = run(settings, tmp_path)
    experiments = {name for stage in settings.stages.values() for name in stage}
    assert {record["experiment"] for record in records} == experiments
    for record in records:
        assert (record["measured"], record["holds"], record["status"]) == (None, None, "not run")
        assert "public_data" in record["reason"]
    assert not list((tmp_path / "figures").iterdir())


@pytest.mark.filterwarnings("ignore:sms/sms_spam.tsv is not the documented file")
def test_data_in_the_folder_is_run_and_gives_the_same_files_twice(tmp_path):
    rng = np.random.default_rng(0)
    words = {"ham": ["lunch", "home", "soon", "call"], "spam": ["prize", "free", "win", "call"]}
    messages = [f'{label}\t"{" ".join(rng.choice(words[label], 2))}' for label in [*words] * 100]
    path = tmp_path / PUBLIC_FILES["spam"][0]
    path.parent.mkdir()
    path.write_text("\n".join(messages))
    with pytest.warns(UserWarning, match="not the documented file"):
        assert len(load("spam", tmp_path).y) == 200

    settings, unset = settings_for(["spam"], tmp_path), settings_for(["spam"])
    settings.stages["spam"]["flipped_spam"].options.update(rows=40, valid_rows=100)
    first, second = tmp_path / "first", tmp_path / "second"
    run(unset, first)
    against_random = run(settings, first)[1]
    assert "at random" in against_random["claim"] and against_random["holds"]
    run(settings, second)
    for name in ("claims.json", "figures/flipped_spam.png", "points/spam/flipped_spam.csv"):
        assert (first / name).read_bytes() == (second / name).read_bytes()
    assert run(unset, first)[1]["status"] == "not run"


def test_parts_are_disjoint_and_balanced():
    data = Data("lopsided", np.arange(100), (np.arange(100) < 20).astype(int))
    parts = data.split(np.random.default_rng(0), 10, 30)
    assert [(len(part.y), part.y.mean()) for part in parts] == [(10, 0.5), (30, 0.5)]
    assert not set(parts[0].X) & set(parts[1].X)
    with pytest.raises(ValueError, match="40 rows"):
        data.split(np.random.default_rng(0), 10, 32)


def test_dvc_runs_every_stage_and_watches_its_code():
    stages = YAML(typ="safe").load(ROOT / "papers" / "dvc.yaml")["stages"]
    watched = stages["measure"]["foreach"] | stages["measure_public"]["foreach"]
    for stage, experiments in read_settings().stages.items():
        for experiment in experiments.values():
            assert experiment.code.startswith(f"{watched[stage]}.")
            assert (experiment.data in PUBLIC_FILES) == (
                stage in stages["measure_public"]["foreach"]
            )


@pytest.mark.parametrize("out", [OUT, DOCUMENTED], ids=["reports", "docs"])
def test_the_published_verdicts_follow_from_the_published_points(out):
    settings = read_settings() if out == OUT else settings_for(PUBLIC_FILES)
    assert judge_claims(settings, out) == json.loads((out / "claims.json").read_text())
