"""The thumbnails stage: small copies of the images that the report shows."""

from pathlib import Path

import numpy as np
import pandas as pd

from dataworth.base import published
from dataworth.embedding.images import thumbnail
from dataworth.pipeline.context import Run
from dataworth.pipeline.stage import Outcome
from dataworth.valuation.result import ValueResult

SUSPECTS_SHOWN, EXTREMES_SHOWN = 500, 100


def thumbnails(
    run: Run, folder: Path, valuations: dict[str, ValueResult], suspects: Path | None
) -> Outcome:
    train, found = run.dataset.train, []
    for name, embedding in run.dataset.embeddings.items():
        if embedding.of_images:
            shown = _is_shown(run, valuations, suspects) & train.features[name].notna()
            found += [
                (row_id, name, thumbnail(embedding.content(cell)))
                for row_id, cell in zip(
                    train.row_ids[shown], train.features[name][shown], strict=True
                )
            ]
    if found:
        frame = pd.DataFrame(found, columns=["row_id", "column", "image"])
        frame.to_parquet(folder / published.THUMBNAILS, index=False)
    return Outcome()


def _is_shown(run: Run, valuations: dict[str, ValueResult], suspects: Path | None) -> np.ndarray:
    """The most suspicious training rows, and the best and worst by each method."""
    shown = np.zeros(len(run.dataset.train), bool)
    if suspects and suspects.exists():
        most = pd.read_parquet(suspects, columns=["row_id"])["row_id"][:SUSPECTS_SHOWN]
        shown |= run.dataset.train.row_ids.isin(most).to_numpy()
    if run.settings.valuation.players == "rows":
        for result in valuations.values():
            order = np.argsort(run.spread(result.values))
            shown[order[:EXTREMES_SHOWN]] = shown[order[-EXTREMES_SHOWN:]] = True
    return shown
