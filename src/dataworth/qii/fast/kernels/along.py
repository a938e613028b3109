"""The sum of the trees at each position of an ordering, as the donor's inputs come in one by one.

The positions that reach a node are a range, which a split divides where its input is replaced.
Many pairs go down a tree level by level. No step then waits for the one before it, or branches.
"""

from typing import Any

import numpy as np

from dataworth.compute.simd.compiling import helper, inline, kernel
from dataworth.models.trees.nodes import Trees, goes_left

PAIRS_TOGETHER = 64
VISIT = np.dtype([(name, np.uint32) for name in ("pair", "node", "first", "last")])


@kernel
def sum_along(
    trees: Trees,
    serves: np.ndarray,
    people: np.ndarray,
    donors: np.ndarray,
    ranks: np.ndarray,
    depth: int,
) -> np.ndarray:
    """How the trees' sums (pairs, depth + 1, outputs) change as each next input is replaced.

    Entry 0 is the person's own sum. `ranks` (pairs, columns) say when each column is replaced, and
    `serves` (trees, outputs) which sums each tree adds to.
    """
    starts, outputs = trees.starts, trees.outputs
    changes = np.zeros((len(people), depth + 2, outputs.shape[1]))
    # A pair's ranges never overlap, so it has at most one for each position.
    room = np.empty((3, PAIRS_TOGETHER * (depth + 1) + 1), VISIT)
    for start in range(0, len(people), PAIRS_TOGETHER):
        some = slice(start, start + PAIRS_TOGETHER)
        mine, theirs, changed = trees.cells[people[some]], trees.cells[donors[some]], changes[some]
        for tree in range(len(serves)):
            n_ends = _descend(trees, starts[tree], mine, theirs, ranks[some], depth, room)
            for output in range(outputs.shape[1]):
                for end in room[2, : n_ends * serves[tree, output]]:
                    changed[end.pair, end.first, output] += outputs[end.node, output]
                    changed[end.pair, end.last, output] -= outputs[end.node, output]
    return changes[:, :-1]


@helper
def _descend(
    trees: Trees,
    root: int,
    mine: np.ndarray,
    theirs: np.ndarray,
    ranks: np.ndarray,
    depth: int,
    room: np.ndarray,
) -> int:
    """Leaves the visits to leaves in `room[2]`, and returns their number."""
    nodes, sides = trees.nodes, trees.sides
    visits, splitting, ends = room[0], room[1], room[2]
    for pair in range(len(mine)):
        _set(visits[pair], pair, root, 0, depth + 1)
    n_visits, n_ends = np.uintp(len(mine)), np.uintp(0)
    while n_visits:
        n_splitting = np.uintp(0)
        for visit in visits[:n_visits]:
            splitting[n_splitting] = ends[n_ends] = visit
            is_leaf = nodes[visit.node].left < 0
            n_splitting, n_ends = n_splitting + np.uintp(not is_leaf), n_ends + np.uintp(is_leaf)
        n_visits = np.uintp(0)
        for visit in splitting[:n_splitting]:
            pair, first, last, node = visit.pair, visit.first, visit.last, nodes[visit.node]
            column, left, step = np.uintp(node.column), node.left, node.right - node.left
            own = left + step * (not goes_left(node, sides, mine[pair, column]))
            other = left + step * (not goes_left(node, sides, theirs[pair, column]))
            edge = (
                last if own == other else min(max(np.uint32(ranks[pair, column] + 1), first), last)
            )
            _set(visits[n_visits], pair, own, first, edge)
            n_visits += np.uintp(first < edge)
            _set(visits[n_visits], pair, other, edge, last)
            n_visits += np.uintp(edge < last)
    return int(n_ends)


@inline
def _set(visit: Any, pair: int, node: int, first: int, last: int) -> None:
    visit.pair, visit.node, visit.first, visit.last = pair, node, first, last
