"""A claim is a number measured on each seed, and the range in which it should lie."""

from collections.abc import Callable
from dataclasses import dataclass
from math import inf, isfinite
from typing import Any

import pandas as pd

from papers.points import interval, pick

Statistic = Callable[[pd.DataFrame], float]


@dataclass(frozen=True)
class Claim:
    """It holds if the whole 95% interval of `statistic` over seeds lies between the bounds."""

    text: str
    quantity: str
    statistic: Statistic
    above: float = -inf
    below: float = inf

    @property
    def test(self) -> str:
        bounds = {"above": self.above, "below": self.below}
        return " and ".join(f"{side} {at:g}" for side, at in bounds.items() if isfinite(at))

    def judge(self, table: pd.DataFrame) -> dict[str, Any]:
        by_seed = [self.statistic(rows) for _, rows in table.groupby("seed")]
        found = interval(by_seed)
        holds = bool(self.above < found.low and found.high < self.below)
        if holds:
            status = "holds"
        elif found.high <= self.above or self.below <= found.low:
            status = "contradicted"
        else:
            status = "not shown"
        measured = {name: _rounded(number) for name, number in found._asdict().items()}
        return self._record(measured | {"seeds": len(by_seed)}, holds, status)

    def not_run(self, reason: str) -> dict[str, Any]:
        return self._record(None, None, "not run") | {"reason": reason}

    def _record(self, measured: dict | None, holds: bool | None, status: str) -> dict[str, Any]:
        return {
            "claim": self.text,
            "measured": measured,
            "holds": holds,
            "status": status,
            "quantity": self.quantity,
            "test": self.test,
        }


def _rounded(number: float) -> float | None:
    return float(f"{number:.4g}") + 0.0 if isfinite(number) else None


def mean_of(case: str, series: str) -> Statistic:
    return lambda table: pick(table, case, series).mean(skipna=False)


def at(case: str, series: str, x: Any) -> Statistic:
    return lambda table: pick(table, case, series)[x]


def lead(case: str, series: str, other: str) -> Statistic:
    """How far one curve lies above another, on average."""
    return lambda table: mean_of(case, series)(table) - mean_of(case, other)(table)
