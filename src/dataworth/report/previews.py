"""The text or the image that a row holds, to show beside it."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from dataworth.display.style import data_uri
from dataworth.report.cells import cell
from dataworth.report.columns import column
from dataworth.report.outputs import Fields, Outputs
from dataworth.tables.embedded import with_paths
from dataworth.tables.table import Table

MOST_COLUMNS = 3
# Characters beside a row in a short list, and at most and at least in the row table.
BESIDE, LONGEST, SHORTEST = 300, 1000, 40
# What the row table may spend on each, whatever the number of rows.
TEXT_CHARACTERS, IMAGE_BYTES = 6_000_000, 3_000_000
# So many of the most suspicious, of the best and of the worst rows keep their longest texts.
PROMINENT = 500


class Preview(NamedTuple):
    """For an image, `text` is its path and `image` its data URI."""

    text: str
    image: str | None


def previewed(outputs: Outputs) -> list[str]:
    """The embedded inputs, and then any others that hold prose."""
    features = outputs.dataset.in_file_order(outputs.dataset.train.features)
    prose = [name for name, cells in features.items() if _is_prose(cells)]
    return list(dict.fromkeys([*outputs.dataset.embeddings, *prose]))[:MOST_COLUMNS]


def _is_prose(cells: pd.Series) -> bool:
    if not pd.api.types.is_string_dtype(cells.dtype):
        return False
    sample = cells.dropna().head(1000).astype("str")
    return sample.nunique() > len(sample) / 2 and sample.str.count(r"\s+").mean() >= 5


def previews_of(outputs: Outputs, row_ids: pd.Series) -> dict[str, list[Preview]]:
    """By row id. There are none if no input holds images or prose."""
    train, found = outputs.dataset.train, dict[str, list[Preview]]()
    rows = with_paths(train.take(train.row_ids.isin(row_ids).to_numpy()))
    for name in previewed(outputs):
        images = _thumbnails(outputs, name, rows)
        for row, (row_id, entry) in enumerate(zip(rows.row_ids, rows.features[name], strict=True)):
            image = _uri(images[row]) if row in images.index else None
            text = "" if pd.isna(entry) else cell(entry, BESIDE)
            found.setdefault(row_id, []).append(Preview(text, image))
    return found


def preview_columns(outputs: Outputs, rows: Table, prominence: np.ndarray) -> list[Fields]:
    """Columns of the row table. Room goes first to the rows whose `prominence` is lowest."""
    names, columns = previewed(outputs), []
    for name in names:
        room = int(np.clip(TEXT_CHARACTERS / len(names) / len(rows), SHORTEST, LONGEST))
        texts = rows.features[name].astype("str")
        cut = _cut(texts, room).mask(prominence < PROMINENT, _cut(texts, LONGEST))
        images = _thumbnails(outputs, name, rows)
        images = images.iloc[np.argsort(prominence[images.index], kind="stable")]
        images = images[images.map(len).cumsum() <= IMAGE_BYTES / len(names)]
        traits = {
            "prose": images.empty,
            "images": {row: _uri(image) for row, image in images.items()},
            "cut_at": room if texts.str.len().max() > room else None,
        }
        columns.append(column(name, cut, filter="words", preview=True, **traits))
    return columns


def _cut(texts: pd.Series, length: int) -> pd.Series:
    return texts.mask(texts.str.len() > length, texts.str[:length] + "…")


def _thumbnails(outputs: Outputs, name: str, rows: Table) -> pd.Series:
    """By position among `rows`, for those that have one."""
    if outputs.thumbnails is None:
        return pd.Series(index=pd.Index([], int), dtype=object)
    own = outputs.thumbnails[outputs.thumbnails["column"] == name]
    places = pd.Index(rows.row_ids).get_indexer(own["row_id"])
    return own["image"].set_axis(places)[places >= 0]


def _uri(jpeg: bytes) -> str:
    return data_uri(jpeg, "jpeg")
