"""cleanlab's and Data-OOB's suspicion of each row, for the cases X0, y0, X1, y1 and so on.

Names after the path of the arrays choose among the peers.
"""

import json
import sys
import time

import numpy as np
from cleanlab.filter import find_label_issues
from cleanlab.rank import get_label_quality_scores
from pydvl.valuation import DataOOBValuation, Dataset
from sklearn.ensemble import (
    BaggingClassifier,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
)
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import cross_val_predict
from sklearn.tree import DecisionTreeClassifier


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
    "cleanlab boosting": lambda X, y: cleanlab(
        HistGradientBoostingClassifier(random_state=0), X, y
    ),
    "cleanlab forest": lambda X, y: cleanlab(RandomForestClassifier(random_state=0), X, y),
    "Data-OOB": data_oob,
}

if __name__ == "__main__":
    arrays, found = np.load(sys.argv[1]), []
    for case in range(len(arrays) // 2):
        for name in sys.argv[2:] or PEERS:
            started = time.process_time()
            suspicion, flagged = PEERS[name](arrays[f"X{case}"], arrays[f"y{case}"])
            seconds = time.process_time() - started
            found.append([case, name, suspicion.tolist(), flagged.tolist(), seconds])
    print(json.dumps(found))
