"""Generated tables of awkward shapes, at a usual size and at ten times it."""

import numpy as np
from scipy import sparse
from sklearn.datasets import make_classification, make_regression

SIZES = (200, 2000)
# Three times the defaults, which would take nine times as long.
PRECISION, TOLERANCE = 0.3, 0.03
N_PROVIDERS = 8
SHAPES = {
    "regression": {},
    "1% positives": {"weights": [0.99], "flip_y": 0},
    "large validation": {},
    "many classes": {"n_classes": 10},
    "sparse": {},
    "wide": {"n_features": 784},
}


def generate(shape, n_rows):
    """X, y, X_valid, y_valid."""
    n_all = n_rows + (10_000 if shape == "large validation" else 1000)
    if shape == "regression":
        X, y = make_regression(n_all, 12, noise=80, random_state=0)
    elif shape == "sparse":
        rng = np.random.default_rng(0)
        y, rates = rng.integers(0, 2, n_all), rng.gamma(2, size=(2, 5000)) / np.arange(5, 5005)
        X = sparse.csr_array(rng.poisson(2 * rates[y]).astype(float))
    else:
        options = {"n_features": 12, "n_informative": 8, "n_clusters_per_class": 1} | SHAPES[shape]
        X, y = make_classification(n_all, random_state=0, **options)
    return X[:n_rows], y[:n_rows], X[n_rows:], y[n_rows:]


def providers_of(n_rows):
    return np.arange(n_rows) % N_PROVIDERS


def print_table(title, shapes, cells):
    """`cells[name][shape]` is a text. A column a shape."""
    print(f"\n| {title} | {' | '.join(shapes)} |\n|" + "---|" * (len(shapes) + 1))
    for name, by_shape in cells.items():
        print(f"| {name} | {' | '.join(by_shape.get(shape, '') for shape in shapes)} |")
