"""The output folder: one run at a time, and files that are all old or all new."""

import shutil
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from dataworth.base import published
from dataworth.base.errors import InputError, RunError
from dataworth.base.files import FORMAT, flush_to_disk, read_record, remove, swapping, write_json
from dataworth.base.hashing import file_hash, folder_hashes
from dataworth.base.logs import logger
from dataworth.settings.operations import OWN_FOLDER, OutputSettings

_CLAIM_FILE = f"{OWN_FOLDER}/published.json"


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
    record = read_record(out / published.RUN)
    if record is None:
        raise InputError(f"{out} holds no finished run; name the output folder of `dataworth run`.")
    return [outcome["gate"] for outcome in record["stages"].values() if outcome["gate"]]


def read_published(out: Path) -> dict[str, Any] | None:
    """The record of the run whose outputs are in `out`, if they are all there and unedited."""
    record = read_record(out / published.RUN)
    return record if record and has_hashes(out, record["files"]) else None


def has_hashes(folder: Path, hashes: dict[str, str]) -> bool:
    return all(
        (folder / name).is_file() and file_hash(folder / name) == digest
        for name, digest in hashes.items()
    )


def check_destination(out: Path, inputs: Iterable[Path], outputs: Iterable[str] = ()) -> None:
    """Refuse a folder in which publishing would cost the user a file.

    `outputs` are the stages' files and folders. What a folder will hold is checked at publishing.
    """
    if blocking := next((path for path in (out, *out.parents) if path.is_file()), None):
        raise InputError(f"{blocking} is a file, so it cannot hold outputs; name a folder instead.")
    replaced = {out.resolve() / name for name in own_files(out)}
    for path in inputs:
        if path.resolve() in replaced:
            raise InputError(
                f"{path} is an output that this run would replace; copy it elsewhere first, "
                "or choose another --out."
            )
    names = (published.RUN, published.REPORT, published.PLOTS, *outputs)
    _refuse_to_overwrite(out, [name for name in names if not (out / name).is_dir()])


def own_files(out: Path) -> set[str]:
    """The files in `out` that dataworth wrote. It owns no folder, and nothing else in one."""
    record = read_record(out / published.RUN)
    names = {*_claimed(out), *((published.RUN, *record["files"]) if record else ())}
    inside = (name for name in names if not {"", ".."} & set(name.split("/")))
    return {name for name in inside if (out / name).is_file()}


def _claimed(out: Path) -> list[str]:
    """Covers a run that was killed while run.json was out of place."""
    return (read_record(out / _CLAIM_FILE) or {}).get("files", [])


def _refuse_to_overwrite(out: Path, names: Iterable[str]) -> None:
    # Release 0.1.0 claimed folders, and only its run.json says what it wrote in them.
    own_folders = set() if (out / published.RUN).exists() else set(_claimed(out))
    for name in sorted(set(names) - own_files(out)):
        path, is_own = out / name, name.partition("/")[0] in own_folders
        has_content = path.is_file() and path.stat().st_size and not is_own
        if has_content or path.is_dir() or path.parent.is_file():
            raise InputError(
                f"{path if path.exists() else path.parent} was not written by dataworth and would "
                "be overwritten; move it, or choose another --out."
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


def publish(staging: Path, output: OutputSettings, record: dict[str, Any]) -> None:
    """Replace the last run's files, one by one. All space is taken first; the rest is renaming."""
    out = output.folder
    (staging / published.RUN).unlink(missing_ok=True)
    hashes = folder_hashes(staging)
    write_json(staging / published.RUN, {**record, "files": hashes})
    flush_to_disk(staging)
    new = {published.RUN, *hashes}
    _refuse_to_overwrite(out, new)
    old = own_files(out) | {name for name in new if (out / name).is_file()}
    _save_edited(out, output.store_folder)
    write_json(out / _CLAIM_FILE, {"format": FORMAT, "files": sorted(old | new)})
    replaced = out / OWN_FOLDER / "replaced"
    remove(replaced)
    # Every old file leaves before a new one comes, and run.json is there only when all are.
    leaving = sorted(old, key=lambda name: name != published.RUN)
    coming = sorted(new, key=lambda name: name == published.RUN)
    _rename_all(
        [(out / name, replaced / name) for name in leaving]
        + [(staging / name, out / name) for name in coming]
    )
    remove(replaced)
    for emptied in {(out / name).parent for name in old} - {out}:
        with suppress(OSError):
            emptied.rmdir()
    write_json(out / _CLAIM_FILE, {"format": FORMAT, "files": sorted(new)})


def _save_edited(out: Path, store: Path) -> None:
    """An output that was edited, such as a statement signed in place, holds the user's work.

    The copy goes to the store, which in a project is outside the folder that DVC may delete.
    """
    written = (read_record(out / published.RUN) or {}).get("files", {})
    for name in sorted(own_files(out) & written.keys()):
        if (digest := file_hash(out / name)) != written[name]:
            copy = store / "edited" / digest[:8] / name
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(out / name, copy)
            logger.warning("%s was edited, so a copy is kept at %s.", out / name, copy)


def _rename_all(moves: list[tuple[Path, Path]]) -> None:
    for folder in {destination.parent for _, destination in moves}:
        folder.mkdir(parents=True, exist_ok=True)
    with swapping, ExitStack() as undo:
        for source, destination in moves:
            source.rename(destination)
            undo.callback(destination.rename, source)
        undo.pop_all()
