"""Tries a torch model on one row, so that a misfit is refused before any work."""

from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from dataworth.base.errors import InputError
from dataworth.games.gradient import modules
from dataworth.games.gradient.batched import TorchLearner, isolated, reason
from dataworth.games.gradient.calls import Call, dropouts_in, watch
from dataworth.games.gradient.learner import Objective
from dataworth.games.gradient.modules import as_tensor
from dataworth.games.gradient.network import Network
from dataworth.games.gradient.shortcuts import first_layers
from dataworth.games.gradient.trainer import Training
from dataworth.games.problem import Problem

ROWS_TRIED = 8
FEWEST_CHANNELS_LAST = 16
BATCH_NORMS = (
    *(nn.BatchNorm1d, nn.BatchNorm2d, nn.BatchNorm3d, nn.SyncBatchNorm),
    *(nn.LazyBatchNorm1d, nn.LazyBatchNorm2d, nn.LazyBatchNorm3d),
)


def torch_learner(
    model: nn.Module | Network, problem: Problem, objective: Objective, expects_gpu: bool
) -> tuple[TorchLearner, list[str]]:
    """Tries the model on a row. Returns its learner, and what the user should be told."""
    network = model if isinstance(model, Network) else None
    with isolated("cpu"):
        module = _copy(modules.build(model) if isinstance(model, Network) else model)
        X, X_valid = _as_inputs(module, problem)
        row = as_tensor(X[:1], "cpu")
        floats_per_row, calls, notes = _try_one_row(module, row, objective)
        first = first_layers(module, row, calls)
        if _works_in_place(module, X[:ROWS_TRIED]):
            module.register_forward_pre_hook(_copied)
            first = ()
        channels_last = X.ndim == 4 and _takes_channels_last(module, as_tensor(X_valid[:2], "cpu"))
        reset = modules.Resetter(module)
        reset(0)  # so that the game's hash does not depend on parameters that play no part
    if reset.shuffled:
        notes.append(
            f"No reset_parameters() covers {', '.join(reset.shuffled)}, so each ordering starts "
            "from the given entries in a random order."
        )
    training = Training(modules.pack(module), network, X, objective, dropouts_in(calls))
    n_parameters = sum(parameter.numel() for parameter in module.parameters())
    learner = TorchLearner(
        training, X_valid, expects_gpu, floats_per_row, n_parameters, first, channels_last
    )
    try:
        learner.try_batching()
    except RuntimeError as error:
        # Its calls may differ from row to row, so those of one row say nothing.
        training = replace(training, dropouts=())
        learner = replace(learner, training=training, first_layers=(), batches=False)
        notes.append(
            f"The module cannot be batched, so it runs one ordering at a time: {reason(error)}."
        )
    return learner, notes


def _copy(given: nn.Module) -> nn.Module:
    module = modules.unpack(modules.pack(given), "cpu")
    if not modules.trainable(module):
        raise InputError("The module has no parameters to train; give one that has.")
    for part in module.modules():
        if isinstance(part, nn.RNNBase) and not part.training:
            # The same layer, but cuDNN gives its gradients in training mode only.
            part.train().dropout = 0.0
    return module


def _as_inputs(module: nn.Module, problem: Problem) -> tuple[Any, Any]:
    """Whole numbers are indices to an embedding, and features to anything else."""
    has_embedding = any(isinstance(p, nn.Embedding | nn.EmbeddingBag) for p in module.modules())
    if has_embedding and problem.X.dtype.kind in "iu":
        return problem.X.astype(np.int64), problem.X_valid.astype(np.int64)
    dtype = np.float64 if next(module.parameters()).dtype == torch.float64 else np.float32
    X, X_valid = problem.X.astype(dtype), problem.X_valid.astype(dtype)
    return (X[:, None], X_valid[:, None]) if X.ndim == 1 else (X, X_valid)


@torch.no_grad()
def _works_in_place(module: nn.Module, rows: Any) -> bool:
    """Whether it changes its input, as `x /= 255` does. The validation rows are used again."""
    given, copy = as_tensor(rows, "cpu"), modules.unpack(modules.pack(module), "cpu")
    for row in given.split(1):
        copy(row)
    return not torch.equal(given, as_tensor(rows, "cpu"))


def _copied(module: nn.Module, inputs: tuple[Tensor, ...]) -> Tensor:
    return inputs[0].clone()


@torch.no_grad()
def _takes_channels_last(module: nn.Module, images: Tensor) -> bool:
    """A CPU convolves many channels faster in that layout, but a module that calls `view` fails."""
    widths = (part.out_channels for part in module.modules() if isinstance(part, nn.Conv2d))
    if next(widths, 0) < FEWEST_CHANNELS_LAST:
        return False
    module = modules.unpack(modules.pack(module), "cpu").eval()
    try:
        found = module(images.to(memory_format=torch.channels_last))
    except RuntimeError:
        return False
    return torch.allclose(found, module(images), rtol=1e-4, atol=1e-5)


def _try_one_row(
    module: nn.Module, row: Tensor, objective: Objective
) -> tuple[int, list[Call], list[str]]:
    """Checks the output. Returns how many numbers a row gives rise to, the calls, and notes."""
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
    norms = [part for part in module.modules() if isinstance(part, BATCH_NORMS)]
    hooks += [part.register_forward_pre_hook(spare_single_value) for part in norms]
    try:
        output, calls = watch(module, row)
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
    return sum(sizes), calls, sorted(notes)
