"""Values with their errors, labelled as the user's data is."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from dataworth.base.intervals import Z_95
from dataworth.base.methods import is_biased

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(frozen=True)
class Totals:
    """Values summed by account, with errors that allow for how an account's rows move together.

    Attributes
    ----------
    values : Series
        Each account's total.
    stderr : Series
        Its standard error.
    replicates : DataFrame
        A jackknife replicate of the totals in each row, for the error of any function of them.
        For pooled values they are independent draws that only reproduce `stderr`.
    redraws : ndarray or None
        If asked for, estimates of what other validation rows would change in the totals.
    converged : bool
        Whether `until` held before any limit stopped sampling, even if single rows are rough.
    """

    values: pd.Series
    stderr: pd.Series
    replicates: pd.DataFrame
    redraws: np.ndarray | None = None
    converged: bool = True


@dataclass(frozen=True, repr=False)
class ValueResult:
    """What `value` and `trace` return.

    Attributes
    ----------
    values : Series
        The value of each training row, under the index of `X`, or of each group.
    stderr : Series
        Each value's standard error. For pooled values it includes their measured bias.
    score : float
        The metric of the model fitted on all rows.
    baseline : float
        The metric with no rows. Shapley values add up to `score - baseline`.
    converged : bool
        Whether the precision that was asked for was reached.
    n_fits : int
        How many subsets were scored.
    precision : float
        The size of the standard errors as a share of the size of the values.
    method : str
        The method that ran, so never "auto".
    metric : str
        The metric's name.
    n_failures : int
        How many small subsets the model could not fit.
    notes : list of str
        Sentences that a reader of the values should see.
    history : DataFrame
        The fits and the precision after each round.
    totals : Totals or None
        The values summed by account, if `accounts` were given.

    Examples
    --------
    >>> import dataworth
    >>> X, y = [[0], [1], [8], [9]], [0, 0, 1, 1]
    >>> result = dataworth.value("logistic", X, y, [[2], [7]], [0, 1], method="exact")
    >>> result.score - result.baseline, round(float(result.values.sum()), 6)
    (0.5, 0.5)
    >>> list(result.to_frame())
    ['value', 'stderr', 'low', 'high', 'converged']
    """

    values: pd.Series
    stderr: pd.Series
    score: float
    baseline: float
    converged: bool
    n_fits: int
    precision: float
    method: str
    metric: str
    n_failures: int
    notes: list[str]
    history: pd.DataFrame
    totals: Totals | None

    def to_frame(self) -> pd.DataFrame:
        """Each value with the ends of its 95% interval, and for pooled values their error."""
        frame = self.values.to_frame("value")
        values, stderr = self.values.to_numpy(), self.stderr.to_numpy()
        low, high = values - Z_95 * stderr, values + Z_95 * stderr
        frame = frame.assign(stderr=stderr, low=low, high=high, converged=self.converged)
        if is_biased(self.method):
            frame[f"{self.method}_error"] = self.precision
        return frame

    def plot(self) -> "Figure":
        """The values with their intervals: a bar each if they are few, and else all in order."""
        from dataworth.display.plots import plot_values, value_unit, values_title

        title = values_title(self.method, self.converged, self.precision)
        return plot_values(self.values, self.stderr, title, value_unit(self.metric))

    def _repr_html_(self) -> str:
        from dataworth.display.notebook import result_html

        return result_html(self)

    def __repr__(self) -> str:
        state = "converged" if self.converged else "NOT CONVERGED"
        if is_biased(self.method):
            state = "not unbiased"
        headline = (
            f"ValueResult({self.method}, {len(self.values):,} values, {self.metric} "
            f"{self.baseline:.4g} to {self.score:.4g}, precision {self.precision:.3f} "
            f"after {self.n_fits:,} fits, {state})"
        )
        return "\n".join([headline, *self.notes])
