"""One type for forests and boosted trees."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from dataworth.models.known import Unsupported
from dataworth.models.links import AMOUNT, Link, of_class
from dataworth.models.trees.descent import leaves_by_block, outputs_served, sum_by_row
from dataworth.models.trees.nodes import NODE, Trees


class Tree(NamedTuple):
    """A tree as a converter reads it, or several end to end. Children are numbered from their root.

    `outputs` has a row a node. `left_codes` lists, for each node that splits on categories, the
    library's codes of those that go left.
    """

    left: np.ndarray
    right: np.ndarray
    column: np.ndarray
    threshold: np.ndarray
    missing_left: np.ndarray
    outputs: np.ndarray
    left_codes: dict[int, np.ndarray]


@dataclass(frozen=True)
class Ensemble:
    """A model whose scores are `link.scores((base + the sum of its trees) / divisor)`.

    It is made for the rows in `trees.cells`, and holds for any mixture of their cells. The
    library's own sum may differ from ours by up to `slack`, through rounding.
    """

    trees: Trees
    base: np.ndarray
    link: Link
    divisor: int
    slack: float

    @property
    def cells(self) -> np.ndarray:
        return self.trees.cells

    @property
    def n_trees(self) -> int:
        return len(self.trees.starts) - 1

    def sums(self, cells: np.ndarray) -> np.ndarray:
        """Shape (rows, outputs), with the base."""
        trees, serves = self.trees, outputs_served(self.trees)
        blocks = (sum_by_row(each, trees.outputs, serves) for each in leaves_by_block(trees, cells))
        return self.base + np.vstack(list(blocks))

    def scores(self, sums: np.ndarray) -> np.ndarray:
        """Probabilities (rows, classes), or amounts (rows,)."""
        return self.link.scores(sums / self.divisor)

    def raw_score(self, place: int) -> "Ensemble":
        """The model of one class's sum."""
        trees = self.trees._replace(outputs=of_class(self.trees.outputs, place))
        base = of_class(self.base, place)
        return replace(self, trees=trees, base=base, link=AMOUNT, divisor=1)


class Joined(NamedTuple):
    """All of a model's trees, and the number of nodes in each."""

    trees: Tree
    sizes: np.ndarray


def join(trees: Sequence[Tree]) -> Joined:
    check_has_trees(len(trees))
    sizes = np.array([len(tree.left) for tree in trees])
    left_codes = {
        start + at: codes
        for start, tree in zip((np.cumsum(sizes) - sizes).tolist(), trees, strict=True)
        for at, codes in tree.left_codes.items()
    }
    arrays = map(np.concatenate, zip(*(tree[:-1] for tree in trees), strict=True))
    return Joined(Tree._make([*arrays, left_codes]), sizes)


def check_has_trees(n_trees: int) -> None:
    if not n_trees:
        raise Unsupported("the model has no trees", "fit it for at least one round")


def assemble(
    joined: Joined,
    cells: np.ndarray,
    link: Link,
    *,
    base: np.ndarray | float = 0.0,
    divisor: int = 1,
    single_precision: bool = False,
) -> Ensemble:
    """`cells` hold each category as the library's code, and `single_precision` is how it adds."""
    starts = np.r_[0, np.cumsum(joined.sizes)]
    nodes = _nodes(joined.trees, np.repeat(starts[:-1], joined.sizes))
    outputs = np.multiply(joined.trees.outputs, (nodes["left"] < 0)[:, None], dtype=float)
    cells = np.array(cells, float, order="C")
    sides = _number_levels(nodes, joined.trees.left_codes, cells)
    trees = Trees(nodes, starts, outputs, sides, cells)
    base = np.zeros(outputs.shape[1]) + base
    return Ensemble(trees, base, link, divisor, _slack(trees, base, single_precision))


def _nodes(trees: Tree, roots: np.ndarray) -> np.ndarray:
    nodes, splits = np.zeros(len(roots), NODE), trees.left >= 0
    children = np.array([trees.left, trees.right]) + roots
    if (splits & (children.min(axis=0) <= np.arange(len(nodes)))).any():
        raise Unsupported("its trees were edited after they were grown", "fit it afresh")
    nodes["left"], nodes["right"] = np.where(splits, children, -1)
    nodes["column"], nodes["threshold"] = trees.column * splits, trees.threshold
    nodes["levels"], nodes["missing_left"] = -1, trees.missing_left
    return nodes


def in_column(values: np.ndarray, column: int | np.ndarray, n_columns: int) -> np.ndarray:
    """The outputs of nodes that each serve one class of many."""
    outputs = np.zeros((len(values), n_columns))
    outputs[np.arange(len(values)), column] = values
    return outputs


def codes_in(words: np.ndarray) -> np.ndarray:
    """The members of a set that is stored as the bits of 32-bit words."""
    return np.flatnonzero(np.unpackbits(words.astype("<u4").view(np.uint8), bitorder="little"))


def _number_levels(
    nodes: np.ndarray, left_codes: dict[int, np.ndarray], cells: np.ndarray
) -> np.ndarray:
    """Number the categories that the rows hold from 0, in place, since codes may be huge."""
    present: dict[int, np.ndarray] = {}
    sides, size = [np.zeros(0, bool)], 0
    for at, codes in left_codes.items():
        if (column := int(nodes["column"][at])) not in present:
            numbers, present[column] = pd.factorize(np.trunc(cells[:, column]), sort=True)
            cells[:, column] = np.where(numbers < 0, np.nan, numbers)
        levels = present[column]
        places = np.searchsorted(levels, codes)
        found = np.append(levels, np.nan)[places] == codes
        sides.append(np.zeros(len(levels), bool))
        sides[-1][places[found]] = True
        nodes["levels"][at] = size
        size += len(levels)
    return np.concatenate(sides)


def _slack(trees: Trees, base: np.ndarray, single_precision: bool) -> float:
    sizes = np.maximum.reduceat(np.abs(trees.outputs).ravel(), trees.starts[:-1] * len(base))
    largest = float(np.abs(base).max() + sizes.sum())
    if single_precision:
        return 1.2e-7 * np.sqrt(len(trees.starts) + 100) * largest
    # Whole votes add up exactly, in any order.
    whole = largest < 2**30 and all((each == np.rint(each)).all() for each in (base, trees.outputs))
    return 0.0 if whole else 1e-11 * largest
