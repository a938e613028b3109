"""The process of dataworth's own Prefect server. `services.prefect_server` starts it."""

import os
import socket
import sys
import threading
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import quote

from dataworth.services.databases import opening_database
from dataworth.services.imports import loading_libraries
from dataworth.services.prefect_server import SERVER_LOG

may_start = threading.Event()


def follow_parent() -> None:
    """It writes a byte when the store may be used. Even SIGKILL then closes our standard input."""
    while os.read(sys.stdin.fileno(), 1):
        may_start.set()
    os._exit(1)


@contextmanager
def before_the_store(home: Path) -> Iterator[None]:
    """Afterwards, wait for the parent's word and open the log, which then shows any error."""
    try:
        yield
    finally:
        may_start.wait()
        with (home / SERVER_LOG).open("wb") as log:
            for stream in (sys.stdout, sys.stderr):
                os.dup2(log.fileno(), stream.fileno())


def serve(listener: socket.socket) -> None:
    database = Path(os.environ["PREFECT_HOME"]) / "prefect.db"
    url = f"sqlite+aiosqlite:///{quote(str(database))}"
    os.environ["PREFECT_SERVER_DATABASE_CONNECTION_URL"] = url
    os.environ["PREFECT_SERVER_DATABASE_MIGRATE_ON_START"] = "false"

    with before_the_store(database.parent), loading_libraries():
        import uvicorn
        from prefect.server.api.server import create_app
        from prefect.server.database import provide_database_interface
        from prefect.settings import get_current_settings

    with loading_libraries():
        app = create_app(ephemeral=not get_current_settings().server.ui.enabled, final=True)
    prefects_lifespan = app.router.lifespan_context

    @asynccontextmanager
    async def lifespan(app: Any) -> AsyncIterator[None]:
        with loading_libraries(), opening_database(database, "prefect") as is_ready:
            if not is_ready:
                await provide_database_interface().create_db()
        async with prefects_lifespan(app):
            yield

    app.router.lifespan_context = lifespan
    config = uvicorn.Config(app, lifespan="on", log_level="error", timeout_graceful_shutdown=2)
    uvicorn.Server(config).run([listener])


if __name__ == "__main__":
    threading.Thread(target=follow_parent, daemon=True).start()
    serve(socket.socket(fileno=int(sys.argv[1])))
