"""What `dataworth.influence` returns."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import pandas as pd

if TYPE_CHECKING:
    from matplotlib.figure import Figure

# Of more columns than this, the text form shows only the strongest.
MOST_COLUMNS, STRONGEST = 20, 8


@dataclass(frozen=True, eq=False)
class InfluenceResult:
    """`values` and `stderr` have a row a person (or one row), and a column an input or set.

    `exact` is true if nothing was sampled. `method` names the path taken: "linear", "trees",
    "coalitions", "permutations" or "interventions". `n_pairs` counts the pairs of a person and a
    donor behind the values. `notes` state what was assumed.
    """

    values: pd.DataFrame
    stderr: pd.DataFrame
    quantity: str
    measure: str
    favourable: Any
    exact: bool
    method: str
    n_pairs: int
    notes: tuple[str, ...]

    def plot(self, position: int = 0) -> "Figure":
        """The influences in one row of `values`, with their 95% intervals."""
        from dataworth.display.plots import plot_bars

        values, stderr = self.values.iloc[position], self.stderr.iloc[position]
        title = f"Influence on {self.quantity}"
        return plot_bars(values, stderr, title, f"{self.measure.capitalize()} QII")

    def __repr__(self) -> str:
        error = "exact" if self.exact else f"standard errors up to {self.stderr.max().max():.2g}"
        heading = f"{self.measure.capitalize()} influence on {self.quantity} ({error})"
        shown, n_columns = self.values, self.values.shape[1]
        if n_columns > MOST_COLUMNS:
            strongest = shown.abs().max().argsort(kind="stable")[::-1][:STRONGEST]
            heading += f", the {STRONGEST} strongest of {n_columns:,}"
            shown = shown.iloc[:, strongest]
        # Adding zero turns −0.0 into 0.0.
        return "\n".join([heading, str(shown.round(4) + 0.0), *self.notes])
