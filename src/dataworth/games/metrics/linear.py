"""Score many linear models on the validation rows."""

from typing import Any

import numpy as np
from scipy import sparse

from dataworth.compute.simd.compiling import ZERO, kernel
from dataworth.compute.simd.lanes import LANES, empty_lanes
from dataworth.compute.simd.products import SPARE, Matrix, as_operand, multiply
from dataworth.games.metrics.metric import Metric
from dataworth.games.problem import as_matrix

# Outputs are scored in pieces of this many vectors, while they are still in the cache.
VECTORS_A_PIECE = 8192


@kernel
def _predict(matrix: Matrix, weights: np.ndarray, outputs: np.ndarray) -> None:
    n_models, width, n_weights = weights.shape
    lanes = empty_lanes(n_weights * width + SPARE)
    for block in range(len(outputs)):
        for lane in range(LANES):
            model = weights[min(block * LANES + lane, n_models - 1)]
            for label in range(width):
                for at in range(n_weights):
                    lanes[(at * width + label) * LANES + lane] = model[label, at]
        multiply(matrix, ZERO, outputs.shape[1], ZERO, n_weights, width, lanes, outputs[block])


class LinearScorer:
    """For models with `width` outputs."""

    def __init__(self, X_valid: Any, metric: Metric, width: int) -> None:
        ones = np.ones((X_valid.shape[0], 1))
        if sparse.issparse(X_valid):
            table = sparse.hstack([as_matrix(X_valid), ones], format="csr")
        else:
            table = np.hstack([np.asarray(X_valid, np.float64), ones])
        self.matrix, self.n_rows, self.metric = as_operand(table, width), len(ones), metric

    def score(self, weights: np.ndarray) -> np.ndarray:
        """From weights of shape (models, width, columns + 1), with the intercept last."""
        weights = np.ascontiguousarray(weights, np.float64)
        n_rows, width = self.n_rows, weights.shape[1]
        n_blocks = max(1, VECTORS_A_PIECE // (n_rows * width))
        room = empty_lanes(n_blocks * n_rows * width).reshape(n_blocks, n_rows, width, LANES)
        scores = np.empty(len(weights))
        for at in range(0, len(weights), n_blocks * LANES):
            piece = weights[at : at + n_blocks * LANES]
            outputs = room[: -(-len(piece) // LANES)]
            _predict(self.matrix, piece, outputs)
            scores[at : at + len(piece)] = self.metric.score_lanes(outputs, len(piece))
        return scores
