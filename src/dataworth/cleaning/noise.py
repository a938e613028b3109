"""How class labels go wrong: from the judges' votes to the chance that each label is wrong.

Low confidence cannot tell a wrong label from an uncertain outcome. Two things can. Wrong labels
leave a floor of disagreement that stays level however sure the judges get, where an uncertain
outcome fades. And one source of rows may disagree with the judges more than another does.
"""

from dataclasses import replace

import numpy as np
from scipy import special

from dataworth.cleaning.judges import Hearing, Verdict
from dataworth.cleaning.kernels.chances import UNCHECKED, VALIDATION, Rows
from dataworth.cleaning.likelihood import ClassNoise, Fit, Labelling, in_runs, merged
from dataworth.cleaning.parameters import Theory

# All classes are mislabelled equally often, at a rate for each source.
EVEN = Theory((-4.0, -4.0), 0.0, {"all": 1.5, "part": 1.5, "uniform": 0.25, "swap": 0.0})
# The validation labels are right, so training labels may go wrong in any pattern.
TRAINING_ONLY = Theory((-3.7, -8.7), -1.0, {"part": 0.5, "cell": 2.0}, trusts_validation=True)
# It takes the place of that where there are no validation rows.
NO_ERRORS = Theory((-7.7, -7.7), -1.0, {"source": 0.0})
# Beside validation rows it stands as a fourth theory, as likely beforehand as the other three
# together. A small table's few surprises would otherwise pass for errors.
ALL_RIGHT = replace(NO_ERRORS, credit=0.5)
# Where this share of the labels seems to be wrong, it must explain them better to count.
PLAINLY_NOISY, DOUBT_OF_ALL_RIGHT = 0.06, 3.0
# Some classes are mislabelled more often than others, in validation rows too.
ONE_WAY = Theory((-3.7, -3.7), -1.0, {"class": 2.5, "part": 0.5, "cell": 0.5}, logistic=True)

# Errors that go one way in all rows look just like an outcome that is never certain. They are
# believed only of a class that is otherwise clear-cut, and whose labels are mostly right.
CLEAR_CUT, MOST_ONE_WAY = 0.8, 0.4
# They need more evidence, too, unless the inputs all but decide every class.
DECIDED, DOUBT_OF_ONE_WAY = 0.9, 4.0
# Where they are not believed, this much of that theory still puts the rows in a useful order.
LEAST_ONE_WAY = 0.05
# If the judges recognise one class at most, any other could be explained away as its errors.
RECOGNISED, DOUBT_OF_ONE_CLASS = 0.2, 5.0
# Of many classes, those that the judges confuse fit as well if called each other's errors. With a
# rate for each pair, some such story suits the validation labels by chance.
MANY_ERRORS, DOUBT_OF_SWAPS = 0.3, 7.0

# A sure outcome with many wrong labels looks much like one that is hard to foresee, which is
# commoner. This doubt is times the share of all labels by which the errors pass the limit.
FEW_ERRORS, DOUBT_OF_MANY = 0.32, 60.0
# Judges with less skill than this may have none. Their luck would then pass for errors, and bad
# luck for labels that are nearly all wrong.
LEAST_SKILL = 6.0

EVIDENCE = ("label_probability", "suggested_probability")


def judge_classes(hearing: Hearing, labelling: Labelling) -> Verdict:
    """Fits theories of the errors, and averages them by how well they explain the labels."""
    cleanest = TRAINING_ONLY if (labelling.source == VALIDATION).any() else NO_ERRORS
    rows, order = in_runs(hearing.votes, labelling)
    few = merged(rows)
    if hearing.skill < LEAST_SKILL:
        fit = ClassNoise(few, hearing.apart, NO_ERRORS).fit(rows)
        return _verdict([fit], np.ones(1), rows, order)
    fits = [ClassNoise(few, hearing.apart, one).fit(rows) for one in (EVEN, cleanest, ONE_WAY)]
    support = _support(*fits)
    if cleanest is TRAINING_ONLY:
        fits.append(ClassNoise(few, hearing.apart, ALL_RIGHT).fit(rows))
        doubt = DOUBT_OF_ALL_RIGHT * (fits[0].rates.max() >= PLAINLY_NOISY)
        support = np.append(support, fits[-1].support - doubt)
    weights = (1 - LEAST_ONE_WAY) * special.softmax(support)
    weights[2] += LEAST_ONE_WAY
    return _verdict(fits, weights, rows, order)


def _verdict(fits: list[Fit], weights: np.ndarray, rows: Rows, order: np.ndarray) -> Verdict:
    truth = np.tensordot(weights, [fit.truth for fit in fits], 1)
    posterior = np.tensordot(weights, [fit.posterior for fit in fits], 1)
    y = np.where(rows.true == UNCHECKED, rows.y, rows.true)
    places, back = np.arange(len(y)), np.empty_like(order)
    back[order] = places
    right = posterior[y, places]
    posterior[y, places] = 0
    suggested = posterior.argmax(axis=0)
    evidence = truth[y, places][back], truth[suggested, places][back]
    return Verdict(
        log_odds=(np.log(posterior.sum(axis=0)) - np.log(right))[back],
        suggested=suggested[back],
        evidence=dict(zip(EVIDENCE, evidence, strict=True)),
    )


def _support(even: Fit, clean: Fit, one_way: Fit) -> np.ndarray:
    """The support for each theory, less what it gains by taking uncertain outcomes for errors."""
    support = np.array([even.support, clean.support, one_way.support])
    if clean.contrast is not None:
        # Classes that are alike get confused in validation rows too, and that is no error.
        support[1] = min(clean.support, even.support + clean.contrast + TRAINING_ONLY.credit)
        if len(clean.rates) > 2 and (clean.rates[clean.sureness < CLEAR_CUT] > MANY_ERRORS).any():
            support[1] -= DOUBT_OF_SWAPS
    support -= [DOUBT_OF_MANY * max(0, fit.wrong - FEW_ERRORS) for fit in (even, clean, one_way)]
    for place, fit in ((0, even), (2, one_way)):
        if np.sort(fit.sureness)[-2] < RECOGNISED:
            support[place] -= DOUBT_OF_ONE_CLASS
    if one_way.sureness.min() < DECIDED:
        support[2] -= DOUBT_OF_ONE_WAY
    worst = one_way.rates.argmax()
    if one_way.rates[worst] > MOST_ONE_WAY or one_way.sureness[worst] < CLEAR_CUT:
        support[2] = -np.inf
    return support
