"""Substitutes for torch functions that are slow on one core of a CPU. They have no gradients."""

from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.overrides import TorchFunctionMode

WIDE = 4_000_000  # multiplications in one call of a linear layer


def linear(layer: nn.Linear, X: Tensor) -> Tensor:
    """A wide layer as a convolution of one pixel, which takes half the time on AMD processors.

    The dilation changes nothing, but makes torch use oneDNN even on one thread.
    """
    weight, bias = layer.weight, layer.bias
    if X.ndim != 2 or X.dtype != torch.float32 or len(X) * weight.numel() < WIDE:
        return functional.linear(X, weight, bias)
    image = X[None, :, None].permute(0, 3, 1, 2)
    outputs = functional.conv2d(image, weight[:, :, None, None], bias, dilation=2)
    return outputs[0, :, :, 0].T.contiguous()


def _tanh(X: Tensor, **others: Any) -> Tensor | None:
    """On AMD processors torch's takes over ten times as long, and most of a small model's time."""
    if others or X.dtype != torch.float32:
        return None
    return torch.as_tensor(np.tanh(X.detach().numpy()), device="cpu")


def _max_pool(X: Tensor, kernel_size: Any, stride: Any = None, **others: Any) -> Tensor | None:
    """Torch's also finds where each maximum lies, which takes longer than most convolutions."""
    is_plain = all(value == (name == "dilation") for name, value in others.items())
    sizes, strides = np.broadcast_to(kernel_size, 2), np.broadcast_to(stride or kernel_size, 2)
    if not is_plain or not all(1 < size <= 3 for size in sizes):
        return None
    for axis, size, step in zip((-2, -1), sizes.tolist(), strides.tolist(), strict=True):
        X = reduce(torch.maximum, X.unfold(axis, size, step).unbind(-1))
    return X


# Each gives None for arguments that it leaves to torch.
SUBSTITUTES: dict[Any, Callable[..., Tensor | None]] = {
    torch.tanh: _tanh,
    Tensor.tanh: _tanh,
    functional.max_pool2d: _max_pool,
}


class Substituting(TorchFunctionMode):
    was_used = False

    def __torch_function__(
        self, func: Any, types: Any, args: Sequence[Any] = (), kwargs: Any = None
    ) -> Any:
        substitute, kwargs = SUBSTITUTES.get(func), kwargs or {}
        if substitute and args and (found := substitute(*args, **kwargs)) is not None:
            self.was_used = True
            return found
        return func(*args, **kwargs)
