"""What a local Dask worker loads as it starts, so that no shard's time includes it."""

from dataworth.services.imports import loading_libraries

with loading_libraries():
    import dataworth.qii.shards
    import dataworth.tasks.shard
    import dataworth.valuation.value  # noqa: F401
    from dataworth.compute.simd.lanes import empty_lanes

    # The first call of any kernel loads the rest of Numba.
    empty_lanes(1)
