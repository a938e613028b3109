"""Which rows do not count because they look invented or relabelled, and on what evidence."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy import sparse

from dataworth.market.invented.borderline import find_borderline
from dataworth.market.invented.cells import read_cells
from dataworth.market.invented.search import Case, Inquiry
from dataworth.market.invented.weighing import FEWEST_ROWS, Weighing
from dataworth.market.records import Evidence, Suspicion
from dataworth.settings.payout import PayoutSettings
from dataworth.tables.embedded import encodings_of
from dataworth.tables.table import Dataset

REASONS = {
    "invented": "among rows that look generated from fewer real ones",
    "relabelled": "among borderline rows that look relabelled as the rare class",
}
_FEWEST_VALIDATION_ROWS, _FEWEST_COLUMNS = 100, 3


def find_invented(
    dataset: Dataset, rows: pd.DataFrame, settings: PayoutSettings
) -> tuple[pd.Series, list[Evidence]]:
    """Why each of `rows` that does not count does not. `rows` is as `screen` returns it."""
    units = rows[rows.valued].sort_values("unit")
    reasons, evidence = pd.Series("", rows.index), list[Evidence]()
    if len(dataset.valid) < _FEWEST_VALIDATION_ROWS or len(units) < FEWEST_ROWS:
        return reasons[:0], evidence
    # What a provider delivered in earlier periods is an account apart.
    holds = (rows.credit > 0) | rows.owned
    account, accounts = pd.MultiIndex.from_frame(rows[["provider", "owned"]]).factorize(sort=True)
    names = accounts.get_level_values(0).to_numpy()
    holdings = sparse.csr_array(
        (np.ones(holds.sum(), bool), (account[holds], rows.unit[holds])),
        shape=(len(accounts), len(units)),
    ).astype(np.int64)
    judged = ~np.isin(names, settings.trusted)

    for finding, case in _find_cases(dataset, units, holdings, judged, settings.near_copies):
        # A later copy of a row that does not count must not take its place.
        dropped = rows.unit.isin(case.dropped) & (np.isin(account, case.accounts) | ~holds)
        reasons[dropped] = REASONS[finding]
        if (dropped & ~rows.owned).any():
            evidence.append(
                Evidence(
                    finding=finding,
                    providers=sorted(set(names[case.accounts])),
                    rows=len(case.rows),
                    counted=len(case.rows) - len(case.dropped),
                    signs=case.signs,
                    sources=sorted(set(names[case.sources])),
                )
            )
    return reasons[reasons != ""], evidence


def _find_cases(
    dataset: Dataset,
    units: pd.DataFrame,
    holdings: sparse.csr_array,
    judged: np.ndarray,
    near: bool,
) -> Iterator[tuple[Suspicion, Case]]:
    train, free = dataset.train.take(units.index.to_numpy()), judged.copy()
    cells = read_cells(train, dataset.valid, dataset.task)
    if len(cells.is_number) >= _FEWEST_COLUMNS:
        weighing = Weighing(cells, units.near.to_numpy() if near else None)
        for case in Inquiry(weighing, holdings, judged, units.owned.to_numpy()).cases():
            free[case.accounts] = False
            yield "invented", case
    if dataset.task == "classification":
        for case in find_borderline(train, dataset.valid, holdings, free, encodings_of(dataset)):
            yield "relabelled", case
