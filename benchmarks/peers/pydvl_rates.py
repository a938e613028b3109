"""pyDVL on arrays: pydvl_rates.py ARRAYS MODEL PARAMS METRIC BASELINE SAMPLER SECONDS."""

import json
import sys
import time
import warnings
from pkgutil import resolve_name

import numpy as np
from joblib import parallel_config
from pydvl import valuation as pydvl
from pydvl.valuation.samplers.stratified import RandomSizeIteration

path, model, params, metric, baseline, sampler_name, seconds = sys.argv[1:]
arrays = np.load(path)
warnings.simplefilter("ignore")


class CountingUtility(pydvl.ModelUtility):
    n_fits = 0

    def _utility(self, sample):
        CountingUtility.n_fits += 1
        return super()._utility(sample)


valid = pydvl.Dataset(arrays["X_valid"], arrays["y_valid"])
scorer = pydvl.SupervisedScorer(metric, valid, default=float(baseline))
utility = CountingUtility(resolve_name(model)(**json.loads(params)), scorer, show_warnings=False)
if sampler_name == "permutations":
    sampler = pydvl.PermutationSampler(truncation=pydvl.NoTruncation(), seed=0)
else:
    sampler = pydvl.StratifiedSampler(
        pydvl.PowerLawSampleSize(-1),
        sample_sizes_iteration=RandomSizeIteration,
        index_iteration=pydvl.RandomIndexIteration,
        batch_size=32,
        seed=0,
    )
valuation = pydvl.ShapleyValuation(utility, sampler, pydvl.MaxTime(float(seconds)))
started = time.perf_counter()
with parallel_config(n_jobs=1):
    valuation.fit(pydvl.Dataset(arrays["X"], arrays["y"]))
elapsed = time.perf_counter() - started
values = np.zeros(len(arrays["y"]))
values[valuation.result.indices] = valuation.result.values
print(json.dumps({"seconds": elapsed, "n_fits": CountingUtility.n_fits, "values": values.tolist()}))
