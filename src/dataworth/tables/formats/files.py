"""Which files a path stands for: itself, a folder's tables, or what a pattern matches."""

import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from fnmatch import fnmatch
from itertools import takewhile
from pathlib import Path
from urllib.parse import unquote

from dataworth.base.errors import InputError
from dataworth.settings.data import DataSettings
from dataworth.tables.formats.grid import RawFile
from dataworth.tables.formats.image_folder import holds_images, read_image_folder
from dataworth.tables.formats.image_paths import find_images, path_cells
from dataworth.tables.formats.readers import file_stem, has_table_ending, read_file

# The pieces of one table, as Spark, Dask, Arrow and Hugging Face name them.
PART = re.compile(
    r"part[-.]([mr]-)?\d+([-.].*)?|\d+\.part|[0-9a-f]{32}-\d+\..*|.*-\d{5}-of-\d{5}\..*"
)
PARTITION = re.compile(r"([^=]+)=(.*)")
NOTES = re.compile(
    r"(?i)(licen[cs]e|copying|credits|attribution|citation|class(es|_?names)|labels).*\.txt"
)
NO_VALUE = "__HIVE_DEFAULT_PARTITION__"
WILDCARD = re.compile(r"[*?]|\[.+\]")


@dataclass(frozen=True)
class Source:
    path: Path
    table: str | None  # the table that it is, or is a part of; None if there is just one
    partitions: dict[str, str]  # the columns that its key=value folders give


def find_sources(path: Path | None) -> list[Source]:
    if path is None:
        return []
    if (path.exists() and not path.is_dir()) or is_image_folder(path):
        return [Source(path, None, {})]
    root = folder_of(path)
    entries = _entries(path) if path.exists() else _matches(path)
    files = list(_tables_among(entries, take_folders=not any(map(_is_table, entries))))
    if not files and not path.exists():
        raise InputError(f"No table matches {path}; correct the pattern.")
    places = [file.relative_to(root) for file in files]
    names = _table_names(places, root.resolve())
    return [
        Source(file, name, _partitions(place))
        for file, place, name in zip(files, places, names, strict=True)
    ]


def input_files(settings: DataSettings) -> list[Path]:
    """Every file that `load_dataset` reads."""
    paths = (settings.train, settings.valid, settings.test)
    return [file for path in paths for file in files_at(path, settings)]


def files_at(path: Path | None, settings: DataSettings) -> list[Path]:
    """The tables that a path stands for, and the images that they name."""
    tables = [source.path for source in find_sources(path) if not source.path.is_dir()]
    return [*tables, *dict.fromkeys(file for _, file in named_images(path, settings))]


def named_images(path: Path | None, settings: DataSettings) -> Iterator[tuple[str, Path]]:
    """Each cell of an embedded column that names an image, with its file."""
    # The rows may be candidates, which need no target.
    by_input = settings.model_copy(update={"target": next(iter(settings.embed), None)})
    for source in find_sources(path) if settings.embed else ():
        try:
            file = read_source(source, settings, by_input)
        except InputError:
            continue  # It may be half written. If it stays so, reading the rows will say why.
        cells = [cell for column in settings.embed for cell in path_cells(file, column)]
        found = find_images(cells, source.path, data_folder(path or source.path), settings)
        yield from ((c, one) for c, one in zip(cells, found, strict=True) if isinstance(one, Path))


def read_source(source: Source, settings: DataSettings, of_files: DataSettings) -> RawFile:
    """A file is read by the settings `of_files`. A folder of images needs the run's own."""
    if source.path.is_dir():
        return read_image_folder(source.path, settings)
    return replace(read_file(source.path, of_files, source.partitions), table=source.table)


def is_image_folder(path: Path) -> bool:
    """It holds images, and no table apart from notes such as LICENSE.txt."""
    if not path.is_dir():
        return False
    tables = _tables_among(_entries(path), take_folders=True)
    return all(NOTES.fullmatch(table.name) for table in tables) and holds_images(path)


def data_folder(path: Path) -> Path:
    """The folder that a file is in, or that a folder or a pattern stands for."""
    return path.parent if path.is_file() else folder_of(path)


def other_entries(path: Path | None, sources: list[Source]) -> list[Path]:
    """What a folder holds besides its tables, and the markers that Spark and Dask leave."""
    if path is None or not path.is_dir() or any(source.path == path for source in sources):
        return []
    read = {source.path.relative_to(path).parts[0] for source in sources}
    others = [entry for entry in _entries(path) if entry.name not in read]
    return [entry for entry in others if not entry.name.startswith("_") and not _is_part(entry)]


def is_pattern(path: Path) -> bool:
    return not path.exists() and WILDCARD.search(str(path)) is not None


def is_there(path: Path) -> bool:
    """Whether the path exists or, as a pattern, matches anything."""
    return bool(_matches(path)) if is_pattern(path) else path.exists()


def folder_of(path: Path) -> Path:
    """The part of a pattern before its first wildcard. Any other path is returned as it is."""
    steps = [*reversed(path.parents), path]
    return list(takewhile(lambda step: not is_pattern(step), steps))[-1]


def reaches_into(path: Path, folder: Path) -> bool:
    """Whether files written to `folder` could be read as tables of `path`."""
    root = folder_of(path)
    if not folder.resolve().is_relative_to(root.resolve()):
        return False
    steps, pattern = (
        folder.resolve().relative_to(root.resolve()).parts,
        path.relative_to(root).parts,
    )
    if not pattern or "**" in pattern:
        return True
    return len(steps) < len(pattern) and all(map(fnmatch, steps, pattern))


def _matches(path: Path) -> list[Path]:
    if not is_pattern(path):
        raise InputError(f"{path} does not exist; give the path of a table or a folder of tables.")
    if any("**" in name and name != "**" for name in path.parts):
        raise InputError(f"In {path}, ** must stand alone; write it as in data/**/*.csv.")
    root = folder_of(path)
    pattern = path.relative_to(root)
    found = root.glob(str(pattern / "*" if pattern.name == "**" else pattern))
    return sorted(
        (match for match in found if _is_shown(match.relative_to(root))), key=_reading_order
    )


def _is_shown(place: Path) -> bool:
    """Spark keeps unfinished work in _temporary."""
    return not _is_hidden(place) and not any(name[0] in "._" for name in place.parts[:-1])


def _entries(folder: Path) -> list[Path]:
    if (folder / "_delta_log").is_dir():
        raise InputError(
            f"{folder} is a Delta Lake table, which holds deleted rows too; export it as Parquet."
        )
    return sorted(
        (entry for entry in folder.iterdir() if not _is_hidden(entry)), key=_reading_order
    )


def _is_hidden(path: Path) -> bool:
    """Hidden files, and the lock files of open workbooks, are nobody's data."""
    return path.name.startswith((".", "~$"))


def _reading_order(path: Path) -> tuple[Path, int, str]:
    """By name, but part.2 before part.10."""
    return path.parent, len(path.name) * bool(PART.fullmatch(path.name)), path.name


def _tables_among(entries: list[Path], take_folders: bool) -> Iterator[Path]:
    """A subfolder beside tables may be an archive, so it is read only if named as a table is."""
    found: dict[Path, None] = {}  # ** matches a folder and its files
    for entry in entries:
        if _is_table(entry):
            found[entry] = None
        elif entry.is_dir() and not entry.name.startswith("_"):
            named = PARTITION.fullmatch(entry.name) or has_table_ending(entry)
            found |= dict.fromkeys(_parts_in(entry) if named or take_folders else [])
    return iter(found)


def _parts_in(folder: Path) -> Iterator[Path]:
    any_name = PARTITION.fullmatch(folder.name) or has_table_ending(folder)
    for entry in _entries(folder):
        if entry.is_dir() and PARTITION.fullmatch(entry.name):
            yield from _parts_in(entry)
        elif _is_table(entry) and (any_name or _is_part(entry)):
            yield entry


def _is_part(path: Path) -> bool:
    return PART.fullmatch(path.name) is not None


def _is_table(path: Path) -> bool:
    if path.is_dir() or file_stem(path).lower() == "readme":
        return False
    if _is_part(path):
        # Spark writes an empty file for an empty partition.
        plain = has_table_ending(path) or path.suffix in ("", ".part")
        return plain and path.stat().st_size > 0
    return has_table_ending(path)


def _partitions(place: Path) -> dict[str, str]:
    pairs = filter(None, map(PARTITION.fullmatch, place.parts[:-1]))
    return {unquote(pair[1]): "" if pair[2] == NO_VALUE else unquote(pair[2]) for pair in pairs}


def _table_of(place: Path) -> Path:
    """The file itself, or the folder of which it is a part."""
    folder = Path(*takewhile(lambda name: not PARTITION.fullmatch(name), place.parts[:-1]))
    return (
        folder if folder != place.parent or _is_part(place) or has_table_ending(folder) else place
    )


def _table_names(places: list[Path], root: Path) -> list[str | None]:
    """Without the ending or the folders, except where two tables would then share a name."""
    tables = list(map(_table_of, places))
    distinct = set(tables)
    if distinct == {Path()} or root.suffix == ".parquet":
        return [None] * len(places)
    stems = {
        table: file_stem(table) if has_table_ending(table) else table.name for table in distinct
    }
    uses = Counter(stems.values())
    return [(stems[t] if uses[stems[t]] == 1 else t.as_posix()) or root.name for t in tables]
