"""The process of dataworth's own Prefect server. `services.prefect_server` starts it."""

import os
import socket
import sys
import threading
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any
from urllib.parse import quote

from dataworth.services.databases import opening_database
from dataworth.services.imports import loading_libraries


def exit_with_parent() -> None:
    """The parent holds our standard input open, and even SIGKILL closes it."""
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


def serve(listener: socket.socket) -> None:
    database = Path(os.environ["PREFECT_HOME"]) / "prefect.db"
    url = f"sqlite+aiosqlite:///{quote(str(database))}"
    os.environ["PREFECT_SERVER_DATABASE_CONNECTION_URL"] = url
    os.environ["PREFECT_SERVER_DATABASE_MIGRATE_ON_START"] = "false"

    with loading_libraries():
        import uvicorn
        from prefect.server.api.server import create_app
        from prefect.server.database import provide_database_interface
        from prefect.settings import get_current_settings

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
    threading.Thread(target=exit_with_parent, daemon=True).start()
    serve(socket.socket(fileno=int(sys.argv[1])))
