import io
import json
import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
from PIL import Image

from dataworth.base.errors import InputError
from dataworth.display.style import data_uri
from dataworth.pipeline.context import open_run
from dataworth.pipeline.quoting import quote_file
from dataworth.pipeline.store import MODELS_FOLDER
from dataworth.pipeline.tracing import trace_rows
from dataworth.pipeline.verification import verify_payout

MINILM = "sentence-transformers/all-MiniLM-L6-v2"


@pytest.fixture
def of_photos(photos, tiny_vit):
    return {"data.train": photos, "data.target": "colour", "data.embed.image": str(tiny_vit)}


@pytest.fixture
def of_messages(tmp_path, new_messages, tiny_bert):
    rows = new_messages(100).assign(seller=["ann", "bo"] * 50)
    rows.loc[7, "text"] = None
    rows.to_csv(tmp_path / "rows.csv", index=False)
    data = {"train": tmp_path / "rows.csv", "target": "topic", "provider": "seller"}
    return {"data": data | {"embed": {"Text": str(tiny_bert)}}}


def test_a_folder_of_images_is_cleaned_and_an_edit_is_a_change(
    run, of_photos, photos, picture, tmp_path
):
    for number in range(6):
        picture(tmp_path / "offer" / f"{number}.png", "red", 900 + number)
    keys, out = of_photos | {"cleaning.candidates": tmp_path / "offer"}, tmp_path / "out"
    run(keys)
    assert run.embedded == 86 and len(pd.read_csv(out / "candidates.csv")) == 6
    suspects = pd.read_parquet(out / "suspects.parquet")
    is_wrong = suspects["row_id"].str.contains(r"/[012]\.")
    assert is_wrong.any() and is_wrong[: is_wrong.sum()].all()
    cleaned = pd.read_csv(out / "cleaned.csv")
    assert list(cleaned) == ["row_id", "image", "colour"] and cleaned.image.equals(cleaned.row_id)
    thumbnails = pd.read_parquet(out / "thumbnails.parquet").set_index("row_id")["image"]
    first = suspects.iloc[0]
    red, _, blue = Image.open(io.BytesIO(thumbnails[first.row_id])).getpixel((5, 5))
    assert (red > blue) == (first.suggested_label == "red")
    page, shown = (out / "index.html").read_text(), data_uri(thumbnails[first.row_id], "jpeg")
    assert f'src="{shown}" alt="{first.row_id}"' in page

    picture(photos / first.row_id, first.label, 777)
    run(keys)
    assert run.embedded == 1
    assert json.loads((out / "changes.json").read_text())["rows"]["edited"] == [first.row_id]


def test_the_cache_changes_no_vector_and_follows_the_model(
    run, of_messages, tiny_bert, tmp_path, monkeypatch
):
    monkeypatch.setattr("dataworth.embedding.column.TEXTS_A_SHARD", 7)
    monkeypatch.setattr("dataworth.embedding.column.SHARDS_AT_ONCE", 3)

    def vectors(keys=None):
        plan, _ = run(of_messages | (keys or {}), only=["embed"])
        found = pd.read_parquet(plan.folder("embed") / "embeddings.parquet")
        return np.stack(found.sort_values("row_id")["vector"])

    first, distinct = vectors(), run.embedded
    [cache] = tmp_path.glob("out/.dataworth/vectors/*.db")
    with closing(sqlite3.connect(cache)) as database, database:
        database.execute("UPDATE vectors SET vector = zeroblob(64) WHERE rowid <= 5")
    assert np.array_equal(vectors({"valuation.seed": 1}), first) and run.embedded == 5
    (tiny_bert / "config_sentence_transformers.json").write_text("{}")
    vectors()
    assert run.embedded == distinct


def test_other_weights_under_the_same_name_are_a_change(run, of_messages, tiny_bert, tmp_path):
    keys = of_messages | {"cleaning.enabled": False}
    run(keys)
    with (tiny_bert / "config.json").open("a") as config:
        config.write("\n")
    run(keys)
    changes = json.loads((tmp_path / "out" / "changes.json").read_text())
    assert list(changes["settings"]) == ["data.embed.text (revision)"]


def test_the_logged_model_takes_new_text_and_holds_none(run, of_messages, new_messages):
    import mlflow.sklearn

    of_messages["data"]["embed"] = {"text": MINILM}
    plan, ran = run(of_messages | {"tracking.enabled": True}, only=["embed", "train"])
    logged = mlflow.sklearn.load_model(plan.folder("train") / MODELS_FOLDER / "model")
    assert [getattr(one, "cells", []) for one in logged[0].encodings_] == [[], []]
    known = ran.dataset.test.features[:5]
    assert np.array_equal(logged[0].transform(known), ran.model[0].transform(known))
    new = pd.DataFrame({"text": ["a bowl of noodles", "the striker scored"], "sex": "f"})
    assert logged.predict(new).tolist() == ["food", "sport"]


@pytest.mark.parametrize("model", ["lightgbm", "sklearn.pipeline.own"])
def test_any_model_gets_the_vectors(run, of_photos, photos, model, monkeypatch):
    from sklearn.linear_model import RidgeClassifier

    monkeypatch.setattr("sklearn.pipeline.own", lambda: RidgeClassifier(), raising=False)
    params = {} if "." in model else {"min_child_samples": 5, "n_estimators": 10}
    _, ran = run(of_photos | {"model.name": model, "model.params": params}, only=["embed"])
    paths = pd.DataFrame({"image": [str(photos / "red/20.png"), str(photos / "blue/20.png")]})
    assert ran.model.predict(paths).tolist() == ["red", "blue"]


def test_an_image_that_reveals_a_group_is_a_proxy(run, photos, tiny_vit, tmp_path):
    files = sorted(photos.glob("*/??.png"))
    rows = pd.DataFrame({"image": files, "label": [file.parent.name for file in files]})
    rows["side"], rows["coin"] = rows["label"] + "s", ["heads", "tails"] * 30
    rows.to_csv(tmp_path / "rows.csv", index=False)
    data = {"train": tmp_path / "rows.csv", "target": "label", "exclude": ["side", "coin"]}
    audit = {"enabled": True, "protected": ["side", "coin"], "min_group": 10}
    keys = {"data": data | {"embed": {"image": str(tiny_vit)}}, "audit": audit}
    plan, _ = run(keys, only=["embed", "audit"])
    found = json.loads((plan.folder("audit") / "audit.json").read_text())
    assert [(use["protected"], use["inputs"]) for use in found["violations"]] == [
        ("side", ["image"])
    ]
    assert found["explanations"][0]["factors"][0]["held"].startswith(str(tmp_path)[:20])


def test_a_payout_is_audited_traced_quoted_and_verified(run, of_messages, new_messages, tmp_path):
    paying = {"payout.budget": 100, "valuation.methods": ["tmc"], "valuation.precision": 0.5}
    paying |= {"payout.tolerance": 0.2, "cleaning.enabled": False}
    new_messages(40, seed=1).to_csv(tmp_path / "valid.csv", index=False)
    out, of_messages["data"]["valid"] = tmp_path / "out", tmp_path / "valid.csv"
    run(of_messages | paying | {"audit.enabled": True, "audit.protected": ["sex"]})
    assert json.loads((out / "audit.json").read_text())["inputs"] == ["sex", "text"]

    run.embedded, opened = 0, open_run(out)
    traced = trace_rows(opened, [opened.dataset.valid.row_ids[0]], None, 2000)
    assert len(traced.table) == len(opened.dataset.train) and run.embedded == 0
    new_messages(10, seed=5).to_csv(tmp_path / "offer.csv", index=False)
    quote_file(opened, tmp_path / "offer.csv", None)
    assert run.embedded == 10

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("joblib.parallel.cpu_count", lambda *_, **__: 1)
        assert verify_payout(out).differences == []
        stored = pd.read_parquet(out / "embeddings.parquet")
        stored.at[0, "vector"] = -stored.at[0, "vector"]
        stored.to_parquet(out / "embeddings.parquet")
        assert "not the model's" in verify_payout(out).differences[0]

    record = json.loads((out / "run.json").read_text())
    record["settings"]["data"]["embed"] = {"text": "somebody/else"}
    (out / "run.json").write_text(json.dumps(record))
    with pytest.raises(InputError, match="--trust"):
        open_run(out)
