import shutil
from pathlib import Path

import pandas as pd
import pytest
from typer.testing import CliRunner

from dataworth.base.errors import InputError
from dataworth.cli.main import app
from dataworth.settings.data import DataSettings
from dataworth.settings.loading import load_settings
from dataworth.tables.dataset import load_dataset
from dataworth.tables.embedded import with_paths
from dataworth.tables.table import joined


@pytest.fixture
def load(tiny_vit):
    def load(train, **keys):
        keys = {"target": "label", "embed": {"image": str(tiny_vit)}} | keys
        return load_dataset(DataSettings(train=train, **keys), seed=0)

    return load


def all_rows(dataset):
    return joined(dataset.train, dataset.valid, dataset.test)


def write_table(photos, path, further=(), start=None):
    files = sorted(photos.glob("*/*.png"))
    cells = [str(file.relative_to(start or path.parent)) for file in files]
    labels = [file.parent.name for file in files] + ["red"] * len(further)
    pd.DataFrame({"image": [*cells, *further], "label": labels}).to_csv(path, index=False)
    return path


def test_a_folder_of_classes_is_a_table(photos, load):
    (photos / "LICENSE.txt").write_text("CC0")
    (photos / "red" / "._0.png").write_text("a Mac's notes")
    (photos / "red" / "cut.JPG").write_text("half")
    dataset = load(photos, target="colour")
    rows = with_paths(all_rows(dataset))
    assert len(rows) == 80 and rows.row_ids.equals(rows.features["image"])
    assert list(rows.labels) == [row_id.split("/")[0] for row_id in rows.row_ids]
    [(row_id, reason)] = dataset.left_out[["row_id", "reason"]].to_numpy()
    assert row_id == "red/cut.JPG" and "damaged" in reason


def test_providers_folders_hold_the_classes(photos, load, tmp_path):
    for provider, pattern in (("ann", "*/?.png"), ("bo", "*/??.png")):
        for file in photos.glob(pattern):
            place = tmp_path / "both" / provider / file.parent.name
            place.mkdir(parents=True, exist_ok=True)
            shutil.copy(file, place)
    rows = all_rows(load(tmp_path / "both", provider="from"))
    assert rows.providers.value_counts().to_dict() == {"bo": 60, "ann": 20}
    assert set(rows.labels) == {"blue", "red"}


def test_a_path_cannot_leave_the_datas_folder(photos, load, picture, tmp_path):
    secret = picture(tmp_path / "secret.png", "red", 999)
    (photos / "link.png").symlink_to(secret)
    escapes = [str(secret), "../secret.png", "link.png", "up/secret.png", "..\\secret.png"]
    absent = ["secret.png", "gone.png", "/etc/hostname", "x" * 5000 + ".png"]
    table = write_table(photos, photos / "labels.csv", escapes + absent)
    (photos / "up").symlink_to(tmp_path)
    dataset = load(table)
    reasons = dataset.left_out.set_index("row_id")["reason"].sort_index().tolist()
    assert ["outside" in reason for reason in reasons] == [True] * 5 + [False] * 4
    assert len(dataset.files) == 81 and len(all_rows(dataset)) == 80
    assert len(all_rows(load(table, image_folder=tmp_path))) == 86


def test_paths_may_start_above_the_table_or_in_the_image_folder(photos, load, tmp_path):
    hashes = set(all_rows(load(photos)).features["image"])
    (tmp_path / "tables").mkdir()
    apart = write_table(photos, tmp_path / "tables" / "a.csv", start=photos)
    with pytest.raises(InputError, match=r"data\.image_folder"):
        load(apart)
    assert set(all_rows(load(apart, image_folder=photos)).features["image"]) == hashes
    (photos / "red" / "0.png").rename(photos / "red" / "\u00e9.png")
    above = write_table(photos, photos / "b.csv", start=tmp_path)
    (photos / "red" / "\u00e9.png").rename(photos / "red" / "e\u0301.png")
    assert set(all_rows(load(above)).features["image"]) == hashes


def test_a_validation_image_under_another_name_is_a_copy(photos, load, picture, tmp_path):
    for number in range(30):
        colour = ("red", "blue")[number % 2]
        file = picture(tmp_path / "valid" / colour / f"{number}.png", colour, 500 + number)
        if number < 10:
            shutil.copy(file, photos / colour / f"new{number}.png")
    left_out = load(photos, valid=tmp_path / "valid").left_out
    assert len(left_out) == 10 and left_out["row_id"].str.contains("new").all()


def test_what_cannot_be_embedded_is_refused_with_a_fix(photos, load, tiny_bert, tmp_path):
    with pytest.raises(InputError, match=r"--set data\.embed\.image="):
        load(photos, embed={})
    with pytest.raises(InputError, match="takes no images"):
        load(photos, embed={"image": str(tiny_bert)})
    with pytest.raises(InputError, match="no folder"):
        load(photos, embed={"image": "./absent"})
    shutil.copytree(photos, tmp_path / "split" / "train")
    with pytest.raises(InputError, match=r"--train .*split/train"):
        load(tmp_path / "split")
    write_table(photos, photos / "red" / "labels.csv", start=photos)
    with pytest.raises(InputError, match=r"photos/\*/\*\.csv"):
        load(photos)
    assert len(all_rows(load(photos / "*" / "*.csv"))) == 80


@pytest.mark.parametrize("as_table", [False, True], ids=["folder", "table"])
def test_a_new_project_has_its_images(photos, load, tiny_vit, tmp_path, monkeypatch, as_table):
    for step in ("_start_version_control", "call", "commit"):
        monkeypatch.setattr(f"dataworth.cli.scaffolding.{step}", lambda *_: None)
    monkeypatch.chdir(tmp_path)
    train = write_table(photos, tmp_path / "labels.csv") if as_table else photos
    (photos / "red" / "link.png").symlink_to(tiny_vit / "config.json")
    shutil.copytree(tiny_vit, "vit")
    before = load(train).sha256
    command = f"init project --train {train.name} --target label --set data.embed.image=vit"
    assert CliRunner().invoke(app, command.split()).exit_code == 0
    shutil.rmtree(photos)
    monkeypatch.chdir("project")
    assert load_dataset(load_settings(Path("params.yaml")).data, seed=0).sha256 == before
    assert not list(Path().rglob("link.png"))


def test_only_training_images_need_providers_folders(photos, picture, tiny_vit, tmp_path):
    for number, colour in enumerate(["blue", "red"] * 10):
        picture(tmp_path / "bought" / "acme" / colour / f"{number}.png", colour, 500 + number)
    keys = {"target": "colour", "provider": "who", "embed": {"image": str(tiny_vit)}}
    dataset = load_dataset(DataSettings(train=tmp_path / "bought", valid=photos, **keys), 0)
    assert set(dataset.train.providers) == {"acme"}
    assert dataset.valid.labels.equals(dataset.valid.row_ids.str.extract("(blue|red)/")[0])
    with pytest.raises(InputError, match="who"):
        load_dataset(DataSettings(train=photos, **keys), 0)
