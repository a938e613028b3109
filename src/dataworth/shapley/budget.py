"""The limits on a run's fits and time, and what they leave for the next round."""

import time

import numpy as np

from dataworth.shapley.draws import Stream
from dataworth.shapley.scoring import Deadline
from dataworth.shapley.stopping import Stopping

# A round is planned for this many times the time left, since the deadline cuts it short anyway.
OVERBOOKING = 1.25
# A round expected to take less than this part of the time left gets no deadline, so that its
# shards are those of a run without a limit, and can be stored.
SAFE_PART = 0.1
DRAWS_A_COUNT = 1 << 20


class WorkLimit:
    def __init__(self, stopping: Stopping, n_players: int) -> None:
        self.fits_left, self.fits_spent = stopping.fit_limit(n_players), 0
        self.ends_at = (stopping.started or time.time()) + (stopping.max_seconds or np.inf)
        self.pace = self.first_pace = stopping.pace
        self.round_started, self.n_rounds = time.time(), 0

    @property
    def seconds_left(self) -> float:
        return max(0.0, self.ends_at - time.time())

    def draws_left(self, draw_fits: float, draw_seconds: float) -> float:
        """How many draws the limits allow, if a draw has these mean fits and estimated seconds."""
        by_time = OVERBOOKING * self.seconds_left / (draw_seconds * self.pace)
        return min(self.fits_left / draw_fits, float(np.ceil(by_time)))

    def afford(
        self, wanted: float, stream: Stream, fits: np.ndarray, draw_fits: float, draw_seconds: float
    ) -> int:
        """How many of the stream's draws to make, of those `wanted`. `fits` is by kind."""
        # What rounding leaves of the limit is not worth a round.
        if self.fits_left < self.fits_spent / 200:
            return 0
        n_draws = int(min(np.ceil(wanted), self.draws_left(draw_fits, draw_seconds)))
        if n_draws * fits.max() <= self.fits_left:
            return n_draws
        left = self.fits_left
        for at in range(0, n_draws, DRAWS_A_COUNT):
            spent = np.cumsum(fits[stream.peek(min(DRAWS_A_COUNT, n_draws - at)).kinds])
            if spent[-1] > left:
                return at + int(np.searchsorted(spent, left, side="right"))
            left, stream = left - spent[-1], stream.after(len(spent))
        return n_draws

    def start_round(self, work: float) -> Deadline | None:
        """The deadline, if any, for a round of so many estimated seconds."""
        self.round_started = time.time()
        if self.ends_at == np.inf or (
            self.n_rounds and work * self.pace < SAFE_PART * self.seconds_left
        ):
            return None
        return Deadline(self.ends_at, self.first_pace)

    def end_round(self, n_fits: int, work: float) -> None:
        self.fits_left, self.fits_spent = self.fits_left - n_fits, self.fits_spent + n_fits
        self.n_rounds += 1
        if work:
            self.pace = max(time.time() - self.round_started, 1e-6) / work

    def seconds_for(self, work: float) -> float:
        """Real seconds that so many estimated seconds will take, up to the limit."""
        # The first round also waits for compilation and for workers to start.
        pace = self.pace if self.n_rounds > 1 else min(self.pace, 2 * self.first_pace)
        return min(work * pace, self.seconds_left)
