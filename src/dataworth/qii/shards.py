"""Shards of QII: the mean of a measure over all pairs, or over pairs drawn at random."""

from dataclasses import dataclass

import numpy as np

from dataworth.compute.engine import Arrays
from dataworth.qii.measures import PAIRS_A_BATCH, Measure
from dataworth.qii.system import Pairs, batches
from dataworth.shapley.tally import Tally


@dataclass(frozen=True)
class InfluenceJob:
    """Cohort c is `people[starts[c]:starts[c + 1]]`: one person, a group, or everybody.

    `sampler` measures drawn pairs, and `enumerator`, if there is one, measures a pair exactly. A
    cohort that `sweeps` has so few pairs that each is taken in turn.
    """

    sampler: Measure
    enumerator: Measure | None
    people: np.ndarray
    targets: np.ndarray
    starts: np.ndarray
    sweeps: np.ndarray
    seed: int

    @property
    def n_donors(self) -> int:
        return self.sampler.system.n_donors

    @property
    def tally_width(self) -> int:
        return 3 * self.sampler.width + 1


@dataclass(frozen=True)
class ExactShard:
    """Sums over a range of donors, for these positions in `InfluenceJob.people`."""

    members: tuple[int, ...]
    donors: tuple[int, int]

    def run(self, job: InfluenceJob) -> Arrays:
        assert job.enumerator is not None
        members = np.array(self.members)
        people, targets = job.people[members], job.targets[members]
        sums = job.enumerator.of_block(people, targets, np.arange(*self.donors))
        return {"lines": members, "sums": sums}


@dataclass(frozen=True)
class SampledShard:
    """Each of `runs` is (cohort, start, stop): that cohort's draws from start to stop.

    The tally has a band for each run, and tallies four things a draw: its values; its noise, whose
    variance is that of the estimate; the noise times its total over inputs; and that total.
    """

    index: int
    runs: tuple[tuple[int, int, int], ...]

    @property
    def weight(self) -> int:
        return sum(stop - start for _, start, stop in self.runs)

    def run(self, job: InfluenceJob) -> Arrays:
        rng = np.random.default_rng([job.seed, self.index])
        cohorts, starts, stops = np.array(self.runs).T
        tally = Tally.empty(len(cohorts), job.tally_width)
        tally.reached += stops - starts
        offsets = np.append(0, np.cumsum(stops - starts))
        for batch in batches(offsets[-1], min(PAIRS_A_BATCH, (1 << 20) / job.tally_width)):
            serial = np.arange(*batch.indices(offsets[-1]))
            runs = np.searchsorted(offsets, serial, side="right") - 1
            values, noise = _draw(job, cohorts[runs], starts[runs] + serial - offsets[runs], rng)
            total = noise.sum(axis=1, keepdims=True)
            cells = runs[:, None] * job.tally_width + np.arange(job.tally_width)
            tally.add(cells, np.hstack([values, noise, noise * total, total]))
        return {"lines": cohorts, "moments": tally.moments.swapaxes(0, 1), "reached": tally.reached}


def _draw(
    job: InfluenceJob, cohorts: np.ndarray, turns: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    n_pairs = (job.starts[cohorts + 1] - job.starts[cohorts]) * job.n_donors
    swept = job.sweeps[cohorts]
    member, donors = np.divmod(
        np.where(swept, turns % n_pairs, rng.integers(n_pairs)), job.n_donors
    )
    member += job.starts[cohorts]
    pairs = Pairs(job.people[member], donors, job.targets[member])
    values = job.sampler.of_pairs(pairs, rng)
    noise = values.copy()
    if swept.any():
        # Whole sweeps leave no error from donors. What is left shows between two draws of a pair.
        noise[swept] = (values[swept] - job.sampler.of_pairs(pairs.take(swept), rng)) / 2
        values[swept] -= noise[swept]
    return values, noise
