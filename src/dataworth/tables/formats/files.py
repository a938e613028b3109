"""Which files hold the rows, and which reader each needs."""

import zlib
from pathlib import Path

from pyarrow import ArrowException
from python_calamine import CalamineError

from dataworth.base.errors import InputError
from dataworth.settings.data import DataSettings
from dataworth.tables.formats.delimited import read_delimited
from dataworth.tables.formats.grid import RawFile
from dataworth.tables.formats.json_lines import read_json_lines
from dataworth.tables.formats.parquet import read_parquet
from dataworth.tables.formats.workbook import read_workbook

READERS = {
    **dict.fromkeys([".csv", ".tsv", ".tab", ".psv", ".txt", ".data", ".dat"], read_delimited),
    **dict.fromkeys([".parquet", ".pq"], read_parquet),
    **dict.fromkeys([".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"], read_workbook),
    **dict.fromkeys([".jsonl", ".ndjson", ".json"], read_json_lines),
}


def table_files(path: Path | None) -> list[Path]:
    """The file itself, or the tables directly inside a folder."""
    if path is None:
        return []
    if not path.exists():
        raise InputError(f"{path} does not exist; give the path of a table or a folder of tables.")
    if not path.is_dir():
        return [path]
    return [
        file
        for file in _entries(path)
        if not file.is_dir() and _suffix(file) in READERS and file_stem(file).lower() != "readme"
    ]


def other_entries(path: Path | None) -> list[Path]:
    """What a folder holds besides tables."""
    if path is None or not path.is_dir():
        return []
    return sorted(set(_entries(path)) - set(table_files(path)))


def input_files(settings: DataSettings) -> list[Path]:
    """Every file that `load_dataset` reads."""
    paths = (settings.train, settings.valid, settings.test)
    return [file for path in paths for file in table_files(path)]


def file_stem(path: Path) -> str:
    return _unzipped(path).stem


def read_file(path: Path, settings: DataSettings) -> RawFile:
    try:
        return READERS.get(_suffix(path), read_delimited)(path, settings)
    except (OSError, EOFError, UnicodeError, zlib.error, ArrowException, CalamineError) as error:
        cause = " ".join(str(error).split()).rstrip(".")
        raise InputError(
            f"{path} cannot be read ({cause}); check that it is whole and is what its name says."
        ) from None


def _entries(folder: Path) -> list[Path]:
    # Hidden files, and the lock files of open workbooks, are nobody's data.
    return sorted(entry for entry in folder.iterdir() if not entry.name.startswith((".", "~$")))


def _unzipped(path: Path) -> Path:
    return path.with_suffix("") if path.suffix.lower() == ".gz" else path


def _suffix(path: Path) -> str:
    return _unzipped(path).suffix.lower()
