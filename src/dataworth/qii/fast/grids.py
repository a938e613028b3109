"""Measures that are quicker for each person with each donor than pair by pair."""

from abc import abstractmethod

import numpy as np

from dataworth.qii.fast.trees import tree_sizes
from dataworth.qii.measures import Measure
from dataworth.qii.system import Pairs, batches

# Finding the inputs that a row fails costs as much as walking a few pairs, and more in deep trees.
NODES_A_PERSON, FEWEST_PEOPLE = 64, 4
SETS_A_BATCH = 1 << 22


class LeafGrid(Measure):
    """`leaves` are the nodes that end a tree. A grid is `grid_speedup` times as fast."""

    donors_a_batch = 128
    leaves: np.ndarray
    grid_speedup: float

    @abstractmethod
    def on_grid(
        self, people: np.ndarray, targets: np.ndarray, donors: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """A kernel's values (people, donors, bits), and how near to a tie each pair comes."""

    @abstractmethod
    def finished(self, pairs: Pairs, by_bit: np.ndarray, distances: np.ndarray) -> np.ndarray:
        """The pairs' values, from a kernel's."""

    @property
    def block_cost(self) -> float:
        is_shallow = tree_sizes(self.system).mean() < 16 * NODES_A_PERSON
        return self.cost / self.grid_speedup if is_shallow else self.cost

    def of_grid(self, people: np.ndarray, targets: np.ndarray, donors: np.ndarray) -> np.ndarray:
        fewest = max(FEWEST_PEOPLE, tree_sizes(self.system).mean() / NODES_A_PERSON)
        if min(len(people), len(donors), SETS_A_BATCH // len(self.leaves)) < fewest:
            return super().of_grid(people, targets, donors)
        parts = []
        for some in batches(len(people), SETS_A_BATCH / len(self.leaves)):
            values, distances = self.on_grid(people[some], targets[some], donors)
            pairs = Pairs.grid(people[some], targets[some], donors)
            parts.append(
                self.finished(pairs, values.reshape(distances.size, -1), distances.ravel())
            )
        return np.concatenate(parts).reshape(len(people), len(donors), -1)
