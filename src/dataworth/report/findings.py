"""The sentences that open the report. Each claims only what its interval allows."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from dataworth.base.intervals import Z_95
from dataworth.base.methods import is_biased, method_name
from dataworth.base.words import count, listing, metric_name, money, number, percent
from dataworth.market.records import PayoutRecord
from dataworth.report.audit import audit_sentences
from dataworth.report.cleaning import cleaning_sentences
from dataworth.report.outputs import Outputs, Record


@dataclass(frozen=True)
class Takeaway:
    """`section` is the id of the part of the page that holds the evidence."""

    section: str
    text: str
    warning: bool = False


def find(outputs: Outputs) -> list[Takeaway]:
    """Warnings come first, since they qualify the rest."""
    found = [*_unconverged(outputs), *_pooled(outputs), *_model(outputs)]
    if outputs.row_methods:
        found.append(_values(outputs))
    if outputs.methods and len(outputs.providers) > 1:
        found.append(_providers(outputs))
    if outputs.payout:
        found.append(_payout(outputs.payout))
    if outputs.cleaning:
        found += [Takeaway(*sentence) for sentence in cleaning_sentences(outputs.cleaning)]
    if outputs.audit:
        found += [Takeaway("audit", *sentence) for sentence in audit_sentences(outputs.audit)]
    if outputs.changes:
        found.append(_changes(outputs.changes))
    return sorted(found, key=lambda finding: not finding.warning)


def effects(values: pd.DataFrame, method: str) -> pd.Series:
    """Whether each row's interval lies above zero, below it, or on both sides."""
    value, margin = values[method], Z_95 * values[f"{method}_stderr"]
    return pd.Series(np.select([value > margin, value < -margin], ["helps", "harms"], "unclear"))


def _unconverged(outputs: Outputs) -> list[Takeaway]:
    return [
        Takeaway(
            "convergence",
            f"{method_name(method)} has not converged: it stopped after "
            f"{count(outputs.metrics[method]['n_fits'], 'fit')}. Treat its values as rough, "
            "or raise valuation.max_fits or valuation.max_seconds and run again.",
            warning=True,
        )
        for method in outputs.methods
        if not outputs.metrics[method]["converged"] and not is_biased(method)
    ]


def _pooled(outputs: Outputs) -> list[Takeaway]:
    return [
        Takeaway(
            "convergence",
            f"{outputs.label(method)} values are estimates that like rows share, and are not "
            f"unbiased. They took {count(outputs.metrics[method]['n_fits'], 'fit')}; a larger "
            "valuation.max_fits lowers the error.",
            warning=True,
        )
        for method in filter(is_biased, outputs.methods)
    ]


def _model(outputs: Outputs) -> list[Takeaway]:
    model = outputs.metrics.get("model")
    found = []
    if model and model["valid_score"] is not None:
        text = f"The model's {metric_name(model['metric'])} is {number(model['valid_score'])} "
        text += "on the validation rows"
        if model["test_score"] is not None:
            text += f" and {number(model['test_score'])} on the test rows"
        found.append(Takeaway("", text + "."))
    for method in outputs.methods:
        score, baseline = outputs.metrics[method]["score"], outputs.metrics[method]["baseline"]
        if score is not None and score <= baseline:
            text = (
                f"Under {method_name(method)}, all the data together scores no better than none "
                f"({number(score)} against {number(baseline)}), so its values say little."
            )
            found.append(Takeaway("", text, warning=True))
    return found


def _values(outputs: Outputs) -> Takeaway:
    method = outputs.methods[0]
    tally = effects(outputs.values, method).value_counts()
    helps, harms, unclear = (tally.get(effect, 0) for effect in ("helps", "harms", "unclear"))
    text = (
        f"By {method_name(method)}, {count(helps)} of {count(len(outputs.values), 'training row')} "
        f"{'helps' if helps == 1 else 'help'} the validation score and {count(harms)} "
        f"{'harms' if harms == 1 else 'harm'} it."
    )
    if unclear:
        text += f" The other {count(unclear)} cannot be told from zero."
    return Takeaway("values", text)


def _providers(outputs: Outputs) -> Takeaway:
    method = outputs.methods[0]
    ranked = outputs.providers.sort_values(method, kind="stable")
    names, values = ranked["provider"].tolist(), ranked[method].to_numpy()
    margins = Z_95 * ranked[f"{method}_stderr"].to_numpy()

    def describe(place: int) -> str:
        size = np.abs(values).max() / 2
        interval = f" ± {number(margins[place], like=size)}" if margins[place] else ""
        text = f"{names[place]} ({number(values[place], signed=True, like=size)}{interval})"
        overlaps = np.abs(values - values[place]) <= margins + margins[place]
        rivals = overlaps.sum() - 1
        return text + (f", within sampling error of {count(rivals, 'other')}" if rivals else "")

    text = (
        f"Of {count(len(names), 'provider')}, the highest total is that of {describe(-1)}. "
        f"The lowest is that of {describe(0)}"
    )
    harm = ": on average, its rows lower the score." if values[0] < -margins[0] else "."
    return Takeaway("providers", text + harm)


def _payout(payout: PayoutRecord) -> Takeaway:
    if payout.status != "paid":
        return Takeaway("providers", f"Nothing is paid. {payout.reason}", warning=True)
    paid = [entry for entry in payout.providers if entry.earned > 0]
    certainty = f"Each share is known to within {percent(payout.margin, 1)} of the budget."
    if payout.redraw_margin is not None:
        certainty = (
            f"Other validation rows could move a share by {percent(payout.redraw_margin, 1)} of "
            f"the budget; with these, each is known to within {percent(payout.margin, 1)}."
        )
    doubts = "".join(
        f" Rows of {listing(case.providers)} look {case.finding}, and not all of them count."
        for case in payout.evidence[:3]
    )
    return Takeaway(
        "providers",
        f"{'In this draft, the' if payout.draft else 'The'} budget of "
        f"{money(payout.budget, payout.currency)} goes to {count(len(paid))} "
        f"of {count(len(payout.providers), 'provider')}. {certainty}{doubts}",
        warning=bool(doubts),
    )


def _changes(changes: Record) -> Takeaway:
    parts = [f"{count(len(ids), 'row')} {kind}" for kind, ids in changes["rows"].items() if ids]
    if changes["validation_changed"]:
        parts.append("other validation rows")
    if changes["settings"]:
        parts.append(f"{count(len(changes['settings']), 'setting')} changed")
    if changes["new_violations"]:
        parts.append(count(len(changes["new_violations"]), "new violation"))
    summary = ", ".join(parts) or "the same training rows and settings"
    return Takeaway("changes", f"Since the last run: {summary}.")
