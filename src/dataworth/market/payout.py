"""`dataworth.payout`: split a budget among the providers of training rows."""

from collections.abc import Mapping, Sequence
from typing import Any

from dataworth.base.errors import InputError
from dataworth.base.money import Budget, as_amount, minor_units
from dataworth.market.credits import assign_credits
from dataworth.market.periods import History
from dataworth.market.request import (
    DELIVERED,
    Request,
    check_options,
    deciding_options,
    make_request,
    payout_settings,
)
from dataworth.market.settlement import Payout, settle
from dataworth.settings.payout import PayoutSettings, paying_method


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
    invented: bool = True,
    trusted: Sequence[str] = (),
    redraws: bool = True,
    period: Any = None,
    minimum: Budget | None = None,
    carried: Mapping[str, Budget] | None = None,
    players: str = "rows",
    method: str = "tmc",
    **options: Any,
) -> Payout:
    """Screen the rows, value those that count, and split `budget` by the providers' totals.

    Parameters
    ----------
    model, X, y, X_valid, y_valid
        As for `value`. The validation rows must be the operator's own.
    providers : array-like
        One name a row.
    budget : str, int or Decimal
        A whole number of minor units, such as "2500.00".
    currency : str
        Shown beside amounts.
    decimals : int
        The digits of the minor unit.
    tolerance : float
        Sample until each share is known to within this part of the budget, at 95%.
    delivered : array-like, optional
        One time or number a row. A row that several providers hold goes to the first.
    near_copies : bool
        Also screen for copies with slight noise on their numbers.
    invented : bool
        Also screen for rows that were generated or relabelled to earn more.
    trusted : list of str
        Providers that the screen of invented rows spares.
    redraws : bool
        Also estimate how far other validation rows would move each amount.
    period : str or int, optional
        Pay only for the rows `delivered` in it, such as "2026-02". Earlier rows are already owned.
    minimum : str, int or Decimal, optional
        With `period`: a provider that is owed less is paid in a later period.
    carried : dict, optional
        With `period`: the `carried` of the payout before.
    players : {"rows", "providers"}
        "providers" is only for parties known to be distinct.
    method : {"tmc", "exact", "gradient"}
        How the values are found.
    **options
        Passed to `value`, such as `metric`, `sample_weight`, `precision`, `seed` and `n_jobs`.

    Returns
    -------
    Payout
        Its `amounts` are empty if it is `withheld`.

    Examples
    --------
    >>> import dataworth
    >>> from sklearn.datasets import make_classification
    >>> X, y = make_classification(150, 4, random_state=0)
    >>> data, providers = (X[:60], y[:60], X[60:], y[60:]), ["ash"] * 45 + ["oak"] * 15
    >>> paid = dataworth.payout("logistic", *data, providers=providers, budget=100)
    >>> list(paid.amounts.index), sum(paid.amounts)
    (['ash', 'oak'], Decimal('100.00'))
    """
    terms = {
        "budget": budget,
        "currency": currency,
        "decimals": decimals,
        "tolerance": tolerance,
        "near_copies": near_copies,
        "invented": invented,
        "trusted": trusted,
        "redraws": redraws,
        "period": period,
        "minimum": minimum,
    }
    tables, options = (X, y, X_valid, y_valid), options | {"players": players, "method": method}
    return pay(model, tables, providers, delivered, terms | options | {"carried": carried})[0]


def pay(
    model: Any,
    tables: tuple[Any, Any, Any, Any],
    providers: Any,
    delivered: Any,
    options: dict[str, Any],
    latest: str | None = None,
) -> tuple[Payout, Request, dict[str, Any]]:
    """`options` are `payout`'s other keywords. Also returns those of them that are for `value`."""
    options = dict(options)
    players, method = options.pop("players", "rows"), options.pop("method", "tmc")
    check_options(players, method, options)
    terms = {name: options.pop(name) for name in PayoutSettings.model_fields if name in options}
    settings = payout_settings(**terms, delivered=None if delivered is None else DELIVERED)
    history = _history(options.pop("carried", None), settings)
    request = make_request(model, tables, providers, delivered, options)
    chosen = {"methods": [method], "players": players}
    deciding = deciding_options(request, model, settings, options | chosen)
    credits = assign_credits(request.dataset, settings, players, history, latest=latest)
    method = paying_method([method], "random")
    result = request.value(model, credits, method=method, **credits.options(), **options)
    return settle(credits, result, deciding), request, options


def _history(carried: Mapping[str, Budget] | None, settings: PayoutSettings) -> History:
    if settings.period is not None and settings.delivered is None:
        raise InputError("`period` needs to know when each row came: give `delivered` too.")
    if carried is not None and settings.period is None:
        raise InputError("`carried` is what earlier periods left: give `period` too.")
    owed = {
        str(name): minor_units(amount, settings.decimals, "carried amount")
        for name, amount in dict({} if carried is None else carried).items()
    }
    return History(carried={name: as_amount(n, settings.decimals) for name, n in owed.items() if n})
