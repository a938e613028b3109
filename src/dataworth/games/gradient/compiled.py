"""The CPU's fast path, for linear models and one hidden layer of ReLUs. It needs no torch."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from dataworth.compute.simd.lanes import LANES, empty_lanes
from dataworth.games.gradient.learner import Objective
from dataworth.games.gradient.network import Network
from dataworth.games.gradient.steps import Data, Models, advance, train
from dataworth.games.problem import Problem, as_matrix

OUTPUTS_AT_ONCE = 2**18  # they are scored while still in the cache
STATE_AT_ONCE = 2**18
PRODUCTS_AT_ONCE = 2**25
DENSE_AT_ONCE = 2**20


def can_compile(network: Network) -> bool:
    return len(network.sizes) == 2 or (len(network.sizes) == 3 and network.activation == "relu")


@dataclass(frozen=True)
class CompiledLearner:
    network: Network
    X: sparse.csr_array  # float32, with a last column of ones
    valid_columns: Any  # X_valid likewise, transposed; sparse if it was given so
    objective: Objective

    shard_length = 1.0

    def seconds(self, depth: int) -> float:
        n_columns, n_valid = self.valid_columns.shape
        units = self.network.sizes[1]
        start = units * (self.valid_columns.size * 2e-11 + n_columns * 1e-9)
        step = 1e-7 + n_valid * self.objective.n_outputs * (1.5e-9 + units * 6e-11)
        return start + (depth + 1) * (step + self.objective.metric.extra_seconds)

    def scores(
        self, orders: np.ndarray, first: int, seeds: np.ndarray, rates: np.ndarray
    ) -> np.ndarray:
        n_columns, n_valid = self.valid_columns.shape
        depth, width = orders.shape[1], self.objective.n_outputs
        n_blocks = max(1, OUTPUTS_AT_ONCE // (n_valid * width * LANES))
        blocks = empty_lanes(n_blocks * n_valid * width).reshape(n_blocks, -1)
        n_steps = min(depth - first + 1, n_blocks * LANES)
        state_size = self.network.sizes[1] * (n_valid + n_columns)
        batch = max(1, min(n_blocks * LANES // n_steps, STATE_AT_ONCE // state_size))

        orders = np.ascontiguousarray(orders, np.int32)
        rows = np.flatnonzero(np.bincount(orders[:, first:].ravel()))
        keep_products = len(rows) * n_valid <= PRODUCTS_AT_ONCE
        slots = np.empty(self.X.shape[0], np.int32)
        products = self._products(rows if keep_products else rows[:0], slots)
        data = self._data()
        scores = np.empty((len(orders), depth - first + 1))

        for low in range(0, len(orders), batch):
            some = slice(low, low + batch)
            models = self._fresh_models(orders[some], seeds[some], rates[some])
            if first:
                train(data, models, first)
            state = self._first_layer(models.weights)
            for start in range(first, depth + 1, n_steps):
                stop = min(start + n_steps, depth + 1)
                if not keep_products:
                    taken = models.orders[:, max(first, start - 1) : stop - 1]
                    products = self._products(np.unique(taken), slots)
                diverged = advance(data, models, state, products, slots, first, start, stop, blocks)
                filled = blocks[: -(-len(diverged) // LANES)].reshape(-1, n_valid, width, LANES)
                found = self.objective.metric.score_lanes(filled, len(diverged))
                found[diverged] = -np.inf
                scores[some, start - first : stop - first] = found.reshape(-1, stop - start)
        return scores

    def _data(self) -> Data:
        X, objective = self.X, self.objective
        columns = X.indices.view(f"u{X.indices.itemsize}")  # unsigned spares Numba a check
        scaling = (objective.centre, objective.scale, np.float32(objective.limit))
        return Data(X.indptr, columns, X.data, objective.targets, not objective.n_classes, *scaling)

    def _fresh_models(self, orders: np.ndarray, seeds: np.ndarray, rates: np.ndarray) -> Models:
        layers = self.network.fresh_layers(seeds)
        layer_rates = np.repeat(rates[:, None], 2, axis=1)
        if self.network.sizes[-1] > self.objective.n_outputs:
            # Of two logits only the difference matters, and it moves twice as fast as either.
            layers[-1] = layers[-1][:, :, 1:] - layers[-1][:, :, :1]
            layer_rates[:, len(layers) - 1] *= 2
        if len(layers) == 1:
            layers.append(np.empty((len(seeds), 0, self.objective.n_outputs), np.float32))
        return Models(orders, layer_rates, *layers)

    def _first_layer(self, weights: np.ndarray) -> np.ndarray:
        """Its outputs, (models, units, validation rows)."""
        n_models, n_columns, units = weights.shape
        outputs = weights.transpose(0, 2, 1).reshape(-1, n_columns) @ self.valid_columns
        return np.ascontiguousarray(outputs).reshape(n_models, units, -1)

    def _products(self, rows: np.ndarray, slots: np.ndarray) -> np.ndarray:
        """These rows' dot products with each validation row; notes each row's place in slots."""
        slots[rows] = np.arange(len(rows))
        products = np.empty((len(rows), self.valid_columns.shape[1]), np.float32)
        block = max(1, DENSE_AT_ONCE // max(self.valid_columns.shape))
        for low in range(0, len(rows), block):
            some = self.X[rows[low : low + block]]
            if sparse.issparse(self.valid_columns):
                (some @ self.valid_columns).toarray(out=products[low : low + block])
            else:
                np.matmul(some.toarray(), self.valid_columns, out=products[low : low + block])
        return products


def compiled_learner(network: Network, problem: Problem, objective: Objective) -> CompiledLearner:
    def with_ones(X: Any) -> sparse.csr_array:
        parts = [as_matrix(X), as_matrix(np.ones((X.shape[0], 1)))]
        return sparse.hstack(parts, format="csr", dtype=np.float32)

    columns = with_ones(problem.X_valid).T.tocsr()
    valid_columns = columns if sparse.issparse(problem.X_valid) else columns.toarray()
    return CompiledLearner(network, with_ones(problem.X), valid_columns, objective)
