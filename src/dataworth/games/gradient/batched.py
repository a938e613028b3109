"""Any torch module, on any device: many orderings advance at once as one batched model."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.func import functional_call, vmap
from torch.nn import functional

from dataworth.base.errors import InputError
from dataworth.compute.devices import default_device, repeatable_torch
from dataworth.games.gradient import modules
from dataworth.games.gradient.learner import Objective, StepLearner
from dataworth.games.gradient.network import Network
from dataworth.games.gradient.validation import Validation, as_tensor

FEWEST_WORTH_BATCHING = 3
CPU_BYTES = 2**23  # for one batch; larger ones fall out of the cache
SHARE_OF_FREE_DEVICE_MEMORY = 0.2  # several workers may share a device
# On a CPU, models with more numbers than this in a validation pass are scored one at a time.
FLOATS_WORTH_A_CALL = 20_000
GPU_SPEED = 50  # over one core; a guess
OUT_OF_MEMORY = (torch.OutOfMemoryError, MemoryError)

_global_state = threading.Lock()


@dataclass(frozen=True)
class TorchLearner:
    """Each worker runs this on its own device. `expects_gpu` only sets the cost model."""

    packed: bytes
    network: Network | None  # a built-in model starts from the same parameters on every path
    X: Any
    X_valid: Any
    objective: Objective
    expects_gpu: bool
    floats_per_row: int  # in all the layers' outputs
    n_parameters: int
    channels_last: bool = False
    batches: bool = True
    kernel: StepLearner | None = None  # the same model, for a worker without a GPU

    @property
    def shard_length(self) -> float:
        """Torch takes as long over a step of one small model as over a step of dozens."""
        return 16.0 if self.batches else 1.0

    def seconds(self, depth: int) -> float:
        per_row = self.n_parameters * 3e-11 + self.floats_per_row * 3e-10
        speed = GPU_SPEED if self.expects_gpu and self.batches else 1
        overhead = self.objective.metric.extra_seconds + (0 if self.batches else 2e-4)
        start = 0 if self.network else 1e-4
        return start + (depth + 1) * (len(self.objective.y_valid) * per_row / speed + overhead)

    def scores(
        self, orders: np.ndarray, first: int, seeds: np.ndarray, rates: np.ndarray
    ) -> np.ndarray:
        device = default_device()
        if device == "cpu" and self.kernel:
            return self.kernel.scores(orders, first, seeds, rates)
        with isolated(device):
            floats = _budget_bytes(device) // 4
            # Another process can take the memory, and a layer can need more than its outputs.
            while True:
                with suppress(*OUT_OF_MEMORY):
                    return _Run(self, device, floats).scores(orders, first, seeds, rates)
                if floats < self.floats_per_row:
                    raise InputError(
                        f"The {'CPU' if device == 'cpu' else 'GPU'} ran out of memory with one "
                        "copy of the module; free some, or use fewer workers or a smaller module."
                    )
                floats //= 8

    def try_batching(self) -> None:
        """Takes a step in two models at once, and scores them; torch raises if it cannot."""
        # A shortage of memory says nothing of batching, and `scores` deals with it.
        with isolated("cpu"), suppress(*OUT_OF_MEMORY):
            run = _Run(self, "cpu", CPU_BYTES // 4)
            run.scores_in_turn = False  # as on a GPU
            run.scores_together(
                np.zeros((2, 1), np.int32), 1, np.arange(2), np.zeros(2, np.float32)
            )


class _Run:
    """A private copy of the module on a device, with room for about `floats` numbers."""

    def __init__(self, learner: TorchLearner, device: str, floats: int):
        self.learner, self.device, self.floats = learner, device, floats
        self.module = modules.unpack(learner.packed, device)
        self.parameters = modules.trainable(self.module)
        self.places = modules.places(self.module)
        self.in_training = [part for part in self.module.modules() if part.training]
        # Parameters are drawn on the CPU, so that they are the same on every device.
        self.template = modules.unpack(learner.packed, "cpu")
        self.reset = modules.Resetter(self.template)

        n_valid, per_row = len(learner.objective.y_valid), learner.floats_per_row
        chunk, channels_last = max(1, floats // per_row), learner.channels_last and device == "cpu"
        self.valid = Validation(learner.X_valid, learner.objective, device, chunk, channels_last)
        self.scores_in_turn = device == "cpu" and n_valid * per_row > FLOATS_WORTH_A_CALL

    def scores(
        self, orders: np.ndarray, first: int, seeds: np.ndarray, rates: np.ndarray
    ) -> np.ndarray:
        learner = self.learner
        batch = self.floats // (3 * (learner.n_parameters + learner.floats_per_row))
        together = learner.batches and min(batch, len(orders)) >= FEWEST_WORTH_BATCHING
        advance, batch = (self.scores_together, batch) if together else (self.scores_alone, 1)
        parts = (slice(low, low + batch) for low in range(0, len(orders), batch))
        return np.vstack([advance(orders[some], first, seeds[some], rates[some]) for some in parts])

    def _scored_together(self, in_turn: bool) -> int:
        """How many models there is room to score at once."""
        learner = self.learner
        per_row = 8 * learner.objective.n_outputs + (0 if in_turn else learner.floats_per_row)
        a_model = len(learner.objective.y_valid) * per_row + 2 * learner.n_parameters
        return max(1, self.floats // a_model)

    def scores_together(
        self, orders: np.ndarray, first: int, seeds: np.ndarray, rates: np.ndarray
    ) -> np.ndarray:
        stacks, step_sizes = self._fresh(seeds), as_tensor(rates, self.device)
        steps, forward = self._steps(orders), vmap(self._forward_with)
        depth, room = orders.shape[1], self._scored_together(self.scores_in_turn)
        waiting, scores = [], []
        for done in range(depth + 1):
            if done:
                X, targets = next(steps)
                leaves = [stack.detach().requires_grad_() for stack in stacks]
                outputs = forward(tuple(leaves), X[:, None])[:, 0]
                changes = self._changes(leaves, outputs, targets, step_sizes)
                stacks = [a - b for a, b in zip(stacks, changes, strict=True)]
            if done >= first:
                waiting.append(stacks)
            # Few orderings fill a batch with the models of several steps.
            if (len(waiting) + 1) * len(orders) > room or done == depth:
                pieces = [torch.cat(same).split(room) for same in zip(*waiting, strict=True)]
                scores += [self._score_stacks(some) for some in zip(*pieces, strict=True)]
                waiting = []
        return torch.cat(scores).reshape(-1, len(orders)).T.cpu().numpy()

    def scores_alone(
        self, orders: np.ndarray, first: int, seeds: np.ndarray, rates: np.ndarray
    ) -> np.ndarray:
        """One ordering, trained in the module itself."""
        parameters, step_sizes = list(self.parameters.values()), as_tensor(rates, self.device)
        self._load([stack[0] for stack in self._fresh(seeds)])
        for buffer, fresh in zip(self.module.buffers(), self.template.buffers(), strict=True):
            buffer.copy_(fresh)
        if self.device != "cpu":
            torch.cuda.manual_seed(int(seeds[0]))  # for dropout
        steps, depth, room = self._steps(orders), orders.shape[1], self._scored_together(True)
        waiting, scores = [], []
        for done in range(depth + 1):
            if done:
                X, targets = next(steps)
                changes = self._changes(parameters, self._forward(X), targets, step_sizes)
                with torch.no_grad():
                    for value, change in zip(parameters, changes, strict=True):
                        value -= change
            if done >= first:
                with self._evaluating():
                    waiting.append(self.valid.outputs_of_one(self._forward))
            if len(waiting) == room or (waiting and done == depth):
                scores.append(self.valid.scores(torch.stack(waiting)))
                waiting = []
        return torch.cat(scores)[None].cpu().numpy()

    def _steps(self, orders: np.ndarray) -> Iterator[tuple[Tensor, Tensor]]:
        """Each step's rows and targets. They are sent many at once, as sending stalls a GPU."""
        X, targets = self.learner.X, self.learner.objective.targets
        row_size = int(np.prod(X.shape[1:]))
        n_steps = max(1, min(self.floats, 2**24) // (4 * len(orders) * row_size))
        for low in range(0, orders.shape[1], n_steps):
            rows = orders[:, low : low + n_steps].T.ravel()
            sent = (as_tensor(part[rows], self.device).split(len(orders)) for part in (X, targets))
            yield from zip(*sent, strict=True)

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

    def _load(self, values: Sequence[Tensor]) -> None:
        for parameter, value in zip(self.parameters.values(), values, strict=True):
            parameter.data.copy_(value)

    def _forward(self, X: Tensor) -> Tensor:
        return self.module(X).reshape(X.shape[0], -1)

    def _forward_with(self, parameters: Sequence[Tensor], X: Tensor) -> Tensor:
        named = {name: parameters[at] for name, at in self.places.items()}
        return functional_call(self.module, named, (X,), tie_weights=False).reshape(len(X), -1)

    def _changes(
        self, parameters: list[Tensor], outputs: Tensor, targets: Tensor, rates: Tensor
    ) -> Sequence[Tensor]:
        """Each parameter's gradient times the rate, from outputs on one row an ordering."""
        targets = targets.to(outputs.dtype)
        if not self.learner.objective.n_classes:
            losses = (outputs[:, 0] - targets) ** 2
        elif outputs.shape[1] == 1:
            losses = functional.binary_cross_entropy_with_logits(
                outputs[:, 0], targets, reduction="none"
            )
        else:
            losses = functional.cross_entropy(outputs, targets.long(), reduction="none")
        # No ordering's loss depends on another's parameters, so one backward pass serves all.
        return torch.autograd.grad(losses, parameters, rates, materialize_grads=True)

    def _score_stacks(self, stacks: Sequence[Tensor]) -> Tensor:
        with self._evaluating():
            if not self.scores_in_turn:
                forward = partial(vmap(self._forward_with, in_dims=(0, None)), stacks)
                return self.valid.scores(self.valid.outputs(forward))
            # One model's numbers stay in the cache, and lie as torch's own kernels want them.
            outputs = []
            for values in zip(*stacks, strict=True):
                self._load(values)
                outputs.append(self.valid.outputs_of_one(self._forward))
            return self.valid.scores(torch.stack(outputs))

    @contextmanager
    def _evaluating(self) -> Iterator[None]:
        for part in self.in_training:
            part.training = False
        with torch.no_grad():
            yield
        for part in self.in_training:
            part.training = True


def _budget_bytes(device: str) -> int:
    if device == "cpu":
        return CPU_BYTES
    cached = torch.cuda.memory_reserved() - torch.cuda.memory_allocated()
    return int((torch.cuda.mem_get_info()[0] + cached) * SHARE_OF_FREE_DEVICE_MEMORY)


@contextmanager
def isolated(device: str) -> Iterator[None]:
    """One thread, with gradients on; torch's generators and settings are put back after."""
    devices = [] if device == "cpu" else [torch.cuda.current_device()]
    with _global_state, torch.random.fork_rng(devices), torch.enable_grad(), repeatable_torch():
        yield
