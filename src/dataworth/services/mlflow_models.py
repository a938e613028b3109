"""Models in MLflow's format. Only these functions' callers pay for importing it."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any
from urllib.parse import quote

from dataworth.base.errors import InputError
from dataworth.base.hashing import folder_hashes, json_hash
from dataworth.services.environment import switch_telemetry_off
from dataworth.settings.root import Settings


def tracking_database(store: Path) -> Path:
    return store.resolve() / "mlflow" / "mlflow.db"


def tracking_uri(store: Path) -> str:
    own = f"sqlite:///{quote(str(tracking_database(store)))}"
    return os.environ.get("MLFLOW_TRACKING_URI") or own


def save_model(model: Any, folder: Path) -> None:
    import mlflow.sklearn
    import skops.io

    mlflow.sklearn.save_model(
        model,
        folder,
        serialization_format="skops",
        skops_trusted_types=skops.io.get_untrusted_types(data=skops.io.dumps(model)),
        # Inferring these takes seconds.
        pip_requirements=[f"{name}=={version(name)}" for name in ("dataworth", "scikit-learn")],
    )


def outside_model_identity(settings: Settings) -> str:
    if (folder := Path(str(settings.model.uri))).is_dir():
        return json_hash(folder_hashes(folder))
    with _reading_model(settings) as mlflow:
        return json_hash(mlflow.models.Model.load(settings.model.uri).to_yaml())


def load_outside_model(settings: Settings) -> Any:
    from dataworth.models.fitted import load_model

    with _reading_model(settings):
        return load_model(settings.model.uri)


@contextmanager
def _reading_model(settings: Settings) -> Iterator[Any]:
    switch_telemetry_off()
    import mlflow
    from mlflow.exceptions import MlflowException
    from mlflow.tracking._tracking_service.utils import _use_tracking_uri

    try:
        with _use_tracking_uri(tracking_uri(settings.output.store_folder)):
            yield mlflow
    except (MlflowException, OSError) as error:
        cause = str(error).splitlines()[0]
        raise InputError(
            f"No model could be read from {settings.model.uri} ({cause}); "
            "correct model.uri or MLFLOW_TRACKING_URI."
        ) from error
