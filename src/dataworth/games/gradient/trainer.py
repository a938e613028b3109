"""Gradient steps in a private copy of a torch module, for one ordering or many at once."""

from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.func import functional_call, vmap
from torch.nn import functional

from dataworth.games.gradient import modules
from dataworth.games.gradient.calls import Dropout, Masking
from dataworth.games.gradient.learner import Objective
from dataworth.games.gradient.modules import as_tensor
from dataworth.games.gradient.network import Network

CELLS_SENT_AT_ONCE = 2**22


@dataclass(frozen=True)
class Training:
    """A packed module, and the rows that it learns from."""

    packed: bytes
    network: Network | None  # a built-in model starts from the same parameters on every path
    X: Any
    objective: Objective
    dropouts: tuple[Dropout, ...] = ()


class Step(NamedTuple):
    """Each trainable parameter after a step, and the step's row, all stacked over orderings."""

    stacks: list[Tensor]
    rows: Tensor  # empty before the first step


class Trainer:
    """It has room for about `floats` numbers on the device."""

    def __init__(self, training: Training, device: str, floats: int) -> None:
        self.training, self.device, self.floats = training, device, floats
        self.module = modules.unpack(training.packed, device)
        self.parameters = list(modules.trainable(self.module).values())
        self.places = modules.places(self.module)
        # Parameters are drawn on the CPU, so that they are the same on every device.
        self.template = modules.unpack(training.packed, "cpu")
        self.reset = modules.Resetter(self.template)

    def together(self, orders: np.ndarray, seeds: np.ndarray, rates: np.ndarray) -> Iterator[Step]:
        """The models of all orderings, before the first step and after each."""
        (stacks, generators), step_sizes = self._fresh(seeds), as_tensor(rates, self.device)
        forward = vmap(self.forward_with)
        yield Step(stacks, stacks[0].new_empty(len(orders), 0))
        for X, targets in self._rows(orders):
            leaves = [stack.detach().requires_grad_() for stack in stacks]
            outputs = forward(leaves, X[:, None], *self._masks(generators))[:, 0]
            changes = self._changes(leaves, outputs, targets, step_sizes)
            stacks = [a - b for a, b in zip(stacks, changes, strict=True)]
            yield Step(stacks, X.reshape(len(X), -1))

    def alone(self, orders: np.ndarray, seeds: np.ndarray, rates: np.ndarray) -> Iterator[Tensor]:
        """Trains the module itself on one ordering. Yields an empty row at first, then each."""
        (stacks, generators), step_sizes = self._fresh(seeds), as_tensor(rates, self.device)
        with torch.no_grad():
            for parameter, stack in zip(self.parameters, stacks, strict=True):
                parameter.copy_(stack[0])
            for buffer, fresh in zip(self.module.buffers(), self.template.buffers(), strict=True):
                buffer.copy_(fresh)
        if self.device == "cuda":
            torch.cuda.manual_seed(int(seeds[0]))  # for random layers
        yield stacks[0].new_empty(0)
        for X, targets in self._rows(orders):
            masks = [mask[0] for mask in self._masks(generators)]
            with Masking(masks) if masks else nullcontext():
                outputs = self.forward(X)
            changes = self._changes(self.parameters, outputs, targets, step_sizes)
            with torch.no_grad():
                for parameter, change in zip(self.parameters, changes, strict=True):
                    parameter -= change
            yield X.flatten()

    def forward(self, X: Tensor) -> Tensor:
        return self.module(X).reshape(X.shape[0], -1)

    def forward_with(self, parameters: Sequence[Tensor], X: Tensor, *masks: Tensor) -> Tensor:
        named = {name: parameters[at] for name, at in self.places.items()}
        with Masking(masks) if masks else nullcontext():
            return functional_call(self.module, named, (X,), tie_weights=False).reshape(len(X), -1)

    def _rows(self, orders: np.ndarray) -> Iterator[tuple[Tensor, Tensor]]:
        """Each step's rows and targets. They are sent many at once, as sending stalls a GPU."""
        X, targets = self.training.X, self.training.objective.targets
        step_size = len(orders) * int(np.prod(X.shape[1:]))
        n_steps = max(1, min(self.floats // 4, CELLS_SENT_AT_ONCE) // step_size)
        for low in range(0, orders.shape[1], n_steps):
            rows = orders[:, low : low + n_steps].T.ravel()
            sent = (as_tensor(part[rows], self.device).split(len(orders)) for part in (X, targets))
            yield from zip(*sent, strict=True)

    def _fresh(self, seeds: np.ndarray) -> tuple[list[Tensor], list[torch.Generator]]:
        """Each trainable parameter stacked over orderings, and each ordering's source of masks."""
        generators = []
        if self.training.network:
            layers = [torch.from_numpy(a) for a in self.training.network.fresh_layers(seeds)]
            stacks = [part for layer in layers for part in (layer[:, :-1].mT, layer[:, -1])]
        else:
            current = modules.trainable(self.template).values()
            stacks = [value.new_empty(len(seeds), *value.shape) for value in current]
            for index, seed in enumerate(seeds):
                self.reset(int(seed))
                for stack, value in zip(stacks, current, strict=True):
                    stack[index] = value.detach()
                if self.training.dropouts:
                    generators.append(torch.default_generator.clone_state())
        return [stack.to(self.device).contiguous() for stack in stacks], generators

    def _masks(self, generators: Sequence[torch.Generator]) -> list[Tensor]:
        dtype = self.parameters[0].dtype
        return [use.masks(generators, dtype).to(self.device) for use in self.training.dropouts]

    def _changes(
        self, parameters: list[Tensor], outputs: Tensor, targets: Tensor, rates: Tensor
    ) -> Sequence[Tensor]:
        """Each parameter's gradient times the rate, from outputs on one row an ordering."""
        targets = targets.to(outputs.dtype)
        if not self.training.objective.n_classes:
            losses = (outputs[:, 0] - targets) ** 2
        elif outputs.shape[1] == 1:
            losses = functional.binary_cross_entropy_with_logits(
                outputs[:, 0], targets, reduction="none"
            )
        else:
            losses = functional.cross_entropy(outputs, targets.long(), reduction="none")
        # No ordering's loss depends on another's parameters, so one backward pass serves all.
        return torch.autograd.grad(losses, parameters, rates, materialize_grads=True)
