"""Recomputes a published payout from its inputs, trusting no stored result."""

from contextlib import nullcontext, suppress
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from dataworth.base import published
from dataworth.base.errors import InputError
from dataworth.base.files import read_record
from dataworth.base.hashing import (
    code_version,
    describe_version,
    file_hash,
    folder_hashes,
    json_hash,
)
from dataworth.market.books import check_books, describe_books
from dataworth.market.comparing import compare_amounts
from dataworth.market.files import MANIFEST, PAYOUTS, SUMMARY
from dataworth.market.identity import SECTIONS, deciding_settings, payout_id
from dataworth.market.ledger import read_ledger, split_at
from dataworth.market.settlement import Payout
from dataworth.pipeline.context import Run, published_settings
from dataworth.pipeline.manifest import pay_for, processor, read_suspects, suspects_hash
from dataworth.pipeline.vectors import count_wrong_vectors, with_stored_vectors
from dataworth.settings.root import Settings
from dataworth.tables.dataset import dataset_digest, load_dataset
from dataworth.tables.formats.files import input_files, is_there
from dataworth.tables.table import SPLITS, Dataset, read_dataset

_MANIFEST_KEYS = {
    **dict.fromkeys(["payout_id", "data_sha256", "settings_sha256", "code_sha256"], str),
    **dict.fromkeys(["settings", "inputs", "outputs"], dict),
    "processor": str,
    "seed": int,
}


@dataclass
class Verification:
    """The payout is confirmed if there are no `differences`."""

    differences: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def verify_payout(out: Path, trust: bool = False) -> Verification:
    manifest, verdict = _read_manifest(out), Verification()
    settings, record = published_settings(out, trust), read_record(out / published.RUN) or {}
    same_code = manifest["code_sha256"] == code_version()
    dataset = _read_data(settings, manifest, out, verdict)
    _check_settings(settings, dataset, manifest, verdict)
    if dataset.embeddings and not verdict.differences:
        dataset = _with_checked_vectors(dataset, settings, verdict)
    if settings.payout.period is not None:
        _check_ledger(settings, manifest, verdict)
    same_inputs = not verdict.differences
    files = _check_files(out, manifest, verdict)
    if not same_inputs:
        return verdict

    maker = f"dataworth {record.get('version')} (code {manifest['code_sha256'][:12]})"
    if not same_code:
        verdict.notes.append(f"The payout was made by {maker}, and this is {describe_version()}.")
        settings = _without_later_settings(settings, record["settings"])
    intact = not verdict.differences
    exactly = same_code and manifest["processor"] == processor()
    _check_amounts(pay_for(Run(settings, dataset)), manifest, files, exactly, verdict)
    if intact and verdict.differences and not same_code:
        verdict.differences.append(
            f"Its files are as recorded, so a fault that was fixed after {maker} may have moved "
            "the amounts. Verify with that release to repeat them exactly."
        )
    return verdict


def _without_later_settings(settings: Settings, recorded: dict[str, Any]) -> Settings:
    """A switch that the payout's release did not have was off."""
    sections = {}
    for name in SECTIONS:
        section = getattr(settings, name)
        later = [key for key, value in section if value is True and key not in recorded[name]]
        sections[name] = section.model_copy(update=dict.fromkeys(later, False))
    return settings.model_copy(update=sections)


def _check_files(out: Path, manifest: dict[str, Any], verdict: Verification) -> dict[str, Path]:
    # Only names that are there are opened, whatever paths the manifest lists.
    present = [*out.iterdir(), *out.glob("statements/*")]
    files = {path.relative_to(out).as_posix(): path for path in present if path.is_file()}
    for name, digest in manifest["outputs"].items():
        if name not in files:
            verdict.differences.append(f"{name} is missing.")
        elif file_hash(files[name]) != digest:
            verdict.differences.append(f"{name} was edited after the payout.")
    return files


def _check_ledger(settings: Settings, manifest: dict[str, Any], verdict: Verification) -> None:
    """All of it, and that this payout is in its place there."""
    try:
        pages = read_ledger(settings.ledger_folder)
    except InputError as error:
        verdict.differences.append(str(error))
        return
    faults, (earlier, own) = check_books(pages), split_at(pages, settings.payout)
    if manifest.get("ledger_sha256") != (earlier[-1].sha256 if earlier else None):
        faults.append("The ledger's earlier entries are not those that this payout was made after.")
    if not settings.payout.draft:
        if own is None or own.entry.payout_id != manifest["payout_id"]:
            faults.append(f"The ledger in {settings.ledger_folder} does not hold this payout.")
        elif own.entry.files.get(PAYOUTS) != manifest["outputs"].get(PAYOUTS):
            faults.append(f"{PAYOUTS} is not the one in {own.folder}.")
    verdict.differences += faults
    if pages and not faults:
        verdict.notes.append(describe_books(pages))


def _read_manifest(out: Path) -> dict[str, Any]:
    manifest = read_record(out / MANIFEST)
    if manifest is None and (summary := read_record(out / SUMMARY)) and summary.get("reason"):
        raise InputError(f"{out} holds no payout to verify; it was withheld. {summary['reason']}")
    if manifest is None or not all(
        isinstance(manifest.get(key), kind) for key, kind in _MANIFEST_KEYS.items()
    ):
        raise InputError(
            f"{out / MANIFEST} is missing or damaged; name the output folder of a payout."
        )
    return manifest


def _check_settings(
    settings: Settings, dataset: Dataset, manifest: dict[str, Any], verdict: Verification
) -> None:
    recorded, now = manifest["settings"], deciding_settings(settings, dataset)
    verdict.differences += [
        f"{key} is {now.get(key)!r} in run.json and {recorded.get(key)!r} in {MANIFEST}."
        for key in sorted({*recorded, *now})
        if recorded.get(key) != now.get(key)
    ]
    if json_hash(recorded) != manifest["settings_sha256"]:
        verdict.differences.append(f"The settings in {MANIFEST} do not match their hash.")
    if (due := payout_id(manifest["data_sha256"], recorded)) != manifest["payout_id"]:
        verdict.differences.append(f"The payout id in {MANIFEST} should be {due}.")
    if manifest["seed"] != settings.valuation.seed:
        verdict.differences.append(f"The seed in {MANIFEST} is not that of the settings.")


def _read_data(
    settings: Settings, manifest: dict[str, Any], out: Path, verdict: Verification
) -> Dataset:
    stored = out / published.DATASET
    if not is_there(settings.data.train):
        verdict.notes.append(
            f"There is no {settings.data.train}, so the rows stored in {stored} were used "
            "and the original files were not checked."
        )
        return _stored_data(stored, settings, manifest, verdict)

    present = {str(path): file_hash(path) for path in input_files(settings.data)}
    before, now = (
        {(Path(name).name, str(digest)) for name, digest in files.items()}
        for files in (manifest["inputs"], present)
    )
    may_read_otherwise = before == now and manifest["code_sha256"] != code_version()
    with suppress(InputError) if may_read_otherwise else nullcontext():
        dataset = load_dataset(settings.data_to_read(), settings.valuation.seed)
        if dataset.sha256 == manifest["data_sha256"]:
            return dataset
    if may_read_otherwise:
        verdict.notes.append(
            "The input files are those that were paid for, but this release reads them "
            f"differently, so the rows stored in {stored} were used."
        )
        return _stored_data(stored, settings, manifest, verdict)
    changed = ", ".join(sorted({name for name, _ in before ^ now})) or "its hash"
    verdict.differences.append(f"The data differs from what was paid for: {changed}.")
    return dataset


def _with_checked_vectors(dataset: Dataset, settings: Settings, verdict: Verification) -> Dataset:
    """The stored vectors give the amounts exactly, even if a GPU made them."""
    dataset = with_stored_vectors(dataset, settings)
    if any(one.of_images and not one.files for one in dataset.embeddings.values()):
        verdict.notes.append(f"Without the images, {published.EMBEDDINGS} was used unchecked.")
    elif wrong := count_wrong_vectors(dataset):
        verdict.differences.append(
            f"{published.EMBEDDINGS} has {wrong:,} vectors that are not the model's."
        )
    return dataset


def _stored_data(
    folder: Path, settings: Settings, manifest: dict[str, Any], verdict: Verification
) -> Dataset:
    dataset = read_dataset(folder).as_delivered()
    tables = {split: getattr(dataset, split) for split in SPLITS}
    if dataset_digest(tables, settings.data) != manifest["data_sha256"]:
        verdict.differences.append(f"The rows in {folder} are not those that were paid for.")
    return dataset


def _check_amounts(
    payout: Payout,
    manifest: dict[str, Any],
    files: dict[str, Path],
    exactly: bool,
    verdict: Verification,
) -> None:
    if payout.withheld:
        verdict.differences.append(f"Recomputed, the payout is withheld. {payout.withheld}")
        return
    if PAYOUTS not in files:
        verdict.differences.append(f"There is no {PAYOUTS} to compare the amounts with.")
        return
    differences = compare_amounts(files[PAYOUTS], payout, exactly)
    verdict.differences += differences
    if exactly and not verdict.differences:
        # An editor may have brought the manifest's hashes up to date too.
        with TemporaryDirectory() as temporary:
            payout.write(temporary, read_suspects(files.get(published.SUSPECTS), payout))
            hashes = folder_hashes(Path(temporary))
        if suspects_hash(files.get(published.SUSPECTS)) != manifest.get("suspects_sha256"):
            hashes = {name: hashes[name] for name in hashes if not name.startswith("statements/")}
            verdict.notes.append(
                f"{published.SUSPECTS} has changed, so the statements were not made again."
            )
        verdict.differences += [
            f"{name} is not what the recomputed payout gives."
            for name, digest in hashes.items()
            if name not in files or file_hash(files[name]) != digest
        ]
    if not differences:
        how = "exactly" if exactly else "within their intervals (the processor or code differs)"
        verdict.notes.append(
            f"The {len(payout.table):,} recomputed amounts of payout {manifest['payout_id']} "
            f"agree {how}, and add up to {payout.budget:f}."
        )
