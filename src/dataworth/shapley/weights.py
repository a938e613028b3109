"""How much a marginal counts at each position of a permutation. Weights average 1."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from scipy.special import betaln, gammaln


class Weights(Protocol):
    def by_position(self, n_players: int) -> np.ndarray: ...


def log_subsets(n_players: int) -> np.ndarray:
    """For each position, the log of the number of coalitions that a player can join there."""
    before = np.arange(n_players)
    return gammaln(n_players) - gammaln(before + 1) - gammaln(n_players - before)


@dataclass(frozen=True)
class Shapley:
    def by_position(self, n_players: int) -> np.ndarray:
        return np.ones(n_players)


@dataclass(frozen=True)
class Banzhaf:
    def by_position(self, n_players: int) -> np.ndarray:
        return n_players * np.exp(log_subsets(n_players) - (n_players - 1) * np.log(2))


@dataclass(frozen=True)
class Beta:
    """Kwon and Zou (2022): alpha above beta favours small coalitions, and (1, 1) is Shapley."""

    alpha: float
    beta: float

    def by_position(self, n_players: int) -> np.ndarray:
        before = np.arange(n_players)
        density = betaln(before + self.beta, n_players - 1 - before + self.alpha)
        return n_players * np.exp(log_subsets(n_players) + density - betaln(self.alpha, self.beta))
