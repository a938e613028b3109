"""A table as XGBoost, LightGBM and CatBoost take it, with categories and missing cells."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from dataworth.base.errors import InputError
from dataworth.base.names import check_distinct
from dataworth.models.levels import level_text
from dataworth.tables.alignment import to_pandas
from dataworth.tables.encoder import NUMBER_KINDS

MISSING_LEVEL = "nan"
LARGEST = float(np.finfo(np.float32).max)


class NativeEncoder(TransformerMixin, BaseEstimator):
    """Make categories of text, and floats of other numbers and times. Nothing is scaled.

    Parameters
    ----------
    unfit_in_names : str
        Characters that the library refuses in a column's name. Each becomes an underscore.
    any_level : bool
        For a library that reads levels as text: none is unknown, and missing is a level too.
        Otherwise a level that `fit` did not see is a missing cell.
    as_levels : tuple
        Columns that are categories even if they hold numbers.
    untouched : tuple
        Columns that the library reads in a way of its own.
    encodings : dict, optional
        For some columns, such as prose, the fitted encoding that makes numbers of them.

    Attributes
    ----------
    kinds_ : dict
        For each column, "encoded", "levels", "numbers", "times" or "untouched".
    levels_ : dict
        For each column of levels, their texts in the order of their codes.
    output_slices_ : dict
        For each column, the outputs that depend on it and on nothing else.

    Examples
    --------
    >>> table = pd.DataFrame({"size [cm]": [1, 2], "town": ["Ely", None]})
    >>> NativeEncoder("[]").fit_transform(table).dtypes.astype(str).to_dict()
    {'size _cm_': 'int64', 'town': 'category'}
    """

    def __init__(
        self,
        unfit_in_names: str = "",
        any_level: bool = False,
        as_levels: tuple = (),
        untouched: tuple = (),
        encodings: dict | None = None,
    ) -> None:
        self.unfit_in_names, self.any_level = unfit_in_names, any_level
        self.as_levels, self.untouched, self.encodings = as_levels, untouched, encodings

    def fit(self, X: Any, y: Any = None) -> Self:
        frame = pd.DataFrame(to_pandas(X))
        check_distinct(frame.columns, "The table")
        self.columns_, self.n_features_in_ = frame.columns.tolist(), frame.shape[1]
        if all(isinstance(name, str) for name in self.columns_):
            self.feature_names_in_ = np.array(self.columns_, dtype=object)
        self.kinds_ = {name: self._kind(name, column) for name, column in frame.items()}
        levelled = [name for name, kind in self.kinds_.items() if kind == "levels"]
        self.levels_ = {name: _levels(frame[name]) for name in levelled}
        self.ordered_ = [name for name in levelled if getattr(frame[name].dtype, "ordered", False)]
        return self

    def _kind(self, name: Any, column: pd.Series) -> str:
        if name in self.untouched:
            return "untouched"
        if name in (self.encodings or {}):
            return "encoded"
        if name in self.as_levels or isinstance(column.dtype, pd.CategoricalDtype):
            return "levels"
        held = pd.api.types.infer_dtype(column.dropna())
        if column.dtype.kind in "mM" or held in ("date", "datetime"):
            return "times"
        if column.dtype.kind in "biuf" or (held in NUMBER_KINDS and held != "empty"):
            return "numbers"
        holds_lists = held != "string" and column.map(pd.api.types.is_list_like).any()
        return "untouched" if holds_lists else "levels"

    def _widths(self) -> list[int]:
        encodings = self.encodings or {}
        return [encodings[name].width if name in encodings else 1 for name in self.columns_]

    @property
    def output_slices_(self) -> dict[Any, slice]:
        edges = np.cumsum([0, *self._widths()]).tolist()
        return dict(zip(self.columns_, map(slice, edges, edges[1:]), strict=True))

    @property
    def category_positions_(self) -> list[int]:
        slices = self.output_slices_
        return [slices[name].start for name in self.levels_]

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        fit = str.maketrans(dict.fromkeys(self.unfit_in_names, "_"))
        names: dict[str, str] = {}
        for column, width in zip(self.columns_, self._widths(), strict=True):
            for name in [str(column)] if width == 1 else [f"{column}_{i}" for i in range(width)]:
                name = name.translate(fit) or "_"
                # LightGBM does not tell a space from an underscore.
                while name.replace(" ", "_") in names:
                    name += "_"
                names[name.replace(" ", "_")] = name
        return np.array(list(names.values()), dtype=object)

    def transform(self, X: Any) -> pd.DataFrame:
        check_is_fitted(self)
        frame = self._with_fitted_names(to_pandas(X))
        outputs = []
        for name in self.columns_:
            try:
                outputs += self._outputs(name, frame[name])
            except (TypeError, ValueError) as error:
                cause = str(error).partition("\n")[0]
                raise InputError(
                    f"Column {name!r} is unlike the rows fitted on ({cause}); "
                    "give it one type everywhere."
                ) from None
        columns = dict(zip(self.get_feature_names_out(), outputs, strict=True))
        return pd.DataFrame(columns, copy=False).set_axis(frame.index)

    def _with_fitted_names(self, X: Any) -> pd.DataFrame:
        frame = pd.DataFrame(X)
        absent = [name for name in self.columns_ if name not in frame.columns]
        if absent and not isinstance(X, pd.DataFrame) and frame.shape[1] == len(self.columns_):
            return frame.set_axis(self.columns_, axis="columns")
        if absent:
            raise InputError(f"The table lacks the columns {absent}, which the model needs.")
        return frame

    def _outputs(self, name: Any, column: pd.Series) -> list[Any]:
        match self.kinds_[name]:
            case "encoded":
                encoding = (self.encodings or {})[name]
                block = np.zeros((len(column), encoding.width))
                encoding.write(column, block)
                return list(block.T)
            case "levels":
                return [self._categories(name, column)]
            case "times":
                if column.dtype.kind != "m":
                    column = pd.to_datetime(column, utc=True) - pd.Timestamp(0, unit="s", tz="UTC")
                return [column.dt.total_seconds().to_numpy(np.float64, na_value=np.nan)]
            case "numbers" if not (
                isinstance(column.dtype, np.dtype) and column.dtype.kind in "biu"
            ):
                dtype = np.float32 if column.dtype == np.float32 else np.float64
                return [column.to_numpy(dtype, na_value=np.nan).clip(-LARGEST, LARGEST)]
        return [column.array]

    def _categories(self, name: Any, column: pd.Series) -> pd.Categorical:
        codes, distinct = pd.factorize(column.array)
        texts, levels = list(map(level_text, distinct.tolist())), self.levels_[name]
        if self.any_level:
            levels = list(dict.fromkeys([*texts, MISSING_LEVEL]))
        known = pd.Index(levels, dtype="str")
        # A missing cell has the code -1, which takes the last of these.
        places = np.append(known.get_indexer(texts), -1)
        if self.any_level:
            places[-1] = levels.index(MISSING_LEVEL)
        return pd.Categorical.from_codes(places[codes], known, ordered=name in self.ordered_)


def _levels(column: pd.Series) -> list[str]:
    if isinstance(column.dtype, pd.CategoricalDtype):
        texts = list(map(level_text, column.cat.categories.tolist()))
    else:
        texts = sorted(map(level_text, column.dropna().unique().tolist()))
    # XGBoost refuses a column without any level.
    return list(dict.fromkeys(texts)) or [MISSING_LEVEL]
