"""One run's outputs as that run wrote them, each read at most once."""

import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from dataworth.base import published
from dataworth.base.files import read_record
from dataworth.pipeline.outputs import has_hashes
from dataworth.tables.table import Dataset, read_dataset


class LostOutput(Exception):
    """An output was edited or deleted, and the store has no copy. The argument is its path."""


@dataclass(frozen=True, eq=False)
class RunFiles:
    """The run in `folder`. An output that was edited or deleted is read from its stage in `store`.

    A JSON file that the run did not write is empty, and such a table is None.
    """

    folder: Path
    store: Path | None = None

    @cached_property
    def record(self) -> dict[str, Any]:
        return read_record(self.folder / published.RUN) or {}

    @cached_property
    def dataset(self) -> Dataset:
        return read_dataset(self._required(published.DATASET))

    @cached_property
    def values(self) -> pd.DataFrame:
        return pd.read_parquet(self._required(published.VALUES))

    @cached_property
    def providers(self) -> pd.DataFrame:
        return pd.read_parquet(self._required(published.PROVIDERS)).set_index("provider")

    @cached_property
    def suspects(self) -> pd.DataFrame | None:
        path = self.find(published.SUSPECTS)
        return None if path is None else pd.read_parquet(path)

    @cached_property
    def metrics(self) -> dict[str, Any]:
        return self._json(published.METRICS)

    @cached_property
    def payout(self) -> dict[str, Any]:
        return self._json(published.PAYOUT)

    @cached_property
    def audit(self) -> dict[str, Any]:
        return self._json(published.AUDIT)

    def find(self, name: str) -> Path | None:
        """Where a file or a folder still is as it was written. None if the run wrote none."""
        if "files" not in self.record:
            # It is still being put together, so nobody has touched it.
            return path if (path := self.folder / name).exists() else None
        hashes = self.record["files"]
        written = {file: hashes[file] for file in hashes if file.partition("/")[0] == name}
        if not written:
            return None
        for folder in (self.folder, *(self.store.glob("stages/*") if self.store else ())):
            if has_hashes(folder, written):
                return folder / name
        raise LostOutput(self.folder / name)

    def _required(self, name: str) -> Path:
        if (path := self.find(name)) is None:
            raise LostOutput(self.folder / name)
        return path

    def _json(self, name: str) -> dict[str, Any]:
        return json.loads(path.read_bytes()) if (path := self.find(name)) else {}
