"""Quicker ways for a CPU to pass the validation rows through one model after another.

Each stands in for the `forward` of one part of a module, and gives its outputs up to rounding.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from dataworth.compute.simd.compiling import kernel
from dataworth.games.gradient import substitutes
from dataworth.games.gradient.calls import Call
from dataworth.games.gradient.modules import trainable

FEWEST_INPUTS = 16  # a narrower first layer is as quick to compute again
STEPS_FOLLOWED = 64  # its outputs are then computed again, so that rounding cannot build up
FLOATS_KEPT = 2**25  # of one part's outputs


def first_layers(module: nn.Module, row: Tensor, calls: Sequence[Call]) -> tuple[str, ...]:
    """The linear layers whose weights a step uses once, on the row itself."""

    def is_first(layer: nn.Linear) -> bool:
        uses = [call for call in calls if call.reads(layer.weight)]
        return (
            [call.function for call in uses] == [functional.linear]
            and [X.data_ptr() for X in uses[0].args[:1]] == [row.data_ptr()]
            and layer.in_features == row.numel() >= FEWEST_INPUTS
        )

    return tuple(name for name, layer in _linear_layers(module).items() if is_first(layer))


def _linear_layers(module: nn.Module) -> dict[str, nn.Linear]:
    """Those that are as torch made them."""
    return {
        name: part
        for name, part in module.named_modules()
        if type(part) is nn.Linear and not {"forward", "weight"} & vars(part).keys()
    }


class Shortcuts:
    """`forwards` has the stand-ins by part, and none unless they are `wanted`.

    `first` names the first layers, and `chunks` are the validation rows as they will come.
    """

    def __init__(
        self, module: nn.Module, first: Sequence[str], chunks: Sequence[Any], wanted: bool
    ) -> None:
        self.forwards: dict[nn.Module, Callable[..., Any]] = {}
        self.followed: list[_FirstLayer] = []
        self.substituting = substitutes.Substituting() if wanted else None
        if not wanted:
            return
        known = {X.data_ptr(): X for X in chunks if isinstance(X, Tensor)}
        n_rows = sum(map(len, known.values()))
        for name, layer in _linear_layers(module).items():
            if name in first and 0 < n_rows * layer.out_features <= FLOATS_KEPT:
                self.followed.append(_FirstLayer(layer, list(known.values())))
                self.forwards[layer] = self.followed[-1]
            elif chunks[0].shape[0] * layer.weight.numel() >= substitutes.WIDE:
                self.forwards[layer] = partial(substitutes.linear, layer)
        self.forwards |= {part: _Frozen(part, known) for part in _frozen(module)}

    def run(self, work: Callable[[], Tensor]) -> Tensor:
        """Does the work with substitutes for slow functions, while the module uses any."""
        if self.substituting is None:
            return work()
        with self.substituting:
            outputs = work()
        if not self.substituting.was_used:
            self.substituting = None  # It slows every other function a little.
        return outputs

    def follow(self, row: np.ndarray | None) -> None:
        """The module now holds the last model after a step on this row, or else any other."""
        for layer in self.followed:
            layer.follow(row)


class _FirstLayer:
    """A step on row x adds the outer product of some u and x to the layer's weights.

    That adds (x . v) u to its outputs on a validation row v, which is far less work than the layer.
    """

    def __init__(self, layer: nn.Linear, chunks: list[Tensor]) -> None:
        self.layer, self.n_steps = layer, 0
        self.weight = layer.weight.detach().numpy()
        self.last_weight = self.weight.copy()
        self.columns = torch.cat([X.flatten(1).T for X in chunks], 1).contiguous()
        self.products = self.columns.new_empty(self.columns.shape[1], 1)
        self.change = self.columns.new_empty(layer.out_features)
        self.arrays = self.columns.numpy(), self.products.numpy()[:, 0], self.change.numpy()
        self.outputs = self.columns.new_empty(len(self.products), len(self.change))  # less the bias
        pairs = zip(chunks, self.outputs.split(len(chunks[0])), strict=True)
        self.known = {X.data_ptr(): (X.flatten(1), outputs) for X, outputs in pairs}

    def follow(self, row: np.ndarray | None) -> None:
        self.n_steps += 1
        if row is None or self.n_steps == STEPS_FOLLOWED:
            torch.mm(self.columns.T, self.layer.weight.T, out=self.outputs)
            self.last_weight[:], self.n_steps = self.weight, 0
        else:
            _factors(row, self.weight, self.last_weight, *self.arrays)
            self.outputs.addcmul_(self.products, self.change)

    def __call__(self, X: Tensor) -> Tensor:
        (rows, outputs), bias = self.known.get(X.data_ptr(), (X, None)), self.layer.bias
        if outputs is None or not X.is_set_to(rows):
            return substitutes.linear(self.layer, X)
        # A new tensor either way, since the next layer may work in place.
        return outputs.clone() if bias is None else outputs + bias


@kernel
def _factors(
    row: np.ndarray,
    weight: np.ndarray,
    last_weight: np.ndarray,
    columns: np.ndarray,
    products: np.ndarray,
    change: np.ndarray,
) -> None:
    """Fills in x . v and u, and brings `last_weight` up to date. Zeros in the row cost nothing."""
    filled, square = np.flatnonzero(row), 0.0
    products[:] = 0
    for column in filled:
        entry = row[column]
        square += np.float64(entry) ** 2
        for at in range(len(products)):
            products[at] += entry * columns[column, at]
    for unit in range(len(change)):
        total = 0.0
        for column in filled:
            total += np.float64(weight[unit, column] - last_weight[unit, column]) * row[column]
            last_weight[unit, column] = weight[unit, column]
        change[unit] = total / square if square else 0


def _frozen(part: nn.Module) -> Iterator[nn.Module]:
    """The largest parts that have parameters, and that no step can change."""
    has_state = any(p.training and list(p.buffers(recurse=False)) for p in part.modules())
    if has_state or trainable(part):
        for child in part.children():
            yield from _frozen(child)
    elif list(part.parameters()) and "forward" not in vars(part):
        yield part


class _Frozen:
    """A part that is not trained gives the same outputs for the validation rows at every step."""

    def __init__(self, part: nn.Module, known: dict[int, Tensor]) -> None:
        self.forward, self.known, self.room = part.forward, known, FLOATS_KEPT
        self.outputs: dict[int, Tensor] = {}

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        is_lone = len(args) == 1 and not kwargs and isinstance(args[0], Tensor)
        at = args[0].data_ptr() if is_lone else 0
        if at not in self.known or not args[0].is_set_to(self.known[at]):
            return self.forward(*args, **kwargs)
        if at not in self.outputs:
            outputs = self.forward(*args)
            if not isinstance(outputs, Tensor) or outputs.numel() > self.room:
                return outputs
            self.outputs[at], self.room = outputs, self.room - outputs.numel()
        return self.outputs[at].clone()
