"""Which device this process computes on, and how torch is held to one result there."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from importlib.util import find_spec
from typing import Any


def default_device() -> str:
    """Ask in the process that does the work: the workers of one cluster may differ."""
    if find_spec("torch") is None:
        return "cpu"
    import torch

    return "cuda" if torch.cuda.is_available() else "cpu"


@contextmanager
def repeatable_torch() -> Iterator[None]:
    """One thread, so that sums have one order, and float32 with all its digits."""
    import torch

    backends: Any = torch.backends
    cudnn, onednn = backends.cudnn, backends.mkldnn
    # By default cuDNN convolves with ten bits of precision, and adds up in any order. Its own
    # `flags` is of no use here: that raises once a caller has set any `fp32_precision`.
    wanted: list[tuple[Any, str, Any]] = [
        (cudnn, "deterministic", True),
        (cudnn, "benchmark", False),
    ]
    for operation in (cudnn.conv, cudnn.rnn, backends.cuda.matmul, onednn.conv, onednn.matmul):
        if operation.fp32_precision != "none":
            wanted.append((operation, "fp32_precision", "ieee"))
    with ExitStack() as undo:
        undo.callback(torch.set_num_threads, torch.get_num_threads())
        torch.set_num_threads(1)
        for owner, name, value in wanted:
            undo.callback(setattr, owner, name, getattr(owner, name))
            setattr(owner, name, value)
        yield
