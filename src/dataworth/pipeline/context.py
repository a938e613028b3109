"""What a stage works with. Free of Prefect, so that `explain` and `verify` can use it too."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from joblib import cpu_count

import dataworth
from dataworth.base import published
from dataworth.base.errors import InputError
from dataworth.base.files import read_record
from dataworth.compute.engine import Engine, local_engine
from dataworth.pipeline.table import payer
from dataworth.pipeline.trust import refuse_foreign_code
from dataworth.pipeline.vectors import with_recorded_revisions, with_stored_vectors
from dataworth.services.imports import find_users_modules
from dataworth.services.mlflow_models import load_outside_model
from dataworth.settings.loading import anchor_paths
from dataworth.settings.root import Settings
from dataworth.tables.embedded import cells_of, encodings_of
from dataworth.tables.table import Dataset, Table, read_dataset

if TYPE_CHECKING:
    from dataworth.games.metrics.metric import Metric
    from dataworth.market.credits import Credits
    from dataworth.valuation.result import ValueResult


@dataclass(frozen=True, eq=False)
class Run:
    """All that costs anything is made on first use, so a skipped stage costs nothing.

    `engines` gives the engine for a piece of work by its label; without it, work runs locally.
    `latest` names a provider whose rows are only quoted for.
    """

    settings: Settings
    dataset: Dataset
    engines: Callable[[str], Engine] | None = None
    latest: str | None = None

    def engine(self, label: str) -> Engine:
        return self.engines(label) if self.engines else local_engine(self.settings.compute.workers)

    def as_delivered(self) -> "Run":
        """The run that decides a payout, which no review changes."""
        dataset = self.dataset.as_delivered()
        return self if dataset is self.dataset else replace(self, dataset=dataset)

    @cached_property
    def credits(self) -> "Credits | None":
        """The screening of rows that a payout needs."""
        if self.settings.payout.budget is None:
            return None
        from dataworth.market.credits import assign_credits
        from dataworth.market.periods import NothingNewError
        from dataworth.pipeline.booking import read_history
        from dataworth.tables.review.applying import reviewed_alike

        settings, history = self.settings, read_history(self.settings)
        if history.rows and self.dataset.delivered:
            # Or a corrected row would pass for a new one, beside its old self in the ledger.
            history = replace(history, rows=reviewed_alike(history.rows, self.dataset))
        try:
            return assign_credits(
                self.dataset,
                settings.payout,
                settings.valuation.players,
                history,
                has_ids=settings.data.id is not None,
                latest=self.latest,
            )
        except NothingNewError:
            # A review may leave no new row. Only the delivered rows can stop a payout.
            if self.dataset.delivered:
                return None
            raise

    @cached_property
    def valued(self) -> Table:
        """The training rows that are valued: with a budget, copies count once."""
        credits = self.credits
        return credits.dataset.train.take(credits.rows) if credits else self.dataset.train

    def spread(self, values: Any) -> np.ndarray:
        """Values of the `valued` rows, or their errors, as one for each training row."""
        return self.credits.spread(values) if self.credits else np.asarray(values)

    def embed(self, *tables: Table) -> None:
        """Find the vectors of these rows: in the cache, or else on the workers."""
        for name, embedding in self.dataset.embeddings.items():
            embedding.fill(cells_of(name, *tables), self.engine("embed"))

    def new_model(self, *further: Table) -> Any:
        """`further` are rows that it will meet besides the dataset's."""
        from dataworth.models.presets import make_model

        model, task = self.settings.model, self.dataset.task
        features, seed = self.dataset.valid.features, self.settings.valuation.seed
        params = model.params_for(self.dataset.train.labels)
        training = self.dataset.train.features, self.dataset.train.providers
        embedded = encodings_of(self.dataset, *further)
        return make_model(model.name_for(task), task, params, features, seed, *training, embedded)

    @cached_property
    def model(self) -> Any:
        if self.settings.model.uri:
            return load_outside_model(self.settings)
        from dataworth.models.training import train_on

        return train_on(self.new_model(), self.dataset.train, self.dataset.task)

    @property
    def audited_model(self) -> Any:
        """None for logged decisions whose model is not given: ours did not make them."""
        return None if self.settings.audit.decision and not self.settings.model.uri else self.model

    def metric_on(self, judged: Table) -> "Metric":
        from dataworth.games.metrics.metric import make_metric
        from dataworth.games.problem import make_problem
        from dataworth.tables.labelling import as_labels

        train, task = self.dataset.train, self.dataset.task
        y, y_judged = as_labels(train.labels, "y"), as_labels(judged.labels, "y_valid")
        problem = make_problem(train.features, y, judged.features, y_judged, task)
        return make_metric(self.settings.valuation.metric, problem)

    def value(self, method: str, **accounting: Any) -> "ValueResult":
        """`accounting` replaces the options that say who the players and the accounts are."""
        # Rows that a payout does not count must not shape the model's encoder either.
        counted = replace(self, dataset=replace(self.dataset, train=self.valued))
        return dataworth.value(
            counted.new_model(),
            self.valued.features,
            self.valued.labels,
            self.dataset.valid.features,
            self.dataset.valid.labels,
            method=method,
            task=self.dataset.task,
            sample_weight=self.valued.weights,
            # With no engine, the library chooses threads or processes, and warns of a long wait.
            engine=self.engines(method) if self.engines else None,
            n_jobs=self.settings.compute.workers,
            **self.settings.valuation.model_dump(exclude={"methods", "players"}),
            **accounting or self._accounting(method),
        )

    def _accounting(self, method: str) -> dict[str, Any]:
        if self.credits:
            return self.credits.options(pays=method == payer(self.settings))
        providers = self.valued.providers
        by_provider = self.settings.valuation.players == "providers"
        options = {"accounts": providers, "groups": providers if by_provider else None}
        if self.settings.data.id is not None:
            from dataworth.games.identities import ids_where_alike

            options["ids"] = ids_where_alike(self.valued.features, self.valued.row_ids)
        return options


def open_run(out: Path, trust: bool = False) -> Run:
    """The run whose outputs are in `out`, with the very rows that it read."""
    settings = published_settings(out, trust)
    return Run(settings, with_stored_vectors(read_dataset(out / published.DATASET), settings))


def published_settings(out: Path, trust: bool = False) -> Settings:
    """The settings of the run in `out`, with paths that hold from the current folder.

    Work on it takes all the cores here, whatever that run took.

    The folder may be someone else's. Without `trust`, one that names code is refused.
    """
    record = read_record(out / published.RUN)
    if record is None or not (out / published.DATASET).is_dir():
        raise InputError(
            f"{out} holds no finished run; name the output folder of `dataworth run`, "
            "or fetch its contents with `dvc pull`."
        )
    try:
        base = out / record["base"]
        settings = Settings.model_validate(
            record["settings"] | {"compute": {"workers": cpu_count()}}
        )
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(
            f"The settings in {out / published.RUN} were edited, or come from a later release; "
            "restore that file, or upgrade dataworth."
        ) from error
    anchored = with_recorded_revisions(anchor_paths(settings, base), out)
    if trust:
        find_users_modules(base, Path())
    else:
        refuse_foreign_code(anchored, out)
    return _where_it_is_now(anchored, out, base)


def _where_it_is_now(settings: Settings, out: Path, base: Path) -> Settings:
    """The folder may have moved since, and a model's path started from where the run did."""
    changes: dict[str, Any] = {"output": settings.output.model_copy(update={"folder": out})}
    if (uri := settings.model.uri) and (base / uri).exists():
        changes["model"] = settings.model.model_copy(update={"uri": str(base / uri)})
    return settings.model_copy(update=changes)
