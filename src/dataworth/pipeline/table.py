"""The table of stages. Cache keys, order, early checks and published files all follow from it."""

from pathlib import Path
from typing import Any

from dataworth.base import published
from dataworth.base.errors import InputError
from dataworth.embedding.cache import vector_identity
from dataworth.embedding.model import find_model
from dataworth.pipeline.model_identity import model_identity
from dataworth.pipeline.stage import Stage
from dataworth.settings.payout import paying_method
from dataworth.settings.root import Settings
from dataworth.tables.formats.files import files_at, input_files, is_image_folder


def payer(settings: Settings) -> str | None:
    """The method whose values decide the payout."""
    if settings.payout.budget is None:
        return None
    return paying_method(settings.valuation.methods, settings.valuation.truncation)


def _methods(settings: Settings) -> list[str]:
    """Where `auto` pays, it is `tmc`."""
    methods = settings.valuation.methods
    if payer(settings) == "tmc":
        methods = tuple("tmc" if method == "auto" else method for method in methods)
    return list(dict.fromkeys(methods))


def _ledger_head(settings: Settings) -> str | None:
    """The hash of all that the ledger holds before the period."""
    if settings.payout.period is None or settings.payout.budget is None:
        return None
    from dataworth.market.ledger import read_ledger, split_at

    earlier, _ = split_at(read_ledger(settings.ledger_folder), settings.payout)
    return earlier[-1].sha256 if earlier else None


def _data_to_read(settings: Settings) -> dict[str, Any]:
    return settings.data_to_read().model_dump(mode="json")


def _revisions(settings: Settings) -> dict[str, Any]:
    return {
        column: vector_identity(find_model(name)) for column, name in settings.data.embed.items()
    }


def _candidates(settings: Settings) -> list[Path]:
    pool = settings.cleaning.candidates
    if pool and not (pool.is_file() or is_image_folder(pool)):
        raise InputError(f"There is no file {pool}; correct cleaning.candidates.")
    return files_at(pool, settings.data)


def _rows_and_review(settings: Settings) -> list[Path]:
    files, review = input_files(settings.data), settings.cleaning.review
    if review is None:
        return files
    if not review.is_file():
        raise InputError(f"There is no file {review}; correct cleaning.review.")
    if any(map(review.samefile, files)):
        raise InputError(
            f"The review {review} would be read as data too; move it out of {review.parent}, "
            "and correct cleaning.review."
        )
    return [*files, review]


_MODEL = ("model", model_identity)

# In the order of their lines in the terminal. A stage stands after those that it waits for.
STAGES = (
    Stage(
        "ingest",
        "ingest:ingest",
        reads=(_data_to_read, _revisions, "valuation.seed"),
        files=_rows_and_review,
        outputs=(published.DATASET, "left_out.csv"),
        sometimes=("reviewed.csv",),
    ),
    Stage(
        "embed",
        "embed:embed",
        when=lambda settings: bool(settings.data.embed),
        # The key of ingest holds the models' revisions, so later stages need only come after this.
        needs=("ingest",),
        outputs=(published.EMBEDDINGS,),
    ),
    Stage(
        "train",
        "train:train",
        # Models are stored only for MLflow's sake.
        reads=(*_MODEL, "valuation.metric", "tracking.enabled"),
        needs=("ingest",),
        after=("embed",),
        gives=("scores", "train:read_scores"),
        check="train:check",
    ),
    Stage(
        "value",
        "value:value",
        each=_methods,
        # With a budget, the rows are screened first and the payer samples until shares are settled.
        reads=(*_MODEL, "valuation", "payout", payer, _ledger_head),
        ignores=(
            "valuation.methods",
            "payout.budget",
            "payout.currency",
            "payout.decimals",
            "payout.minimum",
            "payout.draft",
        ),
        needs=("ingest",),
        # The fit on all rows refuses a bad model in the best words.
        after=("train",),
        gives=("valuations", "results:read_result"),
        check="value:check",
        forecast="value:forecast",
        starts_workers=True,
    ),
    Stage(
        "collect",
        "collect:collect",
        needs=("train", "value"),
        outputs=(
            published.CONVERGENCE,
            published.METRICS,
            "providers.csv",
            published.PROVIDERS,
            "values.csv",
            published.VALUES,
        ),
    ),
    Stage(
        "audit",
        "audit:audit",
        when=lambda settings: settings.audit.enabled,
        reads=(*_MODEL, "audit", "tracking.enabled"),
        needs=("ingest",),
        after=("train",),
        check="audit:check",
        outputs=(published.AUDIT,),
        sometimes=("gap_values.csv", "reasons.csv"),
    ),
    Stage(
        "clean",
        "clean:clean",
        when=lambda settings: settings.cleaning.enabled,
        # Named here too, since a run may have no valuation to bring them in.
        reads=(*_MODEL, "cleaning", "valuation.metric"),
        files=_candidates,
        needs=("ingest", "value"),
        after=("train",),
        gives=("suspects", "pay:find_suspects"),
        check="clean:check",
        outputs=("suspects.csv",),
        sometimes=(
            "candidates.csv",
            "cleaned.csv",
            "cleaned.parquet",
            published.CLEANING,
            published.CURVES,
            "segments.csv",
            published.SUSPECTS,
        ),
    ),
    Stage(
        "thumbnails",
        "thumbnails:thumbnails",
        when=lambda settings: bool(settings.data.embed),
        needs=("ingest", "value", "clean"),
        sometimes=(published.THUMBNAILS,),
    ),
    Stage(
        "pay",
        "pay:pay",
        when=lambda settings: settings.payout.budget is not None,
        reads=("payout", _ledger_head),
        # Statements name the labels that look wrong.
        needs=("value", "clean"),
        check="pay:check",
        commit="pay:enter",
        outputs=(published.PAYOUT, "screening.csv"),
        sometimes=("manifest.json", "payouts.csv", "statements"),
    ),
)
