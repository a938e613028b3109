"""Models of how labels go wrong, which turn the judges' predictions into chances.

Low confidence alone cannot tell a wrong label from a hard row. The rate of errors can: on rows
that the judges are sure of, clean labels agree with them and noisy ones still do not.
"""

from dataclasses import dataclass

import numpy as np
from scipy import optimize, special, stats

# Before the data speaks: a few labels in a hundred are wrong, give or take a factor of five.
USUAL_LOG_ODDS = -3.3
SPREADS = {"weight": 4.0, "bias": 10.0, "part": 1.5, "source": 1.0, "class": 1.5, "swap": 1.5}
FEWEST_TO_COMPARE = 100


@dataclass(frozen=True)
class Verdict:
    """For each row: the log-odds that its label is wrong, and what it would be otherwise."""

    log_odds: np.ndarray
    suggested: np.ndarray
    evidence: dict[str, np.ndarray]


def judge_classes(
    votes: np.ndarray, y: np.ndarray, part: np.ndarray, source: np.ndarray
) -> Verdict:
    """Fits the true class and the noise together, and applies Bayes' rule.

    The true class is a softmax of the weighted `votes` (judges, rows, classes). It is written
    down wrongly at a rate that depends on that class, on the row's `part` (0 training,
    1 validation) and on its `source`. So validation labels are trusted only as far as they earn it.
    """
    noise = ClassNoise(votes, y, part, source)
    start = np.zeros(noise.spreads.size)
    start[: len(votes)] = 4 / len(votes)
    # A negative weight would read a row's own label out of its leave-one-out prediction.
    bounds = [(0, None)] * len(votes) + [(None, None)] * (start.size - len(votes))
    fitted = optimize.minimize(
        noise.loss, start, jac=True, method="L-BFGS-B", bounds=bounds, options={"maxiter": 200}
    )
    truth, _, _, joint = noise.chances(fitted.x)
    rows = np.arange(len(y))
    right = joint[rows, y]
    joint[rows, y] = 0
    suggested = joint.argmax(axis=1)
    return Verdict(
        log_odds=np.log(joint.sum(axis=1)) - np.log(right),
        suggested=suggested,
        evidence={
            "label_probability": truth[rows, y],
            "suggested_probability": truth[rows, suggested],
        },
    )


class ClassNoise:
    """The negative log posterior of the model in `judge_classes`, with its gradient."""

    def __init__(self, votes: np.ndarray, y: np.ndarray, part: np.ndarray, source: np.ndarray):
        self.votes, self.y, self.part, self.source = votes, y, part, source
        n_judges, _, n_classes = votes.shape
        self.is_label = y[:, None] == np.arange(n_classes)
        self.shapes = {
            "weight": (n_judges,),
            "bias": (n_classes,),
            "part": (2,),
            "source": (source.max() + 1,),
            "class": (2, n_classes),
            "swap": (2, n_classes, n_classes),  # part, label given, true class
        }
        sizes = [int(np.prod(shape)) for shape in self.shapes.values()]
        self.edges = np.cumsum(sizes)[:-1]
        self.spreads = np.repeat([SPREADS[name] for name in self.shapes], sizes)
        # Wrong labels are expected to look like other rows' labels. Were they expected to be
        # uniform, a rare class could be explained away as nothing but errors.
        shares = (self.is_label.sum(axis=0) + 1) / (len(y) + n_classes)
        self.log_shares = np.log(shares)
        self.usual_rate = USUAL_LOG_ODDS + np.log1p(-shares)
        self.usual_swap = np.where(np.eye(n_classes), -np.inf, self.log_shares[:, None])

    def chances(self, flat: np.ndarray) -> tuple[np.ndarray, ...]:
        """P(true class), P(error | it), P(label | error, it), and P(it and the label given)."""
        weight, bias, by_part, by_source, by_class, by_swap = (
            piece.reshape(shape)
            for piece, shape in zip(np.split(flat, self.edges), self.shapes.values(), strict=True)
        )
        truth = special.softmax(np.tensordot(weight, self.votes, 1) + bias, axis=1) + 1e-300
        by_row = by_part[self.part] + by_source[self.source]
        rate = special.expit((self.usual_rate + by_class)[self.part] + by_row[:, None])
        swap = special.softmax(self.usual_swap + by_swap, axis=1)
        written = np.where(self.is_label, 1 - rate, rate * swap[self.part, self.y])
        return truth, rate, swap, truth * written

    def loss(self, flat: np.ndarray) -> tuple[float, np.ndarray]:
        truth, rate, swap, joint = self.chances(flat)
        likelihood = joint.sum(axis=1)
        posterior = joint / likelihood[:, None]
        errors = np.where(self.is_label, 0, posterior)
        by_logit, by_rate = truth - posterior, posterior * rate - errors
        swaps = np.zeros_like(swap)
        np.add.at(swaps, (self.part, self.y), errors)
        by_class = np.eye(2)[self.part].T @ by_rate
        gradients = [
            np.tensordot(self.votes, by_logit, 2),
            by_logit.sum(axis=0),
            by_class.sum(axis=1),
            np.bincount(self.source, by_rate.sum(axis=1)),
            by_class,
            swaps.sum(axis=1, keepdims=True) * swap - swaps,
        ]
        pull = flat / self.spreads**2
        loss = flat @ pull / 2 - np.log(likelihood).sum()
        return loss, np.concatenate([gradient.ravel() for gradient in gradients]) + pull


def judge_numbers(votes: np.ndarray, y: np.ndarray, part: np.ndarray) -> Verdict:
    """Tells wrong numbers from ordinary errors of prediction. `votes` is (judges, rows).

    Clean data has heavy tails too. So a large error counts only if it is far beyond such tails,
    or if errors like it are commoner in the training rows than in the validation rows.
    """
    weights, _ = optimize.nnls(votes.T - y.mean(), y - y.mean())
    predicted = y.mean() + weights @ (votes - y.mean())
    residuals, training = y - predicted, part == 0
    scale = typical_size(residuals)
    ratio = _wide_over_narrow(residuals, scale, max(1.5 * y.std(), 5 * scale))
    log_odds = ratio + special.logit(_share_wide(ratio[training])[0])
    if np.count_nonzero(~training) >= FEWEST_TO_COMPARE:
        narrow = 0.8 * typical_size(residuals[~training])
        ratio = _wide_over_narrow(residuals, narrow, max(y.std(), 2.5 * narrow))
        (share, error), (usual, its_error) = (_share_wide(ratio[p]) for p in (training, ~training))
        if share - usual > 2.5 * np.hypot(error, its_error):
            innocent = np.logaddexp(np.log1p(-share), np.log(usual) + ratio)
            log_odds = np.maximum(log_odds, np.log(share - usual) + ratio - innocent)
    return Verdict(log_odds, predicted, {"typical_errors": residuals / scale})


def _wide_over_narrow(residuals: np.ndarray, narrow: float, wide: float) -> np.ndarray:
    """The log of the likelihood ratio. It rises with the size of the residual."""
    return stats.t.logpdf(residuals, 2, scale=wide) - stats.t.logpdf(residuals, 3, scale=narrow)


def _share_wide(log_ratio: np.ndarray) -> tuple[float, float]:
    """The share of residuals that are of the wide kind, by EM, with its standard error."""
    share = 0.05
    for _ in range(100):
        chances = special.expit(log_ratio + special.logit(share))
        share = (chances.sum() + 0.1) / (len(chances) + 20)
    return share, share * (1 - share) / np.sqrt(((chances - share) ** 2).sum() + 1e-12)


def typical_size(deviations: np.ndarray) -> float:
    """A scale that neither a few huge deviations nor many zeros can decide."""
    sizes = np.abs(deviations[deviations != 0])
    return float(1.4826 * np.median(sizes)) if len(sizes) else 1.0
