"""One person's decision, with its factors and principal reasons."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from dataworth.audit.decisions import favoured
from dataworth.audit.groups import as_text
from dataworth.audit.population import Population, gather
from dataworth.audit.records import Decision, Explanation, Factor
from dataworth.audit.subject import Subject, make_subject
from dataworth.compute.engine import Engine
from dataworth.qii.reasons import principal_reasons
from dataworth.settings.audit import AuditSettings
from dataworth.tables.table import Dataset

MAX_HELD_LENGTH = 80
STAND_IN = "These are the reasons of a stand-in model, and may not be those of the real decision."
OVERRULED = "The model decides otherwise than the log, so it has no reasons for this decision."
UNSETTLED = "Some reasons are so close that their order is not certain."


class SingleExplanation(Explanation):
    """One that stands alone. `rule` is audit.json's `decision`, and `rows` counts the donors.

    `model_rate` is the share of them that the model favours, from which the factors start.
    """

    rule: Decision
    rows: int
    model_rate: float


def explain_row(
    model: Any, dataset: Dataset, settings: AuditSettings, row_id: str, seed: int, engine: Engine
) -> SingleExplanation:
    population, settings = gather(dataset, settings)
    row = population.find(row_id)
    subject = make_subject(model, population, settings, seed)
    (explanation,) = explain_people(subject, population, settings, [row], engine)
    return SingleExplanation(
        **dict(explanation),
        rule=subject.decision,
        rows=len(subject.inputs),
        model_rate=favoured(subject.system).mean(),
    )


def explain_people(
    subject: Subject,
    population: Population,
    settings: AuditSettings,
    people: Sequence[int],
    engine: Engine,
) -> list[Explanation]:
    if not people:
        return []
    found, explanations = principal_reasons(subject.system, np.array(people), engine), []
    is_favoured = np.where(subject.decided, subject.favoured, favoured(subject.system))
    explainable = subject.explainable
    for at, (row, decision) in enumerate(zip(people, decisions(subject, people), strict=True)):
        factors = [
            Factor(
                input=name,
                value=value,
                stderr=stderr,
                held=held_text(population.as_given(subject.inputs[name]).iloc[row]),
                wording=settings.wording.get(name),
            )
            for name, value, stderr in zip(
                subject.system.names, found.values[at], found.stderr[at], strict=True
            )
        ]
        order = found.order[at][found.order[at] >= 0] if explainable[row] else []
        explanations.append(
            Explanation(
                row_id=population.row_ids[row],
                decision=decision,
                favourable=is_favoured[row],
                factors=sorted(factors, key=lambda factor: -factor.value),
                reasons=[_reason(factors[each]) for each in order],
                text=_what_was_decided(subject, population.target, row, decision),
                caveats=caveats(subject, explainable[row], found.settled[at]),
            )
        )
    return explanations


def caveats(subject: Subject, is_explainable: bool, is_settled: bool) -> list[str]:
    if not is_explainable:
        return [OVERRULED]
    return [STAND_IN] * subject.decision.stand_in + [UNSETTLED] * (not is_settled)


def decisions(subject: Subject, people: Sequence[int] | np.ndarray) -> list[str]:
    """Each person's decision, in the log's words or the model's."""
    rule = subject.system.rule
    if subject.log:
        return subject.log.texts.iloc[people].fillna("none").tolist()
    if rule.classes is None:
        words = ["low", "high"] if rule.favourable else ["high", "low"]
    elif rule.threshold is None:
        words = list(map(str, rule.classes))
    else:
        others = [label for label in rule.labels if label != rule.favourable_label]
        other = str(others[0]) if len(others) == 1 else f"not {rule.favourable_label}"
        words = [other, str(rule.favourable_label)]
    return [words[code] for code in subject.system.decisions[people]]


def held_text(value: Any) -> str:
    text = as_text(value)
    return text if len(text) <= MAX_HELD_LENGTH else text[: MAX_HELD_LENGTH - 1] + "…"


def _what_was_decided(subject: Subject, target: str, row: int, decision: str) -> str:
    rule, is_favoured = subject.system.rule, subject.favoured[row]
    if not subject.decided[row]:
        would = "favourable" if favoured(subject.system)[row] else "unfavourable"
        return f"No decision is logged for this person. The model's would be {would}."
    if subject.log:
        made = f"The decision logged in {subject.log.column} is “{decision}”."
    elif rule.classes is None:
        side = "at least" if decision == "high" else "below"
        made = f"The model predicts that {target or 'the amount'} is {side} {rule.threshold:,.10g}."
    else:
        made = f"The model predicts {f'that {target} is ' if target else ''}“{decision}”."
    if is_favoured:
        return f"{made} That is the favourable outcome."
    wanted = f"“{subject.decision.favourable}”"
    if rule.classes is None and not subject.log:
        wanted = f"a {subject.decision.favourable}er prediction"
    return f"{made} That goes against this person: the favourable outcome is {wanted}."


def _reason(factor: Factor) -> str:
    cause = f"{factor.input} is {factor.held}, which"
    if factor.wording:
        cause = f"{factor.wording} ({factor.held})"
    return (
        f"{cause} {'raised' if factor.value > 0 else 'lowered'} the chance of a favourable "
        f"decision by {abs(100 * factor.value):.1f} percentage points."
    )
