"""The parameters of the class noise: their priors, and the log-odds that they add up to."""

from dataclasses import dataclass, field
from itertools import accumulate, pairwise
from typing import Any

import numpy as np

from dataworth.cleaning.judges import N_JUDGES
from dataworth.cleaning.kernels.chances import VALIDATION, Prior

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
    """The `prior` of a theory, and where its fit starts.

    The first parameters are the judges' weights. All are in units of about one standard error, or
    the optimiser needs several times as many steps. `rate` (source, true class) and `swap` (part,
    label, true class) number cells of the prior's table.
    """

    def __init__(self, theory: Theory, label_counts: np.ndarray, apart: np.ndarray) -> None:
        n_rows, n_classes, n_sources = label_counts.sum(), len(label_counts), len(apart)
        heights = list(accumulate([0, N_JUDGES, 1, n_sources, n_sources, 2 * n_classes]))
        cells = np.arange(heights[-1] * n_classes).reshape(-1, n_classes)
        weight, bias, shift, rate, swap = (cells[a:b] for a, b in pairwise(heights))
        self.rate, self.swap = rate, swap.reshape(2, n_classes, n_classes)
        classes, sources = np.arange(n_classes), np.arange(n_sources)[:, None]
        parts = (sources == VALIDATION).astype(int)
        # Wrong labels are expected to look like other rows' labels. Were they expected to be
        # uniform, a rare class could be explained away as nothing but errors.
        log_shares = np.log(label_counts.clip(0.5) / n_rows)[:, None]
        usual = np.zeros(cells.shape)
        usual.put(rate, np.array(theory.usual)[parts].repeat(n_classes))
        usual.put(swap, log_shares.repeat(n_classes))
        firmer = min(1.0, np.sqrt(ROWS_A_PRIOR / n_rows)) if theory.trusts_validation else 1.0
        leeway = np.where(parts, firmer, 1.0)
        # The cells that a group reaches, which of its parameters adds to each, and times what.
        groups = {
            "weight": (weight, weight // n_classes, 1),
            "bias": (bias, classes, 1),
            "shift": (shift, shift - shift[0, 0], 1),
            "all": (rate, 0, 1),
            "class": (rate, classes, 1),
            "part": (rate, parts, leeway),
            "cell": (rate, parts * n_classes + classes, leeway),
            "source": (rate, sources, leeway),
            # It is 1 if wrong labels are drawn evenly, and 0 if by the classes' shares.
            "uniform": (self.swap, 0, -log_shares),
            "swap": (swap, swap - swap[0, 0], 1),
        }
        spreads: dict[str, Any] = SPREADS | theory.spreads
        in_use = {name: group for name, group in groups.items() if spreads.get(name)}
        # A source with inputs of its own, such as a later month, may have its own mix of classes.
        spreads["shift"] *= apart.repeat(n_classes)
        starts = STARTS | ({"weight": STARTS["weight"] / 2} if theory.logistic else {})
        links, self.start = _joined(in_use, spreads, starts, n_rows)
        self.prior = Prior(usual.ravel(), *links, theory.logistic)


def _joined(
    groups: dict, spreads: dict, starts: dict[str, float], n_rows: float
) -> tuple[tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray], np.ndarray]:
    """The prior's cells, owners, factors and pulls, and the start."""
    n_links = sum(reached.size for reached, _, _ in groups.values())
    (cells, owners), factors = np.empty((2, n_links), int), np.empty(n_links)
    spread, curvatures, start = np.empty((3, n_links))
    n_linked = n_owners = 0
    for name, (reached, which, factor) in groups.items():
        links = slice(n_linked, n_linked + reached.size)
        for whole, part in ((cells, reached), (owners, which + n_owners), (factors, factor)):
            whole[links].reshape(reached.shape)[:] = part
        own = slice(n_owners, owners[links].max() + 1)
        spread[own], start[own] = spreads[name], starts.get(name, 0)
        curvatures[own] = 0.02 * n_rows / (20 if name == "weight" else own.stop - own.start)
        n_linked, n_owners = links.stop, own.stop
    pulls = 1 / (1 + curvatures[:n_owners] * spread[:n_owners] ** 2)
    units = spread[:n_owners] * np.sqrt(pulls)
    start = np.divide(start[:n_owners], units, where=units > 0, out=np.zeros(n_owners))
    return (cells, owners, factors * units[owners], pulls), start
