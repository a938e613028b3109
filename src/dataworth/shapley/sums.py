"""All that is kept of a round's draws. It has a few numbers a player, and merges by addition."""

import numpy as np

from dataworth.compute.engine import Arrays
from dataworth.compute.jit import compiled
from dataworth.shapley.accounts import MORE_REPLICATES, count_replicates
from dataworth.shapley.sampling import Job


class Sums:
    """A draw gives some players a term of their own, and all players of a class a common one."""

    def __init__(self, job: Job, classes: np.ndarray, lessons_shape: tuple[int, ...]) -> None:
        accounts, n_classes = job.sampling.accounts, int(classes.max()) + 1
        self.classes = classes
        self.account_of = np.zeros_like(classes) if accounts is None else accounts.astype(np.int64)
        # The sum of a player's own terms, and what they add to the squares of the common ones.
        self.players = np.zeros((len(classes), 2))
        self.accounts = np.zeros((count_replicates(accounts), int(self.account_of.max()) + 1))
        # The rest has the same replicates whatever the accounts, so that values are rounded alike.
        self.common = np.zeros((MORE_REPLICATES, n_classes))
        # By class: squares of the common terms, and the sizes and squares of the others.
        self.powers = np.zeros((3, n_classes))
        # By replicate: the count, sum and sum of squares of the worths of nobody and of everybody.
        self.ends = np.zeros((2, MORE_REPLICATES, 3))
        self.draws = np.zeros(MORE_REPLICATES)
        self.lessons = np.zeros(lessons_shape)
        self.fits_and_failures = np.zeros(2, np.int64)

    def add(
        self, numbers: np.ndarray, players: np.ndarray, terms: np.ndarray, common: np.ndarray
    ) -> None:
        """Each argument has a line a draw: `players` have `terms`, and classes `common` ones."""
        replicates = numbers % len(self.draws)
        self.draws += np.bincount(replicates, minlength=len(self.draws))
        players = np.ascontiguousarray(players)
        tallies = self.players, self.accounts, self.common, self.powers
        _add(replicates, players, terms, common, self.classes, self.account_of, *tallies)

    def add_end(self, end: int, numbers: np.ndarray, worths: np.ndarray) -> None:
        """Note worths of nobody (`end` 0) or of everybody (1)."""
        np.add.at(self.ends[end], numbers % len(self.draws), worths[:, None] ** np.arange(3))

    def pack(self) -> Arrays:
        return {name: getattr(self, name) for name in _MERGED}

    def merge(self, packed: Arrays) -> None:
        for name, own in self.pack().items():
            own += packed[name]


_MERGED = (
    "players",
    "accounts",
    "common",
    "powers",
    "ends",
    "draws",
    "lessons",
    "fits_and_failures",
)


@compiled
def _add(
    replicates: np.ndarray,
    players: np.ndarray,
    terms: np.ndarray,
    common: np.ndarray,
    classes: np.ndarray,
    account_of: np.ndarray,
    by_player: np.ndarray,
    by_account: np.ndarray,
    by_class: np.ndarray,
    powers: np.ndarray,
) -> None:
    for line in range(len(replicates)):
        replicate = replicates[line]
        of_accounts = replicate % len(by_account)
        for label in range(common.shape[1]):
            by_class[replicate, label] += common[line, label]
            powers[0, label] += common[line, label] ** 2
        for at in range(players.shape[1]):
            player, term = players[line, at], terms[line, at]
            label = classes[player]
            by_player[player, 0] += term
            by_player[player, 1] += term * (term + 2 * common[line, label])
            by_account[of_accounts, account_of[player]] += term
            size = abs(term + common[line, label])
            powers[1, label] += size
            powers[2, label] += size**2
