"""One person's explanation, as a page and as lines for a terminal."""

from dataworth.audit.explanation import SingleExplanation
from dataworth.base.intervals import Z_95
from dataworth.base.words import count
from dataworth.display.pages import render

# More bars than this would not fit on one printed page.
MAX_BARS = 16
NEGLIGIBLE = 0.0005


def explanation_page(explanation: SingleExplanation, data_hash: str) -> str:
    bars = _bars(explanation)
    context = {"bars": bars, "n_hidden": len(explanation.factors) - len(bars)}
    return render(
        "explanation.html", "dataworth.audit", **dict(explanation), **context, data=data_hash
    )


def explanation_lines(explanation: SingleExplanation) -> list[str]:
    verdict = "favourable" if explanation.favourable else "not favourable"
    lines = [
        f"Decision for {explanation.row_id}: {explanation.decision} ({verdict})",
        explanation.rule.text,
    ]
    bars = _bars(explanation)
    for heading, sign in (("Positive factors", 1), ("Negative factors", -1)):
        lines += ["", heading]
        lines += [
            f"  {value:+.3f}{f' ± {margin:.3f}' if margin else ''}  {label}"
            for label, value, margin in bars[::sign]
            if sign * value >= NEGLIGIBLE
        ] or ["  none"]
    if n_hidden := len(explanation.factors) - len(bars):
        lines += ["", f"{count(n_hidden, 'weaker input')} not shown."]
    reasons = [f"  {at}. {reason}" for at, reason in enumerate(explanation.reasons, 1)]
    return [*lines, "", "Principal reasons", *(reasons or ["  none"]), ""]


def _bars(explanation: SingleExplanation) -> list[tuple[str, float, float]]:
    """The strongest factors, most positive first, with the half-widths of their 95% intervals."""
    strongest = sorted(explanation.factors, key=lambda factor: -abs(factor.value))
    return [
        (f"{factor.input} = {factor.held}", factor.value, Z_95 * factor.stderr)
        for factor in sorted(strongest[:MAX_BARS], key=lambda factor: -factor.value)
    ]
