"""`python -m papers.measure STAGE` runs a stage's experiments on every seed."""

from pathlib import Path
from typing import Any

import pandas as pd
import typer
from joblib import Parallel, delayed
from threadpoolctl import threadpool_limits

from papers.data import MissingDataError, load
from papers.settings import OUT, Experiment, Settings, points_file, read_settings, reason_file


def measure_stage(settings: Settings, stage: str, out: Path) -> None:
    for name, experiment in settings.stages[stage].items():
        target, reason = points_file(out, stage, name), reason_file(out, stage, name)
        target.parent.mkdir(parents=True, exist_ok=True)
        target.unlink(missing_ok=True)
        reason.unlink(missing_ok=True)
        options = dict(experiment.options)
        try:
            if experiment.data:
                options["data"] = load(experiment.data, settings.public_folder)
        except MissingDataError as error:
            reason.write_text(f"{error}\n")
            print(f"{name}: not run. {error}")
            continue
        print(f"{name}: {settings.seeds} seeds", flush=True)
        tables = Parallel(settings.workers)(
            delayed(_measure_seed)(experiment, seed, options) for seed in range(settings.seeds)
        )
        pd.concat(tables).to_csv(target, index=False, float_format="%.6g")


def _measure_seed(experiment: Experiment, seed: int, options: dict[str, Any]) -> pd.DataFrame:
    measure = experiment.module.measure
    # Sums split over threads round differently with the number of cores.
    with threadpool_limits(1):
        return measure(seed, **options).assign(seed=seed)


def main(stage: str) -> None:
    measure_stage(read_settings(), stage, OUT)


if __name__ == "__main__":
    typer.run(main)
