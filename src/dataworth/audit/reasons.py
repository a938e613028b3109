"""reasons.csv: every unfavourable decision, with its principal reasons."""

import numpy as np
import pandas as pd

from dataworth.audit.explanation import caveats, decisions, held_text
from dataworth.audit.population import Population
from dataworth.audit.subject import Subject
from dataworth.base.words import count
from dataworth.compute.engine import Engine
from dataworth.qii.reasons import SECONDS_EACH, measures_for_reasons, principal_reasons
from dataworth.qii.strata import FIRST_STRATA
from dataworth.qii.system import System
from dataworth.settings.audit import AuditSettings

PILOT_PEOPLE = 64
# Estimated seconds, where the settings show an interest in the decisions and where they do not.
SECONDS_ASKED, SECONDS_UNASKED = 400, 60


def list_reasons(
    subject: Subject, population: Population, settings: AuditSettings, engine: Engine
) -> tuple[pd.DataFrame | None, list[str]]:
    """The table, in the order of the user's files, and notes. None if it would take too long."""
    if settings.reasons_seconds == 0:
        return None, []
    system, rows = subject.system, population.file_order
    people = rows[(subject.decided & ~subject.favoured)[rows]]
    # People with the same inputs have the same reasons.
    _, first, alike = np.unique(system.codes[people], True, True, axis=0)
    cost = measures_for_reasons(system)[0].block_cost
    least = len(first) * min(FIRST_STRATA, system.n_donors) * cost
    is_asked = settings.protected or settings.wording or settings.favourable is not None
    budget = settings.reasons_seconds or (SECONDS_ASKED if is_asked else SECONDS_UNASKED)
    if least > budget:
        return None, [
            f"There is no reasons.csv, since {count(len(people), 'decision')} of this model would "
            f"take too long to explain; set audit.reasons_seconds to {1.1 * least:.0f} or more. "
            "`dataworth explain` gives any one person's."
        ]
    if not (settings.reasons_seconds or system.linear or system.ensemble):
        # Without a fast path, more work settles few orders.
        budget = SECONDS_UNASKED
    seconds_each = _seconds_each(system, people[first], cost, budget, engine)
    found = principal_reasons(system, people[first], engine, seconds_each=seconds_each)
    explainable, settled = subject.explainable[people], found.settled[alike]
    order = np.where(explainable[:, None], found.order[alike], -1)
    table = {
        "row_id": population.row_ids.iloc[people].array,
        "decision": decisions(subject, people),
        **_reason_columns(subject, population, settings, people, order, found.values[alike]),
        "note": [
            " ".join(caveats(subject, *each)) for each in zip(explainable, settled, strict=True)
        ],
    }
    notes = []
    if unsettled := int((explainable & ~settled).sum()):
        notes.append(
            f"In reasons.csv, {unsettled:,} of {count(len(people), 'decision')} have reasons whose "
            "order is not certain, and are marked"
            + (
                f"; set audit.reasons_seconds above {budget:g}."
                if seconds_each < SECONDS_EACH
                else "."
            )
        )
    return pd.DataFrame(table), notes


def _seconds_each(
    system: System, people: np.ndarray, cost: float, budget: float, engine: Engine
) -> float:
    """The limit for one person that keeps all within the budget. `cost` is that of one donor."""
    if len(people) * SECONDS_EACH <= budget:
        return SECONDS_EACH
    # Most people are settled long before the limit, and a few show how many.
    pilots = people[np.linspace(0, len(people) - 1, PILOT_PEOPLE).astype(int)]
    needs, limit = principal_reasons(system, pilots, engine).n_pairs * cost, SECONDS_EACH
    while len(people) * np.minimum(needs, limit).mean() > budget:
        limit /= 2
    return limit


def _reason_columns(
    subject: Subject,
    population: Population,
    settings: AuditSettings,
    people: np.ndarray,
    order: np.ndarray,
    values: np.ndarray,
) -> dict[str, np.ndarray]:
    # An input of −1 is no reason, and picks the None.
    words = np.array([*(settings.wording.get(name, name) for name in subject.system.names), None])
    columns, points = {}, (-100 * np.take_along_axis(values, order, axis=1)).round(1)
    for place, inputs in enumerate(order.T):
        columns[f"reason_{place + 1}"] = words[inputs]
        columns[f"value_{place + 1}"] = _own_values(subject, population, people, inputs)
        columns[f"points_{place + 1}"] = np.where(inputs >= 0, points[:, place], np.nan)
    return columns


def _own_values(
    subject: Subject, population: Population, people: np.ndarray, inputs: np.ndarray
) -> np.ndarray:
    values = np.full(len(people), None, object)
    for each in np.unique(inputs[inputs >= 0]):
        column = population.as_given(subject.inputs[subject.system.names[each]])
        values[inputs == each] = list(map(held_text, column.iloc[people[inputs == each]]))
    return values
