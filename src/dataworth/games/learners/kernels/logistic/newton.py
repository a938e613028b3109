"""One Newton step from a fitted logistic model to the model without each of its rows."""

from collections.abc import Iterator
from itertools import combinations_with_replacement
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import expit, softmax
from sklearn.utils.extmath import safe_sparse_dot

from dataworth.games.learners.kernels.logistic.fit import Training
from dataworth.games.problem import SparseRows

CELLS_A_PIECE = 1 << 19
# Up to this many columns, dense products are faster even if most cells are zero.
NARROW = 128
# The intercept has no penalty. This part of the others' keeps the Hessian invertible.
INTERCEPT_PENALTY = 1e-4


class Newton:
    """`weights` of shape (outputs, columns) are the optimum for the rows `subset`."""

    def __init__(self, training: Training, subset: np.ndarray, weights: np.ndarray) -> None:
        self.width, n_columns = weights.shape
        self.X = _take(training.rows, subset, n_columns)
        self.dense = training.dense or n_columns <= NARROW
        self.labels, self.balanced = training.labels[subset], not len(training.class_weights)
        given = training.row_weights[subset] if len(training.row_weights) else np.ones(len(subset))
        self.given, self.by_class = given, np.bincount(self.labels, given, training.n_classes)
        self.slopes, self.curvatures = self._derivatives(training, self.X @ weights.T)
        self.penalties = np.full(n_columns, training.penalty)
        self.penalties[-1] *= INTERCEPT_PENALTY
        self.dual = self.width == 1 and len(subset) < n_columns
        self.inverse = self._dual_inverse() if self.dual else self._inverse()

    def _derivatives(self, training: Training, logits: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The first and second of each row's loss, by its logits."""
        class_weights = training.class_weights
        if self.balanced:
            shares = self.by_class / self.by_class.sum() * np.count_nonzero(self.by_class)
            class_weights = np.divide(1, shares, np.zeros_like(shares), where=shares > 0)
        weights = (class_weights[self.labels] * self.given)[:, None]
        chances = expit(logits) if self.width == 1 else softmax(logits, axis=1)
        actual = self.labels[:, None] == np.arange(training.n_classes)[-self.width :]
        spread = (weights * chances)[:, :, None] * (np.eye(self.width) - chances[:, None, :])
        return weights * (chances - actual), spread

    def _pieces(self, cells_a_row: int) -> Iterator[tuple[slice, Any]]:
        length = max(64, CELLS_A_PIECE // cells_a_row)
        for at in range(0, len(self.labels), length):
            rows = self.X[at : at + length]
            yield slice(at, at + length), rows.toarray() if self.dense else rows

    def _inverse(self) -> np.ndarray:
        """The Hessian's, laid out so that a row times it has a line for each of its outputs."""
        width, n_columns = self.width, len(self.penalties)
        hessian = np.zeros((width, n_columns, width, n_columns))
        for piece, rows in self._pieces(n_columns):
            for one, other in combinations_with_replacement(range(width), 2):
                weighted = rows * self.curvatures[piece, one, other, None]
                hessian[one, :, other] += safe_sparse_dot(rows.T, weighted, dense_output=True)
                hessian[other, :, one] = hessian[one, :, other]
        hessian = hessian.reshape(width * n_columns, -1) + np.diag(np.tile(self.penalties, width))
        inverse = np.linalg.inv(hessian).reshape(width, n_columns, -1)
        return inverse.swapaxes(0, 1).reshape(n_columns, -1)

    def _dual_inverse(self) -> np.ndarray:
        """With fewer rows than columns: what mixes the rows into each times the inverse Hessian."""
        rows = self.X.toarray() if self.dense else self.X
        self.scaled = rows / self.penalties if self.dense else (rows / self.penalties).tocsr()
        gram = safe_sparse_dot(self.scaled, rows.T, dense_output=True)
        return np.linalg.inv(np.eye(len(gram)) + gram * self.curvatures[:, 0, 0])

    def _solved(self) -> Iterator[tuple[slice, Any, np.ndarray]]:
        """Each row times the inverse Hessian, of shape (rows, outputs, all weights)."""
        for piece, rows in self._pieces(self.width**2 * len(self.penalties)):
            solved = self.inverse[piece] @ self.scaled if self.dual else rows @ self.inverse
            yield piece, rows, solved.reshape(rows.shape[0], self.width, -1)

    def steps(self) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """For some rows at a time: how the weights change without each, and the loss it gains."""
        pulls = self._pulls_of_classes() if self.balanced else None
        for piece, rows, solved in self._solved():
            rows = rows if self.dense else rows.toarray()
            by_output = solved.reshape(len(rows), self.width**2, -1)
            leverages = np.einsum("iaj,ij->ia", by_output, rows).reshape(-1, self.width, self.width)
            kept = np.eye(self.width) - self.curvatures[piece] @ leverages
            slopes = self.slopes[piece, :, None]
            sizes = (slopes / kept if self.width == 1 else np.linalg.solve(kept, slopes))[..., 0]
            steps = np.einsum("ia,iaj->ij", sizes, solved)
            if pulls is not None:
                steps += self._rebalancing(piece, pulls)
            gains = np.einsum("ia,iab,ib->i", sizes, leverages, sizes)
            yield steps.reshape(len(rows), self.width, -1), np.abs(gains)

    def _pulls_of_classes(self) -> np.ndarray:
        """How the weights would change without each whole class, to first order."""
        members = np.arange(len(self.by_class))[:, None] == self.labels
        return np.sum(
            [
                members[:, piece] @ np.einsum("ia,iaj->ij", self.slopes[piece], solved)
                for piece, _, solved in self._solved()
            ],
            axis=0,
        )

    def _rebalancing(self, piece: slice, pulls: np.ndarray) -> np.ndarray:
        """Without a row, its own class weighs more, and all weigh a little less."""
        given, labels = self.given[piece, None], self.labels[piece]
        left = np.maximum(self.by_class[labels, None] - given, given + 1e-300)
        return given / self.by_class.sum() * pulls.sum(axis=0) - given / left * pulls[labels]


def _take(rows: SparseRows, subset: np.ndarray, n_columns: int) -> sparse.csr_array:
    """At a cost that does not grow with the rows left out."""
    starts = rows.starts.view(np.int64)
    lengths = starts[subset + 1] - starts[subset]
    bounds = np.append(0, np.cumsum(lengths))
    cells = np.repeat(starts[subset] - bounds[:-1], lengths) + np.arange(bounds[-1])
    return sparse.csr_array(
        (rows.values[cells], rows.columns[cells], bounds), (len(subset), n_columns)
    )
