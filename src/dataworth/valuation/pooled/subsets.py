"""Random subsets that can be drawn again from two numbers.

Each draw has a key, which gives every row a priority: a hash of the key and the row's identity.
The subset is the rows up to a cutoff. Other rows have no say in a row's priority.
"""

import numpy as np

from dataworth.compute.simd.compiling import inline, kernel
from dataworth.shapley.keys import scramble


@kernel
def draw(identities: np.ndarray, keys: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    """For each key, the `size` rows of lowest priority, in the rows' order, and their cutoff."""
    n_rows = len(identities)
    subsets, cutoffs = np.empty((len(keys), size), np.int32), np.empty(len(keys), np.uint64)
    rows, priorities = np.empty(n_rows, np.int32), np.empty(n_rows, np.uint64)
    for line, key in enumerate(keys):
        n_found, share = 0, (size + 4 * np.sqrt(size) + 4) / n_rows
        while n_found < size:
            bound = np.uint64(share * 2.0**64) if share < 1 else ~np.uint64(0)
            n_found, share = 0, 2 * share
            for row in range(n_rows):
                priority = scramble(identities[row] ^ key)
                if priority <= bound:
                    rows[n_found], priorities[n_found] = row, priority
                    n_found += 1
        cutoffs[line] = _nth_lowest(priorities[:n_found].copy(), size - 1)
        n_taken = 0
        for at in range(n_found):
            if priorities[at] <= cutoffs[line]:
                subsets[line, n_taken] = rows[at]
                n_taken += 1
    return subsets, cutoffs


@inline
def _nth_lowest(values: np.ndarray, place: int) -> np.uint64:
    """Hoare's selection, of distinct values; `np.partition` takes Numba seconds to compile."""
    low, high = 0, len(values) - 1
    while low < high:
        pivot, left, right = values[place], low, high
        while left <= right:
            while values[left] < pivot:
                left += 1
            while values[right] > pivot:
                right -= 1
            if left <= right:
                values[left], values[right] = values[right], values[left]
                left, right = left + 1, right - 1
        low, high = (left if right < place else low), (right if place < left else high)
    return values[place]


@kernel
def sum_by_subset(
    identities: np.ndarray, keys: np.ndarray, cutoffs: np.ndarray, of_rows: np.ndarray
) -> np.ndarray:
    """Each subset's sum of its rows' lines of `of_rows`."""
    sums = np.zeros((len(keys), of_rows.shape[1]))
    for line, key in enumerate(keys):
        for row in range(len(identities)):
            if scramble(identities[row] ^ key) <= cutoffs[line]:
                for column in range(of_rows.shape[1]):
                    sums[line, column] += of_rows[row, column]
    return sums


@kernel
def sum_by_row(
    identities: np.ndarray, keys: np.ndarray, cutoffs: np.ndarray, of_subsets: np.ndarray
) -> np.ndarray:
    """Each row's sum of the lines of `of_subsets` for the subsets that hold it."""
    sums = np.zeros((len(identities), of_subsets.shape[1]))
    for line, key in enumerate(keys):
        for row in range(len(identities)):
            if scramble(identities[row] ^ key) <= cutoffs[line]:
                for column in range(of_subsets.shape[1]):
                    sums[row, column] += of_subsets[line, column]
    return sums
