"""What every sign of invented rows provides."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np


class SignReading(NamedTuple):
    """A sign's reading of some training rows.

    `independent` is the share of them that it takes for real, and `certainty` is how far the
    reading lies beyond what honest rows may show, in standard errors. `scores` has one number a
    row, higher for a row that looks more invented. `words` describes it to the operator.
    """

    independent: float
    certainty: float
    scores: np.ndarray
    words: str


# Is given training rows by position, and a column to pass over, if any.
Sign = Callable[[np.ndarray, int | None], SignReading]


def nothing(rows: np.ndarray) -> SignReading:
    return SignReading(1.0, -np.inf, np.zeros(len(rows)), "")
