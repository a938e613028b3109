"""The train stage: the model on all training rows, and its scores."""

import json
from pathlib import Path
from typing import Any

import numpy as np

from dataworth.base.errors import InputError
from dataworth.base.files import write_json
from dataworth.games.metrics.metric import Metric
from dataworth.models.training import check_trainable
from dataworth.pipeline.context import Run
from dataworth.pipeline.stage import Outcome

_SCORES_FILE = ".scores.json"


def train(run: Run, folder: Path) -> Outcome:
    if (uri := run.settings.model.uri) or not run.dataset.target:
        write_json(folder / _SCORES_FILE, dict.fromkeys(("metric", "valid_score", "test_score")))
        return Outcome(summary=[f"Model: {uri}, as it was fitted."] if uri else [])
    metric = run.metric_on(run.dataset.valid)
    scores, notes = {"valid_score": _score(run, metric), "test_score": np.nan}, []
    name = run.settings.model.name_for(run.dataset.task)
    summary = f"Model: {name}, {metric.name} {scores['valid_score']:.4f} on validation rows"
    if len(run.dataset.test):
        try:
            scores["test_score"] = _score(run, run.metric_on(run.dataset.test))
            summary += f" and {scores['test_score']:.4f} on test rows"
        except InputError:
            notes.append("The test rows' labels are too few or too alike to give a score.")
    write_json(folder / _SCORES_FILE, {"metric": metric.name, **scores})
    return Outcome([f"{summary}."], notes, metrics=scores, models={"model": run.model})


def read_scores(folder: Path) -> dict[str, Any]:
    return json.loads((folder / _SCORES_FILE).read_bytes())


def check(run: Run) -> None:
    if run.dataset.target and not run.settings.model.uri:
        check_trainable(run.new_model(), run.dataset.train, run.dataset.task)
        run.metric_on(run.dataset.valid)


def _score(run: Run, metric: Metric) -> float:
    observed = metric.observe(run.model, known=np.unique(metric.problem.y))
    return float(metric.score_observed([observed])[0])
