"""Gradient Shapley's own game, started from zero weights so that its orders can be enumerated."""

from itertools import permutations

import numpy as np
import torch
from scipy.special import expit

from papers.data import Data

LEARNING_RATE = 0.1


class LinearFromZero(torch.nn.Module):
    def __init__(self, n_columns: int) -> None:
        super().__init__()
        self.weights = torch.nn.Parameter(torch.zeros(n_columns, 1))

    def reset_parameters(self) -> None:
        torch.nn.init.zeros_(self.weights)

    def forward(self, rows: torch.Tensor) -> torch.Tensor:
        return rows @ self.weights


def enumerate_orders(train: Data, valid: Data) -> np.ndarray:
    """Each row's mean gain in accuracy from its gradient step, over every order."""
    orders = np.array(list(permutations(range(len(train.y)))))
    weights = np.zeros((len(orders), train.X.shape[1]))
    scores = [np.full(len(orders), np.mean(valid.y == 0))]
    for rows in orders.T:
        misses = expit((weights * train.X[rows]).sum(axis=1)) - train.y[rows]
        weights -= LEARNING_RATE * misses[:, None] * train.X[rows]
        scores.append(((weights @ valid.X.T > 0) == valid.y).mean(axis=1))
    return np.bincount(orders.T.ravel(), np.diff(scores, axis=0).ravel()) / len(orders)
