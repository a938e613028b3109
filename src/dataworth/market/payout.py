"""`dataworth.payout`: split a budget among the providers of training rows."""

from typing import Any

from dataworth.base.money import Budget
from dataworth.market.credits import assign_credits
from dataworth.market.request import (
    DELIVERED,
    check_options,
    deciding_options,
    make_request,
    payout_settings,
)
from dataworth.market.settlement import Payout, settle
from dataworth.tables.alignment import take_rows
from dataworth.valuation.value import value


def payout(
    model: Any,
    X: Any,
    y: Any,
    X_valid: Any,
    y_valid: Any,
    *,
    providers: Any,
    budget: Budget,
    currency: str = "",
    decimals: int = 2,
    tolerance: float = 0.01,
    delivered: Any = None,
    near_copies: bool = True,
    players: str = "rows",
    method: str = "tmc",
    **options: Any,
) -> Payout:
    """Screen the rows for copies, value them, and split `budget` by the providers' totals.

    Parameters
    ----------
    model, X, y, X_valid, y_valid : as for `value`; the validation rows must be the operator's own
    providers : one name a row
    budget : a whole number of minor units, such as "2500.00"
    currency, decimals : what amounts are shown with, and the digits of the minor unit
    tolerance : sample until each share is known to within this part of the budget, at 95%
    delivered : one time or number a row; a row held by several providers goes to the first
    near_copies : also screen for copies with slight noise on their numbers
    players : "rows", or "providers" for parties known to be distinct
    method : "tmc", "exact" or "gradient"
    options : passed to `value`, such as `metric`, `precision`, `seed` and `n_jobs`
    """
    settings = payout_settings(
        budget=budget,
        currency=currency,
        decimals=decimals,
        tolerance=tolerance,
        delivered=None if delivered is None else DELIVERED,
        near_copies=near_copies,
    )
    check_options(players, method, options)
    request = make_request((X, y, X_valid, y_valid), providers, delivered, options)
    chosen = {"methods": [method], "players": players}
    deciding = deciding_options(request, model, settings, options | chosen)
    credits = assign_credits(request.dataset, settings, players)

    rows = credits.dataset.train.position[credits.rows]
    result = value(
        model,
        take_rows(request.X, rows),
        request.y[rows],
        request.X_valid,
        request.y_valid,
        method=method,
        **credits.options,
        **options,
    )
    return settle(credits, result, settings, deciding)
