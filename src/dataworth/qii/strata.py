"""Donors in strata of like ones, with one donor to stand for each stratum.

Each level halves the strata and keeps the donors of the level before, until every donor stands for
itself. No seed is used: the strata follow from the model and from the set of rows.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from dataworth.qii.measures import Measure

FIRST_STRATA, FEWEST_STRATA = 256, 8
# Donors are alike if they give a few pilot people like values, as many as this time allows.
MOST_PILOTS, PILOT_SECONDS = 12, 4.0
# How much a donor's values are taken to vary at least, and where it got the other decision.
LEAST_SPREAD, OTHER_DECISION_SPREAD = 0.04, 0.2
MOST_HALVINGS, ROWS_FOR_A_DIRECTION = 10, 512


class Level(NamedTuple):
    """`donors` are in an order in which neighbours are alike, and `new` marks those just added."""

    donors: np.ndarray
    shares: np.ndarray
    sizes: np.ndarray
    new: np.ndarray


def make_levels(measure: Measure, favoured: bool, most_pairs: float) -> list[Level]:
    """For people who were `favoured`, or were not. Only the first level may exceed `most_pairs`."""
    system = measure.system
    by_content = np.argsort(system.inputs.hashes()[: system.n_donors], kind="stable")
    other = (system.decisions[by_content] == system.rule.favourable_target) != favoured
    features, spreads = _piloted(measure, by_content, other)
    # A measure that draws at random needs each donor many times if there are few.
    repeats = int(np.ceil(most_pairs / system.n_donors)) if measure.random else 1
    blocks = [
        _alike_together(np.flatnonzero(side), features, spreads, MOST_HALVINGS).repeat(repeats)
        for side in (other, ~other)
        if side.any()
    ]
    order = by_content[np.concatenate(blocks)]
    priorities = np.random.default_rng(0).permutation(len(order))
    place_of, taken = np.argsort(priorities), np.zeros(len(order), bool)
    levels: list[Level] = []
    for edges in _finer_edges([spreads[block] for block in blocks]):
        places, sizes = place_of[np.minimum.reduceat(priorities, edges[:-1])], np.diff(edges)
        if levels and len(places) > most_pairs:
            break
        levels.append(Level(order[places], sizes / len(order), sizes, ~taken[places]))
        taken[places] = True
    return levels


def every_donor(n_donors: int) -> Level:
    ones = np.ones(n_donors, int)
    return Level(np.arange(n_donors), ones / n_donors, ones, ones > 0)


def _piloted(
    measure: Measure, donors: np.ndarray, other: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """What tells donors apart, and how much each one's values vary from person to person."""
    affordable = int(PILOT_SECONDS / (measure.block_cost * len(donors)))
    pilots = donors[~other][: 0 if measure.random else min(affordable, MOST_PILOTS)]
    if not len(pilots):
        return np.zeros((len(donors), 1)), np.where(other, OTHER_DECISION_SPREAD, LEAST_SPREAD)
    targets = np.full(len(pilots), float(measure.system.rule.favourable_target))
    values = measure.of_grid(pilots, targets, donors).astype(np.float32)
    features = values.transpose(1, 0, 2).reshape(len(donors), -1)
    return features, np.sqrt((features**2).sum(axis=1) / len(pilots), dtype=float) + LEAST_SPREAD


def _alike_together(
    rows: np.ndarray, features: np.ndarray, spreads: np.ndarray, halvings: int
) -> np.ndarray:
    """Sorted along the direction in which they differ most, and then each half likewise."""
    if len(rows) <= 4 or not halvings:
        return rows
    some = features[rows[:: len(rows) // ROWS_FOR_A_DIRECTION + 1]]
    some = some - some.mean(axis=0)
    direction = some[np.einsum("ij,ij->i", some, some).argmax()]
    if not direction.any():
        return rows
    for _ in range(3):
        direction = some.T @ (some @ direction)
        direction /= np.abs(direction).max() or 1
    rows = rows[np.argsort(features[rows] @ direction, kind="stable")]
    totals = spreads[rows].cumsum()
    halves = np.split(rows, [np.searchsorted(totals, totals[-1] / 2)])
    return np.concatenate(
        [_alike_together(half, features, spreads, halvings - 1) for half in halves]
    )


def _finer_edges(blocks: list[np.ndarray]) -> Iterator[np.ndarray]:
    """Strata hold equal sums of spread, and none straddles two blocks."""
    totals = [block.cumsum() for block in blocks]
    shares = np.array([total[-1] for total in totals]) / sum(total[-1] for total in totals)
    counts = 2 ** np.round(np.log2(np.maximum(FIRST_STRATA * shares, FEWEST_STRATA))).astype(int)
    starts = np.cumsum([0, *map(len, blocks)])
    while True:
        parts = [starts]
        for start, total, count in zip(starts, totals, counts, strict=False):
            edges = np.searchsorted(total, total[-1] * np.arange(count) / count)
            parts.append(start + (edges if count < len(total) else np.arange(len(total))))
        yield (edges := np.unique(np.concatenate(parts)))
        if len(edges) > starts[-1]:
            return
        counts = 2 * counts
