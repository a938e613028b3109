"""Each local worker takes a GPU of its own. No GPU is needed, since only names are dealt out."""

import os

import pytest

from dataworth.pipeline.model_identity import model_code
from dataworth.services.gpus import gpu_environment, visible_gpus
from dataworth.tasks.cluster import Cluster

VISIBLE = "CUDA_VISIBLE_DEVICES"


@pytest.mark.parametrize(
    ("users", "dealt"),
    [
        (None, ["GPU-a", "GPU-b", "GPU-a"]),
        ("3, 1", ["3", "1", "3"]),
        ("MIG-x,MIG-y,-1,0", ["MIG-x", "MIG-y", "MIG-x"]),
        ("2", [None] * 3),
        ("-1", [None] * 3),
        ("", [None] * 3),
    ],
)
def test_the_users_gpus_or_else_the_machines_are_dealt_in_turn(users, dealt, tmp_path, monkeypatch):
    (tmp_path / "nvidia-smi").write_text("#!/bin/sh\necho GPU-a; echo GPU-b\n")
    (tmp_path / "nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv(VISIBLE, users or "")
    if users is None:
        monkeypatch.delenv(VISIBLE)
    assert [gpu_environment(visible_gpus(), worker).get(VISIBLE) for worker in range(3)] == dealt


def test_workers_see_one_gpu_each_and_the_flow_all(local_job, monkeypatch):
    # A copy, since Dask leaves its own settings there.
    monkeypatch.setattr(os, "environ", {**os.environ, VISIBLE: "3,5"})
    settings = local_job.settings({"compute.workers": 2})
    with Cluster(settings.compute, model_code(settings)) as cluster:
        assert sorted(cluster.client.run(os.getenv, VISIBLE).values()) == ["3", "5"]
    assert os.environ[VISIBLE] == "3,5"
