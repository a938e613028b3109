"""A small convolutional network for 8 × 8 digits."""

import numpy as np
import torch
from sklearn.base import BaseEstimator, ClassifierMixin
from torch import nn


def make_network() -> nn.Module:
    return nn.Sequential(
        nn.Unflatten(1, (1, 8, 8)),
        nn.Conv2d(1, 4, 3, stride=2, padding=1),
        nn.ReLU(),
        nn.Flatten(),
        nn.Linear(64, 2),
    )


class NetworkClassifier(ClassifierMixin, BaseEstimator):
    """The network with a fit of its own, which leave-one-out needs. Every fit starts alike."""

    def __init__(self, epochs: int = 30, random_state: int | None = None) -> None:
        self.epochs, self.random_state = epochs, random_state

    def fit(self, X: np.ndarray, y: np.ndarray) -> "NetworkClassifier":
        self.classes_, codes = np.unique(y, return_inverse=True)
        torch.manual_seed(self.random_state)
        self.network_ = make_network()
        images, labels = torch.tensor(X, dtype=torch.float32), torch.tensor(codes)
        optimiser = torch.optim.Adam(self.network_.parameters(), lr=0.03)
        for _ in range(self.epochs):
            optimiser.zero_grad()
            nn.functional.cross_entropy(self.network_(images), labels).backward()
            optimiser.step()
        return self

    def predict(self, X: np.ndarray) -> np.ndarray:
        logits = self.network_(torch.tensor(X, dtype=torch.float32))
        return self.classes_[logits.argmax(dim=1).numpy()]
