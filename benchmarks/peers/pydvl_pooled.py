"""pyDVL's Data-OOB or Banzhaf values, by AUC: pydvl_pooled.py ARRAYS MODEL PARAMS METHOD SECONDS.

Seconds are of the processor, so that other work on the machine takes nothing from them.
"""

import json
import sys
import time
import warnings
from pkgutil import resolve_name

import numpy as np
from pydvl import valuation as pydvl
from sklearn.ensemble import BaggingClassifier

path, model, params, method, seconds = sys.argv[1:]
arrays = np.load(path)
warnings.simplefilter("ignore")
estimator = resolve_name(model)(**json.loads(params))
train = pydvl.Dataset(arrays["X"], arrays["y"])


def out_of_bag(n_fits):
    bagging = BaggingClassifier(estimator, n_fits, max_samples=0.8, random_state=0)
    return pydvl.DataOOBValuation(bagging.fit(arrays["X"], arrays["y"])).fit(train).result


def banzhaf(n_fits):
    valid = pydvl.Dataset(arrays["X_valid"], arrays["y_valid"])
    scorer = pydvl.SupervisedScorer("roc_auc", valid, default=0.5)
    utility = pydvl.ModelUtility(estimator, scorer, show_warnings=False)
    stopping = pydvl.MaxUpdates(n_fits)
    return pydvl.MSRBanzhafValuation(utility, stopping, seed=0, progress=False).fit(train).result


def timed(n_fits):
    started = time.process_time()
    result = {"oob": out_of_bag, "banzhaf": banzhaf}[method](n_fits)
    return time.process_time() - started, result


timed(5)
n_fits = int(40 * float(seconds) / timed(40)[0])
elapsed, result = timed(n_fits)
values = np.zeros(len(arrays["y"]))
values[result.indices] = result.values
print(json.dumps({"seconds": elapsed, "n_fits": n_fits, "values": values.tolist()}))
