"""Writes `0.1.0.tar.xz`: a small project, as release 0.1.0 (commit ee05ce8) left it.

Run it with that release's Python, in this folder. The rows are Adult's, with three made-up
columns so that the logged models hold every kind of encoding. The plots and the report's page
are dropped for their size, from the folder and from the list in run.json.
"""

import json
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path
from tempfile import TemporaryDirectory

import mlflow.sklearn
import numpy as np
import pandas as pd

ADULT = Path(__file__).parents[2] / "data" / "adult" / "train.csv.gz"
COLUMNS = "id age education_num marital_status relationship sex hours_per_week income"
COMMAND = (
    "run --train train --valid valid.csv --test test.csv --target income --id id --budget 1000 "
    "--protected sex --out out --set audit.repair=true --set audit.favourable='>50K' "
    "--set cleaning.enabled=false --set compute.workers=1 --set valuation.precision=0.3 "
    "--set payout.tolerance=0.03 --set payout.currency=EUR --set audit.explain=1"
)


def write_inputs(project: Path) -> None:
    rows, rng = pd.read_csv(ADULT, nrows=480)[COLUMNS.split()], np.random.default_rng(0)
    rows["joined"] = pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(900, size=480), "D")
    rows["place"] = [f"[{a:.2f},{b:.2f}]" for a, b in rng.normal(size=(480, 2))]
    rows["code"] = ["".join(rng.choice(list("ab"), 8)) for _ in range(480)]
    (project / "train").mkdir()
    for name, part in {
        "train/ash": rows[:40],
        "train/beech": rows[40:100],
        "train/cherry": rows[100:180],
        "valid": rows[180:380],
        "test": rows[380:],
    }.items():
        part.to_csv(project / f"{name}.csv", index=False)


def keep_models(project: Path) -> None:
    """The models that were logged, and what they predict for the test rows."""
    rows, predicted = pd.read_csv(project / "test.csv"), {}
    for found in (project / "out" / ".dataworth" / "stages").rglob("MLmodel"):
        folder = shutil.copytree(found.parent, project / "models" / found.parent.name)
        predicted[folder.name] = mlflow.sklearn.load_model(folder).predict_proba(rows)[:, 1]
    pd.DataFrame(predicted).to_csv(project / "models" / "predicted.csv", index=False)


def trim(out: Path) -> None:
    for name in (".dataworth", "plots"):
        shutil.rmtree(out / name)
    (out / "index.html").unlink()
    record = json.loads((out / "run.json").read_text())
    record["files"] = {name: h for name, h in record["files"].items() if (out / name).exists()}
    (out / "run.json").write_text(json.dumps(record, indent=2))


with TemporaryDirectory() as temporary:
    project = Path(temporary)
    write_inputs(project)
    command = [Path(sys.executable).with_name("dataworth"), *COMMAND.split()]
    subprocess.run(command, cwd=project, check=True)
    keep_models(project)
    trim(project / "out")
    with tarfile.open("0.1.0.tar.xz", "w:xz") as archive:
        for path in sorted(project.iterdir()):
            archive.add(path, path.name)
