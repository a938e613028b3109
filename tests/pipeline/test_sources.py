"""Tables that come from a query or a URL: a real PostgreSQL, and S3 and web servers on loopback."""

import os
import socket
import sqlite3
import sys
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
from dvc.database import client
from dvc.repo import Repo

from dataworth.base.errors import InputError, SourceError
from dataworth.cli.fetch import fetch
from dataworth.cli.init import init
from dataworth.pipeline.fetching import fetch_sources
from dataworth.services.credentials import keep_addresses, without_secrets
from dataworth.services.dvc_imports import check_driver
from dataworth.services.dvc_project import call
from dataworth.services.queries import for_export
from dataworth.settings.data import DataSettings
from dataworth.settings.loading import load_settings
from dataworth.tables.dataset import load_dataset
from tests.pipeline.servers import SECRET, files_with_the_secret


@pytest.fixture
def project(tmp_path):
    folder = tmp_path / "project"
    folder.mkdir()
    call(folder, "git", "init")
    Repo.init(str(folder)).close()
    return folder


def fetched(project, origin, place="imports/train.csv", **limits):
    keys = {"data.train": place, "data.target": "y", "source.train": origin}
    return fetch_sources(project, load_settings(None, keys | limits))


def awkward_rows(n_rows):
    """Only the last of DVC's chunks of 10,000 has a gap among whole numbers, or a time of day."""
    rng, last = np.random.default_rng(0), np.arange(n_rows) >= n_rows - 3
    texts = ['a,"b"', "two\nlines", "lone\rreturn", "50%", "Zürich", None]
    return pd.DataFrame(
        {
            "id": pd.array(2**60 + np.arange(n_rows), "Int64"),
            "shop": pd.Series(2**55 + np.arange(n_rows) % 3, dtype="Int64").mask(last),
            "zip": rng.choice(["007", "02134", "10"], n_rows),
            "Odd 100% name": rng.choice(np.array(texts, object), n_rows),
            "x": rng.normal(size=n_rows) * 10.0 ** rng.integers(-9, 9, n_rows),
            "y": pd.Series(rng.integers(2, size=n_rows), dtype="Int64").mask(last),
        }
    )


@pytest.mark.parametrize("kind", ["postgresql", "sqlite"])
def test_an_export_reads_as_the_same_rows_do_from_parquet_in_any_order(kind, request, tmp_path):
    rows, url = awkward_rows(10_010), f"sqlite:///{tmp_path}/rows.db"
    if kind == "postgresql":
        url = request.getfixturevalue("postgres").address
        rows["flag"] = pd.Series(rows.index % 3 == 0, dtype="boolean").mask(rows.index == 5)
        rows["day"] = pd.Timestamp("2024-03-01") + pd.to_timedelta(rows.index % 40, "D")
        rows["moment"] = (rows.day + pd.to_timedelta(rows.index // 10_005, "ms")).dt.tz_localize(
            "UTC"
        )
    rows.replace({"lone\rreturn": "lone\nreturn"}).to_parquet(tmp_path / "rows.parquet")
    with client(url) as database:
        with database.engine.begin() as connection:
            rows.to_sql("awkward", connection, index=False)
        for name, order in (("rows.csv", "x"), ("again.csv", "id DESC")):
            query = f"SELECT * FROM awkward WHERE zip LIKE '%0%' ORDER BY {order} -- :all"
            with database.engine.connect() as connection:
                database.export(for_export(query, connection), tmp_path / name)
    assert (tmp_path / "rows.csv").read_bytes() == (tmp_path / "again.csv").read_bytes()
    ours, truth = (
        load_dataset(DataSettings(train=tmp_path / name, target="y", id="id", provider="shop"), 0)
        for name in ("rows.csv", "rows.parquet")
    )
    pd.testing.assert_frame_equal(ours.train.to_frame(), truth.train.to_frame(), check_exact=True)
    assert ours.sha256 == truth.sha256


def test_a_failed_init_leaves_nothing_and_names_no_password(postgres, tmp_path):
    wrong = postgres.address.replace(SECRET, f"wrong{SECRET}")
    with pytest.raises(SourceError, match="password authentication failed") as refusal:
        init(tmp_path / "new", "SELECT 1 AS y", database=wrong)
    assert SECRET not in str(refusal.value) and not (tmp_path / "new").exists()


@pytest.mark.parametrize("query", ["SELECT 1 AS y", "PRAGMA user_version"])
def test_a_source_that_is_set_is_taken_as_its_flag_is(query, monkeypatch, tmp_path):
    made, url = [], f"sqlite:///{tmp_path}/rows.db"
    sqlite3.connect(tmp_path / "rows.db").close()
    monkeypatch.setattr("dataworth.cli.scaffolding.make_project", lambda *job: made.append(job))
    assignments = [f"source.train={query}", "source.valid=https://example.org/v.csv"]
    with pytest.raises(InputError, match=r"source\.train is a query"):
        init(tmp_path / "new", assignments=assignments)
    init(tmp_path / "new", database=url, assignments=assignments)
    [(_, settings, _, origins, _)] = made
    assert (origins.database, origins.web) == (url, {"valid": "https://example.org/v.csv"})
    assert settings.source.origins == {"train": query, "valid": "remote://dataworth-valid"}
    assert settings.data.train.as_posix() == "imports/train.csv"


def test_a_database_that_never_answers_is_given_up_and_the_data_stays(project, tmp_path):
    with closing(sqlite3.connect(tmp_path / "rows.db")) as database, database:
        database.execute("CREATE TABLE t AS SELECT 1 AS y")
    keep_addresses(project, f"sqlite:///{tmp_path}/rows.db", {})
    assert fetched(project, "select * from t;")
    with socket.create_server(("127.0.0.1", 0)) as mute:
        keep_addresses(project, f"postgresql://a:b@127.0.0.1:{mute.getsockname()[1]}/c", {})
        with pytest.raises(SourceError, match=r"did not answer within 0\.5 s"):
            fetched(project, "select * from t", **{"source.answer_seconds": 0.5})
    assert (project / "imports" / "train.csv").read_text() == "y\n1\n"
    assert len(list((project / "imports").iterdir())) == 3


@pytest.fixture
def s3(monkeypatch, tmp_path):
    import boto3
    from moto.server import ThreadedMotoServer

    server = ThreadedMotoServer("127.0.0.1", port=0, verbose=False)
    server.start()
    for name in [name for name in os.environ if name.startswith("AWS_")]:
        monkeypatch.delenv(name)
    environment = {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{server.get_host_and_port()[1]}",
        "AWS_ACCESS_KEY_ID": "testing",
        "AWS_SECRET_ACCESS_KEY": SECRET,
        "AWS_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "AWS_CONFIG_FILE": str(tmp_path / "none"),
        "AWS_SHARED_CREDENTIALS_FILE": str(tmp_path / "none"),
        "AWS_MAX_ATTEMPTS": "1",
        "no_proxy": "127.0.0.1",
    }
    for name, value in environment.items():
        monkeypatch.setenv(name, value)
    store = boto3.Session().client("s3", "us-east-1", endpoint_url=environment["AWS_ENDPOINT_URL"])
    store.create_bucket(Bucket="lake")
    yield store, server
    server.stop()


def test_a_folder_in_s3_is_followed_and_outlives_the_store(s3, project):
    (store, server), folder = s3, project / "imports" / "train"

    def update():
        return fetched(project, "s3://lake/in/", "imports/train", **{"source.answer_seconds": 3})

    def tables():
        return {path.name: path.read_text() for path in folder.iterdir()}

    for name in ("ash", "beech"):
        store.put_object(Bucket="lake", Key=f"in/{name}.csv", Body=b"y\n1\n")
    assert update() and not update()
    (folder / "mine.csv").write_text("mine")
    store.delete_object(Bucket="lake", Key="in/ash.csv")
    store.put_object(Bucket="lake", Key="in/beech.csv", Body=b"y\n2\n")
    assert update() and tables() == {"beech.csv": "y\n2\n"}
    assert [path.read_text() for path in project.glob(".dataworth/edited/*/*/mine.csv")] == ["mine"]
    server.stop()
    with pytest.raises(SourceError):
        update()
    assert tables() == {"beech.csv": "y\n2\n"} and not files_with_the_secret(project)
    with Repo(str(project)) as repo:
        assert not repo.status()


def test_a_signed_url_stays_out_of_git_and_can_be_renewed(web, tmp_path):
    project, path = tmp_path / "project", f"/{SECRET}/rows.csv?signature={SECRET}%2B1"
    web.pages = {path: b"y\n1\n"}
    init(project, web.address + path, "y")
    assert files_with_the_secret(project) == {"config.local"}
    assert (project / ".dvc" / "config.local").stat().st_mode & 0o077 == 0
    history = call(project, "git", "log", "--patch")
    assert "imports/train.csv.dvc" in history and SECRET not in history
    assert "checksum" not in history
    assert not call(project, "git", "status", "--porcelain")

    web.pages = {f"{path}new": b"y\n2\n"}
    with pytest.raises(SourceError) as refusal:
        fetch(project)
    assert SECRET not in str(refusal.value) and "403" in str(refusal.value)
    fetch(project, train=f"{web.address}{path}new")
    # This server gives no checksum by which to tell that its file has changed.
    web.pages = {f"{path}new": b"y\n3\n"}
    fetch(project)
    assert (project / "imports" / "train.csv").read_text() == "y\n3\n"
    assert not (project / ".dataworth" / "edited").exists()


@pytest.mark.parametrize(
    ("train", "database", "fix"),
    [
        (f"s3://key:{SECRET}/x@lake/rows.csv", None, "keys in the environment"),
        (f"azure://lake/rows.csv?sig={SECRET}", None, "keys in the environment"),
        (f"postgresql://a:{SECRET}@127.0.0.1/b", None, "--database URL"),
        ("SELECT 1", None, "--database URL"),
        ("SELECT 1", f"postgresql://a:x@{SECRET}@127.0.0.1/b", "%40"),
        ("SELECT 1", f"host=a password={SECRET}", "postgresql://USER"),
    ],
)
def test_a_misplaced_credential_is_refused_and_not_repeated(train, database, fix, tmp_path):
    with pytest.raises(InputError, match=fix) as refusal:
        init(tmp_path, train, database=database)
    assert SECRET not in str(refusal.value) and not any(tmp_path.iterdir())


def test_a_missing_driver_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "psycopg", None)
    with pytest.raises(InputError, match=r'pip install "dataworth\[postgres\]"'):
        check_driver("postgres://a:b@127.0.0.1/c")


def test_a_drivers_message_loses_its_secrets(monkeypatch):
    monkeypatch.setenv("PGPASSWORD", f"{SECRET}1")
    urls = {"a": {"url": f"x://u:{SECRET}%402@h"}, "b": {"url": f"x://h?token={SECRET}3"}}
    message = f"no {SECRET}1, {SECRET}@2 or {SECRET}3 at https://h/{SECRET}4"
    cleaned = without_secrets(message, {"db": urls, "remote": {}})
    assert cleaned == "no (secret), (secret) or (secret) at (address)"


def test_a_source_never_replaces_the_users_own_table(project):
    with pytest.raises(InputError, match=r"set data\.train to imports/train\.csv"):
        fetched(project, "SELECT 1", "data/train.csv")
