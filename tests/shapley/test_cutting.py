"""Cutting rounds into shards, and adding their results in bundles."""

import heapq

import numpy as np
import pytest
from sklearn.naive_bayes import GaussianNB
from sklearn.tree import DecisionTreeClassifier

import dataworth
from dataworth.compute import cutting, engine
from dataworth.compute.engine import Bundle, Engine, count_shards, local_engine, run_shard
from dataworth.valuation.pooled import budget

X = np.random.default_rng(0).normal(size=(120, 24))
Y = (X[:, 0] + X[:, 1] > 0).astype(int)


def values(model, method, **options):
    rows = X[:60, :3], Y[:60], X[60:, :3], Y[60:]
    return dataworth.value(model, *rows, method=method, precision=0, **options).values


LOOPS = {
    "shapley": lambda engine: values(GaussianNB(), "tmc", max_fits=5000, engine=engine),
    "pooled": lambda engine: values(
        DecisionTreeClassifier(max_depth=1), "pooled", max_fits=400, engine=engine
    ),
    "influence": lambda engine: (
        dataworth.influence(lambda X: X[:, 0] * X[:, 1] > 0, X, rows=X[:3], engine=engine).values
    ),
}


@pytest.mark.parametrize(("n_items", "n_shards"), [(1, 1), (7, 2), (5, 5), (10**9, 1000)])
def test_shards_hold_every_item_once(n_items, n_shards):
    starts, stops = np.array(cutting.taper(n_items, n_shards)).T
    assert [*starts, n_items] == [0, *stops] and (stops > starts).all()


@pytest.mark.parametrize(
    ("seconds", "n_workers", "busy"),
    [
        (1, 2, 0.999),
        (3, 2, 0.999),
        (9, 2, 0.999),
        (50, 8, 0.95),
        (5000, 256, 0.9),
        (1e6, 1000, 0.99),
    ],
)
def test_workers_that_take_the_next_shard_finish_together(seconds, n_workers, busy):
    free_at = [0.0] * n_workers
    for start, stop in cutting.taper(10**9, count_shards(seconds)):
        heapq.heapreplace(free_at, free_at[0] + stop - start)
    assert np.mean(free_at) > busy * max(free_at)


@pytest.mark.parametrize("loop", LOOPS)
def test_bundles_change_only_the_rounding_and_workers_not_even_that(loop, monkeypatch):
    monkeypatch.setattr(engine, "SHARD_SECONDS", 1e-4)
    monkeypatch.setattr(engine, "MANY_SHARDS", 1)
    monkeypatch.setattr(budget, "SHARD_SECONDS", 1e-4)
    monkeypatch.setattr(budget, "ROWS_A_SECOND", np.inf)
    monkeypatch.setattr(cutting, "RESULTS_A_ROUND", 10**9)
    singly, seen = LOOPS[loop](local_engine(1)), []

    def one_by_one(job, shards):
        seen.extend(shards)
        return (run_shard(job, shard) for shard in shards)

    monkeypatch.setattr(cutting, "RESULTS_A_ROUND", 2)
    bundled = LOOPS[loop](Engine(one_by_one))
    assert any(isinstance(shard, Bundle) for shard in seen)
    np.testing.assert_allclose(bundled, singly, rtol=1e-3, atol=1e-7)
    np.testing.assert_array_equal(LOOPS[loop](local_engine(3, threads=True)), bundled)
