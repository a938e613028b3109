"""Any torch module, on any device: many orderings advance at once as one batched model."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache, partial
from itertools import chain, islice, product
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.func import vmap

from dataworth.base.errors import InputError
from dataworth.base.logs import logger
from dataworth.compute.devices import default_device, repeatable_torch
from dataworth.games.gradient.learner import StepLearner
from dataworth.games.gradient.shortcuts import STEPS_FOLLOWED, Shortcuts
from dataworth.games.gradient.trainer import Step, Trainer, Training
from dataworth.games.gradient.validation import Validation

FEWEST_WORTH_BATCHING = 3
CPU_BYTES = 2**23  # for one batch; larger ones fall out of the cache
# For one batch on a GPU. More gains little, and some of CUDA's kernels count in 32 bits.
GPU_BYTES = 2**30
SHARE_OF_FREE_DEVICE_MEMORY = 0.2  # several workers may share a device
# On a CPU, models with more numbers than this in a validation pass are scored one at a time.
FLOATS_WORTH_A_CALL = 20_000
# Those wait to be scored in this many times a batch's memory, as they need not be in the cache.
WAITING_ROOM = 4
GPU_SPEED = 50  # over one core; a guess
OUT_OF_MEMORY = (torch.OutOfMemoryError, MemoryError)

_global_state = threading.Lock()


@dataclass(frozen=True)
class TorchLearner:
    """Each worker runs this on its own device. `expects_gpu` only sets the cost model."""

    training: Training
    X_valid: Any
    expects_gpu: bool
    floats_per_row: int  # in all the layers' outputs
    n_parameters: int
    first_layers: tuple[str, ...] = ()
    channels_last: bool = False
    batches: bool = True
    kernel: StepLearner | None = None  # the same model, for a worker without a GPU

    @property
    def shard_length(self) -> float:
        """Torch takes as long over a step of one small model as over a step of dozens."""
        return 16.0 if self.batches else 1.0

    def seconds(self, depth: int) -> float:
        per_row = self.n_parameters * 3e-11 + self.floats_per_row * 3e-10
        speed = GPU_SPEED if self.expects_gpu and self.batches else 1
        overhead = self.training.objective.metric.extra_seconds + (0 if self.batches else 2e-4)
        start = 0 if self.training.network else 1e-4
        return start + (depth + 1) * (self.X_valid.shape[0] * per_row / speed + overhead)

    def scores(
        self, orders: np.ndarray, first: int, seeds: np.ndarray, rates: np.ndarray
    ) -> np.ndarray:
        if (device := default_device()) != "cpu":
            try:
                return self.scores_on(device, orders, first, seeds, rates)
            except (RuntimeError, TypeError) as error:
                # A module written for the CPU may make tensors there, or call NumPy.
                _warn_once(f"The module fails on the GPU, so it runs on the CPU: {reason(error)}.")
        if self.kernel:
            return self.kernel.scores(orders, first, seeds, rates)
        return self.scores_on("cpu", orders, first, seeds, rates)

    def scores_on(
        self, device: str, orders: np.ndarray, first: int, seeds: np.ndarray, rates: np.ndarray
    ) -> np.ndarray:
        with isolated(device):
            floats = _budget_bytes(device) // 4
            # Another process can take the memory, and a layer can need more than its outputs.
            while True:
                with suppress(*OUT_OF_MEMORY):
                    return _Scoring(self, device, floats).scores(orders, first, seeds, rates)
                if floats < self.floats_per_row:
                    raise InputError(
                        f"The {'CPU' if device == 'cpu' else 'GPU'} ran out of memory with one "
                        "copy of the module; free some, or use fewer workers or a smaller module."
                    )
                floats //= 8

    def try_batching(self) -> None:
        """Takes a step in two models at once, and scores them; torch raises if it cannot."""
        # A shortage of memory says nothing of batching, and `scores` deals with it.
        with isolated("cpu"), suppress(*OUT_OF_MEMORY):
            scoring = _Scoring(self, "cpu", CPU_BYTES // 4)
            scoring.in_turn = False  # as on a GPU
            scoring.together(np.zeros((2, 1), np.int32), 1, np.arange(2), np.zeros(2, np.float32))


def reason(error: Exception) -> str:
    """The first sentence of one of torch's long messages."""
    return str(error).partition("\n")[0].split(". ")[0].rstrip(".")


@cache
def _warn_once(message: str) -> None:
    logger.warning(message)


class _Scoring:
    """Scores a trainer's models on a device, with room for about `floats` numbers."""

    def __init__(self, learner: TorchLearner, device: str, floats: int) -> None:
        self.learner, self.floats = learner, floats
        self.trainer = Trainer(learner.training, device, floats)
        module, objective = self.trainer.module, learner.training.objective
        self.in_training = [part for part in module.modules() if part.training]

        n_valid, per_row = len(objective.y_valid), learner.floats_per_row
        chunk, channels_last = max(1, floats // per_row), learner.channels_last and device == "cpu"
        self.valid = Validation(learner.X_valid, objective, device, chunk, channels_last)
        self.in_turn = device == "cpu" and n_valid * per_row > FLOATS_WORTH_A_CALL
        self.shortcuts = Shortcuts(module, learner.first_layers, self.valid.chunks, self.in_turn)
        # How many models' outputs there is room to keep, and how many models can run at once.
        of_outputs = 8 * n_valid * objective.n_outputs
        of_model = of_outputs + n_valid * per_row + 2 * learner.n_parameters
        self.n_kept, self.n_at_once = max(1, floats // of_outputs), max(1, floats // of_model)

    def scores(
        self, orders: np.ndarray, first: int, seeds: np.ndarray, rates: np.ndarray
    ) -> np.ndarray:
        learner = self.learner
        batch = self.floats // (3 * (learner.n_parameters + learner.floats_per_row))
        together = learner.batches and min(batch, len(orders)) >= FEWEST_WORTH_BATCHING
        advance, batch = (self.together, batch) if together else (self.alone, 1)
        parts = (slice(low, low + batch) for low in range(0, len(orders), batch))
        return np.vstack([advance(orders[some], first, seeds[some], rates[some]) for some in parts])

    def together(
        self, orders: np.ndarray, first: int, seeds: np.ndarray, rates: np.ndarray
    ) -> np.ndarray:
        steps = islice(self.trainer.together(orders, seeds, rates), first, None)
        if self.in_turn:
            n_waiting = WAITING_ROOM * self.floats // self.learner.n_parameters
            score, n_steps = self._in_turn, min(n_waiting // len(orders), STEPS_FOLLOWED)
        else:
            # Few orderings fill a batch with the models of several steps.
            score, n_steps = self._at_once, self.n_at_once // len(orders)
        blocks = iter(lambda: list(islice(steps, max(1, n_steps))), [])
        return torch.cat(list(map(score, blocks)), 1).cpu().numpy()

    def alone(
        self, orders: np.ndarray, first: int, seeds: np.ndarray, rates: np.ndarray
    ) -> np.ndarray:
        def outputs() -> Iterator[Tensor]:
            for at, row in enumerate(islice(self.trainer.alone(orders, seeds, rates), first, None)):
                with self._evaluating():
                    found = self._outputs_after(row.numpy() if at and self.in_turn else None)
                yield found

        return self._of_outputs(outputs())[None].cpu().numpy()

    def _at_once(self, steps: Sequence[Step]) -> Tensor:
        """Scores shaped (orderings, steps)."""
        by_parameter = zip(*(step.stacks for step in steps), strict=True)
        pieces = zip(*(torch.cat(same).split(self.n_at_once) for same in by_parameter), strict=True)
        forward = vmap(self.trainer.forward_with, in_dims=(0, None))
        with self._evaluating(shortcuts=False):
            scores = [self.valid.scores(self.valid.outputs(partial(forward, p))) for p in pieces]
        return torch.cat(scores).reshape(len(steps), -1).T

    def _in_turn(self, steps: Sequence[Step]) -> Tensor:
        """The same, one ordering after another, so that each model follows from the last."""
        # NumPy slices and copies small arrays several times faster than torch.
        parameters = [parameter.detach().numpy() for parameter in self.trainer.parameters]
        stacks = [[stack.numpy() for stack in step.stacks] for step in steps]
        rows = [step.rows.numpy() for step in steps]

        def outputs() -> Iterator[Tensor]:
            for ordering, at in product(range(len(rows[0])), range(len(steps))):
                for parameter, stack in zip(parameters, stacks[at], strict=True):
                    parameter[...] = stack[ordering]
                yield self._outputs_after(rows[at][ordering] if at else None)

        with self._evaluating():
            return self._of_outputs(outputs()).reshape(-1, len(steps))

    def _outputs_after(self, row: np.ndarray | None) -> Tensor:
        self.shortcuts.follow(row)
        return self.shortcuts.run(partial(self.valid.outputs, self.trainer.forward))

    def _of_outputs(self, outputs: Iterator[Tensor]) -> Tensor:
        """Outputs wait in one array: many small ones would fragment the layers' memory."""
        scores = []
        for first in outputs:
            held, count = first.new_empty(self.n_kept, *first.shape), 0
            for found in chain([first], islice(outputs, len(held) - 1)):
                held[count], count = found, count + 1
            scores.append(self.valid.scores(held[:count]))
        return torch.cat(scores)

    @contextmanager
    def _evaluating(self, shortcuts: bool = True) -> Iterator[None]:
        forwards = self.shortcuts.forwards if shortcuts else {}
        for part in self.in_training:
            vars(part)["training"] = False
        for part, forward in forwards.items():
            vars(part)["forward"] = forward
        with torch.no_grad():
            yield
        for part in self.in_training:
            vars(part)["training"] = True
        for part in forwards:
            del vars(part)["forward"]


def _budget_bytes(device: str) -> int:
    if device != "cuda":
        return CPU_BYTES
    cached = torch.cuda.memory_reserved() - torch.cuda.memory_allocated()
    free = torch.cuda.mem_get_info()[0] + cached
    return min(GPU_BYTES, int(free * SHARE_OF_FREE_DEVICE_MEMORY))


@contextmanager
def isolated(device: str) -> Iterator[None]:
    """One thread, with gradients on; torch's generators and settings are put back after."""
    devices = [torch.cuda.current_device()] if device == "cuda" else []
    with (
        _global_state,
        torch.random.fork_rng(devices),
        torch.inference_mode(False),
        torch.enable_grad(),
        repeatable_torch(),
    ):
        yield
