"""Recognising, building, copying and re-initialising torch modules."""

import io
from itertools import pairwise
from typing import Any

import cloudpickle
import numpy as np
import torch
from scipy import sparse
from torch import nn

from dataworth.base.errors import InputError
from dataworth.games.gradient.learner import Objective
from dataworth.games.gradient.network import Network

ACTIVATIONS = {"relu": nn.ReLU, "tanh": nn.Tanh, "logistic": nn.Sigmoid, "identity": nn.Identity}
ROWS_CHECKED = 32


def build(network: Network) -> nn.Module:
    layers: list[nn.Module] = []
    for n_in, n_out in pairwise(network.sizes):
        layers += [nn.Linear(n_in, n_out, dtype=torch.float32), ACTIVATIONS[network.activation]()]
    return nn.Sequential(*layers[:-1])


def as_network(module: nn.Module, X: Any, objective: Objective) -> Network | None:
    """The built-in network that is exactly this module, on these rows, if one is."""
    shape = X.shape[1:]
    layers = list(module) if type(module) is nn.Sequential else [module]
    linear: list = layers[::2]
    is_plain = (
        len(layers) % 2 == 1
        and all(type(layer) is nn.Linear for layer in linear)
        and all(type(layer) is nn.ReLU for layer in layers[1::2])
        and all(a.out_features == b.in_features for a, b in pairwise(linear))
        and shape == (linear[0].in_features,)
        and linear[-1].out_features in (objective.n_outputs, objective.n_classes)
        # Two apiece: every layer has a bias, and none is frozen or shared.
        and [(p.requires_grad, p.dtype) for p in module.parameters()]
        == [(True, torch.float32)] * 2 * len(linear)
        and not any(
            part._forward_hooks or part._forward_pre_hooks or part._backward_hooks
            for part in module.modules()
        )
        and _computes_as(module, linear, X[:ROWS_CHECKED])
    )
    return Network((*shape, *(layer.out_features for layer in linear))) if is_plain else None


@torch.no_grad()
def _computes_as(module: nn.Module, linear: list[nn.Linear], X: Any) -> bool:
    """Whatever it is made of, an instance may have a `forward` of its own."""
    rows = outputs = as_tensor(X, linear[0].weight.device).float()
    for at, layer in enumerate(linear):
        outputs = nn.functional.linear(outputs.relu() if at else outputs, layer.weight, layer.bias)
    real = module(rows)
    return isinstance(real, torch.Tensor) and torch.equal(real, outputs)


def as_tensor(rows: Any, device: str | torch.device) -> torch.Tensor:
    if isinstance(rows, torch.Tensor):
        return rows
    # A copy: workers are handed read-only arrays, and torch takes none with negative strides.
    rows = rows.toarray() if sparse.issparse(rows) else np.array(rows, order="C")
    return torch.from_numpy(rows).to(device)


def pack(module: nn.Module) -> bytes:
    """Bytes hash alike in every process, where a pickled tensor holds its memory address."""
    buffer = io.BytesIO()
    try:
        torch.save(module, buffer, pickle_module=cloudpickle)
    except Exception as error:
        raise InputError(
            f"The module cannot be copied ({error}); give a plain torch.nn.Module that pickles."
        ) from error
    return buffer.getvalue()


def unpack(packed: bytes, device: str) -> nn.Module:
    return torch.load(io.BytesIO(packed), map_location=device, weights_only=False)


def trainable(module: nn.Module) -> dict[str, torch.Tensor]:
    return {name: value for name, value in module.named_parameters() if value.requires_grad}


def places(module: nn.Module) -> dict[str, int]:
    """Each name of a trainable parameter, with its place among them. Tied ones have several."""
    at = {id(value): place for place, value in enumerate(trainable(module).values())}
    return {
        name: at[id(value)]
        for path, part in module.named_modules()
        for name, value in part.named_parameters(path, recurse=False, remove_duplicate=False)
        if value.requires_grad
    }


class Resetter:
    """Gives a module fresh random parameters, by its layers' own rules. Frozen ones stay."""

    def __init__(self, module: nn.Module):
        self.resets, self.frozen = [], []
        self.shuffled: dict[str, tuple[torch.Tensor, torch.Tensor]] = {}
        for path, part in reversed(list(module.named_modules())):  # a parent has the last word
            reset = getattr(part, "reset_parameters", getattr(part, "_reset_parameters", None))
            own = dict(part.named_parameters(path, recurse=False))
            if reset and (trainable(part) or (part.training and not own)):
                self.resets.append(reset)
                self.frozen += [(p, p.clone()) for p in part.parameters() if not p.requires_grad]
            else:
                self.shuffled |= {
                    name: (p, p.detach().flatten().clone())
                    for name, p in own.items()
                    if p.requires_grad
                }
        self.buffers = [(buffer, buffer.clone()) for buffer in module.buffers()]

    @torch.no_grad()
    def __call__(self, seed: int) -> None:
        """Seeds torch's global generator: call it inside `torch.random.fork_rng`."""
        torch.default_generator.manual_seed(seed)
        for parameter, entries in self.shuffled.values():
            parameter.copy_(entries[torch.randperm(len(entries), device="cpu")].view_as(parameter))
        for buffer, given in self.buffers:
            buffer.copy_(given)
        for reset in self.resets:
            reset()
        for parameter, given in self.frozen:
            parameter.copy_(given)
