"""The embed stage: a vector for each text and image, from the cache or from the workers."""

from pathlib import Path

from dataworth.base.words import counted
from dataworth.pipeline.context import Run
from dataworth.pipeline.stage import Outcome
from dataworth.tables.embedded import all_tables, cells_of, write_vectors


def embed(run: Run, folder: Path) -> Outcome:
    tables, summary = all_tables(run.dataset), []
    run.embed(*tables)
    write_vectors(run.dataset, folder)
    for name, embedding in run.dataset.embeddings.items():
        model, cells = embedding.model, cells_of(name, *tables)
        summary.append(
            f"Embedded {name!r}: {counted(len(cells), f'distinct {embedding.noun}')}, by "
            f"{model.name} (revision {model.revision[:8]})."
        )
    return Outcome(summary=summary)
