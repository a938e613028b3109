"""Gradient Shapley beside the plain torch loop of Algorithm 2: Adult, one core, warm.

dataworth is timed through `dataworth.value` on whole permutations, tallies included.
"""

from functools import partial
from itertools import pairwise

import numpy as np
import torch
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.neural_network import MLPClassifier
from torch import nn

import dataworth
from benchmarks.common import adult, fits_to_match, run_parts, timed

RATE, REPEATS = 0.03, 3
WHOLE = {"truncation": "none", "precision": 0, "learning_rate": RATE}
value = partial(dataworth.value, method="gradient", n_jobs=1)


def lean_accuracy(is_positive, logits):
    return np.count_nonzero((logits > 0) == is_positive) / len(logits)


def lean_auc(is_positive, logits):
    positives, negatives = np.sort(logits[is_positive]), np.sort(logits[~is_positive])
    below = negatives.searchsorted(positives) + negatives.searchsorted(positives, "right")
    return below.sum() / (2 * len(positives) * len(negatives))


def plain_loop(module, data, score):
    """One permutation's marginal contributions."""
    X, y, X_valid = (torch.tensor(array, dtype=torch.float32) for array in data[:3])
    is_positive = data[3] == 1
    for part in module.modules():
        if isinstance(part, nn.Linear | nn.Conv2d):
            part.reset_parameters()
    optimiser = torch.optim.SGD(module.parameters(), lr=RATE)
    drops = any(isinstance(part, nn.Dropout) for part in module.modules())

    @torch.no_grad()
    def worth():
        if drops:
            module.eval()
        logits = module(X_valid).numpy()[:, 0]
        if drops:
            module.train()
        return score(is_positive, logits)

    marginals, before = np.zeros(len(X)), worth()
    for row in torch.randperm(len(X)).tolist():
        optimiser.zero_grad()
        logit = module(X[row : row + 1])[0]
        nn.functional.binary_cross_entropy_with_logits(logit, y[row, None]).backward()
        optimiser.step()
        after = worth()
        marginals[row], before = after - before, after
    return marginals


def fastest(work, repeats=REPEATS):
    work()
    return min((timed(work) for _ in range(repeats)), key=lambda run: run[0])


def layers(*sizes, between=(nn.ReLU,)):
    parts = []
    for n_in, n_out in pairwise(sizes):
        parts += [nn.Linear(n_in, n_out), *(make() for make in between)]
    return nn.Sequential(*parts, nn.Linear(sizes[-1], 1))


def compare(cases):
    print("| model | metric | steps a second | plain loop | ratio |\n|---|---|---|---|---|")
    for name, model, module, data, n_steps, (metric_name, metric, score) in cases:
        seconds, result = fastest(
            partial(value, model, *data, metric=metric, max_fits=n_steps, **WHOLE)
        )
        ours = result.n_fits / seconds
        plain = len(data[1]) / fastest(partial(plain_loop, module, data, score))[0]
        print(f"| {name} | {metric_name} | {ours:,.0f} | {plain:,.0f} | {ours / plain:.1f}x |")


METRICS = [
    ("accuracy", "accuracy", lean_accuracy),
    ("AUC", "roc_auc", lean_auc),
    ("AUC, scikit-learn's in the loop", "roc_auc", roc_auc_score),
]


def kernel_cases(data):
    width = data[0].shape[1]
    yield "linear", LogisticRegression(), nn.Linear(width, 1), data, 500_000
    yield "32 ReLU units", MLPClassifier((32,)), layers(width, 32), data, 150_000


def module_cases():
    """By name: a module that has no kernel, its data, and how many steps to time."""
    table, (X, y) = adult(), load_digits(return_X_y=True)
    images, odd, width = X.reshape(-1, 1, 8, 8) / 8 - 1, y % 2, table[0].shape[1]
    digits = images[:300], odd[:300], images[797:], odd[797:]
    dropping = layers(width, 64, 32, between=(nn.ReLU, partial(nn.Dropout, 0.2)))
    normed = layers(width, 64, 64, between=(partial(nn.LayerNorm, 64), nn.GELU))
    convolutions = nn.Sequential(
        *(nn.Conv2d(1, 8, 3), nn.ReLU(), nn.Conv2d(8, 8, 3), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Flatten(), nn.Linear(32, 1)),
    )
    return {
        "32 tanh units": (layers(width, 32, between=(nn.Tanh,)), table, 32_000),
        "32 and 16 ReLU units": (layers(width, 32, 16), table, 32_000),
        "64 and 32 ReLU units, with dropout": (dropping, table, 32_000),
        "64 and 64 GELU units, with LayerNorm": (normed, table, 16_000),
        "256 and 256 ReLU units": (layers(width, 256, 256), adult(300), 3600),
        "two convolutions, on digits": (convolutions, digits, 3600),
    }


def kernels():
    compare((*case, metric) for case in kernel_cases(adult()) for metric in METRICS)


def modules():
    cases = module_cases().items()
    compare((name, module, module, *rest, METRICS[0]) for name, (module, *rest) in cases)


def equal_error():
    data = adult()
    tanh = layers(data[0].shape[1], 32, between=(nn.Tanh,))
    for name, model, module, *_ in [*kernel_cases(data), ("32 tanh units", tanh, tanh)]:
        spread = value(model, *data, max_fits=30_000, **WHOLE | {"learning_rate": None})
        seconds, result = timed(partial(value, model, *data))
        n_passes = fits_to_match(spread, result) / len(data[1])
        plain = n_passes * fastest(partial(plain_loop, module, data, lean_auc), 1)[0]
        print(
            f"{name}, AUC, search and precision 0.1: {result.n_fits:,} steps, {seconds:.2f} s; "
            f"the plain loop to equal error {plain:.0f} s, extrapolated ({plain / seconds:.0f}x)"
        )


if __name__ == "__main__":
    torch.set_num_threads(1)
    run_parts(__doc__, kernels, modules, equal_error)
