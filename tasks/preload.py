"""What a local Dask worker does as it starts and ends."""

from typing import Any

from dataworth.services.imports import loading_libraries

# Imported now, so that no shard's time includes it.
with loading_libraries():
    from prefect.events.worker import EventsWorker

    import dataworth.tasks.shard
    import dataworth.valuation.value  # noqa: F401


def dask_teardown(worker: Any) -> Any:
    """A worker exits without Python's exit handlers, which would lose its last task records."""
    return EventsWorker.drain_all(timeout=2)
