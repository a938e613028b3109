"""Any torch module, on any device: many orderings advance at once as one batched model."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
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

CPU_BYTES = 2**25  # for one batch; larger ones fall out of the cache
SHARE_OF_FREE_DEVICE_MEMORY = 0.2  # several workers may share a device

State = dict[str, Tensor]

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
        overhead = self.objective.extra_seconds + (0 if self.batches else 3e-4)
        start = 0 if self.network else 1e-4
        return start + (depth + 1) * (len(self.objective.y_valid) * per_row / speed + overhead)

    def scores(
        self, orders: np.ndarray, first: int, seeds: np.ndarray, rates: np.ndarray
    ) -> np.ndarray:
        with isolated(self.device):
            run = _Run(self)
            batches = [slice(low, low + run.batch) for low in range(0, len(orders), run.batch)]
            return np.vstack([run.scores(orders[b], first, seeds[b], rates[b]) for b in batches])

    def try_batching(self) -> None:
        """Takes a step in two models at once, and scores them; torch raises if it cannot."""
        with isolated(self.device):
            run = _Run(self)
            run.scored_together = 2
            run.scores(np.zeros((2, 1), np.int32), 1, np.arange(2), np.zeros(2, np.float32))


class _Run:
    """A private copy of the module, with the validation rows on the device."""

    def __init__(self, learner: TorchLearner):
        self.learner, self.device = learner, learner.device
        self.module = modules.unpack(learner.packed, self.device)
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
        self.scored_together = max(1, floats // (n_valid * (learner.floats_per_row + 8)))

    def scores(
        self, orders: np.ndarray, first: int, seeds: np.ndarray, rates: np.ndarray
    ) -> np.ndarray:
        parameters, buffers = self._fresh(seeds)
        step_sizes = as_tensor(rates, self.device)
        scores = []
        for done in range(orders.shape[1] + 1):
            if done:
                self._step(parameters, buffers, orders[:, done - 1], step_sizes)
            if done >= first:
                scores.append(self._score(parameters, buffers))
        return torch.stack(scores, dim=1).cpu().numpy()

    def _fresh(self, seeds: np.ndarray) -> tuple[State, State]:
        """The parameters, stacked over orderings, and the buffers of a lone ordering."""
        current = modules.trainable(self.template)
        if self.learner.network:
            layers = [torch.from_numpy(a) for a in self.learner.network.fresh_layers(seeds)]
            stacks = [part for layer in layers for part in (layer[:, :-1].mT, layer[:, -1])]
        else:
            stacks = [value.new_empty(len(seeds), *value.shape) for value in current.values()]
            for index, seed in enumerate(seeds):
                self.reset(int(seed))
                for stack, value in zip(stacks, current.values(), strict=True):
                    stack[index] = value.detach()
        parameters = {
            name: stack.to(self.device).contiguous().requires_grad_()
            for name, stack in zip(current, stacks, strict=True)
        }
        if self.learner.batches:
            return parameters, {}
        if self.device != "cpu":
            torch.cuda.manual_seed(int(seeds[0]))  # for dropout
        buffers = self.template.named_buffers()
        return parameters, {name: value.to(self.device, copy=True) for name, value in buffers}

    def _outputs(self, parameters: State, buffers: State, X: Tensor, shared: bool) -> Tensor:
        """(orderings, rows, k), for rows that all orderings share or that each has to itself."""

        def forward(own: State, rows: Tensor) -> Tensor:
            return functional_call(self.module, own | buffers, (rows,)).reshape(len(rows), -1)

        if len(next(iter(parameters.values()))) > 1:
            return vmap(forward, in_dims=(0, None if shared else 0))(parameters, X)
        lone = {name: stack[0] for name, stack in parameters.items()}
        return forward(lone, X if shared else X[0])[None]

    def _step(self, parameters: State, buffers: State, rows: np.ndarray, rates: Tensor) -> None:
        objective = self.learner.objective
        X = as_tensor(self.learner.X[rows], self.device)
        outputs = self._outputs(parameters, buffers, X[:, None], shared=False)[:, 0]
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
        values = list(parameters.values())
        changes = torch.autograd.grad((losses * rates).sum(), values, materialize_grads=True)
        with torch.no_grad():
            for value, change in zip(values, changes, strict=True):
                value -= change

    @torch.no_grad()
    def _score(self, parameters: State, buffers: State) -> Tensor:
        for part in self.in_training:
            part.training = False
        scores = []
        pieces = [stack.split(self.scored_together) for stack in parameters.values()]
        for stacks in zip(*pieces, strict=True):
            some = dict(zip(parameters, stacks, strict=True))
            chunks = (as_tensor(chunk, self.device) for chunk in self.valid_chunks)
            outputs = [self._outputs(some, buffers, X, shared=True) for X in chunks]
            scores.append(self._judge(torch.cat(outputs, dim=1)))
        for part in self.in_training:
            part.training = True
        return torch.cat(scores)

    def _judge(self, outputs: Tensor) -> Tensor:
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
