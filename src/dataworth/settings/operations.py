"""The sections of params.yaml that say where and when to run. None of them changes a result."""

import re
from pathlib import Path
from typing import Any

from pydantic import Field, field_validator

from dataworth.settings.base import Section

OWN_FOLDER = ".dataworth"
BLOCK_FORM = "name a block by its type and its name, as in slack-webhook/team"


def is_block_name(text: str) -> bool:
    return re.fullmatch(r"[a-z0-9-]+/[a-z0-9-]+", text) is not None


class ComputeSettings(Section):
    workers: int | None = Field(
        None, gt=0, description="Local worker processes. Unset: one a core, and at most 8."
    )
    scheduler: str | None = Field(
        None,
        description="An existing Dask cluster to use instead: tcp://HOST:PORT, or tls://.",
    )

    @field_validator("scheduler")
    @classmethod
    def _is_an_address(cls, address: str | None) -> str | None:
        if address is not None and not re.fullmatch(r"(tcp|tls)://\S+:\d+", address):
            raise ValueError(f"{address!r} is no address; write tcp://HOST:PORT or tls://HOST:PORT")
        return address


class OutputSettings(Section):
    folder: Path = Field(Path("reports"), description="Where the results go.")
    store: Path | None = Field(
        None,
        description="Where shards, finished stages and the MLflow and Prefect databases are kept. "
        f"Unset: {OWN_FOLDER} inside output.folder.",
    )
    store_megabytes: float = Field(
        1000, ge=0, description="Beyond this size, the shards and stages unused for longest go."
    )

    @property
    def store_folder(self) -> Path:
        return self.store or self.folder / OWN_FOLDER


class TrackingSettings(Section):
    enabled: bool = Field(True, description="Log each run to MLflow.")
    experiment: str = Field("dataworth", min_length=1, description="The MLflow experiment's name.")
    share_data: bool = Field(
        False,
        description="Also send MLFLOW_TRACKING_URI the report, the tables and the models, which "
        "hold cells of the data.",
    )
    share_providers: bool = Field(
        False, description="Send it each provider's name and figures, even without share_data."
    )


class AlertSettings(Section):
    blocks: list[str] = Field(
        [],
        description="Prefect's notification blocks, each as TYPE/NAME, to tell of failed runs, "
        "failed gates and providers that get worse.",
    )
    name_providers: bool = Field(
        False, description="Let a message name providers, although their names are data."
    )

    @field_validator("blocks", mode="before")
    @classmethod
    def _are_block_names(cls, given: Any) -> Any:
        blocks = given if isinstance(given, list) else [given] if given else []
        # Not quoted, since it may be the webhook's secret address.
        if not all(isinstance(block, str) and is_block_name(block) for block in blocks):
            raise ValueError(f"{BLOCK_FORM}; `dataworth alert` makes one from a webhook's URL")
        return list(dict.fromkeys(blocks))


class ScheduleSettings(Section):
    cron: str | None = Field(None, description="When `dataworth serve` looks for changes, in UTC.")
    interval: float | None = Field(
        None, ge=1, description="Seconds between looks, instead of cron. With neither: an hour."
    )
    settle_seconds: float = Field(
        10, ge=0, description="A data file is read only once it has been left alone for this long."
    )
