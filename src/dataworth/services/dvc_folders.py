"""Keeps the user's files in a tracked output folder out of DVC's hands.

DVC takes a folder that it tracks for its own: it would version and push whatever is in it, and
`dvc checkout` and `dvc exp run` would delete whatever the version lacks.
"""

import os
import re
import time
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path, PurePosixPath

from dataworth.base.files import write_atomically
from dataworth.services.dvc_project import read_text

_START = "# dataworth: DVC sees only our own files in the output folder. These lines are rewritten."
_END = "# dataworth: end"
_BLOCK = re.compile(rf"^{re.escape(_START)}\r?$.*?^{_END}\r?\n?", re.DOTALL | re.MULTILINE)
_SPARE_DAYS = 30


def split_block(text: str) -> tuple[str, str]:
    """The text of a .dvcignore without our lines, and our lines."""
    return _BLOCK.sub("", text), "".join(_BLOCK.findall(text))


def hide_all_but(project: Path, folders: Iterable[Path], files: Iterable[Path]) -> bool:
    """In the folders, show DVC only these files and those shown before. True if that changed."""
    path = project / ".dvcignore"
    theirs, block = split_block(read_text(path))
    shown = {_pattern(file.relative_to(project)) for file in files}
    shown |= {PurePosixPath(line[1:]) for line in block.splitlines() if line.startswith("!")}
    rules = [rule for one in folders for rule in _rules(_pattern(one.relative_to(project)), shown)]
    new_block = "\n".join([_START, *rules, _END, ""])
    if new_block.splitlines() == block.splitlines():
        return False
    gap = "\n" if theirs and not theirs.endswith("\n") else ""
    write_atomically(path, (theirs + gap + new_block).encode(errors="surrogateescape"))
    return True


def _pattern(path: Path) -> PurePosixPath:
    escaped = re.sub(r"([\\*?\[\]])", r"\\\1", path.as_posix())
    # A statement is named by a hash, and there may be thousands.
    return PurePosixPath("/", re.sub(r"[0-9a-f]{32}(?=\.(html|csv)$)", "?" * 32, escaped))


def _rules(folder: PurePosixPath, shown: set[PurePosixPath]) -> list[str]:
    below = {path.relative_to(folder).parts for path in shown if folder in path.parents}
    # With a bare star, DVC would ignore the folder itself.
    rules = [f"{folder}/?*", *(f"!{folder / name}" for name in sorted({one[0] for one in below}))]
    for name in sorted({one[0] for one in below if len(one) > 1}):
        rules += _rules(folder / name, shown)
    return rules


def keep_spares(project: Path, files: Iterable[Path], spares: Path) -> None:
    """DVC removes a whole folder, hidden files and all, when its cache lacks the version asked for.

    A hard link to each file outlives that, and takes no space while the file is there.
    """
    for file in files:
        spare = spares / file.relative_to(project)
        with suppress(OSError):
            if not (spare.exists() and spare.samefile(file)):
                spare.parent.mkdir(parents=True, exist_ok=True)
                spare.unlink(missing_ok=True)
                os.link(file, spare)
    for spare in filter(Path.is_file, list(spares.rglob("*"))):
        # The time of the last change to the file's links: when the original went.
        status = spare.stat()
        if status.st_nlink == 1 and status.st_ctime < time.time() - _SPARE_DAYS * 86_400:
            spare.unlink()
