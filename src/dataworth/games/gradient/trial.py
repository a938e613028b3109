"""Tries a torch model on one row, so that a misfit is refused before any work."""

from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.func import functional_call

from dataworth.base.errors import InputError
from dataworth.games.gradient import modules
from dataworth.games.gradient.batched import TorchLearner, isolated
from dataworth.games.gradient.learner import Objective
from dataworth.games.gradient.network import Network
from dataworth.games.gradient.validation import as_tensor
from dataworth.games.problem import Problem


def torch_learner(
    model: nn.Module | Network, problem: Problem, objective: Objective, expects_gpu: bool
) -> tuple[TorchLearner, list[str]]:
    """Tries the model on a row. Returns its learner, and what the user should be told."""
    network = model if isinstance(model, Network) else None
    with isolated("cpu"):
        given = modules.build(model) if isinstance(model, Network) else model
        module = modules.unpack(modules.pack(given), "cpu")
        if not modules.trainable(module):
            raise InputError("The module has no parameters to train; give one that has.")
        dtype = np.float64 if next(module.parameters()).dtype == torch.float64 else np.float32
        # Whole numbers are indices to an embedding, and features to anything else.
        has_embedding = any(isinstance(p, nn.Embedding | nn.EmbeddingBag) for p in module.modules())
        kept = has_embedding and problem.X.dtype.kind in "iu"
        X, X_valid = (x.astype(np.int64 if kept else dtype) for x in (problem.X, problem.X_valid))
        if X.ndim == 1 and not kept:
            X, X_valid = X[:, None], X_valid[:, None]
        floats_per_row, notes = _try_one_row(module, as_tensor(X[:1], "cpu"), objective)
        channels_last = X.ndim == 4 and _takes_channels_last(module, as_tensor(X_valid[:2], "cpu"))
        reset = modules.Resetter(module)
        reset(0)  # so that the game's hash does not depend on parameters that play no part
    if reset.shuffled:
        notes.append(
            f"No reset_parameters() covers {', '.join(reset.shuffled)}, so each ordering starts "
            "from the given entries in a random order."
        )
    learner = TorchLearner(
        *(modules.pack(module), network, X, X_valid, objective, expects_gpu),
        floats_per_row=floats_per_row,
        n_parameters=sum(parameter.numel() for parameter in module.parameters()),
        channels_last=channels_last,
    )
    try:
        learner.try_batching()
    except RuntimeError as error:
        learner = replace(learner, batches=False)
        reason = str(error).splitlines()[0].split(". ")[0].rstrip(".")
        notes.append(f"The module cannot be batched, so it runs one ordering at a time: {reason}.")
    return learner, notes


@torch.no_grad()
def _takes_channels_last(module: nn.Module, images: Tensor) -> bool:
    """A CPU convolves and pools faster in that layout, but a module that calls `view` fails."""
    module = modules.unpack(modules.pack(module), "cpu").eval()
    try:
        found = module(images.to(memory_format=torch.channels_last))
    except RuntimeError:
        return False
    return torch.allclose(found, module(images), rtol=1e-4, atol=1e-5)


def _try_one_row(module: nn.Module, row: Tensor, objective: Objective) -> tuple[int, list[str]]:
    """Checks the module's output, and counts the numbers that one row gives rise to."""
    sizes, notes = [row.numel()], set()

    def count(part: nn.Module, inputs: Any, output: Any) -> None:
        sizes.append(output.numel() if isinstance(output, Tensor) else sizes[-1])

    def spare_single_value(part: nn.Module, inputs: Any) -> None:
        if part.training and inputs[0].numel() == part.num_features:
            part.eval()
            notes.add(
                f"{type(part).__name__} cannot normalise a single row, so it keeps the statistics "
                "it was given; LayerNorm suits one-row steps."
            )

    hooks = [part.register_forward_hook(count) for part in module.modules()]
    norms = [part for part in module.modules() if isinstance(part, nn.modules.batchnorm._BatchNorm)]
    hooks += [part.register_forward_pre_hook(spare_single_value) for part in norms]
    buffers = {name: buffer.clone() for name, buffer in module.named_buffers()}
    try:
        output = functional_call(module, buffers, (row,))
    except Exception as error:
        raise InputError(
            f"The module fails on a batch shaped {tuple(row.shape)} of {row.dtype} ({error}); "
            "make its input match the rows of X."
        ) from error
    for hook in hooks:
        hook.remove()
    widths = sorted({objective.n_outputs, objective.n_classes} - {0})
    if not isinstance(output, Tensor) or output.numel() not in widths:
        found = output.numel() if isinstance(output, Tensor) else f"a {type(output).__name__}"
        raise InputError(
            f"The module must return a tensor of {' or '.join(map(str, widths))} "
            f"{'logits' if objective.n_classes else 'number'} a row, not {found}; change its last "
            "layer."
        )
    return sum(sizes), sorted(notes)
