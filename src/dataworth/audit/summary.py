"""The few lines and numbers of audit.json that a terminal and an experiment tracker show."""

from dataworth.audit.records import AuditRecord, Rate
from dataworth.base.words import count, listing, metric_name, number, percent

VIOLATIONS_SHOWN, CROSSED_NAMED = 6, 12


def summary(record: AuditRecord) -> list[str]:
    strongest = ", ".join(
        f"{entry.input} ({entry.value:.0%})" for entry in record.influences.unary[:3]
    )
    lines = [record.decision.text, f"Inputs that change the most decisions: {strongest}."]
    if record.groups:
        excused = f", and {count(len(record.excused), 'excused use')}" * bool(record.excused)
        lines.append(f"The audit found {violations_found(record)}{excused}.")
        lines += [f"  {use.text}" for use in record.violations[:VIOLATIONS_SHOWN]]
        if len(record.violations) > VIOLATIONS_SHOWN:
            lines.append("  The others are in audit.json.")
    lines += filter(None, [*under_four_fifths(record), alternative_found(record)])
    if gap := record.gap:
        lines.append(
            f"gap_values.csv shares the gap of {gap.gap:+.1%} for {gap.group} "
            "among the training rows."
        )
    return lines


def violations_found(record: AuditRecord) -> str:
    text = f"{count(len(record.violations), 'violation')} of the use policy"
    return text + " in the stand-in model" * record.decision.stand_in


def under_four_fifths(record: AuditRecord) -> list[str]:
    """A sentence for each attribute, which names every group that is clearly under four fifths."""
    tables = [(table.protected, table.rates, len(table.rates)) for table in record.groups]
    tables += [(" and ".join(each.protected), each.rates, CROSSED_NAMED) for each in record.crossed]
    return [
        f"By {name}, the rate of favourable decisions is clearly under four fifths of the highest "
        f"for {listing(short[::-1], most)}. "
        f"The highest is {percent(rates[0].rate, 1)}, for “{rates[0].group}”."
        for name, rates, most in tables
        if (short := [_with_ratio(rate) for rate in rates if rate.clearly_below])
    ]


def _with_ratio(rate: Rate) -> str:
    return f"“{rate.group}” ({percent(rate.rate, 1)}, a ratio of {rate.ratio:.2f})"


def alternative_found(record: AuditRecord) -> str | None:
    if not (repair := record.repair):
        tried = count(len(record.alternatives), "alternative model")
        return (
            f"No repair was found among {tried}; the report says why."
            if record.alternatives
            else None
        )
    text = f"A less discriminatory model does without {listing(repair.held, 8) or 'no input'}. "
    text += f"It has no violation, and favours {percent(repair.rate_after, 1)} of the test rows "
    text += f"against {percent(repair.rate_before, 1)}"
    if repair.widest_before is not None and repair.widest_after is not None:
        text += ". The widest gap between a group and the rest goes from "
        text += f"{100 * repair.widest_before:.1f} to {100 * repair.widest_after:.1f} points"
    if repair.score_before is not None:
        text += f", and {metric_name(repair.metric)} from {number(repair.score_before)} "
        text += f"to {number(repair.score_after)}"
    return f"{text}."


def shortfalls_found(record: AuditRecord) -> str | None:
    if not record.shortfalls:
        return None
    groups = [f"{each.protected} “{each.group}” ({each.ratio:.2f})" for each in record.shortfalls]
    return (
        "The ratio of favourable rates is clearly under audit.min_ratio "
        f"({record.policy.min_ratio:g}) for {listing(groups, len(groups))}."
    )


def gate(record: AuditRecord) -> str | None:
    failures = [shortfalls_found(record)]
    if record.policy.enforce and record.violations:
        failures.insert(0, f"The audit found {violations_found(record)}; see audit.json.")
    return " ".join(filter(None, failures)) or None


def metrics(record: AuditRecord) -> dict[str, float]:
    ratios = [rate.ratio for table in record.groups for rate in table.rates]
    found = {
        "favourable_rate": record.decision.rate,
        "violations": len(record.violations),
        "lowest_ratio": min((ratio for ratio in ratios if ratio is not None), default=None),
    }
    if repair := record.repair:
        found |= {
            "repaired_violations": len(repair.violations),
            "score_before_repair": repair.score_before,
            "score_after_repair": repair.score_after,
            "widest_gap_before_repair": repair.widest_before,
            "widest_gap_after_repair": repair.widest_after,
        }
    return {name: float(value) for name, value in found.items() if value is not None}
