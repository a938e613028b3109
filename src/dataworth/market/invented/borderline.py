"""Borderline rows that were given the rare label, because rows of the rare class earn more.

Two things then hold at once: the provider has more rare labels than its inputs explain, and its
other rows lack the borderline cases. A provider that seeks out rare cases shows only the first,
and one with a narrow population only the second.
"""

from collections.abc import Iterator

import numpy as np
from scipy import sparse
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict

from dataworth.market.invented.search import Case
from dataworth.tables.encoder import TableEncoder
from dataworth.tables.table import Table

_RARE, _FEWEST_RARE, _FEWEST_ROWS = 0.4, 20, 50
_BORDERLINE = 0.25  # the share of the other validation rows that look most like the rare class
# In standard errors: the excess of rare labels, a faint and a clear move of borderline rows, and
# how far the provider's inputs may differ from the validation rows' before they explain either.
_EXCESS, _FAINT_MOVE, _CLEAR_MOVE, _UNUSUAL = 2.5, 0.8, 1.6, 2.5
_MODEL_ERROR = 0.05
# A relabelled row gains twice: it earns as a rare row, and no longer costs as a borderline one.
_FOR_EACH = 2
# Careless labels put over half of the excess on the least likely half of the rows. Their harm shows
# in their values, and leaving them out would raise the provider's pay. Relabelling puts none
# there, but chance alone puts a third there in one delivery of twenty.
_MOST_ON_UNLIKELY = 0.35


def find_borderline(
    train: Table, valid: Table, holdings: sparse.csr_array, judged: np.ndarray, embedded: dict
) -> Iterator[Case]:
    counts = valid.labels.value_counts().sort_index()
    counts = counts[(counts >= _FEWEST_RARE) & (counts <= _RARE * len(valid))]
    accounts = np.flatnonzero(judged & (holdings.sum(axis=1) >= _FEWEST_ROWS))
    if counts.empty or not len(accounts):
        return
    label = counts.idxmin()
    is_rare, rare_in_valid = ((table.labels == label).to_numpy() for table in (train, valid))
    chances, usual = _chances(train, valid, rare_in_valid, embedded)
    limit = np.quantile(usual[~rare_in_valid], 1 - _BORDERLINE)
    for account in accounts:
        rows = holdings[[account]].indices
        own, rare = chances[rows], is_rare[rows]
        if rare.all() or not rare.any():
            continue
        excess, others = rare.sum() - own.sum(), np.count_nonzero(~rare)
        if (rare - own)[own < np.median(usual)].sum() > _MOST_ON_UNLIKELY * excess:
            continue
        by_chance = (own * (1 - own)).sum() * (1 + len(own) / len(usual))
        too_many = excess / np.sqrt(by_chance + (_MODEL_ERROR * own.sum()) ** 2)
        # Relabelling takes the likeliest of the other rows, and adds unlikely ones to the rare.
        lack = _shortfall(own[~rare], usual[~rare_in_valid], power=3)
        moved = (lack + _shortfall(own[rare], usual[rare_in_valid], power=1)) / np.sqrt(2)
        shift = (
            abs(own.mean() - usual.mean())
            / usual.std()
            / np.hypot(len(own) ** -0.5, len(usual) ** -0.5)
        )
        if too_many > _EXCESS and moved > _FAINT_MOVE and shift < _UNUSUAL:
            left = np.count_nonzero(own[~rare] > limit)
            ranked = rows[rare][np.argsort(np.abs(own[rare] - limit), kind="stable")]
            words = (
                f"{rare.sum():,} rows have the rare label where their inputs explain "
                f"{own.sum():,.0f}, and {left:,} of the other rows are borderline where "
                f"{_BORDERLINE * others:,.0f} would be usual"
            )
            dropped = ranked[: round(_FOR_EACH * excess * min(1, moved / _CLEAR_MOVE))]
            yield Case(np.array([account]), accounts[:0], rows, dropped, [words])


def _shortfall(own: np.ndarray, usual: np.ndarray, power: int) -> float:
    """How far `own` ranks below `usual`, in standard errors. A higher power stresses the top."""
    usual = np.sort(usual)
    ranks, expected = (np.searchsorted(usual, one) / len(usual) for one in (own, usual))
    error = ((expected**power).std() + 1e-9) * np.hypot(len(own) ** -0.5, len(usual) ** -0.5)
    return float(((expected**power).mean() - (ranks**power).mean()) / error)


def _chances(
    train: Table, valid: Table, rare: np.ndarray, embedded: dict
) -> tuple[np.ndarray, np.ndarray]:
    """Of the rare label, by a model of the validation rows: for training rows, and for those."""
    encoder = TableEncoder().fit(valid.features, encodings=embedded)
    model = LogisticRegression(max_iter=1000)
    known = encoder.transform(valid.features)
    usual = cross_val_predict(model, known, rare, method="predict_proba")[:, 1]
    return model.fit(known, rare).predict_proba(encoder.transform(train.features))[:, 1], usual
