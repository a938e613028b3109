"""How far a sampled run has come."""

import logging
from dataclasses import dataclass

from dataworth.base.logs import logger
from dataworth.base.words import describe_duration

LONG_WAIT_SECONDS = 20


@dataclass(frozen=True)
class Progress:
    """The state of a sampling run after a round."""

    round: int
    n_fits: int
    precision: float
    seconds_left: float
    unit: str = "fits"


def log_progress(progress: Progress) -> None:
    """Report a round; a long wait is a warning, so that it shows without any logging set-up."""
    logger.log(
        logging.WARNING if progress.seconds_left > LONG_WAIT_SECONDS else logging.INFO,
        "Round %d: precision %.3f after %s %s; about %s left.",
        progress.round,
        progress.precision,
        f"{progress.n_fits:,}",
        progress.unit,
        describe_duration(progress.seconds_left),
    )
