"""Scores one case with cleanlab and pyDVL's Data-OOB. Runs in the peers' environment.

Reads X and y from each .npz in a folder, and writes each peer's suspicion of every row beside it.
"""

import sys
import time
from pathlib import Path

import numpy as np
from cleanlab.filter import find_label_issues
from cleanlab.rank import get_label_quality_scores
from pydvl.valuation import DataOOBValuation, Dataset
from sklearn.ensemble import BaggingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict
from sklearn.tree import DecisionTreeClassifier
from threadpoolctl import threadpool_limits


def cleanlab(model, X, y):
    probabilities = cross_val_predict(model, X, y, cv=5, method="predict_proba")
    flagged = find_label_issues(y, probabilities, n_jobs=1)
    return -get_label_quality_scores(y, probabilities), flagged


def data_oob(X, y):
    tree = DecisionTreeClassifier(max_features="sqrt")
    model = BaggingClassifier(tree, n_estimators=800, random_state=0).fit(X, y)
    result = DataOOBValuation(model).fit(Dataset(X, y)).result
    values = np.empty(len(y))
    values[result.indices] = result.values
    return -values, values < 0.5


PEERS = {
    "cleanlab logistic": lambda X, y: cleanlab(LogisticRegression(max_iter=300), X, y),
    "cleanlab forest": lambda X, y: cleanlab(RandomForestClassifier(random_state=0), X, y),
    "Data-OOB": data_oob,
}

if __name__ == "__main__":
    threadpool_limits(1)
    for path in sorted(Path(sys.argv[1]).glob("*.case.npz")):
        case, found = np.load(path), {}
        for name, peer in PEERS.items():
            start = time.perf_counter()
            found[name], found[f"{name} flagged"] = peer(case["X"], case["y"])
            found[f"{name} seconds"] = time.perf_counter() - start
        np.savez(path.with_suffix(".peers.npz"), **found)
