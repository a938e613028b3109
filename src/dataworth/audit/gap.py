"""Which training rows and providers cause a gap between groups, and what removing them does."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from dataworth.audit.checks import check_gap
from dataworth.audit.decisions import decide_alike, favoured, score
from dataworth.audit.groups import gap, sides
from dataworth.audit.population import Population
from dataworth.audit.records import TracedGap
from dataworth.compute.engine import Engine
from dataworth.games.metrics.gap import GroupGap
from dataworth.models.training import train_on
from dataworth.qii.system import System
from dataworth.settings.audit import AuditSettings
from dataworth.tables.table import Dataset
from dataworth.valuation.value import value

SHARES_REMOVED = (0.01, 0.02, 0.05, 0.1, 0.2)
RANDOM_REMOVALS = 3
ROWS_LISTED, PROVIDERS_REFITTED = 20, 10
# From the training rows that are removed, to the gap and the score without them.
Effect = Callable[[np.ndarray], tuple[float, float]]


def trace_gap(
    unfitted: Any,
    system: System,
    dataset: Dataset,
    population: Population,
    settings: AuditSettings,
    seed: int,
    engine: Engine,
) -> tuple[TracedGap, pd.DataFrame]:
    """The record for audit.json, and every training row's share of the gap, in input order.

    Rows are valued on validation rows, and their removal is judged on test rows.
    """
    check_gap(population, settings, dataset)
    assert settings.gap is not None
    train, valid, test, group = dataset.train, dataset.valid, dataset.test, settings.gap.group
    groups = population.groups[settings.gap.protected]
    inside, outside = sides(groups[population.valid], group)
    result = value(
        unfitted,
        train.features,
        train.labels,
        valid.features,
        valid.labels,
        metric=GroupGap(inside, system.rule.favourable_label, outside),
        task=dataset.task,
        sample_weight=train.weights,
        accounts=train.providers,
        precision=settings.gap.precision,
        seed=seed,
        engine=engine,
    )

    def without(removed: np.ndarray) -> tuple[float, float]:
        """The gap and the score on test rows, or NaN if a class would be lost."""
        kept = train.take(np.delete(np.arange(len(train)), removed))
        if kept.labels.nunique() < train.labels.nunique():
            return np.nan, np.nan
        model = train_on(unfitted, kept, dataset.task)
        refitted = decide_alike(model, test.features, system)
        accuracy = score(refitted, slice(None), test.labels)
        return gap(favoured(refitted), groups[population.test], group), accuracy or 0.0

    rows = pd.DataFrame(
        {
            "row_id": train.row_ids,
            "provider": train.providers,
            "value": result.values,
            "stderr": result.stderr,
        }
    )
    # A row widens the gap if its value has the gap's sign.
    widening = -1 if result.score < 0 else 1
    order = np.argsort(-widening * rows["value"].to_numpy(), kind="stable")
    removal = _removals(without, order, seed)
    providers = _providers(without, result.totals, train.providers, widening)
    effects = ["test_gap", "test_score"]
    record = {
        "protected": settings.gap.protected,
        "group": group,
        "gap": result.score,
        "precision": result.precision if np.isfinite(result.precision) else None,
        "converged": result.converged,
        "metric": "accuracy",
        "test_gap": gap(favoured(system)[population.test], groups[population.test], group),
        "test_score": score(system, population.test, test.labels),
        "rows": _records(rows.iloc[order[:ROWS_LISTED]], list(rows)),
        "providers": _records(providers, ["provider", "value", "stderr", *effects]),
        "removal": _records(removal, ["removed", *effects, "random_gap", "random_score"]),
    }
    return TracedGap.model_validate(record), rows.iloc[np.argsort(train.position)]


def _removals(without: Effect, order: np.ndarray, seed: int) -> list[tuple]:
    """The effect of removing the first rows in `order`, and as many at random."""
    rng, n_rows, removals = np.random.default_rng(seed), len(order), []
    for count in sorted({max(1, round(share * n_rows)) for share in SHARES_REMOVED}):
        chance = [without(rng.permutation(n_rows)[:count]) for _ in range(RANDOM_REMOVALS)]
        removals.append((count, *without(order[:count]), *np.mean(chance, axis=0)))
    return removals


def _providers(without: Effect, totals: Any, of_rows: Any, widening: int) -> list[tuple]:
    """Those that widen the gap most come first, and only they are removed in turn."""
    if totals is None:
        return []
    providers = []
    for rank, name in enumerate((-widening * totals.values).sort_values().index):
        own = np.flatnonzero(of_rows == name)
        effect = without(own) if rank < PROVIDERS_REFITTED else (np.nan, np.nan)
        providers.append((name, totals.values[name], totals.stderr[name], *effect))
    return providers


def _records(rows: Any, columns: list[str]) -> list[dict[str, Any]]:
    frame = pd.DataFrame(rows, columns=columns)
    return frame.astype(object).where(frame.notna(), None).to_dict("records")
