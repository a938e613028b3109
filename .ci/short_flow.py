"""Runs the installed `dataworth` on the sample, and checks it against scikit-learn itself."""

import json
import subprocess
import sys
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path

import mlflow.sklearn
import pandas as pd
from sklearn.metrics import roc_auc_score

SHORT = [
    "valuation.precision=0.3",
    "payout.tolerance=0.05",
    "compute.workers=2",
    "audit.repair=true",
]
LIMIT_SECONDS = 600


def dataworth(*arguments: object) -> None:
    command = [Path(sys.executable).with_name("dataworth"), *map(str, arguments)]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL, timeout=LIMIT_SECONDS)


def main(out: Path) -> None:
    assert find_spec("torch") is None
    dataworth("run", "--no-gate", "--out", out, *(f"--set={key}" for key in SHORT))
    dataworth("verify", out)
    dataworth("explain", pd.read_csv(out / "values.csv", dtype=str).row_id[0], "--out", out)

    stages = json.loads((out / "run.json").read_text())["stages"]
    # A fast path that is declined leaves a note.
    assert stages["value-tmc"]["notes"] == [], stages["value-tmc"]["notes"]
    valid = pd.read_csv("data/valid.csv")
    logged = next(out.glob(".dataworth/stages/train-*/.models/model"))
    chances = mlflow.sklearn.load_model(logged).predict_proba(valid)[:, 1]
    gain = roc_auc_score(valid.income, chances) - 0.5
    providers = pd.read_parquet(out / "providers.parquet").set_index("provider")
    assert abs(providers.tmc.sum() - gain) < 0.003, (providers.tmc.sum(), gain)
    assert providers.tmc.idxmin() == "dogwood"

    names = ("scikit-learn", "numba", "pandas", "prefect", "mlflow", "dask", "pydantic")
    releases = ", ".join(f"{name} {version(name)}" for name in names)
    print(f"The flow is right on Python {sys.version.split()[0]} with {releases}.")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
