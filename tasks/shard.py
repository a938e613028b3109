"""What Dask's workers run. Keep its imports few: the scheduler and every worker pay for them.

Shards and merges come as bytes, so that the scheduler need not import their code.
"""

import pickle
from typing import cast

from distributed import get_worker

from dataworth.base.errors import RunError
from dataworth.compute.engine import Arrays, run_shard
from dataworth.services.dask_worker import HeldJob, version_problem


def compute_shard(job_name: str, shard: bytes, flows_version: str) -> Arrays:
    worker = get_worker()
    _check_version(flows_version)
    try:
        job = cast(HeldJob, worker.plugins[job_name]).job
    except ImportError as error:
        raise RunError(
            f"The Dask worker {worker.address} cannot load the model ({error}); install it there."
        ) from error
    return run_shard(job, pickle.loads(shard))


def merge_results(merge: bytes, flows_version: str, *results: Arrays) -> Arrays:
    _check_version(flows_version)
    return pickle.loads(merge)(results)


def _check_version(flows_version: str) -> None:
    """Checked for each task, because workers may join after the run has started."""
    if problem := version_problem(flows_version):
        raise RunError(f"The Dask worker {get_worker().address} {problem}.")
