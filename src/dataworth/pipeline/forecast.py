"""Says how long the valuations will take, before the flow starts."""

from collections.abc import Iterable

from dataworth.games.metrics.metric import make_metric
from dataworth.games.preparing import prepare
from dataworth.pipeline.context import Run
from dataworth.shapley.sampling import Sampling
from dataworth.shapley.stopping import Stopping
from dataworth.tables.alignment import label_rows
from dataworth.valuation.forecast import forecast
from dataworth.valuation.plan import Plan


def warn_of_long_runs(run: Run, methods: Iterable[str]) -> None:
    valuation, train, valid = run.settings.valuation, run.dataset.train, run.dataset.valid
    rows = train.features, train.labels, valid.features, valid.labels
    estimator, problem = prepare(run.new_model(), *rows, run.dataset.task, valuation.seed)
    metric, members = make_metric(valuation.metric, problem), None
    if valuation.players == "providers":
        members = label_rows(train.providers, train.features.index, "groups").members()
    sampling = Sampling(valuation.seed, valuation.truncation)
    limits = valuation.model_dump(include={"precision", "max_fits", "max_seconds"})
    for method in methods:
        forecast(estimator, metric, Plan(method, sampling, Stopping(**limits), members))
