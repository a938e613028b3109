"""A shard of Monte Carlo work: make some of a round's draws, score them, and sum their terms."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from dataworth.compute.engine import Arrays
from dataworth.shapley.design import Design, Draws, Kinds, Scheme
from dataworth.shapley.draws import Picks, Stream
from dataworth.shapley.keys import KeyedGenerator
from dataworth.shapley.permutations import Permutations
from dataworth.shapley.sampling import Job
from dataworth.shapley.scoring import Deadline, OutOfTimeError, Scorer
from dataworth.shapley.shuffling import Shuffler
from dataworth.shapley.subsets import SubsetDraws
from dataworth.shapley.sums import Sums

# Draws are held in batches of about this many players in all.
PLAYERS_A_BATCH = 1 << 20


def scheme_of(job: Job) -> Scheme:
    return SubsetDraws(job) if job.sampling.subsets else Permutations(job)


@dataclass(frozen=True)
class DrawShard:
    """The draws of a round from `start` to `stop`, or as many as the deadline leaves time for.

    `done` counts the draws that each series has had before them.
    """

    round: int
    design: Design
    done: tuple[int, ...]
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
        stream = Stream(job.sampling.seed, self.round, kinds.series, chances, self.done, self.start)
        shuffler, scorer = Shuffler(job), Scorer(job, self.deadline)
        sums = Sums(job, classes, scheme.lessons_shape)
        batch = int(np.ceil(PLAYERS_A_BATCH / (chances @ kinds.last)))
        with suppress(OutOfTimeError):
            while stream.start < self.stop:
                picks = stream.peek(min(self.stop - stream.start, batch))
                seconds = np.cumsum(kinds.seconds[picks.kinds])
                n_draws = max(int(np.searchsorted(seconds, scorer.allowance())), 1)
                # A batch counts whole or not at all, so that a deadline favours no kind of draw.
                affordable = Picks(*(part[:n_draws] for part in picks))
                for draws in list(_scored(affordable, kinds, shuffler, scorer)):
                    counter.count(draws, sums)
                    if job.sampling.ends is None:
                        _note_ends(draws, job.game.n_players, sums)
                stream = stream.after(n_draws)
        sums.fits_and_failures += scorer.n_fits, scorer.n_failures
        return sums.pack()


def _scored(picks: Picks, kinds: Kinds, shuffler: Shuffler, scorer: Scorer) -> Iterator[Draws]:
    """The draws of each kind."""
    by_kind = np.argsort(picks.kinds, kind="stable")
    picks = Picks(*(part[by_kind] for part in picks))
    players = shuffler.orders(picks, kinds.first[picks.kinds], kinds.last[picks.kinds])
    keys, tickets = shuffler.keys(picks), picks.tickets
    for kind, start, count in zip(*np.unique(picks.kinds, True, return_counts=True), strict=True):
        first, last, own = int(kinds.first[kind]), kinds.last[kind], slice(start, start + count)
        n_players = count * kinds.orderings_a_draw * last
        orders, players = players[:n_players].reshape(-1, last), players[n_players:]
        seconds = kinds.seconds[kind] / kinds.orderings_a_draw
        if kinds.removing[kind]:
            worths = scorer.marginals(orders, seconds, keys[own])
        else:
            worths = scorer.worths(orders, first, seconds, KeyedGenerator(keys[own]))
        yield Draws(tickets[own], orders, first, worths)


def _note_ends(draws: Draws, n_players: int, sums: Sums) -> None:
    if not draws.first:
        sums.add_end(0, draws.numbers, draws.worths[:, 0])
    if draws.orders.shape[1] == n_players:
        sums.add_end(1, draws.numbers, draws.worths[:, -1])
