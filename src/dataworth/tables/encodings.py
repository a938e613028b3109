"""How each kind of column becomes numbers.

An encoding is fitted on one column, and writes `width` outputs into a block of zeros.
Logged models hold these classes, so their names stay and a new field needs a default.
"""

from dataclasses import dataclass
from typing import Any, Protocol, Self

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from dataworth.tables.alignment import hashable_cells

CLIPPED_TAIL = 0.01
MAX_DEVIATIONS = 6.0
LONE_OUTLIER = 100  # times the range of all other cells
LARGEST = 1e150  # its square is still a float
MISSING_SHARE_WORTH_A_COLUMN = 0.01
RARE_SHARE = 0.01
FEW_LEVELS = 12
COMPONENTS = 32
HASHED_TERMS = 2**13
MAX_ROWS_TO_FIT_COMPONENTS = 5_000
ROWS_AT_ONCE = 20_000


class Encoding(Protocol):
    @property
    def width(self) -> int: ...

    def write(self, column: pd.Series, out: np.ndarray) -> None: ...


@dataclass
class Numbers:
    """Clipped and scaled, with an indicator where cells are often missing."""

    low: float
    high: float
    centre: float
    scale: float
    fill: float
    width: int
    n_cells: int = 0  # that it was fitted on
    wild: float = np.inf  # a cell this far from the centre is a mistake, and counts as missing

    @classmethod
    def fit(cls, column: pd.Series) -> Self:
        values = as_floats(column)
        known = _without_lone_outliers(np.sort(values[np.isfinite(values)]).clip(-LARGEST, LARGEST))
        if not len(known):
            return cls(0.0, 0.0, 0.0, 1.0, 0.0, width=1)
        width = 1 + int(np.isnan(values).mean() >= MISSING_SHARE_WORTH_A_COLUMN)
        low, median, high = np.quantile(known, [CLIPPED_TAIL, 0.5, 1 - CLIPPED_TAIL]).tolist()
        if np.isin(known, (0, 1)).all():
            return cls(0.0, 1.0, 0.0, 1.0, median, width, len(known))
        mostly_one_value = (known == median).mean() > 0.5
        if mostly_one_value:
            # Both percentiles may be that value, and clipping there would erase the column.
            below, above = known[known < median], known[known > median]
            low = min(low, float(np.median(below))) if len(below) else low
            high = max(high, float(np.median(above))) if len(above) else high
        clipped = known.clip(low, high)
        # Centring on the commonest value keeps its cells zero, which the kernels skip.
        centre = median if mostly_one_value else float(clipped.mean())
        scale = max(float(clipped.std()), max(high - centre, centre - low) / MAX_DEVIATIONS)
        return cls(low, high, centre, scale or 1.0, median, width, len(known))

    def write(self, column: pd.Series, out: np.ndarray) -> None:
        values = as_floats(column)
        missing = np.isnan(values) | (np.abs(values - self.centre) > self.wild)
        filled = np.where(missing, self.fill, values)
        out[:, 0] = (filled.clip(self.low, self.high) - self.centre) / self.scale
        if self.width == 2:
            out[:, 1] = missing


@dataclass
class Levels:
    """One 0/1 output a common level. Rare and unseen levels share the last, if there is one."""

    levels: list[str | None]  # None stands for a missing cell
    width: int
    coverage: float  # the share of fitted rows that have an output of their own
    n_cells: int = 0  # that it was fitted on
    chance_of_other: float = 0.0  # that a further row like those has no output of its own

    @classmethod
    def fit(cls, column: pd.Series) -> Self:
        codes, texts = distinct_texts(column)
        counts = np.bincount(codes)
        fewest = max(RARE_SHARE * len(column), 1 if len(texts) <= FEW_LEVELS else 2)
        common = np.flatnonzero(counts >= fewest)
        ranked = sorted(
            common, key=lambda i: (-counts[i], (texts[i] or "").lower(), texts[i] or "")
        )
        return cls(
            levels=[texts[i] for i in ranked],
            width=len(common) + (len(common) < len(texts)),
            coverage=float(counts[common].sum() / len(column)),
            n_cells=len(column),
            # Good and Turing: new levels are about as frequent as those seen once.
            chance_of_other=float((counts[counts < max(fewest, 2)].sum() + 1) / (len(column) + 1)),
        )

    def distinct(self, column: pd.Series) -> tuple[np.ndarray, list[str | None]]:
        """Numbers are spelled as the levels are, since pandas makes 1.0 of 1 beside a gap."""
        codes, texts = distinct_texts(column)
        if getattr(column.dtype, "categories", column).dtype.kind in "iuf":
            own = {level.removesuffix(".0"): level for level in self.levels if level}
            texts = [text and own.get(text.removesuffix(".0"), text) for text in texts]
        return codes, texts

    def write(self, column: pd.Series, out: np.ndarray) -> None:
        codes, texts = self.distinct(column)
        output_of = {level: index for index, level in enumerate(self.levels)}
        pooled = len(self.levels)
        outputs = np.array([output_of.get(text, pooled) for text in texts], dtype=np.intp)[codes]
        rows = np.flatnonzero(outputs < self.width)
        out[rows, outputs[rows]] = 1.0


@dataclass
class Dates:
    """Time as a number, and its place in each cycle (year, week, day) that the column shows."""

    time: Numbers
    periods: list[float]  # in days

    @classmethod
    def fit(cls, column: pd.Series) -> Self:
        days = as_days(column)
        span = days.max() - days.min()
        periods = [p for p in (365.2425, 7.0, 1.0) if span >= p and (days % p).nunique() > 1]
        return cls(Numbers.fit(days), periods)

    @property
    def width(self) -> int:
        return self.time.width + 2 * len(self.periods)

    def write(self, column: pd.Series, out: np.ndarray) -> None:
        days = as_days(column)
        self.time.write(days, out)
        angles = 2 * np.pi * days.to_numpy()[:, None] / np.array(self.periods)
        out[:, self.time.width :] = np.nan_to_num(np.hstack([np.sin(angles), np.cos(angles)]))


@dataclass
class Projection:
    """The leading principal components, on one scale so that their geometry is kept."""

    axes: np.ndarray  # (inputs, components)
    offset: np.ndarray

    @classmethod
    def fit(cls, matrix: Any) -> Self:
        from sklearn.utils.extmath import randomized_svd

        axes = randomized_svd(matrix, min(COMPONENTS, *matrix.shape), random_state=0)[2].T
        projected = matrix @ axes
        # A typical component gets the spread of a 0/1 column.
        spread = 2 * np.sqrt(projected.var(axis=0).mean())
        scale = spread if spread > 1e-12 else 1.0
        return cls(np.ascontiguousarray(axes / scale), projected.mean(axis=0) / scale)

    def apply(self, matrix: Any) -> np.ndarray:
        return (matrix @ self.axes - self.offset).clip(-MAX_DEVIATIONS, MAX_DEVIATIONS)


@dataclass
class Texts:
    """Latent semantic analysis: of words for prose, of character n-grams for names and codes."""

    terms: Any  # a scikit-learn pipeline from text to TF-IDF
    projection: Projection

    @classmethod
    def fit(cls, column: pd.Series) -> Self:
        from sklearn.feature_extraction.text import HashingVectorizer, TfidfTransformer
        from sklearn.pipeline import make_pipeline

        texts = _evenly_spaced(column.dropna().astype(str).sort_values())
        prose = texts.str.count(r"\s+").mean() >= 5
        counter = HashingVectorizer(
            analyzer="word" if prose else "char_wb",
            ngram_range=(1, 1) if prose else (2, 4),
            n_features=HASHED_TERMS,
            alternate_sign=False,
            norm=None,
        )
        terms = make_pipeline(counter, TfidfTransformer(sublinear_tf=True))
        return cls(terms, Projection.fit(terms.fit_transform(texts)))

    @property
    def width(self) -> int:
        return len(self.projection.offset)

    def write(self, column: pd.Series, out: np.ndarray) -> None:
        codes, texts = distinct_texts(column)
        encoded = np.empty((len(texts), self.width))
        for start in range(0, len(texts), ROWS_AT_ONCE):
            batch = [text or "" for text in texts[start : start + ROWS_AT_ONCE]]
            encoded[start : start + len(batch)] = self.projection.apply(self.terms.transform(batch))
        out[:] = encoded[codes]


@dataclass
class Vectors:
    """An embedding, held as arrays or as text such as [0.1,0.2]. A missing one is the mean."""

    mean: np.ndarray
    projection: Projection

    @classmethod
    def fit(cls, column: pd.Series) -> Self:
        matrix = _stacked(_evenly_spaced(column.dropna()))
        matrix = matrix[np.lexsort(matrix.T)]
        mean = matrix.mean(axis=0)
        return cls(mean, Projection.fit(matrix - mean))

    @property
    def width(self) -> int:
        return len(self.projection.offset)

    def write(self, column: pd.Series, out: np.ndarray) -> None:
        known = np.flatnonzero(column.notna())
        for start in range(0, len(known), ROWS_AT_ONCE):
            rows = known[start : start + ROWS_AT_ONCE]
            matrix = _stacked(column.iloc[rows], len(self.mean))
            out[rows] = self.projection.apply(matrix - self.mean)


def _without_lone_outliers(ordered: np.ndarray) -> np.ndarray:
    """Among a hundred cells or fewer, the least and the greatest reach into the percentiles."""
    if len(ordered) < 10 or ordered[1] == ordered[-2]:
        return ordered
    inner = ordered.clip(ordered[1], ordered[-2])
    return np.where(np.abs(ordered - inner) > LONE_OUTLIER * np.ptp(inner), inner, ordered)


def as_floats(column: pd.Series) -> np.ndarray:
    if column.dtype.kind == "m":
        column = column.dt.total_seconds()
    return column.to_numpy(dtype=np.float64, na_value=np.nan)


def as_days(column: pd.Series) -> pd.Series:
    moments = pd.to_datetime(column, utc=True, format="ISO8601", cache=False).dt.as_unit("us")
    return (moments - pd.Timestamp(0, unit="us", tz="UTC")) / pd.Timedelta(days=1)


def distinct_texts(column: pd.Series) -> tuple[np.ndarray, list[str | None]]:
    try:
        codes, uniques = pd.factorize(column.array)
    except TypeError:
        codes, uniques = pd.factorize(hashable_cells(column).array)
    texts: list[str | None] = [str(value) for value in uniques.tolist()]
    missing = codes < 0
    if missing.any():
        return np.where(missing, len(texts), codes), [*texts, None]
    return codes, texts


def _evenly_spaced(column: pd.Series) -> pd.Series:
    return column.iloc[:: -(-len(column) // MAX_ROWS_TO_FIT_COMPONENTS)]


def _stacked(column: pd.Series, length: int | None = None) -> np.ndarray:
    if isinstance(column.iloc[0], str):
        lists = pc.split_pattern(pa.array(column.str.strip("[]").str.replace(" ", "")), ",")
    else:
        lists = pa.array(column.tolist())
    lengths = pc.list_value_length(lists).to_numpy()
    if (lengths != (length or lengths[0])).any():
        raise ValueError("its lists have different lengths")
    values = pc.list_flatten(lists).cast(pa.float64()).to_numpy(zero_copy_only=False)
    return np.nan_to_num(values, posinf=0.0, neginf=0.0).reshape(len(column), -1)
