"""A shard of Monte Carlo work: make some of a round's draws, score them, and sum their terms."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from dataworth.compute.engine import Arrays
from dataworth.shapley.design import Design, Draws, Scheme
from dataworth.shapley.draws import Shuffler, Stream
from dataworth.shapley.permutations import Permutations
from dataworth.shapley.sampling import Job
from dataworth.shapley.scoring import Deadline, OutOfTimeError, Scorer
from dataworth.shapley.subsets import SubsetDraws
from dataworth.shapley.sums import Sums

# Draws are held in batches of about this many players in all.
PLAYERS_A_BATCH = 1 << 20


def scheme_of(job: Job) -> Scheme:
    return SubsetDraws(job) if job.sampling.subsets else Permutations(job)


@dataclass(frozen=True)
class DrawShard:
    """The draws of a round from `start` to `stop`, or as many as the deadline leaves time for."""

    round: int
    design: Design
    start: int
    stop: int
    deadline: Deadline | None = None

    @property
    def weight(self) -> int:
        return self.stop - self.start

    def run(self, job: Job) -> Arrays:
        scheme, classes = scheme_of(job), job.classes()
        kinds, counter = scheme.kinds, scheme.counter(self.design)
        chances = kinds.chances(np.array(self.design.rates))
        stream = Stream(job.sampling.seed, self.round, chances)
        shuffler, scorer = Shuffler(stream, classes), Scorer(job, self.deadline)
        sums = Sums(job, classes, scheme.lessons_shape)

        def scored(numbers: np.ndarray, kind: int) -> Draws:
            first, last = int(kinds.first[kind]), int(kinds.last[kind])
            orders = shuffler.orders(numbers, first, last)
            rng = np.random.default_rng([job.sampling.seed, self.round, numbers[0] + 1])
            if kinds.removing[kind]:
                worths = scorer.marginals(orders, kinds.seconds[kind], rng)
            else:
                worths = scorer.worths(orders, first, kinds.seconds[kind], rng)
            return Draws(numbers, orders, first, worths)

        at, batch = self.start, int(np.ceil(PLAYERS_A_BATCH / (chances @ kinds.last)))
        with suppress(OutOfTimeError):
            while at < self.stop:
                drawn = stream.kinds(at, min(self.stop, at + batch))
                n_affordable = np.searchsorted(np.cumsum(kinds.seconds[drawn]), scorer.allowance())
                drawn = drawn[: max(n_affordable, 1)]
                # A batch counts whole or not at all, so that a deadline favours no kind of draw.
                batches = [scored(at + np.flatnonzero(drawn == k), k) for k in np.unique(drawn)]
                for draws in batches:
                    counter.count(draws, sums)
                    if job.sampling.ends is None:
                        _note_ends(draws, job.game.n_players, sums)
                at += len(drawn)
        sums.fits_and_failures += scorer.n_fits, scorer.n_failures
        return sums.pack()


def _note_ends(draws: Draws, n_players: int, sums: Sums) -> None:
    if not draws.first:
        sums.add_end(0, draws.numbers, draws.worths[:, 0])
    if draws.orders.shape[1] == n_players:
        sums.add_end(1, draws.numbers, draws.worths[:, -1])
