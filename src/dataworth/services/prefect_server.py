"""The user's Prefect server, or one of our own that lives no longer than we do."""

import base64
import os
import secrets
import socket
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial
from http.client import HTTPConnection
from pathlib import Path

from dataworth.base.errors import RunError
from dataworth.services.databases import set_aside_if_damaged
from dataworth.services.environment import setting

Wait = Callable[[], None]
LOOPBACK = "127.0.0.1"
SERVER_LOG = "server.log"
_ANSWER_SECONDS = 10
_START_SECONDS = 180
_STOP_SECONDS = 10


def _api_problem(api_url: str, seconds: float) -> str | None:
    """Why a Prefect API does not answer, or None if it does."""
    import httpx

    try:
        # Any answer will do: credentials and certificates are for Prefect's client to check.
        httpx.get(f"{api_url.rstrip('/')}/health", timeout=seconds, verify=False)
    except (httpx.TransportError, httpx.InvalidURL) as error:
        return str(error) or type(error).__name__
    return None


@contextmanager
def prefect_server(store: Path, port: int = 0, lasting: bool = False) -> Iterator[Wait]:
    """Yields a function that waits for the server, so that other work overlaps its start.

    Enter before Prefect is imported: it learns of the server from the environment. A `lasting`
    server also has the scheduler and the UI.
    """
    with loading_server(store, port, lasting) as let_start:
        yield let_start()


@contextmanager
def loading_server(
    store: Path, port: int = 0, lasting: bool = False
) -> Iterator[Callable[[], Wait]]:
    """The same, but the server only loads its libraries until what this yields is called.

    So a run can start it before knowing that it may write to the store.
    """
    if api_url := os.environ.get("PREFECT_API_URL"):
        yield lambda: partial(_check_users_server, api_url)
        return
    home = store.resolve() / "prefect"
    with ExitStack() as stack:
        # Bound here, so that the address is known at once and early requests queue.
        with socket.create_server((LOOPBACK, port)) as listener:
            port = listener.getsockname()[1]
            address = f"http://{LOOPBACK}:{port}"
            stack.enter_context(setting(_client_environment(address, home)))
            stack.enter_context(_send_first_requests(port))
            environment = _server_environment(address, home, lasting)
            server = stack.enter_context(_server_process(listener, environment))
        yield partial(_let_start, server, address, home)


@contextmanager
def _server_process(
    listener: socket.socket, environment: dict[str, str]
) -> Iterator[subprocess.Popen[bytes]]:
    with subprocess.Popen(
        [sys.executable, "-P", "-m", "dataworth.flows.server", str(listener.fileno())],
        env={**os.environ, **environment},
        bufsize=0,
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        pass_fds=[listener.fileno()],
        start_new_session=True,
    ) as server:
        try:
            yield server
        finally:
            server.terminate()
            with suppress(subprocess.TimeoutExpired):
                server.wait(_STOP_SECONDS)
            server.kill()


def _let_start(server: subprocess.Popen[bytes], address: str, home: Path) -> Wait:
    # Its database holds the secrets of notification blocks.
    home.mkdir(0o700, parents=True, exist_ok=True)
    set_aside_if_damaged(home / "prefect.db")
    assert server.stdin is not None
    # If it has died, waiting for it says so.
    with suppress(BrokenPipeError):
        server.stdin.write(b"1")
    return partial(_wait, f"{address}/api", _START_SECONDS, f"see {home / SERVER_LOG}")


def _send_first_requests(port: int) -> ExitStack:
    """The server builds its routes and queries on first use, so use them before the flow waits."""
    password = base64.b64encode(os.environ["PREFECT_API_AUTH_STRING"].encode()).decode()
    connections = ExitStack()
    for method, path in (("GET", "admin/version"), ("POST", "flow_runs/count")):
        connection = connections.enter_context(closing(HTTPConnection(LOOPBACK, port)))
        connection.request(method, f"/api/{path}", headers={"Authorization": f"Basic {password}"})
    return connections


def _check_users_server(api_url: str) -> None:
    import httpx
    from prefect import get_client

    advice = f"start it, or unset PREFECT_API_URL ({api_url}) to let dataworth start its own"
    _wait(api_url, _ANSWER_SECONDS, advice)
    try:
        with get_client(sync_client=True) as client:
            client.read_flows(limit=1)
    except (httpx.HTTPError, RuntimeError) as error:
        cause = str(error).partition("\n")[0]
        if isinstance(error, httpx.HTTPStatusError):
            cause = f"{error.response.status_code} {error.response.reason_phrase}"
        raise RunError(
            f"The Prefect API at {api_url} cannot be used ({cause}); check PREFECT_API_URL, "
            "and PREFECT_API_AUTH_STRING or PREFECT_API_KEY."
        ) from error


def _wait(api_url: str, seconds: float, advice: str) -> None:
    if problem := _api_problem(api_url, seconds):
        raise RunError(f"The Prefect API is unreachable ({problem}); {advice}.")


def _client_environment(address: str, home: Path) -> dict[str, str]:
    unproxied = os.environ.get("no_proxy") or os.environ.get("NO_PROXY")
    return {
        "PREFECT_API_URL": f"{address}/api",
        "PREFECT_API_AUTH_STRING": f"dataworth:{secrets.token_urlsafe(18)}",
        # This server has no TLS, and each task would spend 30 ms loading certificates for it.
        "PREFECT_API_TLS_INSECURE_SKIP_VERIFY": "true",
        "PREFECT_HOME": str(home),
        "no_proxy": f"{unproxied},{LOOPBACK}" if unproxied else LOOPBACK,
    }


def _server_environment(address: str, home: Path, lasting: bool) -> dict[str, str]:
    return {
        "PREFECT_SERVER_API_AUTH_STRING": os.environ["PREFECT_API_AUTH_STRING"],
        "PREFECT_SERVER_CORS_ALLOWED_ORIGINS": address,
        "PREFECT_SERVER_UI_API_URL": f"{address}/api",
        "PREFECT_SERVER_UI_ENABLED": str(lasting),
        "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
        # By default the UI is unpacked inside Prefect's own installation, which may be read-only.
        "PREFECT_SERVER_UI_STATIC_DIRECTORY": str(home / "ui"),
        # The UI offers only the kinds of block that are registered.
        "PREFECT_API_BLOCKS_REGISTER_ON_START": str(lasting),
        # Or a server that registers none would record that all are registered.
        "PREFECT_SERVER_MEMOIZE_BLOCK_AUTO_REGISTRATION": "false",
        # Recorded one at a time, task runs fall behind and are lost at exit.
        "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_BATCH_SIZE": "500",
        # Events are many times the size of the records made from them.
        "PREFECT_SERVER_SERVICES_EVENT_PERSISTER_ENABLED": str(lasting),
        "PREFECT_SERVER_SERVICES_TRIGGERS_ENABLED": str(lasting),
        "PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "WARNING",
    }
