"""How a round is cut into shards, and how their results are added up.

Neither depends on the workers, so sums are rounded alike however many there are.
"""

from collections.abc import Iterable, Sequence
from itertools import pairwise

import numpy as np

from dataworth.compute.engine import Arrays, Bundle, Merge, Shard

# The last shard of a round is this part of the first.
TAPER = 1 / 8
# A round has about so many results to send and store. A kill loses the bundles under way, so none
# holds more than so many estimated seconds.
RESULTS_A_ROUND, BUNDLE_SECONDS = 64, 60.0


def taper(n_items: int, n_shards: int) -> list[tuple[int, int]]:
    """The start and stop of each shard. They get shorter, so that the workers finish together."""
    sizes = np.linspace(1, TAPER if n_shards > 2 else 1, n_shards)
    stops = np.rint(n_items * np.cumsum(sizes) / sizes.sum()).astype(np.int64)
    return list(pairwise(np.unique(np.append(0, stops)).tolist()))


def add(results: Iterable[Arrays]) -> Arrays:
    """The sum of each array."""
    total: Arrays = {}
    for result in results:
        total |= {name: total.get(name, 0) + array for name, array in result.items()}
    return total


def add_by_line(results: Iterable[Arrays]) -> Arrays:
    """Sums of results that each hold only some lines of their arrays, numbered in `lines`."""
    joined = join(results)
    lines, places = np.unique(joined.pop("lines"), return_inverse=True)
    total = {"lines": lines}
    for name, array in joined.items():
        total[name] = np.zeros_like(array[: len(lines)])
        np.add.at(total[name], places, array)
    return total


def join(results: Iterable[Arrays]) -> Arrays:
    """Each array with the lines of all results, in their order."""
    listed = list(results)
    return {name: np.concatenate([result[name] for result in listed]) for name in listed[0]}


def bundle_size(n_shards: int, seconds: float) -> int:
    """How many to put in a bundle, of a round's shards that take these estimated seconds in all."""
    wanted = -(-n_shards // RESULTS_A_ROUND)
    return max(1, int(min(wanted, BUNDLE_SECONDS * n_shards / max(seconds, BUNDLE_SECONDS))))


def bundle(shards: Sequence[Shard], size: int, merge: Merge = add) -> list[Shard]:
    """The shards in bundles of `size`."""
    groups = (tuple(shards[at : at + size]) for at in range(0, len(shards), size))
    return [Bundle(group, merge) if len(group) > 1 else group[0] for group in groups]
