"""A table in the user's own columns becomes a matrix, column by column."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from dataworth.base.errors import InputError
from dataworth.base.names import check_distinct
from dataworth.tables.encodings import Dates, Encoding, Levels, Numbers, Projection, Texts, Vectors

MIN_ONE_HOT_COVERAGE = 0.7
NUMBER_KINDS = {"boolean", "decimal", "empty", "floating", "integer", "mixed-integer-float"}
ISO_DATE = r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d[\d:.+Z-]*)?"
VECTOR = r"(?i)\[ ?(-?(\d[\d.]*(e[+-]?\d+)?|nan|inf|infinity)(, ?| ?\]))+"


class TableEncoder(TransformerMixin, BaseEstimator):
    """Encode numbers, categories, dates, text and embeddings, with missing cells in any of them.

    Fit it on the validation features, so that no provider of training rows can move the scaling.
    Frames are matched by column name, and arrays by position.

    Attributes:
        output_slices_: for each input column, the outputs that depend on it and on nothing else.
    """

    def fit(self, X: Any, y: Any = None) -> Self:
        frame = _as_frame(X)
        if frame.empty:
            raise InputError("The table is empty; give rows and columns.")
        check_distinct(frame.columns, "The table")
        self.columns_ = frame.columns.tolist()
        self.encodings_: list[Encoding] = []
        for name, column in frame.items():
            with _refusing(name, "cannot be encoded", "give it one plain type, or exclude it"):
                self.encodings_.append(_choose_encoding(column))
        self.n_features_in_ = len(self.columns_)
        if all(isinstance(name, str) for name in self.columns_):
            self.feature_names_in_ = np.array(self.columns_, dtype=object)
        return self

    @property
    def output_slices_(self) -> dict[Any, slice]:
        edges = np.cumsum([0, *(encoding.width for encoding in self.encodings_)]).tolist()
        return dict(zip(self.columns_, map(slice, edges, edges[1:]), strict=True))

    def transform(self, X: Any) -> np.ndarray:
        """Return float64 of shape (rows, outputs), with no NaN or infinity."""
        check_is_fitted(self)
        frame = self._with_fitted_names(X)
        out = np.zeros((len(frame), sum(encoding.width for encoding in self.encodings_)))
        for encoding, (name, outputs) in zip(
            self.encodings_, self.output_slices_.items(), strict=True
        ):
            with _refusing(name, "is unlike the rows fitted on", "give it one type everywhere"):
                encoding.write(frame[name], out[:, outputs])
        return out

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        names = []
        for column, encoding in zip(self.columns_, self.encodings_, strict=True):
            if isinstance(encoding, Levels):
                levels = ["(missing)" if level is None else level for level in encoding.levels]
                names += [f"{column}={level}" for level in [*levels, "(other)"][: encoding.width]]
            elif isinstance(encoding, Numbers):
                names += [str(column), f"{column}=(missing)"][: encoding.width]
            else:
                names += [f"{column}[{index}]" for index in range(encoding.width)]
        return np.array(names, dtype=object)

    def _with_fitted_names(self, X: Any) -> pd.DataFrame:
        frame = _as_frame(X)
        absent = [name for name in self.columns_ if name not in frame.columns]
        by_name = hasattr(X, "columns") and (hasattr(self, "feature_names_in_") or not absent)
        if by_name and absent:
            raise InputError(f"The table lacks the columns {absent}, which the model needs.")
        if not by_name and frame.shape[1] != self.n_features_in_:
            raise InputError(
                f"The table has {frame.shape[1]} columns; the model needs {self.n_features_in_}."
            )
        return frame if by_name else frame.set_axis(self.columns_, axis="columns")


@contextmanager
def _refusing(name: Any, fault: str, fix: str) -> Iterator[None]:
    """A cell may hold any object, and the libraries' errors do not say in which column."""
    try:
        yield
    except (TypeError, ValueError, pa.ArrowException) as error:
        cause = str(error).partition("\n")[0].partition(". ")[0]
        raise InputError(f"Column {name!r} {fault} ({cause}); {fix}.") from None


def _as_frame(X: Any) -> pd.DataFrame:
    if isinstance(X, pd.DataFrame):
        return X
    return pd.DataFrame(X.toarray() if sparse.issparse(X) else X, copy=False)


def _choose_encoding(column: pd.Series) -> Encoding:
    if column.dtype.kind in "biufm":
        return Numbers.fit(column)
    known = column.dropna()
    if known.empty:
        return Levels.fit(column)
    kind = pd.api.types.infer_dtype(known)
    if kind in NUMBER_KINDS:
        return Numbers.fit(column)
    if kind in ("date", "datetime", "datetime64") or (kind == "string" and _are_dates(known)):
        return Dates.fit(column)
    if isinstance(known.iloc[0], list | tuple | np.ndarray) or (
        kind == "string"
        and known.str.fullmatch(VECTOR).all()
        and known.str.count(",").nunique() == 1
    ):
        return Vectors.fit(column)
    levels = Levels.fit(column)
    return levels if levels.coverage >= MIN_ONE_HOT_COVERAGE else Texts.fit(column)


def _are_dates(texts: pd.Series) -> bool:
    return bool(
        texts.str.fullmatch(ISO_DATE).all()
        and pd.to_datetime(texts, utc=True, format="ISO8601", errors="coerce").notna().all()
    )


# What skops has to be told to trust, to load a fitted encoder.
TRUSTED_TYPES = [
    f"{stored.__module__}.{stored.__name__}"
    for stored in (TableEncoder, Numbers, Levels, Dates, Projection, Texts, Vectors)
]
