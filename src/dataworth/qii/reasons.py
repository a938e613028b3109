"""The principal reasons for many decisions: each person's strongest influences, in order."""

from dataclasses import dataclass

import numpy as np

from dataworth.base.errors import InputError
from dataworth.compute.engine import Arrays, Engine, count_shards, one_thread
from dataworth.qii.measures import Measure
from dataworth.qii.paths import choose_measures
from dataworth.qii.strata import FIRST_STRATA, Level, every_donor, make_levels
from dataworth.qii.system import Pairs, System, batches
from dataworth.shapley.weights import Shapley

# US Regulation B holds that more reasons than this do not help an applicant.
MAX_REASONS = 4
# An input that moves the chance by less than this is no reason.
MIN_REASON = 0.001
# An order is settled when, by this many standard errors, nothing below a reason exceeds it by more
# than a tie. The first reason is held to a closer tie than the others.
STANDARD_ERRORS, FIRST_TIE, TIE = 2.5, 0.0005, 0.002
# In estimated seconds a person: the limit, and exact work that is always worth doing.
SECONDS_EACH, CHEAP_SECONDS_EACH = 0.2, 5e-4
# Strata remove most of the error from donors, and none of that from orderings.
PAIR_WORTH_IN_STRATA = 6.0
TYPICAL_DONORS, PEOPLE_A_SHARD, VALUES_AT_ONCE = 2000, 64, 1 << 22


@dataclass(frozen=True)
class Reasons:
    """A row for each person.

    Attributes
    ----------
    values, stderr : ndarray of shape (people, inputs)
        Shapley influences on the chance of a favourable decision, with all donors as background.
    order : ndarray of shape (people, most)
        The inputs that push hardest towards the decision made, strongest first, and then −1.
    settled : ndarray of bool
        False where the limit of work came before the order was settled.
    exact : ndarray of bool
        True where every donor and coalition was enumerated.
    n_pairs : ndarray of int
        The pairs of this person and a donor that were measured.
    """

    values: np.ndarray
    stderr: np.ndarray
    order: np.ndarray
    settled: np.ndarray
    exact: np.ndarray
    n_pairs: np.ndarray


def principal_reasons(
    system: System,
    people: np.ndarray,
    engine: Engine,
    *,
    most: int = MAX_REASONS,
    seconds_each: float = SECONDS_EACH,
) -> Reasons:
    """The reasons for the decisions on these rows of `system`, favourable or not.

    A person's reasons do not depend on a seed, on the order of the rows, or on who else is asked
    about. Inputs whose influences are equal come in the order of their names. Nobody gets much more
    than `seconds_each` estimated seconds of work.
    """
    if system.rule.numeric or system.rule.probability:
        raise InputError("Reasons are for a decision: give a threshold.")
    people = np.asarray(people, np.int64)
    measure, enumerator = measures_for_reasons(system)
    exact_cost = system.n_donors * enumerator.block_cost if enumerator else np.inf
    measure = enumerator if enumerator and exact_cost <= seconds_each else measure
    is_cheap = exact_cost <= CHEAP_SECONDS_EACH or (
        not measure.random and system.n_donors <= FIRST_STRATA
    )
    favoured = system.decisions[people] == system.rule.favourable_target
    with one_thread():
        levels = {
            side: [every_donor(system.n_donors)]
            if is_cheap
            else make_levels(measure, side, seconds_each / measure.block_cost)
            for side in np.unique(favoured).tolist()
        }
    job = ReasonsJob(measure, levels, people, min(most, system.n_inputs))
    shards = _shards(job, favoured)
    found = _blank(len(people), system.n_inputs)
    for shard, result in zip(shards, engine.run_shards(job, shards) if shards else (), strict=True):
        for name, part in result.items():
            found[name][list(shard.members)] = part
    order = _order(np.where(favoured, 1, -1)[:, None] * found["values"], system.names, most)
    return Reasons(order=order, **found)


def measures_for_reasons(system: System) -> tuple[Measure, Measure | None]:
    return choose_measures(system, Shapley(), False, PAIR_WORTH_IN_STRATA)


def _blank(n_people: int, n_inputs: int) -> Arrays:
    return {
        "values": np.zeros((n_people, n_inputs)),
        "stderr": np.zeros((n_people, n_inputs)),
        "settled": np.zeros(n_people, bool),
        "exact": np.zeros(n_people, bool),
        "n_pairs": np.zeros(n_people, np.int64),
    }


def _order(pushes: np.ndarray, names: list, most: int) -> np.ndarray:
    by_name = np.argsort(list(map(str, names)), kind="stable")
    # Rounded, so that the last digits of a sum do not break a true tie.
    order = by_name[np.argsort(-pushes[:, by_name].round(10), axis=1, kind="stable")][:, :most]
    order = np.where(np.take_along_axis(pushes, order, axis=1) > MIN_REASON, order, -1)
    return np.pad(order, [(0, 0), (0, most - order.shape[1])], constant_values=-1)


@dataclass(frozen=True)
class ReasonsJob:
    """`levels` are those for people who were favoured (True) and for those who were not."""

    measure: Measure
    levels: dict[bool, list[Level]]
    people: np.ndarray
    most: int


def _shards(job: ReasonsJob, favoured: np.ndarray) -> list["ReasonsShard"]:
    shards = []
    for side, levels in job.levels.items():
        members = np.flatnonzero(favoured == side)
        seconds = (
            len(members) * min(len(levels[-1].donors), TYPICAL_DONORS) * job.measure.block_cost
        )
        # People in one shard share work, but a few of them are still worth a second worker.
        count = min(count_shards(seconds), len(members), max(2, -(-len(members) // PEOPLE_A_SHARD)))
        shards += [
            ReasonsShard(tuple(part.tolist()), side) for part in np.array_split(members, count)
        ]
    return shards


@dataclass(frozen=True)
class ReasonsShard:
    """These positions in `ReasonsJob.people`, each through as many levels as it needs."""

    members: tuple[int, ...]
    favoured: bool

    def run(self, job: ReasonsJob) -> Arrays:
        people, measure = job.people[list(self.members)], job.measure
        # The inputs without influence are all alike, so one stands for them.
        idle = np.setdiff1d(np.arange(measure.width), measure.players)
        inputs = np.union1d(measure.players, idle[:1])
        levels, width = job.levels[self.favoured], len(inputs)
        found = _blank(len(people), width)
        waiting = [(0, np.arange(len(people)), np.empty((len(people), 0, width)))]
        while waiting:
            depth, open_, known = waiting.pop()
            level = levels[depth]
            if len(parts := batches(len(open_), VALUES_AT_ONCE / (len(level.donors) * width))) > 1:
                waiting += [(depth, open_[part], known[part]) for part in parts]
                continue
            draws = np.empty((len(open_), len(level.donors), width))
            draws[:, ~level.new] = known
            donors = level.donors[level.new]
            draws[:, level.new] = _measured(measure, people[open_], donors, inputs, depth)
            summary = _summary(draws, level, job, 1 if self.favoured else -1)
            for name, part in summary.items():
                found[name][open_] = part
            if (unsettled := ~summary["settled"]).any() and depth + 1 < len(levels):
                waiting.append((depth + 1, open_[unsettled], draws[unsettled]))
        for name in ("values", "stderr"):
            narrow, found[name] = found[name], np.zeros((len(people), measure.width))
            found[name][:, inputs] = narrow
        return found


def _measured(
    measure: Measure, people: np.ndarray, donors: np.ndarray, inputs: np.ndarray, depth: int
) -> np.ndarray:
    targets = np.full(len(people), float(measure.system.rule.favourable_target))
    if not measure.random:
        grid = measure.of_grid(people, targets, donors)
        return grid if len(inputs) == measure.width else grid.take(inputs, axis=2)
    alone = (Pairs.grid(person, targets[:1], donors) for person in people[:, None])
    drawn = (measure.of_pairs(pairs, np.random.default_rng(depth)) for pairs in alone)
    return np.array([values.take(inputs, axis=1) for values in drawn])


def _summary(draws: np.ndarray, level: Level, job: ReasonsJob, sign: int) -> dict:
    values = level.shares @ draws + 0.0
    # With one donor a stratum, the difference from the next stratum stands in for its variance.
    factors = level.shares**2 * (1 if job.measure.random else 1 - 1 / level.sizes)
    if not factors.any():
        return {
            "values": values,
            "stderr": 0,
            "settled": np.ones(len(draws), bool),
            "exact": True,
            "n_pairs": len(factors),
        }
    steps = np.diff(draws, axis=1)
    steps *= np.sqrt((factors[:-1] + factors[1:]) / 4)[:, None]
    variances = np.einsum("pdi,pdi->pi", steps, steps)
    pushes = sign * values
    top = np.argsort(-pushes, axis=1, kind="stable")[:, : job.most]
    leading = np.stack([own.take(best, axis=1) for own, best in zip(steps, top, strict=True)])
    covariances = leading.transpose(0, 2, 1) @ steps
    settled = _is_settled(pushes, variances, top, covariances)
    return {
        "values": values,
        "stderr": np.sqrt(variances),
        "settled": settled,
        "n_pairs": len(factors),
    }


def _is_settled(
    pushes: np.ndarray, variances: np.ndarray, top: np.ndarray, covariances: np.ndarray
) -> np.ndarray:
    """`covariances` (people, most, inputs) are those of the `top` inputs with each input."""
    best, best_variances = (np.take_along_axis(each, top, axis=1) for each in (pushes, variances))
    gaps = np.abs(best[:, :, None] - pushes[:, None])
    errors = np.sqrt(np.abs(best_variances[:, :, None] + variances[:, None] - 2 * covariances))
    is_reason = best > MIN_REASON
    ties = np.where(np.arange(top.shape[1]), TIE, FIRST_TIE)[:, None]
    in_order = (gaps + ties >= STANDARD_ERRORS * errors).all(axis=2) | ~is_reason
    # Where there is room for more reasons, it must be as clear which inputs are none.
    clear = np.abs(pushes - MIN_REASON) + TIE >= STANDARD_ERRORS * np.sqrt(variances)
    are_reasons = np.take_along_axis(clear, top, axis=1).all(axis=1)
    return in_order.all(axis=1) & np.where(is_reason.all(axis=1), are_reasons, clear.all(axis=1))
