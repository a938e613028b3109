"""Which GPU each local worker takes, found without loading torch or starting CUDA."""

import os
import subprocess
from itertools import takewhile

_VISIBLE = "CUDA_VISIBLE_DEVICES"
# By UUID, since CUDA may number the cards in another order than the driver.
_LIST_GPUS = ("nvidia-smi", "--query-gpu=uuid", "--format=csv,noheader")
_ANSWER_SECONDS = 20


def visible_gpus() -> list[str]:
    """The GPUs that the user allows, or else all, by the names that CUDA takes."""
    if _VISIBLE in os.environ:
        names = map(str.strip, os.environ[_VISIBLE].split(","))
        # CUDA too reads no further than an entry that can be no device, such as -1.
        return list(takewhile(lambda name: name.isdigit() or name[:4] in ("GPU-", "MIG-"), names))
    try:
        return subprocess.check_output(
            _LIST_GPUS, text=True, stderr=subprocess.DEVNULL, timeout=_ANSWER_SECONDS
        ).split()
    except (OSError, subprocess.SubprocessError):
        return []


def gpu_environment(gpus: list[str], worker: int) -> dict[str, str]:
    """What makes the worker with this number see one GPU alone. They are dealt out in turn."""
    return {_VISIBLE: gpus[worker % len(gpus)]} if len(gpus) > 1 else {}
