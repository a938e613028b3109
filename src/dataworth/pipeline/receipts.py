"""What a DVC project knows of its ledgers apart from the ledgers themselves.

DVC takes a ledger back with any checkout, and a clone has none before `dvc pull`. A run would then
pay a period again. So each entry also gets a line in a file under git, whose every commit is read,
and a spare copy where no checkout reaches.
"""

import os
import re
import shutil
from pathlib import Path

from dataworth.base.errors import InputError
from dataworth.base.files import remove, write_atomically
from dataworth.market.ledger import Page, read_ledger
from dataworth.pipeline.outputs import make_private
from dataworth.services.dvc_project import RECEIPTS, call, outside_experiment, read_text
from dataworth.settings.operations import OWN_FOLDER

# An entry's hash, its folder in the project, and its title. In git's patches a plus comes first.
_LINE = re.compile(r"^\+?([0-9a-f]{64})\t(.+)/\d+\t(.+?)\r?$", re.MULTILINE)


def check_is_latest(ledger: Path, pages: list[Page]) -> None:
    """Refuse to add to a ledger that lacks an entry, or that is about to be deleted."""
    if outside_experiment(ledger) != ledger.resolve():
        raise InputError(
            "DVC deletes this experiment's copy of the ledger, so it cannot pay a period; add "
            "`-S payout.draft=true` to look without paying, or use `dvc repro`."
        )
    if (project := _project_of(ledger)) is None:
        return
    held, afresh = {page.sha256 for page in pages}, "To start a new ledger, set payout.ledger."
    for spare in read_ledger(_spares(project, ledger)):
        if spare.sha256 not in held:
            raise InputError(
                f"{ledger} lacks the {spare.title}, which was paid. Copy what it lacks back from "
                f"{spare.folder.parent}, and run again. {afresh}"
            )
    history = ("git", "log", "--branches", "--remotes", "--tags", "HEAD", "--full-history")
    patches = call(project, *history, "--patch", "--no-color", "--", RECEIPTS, check=False)
    for sha256, place, title in _LINE.findall(f"{read_text(project / RECEIPTS)}\n{patches}"):
        if place == _place(project, ledger) and sha256 not in held:
            raise InputError(
                f"{ledger} lacks the {title}, which was paid according to {RECEIPTS} in git. Go "
                f"to the latest commit, fetch the ledger with `dvc pull`, and run again. {afresh}"
            )


def write_receipts(ledger: Path) -> None:
    """For every entry that has none, so a retry makes up for a crash."""
    if (project := _project_of(ledger)) is None:
        return
    text, spares = read_text(project / RECEIPTS), _spares(project, ledger)
    make_private(project / OWN_FOLDER)
    for page in read_ledger(ledger):
        if not (spare := spares / page.folder.name).exists():
            remove(partial := spares / ".partial")
            shutil.copytree(page.folder, partial).rename(spare)
        if page.sha256 not in text:
            title = " ".join(page.title.split())
            text += f"{page.sha256}\t{_place(project, ledger)}/{page.folder.name}\t{title}\n"
    if text != read_text(project / RECEIPTS):
        write_atomically(project / RECEIPTS, text.encode(errors="surrogateescape"))
        # Or `git commit -a` would pass over a new file. The period is paid even if this fails.
        call(project, "git", "add", "--", RECEIPTS, check=False)


def _project_of(ledger: Path) -> Path | None:
    if outside_experiment(ledger) != ledger.resolve():
        return None
    return next((one for one in ledger.resolve().parents if (one / ".dvc").is_dir()), None)


def _place(project: Path, ledger: Path) -> str:
    return Path(os.path.relpath(ledger.resolve(), project)).as_posix()


def _spares(project: Path, ledger: Path) -> Path:
    return project / OWN_FOLDER / "ledgers" / _place(project, ledger)
