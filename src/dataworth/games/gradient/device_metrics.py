"""Accuracy and AUC in torch, so that a GPU sends back one number a model instead of its outputs.

Each takes the labels and a device, and returns a function of logits shaped (models, rows, k), with
k = 1 for two classes. That function never waits for the device.
"""

from collections.abc import Callable

import numpy as np
import torch
from torch import Tensor


def accuracy(labels: np.ndarray, device: str) -> Callable[[Tensor], Tensor]:
    y = torch.tensor(labels, device=device)

    def score(logits: Tensor) -> Tensor:
        predicted = logits[:, :, 0] > 0 if logits.shape[2] == 1 else logits.argmax(2)
        return (predicted == y).sum(1).double() / len(y)

    return score


def roc_auc(labels: np.ndarray, device: str) -> Callable[[Tensor], Tensor]:
    def rows(chosen: np.ndarray) -> Tensor:
        return torch.tensor(np.flatnonzero(chosen), device=device)

    sides = {c: (rows(labels == c), rows(labels != c)) for c in np.unique(labels).tolist()}

    def score(logits: Tensor) -> Tensor:
        if logits.shape[2] == 1:
            return _binary_auc(logits[:, :, 0], *sides[1])
        chances = logits.double().softmax(2)
        return torch.stack([_binary_auc(chances[:, :, c], *sides[c]) for c in sides]).mean(0)

    return score


def _binary_auc(scores: Tensor, positive_rows: Tensor, negative_rows: Tensor) -> Tensor:
    positives = scores.index_select(1, positive_rows).sort().values
    negatives = scores.index_select(1, negative_rows)
    not_above = torch.searchsorted(positives, negatives, right=True, out_int32=True)
    below = torch.searchsorted(positives, negatives, out_int32=True)
    n_pairs = positives.shape[1] * negatives.shape[1]
    return 1 - (not_above + below).sum(1).double() / (2 * n_pairs)


DEVICE_METRICS = {"accuracy": accuracy, "roc_auc": roc_auc}
