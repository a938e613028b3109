"""The process that has DVC import tables into a staging folder. `pipeline.fetching` starts it.

It is a process of its own so that it can be ended when a driver hangs, and so that nothing that DVC
or a driver prints, such as a signed URL, reaches a log. Its only output is one line of JSON.
"""

import json
import os
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NoReturn

from dvc.config import RemoteNotFoundError
from dvc.database import client
from dvc.fs import RemoteMissingDepsError, get_cloud_fs
from dvc.repo import Repo
from sqlalchemy import make_url
from sqlalchemy.exc import DBAPIError, NoSuchModuleError

from dataworth.base.errors import InputError
from dataworth.base.files import remove
from dataworth.base.hashing import json_hash
from dataworth.services.credentials import (
    CONNECTION,
    checked_database_url,
    lacks_address,
    without_secrets,
)
from dataworth.services.dvc_project import pointer_of, read_text, read_yaml
from dataworth.services.queries import exports_exactly, for_export
from dataworth.settings.operations import OWN_FOLDER
from dataworth.settings.source import SourceSettings, is_url

_EXTRAS = {"mysqldb": "mysqlclient", "psycopg": "dataworth[postgres]", "s3": "dataworth[s3]"}


class Importer:
    """Leaves in `staging` each table that differs from the project's, which it never touches."""

    def __init__(self, source: SourceSettings, staging: Path) -> None:
        self.source, self.staging, self.table = source, staging, next(iter(source.origins))
        self.found: dict[str, list[str]] = {"edited": [], "notes": []}
        self.answers = os.fdopen(os.dup(sys.stdout.fileno()), "w")
        for stream in (sys.stdout, sys.stderr):
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())

    def run(self, places: dict[str, str]) -> NoReturn:
        config: dict[str, Any] = {"db": {}, "remote": {}}
        try:
            with Repo(config={"core": {"autostage": False}}) as repo:
                config = repo.config
                for self.table, place in places.items():
                    with self._within("max_seconds", "it was not done"):
                        self._fetch(repo, self.source.origins[self.table], Path(place))
        except InputError as error:
            self._fail(str(error), is_input=True)
        except Exception as error:
            # Each driver and each object store has errors of its own.
            self._fail(f"{without_secrets(_cause(error), config)}.")
        self._answer(self.found)

    def _fetch(self, repo: Repo, origin: str, place: Path) -> None:
        staged, pointer = self.staging / place.name, pointer_of(place)
        is_intact = place.exists() and pointer.exists() and not repo.status([str(pointer)])
        if place.exists() and not is_intact:
            self.found["edited"].append(self.table)
        if is_url(origin):
            self._download(repo, origin, staged, read_text(pointer) if is_intact else "")
        else:
            repo.imp_db(sql=self._query(repo, origin), out=str(staged), connection=CONNECTION)
        if is_intact and read_yaml(pointer_of(staged)) == read_yaml(pointer):
            remove(staged)

    def _download(self, repo: Repo, url: str, staged: Path, last_pointer: str) -> None:
        """Unless the store's ETags are those with which `last_pointer` was fetched."""
        etags, receipt = self._etags(repo, url), Path(OWN_FOLDER, f"fetched-{self.table}")
        if etags and read_text(receipt) == json_hash(url, etags, last_pointer):
            return
        stage = repo.imp_url(url, out=str(staged))
        if stage.deps[0].protocol in ("http", "https"):
            # Its checksum is a hash of the address, from which a weak password could be guessed.
            stage.deps[0].clear()
            stage.md5 = stage.compute_md5()
            stage.dump()
        receipt.write_text(json_hash(url, etags, read_text(pointer_of(staged))))

    def _etags(self, repo: Repo, url: str) -> dict[str, str] | None:
        """Of each file, if all have one."""
        if lacks_address(repo.config, url):
            raise InputError(
                f"its address is not in git; give it with `dataworth fetch --{self.table} URL`."
            )
        try:
            kind, options, path = get_cloud_fs(repo.config, url=url)
            store = kind(**options)
        except RemoteMissingDepsError as error:
            raise _missing(error.protocol, f"dvc[{error.protocol}]") from None
        except RemoteNotFoundError:
            raise InputError("DVC has no such remote; add it with `dvc remote add`.") from None
        with self._within("answer_seconds", "it did not answer"):
            top = store.info(path)
        files = store.fs.find(path, detail=True) if top["type"] == "directory" else {"": top}
        etags = {name: about.get("ETag") or about.get("etag") for name, about in files.items()}
        return etags if all(etags.values()) else None

    def _query(self, repo: Repo, query: str) -> str:
        if not (config := repo.config["db"].get(CONNECTION)):
            raise InputError(
                "its database is not known here; give it with `dataworth fetch --database URL`."
            )
        check_driver(config["url"])
        with client(config) as database:
            with self._within("answer_seconds", "the database did not answer"):
                connection = database.engine.connect()
            with connection:
                if not exports_exactly(connection):
                    self.found["notes"].append(
                        f"The query of source.{self.table} is run as you wrote it. Give it an "
                        "ORDER BY, and cast whole numbers that name things, such as ids, to text."
                    )
                return for_export(query, connection)

    @contextmanager
    def _within(self, key: str, problem: str) -> Iterator[None]:
        seconds = getattr(self.source, key)
        message = f"{problem} within {seconds:g} s; check the source, or raise source.{key}."
        timer = threading.Timer(seconds, self._fail, [message])
        timer.start()
        try:
            yield
        finally:
            timer.cancel()

    def _fail(self, problem: str, is_input: bool = False) -> NoReturn:
        message = f"source.{self.table} cannot be fetched: {problem}"
        self._answer({"error": message, "is_input": is_input})

    def _answer(self, answer: dict[str, Any]) -> NoReturn:
        print(json.dumps(answer), file=self.answers, flush=True)
        os._exit(0)


def check_driver(url: str) -> None:
    try:
        dialect = make_url(checked_database_url(url)).get_dialect()
    except NoSuchModuleError:
        raise InputError(
            "SQLAlchemy has no dialect for this database; correct the start of its URL, or "
            "install the database's package for SQLAlchemy."
        ) from None
    try:
        dialect.import_dbapi()
    except ImportError as error:
        raise _missing(dialect.driver, error.name or dialect.driver) from None


def _missing(driver: str, package: str) -> InputError:
    return InputError(
        f'its driver is not installed; run `pip install "{_EXTRAS.get(driver, package)}"`.'
    )


def _cause(error: BaseException) -> str:
    """A driver's own words, without the SQL that SQLAlchemy adds, or else the first error's."""
    while (inner := error.__cause__) and not isinstance(error, DBAPIError):
        error = inner
    if isinstance(error, FileNotFoundError):
        return "there is nothing at its address"
    first_line = str(error.orig if isinstance(error, DBAPIError) else error).partition("\n")[0]
    return first_line.strip(" .") or type(error).__name__


if __name__ == "__main__":
    request = json.loads(sys.argv[1])
    os.chdir(request["project"])
    Importer(SourceSettings(**request["source"]), Path(request["staging"])).run(request["places"])
