"""The encoding of a text or an image by a pretrained network.

Logged models hold these classes, so their names stay and a new field needs a default.
"""

from copy import deepcopy
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from dataworth.compute.engine import one_thread
from dataworth.embedding.column import Embedding
from dataworth.embedding.model import EmbeddingModel
from dataworth.tables.encodings import MAX_DEVIATIONS, distinct_texts

# Of all components together. With more, the presets learn wrong labels by heart, and fit slower.
VARIANCE = 4.0


@dataclass
class Pretrained:
    """The leading principal components of the network's vectors, on one scale.

    `encoded` holds the outputs for `cells`. Any other cell is a new text, or the path of an image,
    and goes through the network. A missing cell is the mean.
    """

    model: EmbeddingModel
    mean: np.ndarray
    axes: np.ndarray  # (the vectors' length, components)
    cells: list[str] = field(default_factory=list)
    encoded: np.ndarray | None = None

    @classmethod
    def fit(cls, embedding: Embedding, sample: list[str], cells: list[str], width: int) -> Self:
        """The cells of `sample` decide the components, and `cells` are remembered."""
        vectors = embedding.vectors(sample)
        centred = vectors - (mean := vectors.mean(axis=0))
        with one_thread():
            spectrum, axes = np.linalg.eigh(centred.T @ centred / len(centred))
        width = max(1, min(width, len(mean), len(sample) - 1))
        spectrum, axes = spectrum[: -width - 1 : -1], axes[:, : -width - 1 : -1]
        # An axis may come out either way round.
        axes = axes * np.sign(axes[np.abs(axes).argmax(axis=0), np.arange(width)])
        spread = np.sqrt(spectrum.sum() / VARIANCE) if spectrum.sum() > 1e-24 else 1.0
        fitted = cls(embedding.model.from_anywhere(), mean, axes / spread, cells)
        fitted.encoded = fitted._projected(embedding.vectors(cells))
        return fitted

    @property
    def width(self) -> int:
        return self.axes.shape[1]

    def write(self, column: pd.Series, out: np.ndarray) -> None:
        codes, texts = distinct_texts(column)
        places = pd.Index(self.cells, dtype=object).get_indexer(pd.Index(texts, dtype=object))
        outputs = np.zeros((len(texts), self.width))
        if self.encoded is not None:
            outputs[places >= 0] = self.encoded[places[places >= 0]]
        for row in np.flatnonzero(places < 0):
            if text := (texts[row] or "").strip():
                outputs[row] = self._projected(self._vector_of(text))[0]
        out[:] = outputs[codes]

    def _projected(self, vectors: np.ndarray) -> np.ndarray:
        # BLAS sums a row in an order that depends on how many rows there are.
        outputs = np.einsum("ij,jk->ik", vectors - self.mean, np.ascontiguousarray(self.axes))
        return outputs.clip(-MAX_DEVIATIONS, MAX_DEVIATIONS)

    def _vector_of(self, cell: str) -> np.ndarray:
        if not self.model.of_images:
            return _embed_text(self.model, cell)
        try:
            return _embed(self.model, Path(cell).read_bytes())
        except (OSError, ValueError) as error:
            raise ValueError(f"{cell} is no image that can be used: {error}") from error


def components(encoding: Pretrained, column: pd.Series) -> np.ndarray:
    encoding.write(column, outputs := np.zeros((len(column), encoding.width)))
    return outputs


def _embed(model: EmbeddingModel, content: bytes) -> np.ndarray:
    from dataworth.embedding.network import embed

    return embed(model, [content])


@lru_cache(maxsize=20_000)
def _embed_text(model: EmbeddingModel, text: str) -> np.ndarray:
    """Remembered, since an audit asks about the same texts again and again."""
    return _embed(model, text.encode())


def without_cells(model: Any) -> Any:
    """A copy for storing: it remembers none of the user's texts or images, and embeds anew."""
    copies: dict[int, Any] = {}
    copied = deepcopy(model, copies)
    for part in copies.values():
        if isinstance(part, Pretrained):
            part.cells, part.encoded = [], None
    return copied
