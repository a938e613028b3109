"""Which device this process computes on."""

from importlib.util import find_spec


def default_device() -> str:
    """Ask in the process that does the work: the workers of one cluster may differ."""
    if find_spec("torch") is None:
        return "cpu"
    import torch

    return "cuda" if torch.cuda.is_available() else "cpu"
