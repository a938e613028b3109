"""The vectors of one column's cells: from memory, from the cache, or from the workers."""

import hashlib
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

from dataworth.base.errors import InputError, RunError
from dataworth.base.logs import logger
from dataworth.base.words import counted, describe_duration
from dataworth.compute.engine import Arrays, Engine, local_engine
from dataworth.embedding.cache import VectorCache, vector_identity
from dataworth.embedding.model import EmbeddingModel

# About a second of a small network's work.
IMAGES_A_SHARD, TEXTS_A_SHARD, TEXT_BYTES_A_SHARD = 16, 200, 16_000
# A shard carries its content, since a worker may lack the files. This much is in memory at once.
BYTES_AT_ONCE, SHARDS_AT_ONCE = 256_000_000, 1024


@dataclass(frozen=True)
class EmbeddingShard:
    """`identity` keeps a result that was stored under other libraries from being reused."""

    contents: tuple[bytes, ...]
    identity: str

    def run(self, job: EmbeddingModel) -> Arrays:
        from dataworth.embedding.network import embed

        return {"vectors": embed(job, self.contents)}


Work = tuple[list[str], EmbeddingShard]  # cells, and the shard that embeds them


@dataclass(eq=False)
class Embedding:
    """A column that `data.embed` names. A cell is a text, or the SHA-256 of an image file.

    `files` has a path for each image, and `known` the vectors found so far; both by cell.
    `store` is the folder of the cache.
    """

    model: EmbeddingModel
    files: dict[str, Path] = field(default_factory=dict)
    known: dict[str, np.ndarray] = field(default_factory=dict)
    store: Path | None = None

    @property
    def of_images(self) -> bool:
        return self.model.of_images

    @property
    def noun(self) -> str:
        return "image" if self.of_images else "text"

    def key(self, cell: str) -> str:
        return cell if self.of_images else hashlib.sha256(cell.encode()).hexdigest()

    def content(self, cell: str) -> bytes:
        if not self.of_images:
            return cell.encode()
        if cell not in self.files:
            raise InputError(
                f"An image that was delivered earlier (SHA-256 {cell[:12]}) is needed again, and "
                "is neither in the data nor in the cache; put it back among the training rows."
            )
        content = self.files[cell].read_bytes()
        if hashlib.sha256(content).hexdigest() != cell:
            raise RunError(f"{self.files[cell]} changed during the run; run again.")
        return content

    def vectors(self, cells: Iterable[str]) -> np.ndarray:
        """A row a cell. Any that are not known yet are computed in this process."""
        self.fill(cells := list(cells), local_engine(), keep=False)
        return np.array([self.known[cell] for cell in cells], dtype=np.float64)

    def fill(self, cells: Iterable[str], engine: Engine, keep: bool = True) -> None:
        """Make these cells known. With `keep`, those that had to be computed go into the cache."""
        keys = {cell: self.key(cell) for cell in cells if cell not in self.known}
        cache = VectorCache(self.store, self.model) if self.store and keys else None
        cached = cache.read(keys.values()) if cache else {}
        self.known.update({cell: cached[key] for cell, key in keys.items() if key in cached})
        new = [cell for cell in keys if cell not in self.known]
        progress = _Progress(self.noun, len(new))
        for wave in _waves(self._work(new)):
            results = engine.run_shards(self.model.from_anywhere(), [shard for _, shard in wave])
            for (done, _), result in zip(wave, results, strict=True):
                self.known.update(zip(done, result["vectors"], strict=True))
                if cache and keep:
                    cache.write([keys[cell] for cell in done], result["vectors"])
            progress.advance(sum(len(done) for done, _ in wave))

    def _work(self, cells: list[str]) -> Iterator[Work]:
        most = IMAGES_A_SHARD if self.of_images else TEXTS_A_SHARD
        room = BYTES_AT_ONCE // 16 if self.of_images else TEXT_BYTES_A_SHARD
        part: dict[str, bytes] = {}
        identity = vector_identity(self.model) if cells else ""
        for cell in cells:
            part[cell] = self.content(cell)
            if len(part) == most or sum(map(len, part.values())) >= room or cell == cells[-1]:
                yield list(part), EmbeddingShard(tuple(part.values()), identity)
                part = {}


def _waves(work: Iterator[Work]) -> Iterator[list[Work]]:
    wave, size = [], 0
    for cells, shard in work:
        wave.append((cells, shard))
        size += sum(map(len, shard.contents))
        if size >= BYTES_AT_ONCE or len(wave) == SHARDS_AT_ONCE:
            yield wave
            wave, size = [], 0
    if wave:
        yield wave


class _Progress:
    """Of the whole, after each wave. Within one, the flow's engine counts the shards."""

    def __init__(self, noun: str, total: int) -> None:
        self.whole, self.total, self.done = counted(total, f"new {noun}"), total, 0
        self.started = time.monotonic()
        if total:
            logger.info("embed: starting on %s.", self.whole)

    def advance(self, count: int) -> None:
        self.done += count
        if self.done < self.total:
            spent = time.monotonic() - self.started
            left = describe_duration(spent * (self.total / self.done - 1))
            logger.info("embed: %s of %s; about %s left.", f"{self.done:,}", self.whole, left)
