"""The data sets, by name. Labels are whole numbers from 0."""

import csv
import hashlib
import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.compose import ColumnTransformer, make_column_selector, make_column_transformer
from sklearn.datasets import load_digits
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.preprocessing import OneHotEncoder, StandardScaler

ADULT = Path(__file__).parent.parent / "data" / "adult"
# The path inside the public folder, and the SHA-256 of the file behind the documented results.
PUBLIC_FILES = {
    "spam": (
        "sms/sms_spam.tsv",
        "39abc7a9ac2b8f5931043cfa19a89dee4c24016b5c6f681c98bf0e17637c5094",
    ),
    "mnist": (
        "mnist/mnist_5k.csv.gz",
        "846f6cad587fea3877f6e0fe0a1968dfc68867ce170d3bc9fc2dccdbed17961d",
    ),
    "arrests": (
        "nlsy97/processed_output.csv",
        "8fcf22b8d2266a0c62b14a9077eb6207e18179df89ca299539ce7f360debdaa9",
    ),
}


class MissingDataError(Exception):
    """Public data that the user has not provided."""


@dataclass(frozen=True)
class Data:
    name: str
    X: Any
    y: np.ndarray

    def take(self, rows: np.ndarray) -> "Data":
        X = self.X.iloc[rows] if isinstance(self.X, pd.DataFrame) else self.X[rows]
        return Data(self.name, X, self.y[rows])

    def split(self, rng: np.random.Generator, *sizes: int, balanced: bool = True) -> list["Data"]:
        """Disjoint random parts; if `balanced`, with as many rows of each class."""
        order = rng.permutation(len(self.y))
        if balanced:
            by_class = (order[self.y[order] == label] for label in np.unique(self.y))
            order = np.ravel(list(zip(*by_class, strict=False)))
        if sum(sizes) > len(order):
            raise ValueError(f"{self.name} has {len(order)} rows to draw, not {sum(sizes)}.")
        return [self.take(rows) for rows in np.split(order, np.cumsum(sizes))[:-1]]

    def encoded(self) -> "Data":
        """As a matrix. The encoder sees every row, but no label."""
        if not isinstance(self.X, pd.DataFrame):
            return self
        return Data(self.name, make_encoder(self.X.columns).fit_transform(self.X), self.y)


def make_encoder(columns: pd.Index) -> ColumnTransformer:
    """Standardised numbers and one-hot levels. Other columns than these are never read."""
    pattern = f"^(?:{'|'.join(columns)})$"
    levels = OneHotEncoder(
        min_frequency=0.01, handle_unknown="infrequent_if_exist", sparse_output=False
    )
    return make_column_transformer(
        (StandardScaler(), make_column_selector(pattern, dtype_include="number")),
        (levels, make_column_selector(pattern, dtype_exclude="number")),
    )


def load(name: str, public_folder: Path | None = None) -> Data:
    if name in PUBLIC_FILES:
        return Data(name, *READERS[name](_public_file(name, public_folder)))
    return Data(name, *READERS[name]())


def _public_file(name: str, folder: Path | None) -> Path:
    relative, documented = PUBLIC_FILES[name]
    if folder is None or not (folder / relative).is_file():
        raise MissingDataError(
            f"Set public_data in papers/params.yaml to a folder that holds {relative}."
        )
    if hashlib.sha256((folder / relative).read_bytes()).hexdigest() != documented:
        warnings.warn(f"{relative} is not the documented file: results may differ.", stacklevel=1)
    return folder / relative


def _income() -> tuple[pd.DataFrame, np.ndarray]:
    files = [ADULT / "train.csv.gz", ADULT / "test.csv.gz"]
    table = pd.concat(pd.read_csv(path, index_col="id") for path in files).fillna("unknown")
    return table.drop(columns="income"), (table["income"] == ">50K").to_numpy(int)


def _arrests(path: Path) -> tuple[pd.DataFrame, np.ndarray]:
    names = ["id", "sex", "birth_year", "region", "race", "arrests", "drugs", "smoking"]
    table = pd.read_csv(path, names=names, index_col="id", skipinitialspace=True)
    return table.drop(columns="arrests"), (table["arrests"] <= 0).to_numpy(int)


def _spam(path: Path) -> tuple[Any, np.ndarray]:
    table = pd.read_csv(
        path, sep="\t", names=["label", "text"], quoting=csv.QUOTE_NONE, keep_default_na=False
    )
    counts = CountVectorizer(max_features=2000).fit_transform(table["text"])
    return counts, (table["label"] == "spam").to_numpy(int)


def _mnist(path: Path) -> tuple[np.ndarray, np.ndarray]:
    from papers.images import embedded_digits

    return embedded_digits(path)


def _generated_text() -> tuple[np.ndarray, np.ndarray]:
    """Counts of 20 words a message, from two topics that each bend one Zipf law at random."""
    rng = np.random.default_rng(0)
    topics = rng.lognormal(sigma=0.7, size=(2, 500)) / np.arange(1, 501)
    y = np.arange(5000) % 2
    return rng.multinomial(20, (topics / topics.sum(axis=1, keepdims=True))[y]), y


def _digits() -> tuple[np.ndarray, np.ndarray]:
    """Odd against even, with pixels from −1 to 1."""
    X, digit = load_digits(return_X_y=True)
    return X / 8 - 1, digit % 2


READERS: dict[str, Any] = {
    "income": _income,
    "arrests": _arrests,
    "spam": _spam,
    "mnist": _mnist,
    "text": _generated_text,
    "digits": _digits,
}
