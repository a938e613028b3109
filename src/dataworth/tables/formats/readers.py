"""Which reader each file needs."""

import zlib
from dataclasses import replace
from pathlib import Path

import pyarrow as pa
from python_calamine import CalamineError

from dataworth.base.errors import InputError
from dataworth.base.names import find_column, match_column, name_key
from dataworth.settings.data import DataSettings
from dataworth.tables.formats.arff import read_arff
from dataworth.tables.formats.delimited import read_delimited
from dataworth.tables.formats.grid import RawFile
from dataworth.tables.formats.json_records import read_json
from dataworth.tables.formats.parquet import read_feather, read_parquet
from dataworth.tables.formats.workbook import read_workbook

READERS = {
    **dict.fromkeys([".csv", ".tsv", ".tab", ".psv", ".txt", ".data", ".dat"], read_delimited),
    **dict.fromkeys([".parquet", ".pq"], read_parquet),
    **dict.fromkeys([".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"], read_workbook),
    **dict.fromkeys([".jsonl", ".ndjson", ".json"], read_json),
    ".feather": read_feather,
    ".arff": read_arff,
}
NOT_READ = {
    **dict.fromkeys([".rds", ".rda", ".rdata"], "R's own format"),
    **dict.fromkeys([".pkl", ".pickle"], "a pickle"),
    **dict.fromkeys([".zip", ".bz2", ".xz", ".zst"], "an archive"),
}


def has_table_ending(path: Path) -> bool:
    return _suffix(path) in READERS


def file_stem(path: Path) -> str:
    return _unzipped(path).stem


def read_file(
    path: Path, settings: DataSettings, partitions: dict[str, str] | None = None
) -> RawFile:
    """`partitions` are further columns, each with one value, that the file's folders give."""
    if kind := NOT_READ.get(_suffix(path)):
        raise InputError(f"{path} is {kind}, which is not read; give the table as CSV or Parquet.")
    try:
        raw = READERS.get(_suffix(path), _read_unnamed)(path, settings)
    except (OSError, EOFError, UnicodeError, zlib.error, pa.ArrowException, CalamineError) as error:
        cause = " ".join(str(error).split()).rstrip(".")
        raise InputError(
            f"{path} cannot be read ({cause}); check that it is whole and is what its name says."
        ) from None
    given = {
        name: pa.repeat(pa.scalar(value, pa.large_string()), len(raw))
        for name, value in (partitions or {}).items()
        if match_column(name, raw.columns) is None
    }
    raw = replace(raw, columns=raw.columns | given)
    if settings.target:
        _check_target(raw, settings.target)
    return raw


def _read_unnamed(path: Path, settings: DataSettings) -> RawFile:
    """Dask ends its parts with .part, whether they hold CSV or JSON."""
    with path.open("rb") as stream:
        is_json = stream.read(3).startswith((b'{"', b'[{"'))
    return (read_json if is_json else read_delimited)(path, settings)


def _check_target(raw: RawFile, target: str) -> None:
    fields = [name for name in raw.columns if name_key(name).startswith(name_key(target) + ".")]
    if len(fields) > 1 and match_column(target, raw.columns) is None:
        raise InputError(
            f"{target!r} in {raw.path} holds several labels a row, and a model is valued for one; "
            f"make one of them the target, such as {fields[0]!r}, and exclude the others."
        )
    if (name := find_column(target, raw.columns, str(raw.path))) in raw.unusable:
        raise InputError(
            f"The target {name!r} in {raw.path} is of type {raw.unusable[name]}; "
            "give one class or number a row."
        )


def _unzipped(path: Path) -> Path:
    return path.with_suffix("") if path.suffix.lower() == ".gz" else path


def _suffix(path: Path) -> str:
    return _unzipped(path).suffix.lower()
