"""Any torch module, on any device: many orderings advance at once as one batched model."""

import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from scipy import sparse
from torch import Tensor
from torch.func import functional_call, vmap
from torch.nn import functional

from dataworth.games.gradient import modules
from dataworth.games.gradient.device_metrics import DEVICE_METRICS
from dataworth.games.gradient.learner import Objective
from dataworth.games.gradient.network import Network

FEWEST_WORTH_BATCHING = 3
CPU_BYTES = 2**23  # for one batch; larger ones fall out of the cache
SHARE_OF_FREE_DEVICE_MEMORY = 0.2  # several workers may share a device

_global_state = threading.Lock()


@dataclass(frozen=True)
class TorchLearner:
    packed: bytes
    network: Network | None  # a built-in model starts from the same parameters on every path
    X: Any
    X_valid: Any
    objective: Objective
    device: str
    scores_on_device: bool
    batches: bool = True
    floats_per_row: int = 0  # in all the layers' outputs
    n_parameters: int = 0

    def seconds(self, depth: int) -> float:
        per_row = self.n_parameters * 3e-11 + self.floats_per_row * 1e-9
        speed = 1 if self.device == "cpu" else 50
        overhead = self.objective.metric.extra_seconds + (0 if self.batches else 3e-4)
        start = 0 if self.network else 1e-4
        return start + (depth + 1) * (len(self.objective.y_valid) * per_row / speed + overhead)

    def scores(
        self, orders: np.ndarray, first: int, seeds: np.ndarray, rates: np.ndarray
    ) -> np.ndarray:
        with isolated(self.device):
            run = _Run(self)
            scores = []
            batch = run.batch if min(run.batch, len(orders)) >= FEWEST_WORTH_BATCHING else 1
            advance = run.scores_together if batch > 1 else run.scores_alone
            for low in range(0, len(orders), batch):
                some = slice(low, low + batch)
                scores.append(advance(orders[some], first, seeds[some], rates[some]))
            return np.vstack(scores)

    def try_batching(self) -> None:
        """Takes a step in two models at once, and scores them; torch raises if it cannot."""
        with isolated(self.device):
            run = _Run(self)
            run.scores_together(
                np.zeros((2, 1), np.int32), 1, np.arange(2), np.zeros(2, np.float32)
            )


class _Run:
    """A private copy of the module, with the validation rows on the device."""

    def __init__(self, learner: TorchLearner):
        self.learner, self.device = learner, learner.device
        self.module = modules.unpack(learner.packed, self.device)
        self.parameters = modules.trainable(self.module)
        self.in_training = [part for part in self.module.modules() if part.training]
        # Parameters are drawn on the CPU, so that they are the same on every device.
        self.template = modules.unpack(learner.packed, "cpu")
        self.reset = modules.Resetter(self.template)
        self.y_valid = as_tensor(learner.objective.y_valid, self.device)

        n_valid, floats = len(self.y_valid), _budget_bytes(self.device) // 4
        chunk = max(1, min(n_valid, floats // learner.floats_per_row))
        X_valid = learner.X_valid
        X_valid = X_valid if sparse.issparse(X_valid) else as_tensor(X_valid, self.device)
        self.valid_chunks = [X_valid[low : low + chunk] for low in range(0, n_valid, chunk)]
        # A step needs far less memory than a score, so more models take it together.
        step_floats = 3 * (learner.n_parameters + learner.floats_per_row)
        self.batch = max(1, floats // step_floats) if learner.batches else 1
        score_floats = n_valid * (learner.floats_per_row + 8) + 2 * learner.n_parameters
        self.scored_together = max(1, floats // score_floats)

    def scores_together(
        self, orders: np.ndarray, first: int, seeds: np.ndarray, rates: np.ndarray
    ) -> np.ndarray:
        stacks, step_sizes = self._fresh(seeds), as_tensor(rates, self.device)
        depth, waiting, scores = orders.shape[1], [], []
        for done in range(depth + 1):
            if done:
                stacks = [stack.detach().requires_grad_() for stack in stacks]
                X = as_tensor(self.learner.X[orders[:, done - 1]], self.device)
                outputs = vmap(self._forward_with)(stacks, X[:, None])[:, 0]
                changes = self._changes(stacks, outputs, orders[:, done - 1], step_sizes)
                stacks = [a.detach() - b for a, b in zip(stacks, changes, strict=True)]
            if done >= first:
                waiting.append(stacks)
            # Few orderings fill a batch with the models of several steps.
            if (len(waiting) + 1) * len(orders) > self.scored_together or done == depth:
                scores += self._score_stacks(waiting)
                waiting = []
        return torch.cat(scores).reshape(-1, len(orders)).T.cpu().numpy()

    def scores_alone(
        self, orders: np.ndarray, first: int, seeds: np.ndarray, rates: np.ndarray
    ) -> np.ndarray:
        """One ordering, trained in the module itself."""
        parameters, step_sizes = list(self.parameters.values()), as_tensor(rates, self.device)
        with torch.no_grad():
            for value, stack in zip(parameters, self._fresh(seeds), strict=True):
                value.copy_(stack[0])
            for buffer, fresh in zip(self.module.buffers(), self.template.buffers(), strict=True):
                buffer.copy_(fresh)
        if self.device != "cpu":
            torch.cuda.manual_seed(int(seeds[0]))  # for dropout
        scores = []
        for done in range(orders.shape[1] + 1):
            if done:
                rows = orders[:, done - 1]
                outputs = self._forward(as_tensor(self.learner.X[rows], self.device))
                changes = self._changes(parameters, outputs, rows, step_sizes)
                with torch.no_grad():
                    for value, change in zip(parameters, changes, strict=True):
                        value -= change
            if done >= first:
                scores.append(self._score(lambda X: self._forward(X)[None]))
        return torch.cat(scores)[None].cpu().numpy()

    def _fresh(self, seeds: np.ndarray) -> list[Tensor]:
        """Each trainable parameter, stacked over orderings."""
        if self.learner.network:
            layers = [torch.from_numpy(a) for a in self.learner.network.fresh_layers(seeds)]
            stacks = [part for layer in layers for part in (layer[:, :-1].mT, layer[:, -1])]
        else:
            current = modules.trainable(self.template).values()
            stacks = [value.new_empty(len(seeds), *value.shape) for value in current]
            for index, seed in enumerate(seeds):
                self.reset(int(seed))
                for stack, value in zip(stacks, current, strict=True):
                    stack[index] = value.detach()
        return [stack.to(self.device).contiguous() for stack in stacks]

    def _forward(self, X: Tensor) -> Tensor:
        return self.module(X).reshape(len(X), -1)

    def _forward_with(self, parameters: Sequence[Tensor], X: Tensor) -> Tensor:
        named = dict(zip(self.parameters, parameters, strict=True))
        return functional_call(self.module, named, (X,)).reshape(len(X), -1)

    def _changes(
        self, parameters: list[Tensor], outputs: Tensor, rows: np.ndarray, rates: Tensor
    ) -> Sequence[Tensor]:
        """Each parameter's gradient times the rate, from outputs on one row an ordering."""
        objective = self.learner.objective
        targets = as_tensor(objective.targets[rows], self.device).to(outputs.dtype)
        if not objective.n_classes:
            losses = (outputs[:, 0] - targets) ** 2
        elif outputs.shape[1] == 1:
            losses = functional.binary_cross_entropy_with_logits(
                outputs[:, 0], targets, reduction="none"
            )
        else:
            losses = functional.cross_entropy(outputs, targets.long(), reduction="none")
        # No ordering's loss depends on another's parameters, so one backward pass serves all.
        return torch.autograd.grad(losses, parameters, rates, materialize_grads=True)

    def _score_stacks(self, steps: list[list[Tensor]]) -> list[Tensor]:
        pieces = [torch.cat(same).split(self.scored_together) for same in zip(*steps, strict=True)]
        forward = vmap(self._forward_with, in_dims=(0, None))
        return [self._score(partial(forward, some)) for some in zip(*pieces, strict=True)]

    @torch.no_grad()
    def _score(self, forward: Callable[[Tensor], Tensor]) -> Tensor:
        """`forward` takes validation rows to outputs shaped (models, rows, k)."""
        for part in self.in_training:
            part.training = False
        outputs = torch.cat([forward(as_tensor(X, self.device)) for X in self.valid_chunks], dim=1)
        for part in self.in_training:
            part.training = True
        objective = self.learner.objective
        is_sound = outputs.abs().amax(dim=(1, 2)) < objective.limit
        outputs.nan_to_num_(0, 0, 0)  # scorers raise on NaN
        if not objective.n_classes:
            outputs = outputs.double() * objective.scale + objective.centre
        elif outputs.shape[2] > objective.n_outputs:
            outputs = outputs[:, :, 1:] - outputs[:, :, :1]
        if self.learner.scores_on_device:
            scores = DEVICE_METRICS[objective.metric.name](outputs, self.y_valid)
        else:
            scores = as_tensor(objective.metric.score_logits(outputs.cpu().numpy()), self.device)
        return scores.where(is_sound, -torch.inf)


def as_tensor(rows: Any, device: str) -> Tensor:
    if isinstance(rows, Tensor):
        return rows
    # A copy: workers are handed read-only arrays.
    return torch.tensor(rows.toarray() if sparse.issparse(rows) else rows, device=device)


def _budget_bytes(device: str) -> int:
    if device == "cpu":
        return CPU_BYTES
    cached = torch.cuda.memory_reserved() - torch.cuda.memory_allocated()
    return int((torch.cuda.mem_get_info()[0] + cached) * SHARE_OF_FREE_DEVICE_MEMORY)


@contextmanager
def isolated(device: str) -> Iterator[None]:
    """One thread, with gradients on; torch's generators and thread count are put back after."""
    devices = [] if device == "cpu" else [torch.cuda.current_device()]
    with _global_state, torch.random.fork_rng(devices), torch.enable_grad():
        n_threads = torch.get_num_threads()
        torch.set_num_threads(1)
        try:
            yield
        finally:
            torch.set_num_threads(n_threads)
