"""A table in the user's own columns becomes a matrix, column by column."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from dataworth.base.errors import InputError
from dataworth.base.names import check_distinct
from dataworth.tables.alignment import to_pandas
from dataworth.tables.encodings import Dates, Encoding, Levels, Numbers, Projection, Texts, Vectors
from dataworth.tables.widening import loosened, widened

MIN_ONE_HOT_COVERAGE = 0.7
UNLIKE = ("is unlike the rows fitted on", "give it one type everywhere")
NUMBER_KINDS = {"boolean", "decimal", "empty", "floating", "integer", "mixed-integer-float"}
ISO_DATE = r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d[\d:.+Z-]*)?"
VECTOR = r"(?i)\[ ?(-?(\d[\d.]*(e[+-]?\d+)?|nan|inf|infinity)(, ?| ?\]))+"


class TableEncoder(TransformerMixin, BaseEstimator):
    """Encode numbers, categories, dates, text and embeddings, with missing cells in any of them.

    Fit it on the validation rows, so that no provider of training rows can move the scaling. Then
    call `widen` with the training rows, in case the validation rows are only a slice of them.
    Frames are matched by column name, and arrays by position. It has no parameters.

    Attributes
    ----------
    columns_ : list
        The names of the input columns.
    output_slices_ : dict
        For each input column, the outputs that depend on it and on nothing else.

    Examples
    --------
    >>> import pandas as pd
    >>> from dataworth.tables.encoder import TableEncoder
    >>> table = pd.DataFrame({"age": [30, 40, 50], "city": ["Oslo", "Rome", "Oslo"]})
    >>> encoder = TableEncoder().fit(table)
    >>> encoder.get_feature_names_out().tolist()
    ['age', 'city=Oslo', 'city=Rome']
    >>> encoder.transform(pd.DataFrame({"city": ["Rome"], "age": [40]})).round(2).tolist()
    [[0.0, 0.0, 1.0]]
    """

    def fit(self, X: Any, y: Any = None, encodings: dict | None = None) -> Self:
        """Choose each column's encoding, and fit it.

        Parameters
        ----------
        X : DataFrame or array of shape (rows, columns)
            The rows that decide the scaling and the levels.
        y : ignored
        encodings : dict, optional
            For some columns, a fitted encoding to use as it is.

        Returns
        -------
        TableEncoder
            This encoder.
        """
        _refuse_flat_numbers(X)
        frame = _as_frame(X)
        if frame.empty:
            unit = "sample(s)" if frame.shape[1] else "feature(s)"
            raise InputError(
                f"The table is empty, with 0 {unit} (shape={frame.shape}) while a minimum of 1 is "
                "required. Give rows and columns."
            )
        check_distinct(frame.columns, "The table")
        self.columns_ = frame.columns.tolist()
        self.encodings_: list[Encoding] = []
        for name, column in frame.items():
            with _refusing(name, "cannot be encoded", "give it one plain type, or exclude it"):
                self.encodings_.append((encodings or {}).get(name) or _choose_encoding(column))
        self.n_features_in_ = len(self.columns_)
        if all(isinstance(name, str) for name in self.columns_):
            self.feature_names_in_ = np.array(self.columns_, dtype=object)
        return self

    def widen(self, X: Any, providers: Any = None) -> Self:
        """Make room for training rows that lie outside the range or the levels that were fitted.

        Nothing changes unless far more of a column's cells lie outside than chance explains, as
        when the validation rows come later. Wild cells do not count, and neither does one provider.

        Parameters
        ----------
        X : DataFrame or array of shape (rows, columns)
            The training rows.
        providers : array of shape (rows,), optional
            Who gave each row, by position.

        Returns
        -------
        TableEncoder
            This encoder.

        Examples
        --------
        >>> import numpy as np
        >>> days = np.arange(500.0)[:, None]
        >>> encoder = TableEncoder().fit(days[400:]).widen(days[:400])
        >>> len(np.unique(encoder.transform(days)))
        500
        """
        check_is_fitted(self)
        frame = self._with_fitted_names(X)
        owners = np.zeros(len(frame), dtype=np.intp)
        if providers is not None:
            owners = pd.factorize(pd.Series(providers), sort=True, use_na_sentinel=False)[0]
        if len(owners) != len(frame):
            raise InputError(
                f"There are {len(owners)} providers for {len(frame)} rows; give one a row."
            )
        pairs = []
        for name, old in zip(self.columns_, self.encodings_, strict=True):
            with _refusing(name, *UNLIKE):
                pairs.append((old, widened(old, frame[name], owners)))
        if any(new is not old for old, new in pairs):
            self.encodings_ = [loosened(old) if new is old else new for old, new in pairs]
        return self

    @property
    def output_slices_(self) -> dict[Any, slice]:
        edges = np.cumsum([0, *(encoding.width for encoding in self.encodings_)]).tolist()
        return dict(zip(self.columns_, map(slice, edges, edges[1:]), strict=True))

    def transform(self, X: Any) -> np.ndarray:
        """Encode rows.

        Parameters
        ----------
        X : DataFrame or array of shape (rows, columns)
            Rows with the fitted columns. A frame may have more, and in any order.

        Returns
        -------
        ndarray of shape (rows, outputs)
            Of float64, with no NaN or infinity.
        """
        check_is_fitted(self)
        frame = self._with_fitted_names(X)
        out = np.zeros((len(frame), sum(encoding.width for encoding in self.encodings_)))
        for encoding, (name, outputs) in zip(
            self.encodings_, self.output_slices_.items(), strict=True
        ):
            with _refusing(name, *UNLIKE):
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

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        inputs = tags.input_tags
        inputs.allow_nan = inputs.sparse = inputs.string = True
        return tags

    def _with_fitted_names(self, X: Any) -> pd.DataFrame:
        frame = _as_frame(X)
        absent = [name for name in self.columns_ if name not in frame.columns]
        by_name = hasattr(X, "columns") and (hasattr(self, "feature_names_in_") or not absent)
        if by_name and absent:
            raise InputError(f"The table lacks the columns {absent}, which the model needs.")
        if not by_name and frame.shape[1] != self.n_features_in_:
            _refuse_flat_numbers(X)
            raise InputError(
                f"X has {frame.shape[1]} features, but TableEncoder is expecting "
                f"{self.n_features_in_} features as input; give the columns that it was fitted on."
            )
        return frame if by_name else frame.set_axis(self.columns_, axis="columns")


def fit_encoder(
    X_valid: Any, X_train: Any = None, providers: Any = None, encodings: dict | None = None
) -> TableEncoder:
    """The presets' encoder: fitted on the validation rows, with room for the training rows."""
    encoder = TableEncoder().fit(_as_frame(X_valid), encodings=encodings)
    return encoder if X_train is None else encoder.widen(X_train, providers)


@contextmanager
def _refusing(name: Any, fault: str, fix: str) -> Iterator[None]:
    """A cell may hold any object, and the libraries' errors do not say in which column."""
    try:
        yield
    except (TypeError, ValueError, pa.ArrowException) as error:
        cause = str(error).partition("\n")[0].partition(". ")[0]
        raise InputError(f"Column {name!r} {fault} ({cause}); {fix}.") from None


def _as_frame(X: Any) -> pd.DataFrame:
    if isinstance(X := to_pandas(X), pd.DataFrame):
        return X
    if sparse.issparse(X):
        X = X.toarray()
    elif hasattr(X, "__array__") and not hasattr(X, "shape"):
        X = np.asarray(X)
    return pd.DataFrame(X, copy=False)


def _refuse_flat_numbers(X: Any) -> None:
    if isinstance(X, np.ndarray) and X.ndim == 1 and X.dtype.kind in "biufc":
        raise InputError(
            "A flat array of numbers could be one row or one column. Reshape your data with "
            "X.reshape(1, -1) or X.reshape(-1, 1)."
        )


def _choose_encoding(column: pd.Series) -> Encoding:
    if column.dtype.kind == "c":
        raise ValueError("Complex data not supported")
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
        and known.iloc[0].startswith("[")
        and known.str.fullmatch(VECTOR).all()
        and known.str.count(",").nunique() == 1
    ):
        return Vectors.fit(column)
    if kind == "mixed" and not known.map(pd.api.types.is_hashable).any():
        raise TypeError(f"each cell is a {type(known.iloc[0]).__name__}")
    levels = Levels.fit(column)
    return levels if levels.coverage >= MIN_ONE_HOT_COVERAGE else Texts.fit(column)


def _are_dates(texts: pd.Series) -> bool:
    return bool(
        texts.iloc[0][:1].isdigit()
        and texts.str.fullmatch(ISO_DATE).all()
        and pd.to_datetime(texts, utc=True, format="ISO8601", errors="coerce").notna().all()
    )


# What skops has to be told to trust, to load a fitted encoder.
TRUSTED_TYPES = [
    f"{stored.__module__}.{stored.__name__}"
    for stored in (TableEncoder, Numbers, Levels, Dates, Projection, Texts, Vectors)
]
