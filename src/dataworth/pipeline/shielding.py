"""Tells the DVC project around an output folder, if there is one, which files in it are ours."""

from pathlib import Path

from dataworth.base import published
from dataworth.base.errors import InputError
from dataworth.base.files import read_record
from dataworth.base.logs import logger
from dataworth.pipeline.disclosure import WITHOUT_CELLS
from dataworth.pipeline.outputs import make_private, own_files
from dataworth.pipeline.table import STAGES
from dataworth.services.dvc_folders import hide_all_but, keep_spares
from dataworth.services.dvc_project import run_outputs
from dataworth.settings.operations import OWN_FOLDER

# DVC is shown these even before a run writes them. Otherwise a checkout of this version would
# leave a later run's files in place, such as its review.
_MAY_BE_WRITTEN = (
    published.RUN,
    published.CHANGES,
    published.HISTORY,
    *(f"plots/history_{name}.png" for name in ("amount", "rows", "suspect_share", "value")),
    "plots/providers.png",
    *(f"{published.DATASET}/{name}.parquet" for name in ("delivered", "review", "unlabelled")),
    "ledger",
    f"statements/{'0' * 32}.csv",
    f"statements/{'0' * 32}.html",
    *WITHOUT_CELLS,
    *(name for one in STAGES for name in (*one.outputs, *one.sometimes) if Path(name).suffix),
)


def shield_users_files(out: Path) -> None:
    """Hide the user's files in `out` from DVC, and keep a spare link to each."""
    out = out.resolve()
    # Until DVC has recorded a version, it must see the user's files to refuse to delete them.
    project = next((folder for folder in out.parents if (folder / "dvc.lock").is_file()), None)
    if project is None or not (project / ".dvc").is_dir():
        return
    folders, own = _tracked_folders(project, out), own_files(out)
    if not folders or not own:
        return
    ours = {out / name for name in (*own, *_MAY_BE_WRITTEN)}
    terms = (read_record(out / published.RUN) or {}).get("settings", {}).get("payout", {})
    if (ledger := project / (terms.get("ledger") or out / "ledger")).is_relative_to(out):
        ours.add(ledger)
    if hide_all_but(project, folders, ours):
        logger.info("Listed the outputs in %s; commit it with dvc.lock.", project / ".dvcignore")
    present = (path for folder in folders for path in folder.rglob("*") if path.is_file())
    theirs = [path for path in present if path not in ours and out / OWN_FOLDER not in path.parents]
    make_private(project / OWN_FOLDER)
    keep_spares(project, theirs, project / OWN_FOLDER / "spare")


def _tracked_folders(project: Path, out: Path) -> list[Path]:
    """`out`, or the folders in it, that DVC tracks whole."""
    try:
        tracked = [path.resolve() for path in run_outputs(project)]
    except InputError:
        return []  # DVC cannot read such a project either.
    return [one for one in tracked if one.is_relative_to(out) and (one.is_dir() or not one.suffix)]
