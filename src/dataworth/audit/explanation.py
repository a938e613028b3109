"""One person's decision, with its factors and principal reasons."""

from typing import Any

import numpy as np
import pandas as pd

from dataworth.audit.decisions import decide, favoured, model_inputs
from dataworth.audit.groups import as_text
from dataworth.audit.population import gather
from dataworth.audit.records import Decision, Explanation, Factor, Influence
from dataworth.compute.engine import Engine
from dataworth.qii.cohorts import Cohort, aggregate_influence
from dataworth.qii.system import System
from dataworth.settings.audit import AuditSettings
from dataworth.shapley.weights import Shapley
from dataworth.tables.table import Dataset

# US Regulation B holds that more reasons than this do not help an applicant.
MAX_REASONS = 4
# A factor that moves the chance by less than this is no reason.
MIN_REASON = 0.001
MAX_HELD_LENGTH = 80


class SingleExplanation(Explanation):
    """One that stands alone, with audit.json's `decision` as `rule`, and its `rows`."""

    rule: Decision
    rows: int


def ranked(names: list, values: np.ndarray, stderr: np.ndarray, by_size: bool) -> list[Influence]:
    """A record for each input: the largest in size first, or else the most positive."""
    order = np.argsort(-np.abs(values) if by_size else -values, kind="stable")
    return [Influence(input=names[at], value=values[at], stderr=stderr[at]) for at in order]


def describe_person(
    system: System,
    inputs: pd.DataFrame,
    row: int,
    row_id: str,
    values: np.ndarray,
    stderr: np.ndarray,
) -> Explanation:
    """`values` are the person's Shapley influences on the favourable outcome."""
    factors = [
        Factor(**dict(factor), held=_shortened(as_text(inputs[factor.input].iloc[row])))
        for factor in ranked(system.names, values, stderr, by_size=False)
    ]
    is_favoured = bool(favoured(system)[row])
    sign, verb = (1, "raised") if is_favoured else (-1, "lowered")
    reasons = [
        f"{factor.input} is {factor.held}, which {verb} the chance of a favourable decision "
        f"by {abs(100 * factor.value):.1f} percentage points."
        for factor in factors[::sign]
        if sign * factor.value > max(2 * factor.stderr, MIN_REASON)
    ]
    return Explanation(
        row_id=row_id,
        decision=_decision_text(system, row),
        favourable=is_favoured,
        factors=factors,
        reasons=reasons[:MAX_REASONS],
    )


def explain_row(
    model: Any, dataset: Dataset, settings: AuditSettings, row_id: str, seed: int, engine: Engine
) -> SingleExplanation:
    population, settings = gather(dataset, settings)
    row = population.find(row_id)
    inputs = model_inputs(model, population)
    system, rule = decide(model, inputs, settings)
    person = Cohort(np.array([row]), keep=False, precision=settings.precision)
    found = aggregate_influence(system, Shapley(), [person], seed, engine)
    explanation = describe_person(system, inputs, row, row_id, found.values[0], found.stderr[0])
    return SingleExplanation(**dict(explanation), rule=rule, rows=len(inputs))


def _decision_text(system: System, row: int) -> str:
    rule, code = system.rule, int(system.decisions[row])
    if rule.classes is None:
        return "high" if code == rule.favourable else "low"
    if rule.threshold is None:
        return str(rule.classes[code])
    others = [label for label in rule.classes.tolist() if label != rule.favourable_label]
    if code:
        return str(rule.favourable_label)
    return str(others[0]) if len(others) == 1 else f"not {rule.favourable_label}"


def _shortened(text: str) -> str:
    return text if len(text) <= MAX_HELD_LENGTH else text[: MAX_HELD_LENGTH - 1] + "…"
