"""What each training row is worth to a model, and which inputs drive its decisions."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from dataworth.base.errors import FitError, InputError

if TYPE_CHECKING:
    from dataworth.cleaning.acquisition import CandidateRanking, rank_candidates, value_segments
    from dataworth.cleaning.choosing import choose_candidates
    from dataworth.cleaning.curves import value_curves
    from dataworth.cleaning.cut import Cut, choose_cut
    from dataworth.cleaning.refits import Gain
    from dataworth.cleaning.suspects import find_suspects
    from dataworth.games.metrics.gap import GroupGap
    from dataworth.market.payout import payout
    from dataworth.market.quote import Quote, quote
    from dataworth.market.settlement import Payout
    from dataworth.qii.influence import influence
    from dataworth.qii.result import InfluenceResult
    from dataworth.valuation.result import ValueResult
    from dataworth.valuation.trace import trace
    from dataworth.valuation.value import value

# Loaded on first use, so that the command line starts without scikit-learn or Numba.
_HOMES = {
    "find_suspects": "cleaning.suspects",
    "choose_cut": "cleaning.cut",
    "Cut": "cleaning.cut",
    "Gain": "cleaning.refits",
    "choose_candidates": "cleaning.choosing",
    "CandidateRanking": "cleaning.acquisition",
    "value_curves": "cleaning.curves",
    "rank_candidates": "cleaning.acquisition",
    "value_segments": "cleaning.acquisition",
    "GroupGap": "games.metrics.gap",
    "InfluenceResult": "qii.result",
    "Payout": "market.settlement",
    "Quote": "market.quote",
    "quote": "market.quote",
    "ValueResult": "valuation.result",
    "influence": "qii.influence",
    "payout": "market.payout",
    "trace": "valuation.trace",
    "value": "valuation.value",
}

__all__ = [
    "CandidateRanking",
    "Cut",
    "FitError",
    "Gain",
    "GroupGap",
    "InfluenceResult",
    "InputError",
    "Payout",
    "Quote",
    "ValueResult",
    "choose_candidates",
    "choose_cut",
    "find_suspects",
    "influence",
    "payout",
    "quote",
    "rank_candidates",
    "trace",
    "value",
    "value_curves",
    "value_segments",
]


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'dataworth' has no attribute {name!r}")
    return getattr(import_module(f"dataworth.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
