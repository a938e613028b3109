"""What a local Dask worker imports as it starts, so that no shard's time includes it."""

from dataworth.services.imports import loading_libraries

with loading_libraries():
    import dataworth.tasks.shard
    import dataworth.valuation.value  # noqa: F401
