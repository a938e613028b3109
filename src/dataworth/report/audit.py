"""What the audit found."""

from collections.abc import Iterator

from dataworth.audit import summary
from dataworth.audit.records import AuditRecord, Influence
from dataworth.base.words import count, listing, percent
from dataworth.report.finding import Finding, Rank
from dataworth.report.outputs import Outputs


def findings(outputs: Outputs) -> Iterator[Finding]:
    assert outputs.audit
    return audit_findings(outputs.audit)


def audit_findings(audit: AuditRecord) -> Iterator[Finding]:
    if audit.groups:
        yield _uses(audit)
    if shortfalls := summary.shortfalls_found(audit):
        yield Finding("A group's rate is under the policy's least ratio.", shortfalls, Rank.WARNING)
    if behind := summary.under_four_fifths(audit):
        yield Finding("Some groups get far fewer favourable decisions.", "\n".join(behind))
    if alternative := summary.alternative_found(audit):
        yield Finding(
            f"The model {'can' if audit.repair else 'could not'} be repaired.", alternative
        )
    yield from _strongest_input(audit)


def strongest(influences: list[Influence], n: int) -> list[Influence]:
    return sorted(influences, key=lambda entry: -abs(entry.value))[:n]


def _uses(audit: AuditRecord) -> Finding:
    model = "stand-in model" if audit.decision.stand_in else "model"
    if not audit.violations:
        names = listing(group.protected for group in audit.groups)
        text = f"The {model} makes no explicit or proxy use of {names} "
        text += "above the policy's thresholds"
        if audit.excused:
            text += f", apart from {count(len(audit.excused), 'use')} that the policy excuses"
        return Finding("The audit found no violation.", f"{text}.")
    uses = []
    if explicit := [use.protected for use in audit.violations if use.kind == "explicit"]:
        uses.append(f"The {model} uses {listing(explicit)} directly.")
    if proxies := [use for use in audit.violations if use.kind == "proxy"]:
        inputs = listing(name for use in proxies for name in use.inputs)
        protected = listing(use.protected for use in proxies)
        uses.append(f"{'It' if uses else f'The {model}'} draws on {protected} through {inputs}.")
    headline = f"The audit found {summary.violations_found(audit)}."
    return Finding(headline, " ".join(uses), Rank.WARNING)


def _strongest_input(audit: AuditRecord) -> Iterator[Finding]:
    first = audit.influences.unary[0]
    if first.value > 0:
        whose = "stand-in model's decisions" if audit.decision.stand_in else "decisions"
        yield Finding(
            f"The input with the most influence is {first.input}.",
            "Replacing it with that of another row, drawn at random, changes "
            f"{percent(first.value)} of the {whose}.",
            Rank.BACKGROUND,
        )
