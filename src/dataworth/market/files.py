"""A payout's files: the operator's tables, and one statement a provider."""

from pathlib import Path

import pandas as pd

from dataworth.base.files import FORMAT, write_json
from dataworth.market.settlement import Payout
from dataworth.market.statements import statement_path, write_statements
from dataworth.tables.export import write_csv

PAYOUTS, SUMMARY, MANIFEST = "payouts.csv", "payout.json", "manifest.json"


def payouts_table(payout: Payout) -> pd.DataFrame:
    """The rows of payouts.csv, with amounts as text so that they keep every digit."""
    table = payout.table.reset_index()
    for column in table.filter(like="amount"):
        table[column] = table[column].map("{:f}".format)
    return table.assign(statement=table.provider.map(statement_path), payout_id=payout.id)


def write_payout(payout: Payout, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    # An earlier payout must not look current beside this one.
    statements = folder.glob(f"statements/{'[0-9a-f]' * 32}.html")
    for earlier in (folder / PAYOUTS, *statements):
        earlier.unlink(missing_ok=True)

    table = payouts_table(payout)
    write_csv(payout.findings, folder / "screening.csv")
    write_json(
        folder / SUMMARY,
        {
            "format": FORMAT,
            "payout_id": payout.id,
            "status": "withheld" if payout.withheld else "paid",
            "reason": payout.withheld,
            "budget": f"{payout.budget:f}",
            "currency": payout.currency,
            "method": payout.result.method,
            "players": "providers" if payout.ledger.by_provider else "rows",
            "tolerance": payout.ledger.tolerance,
            "margin": payout.margin,
            "forgiven": payout.forgiven.sum(),
            "forgiven_share": payout.forgiven_share,
            "forgiven_accounts": payout.forgiven.to_dict(),
            "notes": payout.notes,
            "providers": table.to_dict("records"),
        },
    )
    if not payout.withheld:
        write_statements(payout, folder)
        write_csv(table, folder / PAYOUTS)
