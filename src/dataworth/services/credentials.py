"""The addresses of a project's sources, which may hold secrets, and so stay out of git and logs."""

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, quote, unquote, urlsplit

from dataworth.base.errors import InputError
from dataworth.services.dvc_project import call

CONNECTION = "dataworth"
_LOCAL_CONFIG = ".dvc/config.local"
_STAND_IN = "https://kept-in-config-local.invalid"
_OWN_REMOTES = re.compile(rf"""^\['remote "{CONNECTION}-\w+"'\]\n +url = {_STAND_IN}\n""", re.M)
_SECRET_NAME = re.compile("secret|token|password|passphrase|key|connection_string", re.IGNORECASE)
_SHORTEST_SECRET = 4


def is_web_address(text: str) -> bool:
    return text.lower().startswith(("http://", "https://"))


def remote_url(table: str) -> str:
    """How committed files name a web address. Any part of one can be a token, its path too."""
    return f"remote://{CONNECTION}-{table}"


def checked_database_url(url: str) -> str:
    """As SQLAlchemy wants it, and good from any folder. No error quotes it."""
    from sqlalchemy import make_url
    from sqlalchemy.exc import ArgumentError

    try:
        parsed = make_url(re.sub("^postgres:", "postgresql:", url.strip()))
    except (ArgumentError, ValueError):
        parsed = None
    # The rest of such a password would be taken for the host, and looked up.
    if parsed is None or (parsed.password and "@" in f"{parsed.host}{parsed.database}"):
        raise InputError(
            "The database's URL cannot be read; write it as postgresql://USER:PASSWORD@HOST/NAME, "
            "with %40 for an @ in the password."
        )
    if parsed.get_backend_name() == "sqlite" and parsed.database:
        if not Path(parsed.database).is_file():
            raise InputError(f"There is no file {parsed.database}; correct --database.")
        parsed = parsed.set(database=str(Path(parsed.database).resolve()))
    return parsed.render_as_string(hide_password=False)


def keep_addresses(project: Path, database: str | None, web: Mapping[str, str]) -> None:
    """Store them in DVC's local settings, which only their owner can read. `web` is by table."""
    from dvc.config import Config

    if not database and not web:
        return
    if not call(project, "git", "check-ignore", _LOCAL_CONFIG, check=False):
        raise InputError(
            f"Git does not ignore {project / _LOCAL_CONFIG}, where credentials go; add "
            f"/config.local to .dvc/.gitignore, and `git rm --cached {_LOCAL_CONFIG}` if need be."
        )
    (project / _LOCAL_CONFIG).touch(0o600)
    (project / _LOCAL_CONFIG).chmod(0o600)
    config = Config(str(project / ".dvc"))
    with config.edit("local") as local:
        if database:
            local["db"][CONNECTION] = {"url": database}
        for table, address in web.items():
            # DVC adds a slash to a remote's URL. After a #, it is not sent.
            local["remote"][f"{CONNECTION}-{table}"] = {"url": f"{address.partition('#')[0]}#"}
    if web:
        # In a clone, DVC refuses every command if a .dvc file names an unknown remote.
        with config.edit("repo") as shared:
            shared["remote"] |= {f"{CONNECTION}-{table}": {"url": _STAND_IN} for table in web}


def lacks_address(config: Mapping[str, Any], origin: str) -> bool:
    """Whether this is one of our remotes, in a clone that has not been given its address."""
    remote = config["remote"].get(origin.removeprefix("remote://"), {"url": _STAND_IN})
    return origin.startswith(remote_url("")) and remote["url"] == _STAND_IN


def without_own_remotes(config_text: str) -> str:
    return _OWN_REMOTES.sub("", config_text)


def without_secrets(text: str, config: Mapping[str, Any]) -> str:
    """A library's message, without any URL or any secret of DVC's settings or the environment."""
    text = re.sub(r'\w[\w+]*://[^\s"]+', "(address)", text)
    sections = (os.environ, *config["db"].values(), *config["remote"].values())
    secrets = {
        spelling for one in sections for secret in _secrets(one) for spelling in _spellings(secret)
    }
    for secret in sorted(secrets, key=len, reverse=True):
        # A short one would be given away by the words that it is cut out of.
        edge = "" if len(secret) >= _SHORTEST_SECRET else r"\b"
        text = re.sub(edge + re.escape(secret) + edge, "(secret)", text)
    return text


def _secrets(settings: Mapping[str, Any]) -> Iterator[str]:
    url = str(settings.get("url", ""))
    pairs = [*settings.items(), *parse_qsl(url.partition("?")[2].partition("#")[0])]
    yield from (str(value) for name, value in pairs if _SECRET_NAME.search(name) and value)
    yield from re.findall(r"://[^:/]*:(.+)@", url)
    if is_web_address(url):
        yield from filter(None, (urlsplit(url).query, urlsplit(url).path.strip("/")))


def _spellings(secret: str) -> set[str]:
    return {secret, unquote(secret), quote(secret, safe="")}
