"""One person's explanation, as a page and as lines for a terminal."""

from dataworth.audit.explanation import SingleExplanation
from dataworth.audit.records import Factor
from dataworth.base.intervals import Z_95
from dataworth.base.words import count
from dataworth.display.pages import render

# More bars than this would not fit on one printed page.
MAX_BARS = 16
NEGLIGIBLE = 0.0005


def explanation_page(explanation: SingleExplanation, data_hash: str) -> str:
    shown = _strongest(explanation)
    context = {"person": explanation, "shown": shown, "data": data_hash, "Z_95": Z_95}
    return render("explanation.html", "dataworth.audit", **context)


def explanation_lines(explanation: SingleExplanation) -> list[str]:
    verdict = "favourable" if explanation.favourable else "not favourable"
    lines = [
        f"Decision for {explanation.row_id}: {explanation.decision} ({verdict})",
        explanation.text,
    ]
    if explanation.rule.assumed or explanation.rule.threshold or explanation.rule.column:
        lines.append(explanation.rule.text)
    shown = _strongest(explanation)
    for heading, sign in (("Positive factors", 1), ("Negative factors", -1)):
        lines += ["", f"{heading}, in percentage points"]
        lines += [_line(each) for each in shown[::sign] if sign * each.value >= NEGLIGIBLE] or [
            "  none"
        ]
    if n_hidden := len(explanation.factors) - len(shown):
        lines += ["", f"{count(n_hidden, 'weaker input')} not shown."]
    reasons = [f"  {at}. {reason}" for at, reason in enumerate(explanation.reasons, 1)]
    return [*lines, "", "Principal reasons", *(reasons or ["  none"]), *explanation.caveats, ""]


def _line(factor: Factor) -> str:
    margin = f" ± {100 * Z_95 * factor.stderr:.1f}" if Z_95 * factor.stderr >= NEGLIGIBLE else ""
    return f"  {100 * factor.value:+5.1f}{margin}  {factor.label}"


def _strongest(explanation: SingleExplanation) -> list[Factor]:
    """Most positive first."""
    strongest = sorted(explanation.factors, key=lambda factor: -abs(factor.value))
    return sorted(strongest[:MAX_BARS], key=lambda factor: -factor.value)
