"""The SQLite files in which our own Prefect server and MLflow keep their history."""

import sqlite3
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from filelock import FileLock

from dataworth.base.logs import logger

_PARTS = ("", "-wal", "-shm", "-journal")
_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


@contextmanager
def opening_database(database: Path) -> Iterator[None]:
    """Guard the first opening of a SQLite file, whose migrations cannot resume after a kill."""
    database.parent.mkdir(parents=True, exist_ok=True)
    unfinished = database.with_suffix(".creating")
    with FileLock(database.with_suffix(".lock")):
        if unfinished.exists() or not database.exists():
            unfinished.touch()
            for part in _PARTS:
                Path(f"{database}{part}").unlink(missing_ok=True)
        yield
        unfinished.unlink(missing_ok=True)


def set_aside_if_damaged(database: Path) -> None:
    """History is not worth a run. The damaged file is kept, for whoever wants to repair it."""
    if not database.exists() or not _is_damaged(database):
        return
    aside = database.with_name(f"damaged-{time.strftime('%Y%m%d-%H%M%S')}-{database.name}")
    for part in _PARTS:
        if (path := Path(f"{database}{part}")).exists():
            path.rename(f"{aside}{part}")
    logger.warning("%s is damaged, so a new one is started. The old one is %s.", database, aside)


def _is_damaged(database: Path) -> bool:
    try:
        with closing(sqlite3.connect(database)) as connection:
            return connection.execute("PRAGMA quick_check(1)").fetchone() != ("ok",)
    except sqlite3.DatabaseError as error:
        # The low byte is the kind of error. A database that is only busy is not damaged.
        return error.sqlite_errorcode & 0xFF in _DAMAGE
