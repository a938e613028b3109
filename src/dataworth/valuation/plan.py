"""What a valuation is asked to do."""

from dataclasses import dataclass

import numpy as np

from dataworth.shapley.sampling import Sampling
from dataworth.shapley.stopping import Stopping


@dataclass(frozen=True)
class Plan:
    """`members` holds each group's rows, where groups are the players.

    `seconds` is how long `auto` lets `tmc` take, by the cost model, and limits `pooled` too.
    `reasons` say why `auto` chose the method.
    """

    method: str
    sampling: Sampling
    stopping: Stopping
    members: tuple[np.ndarray, ...] | None = None
    learning_rate: float | None = None
    seconds: float = 600.0
    reasons: tuple[str, ...] = ()
    is_trace: bool = False
