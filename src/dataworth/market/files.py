"""A payout's files: the operator's tables, and one statement a provider."""

from collections.abc import Iterable
from pathlib import Path

import pandas as pd

from dataworth.base import published
from dataworth.base.files import write_json
from dataworth.market.records import PayoutRecord
from dataworth.tables.export import write_csv

PAYOUTS, SUMMARY, MANIFEST = "payouts.csv", published.PAYOUT, "manifest.json"


def write_payout(
    payout: PayoutRecord,
    findings: pd.DataFrame,
    pages: Iterable[tuple[str, str | pd.DataFrame]],
    folder: Path,
) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    # An earlier payout must not look current beside this one.
    statements = [
        path
        for path in folder.glob(f"statements/{'[0-9a-f]' * 32}.*")
        if path.name[32:] in (".html", ".csv")
    ]
    for earlier in (folder / PAYOUTS, *statements):
        earlier.unlink(missing_ok=True)

    summary = payout.model_dump(mode="json")
    write_csv(findings, folder / "screening.csv")
    write_json(folder / SUMMARY, summary)
    if payout.status == "paid":
        (folder / "statements").mkdir(exist_ok=True)
        for path, page in pages:
            if isinstance(page, str):
                (folder / path).write_text(page, encoding="utf-8")
            else:
                write_csv(page, folder / path)
        lines = pd.DataFrame(summary["providers"])
        write_csv(lines.assign(draft=True) if payout.draft else lines, folder / PAYOUTS)
