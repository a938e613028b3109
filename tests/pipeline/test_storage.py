import json
import os
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pytest

from dataworth.base.errors import InputError
from dataworth.pipeline.outputs import check_destination, publish, read_published
from dataworth.pipeline.store import ShardStore, prune, seal_stage, stored_outcome
from dataworth.services.databases import opening_database
from dataworth.settings.operations import OutputSettings

ARRAYS = {"sums": np.arange(6.0).reshape(2, 3), "n": np.array(7)}


def test_a_shard_is_a_plain_npz_and_any_damage_to_it_is_noticed(tmp_path):
    store = ShardStore(tmp_path)
    store.write("key", ARRAYS)
    path = store.folder / "key.npz"
    whole = path.read_bytes()
    with np.load(path, allow_pickle=False) as plain:
        np.testing.assert_equal(dict(plain), ARRAYS)
    np.testing.assert_equal(store.read("key"), ARRAYS)
    for at in range(0, len(whole), 7):
        for damaged in (whole[:at], whole[:at] + bytes([whole[at] ^ 1]) + whole[at + 1 :]):
            path.write_bytes(damaged)
            assert store.read("key") is None
    (store.folder / "other.npz").write_bytes(whole)
    assert store.read("other") is None


def test_a_stage_is_reused_only_when_finished_and_unedited(tmp_path):
    (tmp_path / "table.csv").write_text("a")
    assert stored_outcome(tmp_path) is None
    seal_stage(tmp_path, {"gate": None})
    assert stored_outcome(tmp_path) == {"gate": None}
    (tmp_path / "table.csv").write_text("b")
    assert stored_outcome(tmp_path) is None


def test_pruning_drops_the_longest_unused_and_spares_the_current_run(tmp_path):
    store = ShardStore(tmp_path)
    keys = a, _, _, d = [letter * 64 for letter in "abcd"]
    (store.folder / "mine.npz").touch()
    os.utime(store.folder / "mine.npz", (1, 1))
    for age, key in enumerate(keys):
        store.write(key, {"x": np.zeros(125_000)})
        os.utime(store.folder / f"{key}.npz", (100 - age, 100 - age))
    store.read(d)
    prune(tmp_path, megabytes=2.5, spare_since=1000)
    assert [key for key in keys if key in store] == [a, d]
    prune(tmp_path, megabytes=0, spare_since=1000)
    assert [key for key in keys if key in store] == [d] and "mine" in store


def test_a_database_whose_creation_was_cut_short_starts_again_but_a_whole_one_stays(
    tmp_path, monkeypatch
):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "cache"))
    database = tmp_path / "runs.db"
    with pytest.raises(KeyboardInterrupt), opening_database(database, "mlflow"):
        database.write_text("half")
        raise KeyboardInterrupt
    with opening_database(database, "mlflow"):
        assert not database.exists()
        database.write_text("whole")
    with opening_database(database, "mlflow"):
        assert database.read_text() == "whole"


def test_new_databases_are_copies_of_the_first_without_its_projects_data(tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "cache"))

    def opened(name):
        database = tmp_path / name
        with opening_database(database, "mlflow", forget="DELETE FROM paths") as is_copy:
            connection = sqlite3.connect(database)
            if not is_copy:
                connection.executescript("CREATE TABLE paths(p); INSERT INTO paths VALUES('mine')")
        with closing(connection):
            return is_copy, connection.execute("SELECT p FROM paths").fetchall()

    assert opened("first.db") == (False, [("mine",)])
    assert opened("second.db") == (True, [])
    (blank,) = (tmp_path / "cache").iterdir()
    assert b"mine" not in (tmp_path / "second.db").read_bytes()
    blank.write_bytes(blank.read_bytes()[:-1])
    assert not opened("third.db")[0]
    assert opened("mended.db")[0]


def publish_files(out, store=None, **files):
    staging = out / ".dataworth" / "staging"
    staging.mkdir(parents=True, exist_ok=True)
    for name, text in files.items():
        (staging / name).parent.mkdir(parents=True, exist_ok=True)
        (staging / name).write_text(text)
    publish(staging, OutputSettings(folder=out, store=store), {"format": 1})


def visible(out):
    paths = {path.relative_to(out).as_posix(): path for path in out.rglob("*") if path.is_file()}
    hidden = (".dataworth", "run.json")
    return {name: path.read_text() for name, path in paths.items() if not name.startswith(hidden)}


def test_publishing_removes_stale_outputs_and_leaves_the_users_files(tmp_path):
    (tmp_path / "mine").write_text("mine")
    publish_files(tmp_path, values="old", payouts="old")
    publish_files(tmp_path, values="new")
    assert visible(tmp_path) == {"mine": "mine", "values": "new"}
    with pytest.raises(InputError, match="mine was not written by dataworth"):
        publish_files(tmp_path, values="newer", mine="ours")
    assert visible(tmp_path) == {"mine": "mine", "values": "new"}
    with pytest.raises(InputError, match="an output that this run would replace"):
        check_destination(tmp_path, [tmp_path / "values"])


@pytest.mark.parametrize("first_release", [False, True])
def test_the_users_files_inside_our_folders_stay(tmp_path, first_release):
    publish_files(tmp_path, **{"plots/a": "old", "statements/b": "old", "dataset/c": "old"})
    if first_release:
        claim = {"format": 1, "files": ["dataset", "plots", "run.json", "statements"]}
        (tmp_path / ".dataworth" / "published.json").write_text(json.dumps(claim))
    mine = {"plots/mine": "mine", "statements/signed/receipt": "mine"}
    for name, text in mine.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    check_destination(tmp_path, [tmp_path / "plots" / "mine"])
    shutil.rmtree(tmp_path / ".dataworth" / "staging")
    for taken in ("plots/mine", "statements/signed", "plots/mine/below"):
        with pytest.raises(InputError, match="not written by dataworth"):
            publish_files(tmp_path, **{taken: "ours"})
        shutil.rmtree(tmp_path / ".dataworth" / "staging")
    publish_files(tmp_path, **{"plots/a": "new"})
    assert visible(tmp_path) == mine | {"plots/a": "new"}
    assert not (tmp_path / "dataset").exists()


def test_an_edited_output_is_kept_aside_and_no_record_reaches_outside_its_folder(tmp_path):
    out, outside = tmp_path / "out", tmp_path / "outside"
    outside.write_text("mine")
    publish_files(out, statement="old")
    (out / "statement").write_text("signed")
    claim = {"format": 1, "files": ["../outside", str(outside)]}
    (out / ".dataworth" / "published.json").write_text(json.dumps(claim))
    publish_files(out, tmp_path / "store", statement="new")
    assert [path.read_text() for path in tmp_path.glob("store/edited/*/statement")] == ["signed"]
    assert visible(out) == {"statement": "new"} and outside.read_text() == "mine"


@pytest.mark.parametrize("failing", range(6))
def test_old_and_new_outputs_never_meet_and_a_failed_swap_is_undone(tmp_path, monkeypatch, failing):
    publish_files(tmp_path, values="old", payouts="old")
    rename, calls = Path.rename, iter(range(99))

    def watched(source, destination):
        assert len(set(visible(tmp_path).values())) <= 1
        if next(calls) == failing:
            raise OSError("no room")
        return rename(source, destination)

    monkeypatch.setattr(Path, "rename", watched)
    with pytest.raises(OSError, match="no room"):
        publish_files(tmp_path, values="new", payouts="new")
    assert visible(tmp_path) == {"values": "old", "payouts": "old"}
    assert read_published(tmp_path)
