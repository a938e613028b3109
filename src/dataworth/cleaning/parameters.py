"""The parameters of the class noise: their priors, and the log-odds that they add up to."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from dataworth.cleaning.judges import N_JUDGES
from dataworth.cleaning.kernels.chances import VALIDATION

# The prior standard deviation of each group of parameters, unless a theory has its own.
SPREADS = {"weight": 10.0, "bias": 10.0, "shift": 3.0, "source": 1.6, "swap": 1.5}
# From a tenth of errors: a fit that starts from none is apt to stay there.
STARTS = {"weight": 4.0, "bias": -3.0, "all": 1.5, "uniform": 0.7}
# A slight misfit of the votes adds up over the rows. On more rows than this it would outweigh a
# fixed prior, and pass for errors in validation labels that the theory takes to be right.
ROWS_A_PRIOR = 2000


@dataclass(frozen=True)
class Theory:
    """One account of the wrong labels, as a prior.

    `usual` is the log-odds of an error in training rows and in validation rows, and `spreads`
    says how far from that the rates may lie: for `all` rows, by `class`, by `part` (training or
    validation), and by both (`cell`). `credit` is the log of the theory's prior weight.
    """

    usual: tuple[float, float]
    credit: float
    spreads: dict[str, float] = field(default_factory=dict)
    logistic: bool = False
    trusts_validation: bool = False


class Parameters:
    """Each parameter adds to some cells of the table that `weigh_labels` takes.

    The first are the judges' weights. They are in units of about one standard error, or the
    optimiser needs several times as many steps. `pulls` is the prior's precision in those units.
    `rate` (source, true class) and `swap` (part, label, true class) number cells of the table.
    """

    def __init__(self, theory: Theory, label_counts: np.ndarray, apart: np.ndarray) -> None:
        n_rows, n_classes, n_sources = label_counts.sum(), len(label_counts), len(apart)
        heights = np.cumsum([N_JUDGES, 1, n_sources, n_sources, 2 * n_classes])
        cells = np.arange(heights[-1] * n_classes).reshape(-1, n_classes)
        weight, bias, shift, rate, swap = np.split(cells, heights[:-1])
        self.rate, self.swap = rate, swap.reshape(2, n_classes, n_classes)
        classes, sources = np.arange(n_classes), np.arange(n_sources)[:, None]
        parts = (sources == VALIDATION).astype(int)
        # Wrong labels are expected to look like other rows' labels. Were they expected to be
        # uniform, a rare class could be explained away as nothing but errors.
        log_shares = np.log(label_counts.clip(0.5) / n_rows)[:, None]
        self.usual = np.zeros(cells.shape)
        self.usual.put(rate, np.array(theory.usual)[parts].repeat(n_classes))
        self.usual[-2 * n_classes :] = np.tile(log_shares, (2, 1))
        firmer = min(1.0, np.sqrt(ROWS_A_PRIOR / n_rows)) if theory.trusts_validation else 1.0
        leeway = np.where(parts, firmer, 1.0)
        # The cells that a group reaches, which of its parameters adds to each, and times what.
        groups = {
            "weight": (weight, weight // n_classes, 1),
            "bias": (bias, classes, 1),
            "shift": (shift, shift - shift.min(), 1),
            "all": (rate, 0, 1),
            "class": (rate, classes, 1),
            "part": (rate, parts, leeway),
            "cell": (rate, parts * n_classes + classes, leeway),
            "source": (rate, sources, leeway),
            # It is 1 if wrong labels are drawn evenly, and 0 if by the classes' shares.
            "uniform": (self.swap, 0, -log_shares),
            "swap": (swap, swap - swap.min(), 1),
        }
        spreads: dict[str, Any] = SPREADS | theory.spreads
        in_use = {name: group for name, group in groups.items() if spreads.get(name)}
        # A source with inputs of its own, such as a later month, may have its own mix of classes.
        spreads["shift"] *= apart.repeat(n_classes)
        starts = STARTS | ({"weight": STARTS["weight"] / 2} if theory.logistic else {})
        self._join(in_use, spreads, starts, n_rows)

    def _join(self, groups: dict, spreads: dict, starts: dict[str, float], n_rows: float) -> None:
        links, priors, n_before = [], [], 0
        for name, (reached, which, factor) in groups.items():
            ones, each = np.ones_like(reached), np.ones(np.max(which) + 1)
            curvature = 0.02 * n_rows / (20 if name == "weight" else len(each))
            priors.append((each * spreads[name], each * curvature, each * starts.get(name, 0)))
            links.append((reached, ones * which + n_before, ones * factor))
            n_before += len(each)
        spread, curvatures, start = map(np.concatenate, zip(*priors, strict=True))
        cells, owners, factors = (np.concatenate(one, None) for one in zip(*links, strict=True))
        self.pulls = 1 / (1 + curvatures * spread**2)
        units = spread * np.sqrt(self.pulls)
        self.start = np.divide(start, units, where=units > 0, out=np.zeros(len(units)))
        self._cells, self._owners, self._factors = cells, owners, factors * units[owners]

    def table(self, flat: np.ndarray) -> np.ndarray:
        added = np.bincount(self._cells, flat[self._owners] * self._factors, self.usual.size)
        return self.usual + added.reshape(self.usual.shape)

    def gradient(self, slopes: np.ndarray) -> np.ndarray:
        """From the gradient in the cells of the table."""
        return np.bincount(self._owners, slopes.take(self._cells) * self._factors, len(self.start))
