"""Which device this process computes on, and how torch is held to one result there."""

from collections.abc import Iterator
from contextlib import contextmanager
from importlib.util import find_spec


def default_device() -> str:
    """Ask in the process that does the work: the workers of one cluster may differ."""
    if find_spec("torch") is None:
        return "cpu"
    import torch

    return "cuda" if torch.cuda.is_available() else "cpu"


@contextmanager
def repeatable_torch() -> Iterator[None]:
    """One thread, so that sums have one order."""
    import torch

    n_threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        # By default cuDNN convolves with ten bits of precision, and adds up in any order.
        with torch.backends.cudnn.flags(enabled=True, deterministic=True, allow_tf32=False):
            yield
    finally:
        torch.set_num_threads(n_threads)
