"""The output folder: one run at a time, and files that are all old or all new."""

import shutil
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from dataworth.base.errors import InputError, RunError
from dataworth.base.files import FORMAT, flush_to_disk, read_record, remove, swapping, write_json
from dataworth.base.hashing import file_hash, folder_hashes
from dataworth.settings.operations import OWN_FOLDER, OutputSettings

RECORD_FILE = "run.json"
_ALWAYS_WRITTEN = (
    RECORD_FILE,
    "dataset",
    "index.html",
    "metrics.json",
    "plots",
    "providers.csv",
    "values.csv",
    "values.parquet",
)


@contextmanager
def exclusive(output: OutputSettings) -> Iterator[None]:
    """Refuse a second run. The system frees the locks when a process dies."""
    with ExitStack() as locks:
        for folder in (output.folder / OWN_FOLDER, output.store_folder):
            make_private(folder)
            lock = FileLock(folder.resolve() / "lock", is_singleton=True, thread_local=False)
            try:
                locks.enter_context(lock.acquire(blocking=False))
            except Timeout:
                raise RunError(
                    f"Another run is using {output.folder}; wait for it, or choose another --out."
                ) from None
        yield


def make_private(folder: Path) -> None:
    """Make a working folder that git ignores, wherever it is."""
    is_ours = folder.name == OWN_FOLDER or not folder.exists()
    folder.mkdir(parents=True, exist_ok=True)
    if is_ours and not (folder / ".gitignore").exists():
        (folder / ".gitignore").write_text("*\n")


def failed_gates(out: Path) -> list[str]:
    record = read_record(out / RECORD_FILE)
    if record is None:
        raise InputError(f"{out} holds no finished run; name the output folder of `dataworth run`.")
    return [outcome["gate"] for outcome in record["stages"].values() if outcome["gate"]]


def read_published(out: Path) -> dict[str, Any] | None:
    """The record of the run whose outputs are in `out`, if they are all there and unedited."""
    record = read_record(out / RECORD_FILE)
    intact = record is not None and all(
        (out / name).is_file() and file_hash(out / name) == digest
        for name, digest in record["files"].items()
    )
    return record if intact else None


def check_destination(out: Path, inputs: Iterable[Path]) -> None:
    """Refuse a folder in which publishing would cost the user a file."""
    if blocking := next((path for path in (out, *out.parents) if path.is_file()), None):
        raise InputError(f"{blocking} is a file, so it cannot hold outputs; name a folder instead.")
    replaced = [out.resolve() / name for name in _own_names(out)]
    for path in inputs:
        if any(path.resolve().is_relative_to(entry) for entry in replaced):
            raise InputError(
                f"{path} is an output that this run would replace; copy it elsewhere first, "
                "or choose another --out."
            )
    _refuse_to_overwrite(out, _ALWAYS_WRITTEN)


def _own_names(out: Path) -> set[str]:
    # The second list covers a run that was killed while run.json was out of place.
    records = (read_record(out / RECORD_FILE), read_record(out / OWN_FOLDER / "published.json"))
    paths = [name for record in records if record for name in (RECORD_FILE, *record["files"])]
    return {name.split("/")[0] for name in paths} - {"", ".", ".."}


def _refuse_to_overwrite(out: Path, names: Iterable[str]) -> None:
    for name in sorted(set(names) - _own_names(out)):
        paths = (out / name, *(out / name).rglob("*"))
        if any(path.is_file() and path.stat().st_size for path in paths):
            raise InputError(
                f"{out / name} was not written by dataworth and would be overwritten; "
                "move it, or choose another --out."
            )


@contextmanager
def staging_folder(out: Path, stage_folders: Iterable[Path]) -> Iterator[Path]:
    """The stages' files together, on the same file system as `out` so that they can be renamed."""
    staging = out / OWN_FOLDER / "staging"
    remove(staging)
    try:
        for folder in stage_folders:
            shutil.copytree(
                folder, staging, ignore=shutil.ignore_patterns(".*"), dirs_exist_ok=True
            )
        yield staging
    finally:
        remove(staging)


def publish(staging: Path, out: Path, record: dict[str, Any]) -> None:
    """Replace the last run's outputs. All space is taken first; the rest is renaming."""
    (staging / RECORD_FILE).unlink(missing_ok=True)
    write_json(staging / RECORD_FILE, {**record, "files": folder_hashes(staging)})
    flush_to_disk(staging)
    new = {path.name for path in staging.iterdir()}
    _refuse_to_overwrite(out, new)
    old = {name for name in _own_names(out) | new if (out / name).exists()}
    claim = out / OWN_FOLDER / "published.json"
    write_json(claim, {"format": FORMAT, "files": sorted(old | new)})
    replaced = out / OWN_FOLDER / "replaced"
    remove(replaced)
    replaced.mkdir()
    # Every old file leaves before a new one comes, and run.json is there only when all are.
    leaving = sorted(old, key=lambda name: name != RECORD_FILE)
    coming = sorted(new, key=lambda name: name == RECORD_FILE)
    with swapping:
        _rename_all(
            [(out / name, replaced / name) for name in leaving]
            + [(staging / name, out / name) for name in coming]
        )
    remove(replaced)
    write_json(claim, {"format": FORMAT, "files": sorted(new)})


def _rename_all(moves: list[tuple[Path, Path]]) -> None:
    with ExitStack() as undo:
        for source, destination in moves:
            source.rename(destination)
            undo.callback(destination.rename, source)
        undo.pop_all()
