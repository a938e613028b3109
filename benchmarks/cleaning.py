"""Flags on whole tables whose labels are untouched, and the time of the clean stage.

    python -m benchmarks.cleaning --data DIR [--parts flags stage] [--models lightgbm ...]

The stage runs on all 45,211 rows of bank, on two workers. Random numbers stand in for the values,
since making those is the work of another stage.
"""

import argparse
from functools import partial
from pathlib import Path

import numpy as np

import dataworth
from benchmarks.common import timed
from benchmarks.noisy_labels import load
from dataworth.cleaning.run import Materials, RowValues, run_cleaning
from dataworth.pipeline.context import Run
from dataworth.settings.root import Settings
from dataworth.tables.dataset import load_dataset

WHOLE_TABLES = ["bank", "adult", "elec", "nlsy97", "pol", "2dplanes", "wine", "heart"]


def flags(data: Path) -> None:
    for name in WHOLE_TABLES:
        X, y = load(name, data)
        valid = np.random.default_rng(0).random(len(X)) < 0.2
        found = dataworth.find_suspects(X[~valid], y[~valid], X[valid], y[valid])
        shares = f"{found.flagged.mean():.2%} flagged, mean chance {found.chance_wrong.mean():.1%}"
        print(f"{name}: of {len(found):,} rows, {shares}")


def stage(data: Path, model: str) -> None:
    table = {"train": data / "bank/bank-full.csv", "target": "y"}
    sections = {"data": table, "model": {"name": model}, "compute": {"workers": 2}}
    settings = Settings.model_validate(sections)
    run = Run(settings, load_dataset(settings.data, seed=0))
    values = np.random.default_rng(0).normal(0.5, size=len(run.dataset.train))
    valued = {"pooled": RowValues(values, converged=False, precision=0.3)}
    given = Materials(settings, run.dataset, run.new_model(), valued, run.engine)
    seconds, cleaning = timed(partial(run_cleaning, given))
    print(f"{model}: {seconds:.0f} s for {', '.join(cleaning.tables)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--parts", nargs="+", default=["flags", "stage"])
    parser.add_argument("--models", nargs="+", default=["lightgbm", "xgboost", "forest"])
    options = parser.parse_args()
    if "flags" in options.parts:
        flags(options.data)
    for model in options.models if "stage" in options.parts else []:
        stage(options.data, model)


if __name__ == "__main__":
    main()
