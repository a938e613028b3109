"""What the audit found, in the sentences that open the report."""

from dataworth.audit.records import AuditRecord, Use
from dataworth.base.words import count, listing, percent


def _violations(violations: list[Use]) -> str:
    text = f"The audit found {count(len(violations), 'violation')} of the use policy."
    if explicit := [one.protected for one in violations if one.kind == "explicit"]:
        text += f" The model uses {listing(explicit)} directly."
    if proxies := [one for one in violations if one.kind == "proxy"]:
        inputs = listing(name for one in proxies for name in one.inputs)
        text += f" It draws on {listing(one.protected for one in proxies)} through {inputs}."
    return text


def audit_sentences(audit: AuditRecord) -> list[tuple[str, bool]]:
    """Each with whether it is a warning."""
    found = []
    if violations := audit.violations:
        found.append((_violations(violations), True))
    elif audit.groups:
        names = listing(group.protected for group in audit.groups)
        text = f"The audit found no explicit or proxy use of {names} above the policy's thresholds"
        if audit.excused:
            text += f", apart from {count(len(audit.excused), 'use')} that the policy excuses"
        found.append((text + ".", False))
    judged = [
        (rate, group.protected)
        for group in audit.groups
        for rate in group.rates
        if rate.below_four_fifths
    ]
    if judged:
        # The surest disparity, and not the most extreme one of some small group.
        rate, protected = min(judged, key=lambda pair: pair[0].ratio_high or 1)
        text = (
            f"Where {protected} is {rate.group}, the decision "
            f"“{audit.decision.favourable}” is "
            f"{percent(rate.ratio)} as frequent as in the most favoured group (95% interval "
            f"{percent(rate.ratio_low)} to {percent(rate.ratio_high)})."
        )
        found.append((text, False))
    strongest = audit.influences.unary[:1]
    if strongest and strongest[0].value > 0:
        text = (
            f"Replacing {strongest[0].input} with another row's changes "
            f"{percent(strongest[0].value)} of the decisions, the most of any input."
        )
        found.append((text, False))
    return found
