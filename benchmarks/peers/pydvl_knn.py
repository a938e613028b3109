"""pyDVL's KNN Shapley values, and the seconds that they take."""

import json
import sys
import time

import numpy as np
from pydvl.valuation import Dataset, KNNShapleyValuation
from sklearn.neighbors import KNeighborsClassifier

arrays = np.load(sys.argv[1])
train, valid = Dataset(arrays["X"], arrays["y"]), Dataset(arrays["X_valid"], arrays["y_valid"])
few = Dataset(arrays["X"][:50], arrays["y"][:50])
KNNShapleyValuation(KNeighborsClassifier(), few, progress=False).fit(few)  # warms it
started = time.perf_counter()
valuation = KNNShapleyValuation(KNeighborsClassifier(), valid, progress=False).fit(train)
seconds = time.perf_counter() - started
values = np.empty(len(train))
values[valuation.result.indices] = valuation.result.values
print(json.dumps({"seconds": seconds, "values": values.tolist()}))
