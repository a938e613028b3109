"""Models in MLflow's format. Only these functions' callers pay for importing it."""

import os
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import Any

from dataworth.base.errors import InputError
from dataworth.base.hashing import folder_hashes, json_hash
from dataworth.services.environment import switch_telemetry_off
from dataworth.services.mlflow_store import TRACKING_URI, open_own_database, tracking_uri, users_uri
from dataworth.settings.root import Settings

_choosing_uri = threading.Lock()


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

    try:
        with _looking_in_store(settings):
            yield mlflow
    except (MlflowException, OSError) as error:
        cause = str(error).splitlines()[0]
        raise InputError(
            f"No model could be read from {settings.model.uri} ({cause}); "
            "correct model.uri or MLFLOW_TRACKING_URI."
        ) from error


@contextmanager
def _looking_in_store(settings: Settings) -> Iterator[None]:
    """Unless the user names a server, `models:/` and `runs:/` mean the runs that we logged."""
    with _choosing_uri:
        if users_uri() or not str(settings.model.uri).startswith(("models:", "runs:")):
            yield
            return
        open_own_database(settings.output.store_folder)
        os.environ[TRACKING_URI] = tracking_uri(settings.output.store_folder)
        try:
            yield
        finally:
            del os.environ[TRACKING_URI]
