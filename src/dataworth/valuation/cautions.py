"""What a reader of the values should know about them."""

from dataworth.base.words import count, percent
from dataworth.shapley.estimate import Estimate
from dataworth.valuation.pooled.estimate import FOURFOLD, PooledEstimate


def cautions_about(estimate: Estimate, metric: str, is_trace: bool) -> list[str]:
    cautions = []
    if isinstance(estimate, PooledEstimate):
        cautions.append(_about_pooling(estimate))
    elif estimate.condition_met and not estimate.converged:
        cautions.append(
            f"The totals are as precise as asked after {estimate.n_fits:,} fits, so sampling "
            f"stopped there. Single rows' values are unbiased but rough, at precision "
            f"{estimate.precision:.2f}: method 'pooled' gives better ones."
        )
    elif not estimate.converged:
        cautions.append(
            f"Not converged: a limit on fits or time stopped sampling after {estimate.n_fits:,} "
            f"fits, at precision {estimate.precision:.3f}."
        )
    if estimate.negligible:
        cautions.append("The values cannot be told from zero.")
    if estimate.score <= estimate.baseline and metric != "group_gap" and not is_trace:
        cautions.append(
            "The model does no better than a constant, so its rows have no worth to share."
        )
    if estimate.n_failures:
        cautions.append(
            f"The model failed on {estimate.n_failures:,} small subsets, "
            "which count as a constant prediction."
        )
    return cautions


def _about_pooling(estimate: PooledEstimate) -> str:
    start, fits = "These values are pooled, and so not unbiased", count(estimate.n_fits, "fit")
    if not estimate.precision < 1:
        return f"{start}. After {fits} they are mostly error: raise max_fits or max_seconds."
    note = f"{start}: their measured error is {percent(estimate.precision)} after {fits}."
    if estimate.converged:
        return note
    return (
        f"{note} With max_fits={FOURFOLD * estimate.n_fits}, which takes {FOURFOLD} times as "
        f"long or more, it would be about {percent(estimate.next_error)}."
    )
