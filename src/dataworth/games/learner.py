"""What a learner must do, and the game that it makes of training rows or of groups of them."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from dataworth.games.metrics.metric import Metric
from dataworth.games.problem import Problem

ROWS_A_BATCH = 1 << 22


class Learner(Protocol):
    @property
    def carries_fit(self) -> bool:
        """Whether a fit goes on from that of the prefix before it, which makes prefixes cheap."""
        ...

    @property
    def releases_gil(self) -> bool:
        """Whether threads can fit and score side by side."""
        ...

    def cost(self, depth: int) -> float:
        """Estimated seconds to fit and score every prefix of this many rows."""
        ...

    def scores(self, rows: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        """The validation score of the model fitted on `rows[i, :sizes[i, j]]`, for each size > 0.

        Sizes do not fall along a row. The result is flat, in the order of `sizes[sizes > 0]`,
        with NaN for an excused failure.
        """
        ...


@dataclass(frozen=True)
class RowGame:
    """Each training row is a player, and a coalition is worth its model's validation score.

    `notes` say why a fast path that the model has is not in use.
    """

    learner: Learner
    metric: Metric
    notes: tuple[str, ...] = ()

    @property
    def n_players(self) -> int:
        return self.metric.problem.n_rows

    @property
    def carries_fit(self) -> bool:
        return self.learner.carries_fit

    @property
    def releases_gil(self) -> bool:
        return self.learner.releases_gil

    def cost(self, depth: int) -> float:
        return self.learner.cost(depth)

    def worths(self, orders: np.ndarray, first: int, rng: np.random.Generator) -> np.ndarray:
        sizes = np.arange(first, orders.shape[1] + 1)
        return self.worths_of(orders, np.tile(sizes, (len(orders), 1)))

    def worth_of_first(self, n_rows: int) -> float:
        return float(self.worths_of(np.arange(n_rows)[None], np.array([[n_rows]]))[0, 0])

    def of_groups(self, members: tuple[np.ndarray, ...] | None) -> "RowGame | GroupGame":
        return self if members is None else GroupGame(self, members)

    def worths_of(self, rows: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        """The worth of `rows[i, :sizes[i, j]]`. Nobody, or one class, is worth the baseline."""
        problem, baseline = self.metric.problem, self.metric.baseline
        worths = np.full(sizes.shape, baseline)
        if problem.n_classes or problem.weights is not None:
            sizes = sizes * (sizes > longest_uninformed(problem, rows)[:, None])
        if sizes.any():
            rows, sizes = np.ascontiguousarray(rows, np.int32), sizes.astype(np.int64)
            worths[sizes > 0] = self.learner.scores(rows, sizes)
        return np.maximum(worths, baseline) if self.metric.floored else worths


def longest_uninformed(problem: Problem, rows: np.ndarray) -> np.ndarray:
    """Of each ordering, the longest prefix whose rows weigh nothing, or are of one class."""
    labels = problem.y[rows]
    if problem.weights is None:
        alike = labels == labels[:, :1]
    else:
        alike = problem.weights[rows] == 0
        if problem.n_classes and rows.size:
            alike |= labels == np.take_along_axis(labels, alike.argmin(axis=1)[:, None], axis=1)
    return np.logical_and.accumulate(alike, axis=1).sum(axis=1)


@dataclass(frozen=True)
class GroupGame:
    """Each group of rows is a player. `members` holds each group's rows."""

    by_row: RowGame
    members: tuple[np.ndarray, ...]

    @property
    def n_players(self) -> int:
        return len(self.members)

    @property
    def carries_fit(self) -> bool:
        return self.by_row.carries_fit

    @property
    def releases_gil(self) -> bool:
        return self.by_row.releases_gil

    def cost(self, depth: int) -> float:
        rows_a_group = self.by_row.n_players / self.n_players
        # A fit that starts a whole group away takes more steps than one that starts a row away.
        return self.by_row.cost(round(depth * rows_a_group)) / rows_a_group**0.7

    def worths(self, orders: np.ndarray, first: int, rng: np.random.Generator) -> np.ndarray:
        batch = max(1, ROWS_A_BATCH // self.by_row.n_players)
        parts = (orders[at : at + batch] for at in range(0, len(orders), batch))
        return np.concatenate([self._worths(part, first) for part in parts])

    def _worths(self, orders: np.ndarray, first: int) -> np.ndarray:
        group_sizes = np.array([len(rows) for rows in self.members])
        sizes = np.pad(group_sizes[orders], ((0, 0), (1, 0))).cumsum(axis=1)
        rows = np.zeros((len(orders), sizes.max()), np.int32)
        for row, order, size in zip(rows, orders, sizes[:, -1], strict=True):
            if size:
                row[:size] = np.concatenate([self.members[group] for group in order])
        return self.by_row.worths_of(rows, sizes[:, first:])
