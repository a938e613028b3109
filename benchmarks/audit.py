"""How often an audit raises a false alarm or finds a planted proxy, and how long it takes.

python -m benchmarks.audit [alarms] [proxies] [speed] [repair] [--audits N]
"""

import argparse
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from lightgbm import LGBMClassifier
from sklearn.linear_model import LogisticRegression

from dataworth.audit.association import Associations
from dataworth.audit.policy import find_uses
from dataworth.audit.rates import clearly_under, rates_by_group
from dataworth.audit.records import Use
from dataworth.audit.run import Audit, run_audit
from dataworth.audit.usage import Gauge
from dataworth.compute.engine import local_engine
from dataworth.models.presets import make_model
from dataworth.models.training import train_on
from dataworth.qii.building import build_system
from dataworth.settings.audit import AuditSettings
from dataworth.settings.data import DataSettings
from dataworth.tables.dataset import load_dataset

ADULT = Path(__file__).parents[1] / "data" / "adult"
ROWS = 3000
Case = tuple[Any, pd.DataFrame, np.ndarray]


def violations(model: Any, X: pd.DataFrame, groups: np.ndarray) -> list[Use]:
    settings, named = AuditSettings(), pd.Categorical(groups.astype(str))
    gauge = Gauge(build_system(model, X, len(X)), {"group": named}, settings, 0, local_engine(1))
    return find_uses(gauge, X, {"group": Associations(X, named)}, settings).violations


def slight_use(rng: np.random.Generator) -> Case:
    """A rule whose attribute changes 0.7% of decisions in each of 30 groups."""
    X = pd.DataFrame({"income": rng.normal(size=ROWS), "luck": rng.random(ROWS)})
    X["group"] = rng.integers(30, size=ROWS).astype(float)
    return lambda X: (X.income > 0) ^ ((X.luck < 0.014) & (X.group % 2 == 0)), X, X.group.to_numpy()


def unrelated(rng: np.random.Generator) -> Case:
    """LightGBM on 8 inputs that tell nothing of 12 groups of unequal size."""
    X = pd.DataFrame(rng.normal(size=(ROWS, 8))).add_prefix("x")
    model = LGBMClassifier(n_estimators=20, verbose=-1, n_jobs=1)
    model.fit(X, X.sum(axis=1) + rng.logistic(size=ROWS) > 0)
    return model, X, rng.geometric(0.3, ROWS).clip(max=12)


def shoppers(rng: np.random.Generator, weight: float, model: Any) -> Case:
    """20 hints at a group, which weigh on the label; 10 that do not; and 10 other causes."""
    group = rng.random(ROWS) < 0.2
    kinds = (("hint", 0.3, 20), ("unused", 0.3, 10), ("other", 0, 10))
    X = pd.DataFrame(
        {f"{kind}{at}": rng.normal(shift * group) for kind, shift, n in kinds for at in range(n)}
    )
    merit = weight * X.filter(like="hint").sum(axis=1) + X.filter(like="other").sum(axis=1) / 2
    return model.fit(X, merit + rng.logistic(size=ROWS) > 0), X, group


def unneeded(rng: np.random.Generator) -> Case:
    """Logistic regression with 30 inputs that hint at a group and have no bearing on the label."""
    return shoppers(rng, 0, LogisticRegression())


def audits(make: Callable[[np.random.Generator], Case], n: int) -> Iterator[list[Use]]:
    return (violations(*make(np.random.default_rng(seed))) for seed in range(n))


def alarms(n: int) -> None:
    for make in (slight_use, unrelated, unneeded):
        print(f"{sum(map(bool, audits(make, n)))} of {n}: {make.__doc__}", flush=True)
    rng, groups = np.random.default_rng(0), pd.Categorical((np.arange(ROWS) % 30).astype(str))
    chances = np.where(groups.codes % 2, 0.4, 0.5)
    tables = (rates_by_group(rng.random(ROWS) < chances, groups, 30) for _ in range(n))
    failed = sum(bool(clearly_under(rates, 0.8)) for rates in tables)
    print(f"{failed} of {n}: min_ratio 0.8, where 15 of 30 groups have a true ratio of just 0.8.")


def proxies(n: int) -> None:
    for model in (LogisticRegression(), LGBMClassifier(verbose=-1, n_jobs=1)):
        found = list(audits(lambda rng, model=model: shoppers(rng, 0.4, model), n // 10))
        named = [{name for use in uses for name in use.inputs} for uses in found if uses]
        hints = np.mean([sum(name.startswith("hint") for name in each) for each in named])
        print(
            f"{type(model).__name__}: found in {len(named)} of {len(found)}, naming on average "
            f"{hints:.1f} of the 20 columns and {np.mean(list(map(len, named))) - hints:.1f} decoys"
        )


def on_adult(name: str, **settings: Any) -> Audit:
    dataset = load_dataset(DataSettings(train=ADULT, target="income", id="id"), seed=0)
    train, policy = dataset.train, AuditSettings(protected=["sex", "race"], **settings)
    unfitted = make_model(name, dataset.task, {}, dataset.valid.features, 0, train.features)
    model, engine = train_on(unfitted, train, dataset.task), local_engine(2, threads=True)
    started = time.perf_counter()
    found = run_audit(model, dataset, policy, engine, unfitted=unfitted)
    print(f"{name}, {found.record.rows:,} rows, {settings}: {time.perf_counter() - started:.0f} s")
    return found


def speed(n: int) -> None:
    on_adult("lightgbm", reasons_seconds=0)
    for name in ("logistic", "lightgbm"):
        if (reasons := on_adult(name).reasons) is not None:
            print(f"  {len(reasons):,} denials, {(reasons.note != '').sum():,} not settled")


def repair(n: int) -> None:
    record = on_adult("logistic", repair=True, reasons_seconds=0).record
    for each in record.alternatives:
        print(
            f"  {each.name}{' (chosen)' * (each == record.repair)}, without {list(each.held)}: "
            f"rate {each.rate_before:.3f} to {each.rate_after:.3f}, "
            f"accuracy {each.score_before:.3f} to {each.score_after:.3f}, "
            f"widest gap {each.widest_before:.3f} to {each.widest_after:.3f} {each.faults}"
        )


if __name__ == "__main__":
    parts = {part.__name__: part for part in (alarms, proxies, speed, repair)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--audits", type=int, default=100)
    arguments = parser.parse_args()
    for part in arguments.parts:
        parts[part](arguments.audits)
