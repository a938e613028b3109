"""Accuracy and AUC in torch, so that a GPU sends back one number a model instead of its outputs."""

import torch


def accuracy(logits: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
    """Logits are (models, rows, k), with k = 1 for two classes."""
    predicted = logits[:, :, 0] > 0 if logits.shape[2] == 1 else logits.argmax(2)
    return (predicted == y).sum(1).double() / len(y)


def roc_auc(logits: torch.Tensor, y: torch.Tensor) -> torch.Tensor:
    if logits.shape[2] == 1:
        return _binary_auc(logits[:, :, 0], y == 1)
    chances = logits.double().softmax(2)
    return torch.stack([_binary_auc(chances[:, :, code], y == code) for code in y.unique()]).mean(0)


def _binary_auc(scores: torch.Tensor, is_positive: torch.Tensor) -> torch.Tensor:
    positives = scores[:, is_positive].sort().values
    negatives = scores[:, ~is_positive].contiguous()
    not_above = torch.searchsorted(positives, negatives, right=True, out_int32=True)
    below = torch.searchsorted(positives, negatives, out_int32=True)
    n_pairs = positives.shape[1] * negatives.shape[1]
    return 1 - (not_above + below).sum(1).double() / (2 * n_pairs)


DEVICE_METRICS = {"accuracy": accuracy, "roc_auc": roc_auc}
