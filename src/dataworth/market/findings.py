"""What screening found, by row and by provider."""

import numpy as np
import pandas as pd

from dataworth.market.credits import Credits


def list_findings(credits: Credits) -> pd.DataFrame:
    """`row_id`, `provider`, `finding`, the row it is the `same_as`, its `credit`, any `reason`."""
    screened, train = credits.screened, credits.dataset.train
    repeated = screened.unit.duplicated(keep=False) & ~screened.owned
    copies = screened[repeated].sort_values("unit", kind="stable")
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
    screened = credits.delivered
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
