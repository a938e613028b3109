"""Gradient Shapley on a CUDA device, beside one core of the same machine. Warm, best of two."""

import argparse
import logging
from functools import partial
from unittest.mock import patch

import numpy as np
import torch
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from torch import nn

import dataworth
from benchmarks.common import adult, timed
from benchmarks.gradient import RATE


def cases():
    """By name: a model, its data, and whole permutations to time on the GPU and on the CPU."""
    table, (X, y) = adult(), load_digits(return_X_y=True)
    images = np.kron(X.reshape(-1, 1, 8, 8), np.ones((3, 3))) / 8 - 1
    digits = images[:500], y[:500], images[1000:], y[1000:]
    width = table[0].shape[1]
    tanh = nn.Sequential(nn.Linear(width, 32), nn.Tanh(), nn.Linear(32, 1))
    convolutions = nn.Sequential(
        *(nn.Conv2d(1, 8, 3), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Conv2d(8, 16, 3), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Flatten(), nn.Linear(256, 10)),
    )
    return {
        "linear": (LogisticRegression(), table, 4000, 500),
        "32 ReLU units": (MLPClassifier((32,)), table, 2000, 200),
        "512 ReLU units": (MLPClassifier((512,)), table, 200, 10),
        "32 tanh units": (tanh, table, 2000, 16),
        "two convolutions": (convolutions, digits, 32, 1),
    }


def milliseconds_a_permutation(model, data, count):
    whole = {"truncation": "none", "precision": 0, "learning_rate": RATE, "metric": "accuracy"}
    run = partial(
        dataworth.value, model, *data, method="gradient", max_fits=count * len(data[1]), **whole
    )
    seconds, result = min((timed(run) for _ in range(2)), key=lambda one: one[0])
    return 1000 * seconds * len(data[1]) / result.n_fits


def main(names):
    logging.disable(logging.WARNING)
    print(torch.cuda.get_device_name(), "\n\n| ms a permutation | GPU | one core |\n|---|---|---|")
    for name, (model, data, n_on_gpu, n_on_cpu) in cases().items():
        if names and name not in names:
            continue
        with patch("dataworth.games.gradient.game.GPU_STEP_SECONDS", 0):
            on_gpu = milliseconds_a_permutation(model, data, n_on_gpu)
        with patch("torch.cuda.is_available", lambda: False):
            on_cpu = milliseconds_a_permutation(model, data, n_on_cpu)
        print(f"| {name} | {on_gpu:.3g} | {on_cpu:.3g} |", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="the models to time; by default all")
    main(parser.parse_args().names)
