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
    """The influence of each input, as `influence` returns it.

    Attributes
    ----------
    values : DataFrame
        A row for each person, or one row, and a column for each input or set of inputs.
    stderr : DataFrame
        The standard error of each value.
    quantity, measure : str
        What was explained, and how. `measure` is "set" or "marginal" if `sets` or `given` was used.
    favourable : label
        The class or the direction that was taken as favourable.
    exact : bool
        True if nothing was sampled.
    method : str
        The path taken: "linear", "trees", "coalitions", "permutations" or "interventions".
    n_pairs : int
        The pairs of a person and a donor behind the values.
    notes : tuple of str
        What was assumed, and why a fast path was not taken.

    Examples
    --------
    >>> import numpy as np
    >>> from dataworth import influence
    >>> X = np.array([[0, 5], [1, 7]])
    >>> result = influence(lambda rows: rows[:, 0] > 0, X, quantity="average")
    >>> result.exact, result.values.iloc[0].tolist()
    (True, [0.5, 0.0])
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
        """A bar for each influence in one row of `values`, with its 95% interval.

        Parameters
        ----------
        position : int
            The row, counted from 0.

        Returns
        -------
        matplotlib.figure.Figure
        """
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
