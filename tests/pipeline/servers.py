"""A PostgreSQL server and a web server, on loopback."""

import json
import os
import shutil
import signal
import socket
import subprocess
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import quote

import pytest
from sqlalchemy import NullPool, create_engine
from sqlalchemy.exc import OperationalError

# Every secret of these tests has this in it.
SECRET = "zq7hunter"
PASSWORD = f"{SECRET}@%/,#'"


def postgres_programs():
    """Debian keeps them off the path."""
    found = [*Path("/usr/lib/postgresql").glob("*/bin/initdb"), shutil.which("initdb")]
    assert found[0], "PostgreSQL is not installed; run `make postgres`."
    return Path(found[0]).parent


@pytest.fixture(scope="session")
def postgres():
    """An engine, whose URL has a password."""
    programs = postgres_programs()
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    # It refuses to run as root, and another user cannot enter pytest's folders.
    user = "nobody" if os.geteuid() == 0 else None
    with TemporaryDirectory() as home:
        Path(home, "password").write_text(PASSWORD)
        for path in (home, f"{home}/password") if user else ():
            shutil.chown(path, user)
        quietly = {"user": user, "cwd": home, "stdout": subprocess.DEVNULL}
        options = "-D data -U reader --pwfile password -A scram-sha-256 -E UTF8 --no-locale -N"
        subprocess.run([programs / "initdb", *options.split()], check=True, **quietly)
        options = f"-D data -h 127.0.0.1 -p {port} -F -c unix_socket_directories="
        with subprocess.Popen([programs / "postgres", *options.split()], **quietly) as server:
            url = f"postgresql://reader:{quote(PASSWORD, safe='')}@127.0.0.1:{port}/postgres"
            engine = create_engine(url, poolclass=NullPool, isolation_level="AUTOCOMMIT")
            try:
                while not _answers(engine):
                    assert server.poll() is None
                    time.sleep(0.1)
                engine.address = url
                yield engine
            finally:
                server.send_signal(signal.SIGINT)


def _answers(engine):
    try:
        engine.connect().close()
    except OperationalError:
        return False
    return True


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        content = self.server.pages.get(self.path)
        self.send_response(200 if content else 403)
        self.send_header("Content-Length", len(content or b""))
        self.end_headers()
        if content and self.command == "GET":
            self.wfile.write(content)

    do_HEAD = do_GET

    def do_POST(self):
        message = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.server.status == 200:
            self.server.messages.append(message)
        self.send_response(self.server.status)
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def web():
    """It serves `pages` by their path and query, and keeps the `messages` posted to it."""
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.pages, server.messages, server.status = {}, [], 200
        server.address = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        yield server
        server.shutdown()


def files_with_the_secret(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {path.name for path in files if SECRET.encode() in path.read_bytes()}


def every_page(read, **filters):
    """Prefect answers with 200 records at a time, and its server holds other tests' too."""
    records = []
    while page := read(offset=len(records), **filters):
        records += page
    return records
