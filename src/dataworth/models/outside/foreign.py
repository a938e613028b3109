"""What the fitted models of other libraries have in common."""

from typing import Any

import numpy as np
import pandas as pd

from dataworth.base.errors import InputError
from dataworth.base.words import quoted
from dataworth.models.levels import level_text

SEVERAL_TARGETS = "The model predicts several targets: pass a function that returns one."


class Foreign:
    """A fitted `model` that is asked as an estimator is. `names` are its columns, if it says."""

    def __init__(self, model: Any, names: list[str] | None) -> None:
        self.model, self.names = model, names

    def typed(self, frame: pd.DataFrame) -> pd.DataFrame:
        """The same cells, in the types that the model takes. Its columns are in order already."""
        return frame

    def taken(self, rows: Any) -> Any:
        """Any table that has the model's columns, as the model takes it."""
        if not isinstance(rows, pd.DataFrame):
            return rows
        if self.names is not None:
            rows = rows[spelt_as(self.names, rows.columns)]
        return self.typed(rows)


def spelt_as(names: list[str], columns: Any) -> list:
    """For each name its column, or else the name. Libraries store names as text, with underscores
    for the characters that they cannot hold."""
    plain: dict[str, list] = {}
    if not (present := set(columns)).issuperset(names):
        for column in present.difference(names):
            plain.setdefault(_plainly(column), []).append(column)
    alike = [[] if name in present else plain.get(_plainly(name), []) for name in names]
    return [found[0] if len(found) == 1 else name for name, found in zip(names, alike, strict=True)]


def _plainly(name: Any) -> str:
    return "".join(letter if letter.isalnum() else "_" for letter in str(name))


def is_number(column: pd.Series) -> bool:
    held = pd.api.types.infer_dtype(column) if column.dtype == object else ""
    return column.dtype.kind in "biuf" or held in ("boolean", "integer", "floating", "decimal")


def plain_values(column: pd.Series) -> pd.Series:
    """A column of categories as its values."""
    if not isinstance(column.dtype, pd.CategoricalDtype):
        return column
    return column.astype(object).infer_objects()


def as_numbers(column: pd.Series) -> pd.Series:
    """In one of NumPy's types, with NaN for a missing cell."""
    column = plain_values(column)
    if isinstance(column.dtype, np.dtype) and column.dtype.kind in "biuf":
        return column
    if not is_number(column) and column.notna().any():
        raise InputError(
            f"The model takes {column.name!r} as a number, but it holds "
            f"{quoted(column.dropna().unique(), 3)}: give it as the model was trained on it."
        )
    return pd.Series(column.to_numpy(float, na_value=np.nan), column.index, name=column.name)


def as_texts(column: pd.Series) -> pd.Series:
    """Objects, with None for a missing cell."""
    codes, distinct = column.factorize()
    texts = np.array([*map(level_text, distinct.tolist()), None], object)
    return pd.Series(texts[codes], column.index, object, column.name)


def as_levels(column: pd.Series, levels: list) -> pd.Series:
    """With these categories, matched as text. Any other value becomes missing."""
    if isinstance(column.dtype, pd.CategoricalDtype) and column.cat.categories.tolist() == levels:
        return column
    codes, distinct = column.factorize()
    places = {level_text(level): place for place, level in enumerate(levels)}
    found = np.array([*(places.get(level_text(value), -1) for value in distinct.tolist()), -1])
    return pd.Series(
        pd.Categorical.from_codes(found[codes], levels), column.index, name=column.name
    )


def as_type(column: pd.Series, dtype: np.dtype) -> pd.Series:
    """In the type that a signature declares. Floats may be rounded, and nothing else is lost."""
    if dtype.kind in "OUS":
        return as_texts(column)
    if dtype.kind == "M":
        return pd.to_datetime(plain_values(column))
    numbers = as_numbers(column)
    with np.errstate(invalid="ignore"):
        converted = numbers.to_numpy().astype(dtype)
    if dtype.kind != "f" and (lost := converted != numbers).any():
        raise InputError(
            f"The model takes {column.name!r} as {dtype}, which cannot hold "
            f"{quoted(numbers[lost].unique(), 3)}: correct those cells, or the model's signature."
        )
    return pd.Series(converted, column.index, name=column.name)


def joined(columns: list[pd.Series], names: Any) -> pd.DataFrame:
    return pd.DataFrame(dict(zip(names, columns, strict=True)), copy=False)
