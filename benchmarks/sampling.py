"""The unbiased samplers: cover with rare classes, growth with the rows, payouts and limits."""

import resource

import numpy as np
from sklearn.linear_model import LogisticRegression
from sklearn.tree import DecisionTreeClassifier

import dataworth
from benchmarks.common import adult, adult_frames, run_parts, timed
from benchmarks.shapes import generate
from benchmarks.valuation import cover_by_class, error_of


def tmc(model, data, **options):
    return timed(lambda: dataworth.value(model, *data, **{"method": "tmc"} | options))


def warm(data):
    tmc(LogisticRegression(), data, max_fits=20_000)


def with_rare_class(n_rows, n_positives, rng):
    X, y = rng.normal(size=(n_rows, 5)), np.arange(n_rows) < n_positives
    X[y, :2] += 1.5
    return X, y.astype(int)


def rare():
    """Six positives among 300 rows. The truth is a run with twenty times the fits."""
    rng = np.random.default_rng(1)
    data = *with_rare_class(300, 6, rng), *with_rare_class(500, 10, rng)
    for title, model, options, n_seeds in [
        ("logistic", LogisticRegression(), {}, 30),
        ("gradient", LogisticRegression(), {"method": "gradient", "learning_rate": 0.1}, 30),
        ("tree", DecisionTreeClassifier(max_depth=3, random_state=0), {"precision": 0.3}, 20),
    ]:
        runs = [tmc(model, data, seed=seed, **options)[1] for seed in range(n_seeds)]
        longer = {"precision": 0, "max_fits": 20 * runs[0].n_fits, "seed": 999}
        truth = tmc(model, data, **options | longer)[1]
        by_seed = [
            np.mean(abs(run.values - truth.values) <= 1.96 * np.hypot(run.stderr, truth.stderr))
            for run in runs
        ]
        print(
            f"{title}: cover by class {cover_by_class(runs, truth, data[1])}; "
            f"by seed {min(by_seed):.2f} to {max(by_seed):.2f}"
        )


def growth():
    """Ten times the rows, on one core."""
    warm(adult(3000))
    for precision in (0.3, 0.1):
        few, many = (
            tmc(LogisticRegression(), adult(n_rows), precision=precision)[0]
            for n_rows in (3000, 30_000)
        )
        print(f"to {precision}: 3,000 rows {few:.1f} s, 30,000 {many:.1f} s ({many / few:.1f}×)")


def wide():
    data = generate("wide", 2000)
    warm(data)
    for n_jobs in (1, 2):
        seconds, result = tmc(LogisticRegression(), data, precision=0.3, n_jobs=n_jobs)
        print(f"2,000 × 784 on {n_jobs} cores: {seconds:.1f} s; {result!r}")


def subsets():
    """LightGBM with 40 trees after 8,000 fits, against a run of 40,000."""
    from lightgbm import LGBMClassifier

    model, data = LGBMClassifier(n_estimators=40, verbose=-1), adult()
    truth = tmc(model, data, precision=0, max_fits=40_000, seed=999, n_jobs=2)[1]
    found = tmc(model, data, precision=0, max_fits=8000, n_jobs=2)[1]
    print(f"error {error_of(found.values, truth):.2f}; claimed {found.precision:.2f}")


def payout():
    """Twelve providers, 8,000 rows and default LightGBM, to ±1% on two cores."""
    data, providers = adult_frames(8000, 2000), np.arange(8000) % 12
    seconds, paid = timed(
        lambda: dataworth.payout("lightgbm", *data, providers=providers, budget=1000, n_jobs=2)
    )
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    print(f"{seconds:.0f} s, {peak:.2f} GB; margin {paid.margin:.2%}; {paid.result!r}")


def limits():
    """What max_seconds=2 takes, beside one fit on all rows."""
    from catboost import CatBoostClassifier
    from xgboost import XGBClassifier

    data = adult()
    catboost = CatBoostClassifier(verbose=0, thread_count=1, allow_writing_files=False)
    for model in (XGBClassifier(n_jobs=1), catboost):
        a_fit, _ = timed(lambda model=model: model.fit(*data[:2]))
        taken = [
            f"{method} {tmc(model, data, method=method, max_seconds=2)[0]:.2f} s"
            for method in ("tmc", "beta", "banzhaf")
        ]
        print(f"{type(model).__name__}, {a_fit:.2f} s a fit:", ", ".join(taken))


if __name__ == "__main__":
    run_parts(__doc__, rare, growth, wide, subsets, limits, payout)
