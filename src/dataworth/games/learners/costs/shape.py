"""What a table is like, as far as the time of a fit depends on it."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from dataworth.games.any_text import any_text
from dataworth.tables.alignment import take_rows

ROWS_READ, COLUMNS_READ = 2000, 200
# Of free text: the words in a row, and in all rows.
WORDS, VOCABULARY = 20, 5000


@dataclass(frozen=True)
class Shape:
    """`cells` are the non-zero ones of a row. `levels` counts the values in a sample of columns.

    `words` is how many words of free text a row has, and `outputs` is 1 for two classes.
    """

    columns: float
    cells: float
    levels: np.ndarray
    outputs: int
    text_columns: int = 0
    text_levels: int = 0
    words: float = 0
    is_frame: bool = False
    is_sparse: bool = False

    @property
    def stored(self) -> float:
        """The cells of a row that a model reads, if it does not look for zeros."""
        return self.cells if self.is_sparse else self.columns

    @property
    def sparse_columns(self) -> float:
        """Libraries spend time on each column of a sparse table, even on one that is empty."""
        return self.columns * self.is_sparse

    def bins(self, sizes: np.ndarray) -> np.ndarray:
        """The bins of a histogram of all columns, on this many rows."""
        most = np.clip(sizes / 2, 2, 255)[:, None]
        n_cells = self.cells * sizes
        bins = np.minimum(self.levels, most).mean(axis=1) * np.minimum(self.columns, n_cells)
        return np.minimum(bins, n_cells / 2) if self.is_sparse else bins

    @property
    def sorted_columns(self) -> float:
        """Columns, weighted by what sorting each costs beside one of distinct numbers."""
        return float(np.minimum(np.log2(self.levels + 0.2) / 10, 1).mean() * self.stored)

    def encoded(self) -> "Shape":
        """After a Pipeline's steps, which are taken to give each level or word a column."""
        columns = (
            self.columns - self.text_columns + self.text_levels + VOCABULARY * bool(self.words)
        )
        levels = np.r_[self.levels, np.full(min(int(columns - self.columns), COLUMNS_READ), 2)]
        cells, is_sparse = self.cells + self.words, self.is_sparse or bool(self.words)
        return replace(
            Shape(columns, cells, levels, self.outputs), is_sparse=is_sparse and columns > 2 * cells
        )


@any_text()
def shape_of(X: Any, n_classes: int) -> Shape:
    outputs = n_classes if n_classes > 2 else 1
    head = take_rows(X, np.linspace(0, X.shape[0] - 1, min(X.shape[0], ROWS_READ)).astype(int))
    n_rows, n_columns = head.shape[0], int(np.prod(head.shape[1:]))
    chosen = np.linspace(0, n_columns - 1, min(n_columns, COLUMNS_READ)).astype(int)
    if sparse.issparse(head):
        levels = _count_levels(pd.DataFrame(head[:, chosen].toarray()))
        return Shape(n_columns, max(head.nnz / n_rows, 1), levels, outputs, is_sparse=True)
    is_frame = isinstance(head, pd.DataFrame)
    frame = (head if is_frame else pd.DataFrame(np.asarray(head).reshape(n_rows, -1))).iloc[
        :, chosen
    ]
    levels, scale = _count_levels(frame), n_columns / len(chosen)
    is_text = np.array([kind.kind not in "biufmM" for kind in frame.infer_objects().dtypes])
    is_prose = is_text & (levels > max(n_rows / 2, 20))
    numbers = frame.iloc[:, ~is_text].select_dtypes(exclude=["datetime", "timedelta"])
    n_zeros = float((numbers == 0).sum().sum()) / n_rows * scale
    return Shape(
        n_columns,
        max(n_columns - n_zeros, 1),
        levels,
        outputs,
        text_columns=round(is_text.sum() * scale),
        text_levels=round(levels[is_text & ~is_prose].sum() * scale),
        words=WORDS * float(is_prose.sum()),
        is_frame=is_frame,
    )


def _count_levels(frame: pd.DataFrame) -> np.ndarray:
    # A cell may be a list, which has no hash.
    columns = (cells.astype(str) if cells.dtype == object else cells for _, cells in frame.items())
    return np.array([max(cells.nunique(), 1) for cells in columns])
