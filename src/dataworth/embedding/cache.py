"""Vectors that were computed before, by the hash of their content. One SQLite file a model."""

import sqlite3
import zlib
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from importlib.metadata import version
from pathlib import Path

import numpy as np

from dataworth.base.errors import RunError
from dataworth.base.hashing import json_hash
from dataworth.embedding.model import EmbeddingModel

# Raise it whenever a change in this package can change a vector.
RECIPE_VERSION = 1
_LIBRARIES = ("pillow", "tokenizers", "torch", "transformers")


def vector_identity(model: EmbeddingModel) -> str:
    """A hash of all that decides a vector, apart from the text or image."""
    releases = [version(name).partition("+")[0] for name in _LIBRARIES]
    return json_hash(RECIPE_VERSION, model.revision, releases)


class VectorCache:
    def __init__(self, store: Path, model: EmbeddingModel) -> None:
        self.path = (
            store / "vectors" / f"{json_hash(vector_identity(model), model.of_images)[:32]}.db"
        )

    def read(self, keys: Iterable[str]) -> dict[str, np.ndarray]:
        """Those that are there and whole."""
        found: dict[str, np.ndarray] = {}
        if not self.path.exists():
            return found
        with self._open() as database:
            for key in keys:
                row = database.execute("SELECT vector, seal FROM vectors WHERE key = ?", [key])
                vector, seal = row.fetchone() or (b"", None)
                if seal == _seal(key, vector):
                    found[key] = np.frombuffer(vector, "<f4")
        return found

    def write(self, keys: Iterable[str], vectors: np.ndarray) -> None:
        stored = zip(keys, map(np.ndarray.tobytes, vectors.astype("<f4")), strict=True)
        with self._open() as database:
            rows = [(key, vector, _seal(key, vector)) for key, vector in stored]
            database.executemany("INSERT OR REPLACE INTO vectors VALUES (?, ?, ?)", rows)

    @contextmanager
    def _open(self) -> Iterator[sqlite3.Connection]:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        try:
            with closing(sqlite3.connect(self.path, timeout=60)) as database, database:
                database.execute(
                    "CREATE TABLE IF NOT EXISTS vectors (key PRIMARY KEY, vector, seal)"
                )
                yield database
        except sqlite3.DatabaseError as error:
            raise RunError(
                f"The cache of vectors {self.path} cannot be used ({error}); delete it if it is "
                "damaged, and run again."
            ) from error


def _seal(key: str, vector: bytes) -> int:
    return zlib.crc32(key.encode() + vector)
