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
    """Values summed by account. `replicates` has a jackknife replicate a row.

    `redraws` estimates what other validation rows would change in them; see `redraw_totals`.
    `converged` says that no limit stopped sampling before `until` held, even if the rows are rough.
    """

    values: pd.Series
    stderr: pd.Series
    replicates: pd.DataFrame
    redraws: np.ndarray | None = None
    converged: bool = True


@dataclass(frozen=True, repr=False)
class ValueResult:
    """`score` is V(D) and `baseline` is V(∅). `precision` is ‖stderr‖ / ‖values‖.

    `n_fits` counts coalitions scored, and `n_failures` the small ones that the model could not
    fit. `history` has the fits and the precision after each round. `notes` are sentences that a
    reader of the values should see.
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
        """A row a player, with the ends of its 95% interval."""
        frame = self.values.to_frame("value")
        values, stderr = self.values.to_numpy(), self.stderr.to_numpy()
        low, high = values - Z_95 * stderr, values + Z_95 * stderr
        frame = frame.assign(stderr=stderr, low=low, high=high, converged=self.converged)
        if is_biased(self.method):
            frame[f"{self.method}_error"] = self.precision
        return frame

    def plot(self) -> "Figure":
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
