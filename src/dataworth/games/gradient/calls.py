"""The torch functions that a module calls in a training step: watching them, and its dropout."""

from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.func import functional_call
from torch.nn import functional
from torch.nn.parameter import is_lazy
from torch.overrides import TorchFunctionMode


class Call(NamedTuple):
    function: Callable[..., Any]
    args: Sequence[Any]
    kwargs: dict[str, Any]

    @property
    def drops(self) -> bool:
        kwargs = self.kwargs
        return self.function is functional.dropout and kwargs["training"] and 0 < kwargs["p"] < 1

    def reads(self, tensor: Tensor) -> bool:
        return _holds([*self.args, *self.kwargs.values()], tensor)


def _holds(given: Any, tensor: Tensor) -> bool:
    if isinstance(given, list | tuple):
        return any(_holds(part, tensor) for part in given)
    return given is tensor


class _Watching(TorchFunctionMode):
    def __init__(self) -> None:
        self.calls: list[Call] = []

    def __torch_function__(
        self, func: Any, types: Any, args: Sequence[Any] = (), kwargs: Any = None
    ) -> Any:
        self.calls.append(Call(func, args, kwargs or {}))
        return func(*args, **(kwargs or {}))


def watch(module: nn.Module, row: Tensor) -> tuple[Any, list[Call]]:
    """The module's output, and the calls that made it. Its buffers stay as they are."""
    buffers = {name: b.clone() for name, b in module.named_buffers() if not is_lazy(b)}
    with _Watching() as watching:
        return functional_call(module, buffers, (row,)), watching.calls


class Dropout(NamedTuple):
    """One use of dropout in a step."""

    shape: tuple[int, ...]
    chance: float

    def masks(self, generators: Sequence[torch.Generator], dtype: torch.dtype) -> Tensor:
        """For each generator, what torch's dropout on a CPU would multiply by."""
        masks = torch.empty(len(generators), *self.shape, dtype=dtype, device="cpu")
        for mask, generator in zip(masks, generators, strict=True):
            mask.bernoulli_(1 - self.chance, generator=generator)
        return masks.div_(1 - self.chance)


def dropouts_in(calls: Iterable[Call]) -> tuple[Dropout, ...]:
    return tuple(Dropout(tuple(c.args[0].shape), c.kwargs["p"]) for c in calls if c.drops)


class Masking(TorchFunctionMode):
    """Dropout by masks drawn before the step, as `vmap` cannot give each model its own seed."""

    def __init__(self, masks: Iterable[Tensor]) -> None:
        self.masks = iter(masks)

    def __torch_function__(
        self, func: Any, types: Any, args: Sequence[Any] = (), kwargs: Any = None
    ) -> Any:
        if Call(func, args, kwargs).drops and (mask := next(self.masks, None)) is not None:
            return args[0].mul_(mask) if kwargs["inplace"] else args[0] * mask
        return func(*args, **(kwargs or {}))
