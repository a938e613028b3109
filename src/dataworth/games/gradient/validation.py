"""The validation rows on a device, and the scores of torch models on them."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import Tensor
from torch.overrides import TorchFunctionMode

from dataworth.games.gradient.device_metrics import DEVICE_METRICS
from dataworth.games.gradient.learner import Objective


class Validation:
    """`chunk` rows pass through a model at once."""

    def __init__(
        self, X: Any, objective: Objective, device: str, chunk: int, channels_last: bool
    ) -> None:
        self.objective, self.device = objective, device
        X = X if sparse.issparse(X) else as_tensor(X, device)
        X = X.to(memory_format=torch.channels_last) if channels_last else X
        self.chunks = [X[low : low + chunk] for low in range(0, X.shape[0], chunk)]
        on_device = DEVICE_METRICS.get(objective.metric.name) if device != "cpu" else None
        self.metric = on_device(as_tensor(objective.y_valid, device)) if on_device else None
        self.tanh = _NumPyTanh() if device == "cpu" else None

    def outputs(self, forward: Callable[[Tensor], Tensor]) -> Tensor:
        """`forward` takes rows to outputs whose last two axes are the rows and their k numbers."""
        parts = [forward(as_tensor(X, self.device)) for X in self.chunks]
        return parts[0] if len(parts) == 1 else torch.cat(parts, dim=-2)

    def outputs_of_one(self, forward: Callable[[Tensor], Tensor]) -> Tensor:
        """The same for a single model, without gradients."""
        if self.tanh is None:
            return self.outputs(forward)
        with self.tanh:
            outputs = self.outputs(forward)
        if not self.tanh.was_called:
            self.tanh = None  # It slows every other function a little.
        return outputs

    def scores(self, outputs: Tensor) -> Tensor:
        """From outputs shaped (models, rows, k). A model that has diverged scores -inf."""
        objective = self.objective
        is_sound = outputs.abs().amax(dim=(1, 2)) < objective.limit
        outputs = outputs.nan_to_num(0, 0, 0)  # scorers raise on NaN
        if not objective.n_classes:
            outputs = outputs.double() * objective.scale + objective.centre
        elif outputs.shape[2] > objective.n_outputs:
            outputs = outputs[:, :, 1:] - outputs[:, :, :1]
        if self.metric:
            scores = self.metric(outputs)
        else:
            scores = as_tensor(objective.metric.score_logits(outputs.cpu().numpy()), self.device)
        return scores.where(is_sound, -torch.inf)


class _NumPyTanh(TorchFunctionMode):
    """On AMD processors torch's tanh takes over ten times as long, and most of a small model's."""

    was_called = False

    def __torch_function__(
        self, func: Any, types: Any, args: Sequence[Any] = (), kwargs: Any = None
    ) -> Any:
        if func in (torch.tanh, Tensor.tanh) and not kwargs and args[0].dtype == torch.float32:
            self.was_called = True
            return torch.as_tensor(np.tanh(args[0].detach().numpy()))
        return func(*args, **(kwargs or {}))


def as_tensor(rows: Any, device: str) -> Tensor:
    if isinstance(rows, Tensor):
        return rows
    # A copy: workers are handed read-only arrays.
    return torch.tensor(rows.toarray() if sparse.issparse(rows) else rows, device=device)
