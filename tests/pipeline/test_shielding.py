"""What a real DVC checkout does to the output folder of the stages that `init` writes."""

from importlib.resources import files
from pathlib import Path

import pytest
from dvc.exceptions import CheckoutError
from dvc.repo import Repo

from dataworth.pipeline.shielding import shield_users_files
from dataworth.services.dvc_project import call, read_yaml


def test_a_checkout_leaves_no_later_output_and_a_failed_one_loses_none_of_the_users_work(
    local_job, tmp_path, monkeypatch
):
    job = local_job
    job.reports = False
    job.keys |= {"model.name": "knn", "valuation.methods": ["knn"], "compute.workers": 1}
    job.keys["output.store"] = str(tmp_path / ".dataworth")
    monkeypatch.chdir(tmp_path)
    call(tmp_path, "git", "init")
    Repo.init().close()
    Path("dvc.yaml").write_text(
        files("dataworth.cli").joinpath("templates/stages.yaml").read_text()
    )
    Path("params.yaml").write_text("{data: {train: data/train}, output: {folder: out}}")
    Path("dataworth.version").touch()
    with Repo() as repo:
        repo.commit("version", force=True)

    def new_version(changes=None):
        job.run_without_prefect(changes)
        shield_users_files(job.out)
        with Repo() as repo:
            repo.commit("run", force=True)
        return {name: Path(name).read_text() for name in ("dvc.lock", ".dvcignore")}

    def check_out(version):
        for name, text in version.items():
            Path(name).write_text(text)
        with Repo() as repo:
            repo.checkout(["out"])

    first, outputs = new_version(), job.outputs()
    (job.out / "notes.txt").write_text("mine")
    (job.out / "values.csv").write_text("signed")
    Path("review.csv").write_text("row_id,verdict\n001,drop\n")
    second = new_version({"cleaning.review": "review.csv"})
    lacking = read_yaml(Path("dvc.lock"))["stages"]["run"]["outs"][0]["md5"]
    check_out(first)
    assert job.outputs() == outputs | {Path("notes.txt"): b"mine"}

    Path(".dvc/cache/files/md5", lacking[:2], lacking[2:]).unlink()
    with pytest.raises(CheckoutError):
        check_out(second)
    assert Path(".dataworth/spare/out/notes.txt").read_text() == "mine"
    assert [one.read_text() for one in Path().glob(".dataworth/edited/*/values.csv")] == ["signed"]
