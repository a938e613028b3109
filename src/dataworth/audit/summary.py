"""The few lines and numbers of audit.json that a terminal and an experiment tracker show."""

from dataworth.audit.records import AuditRecord, Repair
from dataworth.base.words import count, number

VIOLATIONS_SHOWN = 6


def summary(record: AuditRecord) -> list[str]:
    strongest = ", ".join(
        f"{entry.input} ({entry.value:.0%})" for entry in record.influences.unary[:3]
    )
    lines = [record.decision.text, f"Inputs that change the most decisions: {strongest}."]
    if record.groups:
        excused = f", and {count(len(record.excused), 'excused use')}" * bool(record.excused)
        lines.append(f"The audit found {_violations(record)}{excused}.")
        lines += [f"  {finding.text}" for finding in record.violations[:VIOLATIONS_SHOWN]]
        if len(record.violations) > VIOLATIONS_SHOWN:
            lines.append("  The others are in audit.json.")
    if repair := record.repair:
        lines.append(
            f"With {', '.join(repair.held)} held fixed, {repair.metric} goes from "
            f"{number(repair.score_before)} to {number(repair.score_after)}, "
            f"with {_violations(repair)} left."
        )
    if gap := record.gap:
        lines.append(
            f"gap_values.csv shares the gap of {gap.gap:+.1%} for {gap.group} "
            "among the training rows."
        )
    return lines


def gate(record: AuditRecord) -> str | None:
    if record.policy.enforce and record.violations:
        return f"The audit found {_violations(record)} of the use policy; see audit.json."
    return None


def metrics(record: AuditRecord) -> dict[str, float]:
    rates = [rate for table in record.groups for rate in table.rates]
    found = {
        "favourable_rate": record.decision.rate,
        "violations": len(record.violations),
        "lowest_ratio": min((r.ratio for r in rates if r.ratio is not None), default=None),
    }
    if repair := record.repair:
        found["repaired_violations"] = len(repair.violations)
        found |= {
            "score_before_repair": repair.score_before,
            "widest_gap_before_repair": max(
                (abs(one.before) for one in repair.disparities), default=None
            ),
            "score_after_repair": repair.score_after,
            "widest_gap_after_repair": max(
                (abs(one.after) for one in repair.disparities), default=None
            ),
        }
    return {name: float(value) for name, value in found.items() if value is not None}


def _violations(record: AuditRecord | Repair) -> str:
    return count(len(record.violations), "violation")
