"""Recomputes a published payout from its inputs, trusting no stored result."""

import csv
from dataclasses import dataclass, field
from decimal import Decimal
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from dataworth.base.errors import InputError
from dataworth.base.files import read_record
from dataworth.base.hashing import code_version, file_hash, folder_hashes, json_hash
from dataworth.base.money import as_amount, minor_units
from dataworth.market.files import MANIFEST, PAYOUTS, SUMMARY
from dataworth.market.settlement import Payout
from dataworth.pipeline.context import Run, published_settings
from dataworth.pipeline.manifest import deciding_settings, pay_for, processor
from dataworth.settings.root import Settings
from dataworth.tables.dataset import load_dataset
from dataworth.tables.table import Dataset, read_dataset

_MANIFEST_KEYS = {
    **dict.fromkeys(["payout_id", "data_sha256", "settings_sha256", "code_sha256"], str),
    **dict.fromkeys(["settings", "inputs", "outputs"], dict),
    "processor": str,
    "seed": int,
}


@dataclass
class Verdict:
    """The payout is confirmed if there are no `differences`."""

    differences: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def verify_payout(out: Path) -> Verdict:
    manifest, verdict = _read_manifest(out), Verdict()
    settings = published_settings(out)
    _check_settings(settings, manifest, verdict)
    dataset = _read_data(settings, manifest, out, verdict)
    same_inputs = not verdict.differences

    # Only names that are there are opened, whatever paths the manifest lists.
    present = [*out.iterdir(), *out.glob("statements/*")]
    files = {path.relative_to(out).as_posix(): path for path in present if path.is_file()}
    for name, digest in manifest["outputs"].items():
        if name not in files:
            verdict.differences.append(f"{name} is missing.")
        elif file_hash(files[name]) != digest:
            verdict.differences.append(f"{name} was edited after the payout.")
    same_code = manifest["code_sha256"] == code_version()
    if not same_code:
        verdict.differences.append(
            "The code differs: dataworth or a numeric library is not the recorded version."
        )
    if same_inputs:
        exactly = same_code and manifest["processor"] == processor()
        _check_amounts(pay_for(Run(settings, dataset)), manifest, files, exactly, verdict)
    return verdict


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


def _check_settings(settings: Settings, manifest: dict[str, Any], verdict: Verdict) -> None:
    recorded, now = manifest["settings"], deciding_settings(settings)
    verdict.differences += [
        f"{key} is {now.get(key)!r} in run.json and {recorded.get(key)!r} in {MANIFEST}."
        for key in sorted({*recorded, *now})
        if recorded.get(key) != now.get(key)
    ]
    if json_hash(recorded) != manifest["settings_sha256"]:
        verdict.differences.append(f"The settings in {MANIFEST} do not match their hash.")
    if manifest["seed"] != settings.valuation.seed:
        verdict.differences.append(f"The seed in {MANIFEST} is not that of the settings.")


def _read_data(
    settings: Settings, manifest: dict[str, Any], out: Path, verdict: Verdict
) -> Dataset:
    if settings.data.train.exists():
        dataset = load_dataset(settings.data_to_read(), settings.valuation.seed)
    else:
        dataset = read_dataset(out / "dataset")
        verdict.notes.append(
            f"There is no {settings.data.train}, so the rows stored in {out / 'dataset'} were used "
            "and the original files were not checked."
        )
    if dataset.sha256 != manifest["data_sha256"]:
        before, now = (
            {(Path(name).name, str(digest)) for name, digest in files.items()}
            for files in (manifest["inputs"], dataset.files)
        )
        changed = ", ".join(sorted({name for name, _ in before ^ now})) or "its hash"
        verdict.differences.append(f"The data differs from what was paid for: {changed}.")
    return dataset


def _check_amounts(
    payout: Payout,
    manifest: dict[str, Any],
    files: dict[str, Path],
    exactly: bool,
    verdict: Verdict,
) -> None:
    if payout.withheld:
        verdict.differences.append(f"Recomputed, the payout is withheld. {payout.withheld}")
        return
    if payout.id != manifest["payout_id"]:
        verdict.differences.append(f"The payout id in {MANIFEST} should be {payout.id}.")
    if PAYOUTS not in files:
        verdict.differences.append(f"There is no {PAYOUTS} to compare the amounts with.")
        return
    with TemporaryDirectory() as temporary:
        payout.write(temporary)
        hashes, due = folder_hashes(Path(temporary)), _read_rows(Path(temporary) / PAYOUTS)
    differences = _compare(_read_rows(files[PAYOUTS]), due, payout, exactly)
    verdict.differences += differences
    if exactly and not verdict.differences:
        # An editor may have brought the manifest's hashes up to date too.
        verdict.differences += [
            f"{name} is not what the recomputed payout gives."
            for name, digest in hashes.items()
            if name not in files or file_hash(files[name]) != digest
        ]
    if not differences:
        how = "exactly" if exactly else "within their intervals (the processor or code differs)"
        verdict.notes.append(
            f"The {len(due):,} recomputed amounts of payout {payout.id} agree {how}, "
            f"and add up to {payout.budget:f}."
        )


def _read_rows(path: Path) -> list[dict[str, str]]:
    with path.open(encoding="utf-8-sig", errors="replace", newline="") as file:
        return list(csv.DictReader(file, restval=""))


def _compare(
    paid: list[dict[str, str]], due: list[dict[str, str]], payout: Payout, exactly: bool
) -> list[str]:
    # Escaping for spreadsheets can make two names alike; their statements' paths still differ.
    unpaid = {(row["provider"], row["statement"]): row for row in due}
    differences, total = [], 0
    for row in paid:
        name, amount = row.get("provider", ""), row.get("amount", "")
        expected = unpaid.pop((name, row.get("statement", "")), None)
        try:
            total += minor_units(amount, payout.decimals)
        except InputError:
            differences.append(f"{PAYOUTS} gives {name!r} {amount!r}, which is not an amount.")
            continue
        if expected is None:
            differences.append(f"{PAYOUTS} has a line for {name!r} that should not be there.")
            continue
        # Elsewhere both amounts carry an error, so their intervals need only meet.
        width = 0 if exactly else Decimal(expected["amount_high"]) - Decimal(expected["amount_low"])
        if abs(Decimal(amount) - Decimal(expected["amount"])) > width:
            differences.append(
                f"{PAYOUTS} gives {name!r} {amount}; recomputed, it is {expected['amount']}."
            )
    differences += [f"{PAYOUTS} has no line for {name!r}." for name, _ in unpaid]
    if (paid_out := as_amount(total, payout.decimals)) != payout.budget:
        differences.append(f"{PAYOUTS} adds up to {paid_out:f}, not to {payout.budget:f}.")
    return differences
