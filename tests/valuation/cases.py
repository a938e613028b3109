"""The small tables and the tightly converged model that these tests share."""

from sklearn.datasets import make_classification, make_regression
from sklearn.linear_model import LogisticRegression

TIGHT = LogisticRegression(solver="newton-cholesky", tol=1e-12)


def classes(n_rows, n_classes=2, seed=1, **options):
    options = {"n_features": 5, "n_informative": 4, "n_redundant": 0} | options
    X, y = make_classification(
        n_rows + 150, n_classes=n_classes, n_clusters_per_class=1, random_state=seed, **options
    )
    return X[:n_rows], y[:n_rows], X[n_rows:], y[n_rows:]


def regression(n_rows):
    X, y = make_regression(n_rows + 150, 4, noise=30, random_state=0)
    return X[:n_rows], y[:n_rows], X[n_rows:], y[n_rows:]
