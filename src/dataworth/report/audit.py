"""What the audit found, in the sentences that open the report."""

from dataworth.audit import summary
from dataworth.audit.records import AuditRecord
from dataworth.base.words import count, listing, percent


def audit_sentences(audit: AuditRecord) -> list[tuple[str, bool]]:
    """Each with whether it is a warning."""
    found = [
        (_uses(audit), bool(audit.violations)),
        (summary.shortfalls_found(audit), True),
        *((text, False) for text in summary.under_four_fifths(audit)),
        (summary.alternative_found(audit), False),
        (_strongest(audit), False),
    ]
    return [(text, is_warning) for text, is_warning in found if text]


def _uses(audit: AuditRecord) -> str | None:
    if not audit.groups:
        return None
    model = "stand-in model" if audit.decision.stand_in else "model"
    if not audit.violations:
        names = listing(group.protected for group in audit.groups)
        text = f"The audit found no explicit or proxy use of {names} by the {model} "
        text += "above the policy's thresholds"
        if audit.excused:
            text += f", apart from {count(len(audit.excused), 'use')} that the policy excuses"
        return f"{text}."
    text = f"The audit found {summary.violations_found(audit)}."
    if explicit := [use.protected for use in audit.violations if use.kind == "explicit"]:
        text += f" The {model} uses {listing(explicit)} directly."
    if proxies := [use for use in audit.violations if use.kind == "proxy"]:
        inputs = listing(name for use in proxies for name in use.inputs)
        text += f" It draws on {listing(use.protected for use in proxies)} through {inputs}."
    return text


def _strongest(audit: AuditRecord) -> str | None:
    strongest = audit.influences.unary[0]
    if strongest.value <= 0:
        return None
    whose = "stand-in model's decisions" if audit.decision.stand_in else "decisions"
    return (
        f"Replacing {strongest.input} with that of another row, drawn at random, changes "
        f"{percent(strongest.value)} of the {whose}, the most of any input."
    )
