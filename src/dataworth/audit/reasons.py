"""reasons.csv: every unfavourable decision, with its principal reasons."""

import numpy as np
import pandas as pd

from dataworth.audit.explanation import caveats, decisions, held_text
from dataworth.audit.population import Population
from dataworth.audit.subject import Subject
from dataworth.base.words import count
from dataworth.compute.engine import Engine
from dataworth.qii.paths import choose_measures
from dataworth.qii.reasons import EXACT_PAIR_WORTH, SECONDS_EACH, principal_reasons
from dataworth.qii.strata import FIRST_STRATA
from dataworth.qii.system import System
from dataworth.settings.audit import AuditSettings
from dataworth.shapley.weights import Shapley

PILOT_PEOPLE = 64


def list_reasons(
    subject: Subject, population: Population, settings: AuditSettings, engine: Engine
) -> tuple[pd.DataFrame | None, list[str]]:
    """The table, in the order of the user's files, and notes. None if it would take too long."""
    if not settings.reasons_seconds:
        return None, []
    system, rows = subject.system, population.file_order
    people = rows[(subject.decided & ~subject.favoured)[rows]]
    # People with the same inputs have the same reasons.
    _, first, alike = np.unique(system.codes[people], True, True, axis=0)
    seconds_each, least = _seconds_each(system, people[first], settings.reasons_seconds, engine)
    if least > settings.reasons_seconds:
        return None, [
            f"There is no reasons.csv, since {count(len(people), 'decision')} of this model would "
            f"take too long to explain; set audit.reasons_seconds to {1.1 * least:.0f} or more. "
            "`dataworth explain` gives any one person's."
        ]
    found = principal_reasons(system, people[first], engine, seconds_each=seconds_each)
    explainable, settled = subject.explainable[people], found.settled[alike]
    order = np.where(explainable[:, None], found.order[alike], -1)
    table = {
        "row_id": population.row_ids.iloc[people].array,
        "decision": decisions(subject, people),
    }
    words = np.array([*(settings.wording.get(name, name) for name in system.names), None], object)
    for place, inputs in enumerate(order.T, 1):
        table[f"reason_{place}"] = words[inputs]
        table[f"value_{place}"] = _own_values(subject, people, inputs)
        points = (-100 * found.values[alike, inputs]).round(1)
        table[f"points_{place}"] = np.where(inputs >= 0, points, np.nan)
    states = zip(explainable, settled, strict=True)
    table["note"] = [" ".join(caveats(subject, *state)) for state in states]
    notes = []
    if unsettled := int((explainable & ~settled).sum()):
        notes.append(
            f"In reasons.csv, {unsettled:,} of {count(len(people), 'decision')} have reasons whose "
            "order is not certain, and are marked"
            + ("; raise audit.reasons_seconds." if seconds_each < SECONDS_EACH else ".")
        )
    return pd.DataFrame(table), notes


def _seconds_each(
    system: System, people: np.ndarray, budget: float, engine: Engine
) -> tuple[float, float]:
    """The limit for one person that keeps all within the budget, and the least that all take."""
    cost = choose_measures(system, Shapley(), False, EXACT_PAIR_WORTH)[0].block_cost
    least = len(people) * min(FIRST_STRATA, system.n_donors) * cost
    if len(people) * SECONDS_EACH <= budget or least > budget:
        return SECONDS_EACH, least
    # Most people are settled long before the limit, and a few show how many.
    pilots = people[np.linspace(0, len(people) - 1, PILOT_PEOPLE).astype(int)]
    needs, limit = principal_reasons(system, pilots, engine).n_pairs * cost, SECONDS_EACH
    while len(people) * np.minimum(needs, limit).mean() > budget:
        limit /= 2
    return limit, least


def _own_values(subject: Subject, people: np.ndarray, inputs: np.ndarray) -> np.ndarray:
    values = np.full(len(people), None, object)
    for each in np.unique(inputs[inputs >= 0]):
        column = subject.inputs[subject.system.names[each]]
        values[inputs == each] = list(map(held_text, column.iloc[people[inputs == each]]))
    return values
