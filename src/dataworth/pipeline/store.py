"""Shards and finished stages, each kept under a hash of all that decides it."""

import hashlib
import io
import os
import zipfile
from pathlib import Path
from typing import TYPE_CHECKING, Any

from dataworth.base.files import FORMAT, read_record, remove, write_atomically, write_json
from dataworth.base.hashing import folder_hashes
from dataworth.base.logs import logger

if TYPE_CHECKING:
    from dataworth.compute.engine import Arrays

# Within a stage's folder, names that start with a dot are not published.
OUTCOME_FILE = ".outcome.json"
MODELS_FOLDER = ".models"


class ShardStore:
    """One .npz file a shard, with a checksum as the archive's comment."""

    def __init__(self, store: Path) -> None:
        self.folder = store / "shards"
        self.folder.mkdir(parents=True, exist_ok=True)

    def __contains__(self, key: str) -> bool:
        return self._path(key).exists()

    def write(self, key: str, arrays: "Arrays") -> None:
        import numpy as np

        buffer = io.BytesIO()
        np.savez(buffer, allow_pickle=False, **arrays)
        with zipfile.ZipFile(buffer, "a") as archive:
            archive.comment = bytes(len(_seal(key, b"")))
        body = buffer.getvalue()[: -len(archive.comment)]
        write_atomically(self._path(key), body + _seal(key, body))

    def read(self, key: str) -> "Arrays | None":
        import numpy as np

        if key not in self:
            return None
        content = self._path(key).read_bytes()
        if not content.endswith(_seal(key, content[: -len(_seal(key, b""))])):
            logger.warning("A stored shard is damaged, and will be computed again.")
            self._path(key).unlink()
            return None
        os.utime(self._path(key))
        with np.load(io.BytesIO(content), allow_pickle=False) as arrays:
            return dict(arrays)

    def _path(self, key: str) -> Path:
        return self.folder / f"{key}.npz"


def _seal(key: str, body: bytes) -> bytes:
    return f"dataworth {FORMAT} {hashlib.sha256(key.encode() + body).hexdigest()}".encode()


def seal_stage(folder: Path, outcome: dict[str, Any]) -> None:
    """Mark a stage as finished. A folder without this mark is never reused."""
    record = {"format": FORMAT, "outcome": outcome, "files": folder_hashes(folder)}
    write_json(folder / OUTCOME_FILE, record)


def stored_outcome(folder: Path) -> dict[str, Any] | None:
    """The outcome of a finished stage whose files are intact."""
    if (record := read_record(folder / OUTCOME_FILE)) is None:
        return None
    files = folder_hashes(folder)
    del files[OUTCOME_FILE]
    if record["files"] != files:
        return None
    os.utime(folder)
    return record["outcome"]


def prune(store: Path, megabytes: float, spare_since: float) -> None:
    """Delete what was unused for longest until the rest fits, sparing all used since a time."""
    # The store may be any folder of the user's, so only names that end in a hash are ours.
    hashed = "*" + "[0-9a-f]" * 32
    entries = [*store.glob(f"shards/{hashed}.*"), *store.glob(f"stages/{hashed}")]
    last_used = {entry: entry.stat().st_mtime for entry in entries}
    room = megabytes * 1e6
    for entry in sorted(entries, key=last_used.__getitem__, reverse=True):
        room -= sum(path.stat().st_size for path in (entry, *entry.rglob("*")))
        if entry.suffix == ".partial" or (room < 0 and last_used[entry] < spare_since):
            remove(entry)
