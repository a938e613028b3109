"""A file's bytes, plain or gzipped, as text."""

import gzip
from pathlib import Path

import charset_normalizer

from dataworth.base.errors import InputError
from dataworth.settings.data import DataSettings
from dataworth.tables.limits import MAX_TEXT_BYTES

ENCODINGS = ["utf_8", "utf_16", "utf_32", "cp1252"]


def read_text(path: Path, settings: DataSettings) -> tuple[str, list[str]]:
    """The file's text, and a note if its encoding was not certain."""
    decoded = charset_normalizer.from_bytes(
        _unpacked(path),
        cp_isolation=[settings.encoding] if settings.encoding else ENCODINGS,
        # Sample nothing: a table is no prose, and judged as prose, UTF-8 may lose to Windows-1252.
        steps=1,
        chunk_size=0,
        preemptive_behaviour=False,
    ).best()
    if decoded is None or "\0" in str(decoded)[:2]:
        raise InputError(
            f"{path} is not text in {settings.encoding or 'a known encoding'}; set data.encoding, "
            "or give the file the ending of its format."
        )
    notes = []
    if decoded.encoding == "cp1252" and not settings.encoding:
        notes.append(f"Read {path.name} as Windows-1252; set data.encoding if that is wrong.")
    return str(decoded).removeprefix("\ufeff").removesuffix("\x1a"), notes


def _unpacked(path: Path) -> bytes:
    if path.stat().st_size < MAX_TEXT_BYTES:
        with (gzip.open if path.suffix.lower() == ".gz" else open)(path, "rb") as stream:
            if len(content := stream.read(MAX_TEXT_BYTES)) < MAX_TEXT_BYTES:
                return content
    raise InputError(f"{path} holds over 2 GB of text, the limit; use Parquet or fewer rows.")
