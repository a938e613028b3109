"""Reruns on a changed table: how far untouched rows move, and what stored worths would save."""

import time
from unittest.mock import patch

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier

import dataworth
from benchmarks.common import ROOT, run_parts
from dataworth.games.learners.refit import RefitLearner

DATA = ROOT / "data"


def sample_and_change(n_corrected=10):
    """The sample's rows; those with ten more and some labels corrected; and the untouched ids."""
    files = sorted((DATA / "train").glob("*.csv"))
    before = pd.concat(pd.read_csv(path, index_col="id") for path in files)
    adult = pd.read_csv(DATA / "adult" / "train.csv.gz", index_col="id")[before.columns]
    valid = pd.read_csv(DATA / "valid.csv", index_col="id")
    wrong = before[before.income != adult.income[before.index]]
    corrected = wrong.sample(n_corrected, random_state=0).index
    unused = adult.drop(before.index.union(valid.index), errors="ignore")
    after = pd.concat([before, unused.sample(10, random_state=0)])
    after.loc[corrected, "income"] = adult.income[corrected]
    return before, after, valid, before.index.difference(corrected)


def value(model, rows, valid, **options):
    data = [
        part for table in (rows, valid) for part in (table.drop(columns="income"), table.income)
    ]
    return dataworth.value(model, *data, **options)


def compare(title, model, n_corrected, **options):
    """Two seeds share the real move and not the noise, so the product of their moves gives it."""
    before, after, valid, untouched = sample_and_change(n_corrected)
    runs = [
        [value(model, rows, valid, seed=seed, **options) for rows in (before, after)]
        for seed in (0, 1)
    ]
    values = np.array([[run.values[untouched] for run in pair] for pair in runs])
    first, second, reseeded = np.array(
        [values[0, 1] - values[0, 0], values[1, 1] - values[1, 0], values[1, 0] - values[0, 0]]
    ) / np.linalg.norm(values[0, 0])
    print(
        f"{title}, {n_corrected} labels: moved {np.sqrt((first @ first + second @ second) / 2):.1%}"
        f" (real {np.sqrt(abs(first @ second)):.1%}, noise "
        f"{np.linalg.norm(first - second) / np.sqrt(2):.1%}); by another seed "
        f"{np.linalg.norm(reseeded):.1%}; error {runs[0][0].precision:.1%}"
    )


def linear():
    for n_corrected in (0, 10):
        compare("tmc", "logistic", n_corrected, method="tmc")
    for method in ("beta", "banzhaf", "gradient"):
        compare(method, "logistic", 10, method=method)
    compare("pooled", "logistic", 10, method="pooled", max_fits=8000)


def trees():
    model = LGBMClassifier(n_estimators=40)
    compare("pooled, LightGBM", model, 10, method="pooled", max_fits=4000)


def fits_made(rows, valid, **options):
    """Each subset that was fitted, by its rows' ids and labels, with the fit's CPU seconds."""
    made, fit = [], RefitLearner.fit
    names = (rows.index + rows.income).to_numpy()

    def timed_fit(learner, subset):
        started, model = time.process_time(), fit(learner, subset)
        made.append((frozenset(names[subset]), time.process_time() - started))
        return model

    with patch.object(RefitLearner, "fit", timed_fit):
        value(LGBMClassifier(n_estimators=40), rows, valid, method="tmc", **options)
    return made


def reuse():
    """With providers as players, the best case: all changes are in the rows of one."""
    before, after, valid, untouched = sample_and_change()

    def by_provider(rows):
        return {"groups": np.where(rows.index.isin(untouched), np.arange(len(rows)) % 8, 0)}

    for title, options in [("rows", lambda rows: {"max_fits": 2000}), ("providers", by_provider)]:
        old, new = (fits_made(rows, valid, **options(rows)) for rows in (before, after))
        stored = {subset for subset, _ in old}
        saved, seconds = np.array([(subset in stored, seconds) for subset, seconds in new]).T
        share = saved @ seconds / seconds.sum()
        print(
            f"{title}: {saved.mean():.0%} of {len(new):,} fits and {share:.0%} of their time "
            f"would be saved: {1 / (1 - share):.2f} times as fast"
        )


if __name__ == "__main__":
    run_parts(__doc__, linear, trees, reuse)
