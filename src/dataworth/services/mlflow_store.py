"""Where runs are logged: the user's MLflow, or a SQLite file in the store."""

import os
import sqlite3
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote, urlparse
from urllib.request import url2pathname

from dataworth.services.databases import opening_database, set_aside_if_damaged
from dataworth.services.dvc_project import outside_experiment
from dataworth.services.environment import switch_telemetry_off

if TYPE_CHECKING:
    from mlflow import MlflowClient
    from mlflow.entities import Experiment

TRACKING_URI = "MLFLOW_TRACKING_URI"
_DATABASES = ("mssql", "mysql", "postgresql", "sqlite")
_PATH_COLUMNS = """
    SELECT tables.name, columns.name
    FROM sqlite_master AS tables, pragma_table_info(tables.name) AS columns
    WHERE tables.type = 'table'
    AND columns.name IN ('artifact_location', 'artifact_uri', 'source', 'storage_location')
"""


def users_uri() -> str | None:
    return os.environ.get(TRACKING_URI) or None


def tracking_database(store: Path) -> Path:
    return outside_experiment(store) / "mlflow" / "mlflow.db"


def tracking_uri(store: Path) -> str:
    return users_uri() or f"sqlite:///{quote(str(tracking_database(store)))}"


def open_own_database(store: Path) -> None:
    """Create it, or mend what happened to it since. Does nothing if the user names another."""
    if users_uri():
        return
    switch_telemetry_off()
    from mlflow import MlflowClient
    from mlflow.entities import ViewType

    database = tracking_database(store)
    set_aside_if_damaged(database)
    # The experiment that MLflow starts with names a folder, and is made anew if it is missing.
    with opening_database(database, "mlflow", forget="DELETE FROM experiments"):
        experiments = MlflowClient(tracking_uri(store)).search_experiments(ViewType.ALL)
        for place in {one.artifact_location for one in experiments}:
            _follow_move(database, place, store)


def open_experiment(store: Path, name: str) -> tuple["MlflowClient", "Experiment"]:
    from mlflow import MlflowClient

    open_own_database(store)
    uri, users_file = tracking_uri(store), _users_sqlite_file()
    _knock(uri, users_file)
    client = MlflowClient(uri)
    experiment = client.get_experiment_by_name(name)
    if experiment and experiment.lifecycle_stage == "deleted":
        _free_name(client, experiment)
    elif experiment:
        # Release 0.1.0 kept the artifacts of such a file in the store, which may have moved.
        if users_file and not _local_path(experiment.artifact_location).exists():
            _follow_move(users_file, experiment.artifact_location, store)
        return client, experiment
    # A server chooses its own place; a bare SQLite file would use the current folder.
    place = users_file.with_name("dataworth-artifacts") if users_file else _own_artifacts(store)
    location = place.as_uri() if uri.startswith("sqlite:") else None
    return client, client.get_experiment(client.create_experiment(name, location))


def stays_on_this_machine(experiment: "Experiment") -> bool:
    """Whether logging is only a matter of writing local files."""
    is_file = not users_uri() or _users_sqlite_file() is not None
    return is_file and urlparse(experiment.artifact_location).scheme in ("", "file")


def _users_sqlite_file() -> Path | None:
    from sqlalchemy import make_url

    uri = users_uri() or ""
    return Path(make_url(uri).database or "").resolve() if uri.startswith("sqlite:") else None


def _knock(uri: str, file: Path | None) -> None:
    """MLflow would try an unreachable database for 100 s, and has no setting for that."""
    from sqlalchemy import NullPool, create_engine

    if file:
        file.parent.mkdir(parents=True, exist_ok=True)
    if urlparse(uri).scheme.partition("+")[0] in _DATABASES:
        create_engine(uri, poolclass=NullPool).connect().close()


def _free_name(client: "MlflowClient", deleted: "Experiment") -> None:
    """A deleted experiment keeps its name, and only an active one can be renamed."""
    number = deleted.experiment_id
    client.restore_experiment(number)
    try:
        client.rename_experiment(number, f"{deleted.name} (deleted, {number})")
    finally:
        client.delete_experiment(number)


def _own_artifacts(store: Path) -> Path:
    return tracking_database(store).with_name("artifacts")


def _local_path(location: str) -> Path:
    return Path(url2pathname(urlparse(location).path))


def _follow_move(database: Path, old: str, store: Path) -> None:
    """MLflow records absolute paths, and has no call that changes them."""
    new = _own_artifacts(store).as_uri()
    if old == new or not (old.startswith("file:") and old.endswith("/mlflow/artifacts")):
        return
    with closing(sqlite3.connect(database)) as connection, connection:
        for table, column in connection.execute(_PATH_COLUMNS).fetchall():
            connection.execute(
                f'UPDATE "{table}" SET {column} = :new || substr({column}, length(:old) + 1) '
                f"WHERE instr({column} || '/', :old || '/') = 1",
                {"old": old, "new": new},
            )
