"""The pass over the rows that a fit of the class noise repeats."""

import numpy as np

from dataworth.compute.simd.compiling import helper, kernel

VALIDATION = 0  # the source of the validation rows; training rows have 1 and up
UNCHECKED = -1
TINY = 1e-300


@kernel
def weigh_labels(
    votes: np.ndarray,
    y: np.ndarray,
    source: np.ndarray,
    true: np.ndarray,
    counts: np.ndarray,
    heights: np.ndarray,
    rises: np.ndarray,
    at: np.ndarray,
    slopes: np.ndarray,
    chances: np.ndarray,
    truth: np.ndarray,
    joint: np.ndarray,
) -> float:
    """The negative log-likelihood of the labels, of which each counts `counts` times.

    A row's chance of each true class is in proportion to `heights`, whose logarithms have the
    slopes `rises` in the weighted votes.

    `at` has a column for each class. Its rows are each judge's weight, the classes' bias, each
    source's shift of them, each source's log-odds of an error, and the log-odds of each label given
    an error, in training rows and then in validation rows. `slopes` gets the gradient, and
    `chances` what those logarithms stand for. `truth` gets each row's chance of each class from
    its votes, and `joint` that of the class and the row's label together.
    """
    n_judges, _, n_classes = votes.shape
    shifts = n_judges + 1
    swaps = len(at) - 2 * n_classes
    rates = (shifts + swaps) // 2
    _from_logarithms(at, chances, shifts, rates, swaps)
    loss = 0.0
    for row in range(len(y)):
        label, count, own = y[row], counts[row], source[row]
        swap = swaps + n_classes * (own == VALIDATION) + label
        total = likelihood = 0.0
        for k in range(n_classes):
            truth[row, k] = heights[row, k] * chances[shifts + own, k]
            total += truth[row, k]
        part_of_total = 1 / total
        for k in range(n_classes):
            rate = chances[rates + own, k]
            truth[row, k] = truth[row, k] * part_of_total + TINY
            written = 1 - rate if k == label else rate * chances[swap, k]
            joint[row, k] = truth[row, k] * written + TINY
            # Rows are checked for what they show, not for what they are, so that biases nothing.
            likelihood += joint[row, k] * (true[row] == UNCHECKED or true[row] == k)
        loss, per_likelihood = loss - count * np.log(likelihood), 1 / likelihood
        for k in range(n_classes):
            posterior = joint[row, k] * (true[row] == UNCHECKED or true[row] == k) * per_likelihood
            excess, errors = count * (truth[row, k] - posterior), count * posterior * (k != label)
            for judge in range(n_judges):
                slopes[judge, k] += excess * rises[row, k] * votes[judge, row, k]
            slopes[n_judges, k] += excess * rises[row, k]
            slopes[shifts + own, k] += excess
            slopes[rates + own, k] += count * posterior * chances[rates + own, k] - errors
            slopes[swap, k] -= errors
    for part in range(swaps, len(at), n_classes):
        for k in range(n_classes):
            errors = 0.0
            for line in range(part, part + n_classes):
                errors -= slopes[line, k]
            for line in range(part, part + n_classes):
                slopes[line, k] += errors * chances[line, k]
    return loss


@helper
def _from_logarithms(
    at: np.ndarray, chances: np.ndarray, shifts: int, rates: int, swaps: int
) -> None:
    n_classes = at.shape[1]
    for line in range(shifts, len(at)):
        for k in range(n_classes):
            odds = np.exp(min(max(at[line, k], -30.0), 30.0))
            chances[line, k] = odds / (1 + odds) if rates <= line < swaps else odds
    for part in range(swaps, len(at), n_classes):
        for k in range(n_classes):
            chances[part + k, k] = total = 0.0
            for line in range(part, part + n_classes):
                total += chances[line, k]
            for line in range(part, part + n_classes):
                chances[line, k] /= total
