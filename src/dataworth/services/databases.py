"""The SQLite files in which our own Prefect server and MLflow keep their history."""

import os
import sqlite3
import time
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory

from filelock import FileLock

from dataworth.base.files import write_atomically
from dataworth.base.logs import logger

_PARTS = ("", "-wal", "-shm", "-journal")
_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


@contextmanager
def opening_database(database: Path, library: str, forget: str = "") -> Iterator[bool]:
    """Guard the first opening of a SQLite file, whose migrations cannot resume after a kill.

    They also take seconds, so the first database that a release of the `library` makes is kept,
    and later ones start as copies. `forget` is SQL that removes what belongs to one project only.
    Yields whether the file is such a copy, and so needs no migration.
    """
    database.parent.mkdir(parents=True, exist_ok=True)
    unfinished, blank = database.with_suffix(".creating"), _blank_database(library)
    with FileLock(database.with_suffix(".lock")):
        if is_new := unfinished.exists() or not database.exists():
            unfinished.touch()
            for part in _PARTS:
                Path(f"{database}{part}").unlink(missing_ok=True)
        is_copy = is_new and _copy_blank(blank, database)
        yield is_copy
        if is_new and not is_copy:
            _keep_blank(database, blank, forget)
        unfinished.unlink(missing_ok=True)


def _blank_database(library: str) -> Path:
    """It lies with the compiled kernels, which an installation also makes once."""
    folder = os.environ.get("NUMBA_CACHE_DIR") or Path(__file__).with_name("__pycache__")
    return Path(folder, f"blank-{library}-{version(library)}.db.z")


def _copy_blank(blank: Path, database: Path) -> bool:
    # Compressed data has a checksum, so a damaged blank is made again.
    with suppress(OSError, zlib.error):
        write_atomically(database, zlib.decompress(blank.read_bytes()))
        return True
    return False


def _keep_blank(database: Path, blank: Path, forget: str) -> None:
    # The installation may be read-only, which costs only time.
    with suppress(OSError, sqlite3.Error), TemporaryDirectory() as folder:
        path = Path(folder, blank.name)
        with closing(sqlite3.connect(database)) as source, closing(sqlite3.connect(path)) as copy:
            source.backup(copy)
            copy.executescript(f"{forget}; VACUUM")
        blank.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(blank, zlib.compress(path.read_bytes()))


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
