"""Gradient Shapley beside the plain torch loop of Algorithm 2: Adult, one core, warm.

dataworth is timed through `dataworth.value` on whole permutations, tallies included.
"""

import argparse
import logging
from functools import partial

import numpy as np
import torch
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.neural_network import MLPClassifier
from torch import nn

import dataworth
from benchmarks.common import adult, fits_to_match, timed

RATE = 0.03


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
        if isinstance(part, nn.Linear):
            part.reset_parameters()
    optimiser = torch.optim.SGD(module.parameters(), lr=RATE)

    @torch.no_grad()
    def worth():
        return score(is_positive, module(X_valid).numpy()[:, 0])

    marginals, before = np.zeros(len(X)), worth()
    for row in torch.randperm(len(X)).tolist():
        optimiser.zero_grad()
        nn.functional.binary_cross_entropy_with_logits(module(X[row]), y[row, None]).backward()
        optimiser.step()
        after = worth()
        marginals[row], before = after - before, after
    return marginals


def fastest(work, repeats):
    work()
    return min((timed(work) for _ in range(repeats)), key=lambda run: run[0])


def main(repeats):
    logging.disable(logging.WARNING)
    torch.set_num_threads(1)
    data = adult()
    n_rows, n_columns = data[0].shape
    value = partial(dataworth.value, method="gradient", n_jobs=1)
    whole = {"truncation": "none", "precision": 0, "learning_rate": RATE}

    def hidden(activation):
        return nn.Sequential(nn.Linear(n_columns, 32), activation, nn.Linear(32, 1))

    models = [
        ("linear", LogisticRegression(), nn.Linear(n_columns, 1), 500_000),
        ("32 ReLU units", MLPClassifier((32,)), hidden(nn.ReLU()), 150_000),
    ]
    metrics = [
        ("accuracy", "accuracy", lean_accuracy),
        ("AUC", "roc_auc", lean_auc),
        ("AUC, scikit-learn's in the loop", "roc_auc", roc_auc_score),
    ]
    cases = [(*model, *metric) for model in models for metric in metrics]
    tanh = hidden(nn.Tanh())
    cases.append(("32 tanh units, by torch.func", tanh, tanh, 32_000, *metrics[0]))
    deeper = nn.Sequential(*hidden(nn.ReLU())[:2], nn.Linear(32, 16), nn.ReLU(), nn.Linear(16, 1))
    cases.append(("32 and 16 ReLU units, by torch.func", deeper, deeper, 32_000, *metrics[0]))

    print("| model | metric | steps a second | plain loop | ratio |\n|---|---|---|---|---|")
    for name, model, module, n_steps, metric_name, metric, score in cases:
        run = partial(value, model, *data, metric=metric, max_fits=n_steps, **whole)
        seconds, result = fastest(run, repeats)
        ours = result.n_fits / seconds
        plain = n_rows / fastest(partial(plain_loop, module, data, score), repeats)[0]
        print(f"| {name} | {metric_name} | {ours:,.0f} | {plain:,.0f} | {ours / plain:.1f}x |")
    print()
    for name, model, module, _ in [*models, ("32 tanh units", tanh, tanh, 0)]:
        seconds, result = timed(partial(value, model, *data))
        spread = value(model, *data, max_fits=30_000, **whole | {"learning_rate": None})
        n_steps = fits_to_match(spread, result)
        plain = n_steps / n_rows * fastest(partial(plain_loop, module, data, lean_auc), 1)[0]
        print(
            f"{name}, AUC, search and precision 0.1: {result.n_fits:,} steps, {seconds:.2f} s; "
            f"the plain loop to equal error {plain:.0f} s, extrapolated ({plain / seconds:.0f}x)"
        )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=3, help="the fastest one counts")
    main(parser.parse_args().repeats)
