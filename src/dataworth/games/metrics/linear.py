"""Score many linear models on the validation rows."""

from typing import Any

import numpy as np

from dataworth.games.lanes import LANES, empty_lanes, kernel, load, store
from dataworth.games.metrics.metric import Metric
from dataworth.games.problem import Rows, as_rows

# Outputs are scored in pieces of this many vectors, while they are still in the cache.
VECTORS_A_PIECE = 8192


@kernel
def _predict(rows: Rows, weights: np.ndarray, outputs: np.ndarray) -> None:
    starts, columns, values = rows
    n_models, width, n_weights = weights.shape
    n_blocks, n_rows = outputs.shape[:2]
    lanes = empty_lanes(n_weights)
    for block in range(n_blocks):
        for label in range(width):
            for lane in range(LANES):
                model = min(block * LANES + lane, n_models - 1)
                for at in range(n_weights):
                    lanes[at * LANES + lane] = weights[model, label, at]
            intercept = load(lanes, n_weights - 1)
            for row in range(n_rows):
                total = intercept
                for cell in range(starts[row], starts[row + 1]):
                    total += values[cell] * load(lanes, columns[cell])
                store(outputs, (block * n_rows + row) * width + label, total)


class LinearScorer:
    def __init__(self, X_valid: Any, metric: Metric) -> None:
        self.rows, self.metric = as_rows(X_valid), metric

    def score(self, weights: np.ndarray) -> np.ndarray:
        """From weights of shape (models, width, columns + 1), with the intercept last."""
        weights = np.ascontiguousarray(weights, np.float64)
        n_rows, width = len(self.rows.starts) - 1, weights.shape[1]
        n_blocks = max(1, VECTORS_A_PIECE // (n_rows * width))
        room = empty_lanes(n_blocks * n_rows * width).reshape(n_blocks, n_rows, width, LANES)
        scores = np.empty(len(weights))
        for at in range(0, len(weights), n_blocks * LANES):
            piece = weights[at : at + n_blocks * LANES]
            outputs = room[: -(-len(piece) // LANES)]
            _predict(self.rows, piece, outputs)
            scores[at : at + len(piece)] = self._score(outputs)[: len(piece)]
        return scores

    def _score(self, outputs: np.ndarray) -> np.ndarray:
        if self.metric.formula is not None:
            return self.metric.score_lanes(outputs)
        return self.metric.score_logits(
            np.moveaxis(outputs, -1, 1).reshape(-1, *outputs.shape[1:3])
        )
