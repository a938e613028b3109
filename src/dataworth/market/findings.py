"""What screening found, by row, by provider and in words."""

import numpy as np
import pandas as pd

from dataworth.market.credits import Credits

_SENTENCES = {
    "copy": "are identical to other rows; each set of them is valued and paid once",
    "near copy": "differ from other rows only slightly, far more often than chance would have it; "
    "each set of them is valued and paid once",
    "left out": "are left out and earn nothing",
}


def list_findings(credits: Credits) -> pd.DataFrame:
    """`row_id`, `provider`, `finding`, the row it is the `same_as`, its `credit`, any `reason`."""
    screened, train = credits.screened, credits.dataset.train
    copies = screened[screened.unit.duplicated(keep=False)].sort_values("unit", kind="stable")
    ids = train.row_ids.to_numpy()
    found = pd.DataFrame(
        {
            "row_id": ids[copies.index],
            "provider": copies.provider.to_numpy(),
            "finding": np.where(copies.near, "near copy", "copy"),
            "same_as": ids[credits.rows[copies.unit]],
            "credit": copies.credit.to_numpy(),
        }
    )
    left_out = credits.left_out.assign(finding="left out", credit=0.0)
    return pd.concat([found, left_out], ignore_index=True)


def count_rows(credits: Credits) -> pd.DataFrame:
    """By provider: `rows` delivered, and how many are `copies`, `shared` and `left_out`.

    Copies add nothing to a provider's credit: it holds the row already, or delivered it late.
    """
    screened = credits.screened
    counted = screened[screened.credit > 0].drop_duplicates(["unit", "provider"])
    parts = {
        "rows": pd.concat([screened.provider, credits.left_out.provider]),
        "copies": screened.provider.drop(counted.index),
        "shared": counted.provider[counted.unit.duplicated(keep=False)],
        "left_out": credits.left_out.provider,
    }
    return pd.DataFrame(
        {
            name: owners.value_counts().reindex(credits.providers, fill_value=0)
            for name, owners in parts.items()
        }
    )


def summarise(findings: pd.DataFrame) -> list[str]:
    notes = []
    for finding, rows in findings.groupby("finding"):
        counts = rows.provider.sort_values().value_counts()
        named = ", ".join(f"{name} {count:,}" for name, count in counts.head(5).items())
        more = f" and {len(counts) - 5:,} more providers" if len(counts) > 5 else ""
        notes.append(f"Rows that {_SENTENCES[finding]}: {named}{more}. See screening.csv.")
    return notes
