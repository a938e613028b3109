"""The task that Dask's workers run. Keep its imports few: every worker pays for them."""

import pickle
from typing import cast

from distributed import get_worker

from dataworth.base.errors import RunError
from dataworth.compute.engine import Arrays, run_shard
from dataworth.services.dask_worker import HeldJob, version_problem
from dataworth.tasks.stage import uncached_task


def _compute(job_name: str, shard: bytes, flows_version: str) -> Arrays:
    """The shard comes as bytes, or Prefect and Dask would each search and rebuild it."""
    worker = get_worker()
    # Checked here too, because workers may join after the run has started.
    if problem := version_problem(flows_version):
        raise RunError(f"The Dask worker {worker.address} {problem}.")
    try:
        job = cast(HeldJob, worker.plugins[job_name]).job
    except ImportError as error:
        raise RunError(
            f"The Dask worker {worker.address} cannot load the model ({error}); install it there."
        ) from error
    return run_shard(job, pickle.loads(shard))


# Under another name than the function's, so that pickle finds the function by reference.
compute_shard = uncached_task(_compute)
