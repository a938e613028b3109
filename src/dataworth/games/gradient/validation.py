"""The validation rows on a device, and the scores of torch models on them."""

from collections.abc import Callable
from typing import Any

import torch
from scipy import sparse
from torch import Tensor

from dataworth.games.gradient.device_metrics import DEVICE_METRICS
from dataworth.games.gradient.learner import Objective
from dataworth.games.gradient.modules import as_tensor

# Sparse rows with more cells than this are made dense a chunk at a time, at every step.
CELLS_KEPT_DENSE = 2**24


class Validation:
    """`chunk` rows pass through a model at once."""

    def __init__(
        self, X: Any, objective: Objective, device: str, chunk: int, channels_last: bool
    ) -> None:
        self.objective, self.device = objective, device
        if not sparse.issparse(X) or X.shape[0] * X.shape[1] <= CELLS_KEPT_DENSE:
            X = as_tensor(X, device).contiguous()
            X = X.to(memory_format=torch.channels_last) if channels_last else X
        self.chunks = [X[low : low + chunk] for low in range(0, X.shape[0], chunk)]
        # A scorer of the user's has no formula, whatever it is called.
        is_wanted = device != "cpu" and objective.metric.formula
        on_device = DEVICE_METRICS.get(objective.metric.name) if is_wanted else None
        self.metric = on_device(objective.y_valid, device) if on_device else None

    def outputs(self, forward: Callable[[Tensor], Tensor]) -> Tensor:
        """`forward` takes rows to outputs whose last two axes are the rows and their k numbers."""
        parts = [forward(as_tensor(X, self.device)) for X in self.chunks]
        return parts[0] if len(parts) == 1 else torch.cat(parts, dim=-2)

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
